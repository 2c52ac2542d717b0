//! What the summaries of a response share: each row's predictor, and the family's hyperparameters.

use std::borrow::Cow;

use crate::math::{gauss_hermite, normal};
use crate::parallel::map_chunks;
use crate::posterior::{Marginals, Mixture};
use crate::{Error, Monitor, Result, Value};

/// The nodes and weights of a Gauss-Hermite rule for a standard normal.
pub fn normal_rule(task: &Value) -> Result<Value<'static>> {
    let (nodes, weights) = gauss_hermite(task.count("points")?.max(1));
    Ok(Value::record([("nodes", nodes.into()), ("weights", weights.into())]))
}

/// The task's `response`: columns of `len` numbers.
pub fn columns<'a>(task: &'a Value, len: usize) -> Result<Vec<Cow<'a, [f64]>>> {
    let columns =
        task.items("response")?.into_iter().map(|column| column.as_numbers().filter(|y| y.len() == len));
    let columns = columns.collect::<Option<Vec<_>>>().filter(|columns| !columns.is_empty());
    columns.ok_or_else(|| Error::Malformed("the response does not fit the rows".into()))
}

/// One row. At the jth node of the family's hyperparameters its predictor is `marginal` plus `shifts[j]`.
pub struct Row<'a> {
    pub index: usize,
    pub marginal: &'a Mixture,
    pub shifts: &'a [f64],
}

#[derive(Default)]
pub struct Summary {
    pub mean: f64,
    pub sd: f64,
    pub mode: f64,
    pub quantiles: Vec<f64>,
    pub exceedance: f64,
}

pub struct Outcome<'a> {
    task: &'a Value<'a>,
    pub columns: Vec<Cow<'a, [f64]>>,
    /// The nodes and weights of a rule for the family's hyperparameters.
    pub parameters: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    /// The normal scores of the wanted quantiles.
    pub scores: Vec<f64>,
    /// Empty, or each row's threshold.
    pub above: Cow<'a, [f64]>,
}

impl<'a> Outcome<'a> {
    pub fn read(task: &'a Value<'a>) -> Result<Self> {
        let (weights, values) = (task.numbers("weights")?.into_owned(), task.numbers("parameters")?);
        let size = values.len() / weights.len().max(1);
        Ok(Self {
            columns: columns(task, task.numbers("targets")?.len())?,
            parameters: (0..weights.len()).map(|j| values[j * size..][..size].to_vec()).collect(),
            scores: task.numbers("probabilities")?.iter().map(|&p| normal::quantile(p)).collect(),
            above: task.numbers("above")?,
            weights,
            task,
        })
    }

    /// The summaries of all rows, as columns.
    pub fn tabulate(
        &self,
        monitor: &Monitor,
        summarise: impl Fn(&Row) -> Result<Summary> + Sync,
    ) -> Result<Value<'static>> {
        let (task, trend) = (self.task, self.task.get("trend"));
        let marginals = Marginals::read(if task.has("trend") { trend } else { task }.get("marginals"))?;
        let (targets, offsets) = (task.indices("targets", marginals.targets())?, task.numbers("offset")?);
        let centre = trend.numbers("centre")?;
        let slopes = trend.numbers_of_len("slopes", centre.len() * marginals.targets())?;
        let width = 4 + self.scores.len();
        let chunks = map_chunks(targets.len(), 64, |rows| {
            let (mut marginal, mut shifts, mut table) = (Mixture::default(), Vec::new(), Vec::new());
            for index in rows {
                monitor.check()?;
                let target = targets[index] as usize;
                let shift = |parameters: &Vec<f64>| {
                    let terms = parameters
                        .iter()
                        .zip(centre.iter())
                        .zip(slopes.iter().skip(target).step_by(marginals.targets()));
                    offsets.get(index).unwrap_or(&0.0)
                        + terms.map(|((value, centre), slope)| slope * (value - centre)).sum::<f64>()
                };
                marginals.load(target, &mut marginal);
                shifts.clear();
                shifts.extend(self.parameters.iter().map(shift));
                let summary = summarise(&Row { index, marginal: &marginal, shifts: &shifts })?;
                table.extend(
                    [summary.mean, summary.sd, summary.mode, summary.exceedance]
                        .into_iter()
                        .chain(summary.quantiles),
                );
            }
            Ok(table)
        })?;
        let column = |k: usize| -> Value<'static> {
            chunks
                .iter()
                .flat_map(|table| table[k..].iter().step_by(width).copied())
                .collect::<Vec<_>>()
                .into()
        };
        let named =
            ["mean", "sd", "mode", "exceedance"].into_iter().enumerate().map(|(k, name)| (name, column(k)));
        Ok(Value::record(named.chain([("quantiles", Value::sequence((4..width).map(column)))])))
    }
}

/// The mode of a continuous distribution, from its quantile at each normal score: the top of a parabola
/// through the log density's means between a few of them. That is exact for a lognormal.
pub fn mode_from(quantile: impl Fn(f64) -> Result<f64>) -> Result<f64> {
    let values = (-3..=3).map(|z| quantile(f64::from(z))).collect::<Result<Vec<_>>>()?;
    let height = |k: usize| -0.5 * (k as f64 - 2.5).powi(2) - (values[k + 1] - values[k]).ln();
    let top = (0..6).max_by(|&a, &b| height(a).total_cmp(&height(b))).unwrap_or(0);
    let [left, middle, right] = [0, 1, 2].map(|k| height(top.clamp(1, 4) + k - 1));
    let bend = 2.0 * middle - left - right;
    match bend.is_finite() && bend > 0.0 {
        true => quantile((top.clamp(1, 4) as f64 - 2.5 + 0.5 * (right - left) / bend).clamp(-5.0, 5.0)),
        false => Ok(values[top + usize::from(top > 2)]),
    }
}
