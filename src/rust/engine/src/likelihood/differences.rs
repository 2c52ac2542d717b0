//! Three derivatives by central differences, for functions that can only be evaluated.

use super::batch::{finite_or, OVERFLOWED};
use crate::Result;

/// A stencil has the points x − 3h, ..., x + 3h.
pub const POINTS: usize = 7;
const MOST_REFINEMENTS: usize = 8;

/// Where and how finely to difference: an index for the function's use, a point, and a step.
#[derive(Clone, Copy)]
pub struct Stencil {
    pub row: u32,
    pub x: f64,
    pub step: f64,
}

/// Many functions at once: the one of each row, at the matching point.
pub type Functions<'a> = &'a dyn Fn(&[u32], &[f64]) -> Result<Vec<f64>>;

/// The value and three derivatives on each stencil, and whether its step was fine enough.
pub fn differentiate(f: Functions, stencils: &[Stencil]) -> Result<Vec<([f64; 4], bool)>> {
    let rows: Vec<u32> = stencils.iter().flat_map(|stencil| [stencil.row; POINTS]).collect();
    let points = |&Stencil { x, step, .. }| (-3..=3).map(move |k| x + step * f64::from(k));
    let values = f(&rows, &stencils.iter().flat_map(points).collect::<Vec<_>>())?;
    Ok(values
        .chunks(POINTS)
        .zip(stencils)
        .map(|(values, stencil)| from_values(values, stencil.step))
        .collect())
}

fn from_values(f: &[f64], step: f64) -> ([f64; 4], bool) {
    let odd = |weights: [f64; 3]| (1..4).map(|k| weights[k - 1] * (f[3 + k] - f[3 - k])).sum::<f64>();
    let even =
        |weights: [f64; 3]| (1..4).map(|k| weights[k - 1] * (f[3 + k] + f[3 - k] - 2.0 * f[3])).sum::<f64>();
    let first = odd([45.0, -9.0, 1.0]) / 60.0;
    let second = even([270.0, -27.0, 2.0]) / 180.0;
    let third = odd([-13.0, 8.0, -1.0]) / 8.0;
    // The sixth difference bounds the truncation error, unless it is itself mere rounding.
    let tolerance = 1e-7 * (first.abs() + second.abs()) + 1e-13 * (1.0 + f[3].abs());
    let sixth = even([15.0, -6.0, 1.0]).abs();
    let derivatives = [f[3], first / step, second / step.powi(2), third / step.powi(3)];
    (finite_or(derivatives, OVERFLOWED), !f[3].is_finite() || (sixth.is_finite() && sixth <= tolerance))
}

/// Differentiates with steps that shrink, each by itself, until they are fine enough.
pub fn refine(f: Functions, stencils: &mut [Stencil]) -> Result<Vec<[f64; 4]>> {
    let mut derivatives = vec![OVERFLOWED; stencils.len()];
    let mut pending: Vec<usize> = (0..stencils.len()).collect();
    for round in 0..=MOST_REFINEMENTS {
        let results = differentiate(f, &pending.iter().map(|&k| stencils[k]).collect::<Vec<_>>())?;
        let mut coarse = Vec::new();
        for (k, (result, is_fine)) in pending.into_iter().zip(results) {
            derivatives[k] = result;
            if !is_fine && round < MOST_REFINEMENTS {
                stencils[k].step /= 3.0;
                coarse.push(k);
            }
        }
        pending = coarse;
    }
    Ok(derivatives)
}
