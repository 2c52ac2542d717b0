//! Triangular solves, with the right-hand sides side by side in vector lanes.

use faer::linalg::triangular_solve::{
    solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place,
};
use faer::reborrow::Reborrow;
use faer::{Accum, Par};

use super::dense::{product, view, view_mut, with_scratch};
use super::layout::Block;
use super::Symbolic;

/// What stands in for L^-1 b before the solve with D L'.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    RightHandSide,
    Noise,
}

/// Solves for `count` vectors that are stored node by node.
pub fn solve(symbolic: &Symbolic, factor: &[f64], source: Source, vectors: &mut [f64], count: usize) {
    let solver = Solver { symbolic, factor };
    let mut done = 0;
    while done < count {
        done += match count - done {
            1 => solver.run::<1>(source, vectors, count, done),
            2..=16 => solver.run::<8>(source, vectors, count, done),
            _ => solver.run::<32>(source, vectors, count, done),
        };
    }
}

struct Solver<'a> {
    symbolic: &'a Symbolic,
    factor: &'a [f64],
}

#[inline(always)]
fn subtract<const N: usize>(to: &mut [f64; N], factor: f64, from: &[f64; N]) {
    for lane in 0..N {
        to[lane] -= factor * from[lane];
    }
}

/// Whether dense kernels beat plain loops.
#[inline(always)]
fn is_large(block: &Block) -> bool {
    block.width >= 8 && block.len() >= 1024
}

impl Solver<'_> {
    /// Solves for up to N vectors from `first` on, and says how many.
    fn run<const N: usize>(&self, source: Source, vectors: &mut [f64], count: usize, first: usize) -> usize {
        let (columns, lanes) = (&self.symbolic.columns, N.min(count - first));
        let place = |vertex: u32| vertex as usize * count + first;
        let vectors = &mut vectors[..self.symbolic.size * count];
        with_scratch(columns.len() * N, |work| {
            let work = pulp::as_arrays_mut::<N, f64>(work).0;
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    for (x, column) in work.iter_mut().zip(columns) {
                        match vectors.get(place(column.vertex)..place(column.vertex) + lanes) {
                            Some(given) if lanes == N => x.copy_from_slice(&given[..N]),
                            given => {
                                *x = std::array::from_fn(|lane| {
                                    *given.and_then(|v| v.get(lane)).unwrap_or(&0.0)
                                })
                            }
                        }
                    }
                    match source {
                        Source::RightHandSide => self.forward(work),
                        Source::Noise => self.scale_noise(work),
                    }
                    self.backward(work);
                    for (x, column) in work.iter().zip(columns) {
                        match vectors.get_mut(place(column.vertex)..place(column.vertex) + lanes) {
                            Some(result) if lanes == N => result[..N].copy_from_slice(x),
                            Some(result) => result.copy_from_slice(&x[..lanes]),
                            None => {}
                        }
                    }
                },
            );
        });
        lanes
    }

    /// x <- L^-1 x.
    #[inline(always)]
    fn forward<const N: usize>(&self, x: &mut [[f64; N]]) {
        for block in &self.symbolic.layout.blocks {
            let (first, (width, below)) = (block.first as usize, block.shape());
            let (values, rows) = (&self.factor[block.offset as usize..], self.symbolic.layout.rows(block));
            if is_large(block) {
                forward_large(block, values, rows, x);
                continue;
            }
            for j in 0..width {
                let known = x[first + j];
                // Right-hand sides are often sparse.
                if N > 1 && known.iter().fold(0, |bits, value| bits | value.to_bits()) == 0 {
                    continue;
                }
                let column = &values[j * (width + below)..][..width + below];
                for i in j + 1..width {
                    subtract(&mut x[first + i], column[i], &known);
                }
                for (&row, &entry) in rows.iter().zip(&column[width..]) {
                    subtract(&mut x[row as usize], entry, &known);
                }
            }
        }
    }

    /// Makes t with variance d at the nodes and (L t) = 0 at the multipliers, so that the solution
    /// of D L' x = t meets the constraints and has the constrained covariance.
    #[inline(always)]
    fn scale_noise<const N: usize>(&self, t: &mut [[f64; N]]) {
        for (t, column) in t.iter_mut().zip(&self.symbolic.columns) {
            let scale = self.factor[column.pivot as usize].abs().sqrt().recip();
            t.iter_mut().for_each(|value| *value *= scale);
        }
        for multiplier in &self.symbolic.multipliers {
            let mut sum = [0.0; N];
            for &(position, column) in multiplier.under_nodes.iter().chain(&multiplier.under_multipliers) {
                subtract(&mut sum, self.factor[position as usize], &t[column as usize]);
            }
            t[multiplier.column as usize] = sum;
        }
    }

    /// x <- L^-T D^-1 x.
    #[inline(always)]
    fn backward<const N: usize>(&self, x: &mut [[f64; N]]) {
        for block in self.symbolic.layout.blocks.iter().rev() {
            let (first, (width, below)) = (block.first as usize, block.shape());
            let (values, rows) = (&self.factor[block.offset as usize..], self.symbolic.layout.rows(block));
            if is_large(block) {
                backward_large(block, values, rows, x);
                continue;
            }
            for j in (0..width).rev() {
                let column = &values[j * (width + below)..][..width + below];
                let mut sum = x[first + j];
                sum.iter_mut().for_each(|value| *value *= column[j]);
                // The nearest rows come last: they were solved most recently.
                for (&row, &entry) in rows.iter().zip(&column[width..]).rev() {
                    subtract(&mut sum, entry, &x[row as usize]);
                }
                for i in (j + 1..width).rev() {
                    subtract(&mut sum, column[i], &x[first + i]);
                }
                x[first + j] = sum;
            }
        }
    }
}

#[inline(never)]
fn forward_large<const N: usize>(block: &Block, values: &[f64], rows: &[u32], x: &mut [[f64; N]]) {
    let (width, below) = block.shape();
    let (triangle, under) = view(values, width + below, width).split_at_row(width);
    with_scratch(below * N, |update| {
        let mut own = view_mut(x[block.first as usize..].as_flattened_mut(), N, width);
        solve_unit_lower_triangular_in_place(triangle, own.as_mut().transpose_mut(), Par::Seq);
        product(view_mut(update, N, below), Accum::Replace, 1.0, own.rb(), under.transpose());
        for (&row, update) in rows.iter().zip(pulp::as_arrays::<N, f64>(update).0) {
            subtract(&mut x[row as usize], 1.0, update);
        }
    });
}

#[inline(never)]
fn backward_large<const N: usize>(block: &Block, values: &[f64], rows: &[u32], x: &mut [[f64; N]]) {
    let (width, below) = block.shape();
    let (triangle, under) = view(values, width + below, width).split_at_row(width);
    with_scratch(below * N, |known| {
        for (&row, known) in rows.iter().zip(pulp::as_arrays_mut::<N, f64>(known).0) {
            *known = x[row as usize];
        }
        let own = &mut x[block.first as usize..][..width];
        for (j, lanes) in own.iter_mut().enumerate() {
            *lanes = lanes.map(|value| value * triangle[(j, j)]);
        }
        let mut own = view_mut(own.as_flattened_mut(), N, width);
        product(own.as_mut(), Accum::Add, -1.0, view(known, N, below), under);
        solve_unit_upper_triangular_in_place(triangle.transpose(), own.transpose_mut(), Par::Seq);
    });
}
