//! The design matrix A at given hyperparameters, and products with it.

use std::borrow::Cow;
use std::ops::Range;

use super::unroll::{known, with_slots, with_width};
use super::Design;
use crate::parallel::{long, CHUNK};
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
        with_width!(self.design.width, self.times_with(x, rows))
    }

    fn times_with<const WIDTH: usize>(&self, x: &[f64], rows: usize) -> Vec<f64> {
        let Design { width, dense, nodes, .. } = self.design;
        let (dense, nodes, values) = (&dense[..], &nodes[..], &self.values[..]);
        long::tabulate_in(rows, CHUNK, move |row| {
            let width = known::<WIDTH>(*width);
            let fixed = dot(&dense[row * width..][..width], &x[..width]);
            with_slots!(slots = self.design.slots(row), {
                let entries = nodes[slots.clone()].iter().zip(&values[slots]);
                entries.fold(fixed, |sum, (&node, value)| sum + value * x[node as usize])
            })
        })
    }

    /// Adds A' a over some rows to `sums`.
    pub fn add_transposed(&self, a: &[f64], rows: Range<usize>, sums: &mut [f64]) {
        with_width!(self.design.width, self.add_transposed_with(a, rows, sums));
    }

    fn add_transposed_with<const WIDTH: usize>(&self, a: &[f64], rows: Range<usize>, sums: &mut [f64]) {
        let (width, mut fixed) = (known::<WIDTH>(self.design.width), [0.0; WIDTH]);
        let (dense, nodes, values) = (&self.design.dense[..], &self.design.nodes[..], &self.values[..]);
        for (row, &a) in rows.clone().zip(&a[rows]) {
            add_scaled(if WIDTH == 0 { sums } else { &mut fixed }, a, &dense[row * width..][..width]);
            with_slots!(slots = self.design.slots(row), {
                let entries = nodes[slots.clone()].iter().zip(&values[slots]);
                entries.for_each(|(&node, value)| sums[node as usize] += a * value);
            });
        }
        add_scaled(sums, 1.0, &fixed);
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
