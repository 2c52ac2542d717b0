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
use crate::vector::{cumulants, dot, exponentiate, normalise_logs, running_sums};
use crate::Result;

/// Points in a round: three eighths from the copula, one from it widened, and half from the Gaussians.
pub const ROUND: usize = 256;
const WIDENING: f64 = 1.4;
/// Sampling stops at this effective size, where a mean's error is about 0.02 sd.
const ENOUGH: f64 = 1000.0;

/// Equal Gaussians around some points.
#[derive(Clone)]
struct Beads {
    /// For each whitened axis, every centre's coordinate.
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
        let colour = whiten.map_eigenvalues(f64::recip)?;
        Ok(Self { centres: Vec::new(), colour, whiten, log_height }.around(thetas))
    }

    fn around<'a>(&self, thetas: impl Iterator<Item = &'a [f64]>) -> Self {
        let whitened: Vec<Vec<f64>> = thetas.map(|theta| self.whiten.times(theta)).collect();
        let along = |axis: usize| whitened.iter().map(|z| z[axis]).collect();
        Self { centres: (0..self.whiten.size).map(along).collect(), ..self.clone() }
    }

    /// Beads take turns by the golden ratio. In a plain cycle each would meet the same digits of the Halton points.
    fn draw(&self, turn: usize, z: &[f64]) -> Vec<f64> {
        let bead = ((turn as f64 * 0.618_033_988_749_895).fract() * self.centres[0].len() as f64) as usize;
        let moved = self.centres.iter().zip(z).map(|(centres, z)| centres[bead] + z);
        self.colour.times(&moved.collect::<Vec<_>>())
    }

    /// From each centre.
    fn squared_distances(&self, theta: &[f64]) -> Vec<f64> {
        let mut squares = vec![0.0; self.centres[0].len()];
        for (axis, centres) in self.centres.iter().enumerate() {
            let z = dot(self.whiten.row(axis), theta);
            squares
                .iter_mut()
                .zip(centres)
                .for_each(|(square, centre)| *square += (z - centre) * (z - centre));
        }
        squares
    }

    /// A point of the sample that has become a centre is left out of its own density, or it would lose weight.
    fn density(&self, theta: &[f64]) -> f64 {
        let mut terms = self.squared_distances(theta);
        let others = terms.iter().filter(|&&square| square > 0.0).count();
        terms.iter_mut().for_each(|term| *term = if *term > 0.0 { -0.5 * *term } else { f64::NEG_INFINITY });
        exponentiate(&mut terms);
        terms.iter().sum::<f64>() * self.log_height.exp() / others.max(1) as f64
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
            _ => beads.draw((old + k) / 2, z),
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
        let distances = ridges.squared_distances(theta).into_iter();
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
    let share = |(theta, weight): (&Vec<f64>, &f64)| {
        weight * copula.scores(theta).into_iter().map(beyond).sum::<f64>()
    };
    let totals = running_sums(sample.iter().zip(weights).map(share));
    let step = totals[totals.len() - 1] / count as f64;
    let place = move |k: usize| totals[1..].partition_point(|&total| total < (k as f64 + 0.5) * step);
    (0..count).map(move |k| &sample[place(k).min(sample.len() - 1)][..])
}

/// A kernel estimate on the scale of the first copula's normal scores, shrunk to keep the sample's variance.
/// The old marginal counts as a few more points, which gives the tails their shape.
fn smoothed(old: &Margin, values: impl Iterator<Item = f64>, weights: &[f64], effective: f64) -> Margin {
    const BINS: usize = 240;
    const REACH: f64 = 8.0;
    let scores: Vec<f64> = values.map(|value| old.score(value)).collect();
    let [mean, variance, _] = cumulants(scores.iter().copied(), weights);
    let (step, mut bins) = (2.0 * REACH / BINS as f64, [0.0; BINS + 1]);
    for (score, weight) in scores.iter().zip(weights) {
        let place = (score + REACH) / step;
        let bin = (place as usize).min(BINS - 1);
        bins[bin] += weight * (1.0 - place.fract());
        bins[bin + 1] += weight * place.fract();
    }
    old.reweighted(|score| {
        // A tail may flatten or end abruptly, and has more than its share of the points, so its kernel is narrower.
        let share = effective.powf(-0.2).min(0.7) * (0.3 + 0.7 * (-score * score / 3.0).exp());
        let (bandwidth, shrinkage) = ((share * variance.sqrt()).max(step), (1.0 - share * share).sqrt());
        let (middle, width) =
            ((mean + (score - mean) / shrinkage + REACH) / step, bandwidth / shrinkage / step);
        let near = bins
            .iter()
            .enumerate()
            .take((middle + 4.0 * width) as usize + 1)
            .skip((middle - 4.0 * width) as usize);
        let density = near.map(|(bin, mass)| mass * normal::pdf((middle - bin as f64) / width)).sum::<f64>()
            / bandwidth;
        (density / normal::pdf(score.clamp(-5.0, 5.0)) + 20.0 / effective).ln()
    })
}
