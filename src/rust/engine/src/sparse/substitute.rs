//! One block's part in a solve. `values` start at the block, and `spare` has room for its height.
//!
//! Everything here must be inlined into a `WithSimd` body to be compiled for its instructions.

use faer::Accum;
use pulp::Simd;

use super::dense::{product, view, view_mut};
use super::lanes::{scale, solve_lower, subtract};
use super::sweeps::Step;

/// With one vector, the processor's lanes run down this many columns at a time.
const PANEL: usize = 4;

/// Whether a dense product beats plain loops for the rows below.
#[inline(always)]
fn is_large(width: usize, below: usize) -> bool {
    width >= 6 && width * below >= 192
}

/// x <- L^-1 x.
#[inline(always)]
pub fn forward<S: Simd, const N: usize>(
    simd: S,
    step: &Step,
    values: &[f64],
    rows: &[u32],
    x: &mut [[f64; N]],
    spare: &mut [f64],
) {
    let (first, width, below) = (step.first as usize, step.width as usize, rows.len());
    // Right-hand sides are often sparse.
    if N > 1 && x[first..first + width].iter().all(is_zero) {
        return;
    }
    if width == 1 {
        let known = x[first];
        for (&row, &entry) in rows.iter().zip(&values[1..]) {
            subtract(simd, &mut x[row as usize], entry, &known);
        }
        return;
    }
    if N == 1 {
        let (x, t) = (x.as_flattened_mut(), &mut spare[..width + below]);
        t[..width].copy_from_slice(&x[first..first + width]);
        t[width..].fill(0.0);
        (0..width / PANEL).for_each(
            #[inline(always)]
            |panel| forward_panel::<PANEL>(values, panel * PANEL, t),
        );
        match width % PANEL {
            1 => forward_panel::<1>(values, width - 1, t),
            2 => forward_panel::<2>(values, width - 2, t),
            3 => forward_panel::<3>(values, width - 3, t),
            _ => {}
        }
        x[first..first + width].copy_from_slice(&t[..width]);
        return rows.iter().zip(&t[width..]).for_each(|(&row, change)| x[row as usize] += change);
    }
    let (triangle, under) = view(values, width + below, width).split_at_row(width);
    solve_lower(simd, triangle, &mut x[first..first + width]);
    if is_large(width, below) {
        let own = view(x[first..].as_flattened(), N, width);
        product(view_mut(spare, N, below), Accum::Replace, 1.0, own, under.transpose());
        for (&row, update) in rows.iter().zip(pulp::as_arrays::<N, f64>(spare).0) {
            x[row as usize].iter_mut().zip(update).for_each(|(to, from)| *to -= from);
        }
        return;
    }
    for (i, &row) in rows.iter().enumerate() {
        let mut sum = x[row as usize];
        for (known, &entry) in x[first..].iter().zip(under.row(i).iter()) {
            subtract(simd, &mut sum, entry, known);
        }
        x[row as usize] = sum;
    }
}

/// x <- L^-T D^-1 x. Each sum takes the nearest rows last, since they were solved most recently.
#[inline(always)]
pub fn backward<S: Simd, const N: usize>(
    simd: S,
    step: &Step,
    values: &[f64],
    mut rows: &[u32],
    x: &mut [[f64; N]],
    spare: &mut [f64],
) {
    let (first, width, below) = (step.first as usize, step.width as usize, rows.len());
    if width == 1 {
        let mut sum = x[first];
        scale(&mut sum, values[0]);
        for (&row, &entry) in rows.iter().zip(&values[1..=below]).rev() {
            subtract(simd, &mut sum, entry, &x[row as usize]);
        }
        x[first] = sum;
        return;
    }
    if N == 1 {
        let (x, t) = (x.as_flattened_mut(), &mut spare[..width + below]);
        t[..width].copy_from_slice(&x[first..first + width]);
        t[width..].iter_mut().zip(rows).for_each(|(known, &row)| *known = x[row as usize]);
        match width % PANEL {
            1 => backward_panel::<S, 1>(simd, values, width - 1, t),
            2 => backward_panel::<S, 2>(simd, values, width - 2, t),
            3 => backward_panel::<S, 3>(simd, values, width - 3, t),
            _ => {}
        }
        for panel in (0..width / PANEL).rev() {
            backward_panel::<S, PANEL>(simd, values, panel * PANEL, t);
        }
        return x[first..first + width].copy_from_slice(&t[..width]);
    }
    for j in 0..width {
        scale(&mut x[first + j], values[j * (width + below + 1)]);
    }
    if is_large(width, below) {
        for (&row, known) in rows.iter().zip(pulp::as_arrays_mut::<N, f64>(spare).0) {
            *known = x[row as usize];
        }
        let own = view_mut(x[first..].as_flattened_mut(), N, width);
        let under = view(values, width + below, width).subrows(width, below);
        product(own, Accum::Add, -1.0, view(spare, N, below), under);
        rows = &[];
    }
    for j in (0..width).rev() {
        let (triangle, under) = values[j * (width + below)..][..width + below].split_at(width);
        let mut sum = x[first + j];
        for (&row, &entry) in rows.iter().zip(under) {
            subtract(simd, &mut sum, entry, &x[row as usize]);
        }
        for (known, &entry) in x[first + j + 1..first + width].iter().zip(&triangle[j + 1..]).rev() {
            if entry != 0.0 {
                subtract(simd, &mut sum, entry, known);
            }
        }
        x[first + j] = sum;
    }
}

/// The P columns from `first` on, each from that row down.
#[inline(always)]
fn panel<const P: usize>(values: &[f64], first: usize, height: usize) -> [&[f64]; P] {
    let mut columns = [values; P];
    for (k, column) in columns.iter_mut().enumerate() {
        *column = &values[(first + k) * height + first..][..height - first];
    }
    columns
}

#[inline(always)]
fn forward_panel<const P: usize>(values: &[f64], first: usize, t: &mut [f64]) {
    let columns = panel::<P>(values, first, t.len());
    let Some((own, later)) = t[first..].split_first_chunk_mut::<P>() else { return };
    for k in 0..P {
        for i in k + 1..P {
            own[i] -= columns[k][i] * own[k];
        }
    }
    let (known, mut under) = (*own, columns);
    for column in &mut under {
        *column = &column[P..][..later.len()];
    }
    for (i, value) in later.iter_mut().enumerate() {
        for k in 0..P {
            *value -= under[k][i] * known[k];
        }
    }
}

#[inline(always)]
fn backward_panel<S: Simd, const P: usize>(simd: S, values: &[f64], first: usize, t: &mut [f64]) {
    let columns = panel::<P>(values, first, t.len());
    let Some((own, later)) = t[first..].split_first_chunk_mut::<P>() else { return };
    let (wide, rest) = S::as_simd_f64s(later);
    let (mut sums, mut under) = ([simd.splat_f64s(0.0); P], [wide; P]);
    for k in 0..P {
        under[k] = &S::as_simd_f64s(&columns[k][P..]).0[..wide.len()];
    }
    for (i, &known) in wide.iter().enumerate().rev() {
        for k in 0..P {
            sums[k] = simd.mul_add_e_f64s(under[k][i], known, sums[k]);
        }
    }
    for k in (0..P).rev() {
        let tail = crate::vector::dot(&columns[k][columns[k].len() - rest.len()..], rest);
        own[k] = own[k] * columns[k][k] - tail - simd.reduce_sum_f64s(sums[k]);
        for i in (k + 1..P).rev() {
            own[k] -= columns[k][i] * own[i];
        }
    }
}

#[inline(always)]
fn is_zero<const N: usize>(lanes: &[f64; N]) -> bool {
    lanes.iter().fold(0, |bits, value| bits | value.to_bits()) == 0
}
