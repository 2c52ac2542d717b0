//! Where each entry of the factor is stored.
//!
//! A block is a dense matrix stored by column: its own columns' square, then the rows below. The
//! diagonal holds 1/d.

use std::ops::Range;

use super::links::{Links, Segment};
use super::lists::Lists;
use super::schedule::Schedule;
use super::thin::is_thin;
use super::NONE;

#[derive(Clone, Default)]
pub struct Block {
    /// The first of its columns.
    pub first: u32,
    pub width: u32,
    pub below: u32,
    /// Its start in the factor's values.
    pub offset: u32,
    rows: usize,
    /// A range of `Layout::indices` for a thin block, and of `Layout::segments` for any other.
    links: Range<usize>,
}

impl Block {
    /// Its width, and the number of rows below.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.width as usize, self.below as usize)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.width as usize * (self.width + self.below) as usize
    }

    #[inline]
    pub fn is_thin(&self) -> bool {
        is_thin(self.width as usize, self.below as usize)
    }
}

/// A branch or the trunk. Links count from the part's start, and past its end they lead into a
/// square matrix on its boundary, which stands in for the trunk.
pub struct Part {
    pub blocks: Range<usize>,
    pub values: Range<usize>,
    /// A block without columns, whose rows are the boundary and whose links lead into the trunk.
    pub boundary: Block,
}

pub struct Layout {
    pub blocks: Vec<Block>,
    pub branches: Vec<Part>,
    pub trunk: Part,
    pub is_parallel: bool,
    /// The greatest height of a block.
    pub tallest: usize,
    /// The block of each column.
    pub owners: Vec<u32>,
    rows: Vec<u32>,
    segments: Vec<Segment>,
    indices: Vec<u32>,
}

/// The rows below each block, and its parent. `entries` lists each column's (row, _).
pub fn structure(columns: &Lists<u32>, entries: &Lists<(u32, u32)>) -> (Lists<u32>, Vec<u32>) {
    let owner = |block: usize| std::iter::repeat_n(block as u32, columns[block].len());
    let owners: Vec<u32> = (0..columns.len()).flat_map(owner).collect();
    let (mut rows, mut parents) = (Lists::new(), vec![NONE; columns.len()]);
    let (mut last_child, mut sibling) = (parents.clone(), parents.clone());
    let (mut seen_by, mut found) = (vec![usize::MAX; owners.len()], Vec::new());
    for (block, ends) in columns.starts.windows(2).enumerate() {
        let mut add = |row: u32| {
            if row as usize >= ends[1] && std::mem::replace(&mut seen_by[row as usize], block) != block {
                found.push(row);
            }
        };
        let mut child = last_child[block];
        while child != NONE {
            rows[child as usize].iter().copied().for_each(&mut add);
            child = sibling[child as usize];
        }
        entries.items[entries.starts[ends[0]]..entries.starts[ends[1]]].iter().for_each(|entry| add(entry.0));
        found.sort_unstable();
        if let Some(&row) = found.first() {
            parents[block] = owners[row as usize];
            sibling[block] = std::mem::replace(&mut last_child[parents[block] as usize], block as u32);
        }
        rows.push(found.drain(..));
    }
    (rows, parents)
}

impl Layout {
    /// The layout lacks its links at first.
    pub fn new(columns: &Lists<u32>, rows: Lists<u32>, schedule: Schedule) -> Self {
        let Lists { starts: row_starts, items: mut rows } = rows;
        let (mut blocks, mut branches) = (Vec::with_capacity(columns.len()), Vec::new());
        let (mut owners, mut offset) = (vec![0; columns.items.len()], 0);
        for part in 0..schedule.parts.len() {
            let (first_block, first_value) = (blocks.len(), offset);
            for index in schedule.parts[part].iter().map(|&index| index as usize) {
                owners[columns.starts[index]..columns.starts[index + 1]].fill(blocks.len() as u32);
                let block = Block {
                    first: columns.starts[index] as u32,
                    width: columns[index].len() as u32,
                    below: (row_starts[index + 1] - row_starts[index]) as u32,
                    offset: offset as u32,
                    rows: row_starts[index],
                    links: 0..0,
                };
                offset += block.len();
                blocks.push(block);
            }
            let boundary_rows = schedule.boundaries.get(part).map_or(&[][..], Vec::as_slice);
            let boundary = Block { below: boundary_rows.len() as u32, rows: rows.len(), ..Block::default() };
            rows.extend_from_slice(boundary_rows);
            branches.push(Part { blocks: first_block..blocks.len(), values: first_value..offset, boundary });
        }
        let trunk = branches.remove(schedule.boundaries.len());
        Self {
            tallest: blocks.iter().map(|block| (block.width + block.below) as usize).max().unwrap_or(0),
            blocks,
            branches,
            trunk,
            is_parallel: schedule.is_parallel,
            owners,
            rows,
            segments: Vec::new(),
            indices: Vec::new(),
        }
    }

    pub fn link(&mut self, links: Links) {
        let boundaries = self.branches.iter_mut().map(|branch| &mut branch.boundary);
        self.blocks
            .iter_mut()
            .chain(boundaries)
            .zip(links.ranges)
            .for_each(|(block, range)| block.links = range);
        (self.segments, self.indices) = (links.segments, links.indices);
    }

    /// Where increasing `rows`, which the target must have, lie in each of its columns.
    pub fn places_in<'a>(&'a self, target: &'a Block, rows: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        let (below, mut next) = (self.rows(target), 0);
        rows.iter().map(move |&row| {
            if row < target.first + target.width {
                return row - target.first;
            }
            if below[next] != row {
                next += below[next..].partition_point(|&other| other < row);
            }
            debug_assert_eq!(below[next], row);
            next += 1;
            target.width + next as u32 - 1
        })
    }

    pub fn owner(&self, column: u32) -> &Block {
        &self.blocks[self.owners[column as usize] as usize]
    }

    /// Where the factor's entry (row, column) is stored.
    pub fn position(&self, row: u32, column: u32) -> u32 {
        let block = self.owner(column);
        let place: u32 = self.places_in(block, &[row]).sum();
        block.offset + (column - block.first) * (block.width + block.below) + place
    }

    #[inline]
    pub fn rows(&self, block: &Block) -> &[u32] {
        &self.rows[block.rows..][..block.below as usize]
    }

    /// The position of every entry that a thin block updates, by column of the lower triangle.
    #[inline]
    pub fn targets(&self, block: &Block) -> &[u32] {
        &self.indices[block.links.clone()]
    }

    #[inline]
    pub fn segments(&self, block: &Block) -> &[Segment] {
        &self.segments[block.links.clone()]
    }

    /// The target's row for each of the block's rows from the segment's first on.
    #[inline]
    pub fn places(&self, segment: &Segment) -> &[u32] {
        &self.indices[segment.places.clone()]
    }

    /// The number of values that a factor stores.
    pub fn len(&self) -> usize {
        self.trunk.values.end
    }
}

/// Increasing places as a range, if they have no gaps.
#[inline]
pub fn as_range(places: &[u32]) -> Option<Range<usize>> {
    let range = *places.first()? as usize..*places.last()? as usize + 1;
    (range.len() == places.len()).then_some(range)
}
