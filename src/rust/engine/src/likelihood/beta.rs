//! y ~ beta(F(η) precision, (1 − F(η)) precision).

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use super::sigmoid::Sigmoid;
use crate::math::{incomplete, Over, Scalar};

/// `LOGIT` promises that link, with which the kernel vectorises.
pub struct Beta<const LOGIT: bool>(pub Sigmoid);

/// ln y and ln(1 − y).
type Row = [f64; 2];

impl<const LOGIT: bool> Family for Beta<LOGIT> {
    type Row = Row;
    /// The precision and its ln Γ.
    type Constants<P: Scalar> = [P; 2];
    const VECTORISES: bool = LOGIT;

    fn parameters(&self) -> usize {
        1
    }

    fn row(&self, columns: &[f64]) -> Row {
        [columns[0].ln(), (-columns[0]).ln_1p()]
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> [P; 2] {
        [parameters[0], parameters[0].log_gamma()]
    }

    fn start(&self, [ln_y, _]: Row) -> f64 {
        self.0.quantile(ln_y.exp().clamp(1e-6, 1.0 - 1e-6))
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(
        &self,
        &[precision, ln_gamma]: &[P; 2],
        [ln_y, ln_rest]: Row,
        eta: T,
    ) -> T {
        let [p, q] = self.0.known::<LOGIT>().tails(eta);
        let (a, b) = (p * precision, q * precision);
        a * ln_y + b * ln_rest - a.log_gamma() - b.log_gamma() + ln_gamma
    }

    fn normaliser<P: Scalar>(&self, _: &[P; 2], [ln_y, ln_rest]: Row) -> P {
        P::constant(-ln_y - ln_rest)
    }

    fn cdf(&self, &[precision, _]: &[f64; 2], [ln_y, ln_rest]: Row, eta: f64) -> [f64; 2] {
        let [a, b] = self.0.shapes(precision, eta);
        [incomplete::beta(a, b, ln_y - ln_rest); 2]
    }

    fn mean(&self, _: &[f64; 2], _: Row, eta: f64) -> f64 {
        self.0.cdf(eta)
    }

    fn sample(&self, &[precision, _]: &[f64; 2], _: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        let [a, b] = self.0.shapes(precision, eta);
        draw(rand_distr::Beta::new(a, b), rng)
    }

    fn is_log_concave(&self) -> bool {
        false
    }
}
