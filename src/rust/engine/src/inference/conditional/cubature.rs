//! Direct integration over a small latent field, by quasi-random importance sampling from a widened
//! Gaussian approximation. It assumes nothing about the posterior's shape and measures its own error.

use super::Conditional;
use crate::inference::quasi_random::normal_points;
use crate::model::Model;
use crate::parallel::map_chunks;
use crate::posterior::Skewed;
use crate::vector::{dot, normalise_logs};
use crate::Result;

const MAX_DIMENSION: usize = 24;
/// Likelihood evaluations at one point; a quarter of it if there are hyperparameters.
const BUDGET: usize = 4_000_000;
/// The proposal mixes equal shares of the approximation with its sds multiplied by these.
const WIDTHS: [f64; 4] = [1.0, 1.0, 1.25, 1.7];
/// Samples in one unit of work.
const BLOCK: usize = 256;

/// Standard normal points in blocks, each block node by node.
pub struct Cubature(Vec<Vec<f64>>);

impl Cubature {
    fn count(model: &Model) -> usize {
        BLOCK * WIDTHS.len() * (1 + model.field.size / 2)
    }

    pub fn points(&self) -> usize {
        BLOCK * self.0.len()
    }

    /// Whether the model is small enough.
    pub fn suits(model: &Model) -> bool {
        model.field.size <= MAX_DIMENSION && Self::count(model) * model.observations.entries() <= BUDGET / [1, 4][model.free.len().min(1)]
    }

    pub fn new(model: &Model) -> Self {
        let size = model.field.size;
        let by_node = |block: &[Vec<f64>]| (0..size).flat_map(|node| block.iter().map(move |z| z[node])).collect();
        Self(normal_points(size, Self::count(model)).chunks(BLOCK).map(by_node).collect())
    }
}

impl Conditional<'_> {
    /// For each block of the rule, the log weights and the deviations from `x`.
    pub fn weigh(&self, rule: &Cubature) -> Result<Vec<(Vec<f64>, Vec<f64>)>> {
        map_chunks(rule.0.len(), 1, |block| {
            let width = WIDTHS[block.start * WIDTHS.len() / rule.0.len()];
            let mut deviations: Vec<f64> = rule.0[block.start].iter().map(|z| width * z).collect();
            self.factor.colour(&mut deviations, BLOCK);
            Ok((self.log_weights(&deviations)?, deviations))
        })
    }

    /// At least `count` fields from the proposal, with their weights. `normals` gives so many normal draws.
    pub fn weighted_sample(
        &self,
        count: usize,
        mut normals: impl FnMut(usize) -> Vec<f64>,
    ) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
        let blocks = 0..count.div_ceil(BLOCK * WIDTHS.len()) * WIDTHS.len();
        let (mut fields, mut weights) = (Vec::new(), Vec::new());
        for (logs, deviations) in self.weigh(&Cubature(blocks.map(|_| normals(self.size() * BLOCK)).collect()))? {
            let field = |k: usize| self.x.iter().enumerate().map(|(node, x)| x + deviations[node * BLOCK + k]).collect();
            fields.extend((0..BLOCK).map(field));
            weights.extend(logs);
        }
        normalise_logs(&mut weights);
        Ok((fields, weights))
    }

    /// The log evidence and the marginals, unless the weights are too uneven to trust.
    pub fn integrate(&self, rule: &Cubature) -> Result<Option<(f64, Vec<Skewed>)>> {
        let blocks = self.weigh(rule)?;
        let mut weights: Vec<f64> = blocks.iter().flat_map(|block| block.0.iter().copied()).collect();
        let log_mean = normalise_logs(&mut weights) - (weights.len() as f64).ln();
        let effective = 1.0 / dot(&weights, &weights);
        if effective.is_nan() || effective < 0.15 * weights.len() as f64 {
            return Ok(None);
        }
        let centres = self.gaussian_marginals();
        let chunks = map_chunks(centres.len(), 64, |targets| {
            let marginal = |target: usize| {
                let (mut sums, mut values) = ([[0.0; 4]; 3], [0.0; BLOCK]);
                for ((_, deviations), weights) in blocks.iter().zip(weights.chunks(BLOCK)) {
                    match target.checked_sub(self.size()) {
                        None => values.copy_from_slice(&deviations[target * BLOCK..][..BLOCK]),
                        Some(row) => self.predictor.times_many(deviations, BLOCK, row..row + 1, &mut values),
                    }
                    for (values, weights) in values.chunks_exact(4).zip(weights.chunks_exact(4)) {
                        for (lane, (value, weight)) in values.iter().zip(weights).enumerate() {
                            sums[0][lane] += weight * value;
                            sums[1][lane] += weight * value * value;
                            sums[2][lane] += weight * value * value * value;
                        }
                    }
                }
                Skewed::from_moments(centres[target].mean, sums.map(|lanes| lanes.iter().sum()))
            };
            Ok(targets.map(marginal).collect::<Vec<_>>())
        })?;
        Ok(Some((self.evidence(self.log_prior(&self.x).0 + log_mean), chunks.concat())))
    }

    /// log(prod_i p_i / g_i) + log(q / proposal) at `x` plus each deviation.
    fn log_weights(&self, deviations: &[f64]) -> Result<Vec<f64>> {
        let (mut log_ratios, mut lengths) = (vec![0.0; BLOCK], vec![0.0; BLOCK]);
        for entry in &self.model.field.entries {
            let twice = if entry.row == entry.column { 1.0 } else { 2.0 };
            let value = twice * self.prior.coefficients[entry.coefficient as usize] * entry.value;
            let [a, b] = [entry.row, entry.column].map(|node| &deviations[node as usize * BLOCK..][..BLOCK]);
            lengths.iter_mut().zip(a.iter().zip(b)).for_each(|(length, (a, b))| *length += value * a * b);
        }
        for first in (0..self.sites()).step_by(16) {
            self.model.monitor.check()?;
            let sites = first..self.sites().min(first + 16);
            let mut changes = vec![0.0; sites.len() * BLOCK];
            self.predictor.times_many(deviations, BLOCK, sites.clone(), &mut changes);
            let eta: Vec<f64> = changes.iter().enumerate().map(|(k, change)| self.eta[first + k / BLOCK] + change).collect();
            let kernels = self.likelihood.kernel(sites.clone(), &eta)?;
            for (i, (changes, kernels)) in sites.zip(changes.chunks_exact(BLOCK).zip(kernels.chunks_exact(BLOCK))) {
                let (slope, precision) = (self.slopes[i], self.precisions[i]);
                for (((ratio, length), change), kernel) in log_ratios.iter_mut().zip(&mut lengths).zip(changes).zip(kernels) {
                    *ratio += kernel - change * (slope - 0.5 * precision * change);
                    *length += precision * change * change;
                }
            }
        }
        let volumes = WIDTHS.map(|width| width.powi(-(self.model.dimension() as i32)) / WIDTHS.len() as f64);
        let over_q = |length: f64| -> f64 {
            WIDTHS.iter().zip(volumes).map(|(width, volume)| volume * (0.5 * length * (1.0 - width.powi(-2))).exp()).sum()
        };
        Ok(log_ratios.iter().zip(lengths).map(|(ratio, length)| ratio - over_q(length).ln()).collect())
    }
}
