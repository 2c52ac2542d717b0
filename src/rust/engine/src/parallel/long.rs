//! Light arithmetic on vectors as long as the field or the data.

use std::ops::Range;

use rayon::prelude::*;

use super::{for_each_chunk, map_parts, LIGHT};
use crate::vector;

/// The values of `f` on `0..len`.
#[inline]
pub fn tabulate<T: Send>(len: usize, f: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    tabulate_in(len, LIGHT, f)
}

/// The same, where `chunk` values are a unit of work.
#[inline]
pub fn tabulate_in<T: Send>(len: usize, chunk: usize, f: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    if len < 2 * chunk || super::threads() == 1 {
        return (0..len).map(f).collect();
    }
    (0..len).into_par_iter().with_min_len(chunk / 2).map(f).collect()
}

pub fn zeros(len: usize) -> Vec<f64> {
    tabulate_in(len, 16 * LIGHT, |_| 0.0)
}

/// Calls `change` with each of `values` and its place.
#[inline]
pub fn update<T: Send>(values: &mut [T], change: impl Fn(usize, &mut T) + Sync) {
    for_each_chunk(values, LIGHT, |start, part| (start..).zip(part).for_each(|(k, value)| change(k, value)));
}

/// What `f` makes of each part of `0..len`, in order.
#[inline]
pub fn parts<T: Send>(len: usize, f: impl Fn(Range<usize>) -> T + Sync) -> impl Iterator<Item = T> {
    map_parts(len, LIGHT, f).into_iter()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let dot = |part: Range<usize>| {
        // Four sums at once, since each addition waits for the one before.
        let ((a, a_rest), (b, b_rest)) =
            (pulp::as_arrays::<4, f64>(&a[part.clone()]), pulp::as_arrays::<4, f64>(&b[part]));
        let add =
            |sums: [f64; 4], (a, b): (&[f64; 4], &[f64; 4])| std::array::from_fn(|k| sums[k] + a[k] * b[k]);
        a.iter().zip(b).fold([0.0; 4], add).iter().sum::<f64>() + vector::dot(a_rest, b_rest)
    };
    parts(a.len().min(b.len()), dot).sum()
}

/// `y += factor * x`
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    for_each_chunk(y, LIGHT, |start, part| vector::add_scaled(part, factor, &x[start..]));
}

/// `y + factor * x`
pub fn moved(y: &[f64], factor: f64, x: &[f64]) -> Vec<f64> {
    let x = &x[..y.len()];
    tabulate(y.len(), |k| y[k] + factor * x[k])
}

/// The largest absolute value; infinite if any is NaN.
pub fn largest(values: &[f64]) -> f64 {
    vector::largest(parts(values.len(), |part| vector::largest(values[part].iter().copied())))
}
