//! Divides the blocks into branches that threads eliminate independently, and a trunk above them.
//!
//! The division depends on the pattern alone, so results do not depend on the number of threads.

use super::lists::Lists;
use super::supernodes::cost;
use super::NONE;

/// Factors cheaper than this, in the units of `cost`, stay on one thread.
const PARALLEL_COST: f64 = 2e6;
/// A branch holds at most one part in this many of the work.
const SHARES: f64 = 16.0;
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
            for block in (0..count).filter(|&block| parents[block] != NONE) {
                work[parents[block] as usize] += work[block];
            }
            let in_trunk = |block: usize| work.get(block).is_none_or(|&work| work > total / SHARES);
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
            // Small subtrees share a branch.
            let (mut pool, mut pooled) = (Vec::new(), 0.0);
            for root in (0..count).filter(|&block| !in_trunk(block) && in_trunk(parents[block] as usize)) {
                if work[root] > total / (16.0 * SHARES) {
                    try_branch(&[root], work[root]);
                    continue;
                }
                pool.push(root);
                pooled += work[root];
                if pooled > total / (2.0 * SHARES) {
                    try_branch(&std::mem::take(&mut pool), std::mem::take(&mut pooled));
                }
            }
            try_branch(&pool, pooled);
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
