//! Solves and draws, with the vectors side by side in lanes.

use faer::Accum;
use pulp::{Simd, WithSimd};

use super::dense::{product, view, view_mut, with_scratch};
use super::lanes::{load, scale, solve_lower, store, subtract};
use super::layout::Block;
use super::Symbolic;

/// What is given: b, for which D L' x = L^-1 b, or noise that takes the place of L^-1 b.
#[derive(Clone, Copy)]
pub enum Source {
    RightHandSide,
    Noise,
}

/// Solves for `count` vectors that are stored node by node.
pub fn solve(symbolic: &Symbolic, factor: &[f64], source: Source, vectors: &mut [f64], count: usize) {
    let vectors = &mut vectors[..symbolic.size * count];
    let mut first = 0;
    while first < count {
        let lanes = match count - first {
            1 => 1,
            2..=16 => 8,
            _ => 32,
        };
        with_scratch(symbolic.columns.len() * lanes, |work| {
            let solver = Solver { symbolic, factor };
            pulp::Arch::new().dispatch(Batch { solver, source, vectors, count, first, lanes, work });
        });
        first += lanes;
    }
}

/// Up to `lanes` of the vectors, from `first` on.
struct Batch<'a> {
    solver: Solver<'a>,
    source: Source,
    vectors: &'a mut [f64],
    count: usize,
    first: usize,
    lanes: usize,
    work: &'a mut [f64],
}

impl WithSimd for Batch<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.lanes {
            1 => self.run::<S, 1>(simd),
            8 => self.run::<S, 8>(simd),
            _ => self.run::<S, 32>(simd),
        }
    }
}

impl Batch<'_> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { solver, source, vectors, count, first, work, .. } = self;
        let (work, used) = (pulp::as_arrays_mut::<N, f64>(work).0, N.min(count - first));
        // Multipliers lie beyond the vectors' end.
        let place = |vertex: u32| vertex as usize * count + first..vertex as usize * count + first + used;
        for (x, column) in work.iter_mut().zip(&solver.symbolic.columns) {
            load(x, vectors.get(place(column.vertex)).unwrap_or_default());
        }
        match source {
            Source::RightHandSide => solver.forward(simd, work),
            Source::Noise => solver.scale_noise(simd, work),
        }
        solver.backward(simd, work);
        for (x, column) in work.iter().zip(&solver.symbolic.columns) {
            store(vectors.get_mut(place(column.vertex)).unwrap_or_default(), x);
        }
    }
}

#[derive(Clone, Copy)]
struct Solver<'a> {
    symbolic: &'a Symbolic,
    factor: &'a [f64],
}

/// Whether a dense product beats plain loops for the rows below.
#[inline(always)]
fn is_large(block: &Block) -> bool {
    block.width >= 6 && block.width * block.below >= 192
}

impl Solver<'_> {
    /// x <- L^-1 x.
    #[inline(always)]
    fn forward<S: Simd, const N: usize>(self, simd: S, x: &mut [[f64; N]]) {
        for block in &self.symbolic.layout.blocks {
            let (first, (width, below)) = (block.first as usize, block.shape());
            let (values, rows) = (&self.factor[block.offset as usize..], self.symbolic.layout.rows(block));
            // Right-hand sides are often sparse.
            if N > 1 && x[first..first + width].iter().all(is_zero) {
                continue;
            }
            if width == 1 {
                let known = x[first];
                for (&row, &entry) in rows.iter().zip(&values[1..]) {
                    subtract(simd, &mut x[row as usize], entry, &known);
                }
                continue;
            }
            let (triangle, under) = view(values, width + below, width).split_at_row(width);
            solve_lower(simd, triangle, &mut x[first..first + width]);
            if is_large(block) {
                with_scratch(below * N, |update| {
                    let own = view(x[first..].as_flattened(), N, width);
                    product(view_mut(update, N, below), Accum::Replace, 1.0, own, under.transpose());
                    for (&row, update) in rows.iter().zip(pulp::as_arrays::<N, f64>(update).0) {
                        x[row as usize].iter_mut().zip(update).for_each(|(to, from)| *to -= from);
                    }
                });
                continue;
            }
            for (i, &row) in rows.iter().enumerate() {
                let mut sum = x[row as usize];
                for (known, &entry) in x[first..].iter().zip(under.row(i).iter()) {
                    subtract(simd, &mut sum, entry, known);
                }
                x[row as usize] = sum;
            }
        }
    }

    /// Makes t with variance d at the nodes and L t = 0 at the multipliers, so that the solution
    /// of D L' x = t meets the constraints and has the constrained covariance.
    #[inline(always)]
    fn scale_noise<S: Simd, const N: usize>(self, simd: S, t: &mut [[f64; N]]) {
        for (t, column) in t.iter_mut().zip(&self.symbolic.columns) {
            scale(t, self.factor[column.pivot as usize].abs().sqrt().recip());
        }
        for multiplier in &self.symbolic.multipliers {
            let mut sum = [0.0; N];
            for &(position, column) in multiplier.under_nodes.iter().chain(&multiplier.under_multipliers) {
                subtract(simd, &mut sum, self.factor[position as usize], &t[column as usize]);
            }
            t[multiplier.column as usize] = sum;
        }
    }

    /// x <- L^-T D^-1 x. Each sum takes the nearest rows last, since they were solved most recently.
    #[inline(always)]
    fn backward<S: Simd, const N: usize>(self, simd: S, x: &mut [[f64; N]]) {
        for block in self.symbolic.layout.blocks.iter().rev() {
            let (first, (width, below)) = (block.first as usize, block.shape());
            let (values, mut rows) =
                (&self.factor[block.offset as usize..], self.symbolic.layout.rows(block));
            if width == 1 {
                let mut sum = x[first];
                scale(&mut sum, values[0]);
                for (&row, &entry) in rows.iter().zip(&values[1..=below]).rev() {
                    subtract(simd, &mut sum, entry, &x[row as usize]);
                }
                x[first] = sum;
                continue;
            }
            for j in 0..width {
                scale(&mut x[first + j], values[j * (width + below + 1)]);
            }
            if is_large(block) {
                with_scratch(below * N, |known| {
                    for (&row, known) in rows.iter().zip(pulp::as_arrays_mut::<N, f64>(known).0) {
                        *known = x[row as usize];
                    }
                    let own = view_mut(x[first..].as_flattened_mut(), N, width);
                    let under = view(values, width + below, width).subrows(width, below);
                    product(own, Accum::Add, -1.0, view(known, N, below), under);
                });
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
    }
}

#[inline(always)]
fn is_zero<const N: usize>(lanes: &[f64; N]) -> bool {
    lanes.iter().fold(0, |bits, value| bits | value.to_bits()) == 0
}
