//! What a fit keeps of the latent posterior, and what is computed from it on request.

mod marginals;
mod mixture;
mod reduction;
pub mod sample;
mod skewed;
pub mod summaries;
mod walled;

pub use marginals::{mix, Marginals};
pub use mixture::Mixture;
pub use skewed::{Shape, Skewed};
pub use walled::Walled;
