//! The moments of single sites' tilted densities, by quadrature under the approximation's marginals.

use std::sync::OnceLock;

use super::Conditional;
use crate::math::gauss_hermite;
use crate::vector::{dot, exponentiate, largest, widely};
use crate::Result;

/// Sites that are worked on side by side, in the processor's lanes.
const LANES: usize = 8;

/// What one site's tilted density asks for: changes of slope and precision, and its new third.
#[derive(Clone, Copy, Default)]
pub(super) struct Update {
    /// log E_q[p_i / g_i]
    pub log_ratio: f64,
    pub slope: f64,
    pub precision: f64,
    pub third: f64,
}

/// The widest spread that each rule serves, and its length.
pub(super) const RULES: [(f64, usize); 7] =
    [(0.15, 5), (0.35, 8), (0.7, 12), (1.3, 16), (2.5, 24), (5.0, 40), (f64::MAX, 80)];

pub(super) fn rule_number(spread: f64) -> usize {
    RULES.iter().position(|rule| spread <= rule.0).unwrap_or(RULES.len() - 1)
}

/// A Gauss-Hermite rule for a predictor whose sd is `spread` times the likelihood's curvature scale.
pub fn quadrature_rule(spread: f64) -> &'static (Vec<f64>, Vec<f64>) {
    static CACHE: [OnceLock<(Vec<f64>, Vec<f64>)>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let k = rule_number(spread);
    CACHE[k].get_or_init(|| {
        // The outermost nodes of a long rule have weights below 1e-10, and a third of its cost.
        let (nodes, weights) = gauss_hermite(RULES[k].1);
        nodes.into_iter().zip(weights).filter(|(z, _)| z.abs() < 6.7).unzip()
    })
}

/// Turns log ratios at a rule's nodes into the tilted weights, and returns log E[ratio].
#[inline(always)]
pub(super) fn tilt_weights(log_ratios: &mut [f64], weights: &[f64]) -> f64 {
    let top = log_ratios.iter().fold(f64::NEG_INFINITY, |top, &value| if value > top { value } else { top });
    log_ratios.iter_mut().for_each(|value| *value -= top);
    exponentiate(log_ratios);
    let total = dot(log_ratios, weights);
    log_ratios.iter_mut().zip(weights).for_each(|(ratio, weight)| *ratio *= weight * (1.0 / total));
    top + total.ln()
}

impl Conditional<'_> {
    /// The sites share one rule.
    pub(super) fn tilt(&self, sites: &[usize], updates: &mut [Update]) -> Result<()> {
        self.model.monitor.check()?;
        let sds: Vec<f64> = sites.iter().map(|&site| self.covariance.rows[site].sqrt()).collect();
        let scale = self.likelihood.curvature_scale(sites.iter().copied());
        let rule = quadrature_rule(largest(sds.iter().copied()) / scale);
        let mut eta = Vec::with_capacity(sites.len() * rule.0.len());
        for (&site, sd) in sites.iter().zip(&sds) {
            let mean = self.eta[site];
            eta.extend(rule.0.iter().map(|z| mean + sd * z));
        }
        let kernels = self.likelihood.kernel(sites.iter().copied(), &eta)?;
        widely(
            #[inline(always)]
            || self.match_moments(sites, &sds, rule, &kernels, updates),
        );
        Ok(())
    }

    /// `kernels` are each site's log-likelihood at the rule's nodes.
    #[inline(always)]
    fn match_moments(
        &self,
        sites: &[usize],
        sds: &[f64],
        (nodes, weights): &(Vec<f64>, Vec<f64>),
        kernels: &[f64],
        updates: &mut [Update],
    ) {
        let mut ratios = vec![[0.0; LANES]; nodes.len()];
        for (first, updates) in (0..).step_by(LANES).zip(updates.chunks_mut(LANES)) {
            let ([mut slope, mut precision], mut top) = ([[0.0; LANES]; 2], [f64::NEG_INFINITY; LANES]);
            for lane in 0..LANES {
                // Spare lanes repeat the last site.
                let k = (first + lane).min(sites.len() - 1);
                (slope[lane], precision[lane]) =
                    (self.slopes[sites[k]] * sds[k], self.precisions[sites[k]] * sds[k] * sds[k]);
                ratios
                    .iter_mut()
                    .zip(&kernels[k * nodes.len()..])
                    .for_each(|(ratio, &kernel)| ratio[lane] = kernel);
            }
            for (ratio, z) in ratios.iter_mut().zip(nodes) {
                for lane in 0..LANES {
                    ratio[lane] -= z * (slope[lane] - 0.5 * precision[lane] * z);
                    top[lane] = if ratio[lane] > top[lane] { ratio[lane] } else { top[lane] };
                }
            }
            for ratio in &mut ratios {
                (0..LANES).for_each(|lane| ratio[lane] -= top[lane]);
            }
            exponentiate(ratios.as_flattened_mut());
            let mut sums = [[0.0; LANES]; 4];
            for ((ratio, z), &weight) in ratios.iter().zip(nodes).zip(weights) {
                for (sums, factor) in
                    sums.iter_mut().zip([weight, weight * z, weight * z * z, weight * z * z * z])
                {
                    (0..LANES).for_each(|lane| sums[lane] += factor * ratio[lane]);
                }
            }
            for (lane, (update, &sd)) in updates.iter_mut().zip(&sds[first..]).enumerate() {
                *update = Update::from_sums(top[lane], sums.map(|sums| sums[lane]), sd);
            }
        }
    }
}

impl Update {
    /// From the sums of exp(log ratio - `top`) times the first powers of z, the predictor in its sds.
    #[inline(always)]
    fn from_sums(top: f64, [total, first, second, third]: [f64; 4], sd: f64) -> Self {
        let log_ratio = top + total.ln();
        if sd == 0.0 {
            return Self { log_ratio, ..Self::default() };
        }
        let share = 1.0 / total;
        let mean = first * share;
        let variance = second * share - mean * mean;
        let third = third * share - mean * (3.0 * variance + mean * mean);
        // Far from the fixed point the tilted density falls between or beyond the nodes.
        let variance = variance.clamp(0.2, 3.0);
        let inverse = 1.0 / (variance * sd);
        Self {
            log_ratio,
            slope: mean * inverse,
            precision: (1.0 - variance) * variance * inverse * inverse,
            third: third * inverse.powi(3),
        }
    }
}
