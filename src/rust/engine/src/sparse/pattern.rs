//! Where a symmetric matrix may be nonzero.

use std::ops::Range;

use super::lists::Lists;

/// The lower triangle by column, with increasing rows and the whole diagonal.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Pattern {
    /// From pairs in any order and either triangle, with repeats.
    pub fn from_pairs(size: usize, pairs: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let pairs: Vec<_> = pairs.into_iter().map(|(i, j)| (i.min(j), i.max(j))).collect();
        let diagonal = (0..size as u32).map(|node| (node, node));
        let Lists { mut starts, items: mut rows } =
            Lists::by_key(size, diagonal.chain(pairs.iter().copied()));
        let mut last_column = vec![usize::MAX; size];
        let mut kept = 0;
        for column in 0..size {
            let first = kept;
            for entry in starts[column]..starts[column + 1] {
                let row = rows[entry];
                if std::mem::replace(&mut last_column[row as usize], column) != column {
                    rows[kept] = row;
                    kept += 1;
                }
            }
            rows[first..kept].sort_unstable();
            starts[column] = first;
        }
        starts[size] = kept;
        rows.truncate(kept);
        rows.shrink_to_fit();
        Self { starts, rows }
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The entry that holds (i, j) or (j, i).
    #[inline]
    pub fn position(&self, i: usize, j: usize) -> Option<usize> {
        let (row, column) = (i.max(j), i.min(j));
        let entries = self.column(column);
        // A full column, such as a fixed effect's, needs no search.
        let if_full = entries.start + row - column;
        if if_full < entries.end && self.rows[if_full] as usize == row {
            return Some(if_full);
        }
        Some(entries.start + self.rows[entries].binary_search(&(row as u32)).ok()?)
    }

    /// A column's entries, the diagonal first.
    #[inline]
    pub fn column(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// The row of each entry.
    #[inline]
    /// The (row, column) of each entry.
    pub fn pairs(&self) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
        (0..self.size()).flat_map(|j| self.rows[self.column(j)].iter().map(move |&i| (i, j as u32)))
    }
}
