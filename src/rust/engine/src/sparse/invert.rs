//! The selected inverse S: Takahashi's recursion, from the last block to the first.
//!
//! For a block with columns J and rows R below, and U = L[R, J] L[J, J]^-1:
//! S[R, J] = -S[R, R] U and S[J, J] = L[J, J]^-T D^-1 L[J, J]^-1 - U' S[R, J].

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::Accum;

use super::dense::{self, bands, product, view, view_mut, with_scratch};
use super::lanes::invert_triangle;
use super::layout::{as_range, Block, Layout, Part};
use super::thin;
use crate::parallel::{run_jobs, take};
use crate::{Monitor, Result};

/// Writes the inverse's entries where the factor has its own.
pub fn invert(layout: &Layout, factor: &[f64], inverse: &mut [f64], monitor: &Monitor) -> Result<()> {
    let (mut rest, trunk) = inverse[..layout.len()].split_at_mut(layout.trunk.values.start);
    invert_part(layout, &layout.trunk, factor, trunk, &[], layout.is_parallel, monitor)?;
    let trunk = Known { start: 0, values: trunk, boundary: &[] };
    let jobs = layout.branches.iter().map(|branch| (branch, take(&mut rest, branch.values.len())));
    run_jobs(layout.is_parallel, jobs, |(branch, own)| {
        let side = branch.boundary.below as usize;
        with_scratch(side * side, |boundary| {
            trunk.gather(layout, &branch.boundary, 0..side, 0..side, boundary);
            invert_part(layout, branch, factor, own, boundary, false, monitor)
        })
    })
}

/// The part of the inverse that is done: a part's values from `start` on, then its boundary's.
struct Known<'a> {
    start: usize,
    values: &'a [f64],
    boundary: &'a [f64],
}

impl Known<'_> {
    /// Visits columns k of S[R, R], each as a stored column and the places in it of rows k on.
    #[inline]
    fn visit(
        &self,
        layout: &Layout,
        block: &Block,
        columns: Range<usize>,
        mut visit: impl FnMut(usize, &[f64], &[u32]),
    ) {
        for segment in layout.segments(block) {
            let (first, places) = (segment.columns.start, layout.places(segment));
            let source = match (segment.start - self.start).checked_sub(self.values.len()) {
                Some(start) => &self.boundary[start..],
                None => &self.values[segment.start - self.start..],
            };
            for k in first.max(columns.start)..segment.columns.end.min(columns.end) {
                let start = (places[k - first] - places[0]) as usize * segment.stride;
                visit(k, &source[start..start + segment.stride], &places[k - first..]);
            }
        }
    }

    /// Copies those entries of S[R, R][rows, columns] that are on or below its diagonal.
    fn gather(
        &self,
        layout: &Layout,
        block: &Block,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [f64],
    ) {
        self.visit(layout, block, columns.clone(), |k, from, places| {
            let top = k.max(rows.start);
            let places = &places[top - k..rows.end - k];
            let to = &mut out[(k - columns.start) * rows.len() + top - rows.start..][..places.len()];
            match as_range(places) {
                Some(range) if range.len() > 8 => to.copy_from_slice(&from[range]),
                _ => to.iter_mut().zip(places).for_each(|(to, &place)| *to = from[place as usize]),
            }
        });
    }

    /// A block of one column uses each entry of S[R, R] too little to repay gathering it.
    fn invert_column(&self, layout: &Layout, block: &Block, factor: &[f64], own: &mut [f64]) {
        own.fill(0.0);
        let mut diagonal = factor[0];
        self.visit(layout, block, 0..block.below as usize, |k, from, places| {
            let entry = factor[k + 1];
            let mut sum = own[k + 1] - from[places[0] as usize] * entry;
            for ((to, other), &place) in own[k + 2..].iter_mut().zip(&factor[k + 2..]).zip(&places[1..]) {
                *to -= from[place as usize] * entry;
                sum -= from[place as usize] * other;
            }
            own[k + 1] = sum;
            diagonal -= sum * entry;
        });
        own[0] = diagonal;
    }
}

fn invert_part(
    layout: &Layout,
    part: &Part,
    factor: &[f64],
    values: &mut [f64],
    boundary: &[f64],
    may_share: bool,
    monitor: &Monitor,
) -> Result<()> {
    for block in layout.blocks[part.blocks.clone()].iter().rev() {
        let (factor, offset) = (&factor[block.offset as usize..], block.offset as usize - part.values.start);
        if block.is_thin() {
            thin::invert(block.below, factor, values, boundary, offset, layout.targets(block));
        } else {
            let (own, later) = values[offset..].split_at_mut(block.len());
            let known = Known { start: offset + block.len(), values: later, boundary };
            invert_block(layout, block, factor, own, &known, may_share, monitor)?;
        }
    }
    monitor.check()
}

#[inline(never)]
fn invert_block(
    layout: &Layout,
    block: &Block,
    factor: &[f64],
    own: &mut [f64],
    known: &Known,
    may_share: bool,
    monitor: &Monitor,
) -> Result<()> {
    let (width, below) = block.shape();
    if width == 1 {
        known.invert_column(layout, block, factor, own);
        return monitor.check();
    }
    let (height, is_shared) = (width + below, may_share && dense::is_worth_sharing(width, below));
    let band = dense::band_height(below, is_shared);
    let (triangle, rows) = view(factor, height, width).split_at_row(width);
    with_scratch(width * (height + width), |scratch| {
        // With T = [L[J, J]^-1; U], and -D^-1 L[J, J]^-1 in the place of S[J, J] for now,
        // S[J, J] is one product: -T' times the block.
        let (stacked, square) = scratch.split_at_mut(width * height);
        invert_triangle(stacked, height, triangle);
        let (inverse, mut solved) = view_mut(stacked, height, width).split_at_row_mut(width);
        run_jobs(is_shared, bands(solved.rb_mut(), band), |(start, band)| {
            let rows = rows.subrows(start, band.nrows());
            product(band, Accum::Replace, 1.0, rows, inverse.rb());
            Ok(())
        })?;

        let (solved, out) = (solved.rb(), view_mut(own, height, width).subrows_mut(width, below));
        run_jobs(is_shared, bands(out, band), |(start, mut band)| {
            let (count, tall) = (band.nrows(), below - start);
            with_scratch(count * below, |gathered| {
                // Only the lower triangle is stored: what lies right of the band is read below it.
                let (left, down) = gathered.split_at_mut(count * start);
                known.gather(layout, block, start..below, start..start + count, down);
                for k in 1..count {
                    let (earlier, column) = down.split_at_mut(k * tall);
                    column.iter_mut().zip(earlier.chunks_exact(tall)).for_each(|(to, from)| *to = from[k]);
                }
                let symmetric = view(down, tall, count);
                let across = if tall == count { symmetric } else { symmetric.transpose() };
                product(band.rb_mut(), Accum::Replace, -1.0, across, solved.subrows(start, tall));
                if start > 0 {
                    known.gather(layout, block, start..start + count, 0..start, left);
                    product(band, Accum::Add, -1.0, view(left, count, start), solved.subrows(0, start));
                }
            });
            monitor.check()
        })?;

        let pivots = &mut square[..width];
        pivots.iter_mut().zip(factor.iter().step_by(height + 1)).for_each(|(to, inverse)| *to = -inverse);
        for (to, from) in own.chunks_exact_mut(height).zip(stacked.chunks_exact(height)) {
            to.iter_mut().zip(from).zip(&*pivots).for_each(|((to, from), pivot)| *to = from * pivot);
        }
        let (left, right) = (view(stacked, height, width).transpose(), view(own, height, width));
        run_jobs(is_shared, bands(view_mut(square, width, width), 32), |(start, band)| {
            let count = band.nrows();
            let (left, right) =
                (left.get(start..start + count, start..), right.get(start.., ..start + count));
            product(band.subcols_mut(0, start + count), Accum::Replace, -1.0, left, right);
            Ok(())
        })?;
        for (to, from) in own.chunks_exact_mut(height).zip(square.chunks_exact(width)) {
            to[..width].copy_from_slice(from);
        }
        Ok(())
    })
}
