//! Sites that each join many of a few hundred nodes, as with several smooths. Their part of H or of Sigma is
//! held as a dense square, and each site as a few *runs* of four neighbouring places in it. Two runs meet in a
//! *tile*, which needs no index for each pair. The sites' kth runs mostly lie in one term, so taking a pair of runs
//! through a batch of sites keeps to a small part of the square.

use std::cell::Cell;
use std::ops::Range;

use super::layout::triangle;
use super::{Design, Predictor};
use crate::parallel::{long, map_parts, take};
use crate::sparse::Pattern;
use crate::vector::{dot, widely};

const LANES: usize = 4;
type Lanes = [f64; LANES];
const BATCH: usize = 1024;
/// The longest side of a square: 32 MB.
const MOST_NODES: usize = 2048;
/// Tiles are used where each stands for more pairs than this.
const PAIRS_PER_TILE: usize = 4;

pub struct Tiles {
    /// The node at each place, if any.
    nodes: Vec<Option<u32>>,
    /// The runs in each site.
    depth: usize,
    batches: Vec<Batch>,
    /// (position in the pattern, row, column) for the square's lower triangle.
    entries: Vec<(u32, u16, u16)>,
}

/// Some sites' first runs, then their second, and so on. Runs that a site lacks are zero.
struct Batch {
    sites: Range<usize>,
    starts: Vec<u16>,
    runs: Vec<Lanes>,
    /// Where each sparse slot is among the runs' values.
    cells: Vec<u32>,
}

/// The place of each node that a site has. Those of most sites take the first, `common` places.
struct Places {
    of_nodes: Vec<u16>,
    common: usize,
}

impl Places {
    /// The run, its start and the lane of each of a site's entries, with its value.
    fn pack<'a>(&'a self, rows: &'a Predictor, site: usize) -> impl Iterator<Item = ([usize; 3], f64)> + 'a {
        let (mut runs, mut end) = (self.common / LANES, self.common);
        rows.entries(site).map(move |(node, value)| {
            let place = usize::from(self.of_nodes[node]);
            if place >= end {
                (runs, end) = (runs + 1, place + LANES);
            }
            match place < self.common {
                true => ([place / LANES, place - place % LANES, place % LANES], value),
                false => ([runs - 1, end - LANES, place + LANES - end], value),
            }
        })
    }
}

impl Batch {
    fn new(places: &Places, rows: &Predictor, depth: usize, sites: Range<usize>) -> Self {
        let (len, mut cells) = (sites.len(), Vec::with_capacity(rows.design.slots_of(&sites).len()));
        let (mut starts, mut runs) = (vec![0; depth * len], vec![[0.0; LANES]; depth * len]);
        for (k, site) in sites.clone().enumerate() {
            for (entry, ([run, start, lane], value)) in places.pack(rows, site).enumerate() {
                (starts[run * len + k], runs[run * len + k][lane]) = (start as u16, value);
                cells.extend((entry >= rows.design.width).then_some(((run * len + k) * LANES + lane) as u32));
            }
        }
        Self { sites, starts, runs, cells }
    }

    /// The sites' `k`th runs and their starts.
    fn runs(&self, k: usize) -> (&[Lanes], &[u16]) {
        let own = k * self.sites.len()..(k + 1) * self.sites.len();
        (&self.runs[own.clone()], &self.starts[own])
    }
}

impl Tiles {
    /// `None` unless they are less work than the sites' `pairs` of slots.
    pub fn new(design: &Design, size: usize, pairs: usize) -> Option<Self> {
        // Rows that hyperparameters multiply could not be packed in advance.
        if pairs <= triangle(8) * design.sites || !design.scales.is_empty() {
            return None;
        }
        let mut counts = vec![0; size];
        counts[..design.width].fill(design.sites);
        design.nodes[design.slots_of(&(0..design.sites))].iter().for_each(|&node| counts[node as usize] += 1);
        let (common, others): (Vec<u32>, Vec<u32>) = (0..size as u32)
            .filter(|&node| counts[node as usize] > 0)
            .partition(|&node| 2 * counts[node as usize] > design.sites);
        let mut places = Places { of_nodes: vec![0; size], common: common.len().next_multiple_of(LANES) };
        let mut nodes: Vec<_> = common.into_iter().map(Some).collect();
        nodes.resize(places.common, None);
        nodes.extend(others.into_iter().map(Some).chain([None; LANES - 1]));
        if nodes.len() > MOST_NODES || nodes.len().pow(2) > pairs {
            return None;
        }
        for (node, place) in nodes.iter().zip(0..) {
            node.iter().for_each(|&node| places.of_nodes[node as usize] = place);
        }
        let rows = Predictor::new(design, &[]);
        let runs = |site| places.pack(&rows, site).map(|([run, ..], _)| run + 1).max();
        let depth = long::parts(design.sites, |sites| sites.filter_map(runs).max()).max()??;
        (PAIRS_PER_TILE * triangle(depth) * design.sites < pairs).then(|| {
            let batches = map_parts(design.sites, BATCH, |sites| Batch::new(&places, &rows, depth, sites));
            Self { nodes, depth, batches, entries: Vec::new() }
        })
    }

    fn side(&self) -> usize {
        self.nodes.len()
    }

    /// The square's lower triangle as (row, column, their nodes).
    fn lower(&self) -> impl Iterator<Item = (usize, usize, (u32, u32))> + '_ {
        let cell = move |(i, j): (usize, usize)| Some((i, j, self.nodes[i].zip(self.nodes[j])?));
        (0..self.side()).flat_map(|i| (0..=i).map(move |j| (i, j))).filter_map(cell)
    }

    /// The pairs of nodes that some site joins.
    pub fn joined(&self) -> Vec<(u32, u32)> {
        let squares = self.squares(|_, value| value.abs(), f64::abs);
        let is_joined = |cell: usize| squares.iter().any(|square| square[cell] != 0.0);
        self.lower().filter(|&(i, j, _)| is_joined(i * self.side() + j)).map(|cell| cell.2).collect()
    }

    pub fn locate(&mut self, pattern: &Pattern) {
        let entry = |(i, j, (a, b)): (usize, usize, (u32, u32))| {
            Some((pattern.position(a as usize, b as usize)? as u32, i as u16, j as u16))
        };
        self.entries = self.lower().filter_map(entry).collect();
    }

    /// Adds A'WA to a matrix on the pattern.
    pub fn add_gram(&self, precisions: &[f64], values: &mut [f64]) {
        for square in self.squares(|site, value| precisions[site] * value, |value| value) {
            for &(position, i, j) in &self.entries {
                values[position as usize] += square[usize::from(i) * self.side() + usize::from(j)];
            }
        }
    }

    /// For some parts of the sites, the lower triangle of the sum of `left(site, a) right(a)'` over their rows a.
    fn squares(
        &self,
        left: impl Fn(usize, f64) -> f64 + Sync,
        right: impl Fn(f64) -> f64 + Sync + Copy,
    ) -> Vec<Vec<f64>> {
        let (side, len) = (self.side(), self.batches.len());
        // Each part must repay its square.
        let parts = (len * BATCH * triangle(self.depth) / (2 * side * side)).clamp(1, 16);
        map_parts(len, len.div_ceil(parts), |batches| {
            let mut square = vec![0.0; side * side];
            for batch in &self.batches[batches] {
                for a in 0..self.depth {
                    let (runs, starts) = batch.runs(a);
                    let runs = batch.sites.clone().zip(runs).map(|(site, run)| run.map(|x| left(site, x)));
                    let runs: Vec<Lanes> = runs.collect();
                    for (others, columns) in (0..=a).map(|b| batch.runs(b)) {
                        widely(
                            #[inline(always)]
                            || add_tiles(&mut square, side, [starts, columns], &runs, others, right),
                        );
                    }
                }
            }
            square
        })
    }

    /// The sites' variances, and their covariances with their slots, from Sigma on the pattern.
    pub fn fill_covariance(&self, selected: &[f64], mut variances: &mut [f64], mut covariances: &mut [f64]) {
        let side = self.side();
        let mut square = long::zeros(side * side);
        for &(position, i, j) in &self.entries {
            let (i, j) = (usize::from(i), usize::from(j));
            (square[i * side + j], square[j * side + i]) =
                (selected[position as usize], selected[position as usize]);
        }
        let jobs = self.batches.iter().map(|batch| {
            (batch, take(&mut variances, batch.sites.len()), take(&mut covariances, batch.cells.len()))
        });
        crate::parallel::for_each(jobs, |(batch, variances, covariances)| {
            // Sigma times each site, at its runs.
            let mut products = vec![[0.0; LANES]; batch.runs.len()];
            for (b, products) in products.chunks_exact_mut(batch.sites.len()).enumerate() {
                let (own, columns) = batch.runs(b);
                for (runs, starts) in (0..self.depth).map(|a| batch.runs(a)) {
                    widely(
                        #[inline(always)]
                        || add_products(&square, side, [starts, columns], runs, products),
                    );
                }
                let own = own.iter().zip(&*products);
                variances.iter_mut().zip(own).for_each(|(sum, (run, product))| *sum += dot(run, product));
            }
            variances.iter_mut().for_each(|variance| *variance = variance.max(0.0));
            let products = products.as_flattened();
            covariances.iter_mut().zip(&batch.cells).for_each(|(out, &cell)| *out = products[cell as usize]);
        });
    }
}

/// The square from each of its first four rows on, at one length, so that one check of bounds serves a tile.
#[inline(always)]
fn shifted<T>(square: &[T], side: usize) -> [&[T]; LANES] {
    let len = square.len() - 3 * side;
    [&square[..len], &square[side..][..len], &square[2 * side..][..len], &square[3 * side..][..len]]
}

/// Adds each site's a f(b)' to its tile.
#[inline(always)]
fn add_tiles(
    square: &mut [f64],
    side: usize,
    [rows, columns]: [&[u16]; 2],
    a: &[Lanes],
    b: &[Lanes],
    f: impl Fn(f64) -> f64,
) {
    let square = shifted(Cell::from_mut(square).as_slice_of_cells(), side);
    for site in 0..a.len().min(b.len()).min(rows.len()).min(columns.len()) {
        let (corner, b) = (usize::from(rows[site]) * side + usize::from(columns[site]), b[site]);
        for k in 0..LANES {
            let cells = &square[k][corner..corner + LANES];
            for lane in 0..LANES {
                cells[lane].set(cells[lane].get() + a[site][k] * f(b[lane]));
            }
        }
    }
}

/// Adds a' times its tile to each site's `products`.
#[inline(always)]
fn add_products(
    square: &[f64],
    side: usize,
    [rows, columns]: [&[u16]; 2],
    a: &[Lanes],
    products: &mut [Lanes],
) {
    let square = shifted(square, side);
    for site in 0..a.len().min(products.len()).min(rows.len()).min(columns.len()) {
        let (corner, mut sum) = (usize::from(rows[site]) * side + usize::from(columns[site]), products[site]);
        for k in 0..LANES {
            let cells = &square[k][corner..corner + LANES];
            for lane in 0..LANES {
                sum[lane] += a[site][k] * cells[lane];
            }
        }
        products[site] = sum;
    }
}
