//! The design matrix A at given hyperparameters, and products with it.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::Design;
use crate::parallel::{scatter_sum, CHUNK};
use crate::vector::{add_scaled, dot};

pub struct Predictor<'a> {
    pub design: &'a Design,
    /// The value of each sparse slot.
    pub values: Cow<'a, [f64]>,
}

impl<'a> Predictor<'a> {
    pub fn new(design: &'a Design, hypers: &[f64]) -> Self {
        let product = |scale: &Vec<u32>| scale.iter().map(|&k| hypers[k as usize]).product();
        let scales: Vec<f64> = design.scales.iter().map(product).collect();
        let mut values = Cow::from(&design.values);
        for entry in &design.scaled {
            values.to_mut()[entry.slot as usize] += scales[entry.scale as usize] * entry.value;
        }
        Self { design, values }
    }

    /// A row's sparse entries.
    #[inline]
    pub fn sparse(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let slots = self.design.slots(row);
        let nodes = self.design.nodes[slots.clone()].iter();
        nodes.zip(&self.values[slots]).map(|(&node, &value)| (node as usize, value))
    }

    /// All of a row's entries.
    #[inline]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        self.design.dense_row(row).iter().copied().enumerate().chain(self.sparse(row))
    }

    /// The first `rows` elements of A x.
    pub fn times(&self, x: &[f64], rows: usize) -> Vec<f64> {
        let product = |row| {
            dot(self.design.dense_row(row), x)
                + self.sparse(row).map(|(node, value)| value * x[node]).sum::<f64>()
        };
        (0..rows).into_par_iter().with_min_len(2 * CHUNK).map(product).collect()
    }

    /// A' a over the first `a.len()` rows, for a field of `size` nodes.
    pub fn transposed_times(&self, a: &[f64], size: usize) -> Vec<f64> {
        let work = a.len() * self.design.width + self.values.len();
        scatter_sum(a.len(), size, work, |rows, sums| {
            for row in rows {
                add_scaled(sums, a[row], self.design.dense_row(row));
                self.sparse(row).for_each(|(node, value)| sums[node] += a[row] * value);
            }
        })
    }

    /// `out = A X` for some rows, where X and `out` hold `count` columns, row after row.
    #[inline(always)]
    pub fn times_many(&self, x: &[f64], count: usize, rows: Range<usize>, out: &mut [f64]) {
        for (row, out) in rows.zip(out.chunks_exact_mut(count)) {
            out.fill(0.0);
            for (node, value) in self.entries(row) {
                add_scaled(out, value, &x[node * count..][..count]);
            }
        }
    }

    /// Adds a target's coefficients to every `stride`th element of `out`.
    pub fn add_target(&self, target: usize, size: usize, out: &mut [f64], stride: usize) {
        match target.checked_sub(size) {
            None => out[target * stride] += 1.0,
            Some(row) => self.entries(row).for_each(|(node, value)| out[node * stride] += value),
        }
    }
}
