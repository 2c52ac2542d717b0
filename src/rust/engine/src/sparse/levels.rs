//! A graph's vertices by their distance from the first of their piece, and orders for long, narrow graphs.
//!
//! The vertices at one distance, a *level*, separate those before from those after.

use std::ops::Range;

use super::lists::Lists;
use super::tree::Graph;
use super::NONE;

pub struct Levels {
    /// The vertices of each connected piece, by increasing distance.
    queue: Vec<u32>,
    pieces: Vec<Range<usize>>,
    distances: Vec<u32>,
    /// The greatest distance.
    pub depth: usize,
}

impl Levels {
    pub fn new(graph: &Graph) -> Self {
        let (mut queue, mut distances) = (Vec::with_capacity(graph.len()), vec![NONE; graph.len()]);
        let (mut pieces, mut depth) = (Vec::new(), 0);
        for start in 0..graph.len() {
            if distances[start] != NONE {
                continue;
            }
            let (first, mut next) = (queue.len(), queue.len());
            distances[start] = 0;
            queue.push(start as u32);
            while let Some(&vertex) = queue.get(next) {
                let distance = distances[vertex as usize];
                for &neighbour in &graph[vertex as usize] {
                    if distances[neighbour as usize] == NONE {
                        distances[neighbour as usize] = distance + 1;
                        queue.push(neighbour);
                    }
                }
                (next, depth) = (next + 1, depth.max(distance as usize));
            }
            pieces.push(first..next);
        }
        Self { queue, pieces, distances, depth }
    }

    /// Eliminates every other level, `halvings` times over, and then each piece from both ends at once,
    /// which two threads can do. Halving keeps short the stretch whose dense rows a column inherits.
    pub fn order(&self, halvings: u32) -> Vec<u32> {
        let mut inwards = self.queue.clone();
        self.pieces.iter().for_each(|piece| inwards[piece.start + piece.len() / 2..piece.end].reverse());
        let round = |vertex: u32| (self.distances[vertex as usize] + 1).trailing_zeros().min(halvings);
        Lists::by_key(halvings as usize + 1, inwards.iter().map(|&vertex| (round(vertex), vertex))).items
    }
}
