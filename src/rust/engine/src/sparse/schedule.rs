//! Divides the blocks into branches that threads eliminate independently, and a trunk above them.
//!
//! The division depends on the pattern alone, so results do not depend on the number of threads.

use super::dense::is_worth_sharing;
use super::lists::Lists;
use super::supernodes::cost;
use super::NONE;

/// Factors cheaper than this, in the units of `cost`, stay on one thread.
const PARALLEL_COST: f64 = 2e5;
/// A branch holds at most one part in this many of the work.
const SHARES: f64 = 8.0;
/// Unless it is a chain of small blocks, which threads cannot share, and has this much of the work at most.
const CHAIN_SHARE: f64 = 0.6;
/// The least share of the work that makes a branch.
const LEAST_SHARE: f64 = 1.0 / 512.0;
/// The least work for each entry of a branch's boundary matrix.
const COST_PER_BOUNDARY_ENTRY: f64 = 8.0;

pub struct Schedule {
    /// The blocks of each branch, and last those of the trunk.
    pub parts: Lists<u32>,
    /// The trunk's columns that each branch updates.
    pub boundaries: Vec<Vec<u32>>,
    pub is_parallel: bool,
}

impl Schedule {
    /// `columns` and `rows` are each block's own columns and the rows below them.
    pub fn new(columns: &Lists<u32>, rows: &Lists<u32>, parents: &[u32]) -> Self {
        let count = parents.len();
        let mut work: Vec<f64> =
            (0..count).map(|block| cost(columns[block].len(), rows[block].len())).collect();
        let total: f64 = work.iter().sum();
        let is_parallel = total > PARALLEL_COST;
        let mut branch_of = vec![NONE; count];
        let mut boundaries = Vec::new();
        if is_parallel {
            let is_trunk = find_trunk(columns, rows, parents, &mut work, total);
            let in_trunk = |block: usize| is_trunk.get(block).is_none_or(|&is_trunk| is_trunk);
            let mut seen = vec![false; columns.items.len()];
            let mut try_branch = |roots: &[usize], work: f64| {
                let all = roots.iter().flat_map(|&root| &rows[root]).copied();
                let mut boundary: Vec<u32> =
                    all.filter(|&row| !std::mem::replace(&mut seen[row as usize], true)).collect();
                boundary.iter().for_each(|&row| seen[row as usize] = false);
                if work > COST_PER_BOUNDARY_ENTRY * (boundary.len() as f64).powi(2) {
                    roots.iter().for_each(|&root| branch_of[root] = boundaries.len() as u32);
                    boundary.sort_unstable();
                    boundaries.push(boundary);
                }
            };
            // Small subtrees share a branch, but only under one parent: the trunk has an entry for every
            // pair of their rows, and need not have one for rows under different parents.
            let mut roots: Vec<usize> =
                (0..count).filter(|&block| !in_trunk(block) && in_trunk(parents[block] as usize)).collect();
            roots.sort_by_key(|&root| parents[root]);
            for siblings in roots.chunk_by(|&a, &b| parents[a] == parents[b]) {
                let (mut pool, mut pooled) = (Vec::new(), 0.0);
                for &root in siblings {
                    if work[root] > LEAST_SHARE * total {
                        try_branch(&[root], work[root]);
                        continue;
                    }
                    pool.push(root);
                    pooled += work[root];
                    if pooled > total / (4.0 * SHARES) {
                        try_branch(&std::mem::take(&mut pool), std::mem::take(&mut pooled));
                    }
                }
                if pooled > LEAST_SHARE * total {
                    try_branch(&pool, pooled);
                }
            }
            for block in (0..count).rev().filter(|&block| !in_trunk(parents[block] as usize)) {
                branch_of[block] = branch_of[parents[block] as usize];
            }
        }
        let trunk = boundaries.len() as u32;
        let parts =
            Lists::by_key(boundaries.len() + 1, branch_of.iter().map(|&part| part.min(trunk)).zip(0..));
        Self { parts, boundaries, is_parallel }
    }
}

/// Marks the blocks whose subtrees are to be divided, and turns each block's `work` into its subtree's.
fn find_trunk(
    columns: &Lists<u32>,
    rows: &Lists<u32>,
    parents: &[u32],
    work: &mut [f64],
    total: f64,
) -> Vec<bool> {
    let own = |block: usize| match (columns[block].len(), rows[block].len()) {
        (width, below) if is_worth_sharing(width, below) => 0.0,
        (width, below) => cost(width, below),
    };
    // The work under each block that threads cannot share: that of its children that are too small for a
    // branch even together, and the most that another child has.
    let (mut crumbs, mut chains) = (vec![0.0; work.len()], vec![0.0; work.len()]);
    for (block, &parent) in parents.iter().enumerate() {
        chains[block] += own(block) + if crumbs[block] > LEAST_SHARE * total { 0.0 } else { crumbs[block] };
        if parent == NONE {
            continue;
        }
        work[parent as usize] += work[block];
        if work[block] > LEAST_SHARE * total {
            chains[parent as usize] = f64::max(chains[parent as usize], chains[block]);
        } else {
            crumbs[parent as usize] += work[block];
        }
    }
    let mut is_trunk = vec![false; work.len()];
    for (block, &parent) in parents.iter().enumerate().rev() {
        let is_chain = chains[block] > 0.7 * work[block] && work[block] < CHAIN_SHARE * total;
        is_trunk[block] =
            work[block] > total / SHARES && !is_chain && (parent == NONE || is_trunk[parent as usize]);
    }
    is_trunk
}
