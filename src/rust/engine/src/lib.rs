//! Integrated nested Laplace approximations for latent Gaussian models.
//!
//! A caller describes a task as a [`Value`] and runs it by name through [`run`].
#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod criteria;
pub mod error;
pub mod inference;
pub mod latent;
pub mod likelihood;
pub mod machine;
pub mod math;
pub mod mesh;
pub mod model;
pub mod monitor;
pub mod parallel;
pub mod posterior;
pub mod prediction;
pub mod prior;
pub mod sparse;
pub mod tasks;
pub mod value;
pub mod vector;

pub use error::{Error, Result};
pub use monitor::Monitor;
pub use tasks::run;
pub use value::Value;
