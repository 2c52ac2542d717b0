//! A design's rows as the task has them.

use std::borrow::Cow;
use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;

use crate::parallel::{for_each, take, LIGHT};
use crate::{Error, Result, Value};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct GivenEntry {
    pub node: u32,
    /// Zero for a plain entry, else one more than the scale's number.
    pub scale: u32,
    pub value: f64,
}

pub struct GivenRows<'a> {
    pub len: usize,
    pub width: usize,
    /// For each scale, the hyperparameters whose product it is.
    pub scales: Vec<Vec<u32>>,
    /// The nodes of the sparse piece that has the most.
    pub widest: Range<u32>,
    dense: Cow<'a, [f64]>,
    starts: Vec<usize>,
    entries: Vec<GivenEntry>,
}

impl<'a> GivenRows<'a> {
    pub fn read(design: &'a Value, nodes: usize, hypers: usize) -> Result<Self> {
        let len = design.count("rows")?;
        let dense = design.numbers("dense")?;
        let width = dense.len() / len.max(1);
        if width * len != dense.len() || width > nodes {
            return Err(Error::Malformed("the dense columns do not fit the design".into()));
        }
        let offset = |piece: &Value, name| if piece.has(name) { piece.count(name) } else { Ok(0) };
        // Shifted by one more than usual, so that filling leaves each row's start in place.
        let (mut starts, mut pieces) = (vec![0; len + 2], Vec::new());
        for piece in design.items("sparse")? {
            let first = offset(piece, "row_offset")?;
            let rows = piece.indices("i", len.saturating_sub(first))?;
            rows.iter().for_each(|&row| starts[first + row as usize + 2] += 1);
            pieces.push((piece, first, rows));
        }
        (2..len + 2).for_each(|row| starts[row] += starts[row - 1]);

        let mut entries = vec![GivenEntry::default(); starts[len + 1]];
        let (mut scales, mut widest) = (Vec::new(), 0..0);
        for (piece, first_row, rows) in pieces {
            let first = offset(piece, "node_offset")?;
            let columns = piece.indices("j", nodes.saturating_sub(first))?;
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
        Ok(Self { len, width, scales, widest, dense, starts, entries })
    }

    #[inline]
    pub fn dense(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        (0..self.width).map(move |column| self.dense[column * self.len + row])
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
        self.dense(row).for_each(|value| hasher.write_u64(bits(value)));
        for entry in self.sparse(row) {
            hasher.write_u32(entry.node);
            hasher.write_u64(bits(entry.value) ^ u64::from(entry.scale));
        }
        hasher.finish()
    }

    pub fn are_equal(&self, a: usize, b: usize) -> bool {
        self.dense(a).eq(self.dense(b)) && self.sparse(a).eq(self.sparse(b))
    }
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
