//! The posterior of linear combinations of the latent field that the fit did not have.

use super::field::corrected_mean;
use super::rows::read_rows;
use crate::inference::conditional::Conditional;
use crate::inference::revisit::Revisit;
use crate::inference::trend::trends;
use crate::model::{Design, Model, Predictor};
use crate::parallel::map_chunks;
use crate::posterior::{mix, Skewed};
use crate::vector::dot;
use crate::{Error, Monitor, Result, Value};

/// Rows in one solve.
const BLOCK: usize = 32;
/// Operations that are too few to be worth saving.
const TRIFLE: f64 = 1e6;

/// The marginals of the task's `rows`, in the form of a fit's. `joined` is the task's model with those
/// rows after its own, where the selected inverse serves them all. But they may fill the factor in, so
/// they are solved for instead if that is cheaper.
pub fn predict(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let plain = Model::read(task, monitor)?;
    let rows = read_rows(task, &plain)?;
    let solves = TRIFLE + rows.len() as f64 * (4 * plain.symbolic.factor_len()) as f64;
    let pairs: f64 = (0..rows.len()).map(|row| (rows.slots(row).len() as f64).powi(2)).sum();
    // A factorisation and a selected inverse cost some three factorisations.
    let is_cheaper = |joined: &Model| 3.0 * (joined.symbolic.flops() - plain.symbolic.flops()) < solves;
    match (10.0 * pairs < solves).then(|| Model::read(task.get("joined"), monitor)) {
        Some(Ok(joined)) if is_cheaper(&joined) => {
            drop(plain);
            let given =
                joined.row_targets().skip(joined.design.distinct.len().saturating_sub(rows.distinct.len()));
            let mut targets = vec![0; rows.len()];
            rows.distinct.iter().zip(given).for_each(|(&row, target)| targets[row as usize] = target);
            mix_rows(&joined, task, &rows, |_, marginals| Ok(targets.iter().map(|&k| marginals[k]).collect()))
        }
        Some(Err(error)) if !matches!(error, Error::TooLarge { .. }) => Err(error),
        _ => {
            let is_skewed = is_skewed(&plain, task)?;
            mix_rows(&plain, task, &rows, |conditional, marginals| {
                solve_rows(conditional, marginals, &rows, is_skewed)
            })
        }
    }
}

/// Whether the fit's marginals have skewness.
pub fn is_skewed(model: &Model, task: &Value) -> Result<bool> {
    Ok(!model.observations.is_quadratic() && task.get("design").text("method")? != "gaussian")
}

fn mix_rows(
    model: &Model,
    task: &Value,
    rows: &Design,
    describe: impl Fn(&Conditional, &[Skewed]) -> Result<Vec<Skewed>> + Sync,
) -> Result<Value<'static>> {
    let revisit = Revisit::read(model, task.get("design"))?;
    let all: Vec<usize> = (0..revisit.weights.len()).collect();
    let visits = revisit.map(&all, |_, at, marginals| Ok((at.hypers.clone(), describe(at, &marginals)?)))?;
    let (points, marginals): (Vec<_>, Vec<_>) = visits.into_iter().unzip();
    let marginals: Vec<_> =
        revisit.weights.iter().zip(&marginals).map(|(&weight, rows)| (weight, &rows[..])).collect();
    Ok(Value::record([
        ("marginals", mix(&marginals, revisit.approximation.has_walls(), model.monitor)?),
        ("trends", trends(model, &points, &marginals, revisit.approximation.has_walls())?),
        ("targets", Value::from_indices(rows.distinct.iter().map(|&row| row as usize))),
    ]))
}

/// Calls `read` with each block of rows and with Sigma times those rows, node after node.
fn map_solved<T: Send>(
    conditional: &Conditional,
    rows: &Predictor,
    read: impl Fn(std::ops::Range<usize>, &[f64]) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    let blocks = map_chunks(rows.design.len(), BLOCK, |block| {
        conditional.model.monitor.check()?;
        let mut columns = vec![0.0; conditional.size() * BLOCK];
        block.clone().enumerate().for_each(|(k, row)| rows.add_target(row, 0, &mut columns[k..], BLOCK));
        conditional.factor.solve_many(&mut columns, BLOCK);
        Ok(read(block, &columns))
    })?;
    Ok(blocks.into_iter().flatten().collect())
}

fn solve_rows(at: &Conditional, marginals: &[Skewed], rows: &Design, is_skewed: bool) -> Result<Vec<Skewed>> {
    let rows = Predictor::new(rows, &at.hypers);
    let means = rows.times(&corrected_mean(at, marginals), rows.design.len());
    map_solved(at, &rows, |block, columns| {
        let thirds = if is_skewed { at.sum_third_cumulants(columns) } else { [0.0; BLOCK] };
        let marginal = |(k, row): (usize, usize)| {
            let variance = rows.entries(row).map(|(node, value)| value * columns[node * BLOCK + k]).sum();
            Skewed::from_cumulants([means[row], variance, thirds[k]])
        };
        block.enumerate().map(marginal).collect()
    })
}

/// The covariance matrix of the task's `rows`, under the mixture of the Gaussian approximations.
pub fn covariance(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let model = Model::read(task, monitor)?;
    let (rows, revisit) = (read_rows(task, &model)?, Revisit::read(&model, task.get("design"))?);
    let (len, all) = (rows.len(), (0..revisit.weights.len()).collect::<Vec<_>>());
    let visits = revisit.map(&all, |_, at, marginals| {
        let rows = Predictor::new(&rows, &at.hypers);
        let within = map_solved(at, &rows, |block, columns| {
            let mut products = vec![0.0; len * BLOCK];
            rows.times_many(columns, BLOCK, 0..len, &mut products);
            (0..block.len() * len).map(|k| products[k % len * BLOCK + k / len]).collect()
        })?;
        Ok((rows.times(&corrected_mean(at, &marginals), len), within))
    })?;
    let mean =
        |row: usize| dot(&revisit.weights, &visits.iter().map(|visit| visit.0[row]).collect::<Vec<_>>());
    let centre: Vec<f64> = (0..len).map(mean).collect();
    let entry = |i: usize, j: usize| -> f64 {
        let at_points = visits.iter().zip(&revisit.weights);
        at_points
            .map(|((m, within), w)| w * (within[i * len + j] + (m[i] - centre[i]) * (m[j] - centre[j])))
            .sum()
    };
    let pairs = rows.distinct.iter().flat_map(|&i| rows.distinct.iter().map(move |&j| (i.min(j), i.max(j))));
    Ok(pairs.map(|(i, j)| entry(i as usize, j as usize)).collect::<Vec<_>>().into())
}
