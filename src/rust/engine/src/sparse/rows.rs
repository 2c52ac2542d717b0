//! Matrices stored by row.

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

    /// From a record of `i`, `j`, `x` and `dim`.
    pub fn read(matrix: &Value) -> Result<Self> {
        let dim = matrix.numbers_of_len("dim", 2)?;
        let (rows, columns) = (dim[0] as usize, dim[1] as usize);
        let (i, j) = (matrix.indices("i", rows)?, matrix.indices("j", columns)?);
        if i.len() != j.len() {
            return Err(crate::Error::Malformed("`i` and `j` must be of one length".into()));
        }
        let x = matrix.numbers_of_len("x", i.len())?;
        Ok(Self::from_triplets(rows, columns, (0..i.len()).map(|entry| (i[entry], j[entry], x[entry]))))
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
