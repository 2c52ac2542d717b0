//! The distinct rows of the map from the latent field to the predictors.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::given::{GivenEntry, GivenRows};
use crate::parallel::{for_each_chunk, long, map_chunks, map_each, CHUNK};
use crate::sparse::Lists;
use crate::{Monitor, Result, Value};

/// A sparse entry that is multiplied by a product of hyperparameters.
pub struct ScaledEntry {
    pub row: u32,
    pub slot: u32,
    pub scale: u32,
    pub value: f64,
}

/// Equal rows are merged, and those with observations come first. Within both kinds they follow the nodes of
/// the largest term, so that a pass over the rows is also a pass over those nodes.
pub struct Design {
    /// The number of leading nodes whose columns are stored densely.
    pub width: usize,
    /// The dense columns, row after row.
    pub dense: Vec<f64>,
    starts: Vec<usize>,
    /// The node of each sparse slot, increasing within a row.
    pub nodes: Vec<u32>,
    /// Each slot's value without its scaled entries.
    pub values: Vec<f64>,
    pub scaled: Vec<ScaledEntry>,
    /// For each scale, the hyperparameters whose product it is.
    pub scales: Vec<Vec<u32>>,
    /// The number of rows with observations.
    pub sites: usize,
    /// The distinct row that stands for each given one.
    pub distinct: Vec<u32>,
}

impl Design {
    pub fn read(
        design: &Value,
        observed: &[Vec<u32>],
        nodes: usize,
        hypers: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let given = GivenRows::read(design, nodes, hypers)?;
        monitor.check()?;
        let mut is_observed = vec![false; given.len];
        observed.iter().flatten().for_each(|&row| is_observed[row as usize] = true);
        let hashes = long::tabulate(given.len, |row| given.hash(row));
        let (order, runs) = arrange(&given);
        let merged = map_each(&runs, |run| {
            monitor.check()?;
            Ok(Merged::new(&given, &order[run.clone()], &hashes, &is_observed))
        })?;

        let firsts = || merged.iter().flat_map(|run| &run.firsts);
        let sites = firsts().filter(|first| first.1).count();
        let (mut kept, mut distinct) = (vec![0; firsts().count()], vec![0; given.len]);
        let mut next = [sites as u32, 0];
        for (run, merged) in runs.into_iter().zip(merged) {
            let place = |&(row, is_observed): &(u32, bool)| {
                let next = &mut next[usize::from(is_observed)];
                kept[*next as usize] = row;
                std::mem::replace(next, *next + 1)
            };
            let places: Vec<u32> = merged.firsts.iter().map(place).collect();
            order[run]
                .iter()
                .zip(merged.numbers)
                .for_each(|(&row, k)| distinct[row as usize] = places[k as usize]);
        }
        drop((order, hashes));
        Self::select(&given, &kept, sites, distinct)
    }

    fn select(given: &GivenRows, rows: &[u32], sites: usize, distinct: Vec<u32>) -> Result<Self> {
        let width = given.width;
        let mut dense = long::zeros(rows.len() * width);
        for_each_chunk(&mut dense, CHUNK * width.max(1), |start, part| {
            for (out, &row) in part.chunks_exact_mut(width).zip(&rows[start / width..]) {
                out.iter_mut().zip(given.dense(row as usize)).for_each(|(out, value)| *out = *value);
            }
        });
        let parts = map_chunks(rows.len(), CHUNK, |chunk| Ok(Slots::new(given, &rows[chunk])))?;
        let slots = parts.iter().map(|part| part.nodes.len()).sum();
        let (mut nodes, mut values) = (Vec::with_capacity(slots), Vec::with_capacity(slots));
        let (mut starts, mut scaled) = (Vec::with_capacity(rows.len() + 1), Vec::new());
        starts.push(0);
        for part in parts {
            let (row, slot) = (starts.len() as u32 - 1, nodes.len());
            let shifted = |entry: ScaledEntry| ScaledEntry {
                row: entry.row + row,
                slot: entry.slot + slot as u32,
                ..entry
            };
            scaled.extend(part.scaled.into_iter().map(shifted));
            starts.extend(part.ends.iter().map(|end| slot + end));
            nodes.extend(part.nodes);
            values.extend(part.values);
        }
        Ok(Self {
            width,
            dense,
            starts,
            nodes,
            values,
            scaled,
            scales: given.scales.clone(),
            sites,
            distinct,
        })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn slots(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The sparse slots of a run of rows.
    pub fn slots_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    #[inline]
    pub fn dense_row(&self, row: usize) -> &[f64] {
        &self.dense[row * self.width..][..self.width]
    }
}

/// The given rows in the order of their nodes in the widest piece, cut into runs between two such nodes.
fn arrange(given: &GivenRows) -> (Vec<u32>, Vec<Range<usize>>) {
    let nodes = &given.widest;
    let key = |row| given.sparse(row).find(|entry| nodes.contains(&entry.node)).map_or(nodes.end, |e| e.node);
    let keys = long::tabulate(given.len, |row| key(row) - nodes.start);
    let Lists { starts, items } = Lists::by_key(nodes.len() + 1, keys.iter().copied().zip(0..));
    let (mut runs, mut first) = (Vec::new(), 0);
    for end in starts.into_iter().filter(|&end| end < given.len).chain([given.len]) {
        if end - first >= CHUNK || end == given.len {
            runs.push(std::mem::replace(&mut first, end)..end);
        }
    }
    (items, runs)
}

/// Some given rows, with equal ones merged.
struct Merged {
    /// For each, the number of the first that equals it.
    numbers: Vec<u32>,
    /// Those first rows, and whether any of their equals is observed.
    firsts: Vec<(u32, bool)>,
}

impl Merged {
    fn new(given: &GivenRows, rows: &[u32], hashes: &[u64], is_observed: &[bool]) -> Self {
        let mut seen = FxHashMap::with_capacity_and_hasher(rows.len(), Default::default());
        let mut firsts: Vec<(u32, bool)> = Vec::with_capacity(rows.len());
        // Reading ahead lets the cache misses overlap.
        let read: Vec<_> =
            rows.iter().map(|&row| (row, hashes[row as usize], is_observed[row as usize])).collect();
        let number = |(row, hash, is_observed): (u32, u64, bool)| {
            let next = firsts.len() as u32;
            let first = *seen.entry(hash).or_insert(next);
            if first != next && given.are_equal(row as usize, firsts[first as usize].0 as usize) {
                firsts[first as usize].1 |= is_observed;
                return first;
            }
            firsts.push((row, is_observed));
            next
        };
        Self { numbers: read.into_iter().map(number).collect(), firsts }
    }
}

/// The sparse part of some distinct rows, with rows and slots counted from its own start.
#[derive(Default)]
struct Slots {
    ends: Vec<usize>,
    nodes: Vec<u32>,
    values: Vec<f64>,
    scaled: Vec<ScaledEntry>,
}

impl Slots {
    fn new(given: &GivenRows, rows: &[u32]) -> Self {
        let mut slots = Self::default();
        let len = rows.iter().map(|&row| given.sparse(row as usize).count()).sum();
        slots.ends.reserve_exact(rows.len());
        slots.nodes.reserve_exact(len);
        slots.values.reserve_exact(len);
        for (&given_row, row) in rows.iter().zip(0..) {
            let mut last = None;
            for &GivenEntry { node, scale, value } in given.sparse(given_row as usize) {
                if last.replace(node) != Some(node) {
                    slots.nodes.push(node);
                    slots.values.push(0.0);
                }
                let slot = slots.nodes.len() - 1;
                match scale.checked_sub(1) {
                    None => slots.values[slot] += value,
                    Some(scale) => slots.scaled.push(ScaledEntry { row, slot: slot as u32, scale, value }),
                }
            }
            slots.ends.push(slots.nodes.len());
        }
        slots
    }
}
