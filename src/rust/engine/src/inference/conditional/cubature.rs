//! Direct integration over a small latent field, by quasi-random importance sampling from a widened
//! Gaussian approximation. It assumes nothing about the posterior's shape and measures its own error.

use rand::seq::SliceRandom;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::leaves::Leaves;
use super::Conditional;
use crate::inference::quasi_random::normal_points;
use crate::model::Model;
use crate::parallel::map_chunks;
use crate::posterior::Skewed;
use crate::vector::{add_scaled, dot, normalise_logs};
use crate::Result;

/// The most nodes that are sampled, without leaves and beside them.
const MAX_CORE: [usize; 2] = [24, 10];
/// Likelihood evaluations at one point: if it is the only one, if there are hyperparameters, and with leaves.
const BUDGETS: [usize; 3] = [4_000_000, 1_000_000, 16_000_000];
/// About how many quadrature nodes a leaf has.
const LEAF_COST: usize = 16;
/// The proposal mixes equal shares of the approximation with its sds multiplied by these.
const WIDTHS: [f64; 4] = [1.0, 1.0, 1.25, 1.7];
/// Samples in one unit of work.
const BLOCK: usize = 256;

pub struct Cubature {
    /// Standard normal points in blocks, each block node by node.
    blocks: Vec<Vec<f64>>,
    leaves: Leaves,
}

impl Cubature {
    /// The leaves to integrate and the number of points, if the model is small enough.
    fn plan(model: &Model) -> Option<(Leaves, usize)> {
        let (size, entries) = (model.field.size, model.observations.entries());
        let count = BLOCK * WIDTHS.len();
        if size <= MAX_CORE[0] && count * (1 + size / 2) * entries <= BUDGETS[model.free.len().min(1)] {
            return Some((Leaves::default(), count * (1 + size / 2)));
        }
        let leaves = (count * LEAF_COST * entries <= BUDGETS[2]).then(|| Leaves::of(model))?;
        (!leaves.nodes.is_empty() && size - leaves.nodes.len() <= MAX_CORE[1]).then_some((leaves, count))
    }

    /// `None` if the model is too large either way.
    pub fn needs_leaves(model: &Model) -> Option<bool> {
        Self::plan(model).map(|plan| !plan.0.nodes.is_empty())
    }

    pub fn new(model: &Model) -> Option<Self> {
        let (leaves, count) = Self::plan(model)?;
        let core = normal_points(model.field.size - leaves.nodes.len(), count);
        let mut by_node: Vec<Vec<f64>> =
            (0..core[0].len()).map(|k| core.iter().map(|z| z[k]).collect()).collect();
        // A leaf's noise only picks its draw, so evenly spread values in a shuffled order serve.
        let (mut noise, mut rng) = (normal_points(1, count).concat(), ChaCha8Rng::seed_from_u64(0));
        for node in leaves.nodes.clone() {
            noise.shuffle(&mut rng);
            by_node.insert(node, noise.clone());
        }
        let block =
            |k: usize| by_node.iter().flat_map(|values| &values[k * BLOCK..][..BLOCK]).copied().collect();
        Some(Self { blocks: (0..count / BLOCK).map(block).collect(), leaves })
    }

    pub fn has_leaves(&self) -> bool {
        !self.leaves.nodes.is_empty()
    }

    /// Likelihood evaluations for each observation.
    pub fn cost(&self) -> usize {
        BLOCK * self.blocks.len() * if self.has_leaves() { LEAF_COST } else { 1 }
    }
}

/// A block of weighted points.
pub struct Weighed {
    pub log_weights: Vec<f64>,
    /// The deviations from `x`, node by node.
    pub deviations: Vec<f64>,
    /// For each leaf and point, the cumulants of its deviation given the core.
    leaves: Vec<Vec<[f64; 3]>>,
}

pub struct Sample {
    pub log_evidence: f64,
    blocks: Vec<Weighed>,
    weights: Vec<f64>,
}

impl Weighed {
    /// The weighted sums of the first three moments of a linear combination, given the core.
    fn moments(&self, entries: &[(usize, f64)], first_leaf: usize, weights: &[f64]) -> [f64; 3] {
        let mut given = [[0.0; BLOCK]; 3];
        for &(node, value) in entries {
            match self.leaves.get(node.wrapping_sub(first_leaf)) {
                None => add_scaled(&mut given[0], value, &self.deviations[node * BLOCK..][..BLOCK]),
                Some(leaf) => {
                    for (order, sums) in given.iter_mut().enumerate() {
                        let power = value.powi(order as i32 + 1);
                        sums.iter_mut()
                            .zip(leaf)
                            .for_each(|(sum, cumulants)| *sum += power * cumulants[order]);
                    }
                }
            }
        }
        let mut sums = [0.0; 3];
        for (k, &weight) in weights.iter().enumerate().filter(|point| *point.1 > 0.0) {
            let [mean, variance, third] = [given[0][k], given[1][k], given[2][k]];
            add_scaled(
                &mut sums,
                weight,
                &[mean, mean * mean + variance, mean * (mean * mean + 3.0 * variance) + third],
            );
        }
        sums
    }
}

impl Conditional<'_> {
    pub fn weigh(&self, rule: &Cubature) -> Result<Vec<Weighed>> {
        map_chunks(rule.blocks.len(), 1, |block| {
            let width = WIDTHS[block.start * WIDTHS.len() / rule.blocks.len()];
            let mut deviations: Vec<f64> = rule.blocks[block.start].iter().map(|z| width * z).collect();
            self.factor.colour(&mut deviations, BLOCK);
            let nodes = rule.leaves.nodes.clone();
            let prior_precisions = self.prior_times(
                &(0..self.size()).map(|node| f64::from(nodes.contains(&node))).collect::<Vec<_>>(),
            );
            let integrate = |node: usize| {
                self.integrate_leaf(&rule.leaves, node, prior_precisions[node], (&deviations, BLOCK, width))
            };
            let leaves = nodes.clone().map(integrate).collect::<Result<Vec<_>>>()?;

            let own = nodes.start * BLOCK..nodes.end * BLOCK;
            deviations.splice(own.clone(), leaves.iter().flat_map(|leaf| leaf.centres.iter().copied()));
            let mut log_weights = self.log_weights(&deviations, &rule.leaves)?;
            leaves.iter().for_each(|leaf| add_scaled(&mut log_weights, 1.0, &leaf.log_ratios));
            log_weights
                .iter_mut()
                .filter(|weight| weight.is_nan())
                .for_each(|weight| *weight = f64::NEG_INFINITY);
            deviations.splice(own, leaves.iter().flat_map(|leaf| leaf.draws.iter().copied()));
            Ok(Weighed {
                log_weights,
                deviations,
                leaves: leaves.into_iter().map(|leaf| leaf.cumulants).collect(),
            })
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
        let leaves = Cubature::plan(self.model).map(|plan| plan.0).unwrap_or_default();
        let rule = Cubature { blocks: blocks.map(|_| normals(self.size() * BLOCK)).collect(), leaves };
        for Weighed { log_weights: logs, deviations, .. } in self.weigh(&rule)? {
            let field = |k: usize| {
                self.x.iter().enumerate().map(|(node, x)| x + deviations[node * BLOCK + k]).collect()
            };
            fields.extend((0..BLOCK).map(field));
            weights.extend(logs);
        }
        normalise_logs(&mut weights);
        Ok((fields, weights))
    }

    /// The rule's weighted points, unless the weights are too uneven to trust.
    pub fn sample(&self, rule: &Cubature) -> Result<Option<Sample>> {
        let blocks = self.weigh(rule)?;
        let mut weights: Vec<f64> =
            blocks.iter().flat_map(|block| block.log_weights.iter().copied()).collect();
        let log_mean = normalise_logs(&mut weights) - (weights.len() as f64).ln();
        let effective = 1.0 / dot(&weights, &weights);
        if effective.is_nan() || effective < 0.15 * weights.len() as f64 {
            return Ok(None);
        }
        Ok(Some(Sample {
            log_evidence: self.evidence(self.log_prior(&self.x).0 + log_mean),
            blocks,
            weights,
        }))
    }

    pub fn sampled_marginals(&self, rule: &Cubature, sample: &Sample) -> Result<Vec<Skewed>> {
        let (Sample { blocks, weights, .. }, centres) = (sample, self.gaussian_marginals());
        let chunks = map_chunks(centres.len(), 64, |targets| {
            let marginal = |target: usize| {
                let entries: Vec<(usize, f64)> = match target.checked_sub(self.size()) {
                    None => vec![(target, 1.0)],
                    Some(row) => self.predictor.entries(row).collect(),
                };
                let mut moments = [0.0; 3];
                for (block, weights) in blocks.iter().zip(weights.chunks(BLOCK)) {
                    add_scaled(&mut moments, 1.0, &block.moments(&entries, rule.leaves.nodes.start, weights));
                }
                Skewed::from_moments(centres[target].mean, moments)
            };
            Ok(targets.map(marginal).collect::<Vec<_>>())
        })?;
        Ok(chunks.concat())
    }

    /// log(prod_i p_i / g_i), over the sites without a leaf, + log(q / proposal) at `x` plus each deviation.
    fn log_weights(&self, deviations: &[f64], leaves: &Leaves) -> Result<Vec<f64>> {
        let (mut log_ratios, mut lengths) = (vec![0.0; BLOCK], vec![0.0; BLOCK]);
        for entry in &self.model.field.entries {
            let twice = if entry.row == entry.column { 1.0 } else { 2.0 };
            let value = twice * self.prior.coefficients[entry.coefficient as usize] * entry.value;
            let [a, b] = [entry.row, entry.column].map(|node| &deviations[node as usize * BLOCK..][..BLOCK]);
            lengths.iter_mut().zip(a.iter().zip(b)).for_each(|(length, (a, b))| *length += value * a * b);
        }
        let mut changes = [0.0; BLOCK];
        for (site, is_spared) in leaves.spares(self.sites()).into_iter().enumerate() {
            self.model.monitor.check()?;
            let (slope, precision) = (self.slopes[site], self.precisions[site]);
            self.predictor.times_many(deviations, BLOCK, site..site + 1, &mut changes);
            lengths
                .iter_mut()
                .zip(changes)
                .for_each(|(length, change)| *length += precision * change * change);
            if is_spared {
                let kernels =
                    self.likelihood.kernel(site..site + 1, &changes.map(|change| self.eta[site] + change))?;
                for ((ratio, change), kernel) in log_ratios.iter_mut().zip(changes).zip(kernels) {
                    *ratio += kernel - change * (slope - 0.5 * precision * change);
                }
            }
        }
        let dimension = (self.model.dimension() - leaves.nodes.len()) as i32;
        let volumes = WIDTHS.map(|width| width.powi(-dimension) / WIDTHS.len() as f64);
        let over_q = |length: f64| -> f64 {
            WIDTHS
                .iter()
                .zip(volumes)
                .map(|(width, volume)| volume * (0.5 * length * (1.0 - width.powi(-2))).exp())
                .sum()
        };
        Ok(log_ratios.iter().zip(lengths).map(|(ratio, length)| ratio - over_q(length).ln()).collect())
    }
}
