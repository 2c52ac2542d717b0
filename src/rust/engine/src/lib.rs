//! Integrated nested Laplace approximations for latent Gaussian models.
//!
//! A caller describes a task as a [`Value`] and runs it by name through [`run`].
#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod anchors;
mod criteria;
mod error;
mod inference;
mod latent;
mod likelihood;
mod machine;
mod math;
mod matrices;
mod mesh;
mod model;
mod monitor;
mod parallel;
mod posterior;
mod prediction;
mod prior;
pub mod sparse;
mod tasks;
pub mod value;
mod vector;

pub use error::{Error, Result};
pub use monitor::Monitor;
pub use parallel::attend;
pub use tasks::run;
pub use value::Value;
