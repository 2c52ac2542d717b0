//! The tasks that summarise stored marginals.

use super::{Marginals, Mixture};
use crate::math::{gauss_hermite, normal};
use crate::parallel::fill_chunks;
use crate::{Monitor, Result, Value};

/// Has `fill` write `width` numbers for each of the task's targets, given its place in the task.
fn tabulate(
    task: &Value,
    width: usize,
    monitor: &Monitor,
    fill: impl Fn(usize, &Mixture, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let marginals = Marginals::read(task.get("marginals"))?;
    let targets = task.indices("targets", marginals.targets())?;
    let mut table = vec![0.0; targets.len() * width];
    fill_chunks(&mut table, 128 * width, |cells, out| {
        let mut mixture = Mixture::default();
        for (k, out) in (cells.start / width..).zip(out.chunks_exact_mut(width)) {
            marginals.load(targets[k] as usize, &mut mixture);
            fill(k, &mixture, out);
        }
        monitor.check()
    })?;
    Ok(table)
}

fn column(table: &[f64], width: usize, k: usize) -> Value<'static> {
    table.iter().skip(k).step_by(width).copied().collect::<Vec<_>>().into()
}

/// The mean, sd, mode and quantiles of each target, or with `transform` of its exponential.
pub fn summarise(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let scores: Vec<f64> = task.numbers("probabilities")?.iter().map(|&p| normal::quantile(p)).collect();
    let rule = task.has("transform").then(|| gauss_hermite(30));
    let width = 3 + scores.len();
    let table = tabulate(task, width, monitor, |_, mixture, out| {
        (out[0], out[1]) = mixture.mean_and_sd();
        out[2] = mixture.mode(if rule.is_some() { 1.0 } else { 0.0 });
        out[3..].iter_mut().zip(&scores).for_each(|(out, &z)| *out = mixture.quantile(z));
        if let Some(rule) = &rule {
            let nodes = mixture.nodes(rule).map(|(x, weight)| (x.exp(), weight));
            let mean: f64 = nodes.clone().map(|(value, weight)| weight * value).sum();
            (out[0], out[1]) =
                (mean, nodes.map(|(value, weight)| weight * (value - mean).powi(2)).sum::<f64>().sqrt());
            out[2..].iter_mut().for_each(|value| *value = value.exp());
        }
    })?;
    Ok(Value::record([
        ("mean", column(&table, width, 0)),
        ("sd", column(&table, width, 1)),
        ("mode", column(&table, width, 2)),
        ("quantiles", Value::sequence((3..width).map(|k| column(&table, width, k)))),
    ]))
}

/// Each target's density and distribution function at quantiles with evenly spaced normal scores.
pub fn density(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    const REACH: f64 = 4.5;
    let points = task.count("points")?.max(2);
    let table = tabulate(task, 3 * points, monitor, |_, mixture, out| {
        for (k, out) in out.chunks_exact_mut(3).enumerate() {
            out[0] = mixture.quantile(REACH * (2.0 * k as f64 / (points - 1) as f64 - 1.0));
            (out[2], out[1]) = mixture.distribution(out[0]);
        }
    })?;
    Ok(Value::record(
        ["x", "density", "cdf"].into_iter().enumerate().map(|(k, name)| (name, column(&table, 3, k))),
    ))
}

/// Each target's distribution function at its own `x`.
pub fn distribution(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let x = task.numbers_of_len("x", task.numbers("targets")?.len())?;
    Ok(tabulate(task, 1, monitor, |k, mixture, out| out[0] = mixture.distribution(x[k]).0)?.into())
}
