//! Orders of elimination that keep the factor sparse.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::Arc;
use std::time::Duration;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::amd;
use faer::sparse::SymbolicSparseColMatRef;
use feral_metis::{CscPattern, Interrupt, MetisOptions};

use super::levels::Levels;
use super::lists::{places, Lists};
use super::tree::{flops, Graph, Tree};
use super::NONE;
use crate::parallel::join;
use crate::{Error, Monitor, Result};

/// A long graph has at least this many levels, and far more than a plane mesh of its size.
const LONG: usize = 4000;
/// A long graph's own order can be shared among threads, which is worth this factor in flops.
const SHARING_GAIN: f64 = 1.3;
/// With fewer levels a few steps lead everywhere, as with crossed effects: no small set divides the graph.
const FAR: usize = 7;

/// The tree of a good order for the graph's first `size` vertices.
pub fn order(graph: &Graph, size: usize, monitor: &Monitor) -> Result<Tree> {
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
        Ok(Tree::new(graph, &order.collect::<Vec<_>>()))
    };

    let levels = Levels::new(&core);
    let general = || {
        let (core_order, core_flops) = minimum_degree(&core)?;
        if levels.depth < FAR || !is_worth_dissecting(&core, core_flops) {
            return analyse(core_order);
        }
        cheaper(graph, || analyse(core_order), || analyse(nested_dissection(&core, monitor)?), 1.0)
    };
    let lengthwise = || {
        // Rows that each touch part of a series, such as the hour of the day, fill in along it.
        let partial = dense.iter().filter(|vertex| degree(vertex) <= size / 2).count();
        let Some(halvings) = (partial / 3).checked_ilog2().filter(|&halvings| halvings > 0) else {
            return analyse(levels.order(0));
        };
        cheaper(graph, || analyse(levels.order(0)), || analyse(levels.order(halvings)), 1.0)
    };
    if levels.depth < LONG.max(core.len().isqrt() * 8) {
        general()
    } else if levels.depth + 1 == core.len() {
        lengthwise()
    } else {
        cheaper(graph, lengthwise, general, SHARING_GAIN)
    }
}

/// The first order, unless it needs over `allowance` times the second's flops.
fn cheaper(
    graph: &Graph,
    first: impl FnOnce() -> Result<Tree> + Send,
    second: impl FnOnce() -> Result<Tree> + Send,
    allowance: f64,
) -> Result<Tree> {
    let priced = |tree: Tree| (flops(tree.counts(graph)), tree);
    let (first, second) = join(|| first().map(priced), || second().map(priced));
    let (first, second) = (first?, second?);
    Ok(if first.0 > allowance * second.0 { second.1 } else { first.1 })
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
    minimum_degree_flops > edges * (3.0 * edges.sqrt()).max(1500.0)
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
