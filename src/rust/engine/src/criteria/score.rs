//! What the criteria need of an observation or a group, and its mixture over the hyperparameters.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::math::Scalar;
use crate::Value;

/// At given hyperparameters, with l the weighted log-likelihood.
#[derive(Clone, Copy, Default)]
pub struct Score {
    /// log E[exp(l)] under the posterior.
    pub lppd: f64,
    /// The posterior mean and variance of l.
    pub mean: f64,
    pub variance: f64,
    /// log E[exp(l)] given the other observations.
    pub log_cpo: f64,
    /// P(Y < y) and P(Y <= y) given the other observations.
    pub pit: [f64; 2],
}

/// The logarithm of a growing sum.
#[derive(Clone, Copy)]
struct LogSum(f64);

impl Default for LogSum {
    fn default() -> Self {
        Self(f64::NEG_INFINITY)
    }
}

impl LogSum {
    /// Returns the new term's share of the sum.
    fn add(&mut self, term: f64) -> f64 {
        let ratio = Scalar::exp(-(term - self.0).abs());
        let share = if term > self.0 { 1.0 } else { ratio } / (1.0 + ratio);
        self.0 = self.0.max(term) + Scalar::ln_1p(ratio);
        share
    }
}

/// Running mixtures. Without an observation, a point's weight is divided by its CPO there.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    weight: f64,
    density: LogSum,
    mean: f64,
    variance: f64,
    inverse_cpo: LogSum,
    squared_inverse_cpo: LogSum,
    pit: [f64; 2],
}

impl Tally {
    pub fn add(&mut self, weight: f64, score: &Score) {
        self.weight += weight;
        let (share, gap, log_weight) = (weight / self.weight, score.mean - self.mean, weight.ln());
        self.mean += share * gap;
        self.variance += share * (score.variance - self.variance + (1.0 - share) * gap * gap);
        self.density.add(log_weight + score.lppd);
        self.squared_inverse_cpo.add(log_weight - 2.0 * score.log_cpo);
        let share = self.inverse_cpo.add(log_weight - score.log_cpo);
        self.pit = [0, 1].map(|k| self.pit[k] + share * (score.pit[k] - self.pit[k]));
    }
}

/// The tallies at `places`, as columns. `efficiency` is the share of the integration's effective
/// points that is left after the reweighting, and `uniform` a fixed stream for randomising the PIT.
pub fn report(tallies: &[Tally], places: &[usize]) -> Value<'static> {
    let column =
        |read: fn(&Tally) -> f64| places.iter().map(|&k| read(&tallies[k])).collect::<Vec<_>>().into();
    Value::record([
        ("lppd", column(|tally| tally.density.0)),
        ("mean", column(|tally| tally.mean)),
        ("variance", column(|tally| tally.variance)),
        ("log_cpo", column(|tally| -tally.inverse_cpo.0)),
        ("below", column(|tally| tally.pit[0])),
        ("up_to", column(|tally| tally.pit[1])),
        ("efficiency", column(|tally| (2.0 * tally.inverse_cpo.0 - tally.squared_inverse_cpo.0).exp())),
        (
            "uniform",
            ChaCha8Rng::seed_from_u64(0).random_iter().take(places.len()).collect::<Vec<f64>>().into(),
        ),
    ])
}

/// The mean of `values` under `weights`; a value without weight may be infinite.
pub fn expectation(weights: &[f64], values: impl Iterator<Item = f64>) -> f64 {
    weights
        .iter()
        .zip(values)
        .map(|(&weight, value)| if weight > 1e-200 { weight * value } else { 0.0 })
        .sum()
}

/// The mean and variance of `values` under `weights`.
pub fn mean_and_variance(weights: &[f64], values: &[f64]) -> (f64, f64) {
    let mean = expectation(weights, values.iter().copied());
    (mean, expectation(weights, values.iter().map(|value| (value - mean).square())))
}

/// Fills `weights` in proportion to the exponentials of `logs`, and returns the logarithm of their sum.
/// NaN, which an overflow far in a tail leaves, counts as no weight.
pub fn weigh(weights: &mut Vec<f64>, logs: impl Iterator<Item = f64>) -> f64 {
    weights.clear();
    weights.extend(logs.map(|log| log.max(-1e300)));
    crate::vector::normalise_logs(weights)
}
