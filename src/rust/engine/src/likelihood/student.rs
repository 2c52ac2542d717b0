//! y = η + sd t, where t is Student's t scaled to variance 1. Parameters: df > 2, sd.

use std::f64::consts::PI;

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use crate::math::{incomplete, Over, Scalar};

pub struct Student;

/// Student's t with mean 0 and a given sd.
pub struct ScaledT<P> {
    df: P,
    /// 1 / ((df − 2) sd²)
    precision: P,
    pub normaliser: P,
}

impl<P: Scalar> ScaledT<P> {
    pub fn new(df: P, sd: P) -> Self {
        let (half, precision) = (df * 0.5, ((df - 2.0) * sd * sd).recip());
        let normaliser = (half + 0.5).log_gamma() - half.log_gamma() + (precision / PI).ln() * 0.5;
        Self { df, precision, normaliser }
    }

    /// The kernel at a value with this square.
    #[inline(always)]
    pub fn kernel<T: Over<P>>(&self, square: T) -> T {
        (square * self.precision).ln_1p() * ((self.df + 1.0) * -0.5)
    }
}

impl ScaledT<f64> {
    /// The unit in which the variable is a standard t.
    fn scale(&self) -> f64 {
        (self.precision * self.df).sqrt().recip()
    }

    pub fn cdf(&self, x: f64) -> f64 {
        let tail = 0.5 * incomplete::beta(0.5 * self.df, 0.5, -(x * x * self.precision).ln());
        if x < 0.0 {
            tail
        } else {
            1.0 - tail
        }
    }

    pub fn sample(&self, rng: &mut ChaCha8Rng) -> f64 {
        self.scale() * draw(rand_distr::StudentT::new(self.df), rng)
    }
}

impl Family for Student {
    type Row = f64;
    type Constants<P: Scalar> = ScaledT<P>;
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        2
    }

    fn row(&self, columns: &[f64]) -> f64 {
        columns[0]
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> ScaledT<P> {
        ScaledT::new(parameters[0], parameters[1])
    }

    fn start(&self, y: f64) -> f64 {
        y
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, t: &ScaledT<P>, y: f64, eta: T) -> T {
        t.kernel((eta - y).square())
    }

    fn normaliser<P: Scalar>(&self, t: &ScaledT<P>, _: f64) -> P {
        t.normaliser
    }

    fn cdf(&self, t: &ScaledT<f64>, y: f64, eta: f64) -> [f64; 2] {
        [t.cdf(y - eta); 2]
    }

    fn mean(&self, _: &ScaledT<f64>, _: f64, eta: f64) -> f64 {
        eta
    }

    fn sample(&self, t: &ScaledT<f64>, _: f64, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        eta + t.sample(rng)
    }

    fn is_log_concave(&self) -> bool {
        false
    }

    fn curvature_scale(&self, t: &ScaledT<f64>) -> f64 {
        t.scale()
    }
}
