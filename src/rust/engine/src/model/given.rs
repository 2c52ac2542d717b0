//! A design's rows as the task has them.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;

use crate::parallel::{for_each, for_each_chunk, join, long, take, CHUNK, LIGHT};
use crate::vector::add_scaled;
use crate::{Error, Result, Value};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct GivenEntry {
    pub node: u32,
    /// Zero for a plain entry, else one more than the scale's number.
    pub scale: u32,
    pub value: f64,
}

pub struct GivenRows {
    pub len: usize,
    pub width: usize,
    /// For each scale, the hyperparameters whose product it is.
    pub scales: Vec<Vec<u32>>,
    /// The nodes of the sparse piece that has the most.
    pub widest: Range<u32>,
    /// The dense columns, row after row.
    dense: Vec<f64>,
    starts: Vec<usize>,
    entries: Vec<GivenEntry>,
}

impl GivenRows {
    pub fn read(design: &Value, nodes: usize, hypers: usize) -> Result<Self> {
        let (len, width) = (design.count("rows")?, design.count("width")?);
        if width > nodes {
            return Err(Error::Malformed("the dense columns do not fit the design".into()));
        }
        let (rows, dense) =
            join(|| Self::read_sparse(design, len, width..nodes, hypers), || read_dense(design, len, width));
        Ok(Self { dense: dense?, ..rows? })
    }

    /// The rows without their dense columns. Sparse entries must lie among `nodes`.
    fn read_sparse(design: &Value, len: usize, nodes: Range<usize>, hypers: usize) -> Result<Self> {
        let width = nodes.start;
        // Shifted by one more than usual, so that filling leaves each row's start in place.
        let (mut starts, mut pieces) = (vec![0; len + 2], Vec::new());
        for piece in design.items("sparse")? {
            let first = piece.count("row_offset")?;
            let rows = piece.indices("i", len.saturating_sub(first))?;
            rows.iter().for_each(|&row| starts[first + row as usize + 2] += 1);
            pieces.push((piece, first, rows));
        }
        (2..len + 2).for_each(|row| starts[row] += starts[row - 1]);

        let mut entries = vec![GivenEntry::default(); starts[len + 1]];
        let (mut scales, mut widest) = (Vec::new(), 0..0);
        for (piece, first_row, rows) in pieces {
            let first = piece.count("node_offset")?;
            let columns = piece.indices("j", nodes.end.saturating_sub(first))?;
            let values = piece.numbers_of_len("x", columns.len())?;
            let (least, end) = columns.iter().fold((u32::MAX, 0), |(a, b), &j| (a.min(j), b.max(j + 1)));
            if rows.len() != columns.len() || first + (least as usize) < width {
                return Err(Error::Malformed("a sparse piece does not fit the design".into()));
            }
            if end as usize > widest.len() {
                widest = first as u32..first as u32 + end;
            }
            let product = piece.indices("scale", hypers)?;
            let scale = if product.is_empty() { 0 } else { scales.len() as u32 + 1 };
            scales.extend((scale > 0).then_some(product));
            for ((row, column), &value) in rows.into_iter().zip(columns).zip(values.iter()) {
                let next = &mut starts[first_row + row as usize + 1];
                entries[*next] = GivenEntry { node: first as u32 + column, scale, value };
                *next += 1;
            }
        }
        starts.pop();
        sort_rows(&starts, &mut entries);
        Ok(Self { len, width, scales, widest, dense: Vec::new(), starts, entries })
    }

    #[inline]
    pub fn dense(&self, row: usize) -> &[f64] {
        &self.dense[row * self.width..][..self.width]
    }

    /// In the order of their nodes.
    #[inline]
    pub fn sparse(&self, row: usize) -> impl Iterator<Item = &GivenEntry> {
        self.entries[self.starts[row]..self.starts[row + 1]].iter().filter(|entry| entry.value != 0.0)
    }

    pub fn hash(&self, row: usize) -> u64 {
        let mut hasher = FxHasher::default();
        // Round numbers differ in their high bits alone, which this hasher would not spread.
        let bits = |value: f64| value.to_bits() ^ (value.to_bits() >> 32);
        self.dense(row).iter().for_each(|&value| hasher.write_u64(bits(value)));
        for entry in self.sparse(row) {
            hasher.write_u32(entry.node);
            hasher.write_u64(bits(entry.value) ^ u64::from(entry.scale));
        }
        hasher.finish()
    }

    pub fn are_equal(&self, a: usize, b: usize) -> bool {
        self.dense(a) == self.dense(b) && self.sparse(a).eq(self.sparse(b))
    }
}

/// Each dense piece is its matrix `x` times its `transform`. Plain loops give equal rows equal bits.
fn read_dense(design: &Value, len: usize, width: usize) -> Result<Vec<f64>> {
    let mut dense = long::zeros(len * width);
    for piece in design.items("dense")? {
        let (x, transform) = (piece.numbers("x")?, piece.numbers("transform")?);
        let (first, columns) = (piece.count("row_offset")?, transform.len() / width.max(1));
        let height = x.len() / columns.max(1);
        if columns * width != transform.len() || height * columns != x.len() || first + height > len {
            return Err(Error::Malformed("a dense piece does not fit the design".into()));
        }
        let by_row: Vec<f64> =
            (0..transform.len()).map(|k| transform[k % width * columns + k / width]).collect();
        for_each_chunk(&mut dense[first * width..][..height * width], CHUNK * width.max(1), |start, part| {
            for (out, row) in part.chunks_exact_mut(width).zip(start / width..) {
                for (column, factors) in by_row.chunks_exact(width).enumerate() {
                    if x[column * height + row] != 0.0 {
                        add_scaled(out, x[column * height + row], factors);
                    }
                }
            }
        });
    }
    Ok(dense)
}

fn sort_rows(starts: &[usize], mut entries: &mut [GivenEntry]) {
    let jobs = (0..starts.len() - 1).step_by(LIGHT).map(|first| {
        let starts = &starts[first..starts.len().min(first + LIGHT + 1)];
        (starts, take(&mut entries, starts[starts.len() - 1] - starts[0]))
    });
    for_each(jobs, |(starts, mut entries)| {
        for ends in starts.windows(2) {
            take(&mut entries, ends[1] - ends[0]).sort_by_key(|entry| (entry.node, entry.scale));
        }
    });
}
