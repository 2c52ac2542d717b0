//! Importance sampling of an interpolant of the log density, which needs about a tenth of the evaluations.
//!
//! A spur or a bent ridge is a sharp feature in a copula's coordinates, which defeats the surrogate. In theta's own
//! it is smooth. Each round evaluates the gaps in the interpolant's sample, until that no longer changes the weights.

use super::copula::Copula;
use super::estimate::{Estimate, SHARE};
use super::interpolant::{Datum, Interpolant, Kernel};
use super::sampling::Sampler;
use super::{design, evaluate_from_nearest, Point, Posterior, Symmetric};
use crate::parallel::long::tabulate_in;
use crate::vector::{largest, moved};
use crate::Result;

/// The kernel's variances. A narrow ridge has steep sides, which need the larger.
const VARIANCES: [f64; 2] = [300.0, 3000.0];
/// A greater misfit even then shows a density with jumps, as where the latent field has several modes.
const MOST_MISFIT: f64 = 1.2;
/// The error allowed for in values and gradients at the top. It grows with the depth below that.
const NOISE: [f64; 2] = [0.02, 0.05];
/// Deeper points count as this deep, and level. They only tell that there is no mass there.
const DEEPEST: f64 = 25.0;

/// The most evaluations in a round, its draws, and the most rounds.
const EVALUATIONS: usize = 32;
const DRAWS: usize = 768;
const ROUNDS: usize = 7;
/// The most that a last round may move: of the weight, and of the second moment of half a marginal's normal scores.
const SETTLED: [f64; 2] = [0.04, 0.015];
/// The effective size at which drawing stops.
const ENOUGH: f64 = 1600.0;

struct Emulator {
    /// Of the log density less `top`, over theta in these `units`.
    interpolant: Interpolant,
    units: Vec<f64>,
    top: f64,
}

impl Emulator {
    fn new<S>(points: &[Point<S>], sds: &[f64]) -> Result<Self> {
        // Along a coordinate that is well known, the log density stays smooth over many sds.
        let units: Vec<f64> = sds.iter().map(|sd| sd.powf(0.75).max(*sd)).collect();
        let mut ranked: Vec<&Point<S>> = points.iter().collect();
        ranked.sort_by(|a, b| b.value.total_cmp(&a.value));
        let top = ranked[0].value;
        let datum = |point: &Point<S>| {
            let depth = (top - point.value).min(DEEPEST);
            let (growth, is_sloped) = (1.0 + (depth / 4.0).powi(3), depth < DEEPEST);
            let slope = |(slope, unit): (&f64, &f64)| if is_sloped { slope * unit } else { 0.0 };
            Datum {
                at: in_units(&point.theta, &units),
                value: -depth,
                gradient: point.gradient.iter().zip(&units).map(slope).collect(),
                noise: [NOISE[0] * growth, if is_sloped { NOISE[1] * growth } else { 1e3 }],
            }
        };
        let data: Vec<Datum> = ranked.into_iter().map(datum).collect();
        let fit = |variance| {
            Interpolant::new(sds.len(), &data, Kernel { square_length: 1.7, variance, local: 0.5 })
        };
        let mut interpolant = fit(VARIANCES[0])?;
        if interpolant.misfit > MOST_MISFIT {
            interpolant = fit(VARIANCES[1])?;
        }
        Ok(Self { interpolant, units, top })
    }

    fn values(&self, posterior: &impl Posterior, thetas: &[Vec<f64>]) -> Vec<f64> {
        tabulate_in(thetas.len(), SHARE, |k| match posterior.contains(&thetas[k]) {
            true => self.top + self.interpolant.at(&in_units(&thetas[k], &self.units)).min(0.5),
            false => f64::NEG_INFINITY,
        })
    }
}

fn in_units(theta: &[f64], units: &[f64]) -> Vec<f64> {
    theta.iter().zip(units).map(|(theta, unit)| theta / unit).collect()
}

/// Adds to the `points`, of which the first is the centre. `None` if the interpolant does not settle.
pub fn emulate<P: Posterior>(
    posterior: &P,
    copula: &Copula,
    points: &mut Vec<Point<P::State>>,
    hessian: &Symmetric,
) -> Result<Option<Estimate>> {
    let sds: Vec<f64> =
        copula.margins.iter().map(|margin| margin.table.cumulants(|theta| theta)[1].sqrt()).collect();
    let mut sampler = Sampler::new(copula, points, hessian, DRAWS, ROUNDS)?;
    let mut emulator = Emulator::new(points, &sds)?;
    let (mut values, mut latest, mut is_settled) = (Vec::new(), None, false);
    while !sampler.is_spent() {
        values.extend(emulator.values(posterior, sampler.draw(latest.as_ref())));
        let mut before = None;
        if !is_settled {
            let taken: Vec<_> = points.iter().map(|point| in_units(&point.theta, &sds)).collect();
            let heights = values.iter().map(|value| value - emulator.top);
            let candidates = sampler.sample.iter().map(|theta| in_units(theta, &sds)).zip(heights);
            let gaps = design::gaps(&candidates.collect::<Vec<_>>(), &taken, EVALUATIONS.min(8 * sds.len()));
            let theta = |z: &[f64]| z.iter().zip(&sds).map(|(z, sd)| z * sd).collect();
            points.extend(evaluate_from_nearest(posterior, points, &taken, &gaps, 0.0, theta)?);
            emulator = Emulator::new(points, &sds)?;
            before = Some(sampler.weigh(&values).0);
            values = emulator.values(posterior, &sampler.sample);
        }
        let estimate = sampler.estimate(&values)?;
        is_settled = before.is_none_or(|before| has_settled(&estimate, &before));
        if emulator.interpolant.misfit > MOST_MISFIT {
            break;
        }
        if is_settled && (estimate.effective_size() > ENOUGH || sampler.is_spent()) {
            return Ok(Some(estimate));
        }
        latest = Some(estimate);
    }
    Ok(None)
}

fn has_settled(Estimate { copula, sample, weights, .. }: &Estimate, before: &[f64]) -> bool {
    let changes = moved(weights, -1.0, before);
    let mut halves = vec![0.0; 2 * copula.margins.len()];
    for (theta, change) in sample.iter().zip(&changes) {
        for (axis, score) in copula.scores(theta).into_iter().enumerate() {
            halves[2 * axis + usize::from(score > 0.0)] += change * (score * score).min(14.0);
        }
    }
    changes.iter().map(|change| change.abs()).sum::<f64>() < SETTLED[0] && largest(halves) < SETTLED[1]
}
