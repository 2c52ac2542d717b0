//! Orders of elimination that keep the factor sparse.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::Arc;
use std::time::Duration;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::amd;
use faer::sparse::SymbolicSparseColMatRef;
use feral_metis::{CscPattern, Interrupt, MetisOptions};

use super::lists::{places, Lists};
use super::tree::{flops, Graph, Tree};
use super::NONE;
use crate::{Error, Monitor, Result};

/// The tree and column counts of a good order for the graph's first `size` vertices.
pub fn order(graph: &Graph, size: usize, monitor: &Monitor) -> Result<(Tree, Vec<u32>)> {
    // Dense rows, such as fixed effects, would slow the search and belong at the end anyway.
    let degree = |vertex: &u32| graph[*vertex as usize].len();
    let limit = (size / 2).min(5 * size.isqrt()).max(8);
    let (mut dense, sparse): (Vec<u32>, Vec<u32>) = (0..size as u32).partition(|v| degree(v) > limit);
    dense.sort_by_key(degree);
    let place = places(&sparse, graph.len());
    let mut core = Lists::new();
    for &vertex in &sparse {
        core.push(graph[vertex as usize].iter().map(|&v| place[v as usize]).filter(|&v| v != NONE));
    }
    let analyse = |core_order: Vec<u32>| {
        monitor.check()?;
        let order = core_order.iter().map(|&vertex| sparse[vertex as usize]).chain(dense.iter().copied());
        let tree = Tree::new(graph, &order.collect::<Vec<_>>());
        let counts = tree.counts(graph);
        Ok((tree, counts))
    };

    let (core_order, core_flops) = minimum_degree(&core)?;
    let best = analyse(core_order)?;
    if is_worth_dissecting(&core, core_flops) {
        let other = analyse(nested_dissection(&core, monitor)?)?;
        if flops(&other.1) < flops(&best.1) {
            return Ok(other);
        }
    }
    Ok(best)
}

fn failed(reason: impl std::fmt::Debug) -> Error {
    Error::Malformed(format!("the precision matrix could not be ordered ({reason:?})"))
}

fn narrow<I: TryFrom<usize, Error: std::fmt::Debug>>(indices: impl Iterator<Item = usize>) -> Result<Vec<I>> {
    indices.map(|index| I::try_from(index).map_err(failed)).collect()
}

/// The order, and an estimate of its flops.
pub fn minimum_degree(graph: &Graph) -> Result<(Vec<u32>, f64)> {
    let size = graph.len();
    let mut order: Vec<u32> = (0..size as u32).collect();
    if graph.items.is_empty() {
        return Ok((order, 0.0));
    }
    let starts = narrow(graph.starts.iter().copied())?;
    let matrix = SymbolicSparseColMatRef::new_checked(size, size, &starts, None, &graph.items);
    let mut memory =
        MemBuffer::try_new(amd::order_scratch::<u32>(size, graph.items.len())).map_err(failed)?;
    let stack = MemStack::new(&mut memory);
    let work =
        amd::order(&mut order, &mut vec![0; size], matrix, Default::default(), stack).map_err(failed)?;
    Ok((order, 2.0 * work.n_mult_subs_ldl))
}

/// Nested dissection costs about a microsecond for each edge, which a fit must repay. Minimum degree
/// does as well on regular plane meshes, where it needs about 2 edges^1.5 flops.
fn is_worth_dissecting(graph: &Graph, minimum_degree_flops: f64) -> bool {
    let edges = graph.items.len() as f64;
    minimum_degree_flops > edges * (3.0 * edges.sqrt()).max(1500.0) && has_separators(graph)
}

/// False where a few steps lead everywhere, as with crossed effects: no small set divides such a graph.
fn has_separators(graph: &Graph) -> bool {
    const FAR: u32 = 7;
    let (mut distance, mut queue) = (vec![NONE; graph.len()], VecDeque::new());
    for start in 0..graph.len() {
        if distance[start] == NONE {
            distance[start] = 0;
            queue.push_back(start);
        }
        while let Some(vertex) = queue.pop_front() {
            if distance[vertex] >= FAR {
                return true;
            }
            for &next in &graph[vertex] {
                if distance[next as usize] == NONE {
                    distance[next as usize] = distance[vertex] + 1;
                    queue.push_back(next as usize);
                }
            }
        }
    }
    false
}

fn nested_dissection(graph: &Graph, monitor: &Monitor) -> Result<Vec<u32>> {
    let starts = narrow(graph.starts.iter().copied())?;
    let neighbours = narrow(graph.items.iter().map(|&vertex| vertex as usize))?;
    let matrix = CscPattern::new(graph.len(), &starts, &neighbours).ok_or_else(|| failed("graph"))?;
    // It can take seconds and listens to a flag of its own, so a thread passes cancellation on.
    let cancelled = Arc::new(AtomicBool::new(false));
    let interrupt = Interrupt::none().with_flag(cancelled.clone());
    let result = std::thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            while finished.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                cancelled.store(monitor.check().is_err(), Ordering::Relaxed);
            }
        });
        feral_metis::metis_order_interruptible(&matrix, &MetisOptions::default(), &interrupt)
    });
    monitor.check()?;
    Ok(result.map_err(failed)?.0.into_iter().map(|vertex| vertex as u32).collect())
}
