//! How well a fitted model predicts its observations, and how well it was approximated.
//!
//! Given the hyperparameters, taking an observation out of the Gaussian approximation leaves a
//! *cavity*, which predicts it. `rows` does that for single observations, `groups` for several at once.

mod accuracy;
mod group_quadrature;
mod group_score;
mod groups;
mod modes;
mod rows;
mod score;
mod stencil;

pub use accuracy::accuracy;
pub use modes::modes;

use crate::inference::approximation::Method;
use crate::inference::conditional::{Conditional, Cubature};
use crate::inference::revisit::Revisit;
use crate::model::Model;
use crate::{Error, Monitor, Result, Value};
use groups::Groups;
use rows::Rows;
use score::{Score, Tally};

/// An observation: an entry of a response, with the weight that is its own.
#[derive(Clone, Copy, PartialEq)]
struct Observation {
    block: usize,
    site: usize,
    entry: usize,
    weight: f64,
}

/// Scores the `observations`, which number those of all responses in turn: each by itself, or
/// together with the others of its `groups`. The distribution function is computed if `pit` is set.
pub fn criteria(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let model = Model::read(task, monitor)?;
    let all = observations(&model, task)?;
    let chosen: Vec<_> = task.indices("observations", all.len())?.iter().map(|&k| all[k as usize]).collect();
    let (revisit, pit) = (Revisit::read(&model, task.get("design"))?, task.flag("pit")?);
    let (tallies, places) = if task.has("groups") {
        let groups = Groups::new(&model, &chosen, &task.indices("groups", chosen.len())?)?;
        (tally(&revisit, groups.len(), |at| groups.score(at, pit))?, (0..groups.len()).collect())
    } else {
        let is_direct = Method::read(task.get("design").text("best_method")?)? == Method::Cubature;
        let cubature = is_direct.then(|| Cubature::new(&model)).flatten();
        let (rows, places) = Rows::new(&chosen);
        (tally(&revisit, rows.len(), |at| rows.score(at, cubature.as_ref(), pit))?, places)
    };
    Ok(score::report(&tallies, &places))
}

fn observations(model: &Model, task: &Value) -> Result<Vec<Observation>> {
    let mut all = Vec::new();
    for (block, given) in task.get("model").items("likelihoods")?.into_iter().enumerate() {
        let (rows, weights) =
            (given.indices("rows", model.design.distinct.len())?, given.numbers("weights")?);
        let entries = &model.observations.blocks[block].entries;
        all.extend(rows.iter().zip(entries).enumerate().map(|(k, (&row, &entry))| Observation {
            block,
            site: model.design.distinct[row as usize] as usize,
            entry: entry as usize,
            weight: weights.get(k).copied().unwrap_or(1.0),
        }));
    }
    Ok(all)
}

/// Mixes `count` scores over the integration points, of which only a few are in memory at a time.
fn tally(
    revisit: &Revisit,
    count: usize,
    score: impl Fn(&Conditional) -> Result<Vec<Score>> + Sync,
) -> Result<Vec<Tally>> {
    let mut tallies = vec![Tally::default(); count];
    let points: Vec<usize> = (0..revisit.weights.len()).collect();
    for batch in points.chunks((2_000_000 / count.max(1)).max(1)) {
        let scores = revisit.map(batch, |_, conditional, _| match propagated(conditional)? {
            Some(better) => {
                let scores = score(&better);
                better.release();
                scores
            }
            None => score(conditional),
        })?;
        for (&point, scores) in batch.iter().zip(scores) {
            tallies
                .iter_mut()
                .zip(scores)
                .for_each(|(tally, score)| tally.add(revisit.weights[point], &score));
        }
    }
    Ok(tallies)
}

/// Expectation propagation from an approximation, as far as its sweeps settle, or `None` where that
/// is exact. A Laplace approximation's cavities sit at modes, not means; and errors in the variances that
/// no marginal shows add up over the rows, so the tolerance is tighter than a fit's.
fn propagated<'a>(from: &Conditional<'a>) -> Result<Option<Conditional<'a>>> {
    if from.model.observations.is_quadratic() {
        return Ok(None);
    }
    // Boldly, carefully, or not at all.
    let attempt = |is_careful: Option<bool>| -> Result<_> {
        let mut better =
            Conditional::transported(from.model, &theta_of(from), from.x.clone(), &from.excess()?)?;
        if let Some(is_careful) = is_careful {
            better.propagate(0.003, &from.clusters(), is_careful)?;
        }
        better.restore_cavities()?;
        Ok(Some(better))
    };
    let mut outcomes = [Some(false), Some(true), None].into_iter().map(attempt);
    outcomes.find(|outcome| !outcome.as_ref().is_err_and(Error::is_recoverable)).unwrap_or(Ok(None))
}

fn theta_of(conditional: &Conditional) -> Vec<f64> {
    let model = conditional.model;
    model.free.iter().map(|&k| model.hypers[k].to_internal(conditional.hypers[k])).collect()
}

/// What the family needs for observations of one response, each at some predictors: their rows,
/// and the predictors with their offsets.
fn arguments<'a>(
    at: &Conditional,
    run: impl Iterator<Item = (&'a Observation, &'a [f64])>,
) -> (Vec<u32>, Vec<f64>) {
    let (mut rows, mut predictors) = (Vec::new(), Vec::new());
    for (observation, eta) in run {
        let block = at.likelihood.blocks[observation.block].0;
        let offset = block.offset(observation.entry);
        rows.push(observation.entry as u32);
        predictors.extend(eta.iter().map(|eta| eta + offset));
    }
    (rows, predictors)
}
