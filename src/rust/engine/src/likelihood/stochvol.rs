//! y = exp(η / 2) ε, where ε has variance 1 and is normal, or Student's t with the parameter df.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::family::Family;
use super::student::ScaledT;
use crate::math::{normal, Over, Scalar, LN_SQRT_TAU};

pub struct Stochvol;

pub struct StochvolT;

#[derive(Clone, Copy)]
pub struct Row {
    sign: f64,
    /// ln y², which is −∞ for a zero.
    ln_square: f64,
}

impl Row {
    fn new(y: f64) -> Self {
        Self { sign: y.signum(), ln_square: 2.0 * y.abs().ln() }
    }

    fn start(self) -> f64 {
        if self.ln_square.is_finite() {
            self.ln_square
        } else {
            0.0
        }
    }

    /// ε²
    #[inline(always)]
    fn square<T: Scalar>(self, eta: T) -> T {
        (-eta + self.ln_square).exp()
    }

    fn error(self, eta: f64) -> f64 {
        self.sign * self.square(eta).sqrt()
    }
}

impl Family for Stochvol {
    type Row = Row;
    type Constants<P: Scalar> = ();
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        0
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row::new(columns[0])
    }

    fn constants<P: Scalar>(&self, _: &[P]) {}

    fn start(&self, row: Row) -> f64 {
        row.start()
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, _: &(), row: Row, eta: T) -> T {
        (eta + row.square(eta)) * -0.5
    }

    fn normaliser<P: Scalar>(&self, _: &(), _: Row) -> P {
        P::constant(-LN_SQRT_TAU)
    }

    fn cdf(&self, _: &(), row: Row, eta: f64) -> [f64; 2] {
        [normal::cdf(row.error(eta)); 2]
    }

    fn mean(&self, _: &(), _: Row, _: f64) -> f64 {
        0.0
    }

    fn sample(&self, _: &(), _: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        (0.5 * eta).exp() * rng.sample::<f64, _>(rand_distr::StandardNormal)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}

impl Family for StochvolT {
    type Row = Row;
    type Constants<P: Scalar> = ScaledT<P>;
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        1
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row::new(columns[0])
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> ScaledT<P> {
        ScaledT::new(parameters[0], P::constant(1.0))
    }

    fn start(&self, row: Row) -> f64 {
        row.start()
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, t: &ScaledT<P>, row: Row, eta: T) -> T {
        t.kernel(row.square(eta)) - eta * 0.5
    }

    fn normaliser<P: Scalar>(&self, t: &ScaledT<P>, _: Row) -> P {
        t.normaliser
    }

    fn cdf(&self, t: &ScaledT<f64>, row: Row, eta: f64) -> [f64; 2] {
        [t.cdf(row.error(eta)); 2]
    }

    fn mean(&self, _: &ScaledT<f64>, _: Row, _: f64) -> f64 {
        0.0
    }

    fn sample(&self, t: &ScaledT<f64>, _: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        (0.5 * eta).exp() * t.sample(rng)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}
