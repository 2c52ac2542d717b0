//! Triangular solves on N vectors side by side, which stay in registers while a row is summed.
//!
//! Everything here must be inlined into a `WithSimd` body to be compiled for its instructions.

use faer::{MatMut, MatRef};
use pulp::{Simd, WithSimd};

use super::dense::{column_of, with_scratch};

/// to <- to - factor * from.
#[inline(always)]
pub fn subtract<S: Simd, const N: usize>(simd: S, to: &mut [f64; N], factor: f64, from: &[f64; N]) {
    let ((to, to_rest), (from, from_rest)) = (S::as_mut_simd_f64s(to), S::as_simd_f64s(from));
    let negated = simd.splat_f64s(-factor);
    for (to, &from) in to.iter_mut().zip(from) {
        *to = simd.mul_add_e_f64s(negated, from, *to);
    }
    for (to, from) in to_rest.iter_mut().zip(from_rest) {
        *to -= factor * from;
    }
}

/// x <- L^-1 x for a unit lower triangle.
#[inline(always)]
pub fn solve_lower<S: Simd, const N: usize>(simd: S, triangle: MatRef<f64>, x: &mut [[f64; N]]) {
    for i in 1..x.len() {
        let mut sum = x[i];
        for (known, &entry) in x[..i].iter().zip(triangle.row(i).iter()) {
            // Merged siblings leave the triangle empty.
            if entry != 0.0 {
                subtract(simd, &mut sum, entry, known);
            }
        }
        x[i] = sum;
    }
}

/// Turns rows (stored by column) under a factorised square into those of L: rows <- rows L^-T D^-1.
pub fn divide_rows(square: MatRef<f64>, rows: MatMut<f64>) {
    with_scratch(32 * square.ncols(), |work| pulp::Arch::new().dispatch(Divide { square, rows, work }));
}

struct Divide<'a> {
    square: MatRef<'a, f64>,
    rows: MatMut<'a, f64>,
    work: &'a mut [f64],
}

impl Divide<'_> {
    /// Does up to N rows from `first` on, and says how many.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(&mut self, simd: S, first: usize) -> usize {
        let count = N.min(self.rows.nrows() - first);
        let x = &mut pulp::as_arrays_mut::<N, f64>(self.work).0[..self.square.ncols()];
        let mut rows = self.rows.as_mut().subrows_mut(first, count);
        for (j, x) in x.iter_mut().enumerate() {
            load(x, column_of(rows.as_ref(), j));
        }
        solve_lower(simd, self.square, x);
        for (j, x) in x.iter_mut().enumerate() {
            scale(x, self.square[(j, j)]);
            if let Some(column) = rows.as_mut().col_mut(j).try_as_col_major_mut() {
                store(column.as_slice_mut(), x);
            }
        }
        count
    }
}

impl WithSimd for Divide<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut done = 0;
        while done < self.rows.nrows() {
            done += match self.rows.nrows() - done {
                ..=8 => self.run::<S, 8>(simd, done),
                9..=16 => self.run::<S, 16>(simd, done),
                _ => self.run::<S, 32>(simd, done),
            };
        }
    }
}

/// The inverse of a unit lower triangle, with its ones and zeros, at the top of each column of `out`.
pub fn invert_triangle(out: &mut [f64], height: usize, triangle: MatRef<f64>) {
    with_scratch(32 * triangle.ncols(), |work| {
        pulp::Arch::new().dispatch(Invert { out, height, triangle, work });
    });
}

struct Invert<'a> {
    out: &'a mut [f64],
    height: usize,
    triangle: MatRef<'a, f64>,
    work: &'a mut [f64],
}

impl Invert<'_> {
    /// Does up to N columns from `first` on, and says how many at most.
    #[inline(always)]
    fn run<S: Simd, const N: usize>(&mut self, simd: S, first: usize) -> usize {
        let x = &mut pulp::as_arrays_mut::<N, f64>(self.work).0[first..self.triangle.ncols()];
        x.fill([0.0; N]);
        x.iter_mut().zip(0..N).for_each(|(row, lane)| row[lane] = 1.0);
        solve_lower(simd, self.triangle.get(first.., first..), x);
        for (column, lane) in self.out[first * self.height..].chunks_exact_mut(self.height).zip(0..N) {
            column[..first].fill(0.0);
            column[first..].iter_mut().zip(&*x).for_each(|(to, row)| *to = row[lane]);
        }
        N
    }
}

impl WithSimd for Invert<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut done = 0;
        while done < self.triangle.ncols() {
            done += match self.triangle.ncols() - done {
                ..=8 => self.run::<S, 8>(simd, done),
                9..=40 => self.run::<S, 16>(simd, done),
                _ => self.run::<S, 32>(simd, done),
            };
        }
    }
}

#[inline(always)]
pub fn scale<const N: usize>(x: &mut [f64; N], factor: f64) {
    for value in x {
        *value *= factor;
    }
}

/// Copies up to N values, and pads with zeros.
#[inline(always)]
pub fn load<const N: usize>(to: &mut [f64; N], from: &[f64]) {
    match from.first_chunk() {
        Some(whole) => *to = *whole,
        None => {
            *to = [0.0; N];
            to[..from.len()].copy_from_slice(from);
        }
    }
}

#[inline(always)]
pub fn store<const N: usize>(to: &mut [f64], from: &[f64; N]) {
    match to.first_chunk_mut() {
        Some(whole) => *whole = *from,
        None => to.copy_from_slice(&from[..to.len()]),
    }
}
