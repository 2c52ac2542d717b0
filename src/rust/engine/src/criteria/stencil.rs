//! Quadrature nodes for sites' predictors, weighted by their cavities.

use super::score::weigh;
use crate::inference::conditional::{quadrature_rule, Conditional, Weighed};
use crate::vector::largest;
use crate::Result;

/// The trapezoid rule runs over u, for z = STRETCH sinh(u) in posterior sds. Its nodes are close where
/// the likelihood lives and still reach a cavity that is thousands of times wider.
const STRETCH: f64 = 3.0;
const STEPS: (f64, f64) = (0.025, 0.25);
/// A cavity with less than this share of the posterior precision is flat but for rounding.
const LEAST_PRECISION: f64 = 1e-10;

/// `width` values for each site.
pub struct Stencil {
    pub width: usize,
    pub eta: Vec<f64>,
    /// The nodes' log weights given the other sites, up to a constant.
    pub cavity: Vec<f64>,
    /// The site's log-likelihood kernel.
    pub kernel: Vec<f64>,
}

/// A site's cavity, as log density = -slope z - precision z^2 / 2 in the posterior's standard units.
fn cavity(at: &Conditional, site: usize) -> (f64, f64) {
    let variance = at.covariance.rows[site];
    match 1.0 - at.precisions[site] * variance {
        precision if precision > LEAST_PRECISION => (at.slopes[site] * variance.sqrt(), precision),
        _ => (0.0, LEAST_PRECISION),
    }
}

/// Nodes, with the logarithms of their widths, that resolve each site's posterior and cavity.
fn grid(at: &Conditional, sites: &[usize], mut reach: f64) -> Vec<(f64, f64)> {
    let scale = at.likelihood.curvature_scale(sites.iter().copied());
    let mut step = STEPS.1;
    for &site in sites {
        let (slope, precision) = cavity(at, site);
        let (sd, distance) = (precision.sqrt().recip(), slope.abs() / precision.sqrt());
        reach = reach.max(sd * (distance + 6.0));
        step = step.min(STEPS.1 * scale / at.covariance.rows[site].sqrt()).min(1.2 / (distance + 2.0));
    }
    let step = step.max(STEPS.0);
    let count = ((reach.min(1e7) / STRETCH).asinh() / step).ceil() as i32;
    (-count..=count).map(|k| f64::from(k) * step).map(|u| (STRETCH * u.sinh(), u.cosh().ln())).collect()
}

impl Stencil {
    /// Each site with its Gaussian cavity.
    pub fn separate(at: &Conditional, sites: &[usize]) -> Result<Self> {
        let grid = grid(at, sites, 7.0);
        let (mut eta, mut weights) = (Vec::new(), Vec::new());
        for &site in sites {
            let (sd, (slope, precision)) = (at.covariance.rows[site].sqrt(), cavity(at, site));
            eta.extend(grid.iter().map(|(z, _)| at.eta[site] + sd * z));
            weights.extend(grid.iter().map(|(z, width)| width - z * (slope + 0.5 * precision * z)));
        }
        let kernel = at.likelihood.kernel(sites.iter().copied(), &eta)?;
        Ok(Self { width: grid.len(), eta, cavity: weights, kernel })
    }

    /// Sites at the points of a cubature.
    pub fn sampled(at: &Conditional, sites: &[usize], sample: &[Weighed]) -> Result<Self> {
        let log_weights = sample.iter().flat_map(|block| &block.log_weights);
        let mut eta = Vec::new();
        for &site in sites {
            for Weighed { log_weights: weights, deviations, .. } in sample {
                let mut changes = vec![0.0; weights.len()];
                at.predictor.times_many(deviations, weights.len(), site..site + 1, &mut changes);
                eta.extend(changes.iter().map(|change| at.eta[site] + change));
            }
        }
        let kernel = at.likelihood.kernel(sites.iter().copied(), &eta)?;
        let cavity =
            kernel.iter().zip(log_weights.clone().cycle()).map(|(kernel, weight)| weight - kernel).collect();
        Ok(Self { width: log_weights.count(), eta, cavity, kernel })
    }

    /// Whether a cubature's points, which are laid out for the posterior, also cover the site's cavity.
    pub fn can_sample(at: &Conditional, site: usize) -> bool {
        let (slope, precision) = cavity(at, site);
        precision > 0.3 && slope.abs() < 2.5 * precision
    }

    /// Sites that move nearly as one, eta_i = mean_i + loading_i z + e_i with small independent e_i.
    /// Each one's cavity has the others' true likelihoods, which leave it far from Gaussian.
    pub fn joint(at: &Conditional, sites: &[usize], loadings: &[f64]) -> Result<Self> {
        let grid = grid(at, sites, 9.0);
        let remainders = remainders(at, sites, loadings);
        let scale = at.likelihood.curvature_scale(sites.iter().copied());
        let (inner, inner_weights) = quadrature_rule(largest(remainders.iter().copied()) / scale);
        let (width, log_weights) = (grid.len() * inner.len(), inner_weights.iter().map(|weight| weight.ln()));
        let log_weights: Vec<f64> = log_weights.collect();
        let (mut eta, mut cavity) = (Vec::new(), Vec::new());
        for ((&site, loading), remainder) in sites.iter().zip(loadings).zip(remainders) {
            for (z, _) in &grid {
                for (e, log_weight) in inner.iter().zip(&log_weights) {
                    let change = loading * z + remainder * e;
                    eta.push(at.eta[site] + change);
                    cavity.push(log_weight - change * (at.slopes[site] - 0.5 * at.precisions[site] * change));
                }
            }
        }
        let kernel = at.likelihood.kernel(sites.iter().copied(), &eta)?;

        // log E[p_i / g_i | z], kept finite so that it can be taken out of the sum again.
        let mut scratch = Vec::new();
        let ratio = |(cavity, kernel): (&[f64], &[f64])| {
            weigh(&mut scratch, cavity.iter().zip(kernel).map(|(a, b)| a + b)).max(-1e9)
        };
        let ratios: Vec<f64> =
            cavity.chunks(inner.len()).zip(kernel.chunks(inner.len())).map(ratio).collect();
        let mut totals: Vec<f64> = grid.iter().map(|(z, width)| width - 0.5 * z * z).collect();
        ratios.chunks(grid.len()).for_each(|ratios| crate::vector::add_scaled(&mut totals, 1.0, ratios));
        for ((values, ratio), total) in cavity.chunks_mut(inner.len()).zip(ratios).zip(totals.iter().cycle())
        {
            values.iter_mut().for_each(|value| *value += total - ratio);
        }
        Ok(Self { width, eta, cavity, kernel })
    }
}

/// The sds that the sites' predictors have beside a common direction.
fn remainders(at: &Conditional, sites: &[usize], loadings: &[f64]) -> Vec<f64> {
    let remainder =
        |(&site, loading): (&usize, &f64)| (at.covariance.rows[site] - loading * loading).max(0.0).sqrt();
    sites.iter().zip(loadings).map(remainder).collect()
}
