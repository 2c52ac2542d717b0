//! y ~ binomial(trials, F(η)). Columns: y, trials.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::family::Family;
use super::sigmoid::Sigmoid;
use super::zeros::Count;
use crate::math::{incomplete, Over, Scalar, LN_SQRT_TAU};

/// `LOGIT` promises that link, which has a faster kernel.
pub struct Binomial<const LOGIT: bool>(pub Sigmoid);

#[derive(Clone, Copy)]
pub struct Row {
    successes: f64,
    failures: f64,
    /// The log-odds of the observed proportion, or 0 if that is 0 or 1.
    centre: f64,
    /// The proportion of the rarer outcome, or 1 if it never came.
    share: f64,
}

/// ln(pᵃ (1 − p)ⁿ⁻ᵃ) less its maximum, for the `rarer` outcome's count a and its `share` a / n, where
/// `d` is the log-odds of p less those of the share: a d − n ln(1 + share (eᵈ − 1)). With a = 0 there
/// is no maximum, and `share` eᵈ must be the odds.
#[inline(always)]
pub fn logistic_kernel<P: Scalar, T: Over<P>>(rarer: P, total: P, share: P, d: T) -> T {
    // The logarithm is linear long before the exponential overflows.
    let capped = if d.value() > 300.0 { T::constant(300.0) } else { d };
    let ln_ratio = (capped.exp_less(f64::from(rarer.value() > 0.0)) * share).ln_1p() + (d - capped);
    d * rarer - ln_ratio * total
}

/// The log probability of `a` successes and `b` failures, both positive, when p = a / (a + b).
pub fn ln_binomial_peak<P: Scalar>(a: f64, b: P) -> P {
    let total = b + a;
    total.stirling_error() - b.stirling_error() - a.stirling_error() + (total / (b * a)).ln() * 0.5
        - LN_SQRT_TAU
}

pub fn draw_binomial(trials: f64, p: f64, rng: &mut ChaCha8Rng) -> f64 {
    rand_distr::Binomial::new(trials as u64, p).map_or(f64::NAN, |binomial| rng.sample(binomial) as f64)
}

/// The kernel for any link, less its maximum.
fn general_kernel<T: Scalar>(link: Sigmoid, Row { successes, failures, .. }: Row, eta: T) -> T {
    let total = successes + failures;
    let side = |count: f64, ln_p: T| (if count < total { ln_p - (count / total).ln() } else { ln_p }) * count;
    let zero = T::constant(0.0);
    (if successes > 0.0 { side(successes, link.ln_cdf(eta)) } else { zero })
        + (if failures > 0.0 { side(failures, link.ln_survival(eta)) } else { zero })
}

impl<const LOGIT: bool> Family for Binomial<LOGIT> {
    type Row = Row;
    type Constants<P: Scalar> = ();
    const COLUMNS: usize = 2;
    const VECTORISES: bool = LOGIT;

    fn parameters(&self) -> usize {
        0
    }

    fn row(&self, columns: &[f64]) -> Row {
        let (successes, failures) = (columns[0], columns[1] - columns[0]);
        let rarer = successes.min(failures);
        let (centre, share) =
            if rarer > 0.0 { ((successes / failures).ln(), rarer / columns[1]) } else { (0.0, 1.0) };
        Row { successes, failures, centre, share }
    }

    fn constants<P: Scalar>(&self, _: &[P]) {}

    fn start(&self, row: Row) -> f64 {
        self.0.quantile((row.successes + 0.5) / (row.successes + row.failures + 1.0))
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, _: &(), row: Row, eta: T) -> T {
        let Row { successes, failures, centre, share } = row;
        if !LOGIT {
            return general_kernel(self.0, row, eta);
        }
        let (rarer, sign) = if successes > failures { (failures, -1.0) } else { (successes, 1.0) };
        logistic_kernel::<f64, T>(rarer, successes + failures, share, (eta - centre) * sign)
    }

    fn normaliser<P: Scalar>(&self, _: &(), row: Row) -> P {
        P::constant(if row.share < 1.0 { ln_binomial_peak(row.successes, row.failures) } else { 0.0 })
    }

    fn cdf(&self, _: &(), row: Row, eta: f64) -> [f64; 2] {
        let below = |y: f64, rest: f64| incomplete::beta(rest + 1.0, y, -self.0.logit(eta));
        [
            if row.successes > 0.0 { below(row.successes, row.failures) } else { 0.0 },
            if row.failures > 0.0 { below(row.successes + 1.0, row.failures - 1.0) } else { 1.0 },
        ]
    }

    fn mean(&self, _: &(), _: Row, eta: f64) -> f64 {
        self.0.cdf(eta)
    }

    fn sample(&self, _: &(), row: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        draw_binomial(row.successes + row.failures, self.0.cdf(eta), rng)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}

impl<const LOGIT: bool> Count for Binomial<LOGIT> {
    fn with_count(&self, row: Row, count: f64) -> Row {
        self.row(&[count, row.successes + row.failures])
    }

    fn is_exponential_family(&self) -> bool {
        LOGIT
    }
}
