//! Numerical building blocks: differentiable scalars, special functions and quadrature.

mod elementary;
mod hermite;
pub mod incomplete;
pub mod normal;
mod scalar;
mod stirling;
mod taylor;
#[cfg(test)]
mod tests;

pub use hermite::gauss_hermite;
pub use scalar::{Over, Scalar};
pub use stirling::ln_rising;
pub use taylor::{Dual, Taylor};

/// ln √(2π)
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;
