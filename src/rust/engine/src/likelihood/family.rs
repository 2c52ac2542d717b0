//! What a family must say, one observation at a time.

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rand_distr::Distribution;

use crate::math::{Over, Scalar};

/// The log density is generic over its scalars, from which all derivatives follow exactly: `P` is
/// the type of a hyperparameter and `T` that of the predictor.
pub trait Family: Send + Sync + 'static {
    /// An observation, with whatever depends on it alone worked out.
    type Row: Copy + Send + Sync;
    /// Whatever depends on the hyperparameters alone.
    type Constants<P: Scalar>: Send + Sync;
    /// How many response columns `row` needs.
    const COLUMNS: usize = 1;
    /// Whether `kernel` is inlined and free of branches and calls, so that loops over it vectorise.
    const VECTORISES: bool = false;

    fn parameters(&self) -> usize;
    fn row(&self, columns: &[f64]) -> Self::Row;
    fn constants<P: Scalar>(&self, parameters: &[P]) -> Self::Constants<P>;
    fn start(&self, row: Self::Row) -> f64;

    /// The part of the log density that depends on η. It should be small near its maximum, where
    /// rounding would otherwise swamp its differences.
    fn kernel<P: Scalar, T: Over<P>>(&self, constants: &Self::Constants<P>, row: Self::Row, eta: T) -> T;
    fn normaliser<P: Scalar>(&self, constants: &Self::Constants<P>, row: Self::Row) -> P;

    fn cdf(&self, constants: &Self::Constants<f64>, row: Self::Row, eta: f64) -> [f64; 2];
    fn mean(&self, constants: &Self::Constants<f64>, row: Self::Row, eta: f64) -> f64;
    fn sample(&self, constants: &Self::Constants<f64>, row: Self::Row, eta: f64, rng: &mut ChaCha8Rng)
        -> f64;

    fn is_log_concave(&self) -> bool;

    fn is_quadratic(&self) -> bool {
        false
    }

    fn curvature_scale(&self, _: &Self::Constants<f64>) -> f64 {
        1.0
    }
}

/// One draw, or NaN if the distribution's parameters were out of range.
pub fn draw<E>(distribution: Result<impl Distribution<f64>, E>, rng: &mut ChaCha8Rng) -> f64 {
    distribution.map_or(f64::NAN, |distribution| rng.sample(distribution))
}
