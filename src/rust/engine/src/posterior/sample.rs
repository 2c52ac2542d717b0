//! A smooth marginal from a weighted sample.

use crate::vector::{add_scaled, cumulants, dot, exponentiate};
use crate::{Error, Result, Value};

const POINTS: usize = 512;

/// From `values` and `weights` that sum to one: the `density` and `cdf` on a grid `x`, with the mean, sd and mode.
pub fn smooth(task: &Value) -> Result<Value<'static>> {
    let values = task.numbers("values")?;
    let weights = task.numbers_of_len("weights", values.len())?;
    let mut ranked: Vec<(f64, f64)> = values.iter().copied().zip(weights.iter().copied()).collect();
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let ends = ranked.first().zip(ranked.last()).map(|(first, last)| (first.0, last.0));
    let (low, high) = ends.ok_or_else(|| Error::Malformed("a sample needs `values`".into()))?;
    let step = (high - low) / (POINTS - 1) as f64;
    let x: Vec<f64> = (0..POINTS).map(|k| low + step * k as f64).collect();
    let [mean, variance, _] = cumulants(values.iter().copied(), &weights);

    // A wide kernel hides the sample's noise, and shrinking the sample first keeps the variance.
    let width = (1.4 * dot(&weights, &weights).powf(0.2)).min(0.5);
    let place = |value: f64| (mean + (1.0 - width * width).sqrt() * (value - mean) - low) / step;
    let places = ranked.iter().map(|&(value, weight)| (place(value), weight));
    let mut density = kernel_sums(places, width * variance.sqrt() / step);
    // Smoothing beside a bound moves the mean, and a slight tilt moves it back.
    let tilt = (mean - dot(&x, &density) / density.iter().sum::<f64>()) / variance;
    density.iter_mut().zip(&x).for_each(|(height, x)| *height *= (tilt * (x - mean)).exp());
    let area = step * density.iter().sum::<f64>();
    density.iter_mut().for_each(|height| *height /= area);

    let top = (0..POINTS).max_by(|&a, &b| density[a].total_cmp(&density[b])).unwrap_or(0);
    Ok(Value::record([
        ("mean", mean.into()),
        ("sd", variance.sqrt().into()),
        ("mode", x[top].into()),
        ("cdf", distribution(&ranked, &x).into()),
        ("density", density.into()),
        ("x", x.into()),
    ]))
}

/// Normal kernels at weighted places on the grid, in its steps. Mirror images keep the mass that piles against
/// a bound.
fn kernel_sums(places: impl Iterator<Item = (f64, f64)>, sd: f64) -> Vec<f64> {
    let (last, mut bins) = (POINTS - 1, [0.0; POINTS]);
    for (place, weight) in places {
        let bin = (place as usize).min(last - 1);
        bins[bin] += weight * (bin as f64 + 1.0 - place);
        bins[bin + 1] += weight * (place - bin as f64);
    }
    let mut kernel: Vec<f64> =
        (0..=4 * last).map(|k| -0.5 * (k.abs_diff(2 * last) as f64 / sd).powi(2)).collect();
    exponentiate(&mut kernel);
    let reach = ((7.0 * sd) as usize).min(last);
    let mut sums = vec![0.0; POINTS];
    for (bin, &mass) in bins.iter().enumerate().filter(|bin| *bin.1 > 0.0) {
        // The bin and its two images, counted from `last` steps before the grid.
        for centre in [last - bin, last + bin, 3 * last - bin] {
            let (from, to) = (centre.saturating_sub(last + reach), (centre + reach + 1).saturating_sub(last));
            let window = sums.get_mut(from..to.min(POINTS)).unwrap_or_default();
            add_scaled(window, mass, &kernel[3 * last + from - centre..]);
        }
    }
    sums
}

/// At each of the increasing `x`, with each value of the sample in the middle of its own weight.
fn distribution(ranked: &[(f64, f64)], x: &[f64]) -> Vec<f64> {
    let (mut next, mut passed, mut reached) = (0, 0.0, 0.0);
    let at = |&x: &f64| {
        while let Some((_, weight)) = ranked.get(next).filter(|point| point.0 <= x) {
            (next, passed) = (next + 1, passed + weight);
        }
        let before = ranked[next.saturating_sub(1)];
        let rise = |after: &(f64, f64)| (x - before.0) / (after.0 - before.0) * (before.1 + after.1);
        // Rounding must not make it fall.
        reached = f64::max(reached, passed + 0.5 * (ranked.get(next).map_or(0.0, rise) - before.1));
        reached
    };
    x.iter().map(at).collect()
}
