//! Dense kernels, workspace and threading for the blocks of a factor.

use std::cell::RefCell;

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use super::lanes::divide_rows;

use crate::vector::widely;

/// Up to this width, plain loops beat calls to dense kernels.
pub const NARROW: usize = 16;
/// A block of the trunk is shared among threads above this many multiplications.
const PARALLEL_PRODUCT: usize = 1 << 18;

thread_local! {
    /// A stack, since a thread that waits inside one block may take up another.
    static SCRATCH: RefCell<Vec<Vec<f64>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `len` numbers with arbitrary contents, aligned to a cache line.
#[inline]
pub fn with_scratch<T>(len: usize, run: impl FnOnce(&mut [f64]) -> T) -> T {
    let mut buffer = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    if buffer.len() < len + 8 {
        buffer = vec![0.0; len + len / 4 + 8];
    }
    let start = buffer.as_ptr().align_offset(64).min(8);
    let result = run(&mut buffer[start..start + len]);
    SCRATCH.with_borrow_mut(|stack| stack.push(buffer));
    result
}

pub fn is_worth_sharing(width: usize, below: usize) -> bool {
    width.max(8) * below * below > PARALLEL_PRODUCT
}

/// The most rows in one job: so many that a shared block still has a few jobs.
pub fn band_height(below: usize, is_shared: bool) -> usize {
    (if is_shared { below / 4 } else { below }).clamp(32, 128)
}

/// Nearly equal bands of at most `limit` rows, each with its first row.
pub fn bands(matrix: MatMut<'_, f64>, limit: usize) -> impl Iterator<Item = (usize, MatMut<'_, f64>)> {
    let total = matrix.nrows();
    let height = total.div_ceil(total.div_ceil(limit).max(1)).next_multiple_of(8);
    let mut rest = Some(matrix);
    std::iter::from_fn(move || {
        let matrix = rest.take().filter(|matrix| matrix.nrows() > 0)?;
        let left = matrix.nrows();
        let (band, below) = matrix.split_at_row_mut(height.min(left));
        rest = Some(below);
        Some((total - left, band))
    })
}

#[inline]
pub fn view(values: &[f64], rows: usize, columns: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(&values[..rows * columns], rows, columns)
}

#[inline]
pub fn view_mut(values: &mut [f64], rows: usize, columns: usize) -> MatMut<'_, f64> {
    MatMut::from_column_major_slice_mut(&mut values[..rows * columns], rows, columns)
}

/// Adds `sign * left * right` to `out`, or replaces `out` by it.
#[inline]
pub fn product(out: MatMut<f64>, accum: Accum, sign: f64, left: MatRef<f64>, right: MatRef<f64>) {
    faer::linalg::matmul::matmul(out, accum, left, right, sign, Par::Seq);
}

/// As `product`, but what lies above the diagonal of `out` is left arbitrary.
pub fn lower_product(out: MatMut<f64>, accum: Accum, sign: f64, left: MatRef<f64>, right: MatRef<f64>) {
    let width = out.ncols();
    if width < 48 || out.nrows() > 8 * width {
        return product(out, accum, sign, left, right);
    }
    let ((square, rest), (top, bottom)) = (out.split_at_row_mut(width), left.split_at_row(width));
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(square, lower, accum, top, full, right, full, sign, Par::Seq);
    product(rest, accum, sign, bottom, right);
}

/// A column of a matrix that is stored by column.
#[inline(always)]
pub fn column_of(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    matrix.col(j).try_as_col_major().map_or(&[], |column| column.as_slice())
}

/// Multiplies each column of `from` by a factor, into the matrix `to`.
#[inline]
pub fn scale_columns(to: &mut [f64], from: MatRef<f64>, factor: impl Fn(usize) -> f64) {
    for (j, column) in to.chunks_exact_mut(from.nrows().max(1)).take(from.ncols()).enumerate() {
        let factor = factor(j);
        column.iter_mut().zip(column_of(from, j)).for_each(|(to, from)| *to = from * factor);
    }
}

/// L D L' of a whole narrow block, in place, with 1/d on the diagonal.
pub fn factorise_narrow(block: &mut [f64], height: usize) {
    widely(
        #[inline(always)]
        || {
            let (mut rest, mut j) = (&mut *block, 0);
            while let Some((column, later)) = rest.split_at_mut_checked(height) {
                let inverse = 1.0 / column[j];
                for (k, other) in (j + 1..).zip(later.chunks_exact_mut(height)) {
                    if column[k] != 0.0 {
                        let factor = column[k] * inverse;
                        other[k..].iter_mut().zip(&column[k..]).for_each(|(to, from)| *to -= factor * from);
                    }
                }
                column[j] = inverse;
                column[j + 1..].iter_mut().for_each(|value| *value *= inverse);
                (rest, j) = (later, j + 1);
            }
        },
    );
}

/// L D L' of a square, in place, with 1/d on the diagonal.
pub fn factorise_square(mut square: MatMut<f64>) {
    let width = square.ncols();
    if width <= NARROW {
        return with_scratch(width * width, |copy| {
            scale_columns(copy, square.rb(), |_| 1.0);
            factorise_narrow(copy, width);
            square.copy_from(view(copy, width, width));
        });
    }
    let half = (width / 2).next_multiple_of(8);
    let (mut first, _, mut below, mut second) = square.split_at_mut(half, half);
    factorise_square(first.rb_mut());
    divide_rows(first.rb(), below.rb_mut());
    with_scratch(half * (width - half), |scaled| {
        scale_columns(scaled, below.rb(), |j| 1.0 / first[(j, j)]);
        lower_product(
            second.rb_mut(),
            Accum::Add,
            -1.0,
            below.rb(),
            view(scaled, width - half, half).transpose(),
        );
    });
    factorise_square(second);
}
