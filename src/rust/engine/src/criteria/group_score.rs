//! The score of a group of observations.
//!
//! Under the approximation q its predictors are mean + L u, for a standard normal u, and its likelihood
//! p stands as a Gaussian g with log g = b'u - u'Mu / 2. Whatever concerns g is in closed form. What p
//! changes in that is found by quadrature along the direction that the group informs most, with each
//! predictor's remainder taken as independent. So the score is exact for a Gaussian likelihood.

use super::arguments;
use super::groups::Group;
use super::score::{expectation, mean_and_variance, weigh, Score};
use super::stencil::remainders;
use crate::inference::conditional::{quadrature_rule, Conditional};
use crate::inference::Symmetric;
use crate::vector::{add_scaled, dot, largest};
use crate::Result;

pub struct GroupPosterior<'a> {
    at: &'a Conditional<'a>,
    group: &'a Group,
    /// The columns of L.
    root: Vec<Vec<f64>>,
    /// The group's part of each Gaussian site.
    slopes: Vec<f64>,
    precisions: Vec<f64>,
    /// Each site's unweighted curvature, which for a Poisson process is its expected count.
    counts: Vec<f64>,
    normaliser: f64,
}

/// Of a log-likelihood l under q exp(r) / E[exp(r)]: log E_q[exp(r)], log E[exp(l)], l's mean and variance.
type Moments = [f64; 4];

impl<'a> GroupPosterior<'a> {
    /// `totals` are the derivatives of the whole sites' likelihoods.
    pub fn new(
        at: &'a Conditional<'a>,
        group: &'a Group,
        root: Vec<Vec<f64>>,
        totals: &[[f64; 4]],
    ) -> Result<Self> {
        let size = group.sites.len();
        let (mut own, mut counts, mut normaliser) = (vec![[0.0; 4]; size], vec![0.0; size], 0.0);
        for run in group.members.chunk_by(|a, b| a.0.block == b.0.block) {
            let density = &at.likelihood.blocks[run[0].0.block].1;
            let (rows, eta) =
                arguments(at, run.iter().map(|(member, _)| (member, &at.eta[member.site..][..1])));
            let (mut derivatives, mut normalisers) = (vec![[0.0; 4]; run.len()], vec![0.0; run.len()]);
            density.derivatives(&rows, &eta, &mut derivatives)?;
            density.normaliser(&rows, &mut normalisers)?;
            for (((member, place), derivatives), constant) in run.iter().zip(derivatives).zip(normalisers) {
                add_scaled(&mut own[*place], member.weight, &derivatives);
                counts[*place] -= derivatives[2];
                normaliser += member.weight * constant;
            }
        }
        // A site's departure from its Taylor expansion is shared among its observations by curvature.
        let part = |(&site, own): (&usize, &[f64; 4])| {
            let total = totals[site];
            let share = if total[2] == 0.0 { 1.0 } else { (own[2] / total[2]).clamp(0.0, 1.0) };
            (own[1] + share * (at.slopes[site] - total[1]), share * (at.precisions[site] + total[2]) - own[2])
        };
        let (slopes, precisions) = group.sites.iter().zip(&own).map(part).unzip();
        Ok(Self { at, group, root, slopes, precisions, counts, normaliser })
    }

    /// L'a
    fn project(&self, a: &[f64]) -> Vec<f64> {
        self.root.iter().map(|column| dot(column, a)).collect()
    }

    /// L u
    fn lift(&self, u: &[f64]) -> Vec<f64> {
        let mut changes = vec![0.0; self.slopes.len()];
        self.root.iter().zip(u).for_each(|(column, &u)| add_scaled(&mut changes, u, column));
        changes
    }

    fn weighted(&self, a: &[f64]) -> Vec<f64> {
        a.iter().zip(&self.precisions).map(|(a, precision)| a * precision).collect()
    }

    pub fn score(&self, survival: bool) -> Result<Score> {
        let (rank, b) = (self.root.len(), self.project(&self.slopes));
        let weighted: Vec<Vec<f64>> = self.root.iter().map(|column| self.weighted(column)).collect();
        let m = Symmetric::from_fn(rank, |i, j| dot(&weighted[i], &self.root[j]));
        let [with, without] =
            [1.0, -1.0].map(|sign| Symmetric::from_fn(rank, |i, j| f64::from(i == j) + sign * m.get(i, j)));
        // log E_q[g] and log E_q[1 / g]. The latter is infinite if only the group informs a flat direction.
        let [log_with, log_without] = [&with, &without].map(|precision| {
            precision
                .solve_with_log_det(&b)
                .map_or(f64::INFINITY, |(x, log_det)| 0.5 * (dot(&b, &x) - log_det))
        });
        let mean = -0.5 * (0..rank).map(|i| m.get(i, i)).sum::<f64>();
        let variance = dot(&b, &b) + 0.5 * (0..rank).map(|i| dot(m.row(i), m.row(i))).sum::<f64>();

        let [exact, gaussian] = self.quadratures(&self.loadings(&m))?;
        Ok(Score {
            lppd: self.normaliser + log_with + exact[1] - gaussian[1],
            mean: self.normaliser + mean + exact[2] - gaussian[2],
            variance: (variance + exact[3] - gaussian[3]).max(0.0),
            log_cpo: self.normaliser + exact[0] - log_without,
            pit: [if survival { self.event_probability(&without, &b).unwrap_or(f64::NAN) } else { f64::NAN };
                2],
        })
    }

    /// The predictors' covariances with M's leading direction, by a few steps of the power method.
    fn loadings(&self, m: &Symmetric) -> Vec<f64> {
        let unit = |u: Vec<f64>| {
            let length = dot(&u, &u).sqrt().max(1e-300);
            u.iter().map(|u| u / length).collect::<Vec<_>>()
        };
        self.lift(&(0..4).fold(unit(self.project(&self.precisions)), |u, _| unit(m.times(&u))))
    }

    /// The moments of log p under q p / g, and of log g under q, by the same rule.
    fn quadratures(&self, loadings: &[f64]) -> Result<[Moments; 2]> {
        let (at, sites) = (self.at, &self.group.sites);
        let (remainders, scale) =
            (remainders(at, sites, loadings), at.likelihood.curvature_scale(sites.iter().copied()));
        let outer = quadrature_rule((largest(loadings.iter().copied()) / scale).max(0.5));
        let inner = quadrature_rule(largest(remainders.iter().copied()) / scale);
        let width = outer.0.len() * inner.0.len();
        let (mut eta, mut gaussian) = (Vec::new(), Vec::new());
        for (k, &site) in sites.iter().enumerate() {
            for z in &outer.0 {
                let changes = inner.0.iter().map(|e| loadings[k] * z + remainders[k] * e);
                eta.extend(changes.clone().map(|change| at.eta[site] + change));
                gaussian.extend(
                    changes.map(|change| change * (self.slopes[k] - 0.5 * self.precisions[k] * change)),
                );
            }
        }
        let mut exact = vec![0.0; eta.len()];
        for run in self.group.members.chunk_by(|a, b| a.0.block == b.0.block).flat_map(|all| all.chunks(256))
        {
            let (rows, eta) =
                arguments(at, run.iter().map(|(member, place)| (member, &eta[place * width..][..width])));
            let mut kernels = vec![0.0; eta.len()];
            at.likelihood.blocks[run[0].0.block].1.kernel(&rows, &eta, &mut kernels)?;
            for ((member, place), kernels) in run.iter().zip(kernels.chunks(width)) {
                add_scaled(&mut exact[place * width..], member.weight, kernels);
            }
        }
        Ok([&exact, &gaussian].map(|values| moments(values, &gaussian, &outer.1, &inner.1)))
    }

    /// 1 - E[exp(-H)] under the cavity, with the cumulative hazard H as a lognormal.
    fn event_probability(&self, precision: &Symmetric, b: &[f64]) -> Result<f64> {
        let total: f64 = self.counts.iter().sum();
        let direction = self.project(&self.counts.iter().map(|count| count / total).collect::<Vec<_>>());
        let response = precision.solve(&direction)?;
        let sd = dot(&direction, &response).sqrt();
        // The intervals' variances beside the common direction raise the mean of their sum.
        let own: f64 = self
            .group
            .sites
            .iter()
            .zip(&self.counts)
            .map(|(&site, count)| count * self.at.covariance.rows[site])
            .sum();
        let centre = total.ln() - dot(b, &response) + 0.5 * (own / total - dot(&direction, &direction));
        let (nodes, weights) = quadrature_rule(2.0 * sd);
        Ok(expectation(weights, nodes.iter().map(|z| -(-(centre + sd * z).exp()).exp_m1())))
    }
}

/// `values` and `gaussian` run over sites, then the common direction, then the site's own remainder.
fn moments(values: &[f64], gaussian: &[f64], outer: &[f64], inner: &[f64]) -> Moments {
    let log_inner: Vec<f64> = inner.iter().map(|weight| weight.ln()).collect();
    let (mut given, mut weights) = (vec![[0.0; 4]; outer.len()], Vec::new());
    for (k, (values, gaussian)) in values.chunks(inner.len()).zip(gaussian.chunks(inner.len())).enumerate() {
        let tilted = || log_inner.iter().zip(values).zip(gaussian).map(|((weight, l), g)| weight + l - g);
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
