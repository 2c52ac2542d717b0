//! From a model to its posterior.

pub mod approximation;
pub mod conditional;
mod curve;
mod drift;
pub mod fit;
mod hyper;
mod quasi_random;
mod report;
pub mod revisit;
mod selection;
pub mod state;
pub mod trend;

pub use hyper::{climb, curvature, Posterior, Symmetric};
