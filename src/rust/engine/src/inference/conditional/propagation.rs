//! Expectation propagation: each Gaussian site is chosen so that its predictor has the same mean and
//! variance under the approximation q as under the *tilted* density q p_i / g_i.

use std::sync::OnceLock;

use super::{Clusters, Conditional};
use crate::math::{gauss_hermite, Scalar};
use crate::model::Model;
use crate::monitor::Work;
use crate::parallel::map_chunks;
use crate::vector::{cumulants, dot, largest};
use crate::{Error, Result};

const MAX_SWEEPS: usize = 60;
/// The change, in posterior sds, below which a sweep ends the iteration. That change is still made.
const TOLERANCE: f64 = 0.03;
/// Sites that share a quadrature rule.
const CHUNK: usize = 128;

/// How the sites differ from the likelihood's Taylor expansion, which changes slowly with the
/// hyperparameters and so starts the iteration nearby.
#[derive(Clone)]
pub struct Excess(Vec<[f32; 2]>);

/// What one site's tilted density asks for: changes of slope and precision, and its new third.
#[derive(Clone, Copy, Default)]
pub(super) struct Update {
    /// log E_q[p_i / g_i]
    pub log_ratio: f64,
    pub slope: f64,
    pub precision: f64,
    pub third: f64,
}

/// A Gauss-Hermite rule for a predictor whose sd is `spread` times the likelihood's curvature scale.
pub fn quadrature_rule(spread: f64) -> &'static (Vec<f64>, Vec<f64>) {
    const RULES: [(f64, usize); 7] =
        [(0.15, 5), (0.35, 8), (0.7, 12), (1.3, 16), (2.5, 24), (5.0, 40), (f64::MAX, 80)];
    static CACHE: [OnceLock<(Vec<f64>, Vec<f64>)>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let k = RULES.iter().position(|rule| spread <= rule.0).unwrap_or(RULES.len() - 1);
    CACHE[k].get_or_init(|| {
        // The outermost nodes of a long rule have weights below 1e-10, and a third of its cost.
        let (nodes, weights) = gauss_hermite(RULES[k].1);
        nodes.into_iter().zip(weights).filter(|(z, _)| z.abs() < 6.7).unzip()
    })
}

/// Turns log ratios at a rule's nodes into the tilted weights, and returns log E[ratio].
#[inline(always)]
pub(super) fn tilt_weights(log_ratios: &mut [f64], weights: &[f64]) -> f64 {
    let top = subtract_top(log_ratios);
    exponentiate(log_ratios);
    top + weigh(log_ratios, weights)
}

#[inline(always)]
fn subtract_top(values: &mut [f64]) -> f64 {
    let top = values.iter().fold(f64::NEG_INFINITY, |top, &value| if value > top { value } else { top });
    values.iter_mut().for_each(|value| *value -= top);
    top
}

/// A pass of its own, so that it runs on the processor's widest instructions.
fn exponentiate(values: &mut [f64]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = Scalar::exp(*value)),
    );
}

/// Multiplies by the weights and normalises, and returns the logarithm of the sum.
#[inline(always)]
fn weigh(ratios: &mut [f64], weights: &[f64]) -> f64 {
    let total = dot(ratios, weights);
    ratios.iter_mut().zip(weights).for_each(|(ratio, weight)| *ratio *= weight * (1.0 / total));
    total.ln()
}

impl<'a> Conditional<'a> {
    /// A Gaussian approximation to start from, out of the result at nearby hyperparameters.
    pub fn transported(model: &'a Model<'a>, theta: &[f64], x: &[f64], excess: &Excess) -> Result<Self> {
        let mut this = Self::new(model, theta)?;
        this.place(x.to_vec());
        let sites = this.derivatives(&this.eta)?;
        let pairs = || sites.iter().zip(&excess.0);
        this.slopes = pairs().map(|(site, excess)| site[1] + f64::from(excess[0])).collect();
        this.precisions = pairs().map(|(site, excess)| f64::from(excess[1]) - site[2]).collect();
        this.fit_sites()?;
        this.invert()?;
        Ok(this)
    }

    pub fn excess(&self) -> Result<Excess> {
        let sites = self.derivatives(&self.eta)?;
        let excess =
            |i: usize| [(self.slopes[i] - sites[i][1]) as f32, (self.precisions[i] + sites[i][2]) as f32];
        Ok(Excess((0..sites.len()).map(excess).collect()))
    }

    /// Sites of negative precision can leave a neighbour's cavity nearly flat, though the true one is
    /// not. If they do, this drops their curvature and keeps the mean.
    pub fn restore_cavities(&mut self) -> Result<()> {
        let is_flat = |(precision, variance): (&f64, &f64)| precision * variance > 0.9;
        if self.precisions.iter().any(|&w| w < 0.0)
            && self.precisions.iter().zip(&self.covariance.rows).any(is_flat)
        {
            self.precisions.iter_mut().for_each(|w| *w = w.max(0.0));
            self.factorise()?;
            self.invert()?;
        }
        Ok(())
    }

    /// Updates all sites at once until they settle.
    pub fn propagate(&mut self, clusters: &Clusters, damping: f64) -> Result<()> {
        self.propagate_within(TOLERANCE, clusters, damping)
    }

    pub fn propagate_within(&mut self, tolerance: f64, clusters: &Clusters, mut damping: f64) -> Result<()> {
        self.mode_to_mean = None;
        let mut last = f64::INFINITY;
        for _ in 0..MAX_SWEEPS {
            let updates = self.model.monitor.time(Work::Likelihood, || self.updates(clusters))?;
            let log_ratio: f64 = updates.iter().map(|update| update.log_ratio).sum();
            let pull: Vec<f64> = updates.iter().map(|update| update.slope).collect();
            let pull = self.at_nodes(&pull);
            let step = self.solve(pull.clone());
            let change = self.at_sites(&step);
            let size = self.size_of_change(&updates, &change, dot(&step, &pull));
            if !(log_ratio + size).is_finite() {
                break;
            }
            if size < tolerance {
                // The evidence is stationary at the fixed point, so it need not see the last step.
                self.log_evidence = self.evidence(self.log_prior(&self.x).0 + log_ratio);
                self.thirds = updates.iter().map(|update| update.third).collect();
                self.slopes.iter_mut().zip(&updates).for_each(|(slope, update)| *slope += update.slope);
                self.advance(&step, &change);
                return Ok(());
            }
            if size > 0.7 * last {
                damping = (0.75 * damping).max(0.3);
            }
            last = size;
            for (i, update) in updates.iter().enumerate() {
                self.slopes[i] += damping * update.slope;
                self.precisions[i] += damping * update.precision;
            }
            self.fit_sites()?;
            self.invert()?;
        }
        Err(Error::Numerical("expectation propagation did not settle".into()))
    }

    /// About how far the updates would move any marginal, or the hyperparameters, in posterior sds.
    fn size_of_change(&self, updates: &[Update], change: &[f64], squared_length: f64) -> f64 {
        let variances = &self.covariance.rows;
        let means = largest(change.iter().zip(variances).map(|(change, v)| change / v.sqrt().max(1e-100)));
        let sds = largest(updates.iter().zip(variances).map(|(update, v)| 0.5 * update.precision * v));
        // Small changes in the same direction add up in the gradient for the hyperparameters.
        let trace: f64 = updates.iter().zip(variances).map(|(update, v)| 0.5 * update.precision * v).sum();
        let coherent = trace / (1.0 + self.effective_parameters().abs()).sqrt();
        largest([means, sds, coherent, 0.1 * squared_length.abs().sqrt()])
    }

    fn updates(&self, clusters: &Clusters) -> Result<Vec<Update>> {
        let single = map_chunks(clusters.single.len(), CHUNK, |chunk| self.tilt(&clusters.single[chunk]))?;
        let joint = map_chunks(clusters.joint.len(), 16, |chunk| {
            self.model.monitor.check()?;
            clusters.joint[chunk].iter().map(|cluster| self.tilt_jointly(cluster)).collect::<Result<Vec<_>>>()
        })?;
        let sites = clusters.single.iter().chain(clusters.joint.iter().flat_map(|cluster| &cluster.sites));
        let mut updates = vec![Update::default(); self.sites()];
        for (&site, update) in sites.zip(single.iter().chain(joint.iter().flatten()).flatten()) {
            updates[site] = *update;
        }
        Ok(updates)
    }

    pub(super) fn tilt(&self, sites: &[usize]) -> Result<Vec<Update>> {
        self.model.monitor.check()?;
        let sites = sites.iter().copied();
        let sds: Vec<f64> = sites.clone().map(|site| self.covariance.rows[site].sqrt()).collect();
        let scale = self.likelihood.curvature_scale(sites.clone());
        let (nodes, weights) = quadrature_rule(largest(sds.iter().copied()) / scale);
        let mut eta = Vec::with_capacity(sites.len() * nodes.len());
        for (site, sd) in sites.clone().zip(&sds) {
            eta.extend(nodes.iter().map(|z| self.eta[site] + sd * z));
        }
        let mut kernels = self.likelihood.kernel(sites.clone(), &eta)?;
        let mut updates = vec![Update::default(); sites.len()];
        for (((i, &sd), values), update) in
            sites.zip(&sds).zip(kernels.chunks_exact_mut(nodes.len())).zip(&mut updates)
        {
            let (slope, precision) = (self.slopes[i] * sd, self.precisions[i] * sd * sd);
            values.iter_mut().zip(nodes).for_each(|(value, z)| *value -= z * (slope - 0.5 * precision * z));
            update.log_ratio = subtract_top(values);
        }
        exponentiate(&mut kernels);
        for ((&sd, values), update) in sds.iter().zip(kernels.chunks_exact_mut(nodes.len())).zip(&mut updates)
        {
            update.log_ratio += weigh(values, weights);
            if sd > 0.0 {
                let [mean, variance, third] = cumulants(nodes.iter().copied(), values);
                // Far from the fixed point the tilted density falls between or beyond the nodes.
                let variance = variance.clamp(0.2, 3.0);
                update.slope = mean / (variance * sd);
                update.precision = (1.0 / variance - 1.0) / (sd * sd);
                update.third = third / (variance * sd).powi(3);
            }
        }
        Ok(updates)
    }
}
