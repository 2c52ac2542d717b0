//! Merges columns into dense blocks where the zeros that this stores cost less than they save.

use super::lists::{find_root, Lists};
use super::thin::is_thin;
use super::tree::Tree;
use super::NONE;

/// Wider supernodes are cut into blocks, which threads can update independently.
pub const MAX_WIDTH: usize = 128;

/// A block's cost in rough nanoseconds for a factorisation and a selected inverse, as the
/// coefficients of 1, w, w^2 and w^3 in its width w.
fn cost_terms(below: usize) -> [f64; 4] {
    const CALLS: f64 = 500.0;
    const ENTRY: f64 = 4.0;
    const FLOP: f64 = 0.06;
    let below = below as f64;
    [CALLS + below * below, 25.0 + below * (ENTRY + FLOP * below), ENTRY + 1.3 * FLOP * below, FLOP / 3.0]
}

pub fn cost(width: usize, below: usize) -> f64 {
    if is_thin(width, below) {
        return 10.0 + 0.6 * (below * below) as f64;
    }
    cost_terms(below).iter().rev().fold(0.0, |sum, term| sum * width as f64 + term)
}

#[derive(Clone, Copy)]
struct Supernode {
    width: usize,
    below: usize,
    nonzeros: usize,
}

impl Supernode {
    /// The two as one with `below` rows under it, if that is cheaper.
    fn merge(self, other: Self, below: usize) -> Option<Self> {
        let (width, nonzeros) = (self.width + other.width, self.nonzeros + other.nonzeros);
        let stored = width * (width + 1) / 2 + width * below;
        let apart = cost(self.width, self.below) + cost(other.width, other.below);
        let is_free = stored == nonzeros && !is_thin(self.width, self.below);
        // A lone column always looks dear, so growth stops at the width with the least cost a column.
        let is_compact = || {
            let terms = cost_terms(below);
            (width * width) as f64 * terms[2] <= terms[0] || 10 * nonzeros >= 9 * stored
        };
        (is_free || cost(width, below) < apart && is_compact()).then_some(Self { width, below, nonzeros })
    }
}

/// The vertices of each block, in an order of elimination equivalent to the tree's.
pub fn amalgamate(tree: &Tree, counts: &[u32]) -> Lists<u32> {
    let size = counts.len();
    let lone = |&below: &u32| Supernode { width: 1, below: below as usize, nonzeros: below as usize + 1 };
    // A supernode is known by its last column.
    let mut supernodes: Vec<_> = counts.iter().map(lone).collect();
    let mut links: Vec<u32> = (0..size as u32).collect();
    let children =
        Lists::by_key(size, tree.parents.iter().copied().zip(0u32..).filter(|pair| pair.0 != NONE));
    for parent in 0..size {
        let below = counts[parent] as usize;
        let mut join = |from: u32, to: usize, below: usize| {
            if links[from as usize] != from {
                return true;
            }
            let merged = supernodes[from as usize].merge(supernodes[to], below);
            merged.map(|merged| (supernodes[to], links[from as usize]) = (merged, to as u32)).is_some()
        };
        if let Some(&tallest) = children[parent].iter().max_by_key(|&&child| counts[child as usize]) {
            join(tallest, parent, below);
        }
        // Siblings merge too: independent nodes under dense rows then update them by one product.
        let mut sibling = None;
        for &child in &children[parent] {
            if !join(child, parent, below) {
                if let Some(sibling) = sibling.replace(child) {
                    join(sibling, child as usize, below + 1);
                }
            }
        }
    }

    let lasts: Vec<u32> = (0..size as u32).map(|column| find_root(&mut links, column)).collect();
    let whole = Lists::by_key(size, lasts.iter().copied().zip(tree.order.iter().copied()));
    let mut starts = vec![0];
    for ends in whole.starts.windows(2) {
        let width = ends[1] - ends[0];
        let blocks = width.div_ceil(MAX_WIDTH);
        starts.extend((1..=blocks).map(|block| ends[0] + width * block / blocks));
    }
    Lists { starts, items: whole.items }
}
