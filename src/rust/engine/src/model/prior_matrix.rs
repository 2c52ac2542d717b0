//! The prior precision Q by row, for products with it and for its part in H.

use std::ops::Range;

use crate::latent::LatentField;
use crate::parallel::{for_each, long, map_parts, take};
use crate::sparse::{Lists, Pattern};
use crate::vector::add_scaled;

/// Terms in one unit of work.
const GRAIN: usize = 1 << 12;

/// `value` times a coefficient, in a column of Q.
#[derive(Clone, Copy, Default)]
pub struct Term {
    pub column: u32,
    pub coefficient: u32,
    pub value: f64,
}

pub struct PriorMatrix {
    /// Each row's terms, those up to the diagonal first.
    terms: Lists<Term>,
    /// Where each of those is in H's pattern.
    positions: Lists<u32>,
    /// Rows in one unit of work.
    chunk: usize,
}

impl PriorMatrix {
    pub fn new(field: &LatentField, pattern: &Pattern) -> Self {
        let term = |column, entry: &crate::latent::Entry| Term {
            column,
            coefficient: entry.coefficient,
            value: entry.value,
        };
        let lower = field.entries.iter().map(|entry| (entry.row, term(entry.column, entry)));
        let upper = field.entries.iter().filter(|entry| entry.row != entry.column);
        let terms =
            Lists::by_key(field.size, lower.chain(upper.map(|entry| (entry.column, term(entry.row, entry)))));
        let mut positions = Lists::new();
        positions.items.reserve_exact(field.entries.len());
        for row in 0..field.size {
            let columns =
                terms[row].iter().map(|term| term.column as usize).take_while(|&column| column <= row);
            positions.push(columns.map(|column| pattern.position(row, column).unwrap_or_default() as u32));
        }
        // A part of a gradient has a sum for every coefficient.
        let chunk = (GRAIN.max(8 * field.coefficient_count) * field.size / terms.items.len().max(1)).max(1);
        Self { terms, positions, chunk }
    }

    /// A row's terms up to the diagonal, with their positions in H's pattern.
    #[inline]
    pub fn lower(&self, row: usize) -> (&[Term], &[u32]) {
        let positions = &self.positions[row];
        (&self.terms[row][..positions.len()], positions)
    }

    /// Q x
    pub fn times(&self, coefficients: &[f64], x: &[f64]) -> Vec<f64> {
        let product =
            |term: &Term| coefficients[term.coefficient as usize] * term.value * x[term.column as usize];
        long::tabulate_in(self.terms.len(), self.chunk, |row| self.terms[row].iter().map(product).sum())
    }

    /// Q on the pattern.
    pub fn on_pattern(&self, coefficients: &[f64], pattern: &Pattern) -> Vec<f64> {
        let mut values = long::zeros(pattern.len());
        let mut rest = values.as_mut_slice();
        let jobs = (0..pattern.size()).step_by(self.chunk).map(|first| {
            let rows = first..pattern.size().min(first + self.chunk);
            (take(&mut rest, pattern.start(rows.end) - pattern.start(first)), rows)
        });
        for_each(jobs, |(values, rows)| {
            let start = pattern.start(rows.start);
            for row in rows {
                let (terms, positions) = self.lower(row);
                for (term, &position) in terms.iter().zip(positions) {
                    values[position as usize - start] += coefficients[term.coefficient as usize] * term.value;
                }
            }
        });
        values
    }

    /// The `width` sums that `add` makes over some `rows`, in parts.
    pub fn sum_rows(
        &self,
        rows: Range<usize>,
        width: usize,
        add: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Vec<f64> {
        let parts = map_parts(rows.len(), self.chunk, |part| {
            let mut sums = vec![0.0; width];
            part.for_each(|k| add(rows.start + k, &mut sums));
            sums
        });
        let mut sums = vec![0.0; width];
        parts.iter().for_each(|part| add_scaled(&mut sums, 1.0, part));
        sums
    }
}
