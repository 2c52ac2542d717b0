//! The pattern of H = Q + A'WA, with the maps that assemble it and read its inverse.

use std::ops::Range;

use faer::{Accum, Mat};

use super::tiles::Tiles;
use super::unroll::{known, with_slots, with_width};
use super::{Design, Predictor};
use crate::latent::LatentField;
use crate::parallel::{for_each, long, take, Scatter, CHUNK};
use crate::sparse::{product, view, Pattern};
use crate::vector::{add_scaled, dot};
use crate::{Error, Result};

pub struct Layout {
    pub pattern: Pattern,
    width: usize,
    /// Where the sites have tiles, they have no pairs.
    tiles: Option<Tiles>,
    /// The position of each pair (s, t <= s) of each row's sparse slots.
    pairs: Vec<u32>,
    /// Where the pairs of every `CHUNK`th row start.
    chunk_pairs: Vec<usize>,
    to_pattern: Scatter,
    /// About how many products A'WA takes.
    pub(super) gram_work: usize,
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

fn chunk_rows(chunk: usize, len: usize) -> Range<usize> {
    chunk * CHUNK..len.min((chunk + 1) * CHUNK)
}

/// The number of pairs (s, t <= s) of so many slots.
#[inline(always)]
pub(super) fn triangle(slots: usize) -> usize {
    slots * (slots + 1) / 2
}

/// The pairs of a row's sparse nodes.
fn row_pairs(design: &Design, row: usize) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
    let nodes = &design.nodes[design.slots(row)];
    (0..nodes.len()).flat_map(move |s| nodes[..=s].iter().map(move |&other| (nodes[s], other)))
}

fn count_pairs(design: &Design, rows: Range<usize>) -> usize {
    rows.map(|row| triangle(design.slots(row).len())).sum()
}

/// The rows that have pairs: those after the tiled ones.
fn paired(design: &Design, tiles: &Option<Tiles>, rows: Range<usize>) -> Range<usize> {
    rows.start.max(if tiles.is_some() { design.sites } else { 0 }).min(rows.end)..rows.end
}

impl Layout {
    /// The pattern of H, unless it would be too large, and the sites' tiles if they are to have any.
    pub fn find_pattern(
        design: &Design,
        field: &LatentField,
        max_bytes: usize,
    ) -> Result<(Pattern, Option<Tiles>)> {
        let tiles = Tiles::new(design, field.size, count_pairs(design, 0..design.sites));
        let rows = paired(design, &tiles, 0..design.len());
        let entries = count_pairs(design, rows.clone()) + field.size * design.width + field.entries.len();
        if 12 * entries > max_bytes || entries > u32::MAX as usize {
            let widest = (0..design.len()).max_by_key(|&row| design.slots(row).len());
            let node = widest.and_then(|row| design.slots(row).last()).map_or(0, |slot| design.nodes[slot]);
            return Err(Error::TooLarge { bytes: 12 * entries, node: node as usize });
        }
        let prior = field.entries.iter().map(|entry| (entry.row, entry.column));
        let tiled = tiles.as_ref().map(Tiles::joined).unwrap_or_default();
        let joining = rows.filter(|&row| design.slots(row).len() > 1);
        let observed = joining.flat_map(|row| row_pairs(design, row)).chain(tiled.iter().copied());
        Ok((Pattern::with_dense_columns(field.size, design.width, prior.chain(observed)), tiles))
    }

    pub fn new(design: &Design, pattern: Pattern, mut tiles: Option<Tiles>) -> Self {
        tiles.iter_mut().for_each(|tiles| tiles.locate(&pattern));
        let rows_of = |chunk: usize| paired(design, &tiles, chunk_rows(chunk, design.len()));
        let (width, mut chunk_pairs) = (design.width, vec![0]);
        for chunk in 0..design.len().div_ceil(CHUNK) {
            chunk_pairs.push(chunk_pairs[chunk] + count_pairs(design, rows_of(chunk)));
        }
        let mut pairs = vec![0; chunk_pairs[chunk_pairs.len() - 1]];
        let mut rest = pairs.as_mut_slice();
        let jobs = chunk_pairs.windows(2).map(|ends| take(&mut rest, ends[1] - ends[0])).enumerate();
        for_each(jobs, |(chunk, pairs)| {
            let mut pairs = pairs.iter_mut();
            rows_of(chunk).flat_map(|row| row_pairs(design, row)).for_each(|(i, j)| {
                let position = pattern.position(i as usize, j as usize).unwrap_or_default();
                pairs.next().into_iter().for_each(|pair| *pair = position as u32);
            });
        });
        let gram_work =
            (design.sites * width.min(6) + design.nodes.len()) * width + count_pairs(design, 0..design.sites);
        let to_pattern = Scatter::new(
            paired(design, &tiles, 0..design.sites).len(),
            pattern.len(),
            gram_work,
            |sites, marks| {
                marks.add_range(0..pattern.start(width));
                for &node in &design.nodes[design.slots_of(&sites)] {
                    marks.add_range(pattern.start(node as usize)..pattern.start(node as usize) + width);
                }
                let chunk = sites.start / CHUNK;
                pairs[chunk_pairs[chunk]..chunk_pairs[chunk + 1]]
                    .iter()
                    .for_each(|&pair| marks.add(pair as usize));
            },
        );
        Self { pattern, width, tiles, pairs, chunk_pairs, to_pattern, gram_work }
    }

    /// An entry of a symmetric matrix given on the pattern, or zero outside it.
    #[inline]
    pub fn entry(&self, values: &[f64], i: usize, j: usize) -> f64 {
        if i.min(j) < self.width {
            return values[self.pattern.start(i.max(j)) + i.min(j)];
        }
        self.pattern.position(i, j).map_or(0.0, |position| values[position])
    }

    /// Adds A'WA to a matrix on the pattern, for the sites' precisions.
    pub fn add_gram(&self, predictor: &Predictor, precisions: &[f64], values: &mut [f64]) {
        if let Some(tiles) = &self.tiles {
            return tiles.add_gram(precisions, values);
        }
        self.to_pattern.add_to(values, |sites, values| {
            for chunk in sites.start / CHUNK..sites.end.div_ceil(CHUNK) {
                let precisions = &precisions[chunk_rows(chunk, sites.end)];
                with_width!(self.width, self.add_chunk(predictor, precisions, chunk, values));
            }
        });
    }

    fn add_chunk<const WIDTH: usize>(
        &self,
        predictor: &Predictor,
        precisions: &[f64],
        chunk: usize,
        sums: &mut [f64],
    ) {
        let (width, design) = (known::<WIDTH>(self.width), predictor.design);
        let dense = &design.dense[chunk * CHUNK * width..][..precisions.len() * width];
        add_dense_gram::<WIDTH>(dense, width, precisions, sums);
        let mut pairs = &self.pairs[self.chunk_pairs[chunk]..];
        for (k, &precision) in precisions.iter().enumerate() {
            let dense = &dense[k * width..][..width];
            with_slots!(slots = design.slots(chunk * CHUNK + k), {
                let (nodes, values) = (&design.nodes[slots.clone()], &predictor.values[slots]);
                let own;
                (own, pairs) = pairs.split_at(triangle(nodes.len()));
                for s in 0..nodes.len() {
                    let weighted = precision * values[s];
                    add_scaled(&mut sums[self.pattern.start(nodes[s] as usize)..][..width], weighted, dense);
                    (0..s + 1).for_each(|t| sums[own[triangle(s) + t] as usize] += weighted * values[t]);
                }
            });
        }
    }

    /// The rows' variances and covariances, from Sigma on the pattern.
    pub fn covariance(&self, predictor: &Predictor, selected: Vec<f64>) -> Covariance {
        let (width, design) = (self.width, predictor.design);
        let square: Vec<f64> =
            (0..width * width).map(|k| self.entry(&selected, k / width, k % width)).collect();
        let (mut rows, mut slots) = (long::zeros(design.len()), long::zeros(design.nodes.len()));
        let (mut later_rows, mut later_slots) = (rows.as_mut_slice(), slots.as_mut_slice());
        let mut split = |rows: &Range<usize>| {
            (take(&mut later_rows, rows.len()), take(&mut later_slots, design.slots_of(rows).len()))
        };
        if let Some(tiles) = &self.tiles {
            let (rows, slots) = split(&(0..design.sites));
            tiles.fill_covariance(&selected, rows, slots);
        }
        let jobs = (0..design.len().div_ceil(CHUNK)).map(|chunk| {
            let rows = paired(design, &self.tiles, chunk_rows(chunk, design.len()));
            (rows.start, split(&rows))
        });
        for_each(jobs, |(first, (rows, slots))| {
            with_width!(width, self.fill_covariance(predictor, (&square, &selected), first, rows, slots));
        });
        Covariance { selected, rows, slots }
    }

    fn fill_covariance<const WIDTH: usize>(
        &self,
        predictor: &Predictor,
        (square, selected): (&[f64], &[f64]),
        first: usize,
        variances: &mut [f64],
        mut covariances: &mut [f64],
    ) {
        let (width, design) = (known::<WIDTH>(self.width), predictor.design);
        let dense = &design.dense[first * width..][..variances.len() * width];
        fill_dense_variances::<WIDTH>(dense, width, square, variances);
        let mut pairs = &self.pairs[self.chunk_pairs[first / CHUNK]..];
        for (k, variance) in variances.iter_mut().enumerate() {
            let dense = &dense[k * width..][..width];
            with_slots!(slots = design.slots(first + k), {
                let (nodes, values) = (&design.nodes[slots.clone()], &predictor.values[slots]);
                let (own, mut sum);
                ((own, pairs), sum) = (pairs.split_at(triangle(nodes.len())), *variance);
                let with_row = take(&mut covariances, nodes.len());
                for s in 0..nodes.len() {
                    let (own, value) = (&own[triangle(s)..][..s + 1], values[s]);
                    let mut before = dot(&selected[self.pattern.start(nodes[s] as usize)..][..width], dense);
                    for ((&pair, other), with_row) in own.iter().zip(values).zip(&mut with_row[..s]) {
                        let covariance = selected[pair as usize];
                        before += covariance * other;
                        *with_row += covariance * value;
                    }
                    with_row[s] = before + selected[own[s] as usize] * value;
                    sum += value * (before + with_row[s]);
                }
                *variance = sum.max(0.0);
            });
        }
    }
}

/// Adds the lower triangle of X'WX, by row, for the rows X of `dense`.
#[inline(always)]
fn add_dense_gram<const WIDTH: usize>(dense: &[f64], width: usize, precisions: &[f64], sums: &mut [f64]) {
    let lower = (0..width).flat_map(|a| (0..=a).map(move |b| (a, b))).zip(sums);
    if WIDTH == 0 {
        let rows = view(dense, width, precisions.len());
        let weighted = Mat::from_fn(width, precisions.len(), |a, k| precisions[k] * rows[(a, k)]);
        let mut square = Mat::zeros(width, width);
        product(square.as_mut(), Accum::Replace, 1.0, weighted.as_ref(), rows.transpose());
        return lower.for_each(|(at, sum)| *sum += square[at]);
    }
    let mut square = [[0.0; WIDTH]; WIDTH];
    for (row, precision) in dense.chunks_exact(WIDTH).zip(precisions) {
        square.iter_mut().zip(row).for_each(|(sums, value)| add_scaled(sums, precision * value, row));
    }
    lower.for_each(|((a, b), sum)| *sum += square[a][b]);
}

/// x' `square` x for each row x of `dense`.
#[inline(always)]
fn fill_dense_variances<const WIDTH: usize>(
    dense: &[f64],
    width: usize,
    square: &[f64],
    variances: &mut [f64],
) {
    let rows = variances.iter_mut().zip(dense.chunks_exact(width.max(1)));
    if WIDTH == 0 {
        let mut products = Mat::zeros(width, dense.len() / width.max(1));
        let given = view(dense, width, products.ncols());
        product(products.as_mut(), Accum::Replace, 1.0, view(square, width, width), given);
        return rows
            .enumerate()
            .for_each(|(k, (variance, row))| *variance = dot(products.col_as_slice(k), row));
    }
    for (variance, row) in rows {
        let mut times_row = [0.0; WIDTH];
        (0..WIDTH).for_each(|a| add_scaled(&mut times_row, row[a], &square[a * WIDTH..][..WIDTH]));
        *variance = dot(&times_row, row);
    }
}
