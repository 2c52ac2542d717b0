//! Everything about a factorisation that depends on the pattern and the constraints alone.

use std::ops::Range;

use super::constraints::Constraints;
use super::layout::{structure, Layout};
use super::links::Links;
use super::lists::{places, Lists};
use super::schedule::Schedule;
use super::sweeps::Sweeps;
use super::tree::{flops, Tree};
use super::{ordering, supernodes, Pattern, Subspace};
use crate::parallel::join;
use crate::{Error, Monitor, Result};

/// Memory for each stored entry: the factor's value and the selected inverse's.
const BYTES_PER_ENTRY: usize = 16;

/// A column of the factor.
#[derive(Clone, Copy)]
pub(super) struct Column {
    /// The node that it eliminates, or beyond the nodes a multiplier.
    pub vertex: u32,
    /// Where the diagonal is in the factor, and for a node in the pattern.
    pub pivot: u32,
    pub diagonal: u32,
}

pub(super) struct Multiplier {
    pub column: u32,
    /// A node of its constraint, to blame for a bad pivot.
    pub node: u32,
    /// Its row of L as (position, column), under nodes and under other multipliers.
    pub under_nodes: Vec<(u32, u32)>,
    pub under_multipliers: Vec<(u32, u32)>,
}

/// The term c c' of a constraint that follows its pins, scaled to their largest diagonal in H.
pub(super) struct Penalty {
    pub diagonals: Vec<u32>,
    pub entries: Vec<(u32, f64)>,
}

/// A range of positions that fits in a cache, and the range of `Symbolic::entries` that lie in it.
type Piece = (Range<usize>, Range<usize>);
const PIECE_LEN: usize = 1 << 15;

pub struct Symbolic {
    pub(super) size: usize,
    pub(super) layout: Layout,
    pub(super) sweeps: Sweeps,
    pub(super) columns: Vec<Column>,
    /// (position in the factor, entry of the pattern), in the order of the blocks.
    pub(super) entries: Vec<(u32, u32)>,
    pub(super) pieces: Vec<Piece>,
    /// The position in the factor of each entry of the pattern.
    pub(super) positions: Vec<u32>,
    /// The constraints' entries as (position, value).
    pub(super) constants: Vec<(u32, f64)>,
    pub(super) penalties: Vec<Penalty>,
    /// In the order of elimination.
    pub(super) multipliers: Vec<Multiplier>,
    pub(super) log_gram: f64,
    flops: f64,
}

impl Symbolic {
    /// Fails with `TooLarge` if a factor and its selected inverse would need over `max_bytes`.
    pub fn new(pattern: &Pattern, subspace: &Subspace, max_bytes: usize, monitor: &Monitor) -> Result<Self> {
        let size = pattern.size();
        let constraints = Constraints::new(size, subspace, max_bytes, monitor)?;
        let (rows, vertices) = (&constraints.rows, size + constraints.rows.len());
        let constraint_entries = (0..rows.len()).flat_map(|row| {
            rows.entries(row).map(move |(node, value)| ((size + row) as u32, node as u32, value))
        });
        let products = |row: usize| {
            let with = move |(i, a)| rows.entries(row).map(move |(j, b)| (i as u32, j as u32, a * b));
            rows.entries(row).flat_map(with).filter(|entry| entry.0 >= entry.1)
        };
        let penalised = constraints.late_rows().flat_map(products).map(|entry| (entry.0, entry.1));
        let mut extra: Vec<_> =
            penalised.filter(|&(i, j)| pattern.position(i as usize, j as usize).is_none()).collect();
        extra.extend(constraint_entries.clone().map(|entry| (entry.0, entry.1)));
        let pairs = pattern.pairs().chain(extra.iter().copied());

        // Among the nodes, the neighbours must increase: the orderings require it.
        let edges = pairs.clone().filter(|(i, j)| i != j).flat_map(|(i, j)| [(i, j), (j, i)]);
        let mut graph = Lists::by_key(vertices, edges);
        if constraints.late_rows().next().is_some() {
            graph = sorted_without_repeats(&graph);
        }
        let mut tree = ordering::order(&graph, size, monitor)?;
        if vertices > size {
            tree = Tree::new(&graph, &constraints.insert_into(&tree));
        }
        let counts = tree.counts(&graph);
        drop(graph);
        let check_size = |entries: usize| {
            let bytes = entries.saturating_mul(BYTES_PER_ENTRY);
            if bytes <= max_bytes && entries < u32::MAX as usize / 2 {
                return monitor.check();
            }
            let nodes = tree.order.iter().zip(counts).filter(|(&vertex, _)| (vertex as usize) < size);
            let node = nodes.max_by_key(|(_, &count)| count).map_or(0, |(&node, _)| node as usize);
            Err(Error::TooLarge { bytes, node })
        };
        check_size(counts.iter().map(|&below| below as usize + 1).sum())?;

        let blocks = supernodes::amalgamate(&tree, counts);
        let place = places(&blocks.items, vertices);
        let lower = |i: u32, j: u32| {
            let (i, j) = (place[i as usize], place[j as usize]);
            (i.max(j), i.min(j))
        };
        let mut entry = 0..;
        let entries = Lists::by_key(
            vertices,
            pairs.map(move |(i, j)| {
                let (row, column) = lower(i, j);
                (column, (row, entry.next().unwrap_or_default()))
            }),
        );
        let (below, parents) = structure(&blocks, &entries);
        check_size((0..blocks.len()).map(|b| blocks[b].len() * (blocks[b].len() + below[b].len())).sum())?;
        let schedule = Schedule::new(&blocks, &below, &parents);
        let mut layout = Layout::new(&blocks, below, schedule);
        let (links, ((entries, pieces, positions), sweeps)) = join(
            || Links::new(&layout, monitor),
            || join(|| locate(&layout, entries, pattern.len()), || Sweeps::new(&layout, &blocks.items)),
        );
        layout.link(links?);

        let positioned = |(i, j, value): (u32, u32, f64)| {
            let (row, column) = lower(i, j);
            (layout.position(row, column), value)
        };
        let diagonal = |vertex: u32| pattern.diagonal((vertex as usize).min(size - 1)) as u32;
        let penalty = |row: usize| Penalty {
            diagonals: rows.row(row).0.iter().map(|&node| diagonal(node)).collect(),
            entries: products(row).map(positioned).collect(),
        };
        let column =
            |(&vertex, j)| Column { vertex, pivot: layout.position(j, j), diagonal: diagonal(vertex) };
        let multiplier = |row: usize| Multiplier {
            column: place[size + row],
            node: rows.row(row).0[0],
            under_nodes: Vec::new(),
            under_multipliers: Vec::new(),
        };
        let mut symbolic = Self {
            size,
            columns: blocks.items.iter().zip(0..).map(column).collect(),
            entries,
            pieces,
            positions,
            sweeps,
            constants: constraint_entries.map(positioned).collect(),
            penalties: constraints.late_rows().map(penalty).collect(),
            multipliers: (0..rows.len()).map(multiplier).collect(),
            log_gram: constraints.log_gram,
            flops: flops(counts),
            layout,
        };
        symbolic.find_multiplier_rows();
        Ok(symbolic)
    }

    fn find_multiplier_rows(&mut self) {
        if self.multipliers.is_empty() {
            return;
        }
        for block in &self.layout.blocks {
            let own = block.first..block.first + block.width;
            for (place, row) in (0..).zip(own.clone().chain(self.layout.rows(block).iter().copied())) {
                let Some(index) = (self.columns[row as usize].vertex as usize).checked_sub(self.size) else {
                    continue;
                };
                let multiplier = &mut self.multipliers[index];
                for column in own.start..own.end.min(row) {
                    let position = block.offset + (column - own.start) * (block.width + block.below) + place;
                    if (self.columns[column as usize].vertex as usize) < self.size {
                        multiplier.under_nodes.push((position, column));
                    } else {
                        multiplier.under_multipliers.push((position, column));
                    }
                }
            }
        }
        self.multipliers.sort_by_key(|multiplier| multiplier.column);
    }

    /// The multiplications and additions that one factorisation needs, stored zeros aside.
    pub fn flops(&self) -> f64 {
        self.flops
    }

    /// The number of values that a factor stores.
    pub fn factor_len(&self) -> usize {
        self.layout.len()
    }
}

fn sorted_without_repeats(graph: &Lists<u32>) -> Lists<u32> {
    let mut sorted = Lists::new();
    for vertex in 0..graph.len() {
        let mut neighbours = graph[vertex].to_vec();
        neighbours.sort_unstable();
        neighbours.dedup();
        sorted.push(neighbours);
    }
    sorted
}

/// From each column's (row, entry): the (position, entry) of the pattern's `count` entries, their pieces, and
/// each one's position.
fn locate(
    layout: &Layout,
    by_column: Lists<(u32, u32)>,
    count: usize,
) -> (Vec<(u32, u32)>, Vec<Piece>, Vec<u32>) {
    let (mut entries, mut pieces) = (Vec::with_capacity(count), Vec::new());
    let (mut place, mut done) = (vec![0; by_column.len()], (0, 0));
    for block in &layout.blocks {
        let own = block.first..block.first + block.width;
        let rows = own.clone().chain(layout.rows(block).iter().copied());
        rows.zip(0..).for_each(|(row, at)| place[row as usize] = at);
        for column in own {
            let start = block.offset + (column - block.first) * (block.width + block.below);
            let given = by_column[column as usize].iter().filter(|entry| (entry.1 as usize) < count);
            entries.extend(given.map(|&(row, entry)| (start + place[row as usize], entry)));
        }
        let end = block.offset as usize + block.len();
        if end - done.0 > PIECE_LEN || end == layout.len() {
            pieces.push((done.0..end, done.1..entries.len()));
            done = (end, entries.len());
        }
    }
    let mut positions = vec![0; entries.len()];
    entries.iter().for_each(|&(position, entry)| positions[entry as usize] = position);
    (entries, pieces, positions)
}
