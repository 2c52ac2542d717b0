//! Quadrature over a group's predictors, along the direction that matters most, with each predictor's
//! remainder taken as independent.

use super::arguments;
use super::groups::Group;
use super::score::{expectation, mean_and_variance, weigh};
use crate::inference::conditional::{quadrature_rule, Conditional};
use crate::vector::{add_scaled, dot, largest};
use crate::Result;

/// A group's part of its Gaussian sites.
#[derive(Default)]
pub struct Part {
    pub slopes: Vec<f64>,
    pub precisions: Vec<f64>,
    /// The places of the sites at which the observations outside the group are evaluated too.
    pub shared: Vec<usize>,
}

/// Values by site, then by the common direction, then by the site's own remainder.
pub struct Table {
    /// The group's log-likelihood kernel, and the Gaussian that stands for it.
    pub exact: Vec<f64>,
    pub gaussian: Vec<f64>,
    /// What the other observations at a shared site have beyond their Gaussian.
    pub rest: Vec<f64>,
    outer: &'static [f64],
    inner: &'static [f64],
}

/// L'a, for the columns of L.
pub fn project(root: &[Vec<f64>], a: &[f64]) -> Vec<f64> {
    root.iter().map(|column| dot(column, a)).collect()
}

/// L u
pub fn lift(root: &[Vec<f64>], u: &[f64], size: usize) -> Vec<f64> {
    let mut changes = vec![0.0; size];
    root.iter().zip(u).for_each(|(column, &u)| add_scaled(&mut changes, u, column));
    changes
}

/// The predictors' covariances with the leading direction of L'WL, by a few steps of the power method.
fn loadings(root: &[Vec<f64>], precisions: &[f64]) -> Vec<f64> {
    (0..5).fold(vec![1.0; precisions.len()], |loadings, _| {
        let u = project(root, &loadings.iter().zip(precisions).map(|(a, w)| a * w.abs()).collect::<Vec<_>>());
        let length = dot(&u, &u).sqrt().max(1e-300);
        lift(root, &u, precisions.len()).iter().map(|loading| loading / length).collect()
    })
}

impl Table {
    /// For predictors that are the approximation's means + `shift` + L u. `precisions` choose the direction.
    pub fn new(
        at: &Conditional,
        group: &Group,
        part: &Part,
        shift: &[f64],
        root: &[Vec<f64>],
        precisions: &[f64],
    ) -> Result<Self> {
        let (sites, loadings) = (&group.sites, loadings(root, precisions));
        let variance = |k: usize| root.iter().map(|column| column[k] * column[k]).sum::<f64>();
        let remainders: Vec<f64> =
            (0..sites.len()).map(|k| (variance(k) - loadings[k].powi(2)).max(0.0).sqrt()).collect();
        let scale = at.likelihood.curvature_scale(sites.iter().copied());
        let outer = quadrature_rule((largest(loadings.iter().copied()) / scale).max(0.5));
        let inner = quadrature_rule(largest(remainders.iter().copied()) / scale);
        let width = outer.0.len() * inner.0.len();
        let (mut eta, mut gaussian) = (Vec::new(), Vec::new());
        for (k, &site) in sites.iter().enumerate() {
            for z in &outer.0 {
                let changes = inner.0.iter().map(|e| shift[k] + loadings[k] * z + remainders[k] * e);
                eta.extend(changes.clone().map(|change| at.eta[site] + change));
                gaussian.extend(
                    changes.map(|change| change * (part.slopes[k] - 0.5 * part.precisions[k] * change)),
                );
            }
        }
        let (mut exact, mut rest) = (vec![0.0; eta.len()], vec![0.0; eta.len()]);
        for run in group.members.chunk_by(|a, b| a.0.block == b.0.block).flat_map(|all| all.chunks(256)) {
            let (rows, eta) =
                arguments(at, run.iter().map(|(member, place)| (member, &eta[place * width..][..width])));
            let mut kernels = vec![0.0; eta.len()];
            at.likelihood.blocks[run[0].0.block].1.kernel(&rows, &eta, &mut kernels)?;
            for ((member, place), kernels) in run.iter().zip(kernels.chunks(width)) {
                add_scaled(&mut exact[place * width..], member.weight, kernels);
            }
        }
        for &k in &part.shared {
            let (site, nodes) = (sites[k], k * width..(k + 1) * width);
            for (node, whole) in nodes.clone().zip(at.likelihood.kernel(site..site + 1, &eta[nodes])?) {
                let change = eta[node] - at.eta[site];
                rest[node] =
                    whole - exact[node] - change * (at.slopes[site] - 0.5 * at.precisions[site] * change)
                        + gaussian[node];
            }
        }
        Ok(Self { exact, gaussian, rest, outer: &outer.1, inner: &inner.1 })
    }

    /// With the nodes' weights times exp(tilt): log E[exp(tilt)], then for the sum l of `values` over the
    /// sites log E[exp(l)] and l's mean and variance.
    pub fn moments(&self, values: &[f64], tilt: impl Fn(usize) -> f64) -> [f64; 4] {
        let (outer, log_inner) =
            (self.outer, self.inner.iter().map(|weight| weight.ln()).collect::<Vec<_>>());
        let (mut given, mut weights) = (vec![[0.0; 4]; outer.len()], Vec::new());
        for (k, values) in values.chunks(log_inner.len()).enumerate() {
            let tilted =
                || log_inner.iter().enumerate().map(|(j, weight)| weight + tilt(k * values.len() + j));
            let twice = weigh(&mut weights, tilted().zip(values).map(|(log, l)| log + l));
            let ratio = weigh(&mut weights, tilted());
            let (mean, variance) = mean_and_variance(&weights, values);
            add_scaled(&mut given[k % outer.len()], 1.0, &[ratio, twice, mean, variance]);
        }
        let [twice, ratio] =
            [1, 0].map(|k| weigh(&mut weights, outer.iter().zip(&given).map(|(w, given)| w.ln() + given[k])));
        let (mean, between) =
            mean_and_variance(&weights, &given.iter().map(|given| given[2]).collect::<Vec<_>>());
        [ratio, twice - ratio, mean, between + expectation(&weights, given.iter().map(|given| given[3]))]
    }
}
