//! Where a symmetric matrix may be nonzero.

use std::ops::Range;

use super::lists::Lists;

/// The lower triangle by row, with increasing columns and the whole diagonal. A node's entries in the
/// leading dense columns, such as fixed effects, are thus adjacent to each other and to the rest of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    starts: Vec<usize>,
    columns: Vec<u32>,
}

impl Pattern {
    /// From pairs in any order and either triangle, with repeats.
    pub fn from_pairs(size: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        Self::with_dense_columns(size, 0, pairs)
    }

    /// The same, with the first `width` columns full.
    pub fn with_dense_columns(
        size: usize,
        width: usize,
        pairs: impl Iterator<Item = (u32, u32)> + Clone,
    ) -> Self {
        let lower = pairs.map(|(i, j)| (i.max(j), i.min(j)));
        let given = Lists::by_key(size, lower.filter(|&(i, j)| i != j && j as usize >= width));
        let mut pattern = Self { starts: Vec::with_capacity(size + 1), columns: Vec::new() };
        pattern.columns.reserve(size * (width + 1) + given.items.len().min(8 * size));
        let mut last_row = vec![u32::MAX; size];
        for row in 0..size as u32 {
            let first = pattern.columns.len();
            pattern.starts.push(first);
            pattern.columns.extend(0..row.min(width as u32));
            let is_new = |column: &&u32| std::mem::replace(&mut last_row[**column as usize], row) != row;
            pattern.columns.extend(given[row as usize].iter().filter(is_new));
            pattern.columns[first..].sort_unstable();
            pattern.columns.push(row);
        }
        pattern.starts.push(pattern.columns.len());
        pattern
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// The entry that holds (i, j) or (j, i).
    #[inline]
    pub fn position(&self, i: usize, j: usize) -> Option<usize> {
        let (row, column) = (i.max(j), i.min(j));
        let entries = self.row(row);
        if row == column {
            return Some(entries.end - 1);
        }
        // A row that is full so far needs no search.
        let columns = &self.columns[entries.clone()];
        if columns.get(column) == Some(&(column as u32)) {
            return Some(entries.start + column);
        }
        Some(entries.start + columns.binary_search(&(column as u32)).ok()?)
    }

    /// A row's entries.
    #[inline]
    pub fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The first entry of a row, or past the last row the number of entries.
    #[inline]
    pub fn start(&self, row: usize) -> usize {
        self.starts[row]
    }

    #[inline]
    pub fn diagonal(&self, node: usize) -> usize {
        self.starts[node + 1] - 1
    }

    /// The (row, column) of each entry.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
        (0..self.size()).flat_map(|i| self.columns[self.row(i)].iter().map(move |&j| (i as u32, j)))
    }
}
