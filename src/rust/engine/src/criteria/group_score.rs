//! The score of a group of observations.
//!
//! Under the approximation q its predictors are mean + L u, for a standard normal u, and its likelihood
//! p stands as a Gaussian g with log g = b'u - u'Mu / 2. Whatever concerns g is in closed form. What p
//! changes in that is found by quadrature, so the score is exact for a Gaussian likelihood.

use super::arguments;
use super::group_quadrature::{lift, project, Part, Table};
use super::groups::Group;
use super::score::{expectation, Score};
use crate::inference::conditional::{quadrature_rule, Conditional};
use crate::inference::Symmetric;
use crate::vector::{add_scaled, dot};
use crate::Result;

/// The least share of a site for which its other observations need more than their Gaussian. This also
/// bounds how many groups evaluate a whole site.
const LEAST_SHARE: f64 = 0.03;

pub struct GroupPosterior<'a> {
    at: &'a Conditional<'a>,
    group: &'a Group,
    /// The columns of L.
    root: Vec<Vec<f64>>,
    part: Part,
    /// Each site's unweighted curvature, which for a Poisson process is its expected count.
    counts: Vec<f64>,
    normaliser: f64,
}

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
        let mut part = Part::default();
        for (k, (&site, own)) in group.sites.iter().zip(&own).enumerate() {
            let total = totals[site];
            let share = if total[2] == 0.0 { 1.0 } else { (own[2] / total[2]).clamp(0.0, 1.0) };
            part.slopes.push(own[1] + share * (at.slopes[site] - total[1]));
            part.precisions.push(share * (at.precisions[site] + total[2]) - own[2]);
            let is_curved = at.likelihood.curvature_scale(site..site + 1).is_finite();
            part.shared.extend((is_curved && (LEAST_SHARE..1.0 - 1e-9).contains(&share)).then_some(k));
        }
        Ok(Self { at, group, root, part, counts, normaliser })
    }

    fn lift(&self, u: &[f64]) -> Vec<f64> {
        lift(&self.root, u, self.counts.len())
    }

    fn weighted(&self, a: &[f64]) -> Vec<f64> {
        a.iter().zip(&self.part.precisions).map(|(a, precision)| a * precision).collect()
    }

    pub fn score(&self, survival: bool) -> Result<Score> {
        let (rank, b) = (self.root.len(), project(&self.root, &self.part.slopes));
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

        let table = Table::new(
            self.at,
            self.group,
            &self.part,
            &vec![0.0; self.counts.len()],
            &self.root,
            &self.part.precisions,
        )?;
        let exact = table.moments(&table.exact, |k| table.exact[k] - table.gaussian[k] + table.rest[k]);
        let gaussian = table.moments(&table.gaussian, |_| 0.0);
        let log_rest = if log_without.is_finite() { self.log_rest(&without, &b)? } else { 0.0 };
        Ok(Score {
            lppd: self.normaliser + log_with + exact[1] - gaussian[1],
            mean: self.normaliser + mean + exact[2] - gaussian[2],
            variance: (variance + exact[3] - gaussian[3]).max(0.0),
            log_cpo: self.normaliser + exact[0] - log_without - log_rest,
            pit: [if survival { self.event_probability(&without, &b).unwrap_or(f64::NAN) } else { f64::NAN };
                2],
        })
    }

    /// log E[r] under the cavity, for the ratio r of the shared sites' other observations to their Gaussians.
    fn log_rest(&self, precision: &Symmetric, b: &[f64]) -> Result<f64> {
        if self.part.shared.is_empty() {
            return Ok(0.0);
        }
        let shift: Vec<f64> = self.lift(&precision.solve(b)?).iter().map(|shift| -shift).collect();
        let colouring = precision.map_eigenvalues(|value| value.max(1e-300).sqrt().recip())?;
        let root: Vec<Vec<f64>> = (0..b.len()).map(|k| self.lift(colouring.row(k))).collect();
        let mut precisions = vec![0.0; shift.len()];
        for &k in &self.part.shared {
            precisions[k] = self.at.precisions[self.group.sites[k]] - self.part.precisions[k];
        }
        let table = Table::new(self.at, self.group, &self.part, &shift, &root, &precisions)?;
        Ok(table.moments(&table.rest, |k| table.rest[k])[0])
    }

    /// 1 - E[exp(-H)] under the cavity, with the cumulative hazard H as a lognormal.
    fn event_probability(&self, precision: &Symmetric, b: &[f64]) -> Result<f64> {
        let total: f64 = self.counts.iter().sum();
        let direction =
            project(&self.root, &self.counts.iter().map(|count| count / total).collect::<Vec<_>>());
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
