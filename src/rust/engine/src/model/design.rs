//! The distinct rows of the map from the latent field to the predictors.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use crate::parallel::{fill_chunks, CHUNK};
use crate::{Error, Monitor, Result, Value};

/// A sparse entry that is multiplied by a product of hyperparameters.
pub struct ScaledEntry {
    pub row: u32,
    pub slot: u32,
    pub scale: u32,
    pub value: f64,
}

/// Equal rows are merged, and those with observations come first.
pub struct Design {
    /// The number of leading nodes whose columns are stored densely.
    pub width: usize,
    /// The dense columns, row after row.
    pub dense: Vec<f64>,
    starts: Vec<usize>,
    /// The node of each sparse slot, increasing within a row.
    pub nodes: Vec<u32>,
    /// Each slot's value without its scaled entries.
    pub values: Vec<f64>,
    pub scaled: Vec<ScaledEntry>,
    /// For each scale, the hyperparameters whose product it is.
    pub scales: Vec<Vec<u32>>,
    /// The number of rows with observations.
    pub sites: usize,
    /// The distinct row that stands for each given one.
    pub distinct: Vec<u32>,
}

impl Design {
    pub fn read(
        design: &Value,
        observed: &[Vec<u32>],
        nodes: usize,
        hypers: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let given = GivenRows::read(design, nodes, hypers)?;
        monitor.check()?;
        let mut hashes = vec![0; given.len];
        fill_chunks(&mut hashes, CHUNK, |rows, hashes| {
            rows.zip(hashes).for_each(|(row, hash)| *hash = given.hash(row));
            Ok(())
        })?;

        let mut distinct = vec![u32::MAX; given.len];
        let mut kept: Vec<u32> = Vec::new();
        let mut seen = FxHashMap::with_capacity_and_hasher(given.len, Default::default());
        let mut visit = |row: usize| {
            if distinct[row] == u32::MAX {
                let next = kept.len() as u32;
                let first = *seen.entry(hashes[row]).or_insert(next);
                let repeats = first != next && given.are_equal(row, kept[first as usize] as usize);
                distinct[row] = if repeats { first } else { next };
                kept.extend((!repeats).then_some(row as u32));
            }
            kept.len()
        };
        let sites = observed.iter().flatten().fold(0, |_, &row| visit(row as usize));
        monitor.check()?;
        for row in 0..given.len {
            visit(row);
        }
        drop((seen, hashes));
        Ok(given.select(&kept, sites, distinct))
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn slots(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The sparse slots of a run of rows.
    pub fn slots_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    #[inline]
    pub fn dense_row(&self, row: usize) -> &[f64] {
        &self.dense[row * self.width..][..self.width]
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct GivenEntry {
    node: u32,
    /// Zero for a plain entry, else one more than the scale's number.
    scale: u32,
    value: f64,
}

/// The rows as the task has them.
struct GivenRows<'a> {
    len: usize,
    width: usize,
    dense: std::borrow::Cow<'a, [f64]>,
    starts: Vec<usize>,
    entries: Vec<GivenEntry>,
    scales: Vec<Vec<u32>>,
}

impl<'a> GivenRows<'a> {
    fn read(design: &'a Value, nodes: usize, hypers: usize) -> Result<Self> {
        let len = design.count("rows")?;
        let dense = design.numbers("dense")?;
        let width = dense.len() / len.max(1);
        if width * len != dense.len() || width > nodes {
            return Err(Error::Malformed("the dense columns do not fit the design".into()));
        }
        let offset = |piece: &Value, name| if piece.has(name) { piece.count(name) } else { Ok(0) };
        let pieces = design.items("sparse")?;
        let piece_rows = |piece: &Value| -> Result<_> {
            let first = offset(piece, "row_offset")?;
            Ok(piece
                .indices("i", len.saturating_sub(first))?
                .into_iter()
                .map(move |row| first + row as usize))
        };
        // Shifted by one more than usual, so that filling leaves each row's start in place.
        let mut starts = vec![0; len + 2];
        for piece in &pieces {
            piece_rows(piece)?.for_each(|row| starts[row + 2] += 1);
        }
        (2..len + 2).for_each(|row| starts[row] += starts[row - 1]);

        let mut entries = vec![GivenEntry::default(); starts[len + 1]];
        let mut scales = Vec::new();
        for piece in &pieces {
            let first = offset(piece, "node_offset")?;
            let columns = piece.indices("j", nodes.saturating_sub(first))?;
            let values = piece.numbers_of_len("x", columns.len())?;
            let rows = piece_rows(piece)?;
            if rows.len() != columns.len() || columns.iter().any(|&column| first + (column as usize) < width)
            {
                return Err(Error::Malformed("a sparse piece does not fit the design".into()));
            }
            let product = piece.indices("scale", hypers)?;
            let scale = if product.is_empty() { 0 } else { scales.len() as u32 + 1 };
            scales.extend((scale > 0).then_some(product));
            for ((row, column), &value) in rows.zip(columns).zip(values.iter()) {
                entries[starts[row + 1]] = GivenEntry { node: first as u32 + column, scale, value };
                starts[row + 1] += 1;
            }
        }
        for row in 0..len {
            entries[starts[row]..starts[row + 1]].sort_by_key(|entry| (entry.node, entry.scale));
        }
        Ok(Self { len, width, dense, starts, entries, scales })
    }

    fn dense(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        (0..self.width).map(move |column| self.dense[column * self.len + row])
    }

    fn sparse(&self, row: usize) -> impl Iterator<Item = &GivenEntry> {
        self.entries[self.starts[row]..self.starts[row + 1]].iter().filter(|entry| entry.value != 0.0)
    }

    fn hash(&self, row: usize) -> u64 {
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

    fn are_equal(&self, a: usize, b: usize) -> bool {
        self.dense(a).eq(self.dense(b)) && self.sparse(a).eq(self.sparse(b))
    }

    fn select(&self, rows: &[u32], sites: usize, distinct: Vec<u32>) -> Design {
        let slots = rows.iter().map(|&row| self.starts[row as usize + 1] - self.starts[row as usize]).sum();
        let mut design = Design {
            width: self.width,
            dense: Vec::with_capacity(rows.len() * self.width),
            starts: Vec::with_capacity(rows.len() + 1),
            nodes: Vec::with_capacity(slots),
            values: Vec::with_capacity(slots),
            scaled: Vec::new(),
            scales: self.scales.clone(),
            sites,
            distinct,
        };
        design.starts.push(0);
        for (row, &given) in rows.iter().enumerate() {
            design.dense.extend(self.dense(given as usize));
            let mut last = None;
            for &GivenEntry { node, scale, value } in self.sparse(given as usize) {
                if last.replace(node) != Some(node) {
                    design.nodes.push(node);
                    design.values.push(0.0);
                }
                let slot = design.nodes.len() - 1;
                match scale.checked_sub(1) {
                    None => design.values[slot] += value,
                    Some(scale) => {
                        design.scaled.push(ScaledEntry { row: row as u32, slot: slot as u32, scale, value })
                    }
                }
            }
            design.starts.push(design.nodes.len());
        }
        design
    }
}
