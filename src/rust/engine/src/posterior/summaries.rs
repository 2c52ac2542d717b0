//! The tasks that summarise stored marginals.

use super::{Marginals, Mixture};
use crate::math::{gauss_hermite, normal};
use crate::parallel::{fill_chunks, for_each, long, take, CHUNK};
use crate::vector::add_scaled;
use crate::{Monitor, Result, Value};

fn read_targets<'a>(task: &'a Value) -> Result<(Marginals<'a>, Vec<u32>)> {
    let marginals = Marginals::read(task.get("marginals"))?;
    let targets = task.indices("targets", marginals.targets())?;
    Ok((marginals, targets))
}

/// Has `fill` write `width` numbers for each of `targets`, given its place among them.
fn tabulate(
    marginals: &Marginals,
    targets: &[u32],
    width: usize,
    monitor: &Monitor,
    fill: impl Fn(usize, &Mixture, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let mut table = vec![0.0; targets.len() * width];
    fill_chunks(&mut table, 32 * width, |cells, out| {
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

/// The mean, sd, mode and quantiles of each target plus its `offset`, or with `transform` of its exponential.
pub fn summarise(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let scores: Vec<f64> = task.numbers("probabilities")?.iter().map(|&p| normal::quantile(p)).collect();
    let rule = task.has("transform").then(|| gauss_hermite(30));
    let (marginals, targets) = read_targets(task)?;
    let offsets = task.numbers_of_len("offset", if task.has("offset") { targets.len() } else { 0 })?;
    let (width, (distinct, places)) = (3 + scores.len(), without_repeats(&targets));
    let table = tabulate(&marginals, &distinct, width, monitor, |_, mixture, out| {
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
    let mut columns: Vec<_> = (0..width).map(|_| vec![0.0; targets.len()]).collect();
    let mut rests: Vec<_> = columns.iter_mut().map(Vec::as_mut_slice).collect();
    let jobs = places.chunks(CHUNK).enumerate().map(|(chunk, places)| {
        (chunk * CHUNK, places, rests.iter_mut().map(|rest| take(rest, places.len())).collect::<Vec<_>>())
    });
    for_each(jobs, |(first, places, parts)| {
        for (k, part) in parts.into_iter().enumerate() {
            part.iter_mut()
                .zip(places)
                .for_each(|(value, &place)| *value = table[place as usize * width + k]);
            add_scaled(part, f64::from(k != 1), offsets.get(first..).unwrap_or_default());
        }
    });
    let quantiles = ("quantiles", Value::sequence(columns.split_off(3).into_iter().map(Value::from)));
    Ok(Value::record(
        ["mean", "sd", "mode"].into_iter().zip(columns.into_iter().map(Value::from)).chain([quantiles]),
    ))
}

/// The distinct targets in increasing order, and the place of each given one among them.
fn without_repeats(targets: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let (least, end) =
        targets.iter().fold((u32::MAX, 0), |(a, b), &target| (a.min(target), b.max(target + 1)));
    let (mut places, mut distinct) = (vec![0; (least..end).len()], Vec::with_capacity(targets.len()));
    targets.iter().for_each(|&target| places[(target - least) as usize] = 1);
    for (place, target) in places.iter_mut().zip(least..end).filter(|pair| *pair.0 > 0) {
        *place = distinct.len() as u32;
        distinct.push(target);
    }
    (distinct, long::tabulate(targets.len(), |k| places[(targets[k] - least) as usize]))
}

/// Each target's density and distribution function at quantiles with evenly spaced normal scores.
pub fn density(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    const REACH: f64 = 4.5;
    let points = task.count("points")?.max(2);
    let (marginals, targets) = read_targets(task)?;
    let table = tabulate(&marginals, &targets, 3 * points, monitor, |_, mixture, out| {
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
    let (marginals, targets) = read_targets(task)?;
    let x = task.numbers_of_len("x", targets.len())?;
    Ok(tabulate(&marginals, &targets, 1, monitor, |k, mixture, out| out[0] = mixture.distribution(x[k]).0)?
        .into())
}
