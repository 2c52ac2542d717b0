//! Third cumulants summed over all sites, for the targets where the sites on H's pattern do not suffice.

use super::bend::{BLOCK, DRAWS};
use super::Conditional;
use crate::parallel::{long, map_chunks, map_parts, CHUNK};
use crate::posterior::Skewed;
use crate::vector::widely;
use crate::Result;

/// Errors in skewness that move a 95% limit by 0.03 and 0.1 sd. The second is borne where mending is costly.
const NEGLIGIBLE: [f64; 2] = [0.06, 0.2];
/// The operations that exact sums may take in any model: for fixed effects, and for other targets.
const KEY_WORK: f64 = 4e8;
const OTHER_WORK: f64 = 5e7;

impl Conditional<'_> {
    /// Replaces the skewness by the sum over all sites: for the fixed effects, and for each group of targets
    /// where a few probes show that it matters. A solve for each target gives it exactly; for many it is estimated.
    pub fn complete_skewness(&self, marginals: &mut [Skewed]) -> Result<()> {
        let model = self.model;
        if model.observations.is_quadratic() {
            return Ok(());
        }
        let per_site = model.design.width + model.design.nodes.len() / model.design.len().max(1) + 2;
        let cost = (4 * model.symbolic.factor_len() + 2 * per_site * self.sites()) as f64;
        let affordable = ((KEY_WORK + 4.0 * model.symbolic.flops()) / cost) as usize;

        let mut exact: Vec<usize> = model.key_targets.iter().copied().take(affordable.max(BLOCK)).collect();
        let (groups, mut probed) = (self.groups(), Vec::new());
        for group in &groups {
            let first = exact.len();
            exact.extend(probes(group, marginals));
            probed.push(first..exact.len());
        }
        let cumulants = self.third_cumulants(&exact)?;
        let negligible = NEGLIGIBLE[usize::from(DRAWS as f64 * cost > KEY_WORK)];
        let matters = |k: usize| {
            let old = marginals[exact[k]];
            (with_third(old, cumulants[k]).skew() - old.skew()).abs() > negligible
        };
        let wanted = groups.into_iter().zip(probed).filter(|(_, probes)| probes.clone().any(matters));
        let wanted: Vec<usize> = wanted.flat_map(|(group, _)| group).collect();
        let others = match wanted.len() <= (2 * DRAWS).max((OTHER_WORK / cost) as usize) {
            true => self.third_cumulants(&wanted)?,
            false => self.estimate_third_cumulants(&wanted)?,
        };
        for (&target, cumulant) in wanted.iter().zip(others).chain(exact.iter().zip(cumulants)) {
            marginals[target] = with_third(marginals[target], cumulant);
        }
        Ok(())
    }

    /// Each term's nodes, with the unobserved rows that lie within it; the sites; and the other rows.
    fn groups(&self) -> Vec<Vec<usize>> {
        let (design, terms) = (&self.model.design, &self.model.field.components);
        let mut groups: Vec<Vec<usize>> = terms.iter().map(|term| term.nodes.clone().collect()).collect();
        groups.extend([(self.size()..self.size() + self.sites()).collect(), Vec::new()]);
        for row in self.sites()..design.len() {
            let used = self.predictor.entries(row).filter(|entry| entry.1 != 0.0);
            let mut owners = used.map(|(node, _)| terms.partition_point(|term| term.nodes.end <= node));
            let owner = owners.next().filter(|&first| owners.all(|other| other == first));
            groups[owner.unwrap_or(terms.len() + 1)].push(self.size() + row);
        }
        groups
    }

    fn third_cumulants(&self, targets: &[usize]) -> Result<Vec<f64>> {
        let blocks = map_chunks(targets.len(), self.lanes(), |block| match block.len() {
            1 => self.solve_third_cumulants::<1>(&targets[block]),
            2..=8 => self.solve_third_cumulants::<8>(&targets[block]),
            _ => self.solve_third_cumulants::<BLOCK>(&targets[block]),
        })?;
        Ok(blocks.concat())
    }

    /// For up to N targets.
    fn solve_third_cumulants<const N: usize>(&self, targets: &[usize]) -> Result<Vec<f64>> {
        self.model.monitor.check()?;
        let mut columns = long::zeros(self.size() * N);
        for (k, &target) in targets.iter().enumerate() {
            self.predictor.add_target(target, self.size(), &mut columns[k..], N);
        }
        self.factor.solve_many(&mut columns, N);
        Ok(self.sum_third_cumulants::<N>(&columns)[..targets.len()].to_vec())
    }

    /// Of N combinations, whose covariances with the nodes are in `columns`, node after node.
    pub fn sum_third_cumulants<const N: usize>(&self, columns: &[f64]) -> [f64; N] {
        let parts = map_parts(self.sites(), CHUNK, |sites| {
            widely(
                #[inline(always)]
                || {
                    let (mut sums, mut shared) = ([0.0; N], [0.0; N]);
                    for site in sites.clone() {
                        self.predictor.times_many(columns, N, site..site + 1, &mut shared);
                        sums.iter_mut()
                            .zip(shared)
                            .for_each(|(sum, c)| *sum += self.thirds[site] * c * c * c);
                    }
                    sums
                },
            )
        });
        std::array::from_fn(|k| parts.iter().map(|sums| sums[k]).sum())
    }
}

fn with_third(marginal: Skewed, cumulant: f64) -> Skewed {
    Skewed::from_cumulants([marginal.mean, marginal.sd().powi(2), cumulant])
}

/// Targets spread over a group's range of sds, so that the choice does not depend on their order, and the one
/// that is most skewed already.
fn probes(group: &[usize], marginals: &[Skewed]) -> Vec<usize> {
    let by_skew = |a: &usize, b: &usize| marginals[*a].skew().abs().total_cmp(&marginals[*b].skew().abs());
    let Some(most_skewed) = group.iter().copied().max_by(by_skew) else { return Vec::new() };
    // Positive floats order as their bits do.
    let mut ranked: Vec<_> = group.iter().map(|&target| (marginals[target].sd().to_bits(), target)).collect();
    let (mut chosen, mut passed) = (vec![most_skewed], 0);
    for share in [0.1, 0.4, 0.7, 0.9, 0.98, 1.0] {
        let rank = (share * (group.len() - 1) as f64) as usize;
        chosen.push(ranked[passed..].select_nth_unstable(rank - passed).1 .1);
        passed = rank;
    }
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}
