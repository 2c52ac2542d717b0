//! Where to evaluate next, in the copula's standard coordinates.

use super::estimate::SHARE;
use crate::parallel::long::tabulate_in;
use crate::vector::{dot, squared_distance};

/// A central composite design without its centre: the axes, and the corners of a fractional
/// factorial in which no two-way interactions coincide (Sanchez and Sanchez 2005).
pub fn central_composite(size: usize) -> Vec<Vec<f64>> {
    let radius = radius(size);
    let (mut walsh, mut pairs) = (Vec::new(), vec![0usize]);
    for candidate in 1usize.. {
        if walsh.len() == size {
            break;
        }
        if walsh.iter().chain([&0]).all(|index| !pairs.contains(&(index ^ candidate))) {
            pairs.extend(walsh.iter().chain([&0]).map(|index| index ^ candidate));
            walsh.push(candidate);
        }
    }
    let on_axis =
        |k: usize| (0..size).map(|axis| f64::from(axis == k / 2) * radius * [1.0, -1.0][k % 2]).collect();
    corners(&walsh).chain((0..2 * size).map(on_axis)).collect()
}

/// The fewest corners that have a normal's first three moments. Two-way interactions coincide in their values,
/// but gradients tell those apart.
pub fn folded(size: usize) -> Vec<Vec<f64>> {
    corners(&(0..size).map(|k| 2 * k + 1).collect::<Vec<_>>()).collect()
}

fn radius(size: usize) -> f64 {
    (size as f64 + 2.0).sqrt()
}

/// A fractional factorial whose columns are the Walsh functions of these increasing indices.
fn corners(walsh: &[usize]) -> impl Iterator<Item = Vec<f64>> + '_ {
    let side = radius(walsh.len()) / (walsh.len() as f64).sqrt();
    (0..(walsh.last().unwrap_or(&0) + 1).next_power_of_two()).map(move |run| {
        walsh.iter().map(|index| if (index & run).count_ones() % 2 == 0 { side } else { -side }).collect()
    })
}

/// A lattice within the ball that holds about 99.9% of the mass.
pub fn grid(size: usize) -> Vec<Vec<f64>> {
    let (step, radius) = (0.5 + 0.25 * size as f64, 3.0 + 0.3 * size as f64);
    let reach = (radius / step) as i32;
    (0..size).fold(vec![Vec::new()], |points, _| {
        let extend =
            |point: Vec<f64>| (-reach..=reach).map(move |k| [&point[..], &[step * f64::from(k)]].concat());
        points.into_iter().flat_map(extend).filter(|point| dot(point, point) <= radius * radius).collect()
    })
}

/// The `count` candidates, each with the log density there, that are farthest from those `taken` and
/// from each other, for the mass that they stand for.
pub fn gaps(candidates: &[(Vec<f64>, f64)], taken: &[Vec<f64>], count: usize) -> Vec<Vec<f64>> {
    let nearest =
        |z: &[f64]| taken.iter().map(|other| squared_distance(z, other)).fold(f64::INFINITY, f64::min);
    let mut distances = tabulate_in(candidates.len(), SHARE, |k| nearest(&candidates[k].0));
    let importance: Vec<f64> = candidates
        .iter()
        .map(|(z, log_density)| (log_density / (2.0 + 2.0 * z.len() as f64)).exp())
        .collect();
    let pick = || {
        let best = (0..candidates.len())
            .max_by(|&a, &b| (distances[a] * importance[a]).total_cmp(&(distances[b] * importance[b])))?;
        for (distance, (z, _)) in distances.iter_mut().zip(candidates) {
            *distance = distance.min(squared_distance(z, &candidates[best].0));
        }
        Some(candidates[best].0.clone())
    };
    std::iter::from_fn(pick).take(count).collect()
}
