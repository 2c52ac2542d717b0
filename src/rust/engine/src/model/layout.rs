//! The pattern of H = Q + A'WA, with the maps that assemble it and read its inverse.

use rayon::prelude::*;

use super::{Design, Predictor};
use crate::latent::LatentField;
use crate::parallel::{scatter_sum, CHUNK};
use crate::sparse::Pattern;
use crate::vector::{add_scaled, dot};
use crate::{Error, Result};

/// Row loops work on a *packed* matrix: the dense columns node by node, so that one node's entries
/// are adjacent, and then the rest as in the pattern.
pub struct Layout {
    pub pattern: Pattern,
    /// The position in the pattern of each entry of Q.
    pub prior_positions: Vec<u32>,
    width: usize,
    /// Where the pattern's dense columns end.
    dense_end: usize,
    /// The packed position of each pair (s, t <= s) of each row's sparse slots.
    pairs: Vec<u32>,
    /// Where the pairs of every `CHUNK`th row start.
    chunk_pairs: Vec<usize>,
}

/// What the selected inverse tells about the targets.
#[derive(Default)]
pub struct Covariance {
    /// Sigma on the pattern.
    pub selected: Vec<f64>,
    /// The variance of each distinct row.
    pub rows: Vec<f64>,
    /// For each sparse slot, the covariance of its node with its row.
    pub slots: Vec<f64>,
}

/// Calls a kernel with the dense width as a constant where it is small, so that its loops unroll.
macro_rules! with_width {
    ($width:expr, $self:ident.$kernel:ident($($argument:expr),*)) => {
        with_width!($width, $self.$kernel($($argument),*), 0 1 2 3 4 5 6)
    };
    ($width:expr, $self:ident.$kernel:ident $arguments:tt, $($small:literal)*) => {
        match $width {
            $($small => $self.$kernel::<$small>$arguments,)*
            _ => $self.$kernel::<{ usize::MAX }>$arguments,
        }
    };
}

impl Layout {
    pub fn new(design: &Design, field: &LatentField, max_bytes: usize) -> Result<Self> {
        let (size, width) = (field.size, design.width);
        let pair_count = |row| design.slots(row).len() * (design.slots(row).len() + 1) / 2;
        let mut chunk_pairs = vec![0];
        for first in (0..design.len()).step_by(CHUNK) {
            let pairs: usize = (first..design.len().min(first + CHUNK)).map(pair_count).sum();
            chunk_pairs.push(chunk_pairs[chunk_pairs.len() - 1] + pairs);
        }
        let entries = chunk_pairs[chunk_pairs.len() - 1] + size * width + field.entries.len();
        if 12 * entries > max_bytes || entries > u32::MAX as usize {
            let widest = (0..design.len()).max_by_key(|&row| design.slots(row).len());
            let node = widest.and_then(|row| design.slots(row).last()).map_or(0, |slot| design.nodes[slot]);
            return Err(Error::TooLarge { bytes: 12 * entries, node: node as usize });
        }

        let row_pairs = |row: usize| {
            let nodes = &design.nodes[design.slots(row)];
            (0..nodes.len()).flat_map(move |s| nodes[..=s].iter().map(move |&other| (nodes[s], other)))
        };
        let dense = (0..width as u32).flat_map(|column| (column..size as u32).map(move |row| (row, column)));
        let prior = field.entries.iter().map(|entry| (entry.row, entry.column));
        let observed = (0..design.len()).flat_map(row_pairs).filter(|pair| pair.0 != pair.1);
        let pattern = Pattern::from_pairs(size, dense.chain(prior.clone()).chain(observed));

        let position = |(i, j): (u32, u32)| pattern.position(i as usize, j as usize).unwrap_or_default();
        let dense_end = width.checked_sub(1).map_or(0, |last| pattern.column(last).end);
        let packed = |pair| (position(pair) + size * width - dense_end) as u32;
        let rows = (0..design.len()).into_par_iter().with_min_len(CHUNK);
        Ok(Self {
            pairs: rows.flat_map_iter(|row| row_pairs(row).map(packed)).collect(),
            prior_positions: prior.map(|pair| position(pair) as u32).collect(),
            pattern,
            width,
            dense_end,
            chunk_pairs,
        })
    }

    /// An entry of a symmetric matrix given on the pattern, or zero outside it.
    #[inline]
    pub fn entry(&self, values: &[f64], i: usize, j: usize) -> f64 {
        let (row, column) = (i.max(j), i.min(j));
        if column < self.width || row == column {
            return values[self.pattern.column(column).start + row - column];
        }
        self.pattern.position(row, column).map_or(0.0, |position| values[position])
    }

    /// A'WA on the pattern, for the sites' precisions.
    pub fn gram(&self, predictor: &Predictor, precisions: &[f64]) -> Vec<f64> {
        let (size, width) = (self.pattern.size(), self.width);
        let packed_len = self.pattern.len() + size * width - self.dense_end;
        let work = precisions.len() * width * width + predictor.values.len() * width + 2 * self.pairs.len();
        let mut packed = scatter_sum(precisions.len().div_ceil(CHUNK), packed_len, work, |chunks, packed| {
            for chunk in chunks {
                with_width!(width, self.add_gram(predictor, precisions, chunk, packed));
            }
        });
        let dense = (0..width).flat_map(|column| (column..size).map(move |row| row * width + column));
        let dense: Vec<f64> = dense.map(|position| packed[position]).collect();
        packed.splice(..size * width, dense);
        packed
    }

    fn add_gram<const WIDTH: usize>(
        &self,
        predictor: &Predictor,
        precisions: &[f64],
        chunk: usize,
        packed: &mut [f64],
    ) {
        let width = if WIDTH == usize::MAX { self.width } else { WIDTH };
        let mut pairs = self.pairs[self.chunk_pairs[chunk]..].iter();
        for (row, &precision) in precisions.iter().enumerate().skip(chunk * CHUNK).take(CHUNK) {
            let dense = &predictor.design.dense[row * width..][..width];
            for (a, &value) in dense.iter().enumerate() {
                let used = if WIDTH == usize::MAX { a + 1 } else { width };
                add_scaled(&mut packed[a * width..][..used], precision * value, dense);
            }
            let values = &predictor.values[predictor.design.slots(row)];
            for (s, (node, value)) in predictor.sparse(row).enumerate() {
                add_scaled(&mut packed[node * width..][..width], precision * value, dense);
                for (other, &pair) in values[..=s].iter().zip(&mut pairs) {
                    packed[pair as usize] += precision * value * other;
                }
            }
        }
    }

    /// The rows' variances and covariances, from Sigma on the pattern.
    pub fn covariance(&self, predictor: &Predictor, selected: Vec<f64>) -> Covariance {
        let (size, width, design) = (self.pattern.size(), self.width, predictor.design);
        let mut dense = vec![0.0; size * width];
        for column in 0..width {
            for (row, &value) in (column..size).zip(&selected[self.pattern.column(column)]) {
                dense[row * width + column] = value;
                if row < width {
                    dense[column * width + row] = value;
                }
            }
        }
        let (mut rows, mut slots) = (vec![0.0; design.len()], vec![0.0; design.nodes.len()]);
        let mut rest = slots.as_mut_slice();
        let chunks: Vec<_> = (rows.chunks_mut(CHUNK).enumerate())
            .map(|(chunk, rows)| {
                let len = design.slots_of(&(chunk * CHUNK..chunk * CHUNK + rows.len())).len();
                let (slots, later) = std::mem::take(&mut rest).split_at_mut(len);
                rest = later;
                (chunk, rows, slots)
            })
            .collect();
        chunks.into_par_iter().for_each(|(chunk, rows, slots)| {
            with_width!(width, self.fill_covariance(predictor, (&dense, &selected), chunk, rows, slots));
        });
        Covariance { selected, rows, slots }
    }

    fn fill_covariance<const WIDTH: usize>(
        &self,
        predictor: &Predictor,
        (packed, selected): (&[f64], &[f64]),
        chunk: usize,
        variances: &mut [f64],
        mut slots: &mut [f64],
    ) {
        let width = if WIDTH == usize::MAX { self.width } else { WIDTH };
        let shift = packed.len() - self.dense_end;
        let mut pairs = self.pairs[self.chunk_pairs[chunk]..].iter();
        for (row, variance) in (chunk * CHUNK..).zip(variances) {
            let dense = &predictor.design.dense[row * width..][..width];
            let with_dense = |node: usize| dot(&packed[node * width..][..width], dense);
            let values = &predictor.values[predictor.design.slots(row)];
            let (own, later) = std::mem::take(&mut slots).split_at_mut(values.len());
            slots = later;
            let mut sum: f64 = dense.iter().enumerate().map(|(a, value)| value * with_dense(a)).sum();
            for (s, (node, value)) in predictor.sparse(row).enumerate() {
                own[s] = with_dense(node);
                sum += value * own[s];
                for (t, &pair) in (0..=s).zip(&mut pairs) {
                    let entry = selected[pair as usize - shift];
                    own[s] += entry * values[t];
                    own[t] += if t < s { entry * value } else { 0.0 };
                }
            }
            *variance = (sum + dot(own, values)).max(0.0);
        }
    }
}
