//! The numerical factorisation: each block is factorised, then updates the later ones.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut};

use super::dense::{self, bands, lower_product, view, view_mut, with_scratch};
use super::lanes::divide_rows;
use super::layout::{as_range, Block, Layout, Part};
use super::links::Segment;
use super::thin;
use crate::parallel::{run_jobs, take};
use crate::{Monitor, Result};

/// Segments are updated together, by one product, until they have this many columns.
const STRIP: usize = 48;

/// Overwrites a matrix in the factor's layout by its factor. Pivots are not checked here.
pub fn eliminate(
    layout: &Layout,
    values: &mut [f64],
    workspace: &mut Vec<f64>,
    monitor: &Monitor,
) -> Result<()> {
    let (mut rest, trunk) = values.split_at_mut(layout.trunk.values.start);
    let side = |branch: &Part| branch.boundary.below as usize;
    let needed = layout.branches.iter().map(|branch| side(branch).pow(2)).sum();
    if workspace.len() < needed {
        *workspace = vec![0.0; needed.max(layout.len())];
    }

    let mut spare = workspace.as_mut_slice();
    let jobs = layout
        .branches
        .iter()
        .map(|branch| (branch, take(&mut rest, branch.values.len()), take(&mut spare, side(branch).pow(2))));
    run_jobs(layout.is_parallel, jobs, |(branch, own, boundary)| {
        boundary.fill(0.0);
        eliminate_part(layout, branch, own, boundary, false, monitor)
    })?;

    let mut spare = workspace.as_mut_slice();
    for branch in &layout.branches {
        let (side, boundary) = (side(branch), &*take(&mut spare, side(branch).pow(2)));
        let strips =
            strips(layout.segments(&branch.boundary), Window { start: 0, values: &mut *trunk }, &mut []);
        run_jobs(dense::is_worth_sharing(1, side), strips, |(strip, mut window)| {
            scatter(layout, strip, &mut window, |k| (1.0, &boundary[k * (side + 1)..]));
            monitor.check()
        })?;
    }
    eliminate_part(layout, &layout.trunk, trunk, &mut [], layout.is_parallel, monitor)
}

/// The values of a part from position `start` on.
struct Window<'a> {
    start: usize,
    values: &'a mut [f64],
}

fn eliminate_part(
    layout: &Layout,
    part: &Part,
    values: &mut [f64],
    boundary: &mut [f64],
    may_share: bool,
    monitor: &Monitor,
) -> Result<()> {
    for block in &layout.blocks[part.blocks.clone()] {
        let offset = block.offset as usize - part.values.start;
        if block.is_thin() {
            thin::eliminate(block.below, values, boundary, offset, layout.targets(block));
        } else {
            let (own, later) = values[offset..].split_at_mut(block.len());
            let later = Window { start: offset + block.len(), values: later };
            eliminate_block(layout, block, own, later, boundary, may_share, monitor)?;
        }
    }
    monitor.check()
}

#[inline(never)]
fn eliminate_block(
    layout: &Layout,
    block: &Block,
    own: &mut [f64],
    later: Window,
    boundary: &mut [f64],
    may_share: bool,
    monitor: &Monitor,
) -> Result<()> {
    let (width, below) = block.shape();
    let is_shared = may_share && dense::is_worth_sharing(width, below);
    if width <= dense::NARROW {
        dense::factorise_narrow(own, width + below);
    } else {
        let (mut square, rows) = view_mut(own, width + below, width).split_at_row_mut(width);
        dense::factorise_square(square.rb_mut());
        run_jobs(is_shared, bands(rows, dense::band_height(below, is_shared)), |(_, band)| {
            divide_rows(square.rb(), band);
            Ok(())
        })?;
    }

    let (square, rows) = view(own, width + below, width).split_at_row(width);
    run_jobs(is_shared, strips(layout.segments(block), later, boundary), |(strip, mut window)| {
        let start = strip[0].columns.start;
        if width == 1 {
            scatter(layout, strip, &mut window, |k| (-own[1 + k] / own[0], &own[1 + k..]));
            return monitor.check();
        }
        let (height, columns) = (below - start, strip[strip.len() - 1].columns.end - start);
        with_scratch(columns * (width + height), |scratch| {
            let (update, scaled) = scratch.split_at_mut(columns * height);
            dense::scale_columns(scaled, rows.subrows(start, columns), |j| 1.0 / square[(j, j)]);
            let (left, right) = (rows.subrows(start, height), view(scaled, columns, width).transpose());
            if let Some(target) = window.as_matrix(layout, strip) {
                return lower_product(target, Accum::Add, -1.0, left, right);
            }
            lower_product(view_mut(update, height, columns), Accum::Replace, -1.0, left, right);
            scatter(layout, strip, &mut window, |k| (1.0, &update[(k - start) * (height + 1)..]));
        });
        monitor.check()
    })
}

/// The values that one strip may write: some of the part's own, then some of its boundary's.
struct Targets<'a>([Window<'a>; 2]);

impl Targets<'_> {
    /// A segment's target, from the first column that the segment updates.
    #[inline]
    fn of(&mut self, segment: &Segment) -> &mut [f64] {
        let start = segment.start;
        let window = &mut self.0[usize::from(start >= self.0[1].start)];
        &mut window.values[start - window.start..]
    }

    /// The strip's destination, if it is one dense piece of one target.
    fn as_matrix(&mut self, layout: &Layout, strip: &[Segment]) -> Option<MatMut<'_, f64>> {
        let [segment] = strip else { return None };
        let rows = as_range(layout.places(segment))?;
        let target = view_mut(self.of(segment), segment.stride, segment.columns.len());
        Some(target.subrows_mut(rows.start, rows.len()))
    }
}

/// Groups segments into strips, each with the values that it alone writes.
fn strips<'a>(
    mut segments: &'a [Segment],
    own: Window<'a>,
    boundary: &'a mut [f64],
) -> impl Iterator<Item = (&'a [Segment], Targets<'a>)> {
    let boundary = Window { start: own.start + own.values.len(), values: boundary };
    let mut windows = [own, boundary];
    std::iter::from_fn(move || {
        let start = segments.first()?.columns.start;
        let short = segments.iter().take_while(|segment| segment.columns.end - start < STRIP).count();
        let strip;
        (strip, segments) = segments.split_at(segments.len().min(short + 1));
        let end = segments.first().map_or(usize::MAX, |next| next.start);
        let front = windows.each_mut().map(|window| {
            let len = end.saturating_sub(window.start).min(window.values.len());
            window.start += len;
            Window { start: window.start - len, values: take(&mut window.values, len) }
        });
        Some((strip, Targets(front)))
    })
}

/// Adds a strip's update. `column(k)` gives a factor, and column k from its diagonal down.
#[inline]
fn scatter<'a>(
    layout: &Layout,
    strip: &[Segment],
    targets: &mut Targets,
    column: impl Fn(usize) -> (f64, &'a [f64]),
) {
    for segment in strip {
        let (places, target) = (layout.places(segment), targets.of(segment));
        for k in 0..segment.columns.len() {
            let to = &mut target[(places[k] - places[0]) as usize * segment.stride..][..segment.stride];
            let (factor, from) = column(segment.columns.start + k);
            match as_range(&places[k..]) {
                Some(rows) => to[rows].iter_mut().zip(from).for_each(|(to, from)| *to += factor * from),
                None => places[k..].iter().zip(from).for_each(|(&i, from)| to[i as usize] += factor * from),
            }
        }
    }
}
