//! Divides a solve into *runs* of blocks, in *stages* whose runs are independent.
//!
//! A run works on a vector of its own: its columns, then its boundary, the later runs' columns that it
//! touches. These vectors lie side by side, and their places are the *slots*.

use std::ops::Range;

use super::layout::Layout;
use super::lists::{places, Lists};
use super::NONE;

/// The fewest stored entries for which a subtree of the trunk becomes a run.
const GRAIN: usize = 1 << 14;

/// A block, with its columns and rows as places in its run's vector.
pub struct Step {
    pub first: u32,
    pub width: u32,
    pub below: u32,
    pub offset: u32,
}

pub struct Run {
    pub slots: Range<usize>,
    pub steps: Vec<Step>,
    /// The rows below each step, one step after another.
    pub rows: Vec<u32>,
    /// The slots that the end of its vector stands for.
    pub boundary: Vec<u32>,
}

pub struct Sweeps {
    /// From the leaves to the root.
    pub stages: Vec<Vec<Run>>,
    /// The vertex in each slot, or `NONE` on a boundary.
    pub vertices: Vec<u32>,
    /// The slot of each vertex.
    pub slots: Vec<u32>,
}

impl Sweeps {
    /// `order` has each column's vertex.
    pub fn new(layout: &Layout, order: &[u32]) -> Self {
        let (mut vertices, mut local) = (Vec::with_capacity(order.len()), vec![NONE; order.len()]);
        let mut run = |blocks: &mut dyn ExactSizeIterator<Item = usize>| {
            let blocks: Vec<_> = blocks.map(|index| &layout.blocks[index]).collect();
            let mut columns: Vec<u32> = Vec::new();
            let mut place = |column: u32| {
                if local[column as usize] == NONE {
                    local[column as usize] = columns.len() as u32;
                    columns.push(column);
                }
                local[column as usize]
            };
            let mut own = 0;
            let step = |block: &&super::layout::Block| {
                (block.first..block.first + block.width).for_each(|column| own = place(column) + 1);
                Step {
                    first: own - block.width,
                    width: block.width,
                    below: block.below,
                    offset: block.offset,
                }
            };
            let steps = blocks.iter().map(step).collect();
            let mut rows = Vec::with_capacity(blocks.iter().map(|block| block.below as usize).sum());
            blocks.iter().for_each(|block| rows.extend(layout.rows(block).iter().map(|&row| place(row))));
            columns.iter().for_each(|&column| local[column as usize] = NONE);

            let (start, (own, boundary)) = (vertices.len(), columns.split_at(own as usize));
            vertices.extend(own.iter().map(|&column| order[column as usize]));
            vertices.resize(start + columns.len(), NONE);
            let boundary = boundary.iter().map(|&column| order[column as usize]).collect();
            Run { slots: start..vertices.len(), steps, rows, boundary }
        };

        let mut stages: Vec<Vec<Run>> =
            vec![layout.branches.iter().map(|branch| run(&mut branch.blocks.clone())).collect()];
        let (members, depths) = divide_trunk(layout);
        for depth in (0..=depths.iter().copied().max().unwrap_or(0)).rev() {
            let chosen = (0..members.len()).filter(|&k| depths[k] == depth && !members[k].is_empty());
            stages.push(chosen.map(|k| run(&mut members[k].iter().copied())).collect());
        }
        stages.retain(|stage| !stage.is_empty());
        let slots = places(&vertices, order.len());
        for vertex in stages.iter_mut().flatten().flat_map(|run| &mut run.boundary) {
            *vertex = slots[*vertex as usize];
        }
        Self { stages, vertices, slots }
    }
}

/// The blocks of each run of the trunk, and its depth. A run ends where the tree forks into large subtrees.
fn divide_trunk(layout: &Layout) -> (Lists<usize>, Vec<usize>) {
    let (first, blocks) = (layout.trunk.blocks.start, &layout.blocks[layout.trunk.blocks.clone()]);
    let root = blocks.len();
    let parent = |k: usize| {
        layout.rows(&blocks[k]).first().map_or(root, |&row| layout.owners[row as usize] as usize - first)
    };
    let (mut entries, mut large_children) = (vec![0; root + 1], vec![0u32; root + 1]);
    for k in (0..root).filter(|_| layout.is_parallel) {
        entries[k] += blocks[k].len();
        entries[parent(k)] += entries[k];
        large_children[parent(k)] += u32::from(entries[k] >= GRAIN);
    }
    let (mut runs, mut depths) = (vec![0; root + 1], vec![0]);
    for k in (0..root).rev() {
        runs[k] = runs[parent(k)];
        if entries[k] >= GRAIN && large_children[parent(k)] > 1 {
            depths.push(depths[runs[k] as usize] + 1);
            runs[k] = depths.len() as u32 - 1;
        }
    }
    (Lists::by_key(depths.len(), runs[..root].iter().copied().zip(first..)), depths)
}
