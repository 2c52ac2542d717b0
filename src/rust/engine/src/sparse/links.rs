//! Where each block's update goes.
//!
//! Eliminating a block subtracts from the entries (i, k) for all its rows i >= k below, and the selected
//! inverse reads those same entries, so both use one set of links.

use std::ops::Range;

use super::layout::{Block, Layout, Part};
use super::supernodes::MAX_WIDTH;
use crate::{Monitor, Result};

/// Those of a block's rows below that are columns of one later block, the target.
pub struct Segment {
    pub columns: Range<usize>,
    /// Where in the part the first of those columns starts, and the target's height.
    pub start: usize,
    pub stride: usize,
    /// Where `Layout::indices` has the target's row for each row from `columns.start` on.
    pub places: Range<usize>,
}

#[derive(Default)]
pub struct Links {
    /// For each block, then for each branch's boundary: its `indices` if it is thin, else its `segments`.
    pub ranges: Vec<Range<usize>>,
    pub segments: Vec<Segment>,
    pub indices: Vec<u32>,
}

impl Links {
    pub fn new(layout: &Layout, monitor: &Monitor) -> Result<Self> {
        let mut links = Self::default();
        links.ranges.reserve_exact(layout.blocks.len() + layout.branches.len());
        for part in layout.branches.iter().chain([&layout.trunk]) {
            for index in part.blocks.clone() {
                monitor.check()?;
                let (block, previous) = (&layout.blocks[index], &layout.blocks[index.max(1) - 1]);
                let is_repeat = index > part.blocks.start
                    && block.is_thin() == previous.is_thin()
                    && layout.rows(block) == layout.rows(previous);
                let range =
                    if is_repeat { links.ranges[index - 1].clone() } else { links.add(layout, block, part) };
                links.ranges.push(range);
            }
        }
        for branch in &layout.branches {
            let range = links.add(layout, &branch.boundary, &layout.trunk);
            links.ranges.push(range);
        }
        Ok(links)
    }

    fn add(&mut self, layout: &Layout, block: &Block, part: &Part) -> Range<usize> {
        let (Self { segments, indices, .. }, rows) = (self, layout.rows(block));
        let (first_segment, first_index) = (segments.len(), indices.len());
        let mut start = 0;
        while start < rows.len() {
            let owner = layout.owners[rows[start] as usize] as usize;
            let is_inside = part.blocks.contains(&owner);
            let target = if is_inside { &layout.blocks[owner] } else { &part.boundary };
            let base = if is_inside { target.offset as usize - part.values.start } else { part.values.len() };
            let stride = (target.width + target.below) as usize;
            let from = indices.len();
            indices.extend(layout.places_in(target, &rows[start..]));
            let column = base + indices[from] as usize * stride;
            if block.is_thin() {
                indices[from..].iter_mut().for_each(|place| *place += column as u32);
                start += 1;
                continue;
            }
            let own = indices[from..]
                .iter()
                .take(MAX_WIDTH)
                .take_while(|&&place| !is_inside || place < target.width);
            let end = start + own.count();
            segments.push(Segment {
                columns: start..end,
                start: column,
                stride,
                places: from..indices.len(),
            });
            start = end;
        }
        if block.is_thin() {
            first_index..indices.len()
        } else {
            first_segment..segments.len()
        }
    }
}
