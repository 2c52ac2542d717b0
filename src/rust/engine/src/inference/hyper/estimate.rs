//! What is known of theta's posterior: a copula with its marginals and correlation, and a weighted sample.

use super::copula::{Copula, Margin};
use super::{Point, Symmetric};
use crate::parallel::map_parts;
use crate::vector::dot;

/// Points of a sample in one unit of work.
pub const SHARE: usize = 128;

pub struct Estimate {
    pub copula: Copula,
    pub sample: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    pub log_integral: f64,
}

impl Estimate {
    /// The size of an unweighted sample that would be as precise.
    pub fn effective_size(&self) -> f64 {
        1.0 / dot(&self.weights, &self.weights)
    }

    /// Whether a point, though not far below the `centre`, is much denser than the copula makes it. It then lies on a
    /// spur, where two coordinates are extreme together, and that is too narrow for a surrogate to weigh. It may lie
    /// deeper where the scale of some `partners` is large, since variances grow as its square.
    pub fn overlooks<S>(&self, point: &Point<S>, centre: &Point<S>, partners: &[[usize; 2]]) -> bool {
        let excess = point.value - self.log_integral - self.copula.log_density(&point.theta);
        let rises = partners.iter().map(|&[scale, _]| point.theta[scale] - centre.theta[scale]);
        let growth = (2.0 * rises.fold(0.0, f64::max)).min(5.0);
        excess > 2.0 && centre.value - point.value < (excess + 2.5).min(8.0).max(4.5 + growth)
    }

    /// What `f` makes of each point of the sample, in a copula's standard coordinates, and its weight.
    pub fn map<T: Send>(&self, copula: &Copula, f: impl Fn(Vec<f64>, f64) -> T + Sync) -> Vec<T> {
        let one = |k: usize| f(copula.standardise(&self.sample[k]), self.weights[k]);
        map_parts(self.sample.len(), SHARE, |part| part.map(one).collect::<Vec<_>>())
            .into_iter()
            .flatten()
            .collect()
    }
}

/// The correlation of a weighted sample's normal scores.
pub fn score_correlation(margins: &[Margin], sample: &[Vec<f64>], weights: &[f64]) -> Symmetric {
    let parts = map_parts(sample.len(), SHARE, |part| {
        let (mut products, mut scores) = (Symmetric::diagonal(&vec![0.0; margins.len()]), Vec::new());
        for (theta, &weight) in sample[part.clone()].iter().zip(&weights[part]) {
            scores.clear();
            scores.extend(margins.iter().zip(theta).map(|(margin, &x)| margin.score(x)));
            products.add_outer(weight, &scores);
        }
        products
    });
    let sum = |i, j| parts.iter().map(|part| part.get(i, j)).sum::<f64>() + 1e-9 * f64::from(i == j);
    Symmetric::from_fn(margins.len(), sum).correlation()
}
