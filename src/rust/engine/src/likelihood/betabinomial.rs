//! y ~ binomial(trials, p), with p ~ beta(F(η) precision, (1 − F(η)) precision). Columns: y, trials.

use rand_chacha::ChaCha8Rng;

use super::binomial::{draw_binomial, ln_binomial_peak};
use super::family::{draw, Family};
use super::sigmoid::Sigmoid;
use super::zeros::Count;
use crate::math::{incomplete, ln_rising, Over, Scalar};

/// The distribution function is a sum up to this many terms, and beyond that a beta's with equal moments.
const MOST_TERMS: f64 = 1e4;

/// `PLAIN` promises the logit link and no special zeros, with which the kernel vectorises.
pub struct BetaBinomial<const PLAIN: bool>(pub Sigmoid);

#[derive(Clone, Copy)]
pub struct Row {
    successes: f64,
    failures: f64,
    /// The log binomial coefficient, with the terms that `ln_rising` leaves out.
    constant: f64,
}

impl Row {
    fn new(successes: f64, failures: f64) -> Self {
        let constant =
            if successes.min(failures) > 0.0 { ln_binomial_peak(successes, failures) } else { 0.0 };
        Self { successes, failures, constant }
    }
}

/// ln Γ(x) − ln Γ(x − a) for x − a ≥ 32, by Stirling's series with every term proportional to a.
fn ln_gamma_drop<P: Scalar, T: Over<P>>(x: P, a: T) -> T {
    let ln_ratio = (-a / x).ln_1p();
    let term = |order: f64, divisor: f64| (ln_ratio * -order).exp_m1() * (x.powf(-order) / divisor);
    (a - x + 0.5) * ln_ratio + a * (x.ln() - 1.0) - term(1.0, 12.0) + term(3.0, 360.0) - term(5.0, 1260.0)
}

/// The log probability of no success, Σ ln(1 − a / (precision + k)) over the trials k from 0, where
/// `a` is the first shape. It keeps its relative accuracy for small a.
fn ln_no_success<P: Scalar, T: Over<P>>(a: T, precision: P, trials: f64) -> T {
    let direct = trials.min(32.0);
    let mut sum = T::constant(0.0);
    for k in 0..direct as u32 {
        sum = sum + (-a / (precision + f64::from(k))).ln_1p();
    }
    if trials > direct {
        sum = sum + (ln_gamma_drop(precision + direct, a) - ln_gamma_drop(precision + trials, a));
    }
    sum
}

/// The probabilities of fewer successes than the row's, and of no more.
fn lower_tail([a, b]: [f64; 2], [y, failures]: [f64; 2]) -> [f64; 2] {
    let trials = y + failures;
    if y > MOST_TERMS {
        let shrinkage = (trials - 1.0) / (a + b + trials);
        let below = |y: f64| incomplete::beta(a * shrinkage, b * shrinkage, (y / (trials - y)).ln());
        return [below(y - 0.5), below(y + 0.5)];
    }
    let (mut below, mut ln_p) = (0.0, ln_rising(b, trials) - ln_rising(a + b, trials));
    for k in (0..y as u32).map(f64::from) {
        below += ln_p.exp();
        ln_p += ((a + k) * (trials - k) / ((k + 1.0) * (b + (trials - k - 1.0)))).ln();
    }
    [below, below + ln_p.exp()].map(|p| p.min(1.0))
}

impl<const PLAIN: bool> Family for BetaBinomial<PLAIN> {
    type Row = Row;
    type Constants<P: Scalar> = P;
    const COLUMNS: usize = 2;
    const VECTORISES: bool = PLAIN;

    fn parameters(&self) -> usize {
        1
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row::new(columns[0], columns[1] - columns[0])
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> P {
        parameters[0]
    }

    fn start(&self, Row { successes, failures, .. }: Row) -> f64 {
        self.0.quantile((successes + 0.5) / (successes + failures + 1.0))
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(
        &self,
        &precision: &P,
        Row { successes, failures, .. }: Row,
        eta: T,
    ) -> T {
        let [p, q] = self.0.known::<PLAIN>().tails(eta);
        if PLAIN || successes > 0.0 {
            ln_rising(p * precision, successes) + ln_rising(q * precision, failures)
        } else if p.value() < 0.5 {
            ln_no_success(p * precision, precision, failures)
        } else {
            ln_rising(q * precision, failures) - ln_rising(precision, failures)
        }
    }

    fn normaliser<P: Scalar>(&self, &precision: &P, row: Row) -> P {
        let trials = if PLAIN || row.successes > 0.0 { row.successes + row.failures } else { 0.0 };
        -ln_rising(precision, trials) + row.constant
    }

    fn cdf(&self, &precision: &f64, Row { successes, failures, .. }: Row, eta: f64) -> [f64; 2] {
        let [a, b] = self.0.shapes(precision, eta);
        if successes <= failures {
            return lower_tail([a, b], [successes, failures]);
        }
        let [above, from] = lower_tail([b, a], [failures, successes]);
        [1.0 - from, 1.0 - above]
    }

    fn mean(&self, _: &f64, _: Row, eta: f64) -> f64 {
        self.0.cdf(eta)
    }

    fn sample(
        &self,
        &precision: &f64,
        Row { successes, failures, .. }: Row,
        eta: f64,
        rng: &mut ChaCha8Rng,
    ) -> f64 {
        let [a, b] = self.0.shapes(precision, eta);
        draw_binomial(successes + failures, draw(rand_distr::Beta::new(a, b), rng), rng)
    }

    fn is_log_concave(&self) -> bool {
        false
    }
}

impl Count for BetaBinomial<false> {
    fn with_count(&self, row: Row, count: f64) -> Row {
        Row::new(count, row.successes + row.failures - count)
    }
}
