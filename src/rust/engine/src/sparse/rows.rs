//! Matrices stored by row.

use std::borrow::Cow;

use super::lists::Lists;
use crate::{Result, Value};

/// Compressed sparse rows. Within a row the indices increase.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    pub columns: usize,
    pub starts: Vec<usize>,
    pub indices: Vec<u32>,
    pub values: Vec<f64>,
}

/// Where a field lives, and the directions in which its prior is flat.
#[derive(Clone, Debug)]
pub struct Subspace {
    /// Independent rows C, for C x = 0.
    pub constraints: SparseRows,
    /// A basis of the prior precision's null space.
    pub prior_null: SparseRows,
}

impl Subspace {
    /// No constraints and a proper prior.
    pub fn whole(size: usize) -> Self {
        Self { constraints: SparseRows::empty(size), prior_null: SparseRows::empty(size) }
    }
}

/// A matrix as a task has it.
pub struct Triplets<'a> {
    pub dim: [usize; 2],
    rows: Vec<u32>,
    columns: Vec<u32>,
    values: Cow<'a, [f64]>,
}

impl<'a> Triplets<'a> {
    /// From a record of `i`, `j`, `x` and `dim`.
    pub fn read(matrix: &'a Value) -> Result<Self> {
        let dim = matrix.numbers_of_len("dim", 2)?;
        let dim = [dim[0] as usize, dim[1] as usize];
        let (rows, columns) = (matrix.indices("i", dim[0])?, matrix.indices("j", dim[1])?);
        if rows.len() != columns.len() {
            return Err(crate::Error::Malformed("`i` and `j` must be of one length".into()));
        }
        Ok(Self { dim, values: matrix.numbers_of_len("x", rows.len())?, rows, columns })
    }

    /// Each (row, column, value).
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone + '_ {
        self.rows.iter().zip(&self.columns).zip(self.values.iter()).map(|((&i, &j), &value)| (i, j, value))
    }
}

impl SparseRows {
    pub fn empty(columns: usize) -> Self {
        Self { columns, starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    /// From (row, column, value) in any order. Repeated entries add.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (u32, u32, f64)>,
    ) -> Self {
        let triplets: Vec<_> = triplets.into_iter().collect();
        let Lists { starts, items: mut entries } =
            Lists::by_key(rows, triplets.iter().map(|&(i, j, value)| (i, (j, value))));
        drop(triplets);
        let mut matrix = Self::empty(columns);
        matrix.indices.reserve(entries.len());
        matrix.values.reserve(entries.len());
        for ends in starts.windows(2) {
            let row = &mut entries[ends[0]..ends[1]];
            row.sort_by_key(|entry| entry.0);
            for repeats in row.chunk_by(|a, b| a.0 == b.0) {
                matrix.indices.push(repeats[0].0);
                matrix.values.push(repeats.iter().map(|entry| entry.1).sum());
            }
            matrix.starts.push(matrix.indices.len());
        }
        matrix
    }

    pub fn read(matrix: &Value) -> Result<Self> {
        let triplets = Triplets::read(matrix)?;
        Ok(Self::from_triplets(triplets.dim[0], triplets.dim[1], triplets.entries()))
    }

    pub fn to_value(&self) -> Value<'static> {
        let rows = (0..self.len()).flat_map(|row| std::iter::repeat_n(row, self.row(row).0.len()));
        Value::record([
            ("i", Value::from_indices(rows)),
            ("j", Value::from_indices(self.indices.iter().map(|&column| column as usize))),
            ("x", self.values.clone().into()),
            ("dim", Value::Integers(vec![self.len() as i32, self.columns as i32].into())),
        ])
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[row]..self.starts[row + 1];
        (&self.indices[entries.clone()], &self.values[entries])
    }

    /// A row's (column, value) pairs.
    #[inline]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let (indices, values) = self.row(row);
        indices.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// Puts `other`'s rows below, shifted to the right, and widens the matrix if they need it.
    pub fn append(&mut self, other: &SparseRows, column_offset: usize) {
        let stored = self.indices.len();
        self.columns = self.columns.max(column_offset + other.columns);
        self.starts.extend(other.starts[1..].iter().map(|start| stored + start));
        self.indices.extend(other.indices.iter().map(|column| column + column_offset as u32));
        self.values.extend_from_slice(&other.values);
    }
}
