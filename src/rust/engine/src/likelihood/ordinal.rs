//! P(y ≤ k) = F(τₖ − η), for categories from 1. τ₁ = 0, and the parameters are the gaps τₖ − τₖ₋₁.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::family::Family;
use super::sigmoid::Sigmoid;
use crate::math::{Over, Scalar};
use crate::{Error, Result, Value};

/// `LOGIT` promises that link, which has a faster kernel.
pub struct Ordinal<const LOGIT: bool> {
    link: Sigmoid,
    /// Rough thresholds, for starting values.
    thresholds: Vec<f64>,
}

impl<const LOGIT: bool> Ordinal<LOGIT> {
    pub fn read(family: &Value) -> Result<Self> {
        let thresholds = family.numbers("thresholds")?.into_owned();
        if thresholds.is_empty() {
            return Err(Error::Malformed("ordered categories need a threshold".into()));
        }
        Ok(Self { link: Sigmoid::read(family)?, thresholds })
    }
}

/// The thresholds below and above a category, where it has them.
fn ends<P: Copy>(thresholds: &[P], category: usize) -> [Option<P>; 2] {
    [category.checked_sub(1).map(|k| thresholds[k]), thresholds.get(category).copied()]
}

impl<const LOGIT: bool> Family for Ordinal<LOGIT> {
    /// The category, from 0.
    type Row = usize;
    /// The thresholds.
    type Constants<P: Scalar> = Vec<P>;
    const VECTORISES: bool = LOGIT;

    fn parameters(&self) -> usize {
        self.thresholds.len() - 1
    }

    fn row(&self, columns: &[f64]) -> usize {
        ((columns[0] - 1.0) as usize).min(self.thresholds.len())
    }

    fn constants<P: Scalar>(&self, gaps: &[P]) -> Vec<P> {
        let mut thresholds = vec![P::constant(0.0)];
        for (k, &gap) in gaps.iter().enumerate() {
            thresholds.push(thresholds[k] + gap);
        }
        thresholds
    }

    fn start(&self, category: usize) -> f64 {
        let [lower, upper] = ends(&self.thresholds, category);
        0.5 * (lower.unwrap_or(-2.0) + upper.unwrap_or(lower.unwrap_or(0.0) + 2.0))
    }

    /// For the logistic, F(upper) − F(lower) = F(upper) (1 − F(lower)) (1 − exp(lower − upper)).
    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, thresholds: &Vec<P>, category: usize, eta: T) -> T {
        if LOGIT {
            let Some(last) = thresholds.len().checked_sub(1) else { return eta };
            let (lower, upper) =
                (thresholds[category.wrapping_sub(1).min(last)], thresholds[category.min(last)]);
            let (below, above) = ((-eta + lower).ln_1p_exp(), (eta - upper).ln_1p_exp());
            let zero = T::constant(0.0);
            return -(if category > 0 { below } else { zero }) - if category <= last { above } else { zero };
        }
        match ends(thresholds, category) {
            [Some(lower), Some(upper)] => self.link.ln_between(-eta + lower, -eta + upper),
            [Some(lower), None] => self.link.ln_survival(-eta + lower),
            [None, _] => self.link.ln_cdf(-eta),
        }
    }

    fn normaliser<P: Scalar>(&self, thresholds: &Vec<P>, category: usize) -> P {
        match ends(thresholds, category) {
            [Some(lower), Some(upper)] if LOGIT => (lower - upper).ln_1m_exp(),
            _ => P::constant(0.0),
        }
    }

    fn cdf(&self, thresholds: &Vec<f64>, category: usize, eta: f64) -> [f64; 2] {
        let [lower, upper] = ends(thresholds, category).map(|end| end.map(|end| self.link.cdf(end - eta)));
        [lower.unwrap_or(0.0), upper.unwrap_or(1.0)]
    }

    /// The expected category.
    fn mean(&self, thresholds: &Vec<f64>, _: usize, eta: f64) -> f64 {
        thresholds.iter().fold(1.0, |mean, threshold| mean + 1.0 - self.link.cdf(threshold - eta))
    }

    fn sample(&self, thresholds: &Vec<f64>, _: usize, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        let latent = eta + self.link.quantile(rng.random());
        (1 + thresholds.partition_point(|&threshold| threshold < latent)) as f64
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}
