//! Gamma with mean exp(η). Parameter: shape.

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use crate::math::{incomplete, Over, Scalar, LN_SQRT_TAU};

pub struct Gamma;

impl Family for Gamma {
    /// ln y
    type Row = f64;
    /// The shape, and the log density of ln y at its peak.
    type Constants<P: Scalar> = [P; 2];
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        1
    }

    fn row(&self, columns: &[f64]) -> f64 {
        columns[0].ln()
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> [P; 2] {
        let shape = parameters[0];
        [shape, shape.ln() * 0.5 - shape.stirling_error() - LN_SQRT_TAU]
    }

    fn start(&self, ln_y: f64) -> f64 {
        ln_y
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, &[shape, _]: &[P; 2], ln_y: f64, eta: T) -> T {
        let ln_ratio = -eta + ln_y;
        (ln_ratio - ln_ratio.exp_m1()) * shape
    }

    fn normaliser<P: Scalar>(&self, &[_, peak]: &[P; 2], ln_y: f64) -> P {
        peak - ln_y
    }

    fn cdf(&self, &[shape, _]: &[f64; 2], ln_y: f64, eta: f64) -> [f64; 2] {
        [incomplete::gamma(shape, shape * (ln_y - eta).exp()); 2]
    }

    fn mean(&self, _: &[f64; 2], _: f64, eta: f64) -> f64 {
        eta.exp()
    }

    fn sample(&self, &[shape, _]: &[f64; 2], _: f64, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        eta.exp() * draw(rand_distr::Gamma::new(shape, 1.0 / shape), rng)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}
