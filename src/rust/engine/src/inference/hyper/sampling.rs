//! Adaptive importance sampling, for posteriors that the surrogate cannot follow.
//!
//! Such shapes come from weak data, where evaluations are cheap. Each round draws quasi-random points
//! from a copula fitted to all earlier ones, and every point is weighted against the mixture of all the
//! proposals (Cornuet et al. 2012). Gaussians cover what a copula leaves out: at first along the ridges, and then
//! in the tails of the sample, where the limits of intervals and much of the variances are decided.

use super::copula::{Copula, Margin};
use super::estimate::{score_correlation, Estimate};
use super::{Point, Posterior, Symmetric};
use crate::inference::quasi_random::normal_points;
use crate::math::{normal, LN_SQRT_TAU};
use crate::parallel::{for_each_chunk, map_chunks, map_heavy};
use crate::vector::{cumulants, dot, exponentiate, moved, normalise_logs, squared_distance};
use crate::Result;

/// Points in a round: three eighths from the copula, one from it widened, and half from the Gaussians.
pub const ROUND: usize = 256;
const WIDENING: f64 = 1.4;
/// Sampling stops at this effective size, where a mean's error is about 0.02 sd.
const ENOUGH: f64 = 1000.0;

/// Equal Gaussians around some points.
#[derive(Clone)]
struct Beads {
    /// In whitened coordinates.
    centres: Vec<Vec<f64>>,
    whiten: Symmetric,
    colour: Symmetric,
    log_height: f64,
}

impl Beads {
    fn new<'a>(thetas: impl Iterator<Item = &'a [f64]>, hessian: &Symmetric) -> Result<Self> {
        let mut log_height = 0.0;
        let whiten = hessian.map_eigenvalues(|value| {
            log_height += 0.5 * value.ln() - LN_SQRT_TAU;
            value.sqrt()
        })?;
        let centres = Vec::new();
        Ok(Self { centres, colour: whiten.map_eigenvalues(f64::recip)?, whiten, log_height }.around(thetas))
    }

    fn around<'a>(&self, thetas: impl Iterator<Item = &'a [f64]>) -> Self {
        Self { centres: thetas.map(|theta| self.whiten.times(theta)).collect(), ..self.clone() }
    }

    /// A point of the sample that has become a centre is left out of its own density, or it would lose weight.
    fn density(&self, theta: &[f64]) -> f64 {
        let z = self.whiten.times(theta);
        let squares = self.centres.iter().map(|centre| squared_distance(&z, centre));
        let mut terms: Vec<f64> =
            squares.filter(|&square| square > 0.0).map(|square| self.log_height - 0.5 * square).collect();
        exponentiate(&mut terms);
        terms.iter().sum::<f64>() / terms.len().max(1) as f64
    }
}

/// A growing sample, with the proposals that it came from.
pub struct Sampler {
    pub sample: Vec<Vec<f64>>,
    /// For each point, the sum of the proposals' densities.
    proposed: Vec<f64>,
    proposals: Vec<(Copula, Beads)>,
    normals: Vec<Vec<f64>>,
    round: usize,
    /// The first copula, and Gaussians around the high points that had been evaluated then.
    first: (Copula, Beads),
}

impl Sampler {
    /// For up to `rounds` draws of `round` points each. The first of the `points` is the centre.
    pub fn new<S>(
        copula: &Copula,
        points: &[Point<S>],
        hessian: &Symmetric,
        round: usize,
        rounds: usize,
    ) -> Result<Self> {
        let ridges = Beads::new(high_points(points).map(|point| &point.theta[..]), hessian)?;
        let normals = normal_points(hessian.size, round * rounds);
        let (sample, proposed, proposals) = Default::default();
        Ok(Self { sample, proposed, proposals, normals, round, first: (copula.clone(), ridges) })
    }

    pub fn is_spent(&self) -> bool {
        self.sample.len() == self.normals.len()
    }

    /// Adds a round of points, from proposals that follow the latest estimate, and returns them.
    pub fn draw(&mut self, latest: Option<&Estimate>) -> &[Vec<f64>] {
        let (old, (first, ridges)) = (self.sample.len(), &self.first);
        let copula = latest.map_or(first, |latest| &latest.copula).clone();
        let beads = match latest {
            Some(latest) if old >= 2 * ROUND => ridges.around(in_tails(latest, ROUND / 4)),
            _ => ridges.clone(),
        };
        let draw = |(k, z): (usize, &Vec<f64>)| match 8 * k / self.round {
            0..=2 => copula.theta(z),
            3 => copula.theta(&z.iter().map(|z| WIDENING * z).collect::<Vec<_>>()),
            _ => beads.colour.times(&moved(&beads.centres[(old + k) / 2 % beads.centres.len()], 1.0, z)),
        };
        self.sample.extend(self.normals[old..].iter().take(self.round).enumerate().map(draw));
        self.proposals.push((copula, beads));

        // Old points need the new proposal's density, and new points that of every proposal.
        let Self { sample, proposed, proposals, .. } = self;
        proposed.resize(sample.len(), 0.0);
        for_each_chunk(proposed, 32, |first, sums| {
            for ((k, sum), theta) in (first..).zip(sums).zip(&sample[first..]) {
                for (copula, beads) in &proposals[if k < old { proposals.len() - 1 } else { 0 }..] {
                    let [plain, widened] = copula.density_of_draws(theta, [1.0, WIDENING]);
                    *sum += 0.375 * plain + 0.125 * widened + 0.5 * beads.density(theta);
                }
            }
        });
        &sample[old..]
    }

    /// The sample's weights, and the log of the integral, for a density with these log `values` there.
    pub fn weigh(&self, values: &[f64]) -> (Vec<f64>, f64) {
        let log_weight =
            |(value, &sum): (&f64, &f64)| if sum > 0.0 { value - sum.ln() } else { f64::NEG_INFINITY };
        let mut weights: Vec<f64> = values.iter().zip(&self.proposed).map(log_weight).collect();
        // A stray weight or two must not steer the proposal.
        let mut ranked = weights.clone();
        let cap = *ranked.select_nth_unstable_by(3, |a, b| b.total_cmp(a)).1 + 1.0;
        weights.iter_mut().for_each(|weight| *weight = weight.min(cap));
        let log_integral = normalise_logs(&mut weights) - (self.round as f64).ln();
        (weights, log_integral)
    }

    pub fn estimate(&self, values: &[f64]) -> Result<Estimate> {
        let (weights, log_integral) = self.weigh(values);
        let (effective, old) = (1.0 / dot(&weights, &weights), &self.first.0.margins);
        let smooth = |axis: usize| {
            smoothed(&old[axis], self.sample.iter().map(|theta| theta[axis]), &weights, effective)
        };
        let margins = map_chunks(old.len(), 1, |axis| Ok(smooth(axis.start)))?;
        let correlation = score_correlation(&margins, &self.sample, &weights);
        Ok(Estimate {
            copula: Copula::new(margins, correlation)?,
            sample: self.sample.clone(),
            weights,
            log_integral,
        })
    }
}

/// Those not far below the first.
fn high_points<S>(points: &[Point<S>]) -> impl Iterator<Item = &Point<S>> {
    points.iter().filter(|point| point.value > points[0].value - 6.0)
}

/// Samples the posterior itself, within its budget. `points` are those evaluated so far, the centre first.
pub fn sample<P: Posterior>(
    posterior: &P,
    copula: &Copula,
    points: &[Point<P::State>],
    hessian: &Symmetric,
) -> Result<Estimate> {
    let mut sampler = Sampler::new(copula, points, hessian, ROUND, (posterior.budget() / ROUND).max(1))?;
    let ridges = sampler.first.1.clone();
    let evaluate = |theta: &Vec<f64>| -> Result<f64> {
        let z = ridges.whiten.times(theta);
        let distances = ridges.centres.iter().map(|centre| squared_distance(&z, centre));
        let nearest = distances.zip(high_points(points)).min_by(|a, b| a.0.total_cmp(&b.0));
        let near = &nearest.map_or(&points[0], |nearest| nearest.1).state;
        match posterior.contains(theta).then(|| posterior.value(theta, near)) {
            Some(Ok(value)) if value.is_finite() => Ok(value),
            Some(Err(error)) if !error.is_recoverable() => Err(error),
            _ => Ok(f64::NEG_INFINITY),
        }
    };
    let (mut values, mut latest) = (Vec::new(), None);
    loop {
        values.extend(
            map_heavy(sampler.draw(latest.as_ref()), evaluate).into_iter().collect::<Result<Vec<_>>>()?,
        );
        let estimate = sampler.estimate(&values)?;
        if estimate.effective_size() > ENOUGH || sampler.is_spent() {
            return Ok(estimate);
        }
        latest = Some(estimate);
    }
}

/// Points of the sample, evenly spread over its weight in the tails, above all the upper ones.
fn in_tails(
    Estimate { copula, sample, weights, .. }: &Estimate,
    count: usize,
) -> impl Iterator<Item = &[f64]> {
    let beyond =
        |score: f64| (score.abs().min(4.0) - 1.0).max(0.0).powi(3) * if score > 0.0 { 1.0 } else { 0.3 };
    let add = |total: &mut f64, (theta, weight): (&Vec<f64>, &f64)| {
        *total += weight * copula.scores(theta).into_iter().map(beyond).sum::<f64>();
        Some(*total)
    };
    let totals: Vec<f64> = sample.iter().zip(weights).scan(0.0, add).collect();
    let step = totals[totals.len() - 1] / count as f64;
    let place = move |k: usize| totals.partition_point(|&total| total < (k as f64 + 0.5) * step);
    (0..count).map(move |k| &sample[place(k).min(sample.len() - 1)][..])
}

/// A kernel estimate on the scale of the first copula's normal scores, shrunk to keep the sample's variance.
/// The old marginal counts as a few more points, which gives the tails their shape.
fn smoothed(old: &Margin, values: impl Iterator<Item = f64>, weights: &[f64], effective: f64) -> Margin {
    const BINS: usize = 160;
    const REACH: f64 = 8.0;
    let scores: Vec<f64> = values.map(|value| old.score(value)).collect();
    let [mean, variance, _] = cumulants(scores.iter().copied(), weights);
    let share = effective.powf(-0.2).min(0.7);
    let (bandwidth, step) = ((share * variance.sqrt()).max(0.1), 2.0 * REACH / BINS as f64);
    let mut bins = [0.0; BINS + 1];
    for (score, weight) in scores.iter().zip(weights) {
        let place = (mean + (score - mean) * (1.0 - share * share).sqrt() + REACH) / step;
        let bin = (place as usize).min(BINS - 1);
        bins[bin] += weight * (1.0 - place.fract());
        bins[bin + 1] += weight * place.fract();
    }
    old.reweighted(|score| {
        let kernel =
            |(bin, mass): (usize, &f64)| mass * normal::pdf((score + REACH - step * bin as f64) / bandwidth);
        let density = bins.iter().enumerate().filter(|bin| *bin.1 > 0.0).map(kernel).sum::<f64>() / bandwidth;
        (density / normal::pdf(score.clamp(-5.0, 5.0)) + 10.0 / effective).ln()
    })
}
