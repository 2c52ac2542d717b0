//! Orders of elimination that keep the factor sparse.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::amd;
use faer::sparse::SymbolicSparseColMatRef;

use super::lists::{places, Lists};
use super::tree::{flops, Graph, Tree};
use super::NONE;
use crate::{Error, Monitor, Result};

/// Nested dissection is tried above this many flops for each edge, where a fit repays its cost.
const DISSECTION_FLOPS_PER_EDGE: f64 = 2500.0;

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
    if core_flops > DISSECTION_FLOPS_PER_EDGE * core.items.len() as f64 {
        let other = analyse(nested_dissection(&core)?)?;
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
fn minimum_degree(graph: &Graph) -> Result<(Vec<u32>, f64)> {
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

fn nested_dissection(graph: &Graph) -> Result<Vec<u32>> {
    let starts = narrow(graph.starts.iter().copied())?;
    let neighbours = narrow(graph.items.iter().map(|&vertex| vertex as usize))?;
    let matrix =
        feral_metis::CscPattern::new(graph.len(), &starts, &neighbours).ok_or_else(|| failed("graph"))?;
    let order = feral_metis::metis_order(&matrix).map_err(failed)?;
    Ok(order.into_iter().map(|vertex| vertex as u32).collect())
}
