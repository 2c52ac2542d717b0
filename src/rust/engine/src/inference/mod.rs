//! From a model to its posterior.

pub mod approximation;
pub mod conditional;
mod curve;
pub mod fit;
mod hyper;
mod quasi_random;
mod report;
pub mod revisit;
mod selection;
pub mod trend;

pub use hyper::{climb, curvature, Posterior, Symmetric};
