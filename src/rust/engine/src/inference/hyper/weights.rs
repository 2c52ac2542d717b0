//! Positive weights for the evaluated points, under which they have the surrogate's moments.

use super::estimate::Estimate;
use super::Symmetric;
use crate::vector::{add_scaled, dot, moved, normalise_logs, squared_distance};

/// How loosely each kind of moment is matched, as the variance of its error.
const MEAN: f64 = 1e-4;
const VARIANCE: f64 = 1e-3;
const COVARIANCE: f64 = 1e-2;
const HIGHER: f64 = 2e-2;
/// The rates of exponential growth that are matched, each with its own looseness.
const GROWTHS: [(f64, f64); 2] = [(2.0, 2e-4), (4.0, 2e-3)];
/// Points that count for less are dropped.
const LEAST: f64 = 2e-5;
/// A point with less mass than this could stand for a tail only by a tilt that upsets all the others.
const NEGLIGIBLE: f64 = 1e-8;

/// Starts from the mass that is nearest to each point, and tilts it exponentially: the change of
/// least relative entropy that matches the moments.
pub fn weights(estimate: &Estimate, thetas: &[&[f64]]) -> Vec<f64> {
    let copula = &estimate.copula;
    let points: Vec<Vec<f64>> = thetas.iter().map(|theta| copula.standardise(theta)).collect();
    let mut masses: Vec<f64> = points.iter().map(|z| 0.01 * (-0.5 * dot(z, z)).exp() + 1e-300).collect();
    let nearest = estimate.map(copula, |z, weight| {
        let distances = points.iter().map(|point| squared_distance(&z, point)).enumerate();
        (distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |nearest| nearest.0), weight)
    });
    nearest.into_iter().for_each(|(point, weight)| masses[point] += weight);

    // Variances grow as exp(2 theta), or faster where two axes rise together, so a thin upper tail can
    // carry much of one. This is such growth over its mean, level beyond the last point.
    let growths = |axis: usize, rate: f64| {
        let held = thetas.iter().zip(&masses).filter(|point| *point.1 > NEGLIGIBLE);
        let last = held.map(|point| point.0[axis]).fold(f64::NEG_INFINITY, f64::max);
        let growth = |theta: f64| (rate * (theta - last).min(0.0)).exp();
        let table = &copula.margins[axis].table;
        let (mean, beyond) =
            (table.cumulants(growth)[0], table.cumulants(|theta| f64::from(theta > last))[0]);
        // If the growth outruns the tail, nothing can grow so fast: the axis is a bounded parameter's.
        thetas
            .iter()
            .map(|theta| if beyond < 0.25 * mean { growth(theta[axis]) / mean } else { 1.0 })
            .collect()
    };
    let growths: Vec<[Vec<f64>; 2]> =
        (0..copula.margins.len()).map(|axis| GROWTHS.map(|kind| growths(axis, kind.0))).collect();

    // That and Hermite polynomials, with means of zero, each over the error that it is allowed.
    let features = |(point, z): (usize, &Vec<f64>)| {
        let mut features = Vec::new();
        for (k, u) in copula.scores(thetas[point]).into_iter().enumerate() {
            features.extend([z[k] / MEAN.sqrt(), (z[k] * z[k] - 1.0) / (2.0 * VARIANCE).sqrt()]);
            features.extend(z[..k].iter().map(|other| z[k] * other / COVARIANCE.sqrt()));
            features.push(u * (u * u - 3.0) / (6.0 * HIGHER).sqrt());
            features.push((u * u * (u * u - 6.0) + 3.0) / (24.0 * HIGHER).sqrt());
            features.extend(
                growths[k].iter().zip(GROWTHS).map(|(growth, kind)| (growth[point] - 1.0) / kind.1.sqrt()),
            );
        }
        features
    };
    let features: Vec<Vec<f64>> = points.iter().enumerate().map(features).collect();
    let mut weights = tilt(&masses, &features);
    for (point, weight) in weights.iter_mut().enumerate() {
        let counts = *weight * growths.iter().map(|growth| growth[0][point]).fold(1.0, f64::max) >= LEAST;
        *weight = if counts { weight.ln() } else { f64::NEG_INFINITY };
    }
    normalise_logs(&mut weights);
    weights
}

/// The weights that minimise their entropy relative to the `masses` plus half the squares of the features' means.
/// Newton's method works on the dual, whose steps may pass through far worse weights, so the best seen are kept.
fn tilt(masses: &[f64], features: &[Vec<f64>]) -> Vec<f64> {
    let tilted = |tilt: &[f64]| {
        let mut weights: Vec<f64> =
            masses.iter().zip(features).map(|(mass, f)| mass.ln() + dot(tilt, f)).collect();
        (normalise_logs(&mut weights) + 0.5 * dot(tilt, tilt), weights)
    };
    let mut tilt = vec![0.0; features[0].len()];
    let (mut dual, mut weights) = tilted(&tilt);
    let mut best = (f64::INFINITY, weights.clone());
    for _ in 0..50 {
        let (mut mean, mut hessian) = (vec![0.0; tilt.len()], Symmetric::diagonal(&vec![1.0; tilt.len()]));
        for (features, &weight) in features.iter().zip(&weights) {
            add_scaled(&mut mean, weight, features);
            hessian.add_outer(weight, features);
        }
        hessian.add_outer(-1.0, &mean);
        let gradient = moved(&mean, 1.0, &tilt);
        let objective = 0.5 * dot(&gradient, &gradient) - dual;
        if objective < best.0 {
            best = (objective, weights);
        }
        let Ok(step) = hessian.solve(&gradient) else { break };
        let trials = (0..30).map(|halvings| moved(&tilt, -(0.5f64.powi(halvings)), &step));
        match trials.map(|trial| (tilted(&trial), trial)).find(|trial| trial.0 .0 < dual - 1e-12) {
            Some(better) => ((dual, weights), tilt) = better,
            None => break,
        }
    }
    best.1
}
