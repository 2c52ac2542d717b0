//! Solves and draws, with the vectors side by side in lanes.

use pulp::{Simd, WithSimd};

use super::dense::with_scratch;
use super::lanes::{load, scale, store};
use super::substitute;
use super::sweeps::Run;
use super::Symbolic;
use crate::parallel::{for_each, for_each_chunk, take, LIGHT};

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
        let batch = Batch { symbolic, factor, source, count, first };
        first += match count - first {
            1 => batch.solve::<1>(vectors),
            2..=16 => batch.solve::<8>(vectors),
            _ => batch.solve::<32>(vectors),
        };
    }
}

/// Some of `count` vectors, from `first` on.
struct Batch<'a> {
    symbolic: &'a Symbolic,
    factor: &'a [f64],
    source: Source,
    count: usize,
    first: usize,
}

impl Batch<'_> {
    /// Solves for up to N vectors, and says how many.
    fn solve<const N: usize>(&self, vectors: &mut [f64]) -> usize {
        let (sweeps, used) = (&self.symbolic.sweeps, N.min(self.count - self.first));
        with_scratch(sweeps.vertices.len() * N, |work| {
            let work = pulp::as_arrays_mut::<N, f64>(work).0;
            for_each_chunk(work, LIGHT / N, |first_slot, part| {
                for (x, &vertex) in part.iter_mut().zip(&sweeps.vertices[first_slot..]) {
                    // Multipliers and boundaries lie beyond the vectors' end.
                    let start = (vertex as usize).min(self.symbolic.size) * self.count + self.first;
                    load(x, vectors.get(start..start + used).unwrap_or_default());
                }
            });
            match self.source {
                Source::RightHandSide => self.forward(work),
                Source::Noise => self.scale_noise(work),
            }
            self.backward(work);
            for_each_chunk(vectors, LIGHT / N * self.count, |start, part| {
                for (node, &slot) in
                    part.chunks_exact_mut(self.count).zip(&sweeps.slots[start / self.count..])
                {
                    store(&mut node[self.first..][..used], &work[slot as usize]);
                }
            });
        });
        used
    }

    /// x <- L^-1 x.
    fn forward<const N: usize>(&self, x: &mut [[f64; N]]) {
        for stage in &self.symbolic.sweeps.stages {
            self.sweep(stage, x, true);
            for (from, to) in stage.iter().flat_map(boundary_slots) {
                x[to] = std::array::from_fn(|lane| x[to][lane] + x[from][lane]);
            }
        }
    }

    /// x <- L^-T D^-1 x.
    fn backward<const N: usize>(&self, x: &mut [[f64; N]]) {
        for stage in self.symbolic.sweeps.stages.iter().rev() {
            stage.iter().flat_map(boundary_slots).for_each(|(to, from)| x[to] = x[from]);
            self.sweep(stage, x, false);
        }
    }

    fn sweep<const N: usize>(&self, stage: &[Run], x: &mut [[f64; N]], is_forward: bool) {
        let mut rest = &mut x[stage.first().map_or(0, |run| run.slots.start)..];
        let jobs = stage.iter().map(|run| (run, take(&mut rest, run.slots.len())));
        for_each(jobs, |(run, x)| {
            with_scratch(self.symbolic.layout.tallest * N, |spare| {
                pulp::Arch::new().dispatch(Sweep { factor: self.factor, run, x, spare, is_forward });
            });
        });
    }

    /// Makes t with variance d at the nodes and L t = 0 at the multipliers, so that the solution
    /// of D L' x = t meets the constraints and has the constrained covariance.
    fn scale_noise<const N: usize>(&self, t: &mut [[f64; N]]) {
        let Symbolic { columns, multipliers, sweeps, .. } = self.symbolic;
        let slot = |column: u32| sweeps.slots[columns[column as usize].vertex as usize] as usize;
        for (column, j) in columns.iter().zip(0..) {
            scale(&mut t[slot(j)], self.factor[column.pivot as usize].abs().sqrt().recip());
        }
        for multiplier in multipliers {
            let mut sum = [0.0; N];
            for &(position, column) in multiplier.under_nodes.iter().chain(&multiplier.under_multipliers) {
                crate::vector::add_scaled(&mut sum, -self.factor[position as usize], &t[slot(column)]);
            }
            t[slot(multiplier.column)] = sum;
        }
    }
}

/// Each slot of a run's boundary, with the slot that it stands for.
fn boundary_slots(run: &Run) -> impl Iterator<Item = (usize, usize)> + '_ {
    (run.slots.end - run.boundary.len()..).zip(run.boundary.iter().map(|&slot| slot as usize))
}

struct Sweep<'a, const N: usize> {
    factor: &'a [f64],
    run: &'a Run,
    x: &'a mut [[f64; N]],
    spare: &'a mut [f64],
    is_forward: bool,
}

impl<const N: usize> WithSimd for Sweep<'_, N> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { factor, run, x, spare, is_forward } = self;
        let mut rest = &run.rows[..];
        let mut rows;
        if is_forward {
            for step in &run.steps {
                (rows, rest) = rest.split_at(step.below as usize);
                substitute::forward(simd, step, &factor[step.offset as usize..], rows, x, spare);
            }
        } else {
            for step in run.steps.iter().rev() {
                (rest, rows) = rest.split_at(rest.len() - step.below as usize);
                substitute::backward(simd, step, &factor[step.offset as usize..], rows, x, spare);
            }
        }
    }
}
