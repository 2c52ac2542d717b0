//! Sites whose predictors move nearly as one, such as the visits of a patient with a large effect.
//!
//! Tilting such sites one at a time misses how they act together, so they are tilted jointly, by
//! quadrature along their common direction z. With eta_i = mean_i + loading_i z + e_i, the small e_i
//! are taken as independent and integrated by their Taylor expansion. Each new site is the regression of the
//! likelihood's slope on eta_i under the tilted density, which for one site is the usual update.

use super::tilt::{quadrature_rule, rule_number, tilt_weights, Update, RULES};
use super::Conditional;
use crate::math::Scalar;
use crate::parallel::{long, map_parts};
use crate::sparse::Lists;
use crate::vector::{cumulants, dot, largest, widely};
use crate::Result;

/// The least sd of the common direction, in curvature scales, at which joint tilting matters.
const LEAST_SPREAD: f64 = 0.4;
/// The same, at which tilting the sites one by one goes visibly wrong.
const WIDE_SPREAD: f64 = 1.5;
/// The most variance, in squared curvature scales, that the e_i may have on average.
const MOST_REMAINDER: f64 = 0.4;

#[derive(Clone)]
pub struct Cluster {
    pub sites: Vec<usize>,
    /// The nodes that all the sites have, with their mean coefficients.
    direction: Vec<(usize, f64)>,
    pub is_wall: bool,
}

/// A partition of the sites.
#[derive(Clone)]
pub struct Clusters {
    pub joint: Vec<Cluster>,
    pub single: Vec<usize>,
    /// Each site's place in the list of the single sites, followed by those of each cluster.
    pub places: Vec<u32>,
    /// Whether many sites act together over a wide range, yet too loosely to be tilted jointly.
    pub are_loose: bool,
}

impl Conditional<'_> {
    /// Finds the walls, and groups the other sites by the node that each follows most closely.
    pub fn clusters(&self) -> Clusters {
        let design = &self.model.design;
        let scale = self.likelihood.curvature_scale(0..self.sites());
        let leader = |site: usize| {
            let explained = |slot: usize| {
                let node = design.nodes[slot] as usize;
                (self.covariance.slots[slot].powi(2) / self.node_variance(node), node)
            };
            let (variance, node) = design.slots(site).map(explained).max_by(|a, b| a.0.total_cmp(&b.0))?;
            let total = self.covariance.rows[site];
            let is_led = variance > 0.25 * total && total > 0.7 * (LEAST_SPREAD * scale).powi(2);
            is_led.then_some(node as u32)
        };
        let (mut leaders, walls) = (long::tabulate(self.sites(), leader), self.find_walls());
        walls.iter().flatten().for_each(|&site| leaders[site] = None);
        let led = leaders.iter().zip(0..).filter_map(|(leader, site)| Some(((*leader)?, site)));
        let groups: Lists<usize> = Lists::by_key(self.size(), led);
        let sort = |nodes: std::ops::Range<usize>| {
            let (mut joint, mut loose) = (Vec::new(), 0);
            for sites in nodes.map(|node| &groups[node]).filter(|sites| sites.len() > 1) {
                let (cluster, sites) = (self.cluster(sites.to_vec()), sites.iter().copied());
                let loadings = self.loadings(&cluster);
                let unit = self.likelihood.curvature_scale(sites.clone()).powi(2) * sites.len() as f64;
                let common = dot(&loadings, &loadings) / unit;
                let remainder = sites.map(|site| self.covariance.rows[site]).sum::<f64>() / unit - common;
                if common > LEAST_SPREAD.powi(2) && remainder < MOST_REMAINDER.min(common) {
                    joint.push(cluster);
                } else if common > WIDE_SPREAD.powi(2) {
                    loose += cluster.sites.len();
                }
            }
            (joint, loose)
        };
        let sorted = map_parts(self.size(), 512, sort);
        let are_loose = 4 * sorted.iter().map(|part| part.1).sum::<usize>() > self.sites();
        let walls = walls.into_iter().map(|sites| self.wall(sites));
        let joint: Vec<Cluster> = sorted.into_iter().flat_map(|part| part.0).chain(walls).collect();

        // Neighbours among the single sites share a quadrature rule, so the wide ones are kept together.
        let mut rules = long::tabulate(self.sites(), |site| {
            rule_number(self.covariance.rows[site].sqrt() / scale) as u32
        });
        let members = || joint.iter().flat_map(|cluster| &cluster.sites);
        members().for_each(|&site| rules[site] = u32::MAX);
        let single =
            Lists::by_key(RULES.len(), rules.iter().copied().zip(0..).filter(|pair| pair.0 != u32::MAX))
                .items;
        let mut places = rules;
        single.iter().chain(members()).zip(0..).for_each(|(&site, place): (&usize, _)| places[site] = place);
        Clusters { joint, single, places, are_loose }
    }

    fn cluster(&self, sites: Vec<usize>) -> Cluster {
        let mut direction: Vec<(usize, f64)> =
            self.predictor.entries(sites[0]).map(|(node, _)| (node, 0.0)).collect();
        for &site in &sites {
            direction.retain_mut(|(node, sum)| {
                let entry = self.predictor.entries(site).find(|entry| entry.0 == *node);
                entry.map(|entry| *sum += self.precisions[site].abs() * entry.1).is_some()
            });
        }
        Cluster { sites, direction, is_wall: false }
    }

    /// Its direction is its first site's, since the sites' coefficients may have both signs and cancel.
    fn wall(&self, sites: Vec<usize>) -> Cluster {
        let Cluster { sites, direction, .. } = self.cluster(sites);
        let is_shared = |entry: &(usize, f64)| direction.iter().any(|shared| shared.0 == entry.0);
        let direction = self.predictor.entries(sites[0]).filter(is_shared).collect();
        Cluster { sites, direction, is_wall: true }
    }

    /// The covariance of each site's predictor with the standardised common direction.
    pub fn loadings(&self, cluster: &Cluster) -> Vec<f64> {
        let with_direction = |node: usize| -> f64 {
            let covariance = |other| self.model.layout.entry(&self.covariance.selected, node, other);
            cluster.direction.iter().map(|&(other, weight)| weight * covariance(other)).sum()
        };
        let dense: Vec<f64> = (0..self.model.design.width).map(with_direction).collect();
        let common: Vec<f64> = cluster.direction.iter().map(|entry| with_direction(entry.0)).collect();
        let sd =
            cluster.direction.iter().zip(&common).map(|(entry, with)| entry.1 * with).sum::<f64>().sqrt();
        let with_node = |node: usize| {
            let place = cluster.direction.iter().position(|entry| entry.0 == node);
            place.map_or_else(|| with_direction(node), |place| common[place])
        };
        let loading = |&site: &usize| {
            let sparse: f64 = self.predictor.sparse(site).map(|(node, value)| value * with_node(node)).sum();
            (dot(self.model.design.dense_row(site), &dense) + sparse) / sd
        };
        cluster.sites.iter().map(loading).collect()
    }

    pub(super) fn tilt_jointly(&self, cluster: &Cluster, updates: &mut [Update]) -> Result<()> {
        if cluster.is_wall {
            return self.tilt_wall(cluster, updates);
        }
        let (sites, loadings) = (cluster.sites.iter().copied(), self.loadings(cluster));
        let scale = self.likelihood.curvature_scale(sites.clone());
        // Far from where the clusters were formed, the e_i may be too large for their expansion.
        let remainder =
            sites.clone().map(|site| self.covariance.rows[site]).sum::<f64>() - dot(&loadings, &loadings);
        if remainder > 3.0 * MOST_REMAINDER * scale * scale * sites.len() as f64 {
            return self.tilt(&cluster.sites, updates);
        }
        let (nodes, weights) = quadrature_rule(largest(loadings.iter().copied()) / scale);
        let mut eta = Vec::with_capacity(sites.len() * nodes.len());
        for (site, loading) in sites.clone().zip(&loadings) {
            eta.extend(nodes.iter().map(|z| self.eta[site] + loading * z));
        }
        let mut table = vec![[0.0; 4]; eta.len()];
        self.likelihood.derivatives(sites.clone(), &eta, &mut table)?;

        let mut tilted = vec![0.0; nodes.len()];
        let (mut remainders, mut fourths) = (Vec::new(), tilted.clone());
        for ((site, loading), rows) in sites.clone().zip(&loadings).zip(table.chunks_exact_mut(nodes.len())) {
            let (slope, precision) = (self.slopes[site], self.precisions[site]);
            let remainder = (self.covariance.rows[site] - loading * loading).max(0.0);
            remainders.push(remainder);
            for (k, fourth) in fourths.iter_mut().enumerate() {
                let (before, after) = (k.saturating_sub(1), (k + 1).min(nodes.len() - 1));
                *fourth = (rows[after][3] - rows[before][3]) / (loading * (nodes[after] - nodes[before]));
            }
            let site = JointSite { slope, precision, loading: *loading, remainder, scale };
            widely(
                #[inline(always)]
                || site.condition(nodes, &fourths, rows, &mut tilted),
            );
        }
        tilted.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = f64::NEG_INFINITY);
        let log_ratio = tilt_weights(&mut tilted, weights);

        let regress = |((site, remainder), rows): ((usize, f64), &[[f64; 4]])| {
            let mut sums = [0.0; 5];
            for ([eta, slope, covariance, third], weight) in
                rows.iter().zip(&tilted).filter(|pair| *pair.1 > 0.0)
            {
                let terms = [*eta, eta * eta, *slope, eta * slope + covariance, *third];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            }
            let [mean, square, slope, product, third] = sums;
            let variance = (square - mean * mean + remainder).max(0.05 * self.covariance.rows[site]);
            let precision = (mean * slope - product) / variance;
            let slope = slope + precision * mean - self.slopes[site];
            Update {
                log_ratio: log_ratio / loadings.len() as f64,
                slope,
                precision: precision - self.precisions[site],
                third,
            }
        };
        let regressed = sites.clone().zip(remainders).zip(table.chunks_exact(nodes.len())).map(regress);
        updates.iter_mut().zip(regressed).for_each(|(update, regressed)| *update = regressed);

        // The sites share out, by their precisions, whatever of z's skewness their own thirds miss.
        let [_, variance, third] = cumulants(nodes.iter().copied(), &tilted);
        let explained: f64 =
            updates.iter().zip(&loadings).map(|(update, loading)| update.third * loading.powi(3)).sum();
        let total: f64 = sites
            .clone()
            .zip(&loadings)
            .map(|(site, loading)| (self.precisions[site] * loading.powi(3)).abs())
            .sum();
        for ((site, loading), update) in sites.zip(&loadings).zip(updates) {
            update.third +=
                (third / variance.powf(1.5) - explained) * (self.precisions[site] / total).copysign(*loading);
        }
        Ok(())
    }
}

struct JointSite {
    slope: f64,
    precision: f64,
    loading: f64,
    /// The variance of e_i.
    remainder: f64,
    scale: f64,
}

impl JointSite {
    /// Adds log E[p_i / g_i | z] to `log_ratios`. Each of `rows`, the log-likelihood's derivatives at one z,
    /// becomes: given z, the mean of eta_i, the mean slope, their covariance, and the third derivative.
    #[inline(always)]
    fn condition(&self, nodes: &[f64], fourths: &[f64], rows: &mut [[f64; 4]], log_ratios: &mut [f64]) {
        let &Self { slope, precision, loading, remainder, scale } = self;
        for (((row, log_ratio), z), &fourth) in rows.iter_mut().zip(log_ratios).zip(nodes).zip(fourths) {
            let ([value, first, second, third], change) = (*row, loading * z);
            let excess = [first - slope + precision * change, second + precision, third, fourth];
            let (log_mean, shift, variance) = over_remainder(excess, remainder, scale);
            *log_ratio += value - change * (slope - 0.5 * precision * change) + log_mean;
            let mean_slope = first + second * shift + 0.5 * third * (variance + shift * shift);
            *row = [
                change + shift,
                mean_slope,
                variance * (second + third * shift + 0.5 * fourth * variance),
                third,
            ];
        }
    }
}

/// For e ~ N(0, `remainder`) and r(e) with these four derivatives at 0: log E[exp(r(e) - r(0))], and the
/// mean and variance of e under that tilt, to second order in the remainder.
#[inline(always)]
fn over_remainder([first, second, third, fourth]: [f64; 4], remainder: f64, scale: f64) -> (f64, f64, f64) {
    let widening = (second * remainder).min(0.5);
    let variance = remainder / (1.0 - widening);
    let shift = (first * variance).max(-scale).min(scale);
    let higher = third * shift * (variance / 2.0 + shift * shift / 6.0)
        + variance * variance * (fourth / 8.0 + 5.0 / 24.0 * third * third * variance);
    let log_mean = 0.5 * (first * shift - Scalar::ln_1p(-widening)) + higher.clamp(-0.5, 0.5);
    (
        log_mean,
        shift + (0.5 * third * variance * (variance + shift * shift)).max(-0.5 * scale).min(0.5 * scale),
        variance,
    )
}
