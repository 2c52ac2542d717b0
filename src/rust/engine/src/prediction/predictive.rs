//! The distribution of a new observation: the family's distribution function, mixed over the predictor
//! and the family's hyperparameters, and tabulated on knots that adapt to it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::outcome::{mode_from, Outcome, Row, Summary};
use crate::likelihood::{self, Function, Likelihood};
use crate::math::normal;
use crate::posterior::{Mixture, Skewed};
use crate::vector::cumulants;
use crate::{Error, Monitor, Result, Value};

/// The largest normal score that is followed, for the predictor and for the observation.
const REACH: f64 = 5.3;
/// A rise in the score that is too small to be split.
const SETTLED: f64 = 0.05;
/// The trapezoid rules for the predictor have 16, 32, ... intervals.
const RULES: usize = 6;

pub fn predictive(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let (outcome, family) = (Outcome::read(task)?, task.get("family"));
    let likelihood = likelihood::read(family, &outcome.columns)?;
    let support = match task.text("support")? {
        "real" => Support::Real,
        "positive" => Support::Positive,
        "unit" => Support::Unit,
        "whole" => Support::Whole,
        other => return Err(Error::Malformed(format!("no support is called `{other}`"))),
    };
    let uppers = task.numbers("upper")?;
    let lower = task.number("lower")?;
    outcome.tabulate(monitor, |row| {
        if likelihood.is_quadratic() {
            return gaussian(&outcome, &*likelihood, row);
        }
        let ends = (lower, uppers.get(row.index).copied().unwrap_or(f64::INFINITY));
        let (mean, sd) = row.marginal.mean_and_sd();
        let node = row.shifts.len() / 2;
        let density = likelihood.at(&outcome.parameters[node])?;
        let typical =
            Function::Mean.apply(&*density, &[row.index as u32], &[mean + row.shifts[node]], None)?[0];
        let mixed = Mixed { outcome: &outcome, family, row, support, sd, rules: Default::default() };
        let knots = mixed.knots(support.coordinate(typical), support.limits(ends))?;
        summarise(&knots, support, &outcome, mixed.exceedance(ends)?)
    })
}

/// Gaussian noise adds to the variance of each part of the marginal.
fn gaussian(outcome: &Outcome, likelihood: &dyn Likelihood, row: &Row) -> Result<Summary> {
    let mut sum = Mixture::default();
    for ((parameters, weight), shift) in outcome.parameters.iter().zip(&outcome.weights).zip(row.shifts) {
        let mut derivatives = [[0.0; 4]];
        likelihood.at(parameters)?.derivatives(&[row.index as u32], &[0.0], &mut derivatives)?;
        for (share, part) in row.marginal.parts() {
            let variance = part.sd * part.sd - 1.0 / derivatives[0][2];
            let third = part.c * (3.0 + part.c * part.c) * part.sd.powi(3);
            sum.push(weight * share, Skewed::from_cumulants([part.mean + shift, variance, third]).shape());
        }
    }
    let (mean, sd) = sum.mean_and_sd();
    let exceedance = outcome.above.get(row.index).map_or(0.0, |&above| 1.0 - sum.distribution(above).0);
    let quantiles = outcome.scores.iter().map(|&z| sum.quantile(z)).collect();
    Ok(Summary { mean, sd, mode: sum.mode(0.0), quantiles, exceedance })
}

/// The values that a response takes, with a coordinate that spreads them over the line.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    Real,
    Positive,
    Unit,
    Whole,
}

impl Support {
    const LOG_LIMIT: f64 = 300.0;

    fn coordinate(self, y: f64) -> f64 {
        let t = match self {
            Self::Real => y,
            Self::Positive => y.ln(),
            Self::Unit => (y / (1.0 - y)).ln(),
            Self::Whole => y.round(),
        };
        if t.is_finite() {
            t
        } else {
            0.0
        }
    }

    fn value(self, t: f64) -> f64 {
        match self {
            Self::Real | Self::Whole => t,
            Self::Positive => t.exp(),
            Self::Unit => 1.0 / (1.0 + (-t).exp()),
        }
    }

    fn limits(self, ends: (f64, f64)) -> (f64, f64) {
        match self {
            Self::Real => (-1e150, 1e150),
            Self::Positive => (-Self::LOG_LIMIT, Self::LOG_LIMIT),
            Self::Unit => (-Self::LOG_LIMIT, 35.0),
            Self::Whole => (ends.0, ends.1.min(1e15).max(ends.0)),
        }
    }
}

/// A coordinate, and the normal score of the distribution function there.
type Knot = (f64, f64);

struct Mixed<'a> {
    outcome: &'a Outcome<'a>,
    family: &'a Value<'a>,
    row: &'a Row<'a>,
    support: Support,
    sd: f64,
    rules: [OnceCell<(Vec<f64>, Vec<f64>)>; RULES],
}

impl Mixed<'_> {
    /// A rule for the predictor whose nodes are at most about `spacing` apart.
    fn rule(&self, spacing: f64) -> &(Vec<f64>, Vec<f64>) {
        let level = (0..RULES)
            .find(|level| 2.0 * REACH * self.sd <= f64::from(16 << level) * spacing)
            .unwrap_or(RULES - 1);
        self.rules[level].get_or_init(|| {
            let scores = (0..=16 << level).map(|k| REACH * (f64::from(k) / f64::from(8 << level) - 1.0));
            let total: f64 = scores.clone().map(normal::pdf).sum();
            scores.map(|z| (self.row.marginal.quantile(z), normal::pdf(z) / total)).unzip()
        })
    }

    /// P(Y <= y). The family's own function turns over a distance that its curvature near y sets.
    fn cdf(&self, y: f64) -> Result<f64> {
        let mut columns: Vec<Cow<[f64]>> =
            self.outcome.columns.iter().map(|c| c[self.row.index..][..1].into()).collect();
        columns[0] = vec![y].into();
        let (likelihood, mut total) = (likelihood::read(self.family, &columns)?, 0.0);
        for ((parameters, weight), shift) in
            self.outcome.parameters.iter().zip(&self.outcome.weights).zip(self.row.shifts)
        {
            let (density, mut derivatives) = (likelihood.at(parameters)?, [[0.0; 4]]);
            density.derivatives(&[0], &[likelihood.start(0)], &mut derivatives)?;
            let (nodes, shares) =
                self.rule(derivatives[0][2].abs().sqrt().recip().min(density.curvature_scale()));
            let mut ends = vec![[0.0; 2]; nodes.len()];
            density.cdf(&[0], &nodes.iter().map(|eta| eta + shift).collect::<Vec<_>>(), &mut ends)?;
            total += weight * ends.iter().zip(shares).map(|(ends, share)| share * ends[1]).sum::<f64>();
        }
        if total.is_nan() {
            return Err(Error::Numerical("the family's distribution function is not a number".into()));
        }
        Ok(total.clamp(0.0, 1.0))
    }

    fn exceedance(&self, (lower, upper): (f64, f64)) -> Result<f64> {
        match self.outcome.above.get(self.row.index) {
            Some(&above) if above < lower => Ok(1.0),
            Some(&above) if above < upper => {
                Ok(1.0 - self.cdf(if self.support == Support::Whole { above.floor() } else { above })?)
            }
            _ => Ok(0.0),
        }
    }

    fn knot(&self, t: f64) -> Result<Knot> {
        Ok((
            t,
            normal::quantile(self.cdf(self.support.value(t))?.clamp(1e-12, 1.0 - 1e-12)).clamp(-REACH, REACH),
        ))
    }

    /// Steps that double from `start` reach both tails, and are then refined.
    fn knots(&self, start: f64, (lower, upper): (f64, f64)) -> Result<Vec<Knot>> {
        let mut coarse = vec![self.knot(start.clamp(lower, upper))?];
        for (sign, limit) in [(-1.0, lower), (1.0, upper)] {
            coarse.reverse();
            let mut step = if self.support == Support::Real && self.sd > 0.0 { self.sd } else { 1.0 };
            while let Some(&(t, _)) = coarse.last().filter(|last| sign * last.1 < REACH && last.0 != limit) {
                coarse.push(self.knot((t + sign * step).clamp(lower, upper))?);
                step *= 2.0;
            }
        }
        let mut knots = vec![coarse[0]];
        coarse.windows(2).try_for_each(|pair| self.refine(pair[0], pair[1], 60, &mut knots))?;
        Ok(knots)
    }

    /// Adds knots after `from`, up to `to`, until the score is close to linear between them.
    fn refine(&self, from: Knot, to: Knot, depth: usize, knots: &mut Vec<Knot>) -> Result<()> {
        let (is_whole, rise) = (self.support == Support::Whole, to.1 - from.1);
        let t = if is_whole { (0.5 * (from.0 + to.0)).floor() } else { 0.5 * (from.0 + to.0) };
        let is_few = is_whole && to.0 - from.0 <= 16.0 && rise > 0.0;
        if depth > 0 && t > from.0 && (rise > SETTLED || is_few) {
            let middle = self.knot(t)?;
            let error = (middle.1 - from.1 - rise * (t - from.0) / (to.0 - from.0)).abs();
            if is_few || rise > 1.0 || error > if middle.1.abs() < 3.5 { 0.005 } else { 0.05 } {
                self.refine(from, middle, depth - 1, knots)?;
                return self.refine(middle, to, depth - 1, knots);
            }
            knots.push(middle);
        }
        knots.push(to);
        Ok(())
    }
}

fn summarise(knots: &[Knot], support: Support, outcome: &Outcome, exceedance: f64) -> Result<Summary> {
    const PIECES: usize = 8;
    let is_whole = support == Support::Whole;
    let between = |from: Knot, to: Knot, share: f64| {
        (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
    };
    // The knots may stop short of the tail, at 1 or at the largest number that they follow.
    let last = knots[knots.len() - 1];
    let top = if last.1 < 4.0 && support != Support::Unit { f64::INFINITY } else { last.0 };
    let quantile = |z: f64| {
        let t = match knots.partition_point(|knot| knot.1 < z) {
            0 => knots[0].0,
            above if above == knots.len() => top,
            above => {
                between(
                    knots[above - 1],
                    knots[above],
                    (z - knots[above - 1].1) / (knots[above].1 - knots[above - 1].1),
                )
                .0
            }
        };
        // What lies below the least positive number is an atom at zero.
        Ok(if is_whole {
            t.ceil()
        } else {
            support.value(t) * f64::from(support == Support::Real || t > -Support::LOG_LIMIT)
        })
    };
    // Each cell's value, its probability, and its width.
    let mut cells = vec![(support.value(knots[0].0), normal::cdf(knots[0].1), 1.0)];
    // Knots that have run out of probability may lie arbitrarily far out.
    for pair in knots.windows(2).filter(|pair| pair[0].1 < REACH - SETTLED) {
        let pieces = if is_whole { PIECES.min((pair[1].0 - pair[0].0) as usize) } else { PIECES };
        for k in 0..pieces {
            let [from, to] = [k, k + 1].map(|k| between(pair[0], pair[1], k as f64 / pieces as f64));
            let value = support.value(0.5 * (from.0 + to.0 + f64::from(is_whole)));
            cells.push((value, normal::cdf(to.1) - normal::cdf(from.1), to.0 - from.0));
        }
    }
    cells.extend((last.1 < REACH).then(|| (support.value(top), normal::cdf(-last.1), 1.0)));
    let total: f64 = cells.iter().map(|cell| cell.1).sum();
    let weights: Vec<f64> = cells.iter().map(|cell| cell.1 / total).collect();
    let [mean, variance, _] = cumulants(cells.iter().map(|cell| cell.0), &weights);
    let mode = match cells.iter().max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2))) {
        Some(cell) if is_whole => cell.0.round(),
        _ => mode_from(quantile)?,
    };
    let quantiles = outcome.scores.iter().map(|&z| quantile(z)).collect::<Result<_>>()?;
    Ok(Summary {
        mean,
        sd: if mean.is_infinite() { mean } else { variance.sqrt() },
        mode,
        quantiles,
        exceedance,
    })
}
