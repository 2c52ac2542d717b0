//! The exact gradient of the log evidence with respect to the hyperparameters.
//!
//! With s the step from mode to mean (zero for expectation propagation, whose evidence is stationary
//! in the sites), r = x - prior mean and ' for d/d eta:
//! - in Q: d log|Q| / 2 - tr(Sigma dQ) / 2 - r' dQ r / 2 - s' dQ r
//! - in the likelihood: sum of dl + v dl'' / 2 + (A s) dl', or the tilted mean of dl
//! - in A: (l' + v l''' / 2 - W A s)' dA x + l'' dA s - tr(Sigma A' W dA)

use super::Conditional;
use crate::monitor::Work;
use crate::parallel::{long, map_chunks, CHUNK};
use crate::vector::dot;
use crate::Result;

/// For each hyperparameter, on the user's scale.
pub struct Gradient {
    pub slopes: Vec<f64>,
    /// About how many independent pieces of evidence bear on it, which gives a search its scale.
    pub information: Vec<f64>,
}

impl Conditional<'_> {
    pub fn gradient(&self) -> Result<Gradient> {
        let mut gradient =
            Gradient { slopes: self.prior.gradient.clone(), information: vec![0.0; self.hypers.len()] };
        let no_shift = long::zeros(if self.mode_to_mean.is_some() { 0 } else { self.size() });
        let shift = self.mode_to_mean.as_ref().unwrap_or(&no_shift);
        self.model.monitor.time(Work::Assembly, || self.add_prior_gradient(shift, &mut gradient));

        let in_likelihood = self.model.free.iter().filter(|&&k| self.likelihood.users(k).next().is_some());
        let in_likelihood: Vec<usize> = in_likelihood.copied().collect();
        if !in_likelihood.is_empty() || !self.model.design.scaled.is_empty() {
            let site_shift = self.mode_to_mean.as_ref().map(|shift| self.at_sites(shift));
            for hyper in in_likelihood {
                let slope = || self.likelihood_slope(hyper, site_shift.as_deref());
                gradient.slopes[hyper] += self.model.monitor.time(Work::Likelihood, slope)?;
                let observations: usize = self.likelihood.users(hyper).map(|user| user.0.entries.len()).sum();
                gradient.information[hyper] += 0.5 * observations as f64;
            }
            self.add_scale_gradient(shift, site_shift.as_deref(), &mut gradient);
        }
        Ok(gradient)
    }

    fn add_prior_gradient(&self, shift: &[f64], gradient: &mut Gradient) {
        let field = &self.model.field;
        let r = long::moved(&self.x, -1.0, &field.mean);
        let mut by_coefficient = vec![0.0; self.prior.coefficients.len()];
        for component in field.components.iter().filter(|component| !component.hypers.is_empty()) {
            // For each of the component's matrices M: r' M (r + 2 s), and then for each tr(Sigma M).
            let (own, matrix) = (component.coefficients.clone(), &self.model.prior_matrix);
            let sums = matrix.sum_rows(component.nodes.clone(), 2 * own.len(), |i, sums| {
                let (terms, mut positions) = matrix.lower(i);
                for run in terms.chunk_by(|a, b| a.coefficient == b.coefficient) {
                    let (mut with_r, mut with_shift, mut trace) = (0.0, 0.0, 0.0);
                    for (term, &position) in run.iter().zip(positions) {
                        let j = term.column as usize;
                        let value = if i == j { term.value } else { 2.0 * term.value };
                        (with_r, with_shift) = (with_r + value * r[j], with_shift + value * shift[j]);
                        trace += value * self.covariance.selected[position as usize];
                    }
                    positions = &positions[run.len()..];
                    let k = run[0].coefficient as usize - own.start;
                    sums[k] += (r[i] + shift[i]) * with_r + r[i] * with_shift;
                    sums[own.len() + k] += trace;
                }
            });
            let (forms, traces) = sums.split_at(own.len());
            own.clone()
                .zip(forms.iter().zip(traces))
                .for_each(|(k, sums)| by_coefficient[k] = -0.5 * (sums.0 + sums.1));
            let trace = dot(&self.prior.coefficients[own], traces);
            for &hyper in &component.hypers {
                gradient.information[hyper] +=
                    (component.rank as f64 - trace) / component.hypers.len() as f64;
            }
        }
        for &(coefficient, hyper, derivative) in &self.prior.jacobian {
            gradient.slopes[hyper as usize] += derivative * by_coefficient[coefficient as usize];
        }
    }

    fn likelihood_slope(&self, hyper: usize, site_shift: Option<&[f64]>) -> Result<f64> {
        let is_expansion = site_shift.is_some() || self.model.observations.is_quadratic();
        let sums = map_chunks(self.sites(), CHUNK, |sites| {
            if is_expansion {
                let changes = self.likelihood.sensitivity(hyper, sites.clone(), &self.eta[sites.clone()])?;
                let term = |(i, [value, first, second]): (usize, [f64; 3])| {
                    value
                        + first * site_shift.map_or(0.0, |shift| shift[i])
                        + 0.5 * second * self.covariance.rows[i]
                };
                return Ok(sites.zip(changes).map(term).sum::<f64>());
            }
            let (eta, weights): (Vec<f64>, Vec<f64>) =
                sites.clone().flat_map(|i| self.tilted_rule(i)).unzip();
            let changes = self.likelihood.sensitivity(hyper, sites.clone(), &eta)?;
            Ok(changes.iter().zip(weights).map(|(change, weight)| weight * change[0]).sum())
        })?;
        Ok(sums.iter().sum::<f64>() + self.likelihood.normaliser_slope(hyper)?)
    }

    /// Three nodes and weights with a site's tilted mean, variance and skewness.
    fn tilted_rule(&self, site: usize) -> [(f64, f64); 3] {
        // An outer node would lie beyond a wall, whose sites say next to nothing about the hyperparameters.
        let variance =
            if self.walled.binary_search(&site).is_ok() { 0.0 } else { self.covariance.rows[site] };
        let (mean, sd) = (self.eta[site], variance.sqrt());
        let skew = (self.thirds[site] * sd.powi(3)).clamp(-2.0, 2.0);
        let half_width = (3.0 + 0.75 * skew * skew).sqrt();
        let (low, high) = (0.5 * skew - half_width, 0.5 * skew + half_width);
        let (at_low, at_high) = (-0.5 / (low * half_width), 0.5 / (high * half_width));
        [(mean + sd * low, at_low), (mean, 1.0 - at_low - at_high), (mean + sd * high, at_high)]
    }

    fn add_scale_gradient(&self, shift: &[f64], site_shift: Option<&[f64]>, gradient: &mut Gradient) {
        let design = &self.model.design;
        let mut by_scale = vec![(0.0, 0.0); design.scales.len()];
        for entry in design.scaled.iter().take_while(|entry| (entry.row as usize) < design.sites) {
            let (i, slot) = (entry.row as usize, entry.slot as usize);
            let (node, precision) = (design.nodes[slot] as usize, self.precisions[i]);
            let through_mode = site_shift
                .map_or(0.0, |shift| 0.5 * self.covariance.rows[i] * self.thirds[i] - precision * shift[i]);
            let slope = (self.slopes[i] + through_mode) * self.x[node] + self.slopes[i] * shift[node]
                - precision * self.covariance.slots[slot];
            by_scale[entry.scale as usize].0 += entry.value * slope;
            by_scale[entry.scale as usize].1 += 0.25 * precision.abs() * (entry.value * self.x[node]).powi(2);
        }
        for (scale, (slope, information)) in design.scales.iter().zip(by_scale) {
            for (k, &hyper) in scale.iter().enumerate() {
                let others = scale.iter().enumerate().filter(|other| other.0 != k);
                let cofactor: f64 = others.map(|other| self.hypers[*other.1 as usize]).product();
                gradient.slopes[hyper as usize] += cofactor * slope;
                gradient.information[hyper as usize] += information.min(design.sites as f64);
            }
        }
    }
}
