//! Sites that bound one direction of the fixed effects on one side only, as a factor's level with no events does.
//!
//! The posterior there is the wide prior, cut off by a *wall*. Tilted one by one, every site would count that
//! wall again, and Gauss-Hermite nodes would step over it. So they are tilted jointly, on a fine even grid.

use super::clusters::Cluster;
use super::tilt::Update;
use super::Conditional;
use crate::parallel::{long, map_chunks};
use crate::posterior::{Skewed, Walled};
use crate::vector::{add_scaled, cumulants, normalise_logs};
use crate::{Error, Result};

/// The least first-order skewness of a wall's direction, and its least sd in curvature scales.
const STEEP: f64 = 1.5;
/// The most directions that are examined, at a solve each.
const MOST_TRIES: usize = 512;
/// The grid's points, and its reach in the cavity's sds.
const POINTS: usize = 385;
const REACH: f64 = 6.0;

impl Conditional<'_> {
    /// Each wall's sites, found from the Laplace approximation.
    pub(super) fn find_walls(&self) -> Vec<Vec<usize>> {
        let fixed = self.model.field.components.first().filter(|first| first.hypers.is_empty());
        let (fixed, design) = (fixed.map_or(0, |fixed| fixed.nodes.end), &self.model.design);
        let (scale, variances) = (self.likelihood.curvature_scale(0..self.sites()), &self.covariance.rows);
        let is_wide = |&site: &usize| {
            let latent = design.slots(site).filter(|&slot| design.nodes[slot] as usize >= fixed);
            let with_latent = latent.map(|slot| self.predictor.values[slot] * self.covariance.slots[slot]);
            variances[site] > (STEEP * scale).powi(2) && with_latent.sum::<f64>() < 0.3 * variances[site]
        };
        let mut wide: Vec<usize> =
            long::parts(self.sites(), |sites| sites.filter(is_wide).collect::<Vec<_>>()).flatten().collect();
        let own_skew = |site: usize| self.thirds[site].abs() * variances[site].powf(1.5);
        wide.sort_by(|&a, &b| own_skew(b).total_cmp(&own_skew(a)));

        let mut walls = Vec::new();
        for _ in 0..MOST_TRIES {
            let Some(&leader) = wide.first() else { break };
            let with_nodes = self.covariances_with(self.size() + leader);
            let (mut sites, mut skew) = (Vec::new(), 0.0);
            wide.retain(|&site| {
                let shared: f64 = self.predictor.entries(site).map(|(node, x)| x * with_nodes[node]).sum();
                let (loading, total) = (shared / variances[leader].sqrt(), variances[site]);
                // What a site does on its own only blurs the wall.
                let most_own = (4.0 * scale * scale).clamp(0.02 * total, 0.4 * total);
                let follows = site == leader || total - loading * loading < most_own;
                if follows {
                    sites.push(site);
                    skew += self.thirds[site] * loading.powi(3);
                }
                !follows
            });
            if skew.abs() > STEEP {
                walls.push(sites);
            }
        }
        walls
    }

    /// Corrects the `bend` of `width` deviations along each wall's direction, so that no draw passes the wall.
    pub fn stop_at_walls(&self, deviations: &[f64], width: usize, bend: &mut [f64]) {
        for wall in &self.walls {
            let (leader, loadings) = (wall.sites[0], self.loadings(wall));
            let skew = wall.sites.iter().zip(loadings).map(|(&site, l)| self.thirds[site] * l.powi(3)).sum();
            let Some(shape) = Walled::new(Skewed::new(0.0, 1.0, skew)) else { continue };
            let (mut steps, sd) = (vec![0.0; width], self.covariance.rows[leader].sqrt());
            self.predictor.times_many(deviations, width, leader..leader + 1, &mut steps);
            for step in &mut steps {
                let z = *step / sd;
                *step = (shape.value(z) - z - skew * (z * z - 1.0) / 6.0) / sd;
            }
            for (bend, covariance) in
                bend.chunks_exact_mut(width).zip(self.covariances_with(self.size() + leader))
            {
                add_scaled(bend, covariance, &steps);
            }
        }
    }

    /// Matches the moments of the common direction z, and shares the change out by the sites' precisions.
    pub(super) fn tilt_wall(&self, wall: &Cluster, updates: &mut [Update]) -> Result<()> {
        let (sites, loadings) = (&wall.sites, self.loadings(wall));
        let total =
            |f: &dyn Fn(usize, f64) -> f64| sites.iter().zip(&loadings).map(|(&i, &l)| f(i, l)).sum::<f64>();
        let slope = total(&|site, loading| self.slopes[site] * loading);
        let precision = total(&|site, loading| self.precisions[site] * loading * loading);
        if precision >= 1.0 {
            return Err(Error::Numerical("a cavity has no variance".into()));
        }
        let step = 2.0 * REACH / (POINTS - 1) as f64 / (1.0 - precision).sqrt();
        let grid: Vec<f64> = (0..POINTS).map(|k| step * (k as f64 - (POINTS / 2) as f64)).collect();
        let kernels = map_chunks(sites.len(), 64, |part| {
            let along = |k: usize| grid.iter().map(move |z| (k, z));
            let eta = part.clone().flat_map(along).map(|(k, z)| self.eta[sites[k]] + loadings[k] * z);
            let kernels = self.likelihood.kernel(sites[part].iter().copied(), &eta.collect::<Vec<_>>())?;
            let mut sums = vec![0.0; POINTS];
            kernels.chunks_exact(POINTS).for_each(|kernels| add_scaled(&mut sums, 1.0, kernels));
            Ok(sums)
        })?;
        let mut tilted: Vec<f64> = grid.iter().map(|z| -z * (slope + 0.5 * (1.0 - precision) * z)).collect();
        kernels.iter().for_each(|kernels| add_scaled(&mut tilted, 1.0, kernels));
        tilted.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = f64::NEG_INFINITY);
        let log_ratio = normalise_logs(&mut tilted) + step.ln() - crate::math::LN_SQRT_TAU;
        let [mean, variance, third] = cumulants(grid.iter().copied(), &tilted);

        let weight = |site: usize| self.precisions[site].abs().max(1e-100);
        let weights = total(&|site, loading| weight(site) * loading * loading);
        let cubes = total(&|site, loading| weight(site) * loading.abs().powi(3));
        for ((update, &site), loading) in updates.iter_mut().zip(sites).zip(&loadings) {
            *update = Update {
                log_ratio: log_ratio / sites.len() as f64,
                slope: mean / variance * loading * weight(site) / weights,
                precision: (1.0 / variance - 1.0) * weight(site) / weights,
                third: third / variance.powi(3) * loading.signum() * weight(site) / cubes,
            };
        }
        Ok(())
    }
}
