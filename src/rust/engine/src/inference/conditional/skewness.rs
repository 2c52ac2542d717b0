//! The targets' means, sds and skewness. A target's third cumulant is, to first order, the sum over
//! sites of third_i cov(target, eta_i)^3.

use super::Conditional;
use crate::parallel::{long, map_chunks, CHUNK};
use crate::posterior::Skewed;
use crate::Result;

/// Targets in one solve.
const BLOCK: usize = 32;
/// An error in skewness that moves a 95% limit by 0.03 sd.
const NEGLIGIBLE: f64 = 0.06;
/// A group is left alone unless the solves are affordable for one in so many of its targets.
const LEAST_SHARE: usize = 4;

impl Conditional<'_> {
    /// The marginals of the Gaussian approximation itself.
    pub fn gaussian_marginals(&self) -> Vec<Skewed> {
        self.marginals_at(&self.x, |_| 0.0)
    }

    /// Marginals with the mean's shift, and the skewness that covariances on H's pattern account for.
    pub fn skewed_marginals(&self) -> Vec<Skewed> {
        if self.model.observations.is_quadratic() {
            return self.gaussian_marginals();
        }
        let (design, covariance) = (&self.model.design, &self.covariance);
        let mut nodes = long::zeros(self.size());
        self.model.to_nodes.add_to(&mut nodes, |sites, nodes| {
            for site in sites {
                for slot in design.slots(site) {
                    nodes[design.nodes[slot] as usize] += self.thirds[site] * covariance.slots[slot].powi(3);
                }
            }
        });
        let precisions = long::tabulate(self.size(), |node| 1.0 / self.node_variance(node).max(1e-300));
        // A row feels the other sites through the node that it follows most closely.
        let row_cumulant = |row: usize| {
            let third = self.thirds.get(row).copied().unwrap_or(0.0);
            let (mut closest, mut others) = (0.0, 0.0);
            for slot in design.slots(row) {
                let (node, shared) = (design.nodes[slot] as usize, covariance.slots[slot]);
                let regression = shared * precisions[node];
                if regression * shared > closest {
                    closest = regression * shared;
                    others = regression.powi(3) * (nodes[node] - third * shared.powi(3));
                }
            }
            third * covariance.rows[row].powi(3) + others
        };
        let mean = self.mode_to_mean.as_ref().map(|shift| long::moved(&self.x, 1.0, shift));
        self.marginals_at(mean.as_ref().unwrap_or(&self.x), |target| {
            target.checked_sub(self.size()).map_or_else(|| nodes[target], row_cumulant)
        })
    }

    /// The node or fixed effect whose mean is farthest from its mode, and how far in sds.
    pub fn farthest_from_mode(&self, marginals: &[Skewed]) -> (usize, f64) {
        let Some(shift) = &self.mode_to_mean else { return (0, 0.0) };
        let distance = |target: usize| {
            let of_row = |row| self.predictor.entries(row).map(|(node, x)| x * shift[node]).sum();
            let shift: f64 = target.checked_sub(shift.len()).map_or_else(|| shift[target], of_row);
            (target, shift.abs() / marginals[target].sd().max(1e-100))
        };
        let targets = self.model.key_targets.iter().copied().chain(self.model.design.width..self.size());
        targets.map(distance).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }

    fn marginals_at(&self, mean: &[f64], cumulant: impl Fn(usize) -> f64 + Sync) -> Vec<Skewed> {
        let rows = self.predictor.times(mean, self.model.design.len());
        let marginal = |target: usize| {
            let mean = target.checked_sub(self.size()).map_or_else(|| mean[target], |row| rows[row]);
            Skewed::from_cumulants([mean, self.target_variance(target), cumulant(target)])
        };
        long::tabulate_in(self.model.targets(), CHUNK, marginal)
    }

    /// Replaces the skewness by the sum over all sites: for the fixed effects, and for each term, and
    /// the rows, where a few probes show that it matters. If not all solves are affordable, the widest go first.
    pub fn complete_skewness(&self, marginals: &mut [Skewed]) -> Result<()> {
        let model = self.model;
        if model.observations.is_quadratic() {
            return Ok(());
        }
        let terms = model.field.components.iter().map(|component| component.nodes.clone());
        let groups: Vec<_> = terms.chain(std::iter::once(self.size()..model.targets())).collect();
        let per_site = model.design.width + model.design.nodes.len() / model.design.len().max(1) + 2;
        let cost = (4 * model.symbolic.factor_len() + 2 * per_site * self.sites()) as f64;
        let affordable = ((4e8 + 4.0 * model.symbolic.flops()) / cost) as usize;

        let mut wanted: Vec<usize> = model.key_targets.iter().copied().take(affordable.max(BLOCK)).collect();
        let mut probed = Vec::new();
        for group in groups.iter().filter(|group| group.len() <= LEAST_SHARE * affordable) {
            let first = wanted.len();
            wanted.extend(probes(group.clone(), marginals));
            probed.push((group, first..wanted.len()));
        }
        let changes = self.set_exact_skewness(&wanted, marginals)?;
        let mut wanted = Vec::new();
        for (group, probes) in probed {
            if changes[probes].iter().any(|change| change.abs() > NEGLIGIBLE) {
                wanted.extend(group.clone());
            }
        }
        // To first order a skewness grows in step with the sd.
        wanted.sort_by(|&a, &b| marginals[b].sd().total_cmp(&marginals[a].sd()));
        wanted.truncate(affordable);
        self.set_exact_skewness(&wanted, marginals).map(drop)
    }

    /// Returns the change in each target's skewness.
    fn set_exact_skewness(&self, targets: &[usize], marginals: &mut [Skewed]) -> Result<Vec<f64>> {
        let blocks = map_chunks(targets.len(), BLOCK, |block| match block.len() {
            1 => self.third_cumulants::<1>(&targets[block]),
            2..=8 => self.third_cumulants::<8>(&targets[block]),
            _ => self.third_cumulants::<BLOCK>(&targets[block]),
        })?;
        let set = |(&target, cumulant): (&usize, f64)| {
            let old = marginals[target];
            marginals[target] = Skewed::from_cumulants([old.mean, old.sd().powi(2), cumulant]);
            marginals[target].skew() - old.skew()
        };
        Ok(targets.iter().zip(blocks.concat()).map(set).collect())
    }

    /// For up to N targets.
    fn third_cumulants<const N: usize>(&self, targets: &[usize]) -> Result<Vec<f64>> {
        self.model.monitor.check()?;
        let mut columns = long::zeros(self.size() * N);
        for (k, &target) in targets.iter().enumerate() {
            self.predictor.add_target(target, self.size(), &mut columns[k..], N);
        }
        self.factor.solve_many(&mut columns, N);
        let parts = map_chunks(self.sites(), CHUNK, |sites| {
            Ok(pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    let (mut sums, mut shared) = ([0.0; N], [0.0; N]);
                    for site in sites {
                        self.predictor.times_many(&columns, N, site..site + 1, &mut shared);
                        sums.iter_mut()
                            .zip(shared)
                            .for_each(|(sum, c)| *sum += self.thirds[site] * c * c * c);
                    }
                    sums
                },
            ))
        })?;
        Ok((0..targets.len()).map(|k| parts.iter().map(|sums| sums[k]).sum()).collect())
    }
}

/// Targets spread over a group's range of sds, so that the choice does not depend on their order, and the one
/// that is most skewed already.
fn probes(group: std::ops::Range<usize>, marginals: &[Skewed]) -> Vec<usize> {
    let mut targets: Vec<usize> = group.collect();
    targets.sort_by(|&a, &b| marginals[a].sd().total_cmp(&marginals[b].sd()));
    let ranks = [0.1, 0.4, 0.7, 0.9, 0.98, 1.0].map(|share| (share * (targets.len() as f64 - 1.0)) as usize);
    let mut chosen: Vec<usize> = ranks.iter().filter_map(|&rank| targets.get(rank).copied()).collect();
    chosen.extend(
        targets.iter().max_by(|&&a, &&b| marginals[a].skew().abs().total_cmp(&marginals[b].skew().abs())),
    );
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}
