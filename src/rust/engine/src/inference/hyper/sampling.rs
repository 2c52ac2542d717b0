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
    fn new(thetas: &[&[f64]], hessian: &Symmetric) -> Result<Self> {
        let mut log_height = 0.0;
        let whiten = hessian.map_eigenvalues(|value| {
            log_height += 0.5 * value.ln() - LN_SQRT_TAU;
            value.sqrt()
        })?;
        let centres = thetas.iter().map(|theta| whiten.times(theta)).collect();
        Ok(Self { centres, colour: whiten.map_eigenvalues(f64::recip)?, whiten, log_height })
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

/// `points` are those evaluated so far, the centre first; `budget` limits the further evaluations.
pub fn sample<P: Posterior>(
    posterior: &P,
    mut copula: Copula,
    points: &[Point<P::State>],
    hessian: &Symmetric,
    budget: usize,
) -> Result<Estimate> {
    let size = hessian.size;
    let high: Vec<&Point<P::State>> =
        points.iter().filter(|point| point.value > points[0].value - 6.0).collect();
    let ridges = Beads::new(&high.iter().map(|point| &point.theta[..]).collect::<Vec<_>>(), hessian)?;
    let evaluate = |theta: &Vec<f64>| -> Result<f64> {
        let z = ridges.whiten.times(theta);
        let nearest = (0..high.len()).min_by(|&a, &b| {
            squared_distance(&z, &ridges.centres[a]).total_cmp(&squared_distance(&z, &ridges.centres[b]))
        });
        match (posterior.clamp(theta) == *theta)
            .then(|| posterior.value(theta, &high[nearest.unwrap_or(0)].state))
        {
            Some(Ok(value)) if value.is_finite() => Ok(value),
            Some(Err(error)) if !error.is_recoverable() => Err(error),
            _ => Ok(f64::NEG_INFINITY),
        }
    };

    let normals = normal_points(size, budget.max(ROUND));
    let (mut sample, mut values, mut proposed) = (Vec::new(), Vec::new(), Vec::new());
    let (mut beads, mut proposals) = (ridges.clone(), Vec::<(Copula, Beads)>::new());
    let mut rounds = normals.chunks_exact(ROUND).peekable();
    loop {
        let draw = |(k, z): (usize, &Vec<f64>)| match 8 * k / ROUND {
            0..=2 => copula.theta(z),
            3 => copula.theta(&z.iter().map(|z| WIDENING * z).collect::<Vec<_>>()),
            _ => beads.colour.times(&moved(
                &beads.centres[(sample.len() + k) / 2 % beads.centres.len()],
                1.0,
                z,
            )),
        };
        let drawn: Vec<Vec<f64>> = rounds.next().unwrap_or_default().iter().enumerate().map(draw).collect();
        values.extend(map_heavy(&drawn, evaluate).into_iter().collect::<Result<Vec<_>>>()?);
        proposals.push((copula, beads));

        // Old points need the new proposal's density, and new points that of every proposal.
        let old = sample.len();
        sample.extend(drawn);
        proposed.resize(sample.len(), 0.0);
        for_each_chunk(&mut proposed, 32, |first, sums| {
            for ((k, sum), theta) in (first..).zip(sums).zip(&sample[first..]) {
                for (copula, beads) in &proposals[if k < old { proposals.len() - 1 } else { 0 }..] {
                    *sum += 0.375 * copula.density_of_draws(theta, 1.0)
                        + 0.125 * copula.density_of_draws(theta, WIDENING)
                        + 0.5 * beads.density(theta);
                }
            }
        });
        let log_weight =
            |(value, &sum): (&f64, &f64)| if sum > 0.0 { value - sum.ln() } else { f64::NEG_INFINITY };
        let mut weights: Vec<f64> = values.iter().zip(&proposed).map(log_weight).collect();
        // A stray weight or two must not steer the proposal.
        let mut ranked = weights.clone();
        let cap = *ranked.select_nth_unstable_by(3, |a, b| b.total_cmp(a)).1 + 1.0;
        weights.iter_mut().for_each(|weight| *weight = weight.min(cap));
        let log_integral = normalise_logs(&mut weights) - (ROUND as f64).ln();

        let effective = 1.0 / dot(&weights, &weights);
        let smooth = |axis: usize| {
            smoothed(
                &proposals[0].0.margins[axis],
                sample.iter().map(|theta| theta[axis]),
                &weights,
                effective,
            )
        };
        let margins = map_chunks(proposals[0].0.margins.len(), 1, |axis| Ok(smooth(axis.start)))?;
        let correlation = score_correlation(&margins, &sample, &weights);
        copula = Copula::new(margins, correlation)?;
        if effective > ENOUGH || rounds.peek().is_none() {
            return Ok(Estimate { copula, sample, weights, log_integral });
        }
        beads = match proposals.len() {
            1 => ridges.clone(),
            _ => Beads::new(&in_tails(&copula, &sample, &weights, ROUND / 4), hessian)?,
        };
    }
}

/// Points of the sample, evenly spread over its weight in the tails, above all the upper ones.
fn in_tails<'a>(copula: &Copula, sample: &'a [Vec<f64>], weights: &[f64], count: usize) -> Vec<&'a [f64]> {
    let beyond =
        |score: f64| (score.abs().min(4.0) - 1.0).max(0.0).powi(3) * if score > 0.0 { 1.0 } else { 0.3 };
    let add = |total: &mut f64, (theta, weight): (&Vec<f64>, &f64)| {
        *total += weight * copula.scores(theta).into_iter().map(beyond).sum::<f64>();
        Some(*total)
    };
    let totals: Vec<f64> = sample.iter().zip(weights).scan(0.0, add).collect();
    let step = totals[totals.len() - 1] / count as f64;
    let place = |k: usize| totals.partition_point(|&total| total < (k as f64 + 0.5) * step);
    (0..count).map(|k| &sample[place(k).min(sample.len() - 1)][..]).collect()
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
