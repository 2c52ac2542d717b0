//! The elimination tree of an order, and the number of entries in each column of its factor.

use std::sync::OnceLock;

use super::lists::{find_root, places, Lists};
use super::NONE;

/// Each vertex's neighbours.
pub type Graph = Lists<u32>;

/// Indexed by column of the factor. Columns are in postorder, so every subtree is a range.
pub struct Tree {
    /// The vertex that each column eliminates.
    pub order: Vec<u32>,
    pub parents: Vec<u32>,
    /// The first column of each subtree.
    pub firsts: Vec<u32>,
    counts: OnceLock<Vec<u32>>,
}

impl Tree {
    /// Vertices that `order` omits are left out of the graph.
    pub fn new(graph: &Graph, order: &[u32]) -> Self {
        let (size, place) = (order.len(), places(order, graph.len()));
        let mut parents = vec![NONE; size];
        let mut links: Vec<u32> = (0..size as u32).collect();
        let mut sizes = vec![1; size];
        for (column, &vertex) in (0..).zip(order) {
            for &neighbour in &graph[vertex as usize] {
                // Once everything earlier hangs below this column, no neighbour can add to it.
                if sizes[column as usize] > column {
                    break;
                }
                if place[neighbour as usize] < column {
                    let root = find_root(&mut links, place[neighbour as usize]) as usize;
                    if root != column as usize {
                        (parents[root], links[root]) = (column, column);
                        sizes[column as usize] += sizes[root];
                    }
                }
            }
        }

        // From the roots down, each subtree takes the last free columns of its parent's range.
        let mut tree = Self {
            order: vec![0; size],
            parents: vec![NONE; size],
            firsts: vec![0; size],
            counts: OnceLock::new(),
        };
        let (mut renamed, mut free_end) = (links, vec![size as u32; size + 1]);
        for old in (0..size).rev() {
            let parent = size.min(parents[old] as usize);
            let new = free_end[parent] - 1;
            free_end[parent] -= sizes[old];
            (renamed[old], free_end[old]) = (new, new);
            tree.order[new as usize] = order[old];
            tree.parents[new as usize] = renamed.get(parent).copied().unwrap_or(NONE);
            tree.firsts[new as usize] = new + 1 - sizes[old];
        }
        tree
    }

    /// The lowest common ancestor of two columns, or the later one's root if they have none.
    pub fn common_ancestor(&self, earlier: u32, mut later: u32) -> u32 {
        while self.firsts[later as usize] > earlier && self.parents[later as usize] != NONE {
            later = self.parents[later as usize];
        }
        later
    }

    /// The entries below the diagonal in each column, for the graph that the tree was made from.
    pub fn counts(&self, graph: &Graph) -> &[u32] {
        self.counts.get_or_init(|| self.count(graph))
    }

    /// The method of Gilbert, Ng and Peyton. Its time follows the graph and not the factor, so a hopeless
    /// model is refused promptly.
    fn count(&self, graph: &Graph) -> Vec<u32> {
        let (size, place) = (self.order.len(), places(&self.order, graph.len()));
        // Row i of L is a subtree. Adding 1 at its leaves, and -1 where they meet and above i,
        // makes the sum over a column's descendants 1 exactly where the row has an entry.
        let mut sums: Vec<i64> = (0..size).map(|j| i64::from(self.firsts[j] as usize == j)).collect();
        let mut last_leaf = vec![NONE; size];
        let mut links: Vec<u32> = (0..size as u32).collect();
        for column in 0..size {
            for &neighbour in &graph[self.order[column] as usize] {
                let row = place[neighbour as usize] as usize;
                let Some(leaf) = last_leaf.get_mut(row).filter(|_| row > column) else { continue };
                if *leaf == NONE || *leaf < self.firsts[column] {
                    sums[column] += 1;
                    if *leaf != NONE {
                        sums[find_root(&mut links, *leaf) as usize] -= 1;
                    }
                    *leaf = column as u32;
                }
            }
            let parent = self.parents[column];
            if parent != NONE {
                links[column] = parent;
                sums[parent as usize] += sums[column] - 1;
            }
        }
        sums.iter().map(|&count| count as u32 - 1).collect()
    }
}

/// The multiplications and additions of a factorisation with these column counts.
pub fn flops(counts: &[u32]) -> f64 {
    counts.iter().map(|&below| (f64::from(below) + 1.0).powi(2)).sum()
}
