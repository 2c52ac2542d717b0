//! Places constraints in the order of elimination so that every pivot's sign is known.
//!
//! Constraints and null vectors that share nodes form a group. One node for each null vector is a
//! pin: with the pins held back, H is positive definite. A group is eliminated as its other nodes
//! (+), its multipliers (-), then its pins (+).
//!
//! A combination c of constraints that involves pins alone would have a zero pivot there. It goes
//! after the pins instead, and a multiple of c c' is added to H, which keeps the pins' pivots
//! positive and changes nothing where c'x = 0.

use std::ops::Range;

use super::lists::{find_root, places, Lists};
use super::tree::Tree;
use super::{SparseRows, Subspace, NONE};
use crate::{Error, Monitor, Result};

/// A vector that orthogonalisation shrinks to this share of its length depends on the others.
const DEPENDENT: f64 = 1e-10;

struct Group {
    nodes: Vec<u32>,
    pins: Vec<u32>,
    /// Rows eliminated before the pins, and after them.
    early: Range<usize>,
    late: Range<usize>,
}

pub struct Constraints {
    /// Rows that span the given ones. Row k's multiplier is vertex `rows.columns + k`.
    pub rows: SparseRows,
    /// log|C C'| of these rows.
    pub log_gram: f64,
    groups: Vec<Group>,
}

impl Constraints {
    pub fn new(size: usize, subspace: &Subspace, max_bytes: usize, monitor: &Monitor) -> Result<Self> {
        let Subspace { constraints, prior_null } = subspace;
        if constraints.indices.iter().chain(&prior_null.indices).any(|&node| node as usize >= size) {
            return Err(Error::Malformed("a constraint or null vector is longer than the field".into()));
        }
        let mut all = Self { rows: SparseRows::empty(size), log_gram: 0.0, groups: Vec::new() };
        if constraints.is_empty() {
            return Ok(all);
        }
        if constraints.starts.windows(2).any(|ends| ends[0] == ends[1]) {
            return Err(dependent());
        }

        let mut links: Vec<u32> = (0..size as u32).collect();
        for matrix in [constraints, prior_null] {
            for pair in (0..matrix.len()).flat_map(|row| matrix.row(row).0.windows(2)) {
                let root = find_root(&mut links, pair[1]);
                links[root as usize] = find_root(&mut links, pair[0]);
            }
        }
        let roots: Vec<u32> = (0..size as u32).map(|node| find_root(&mut links, node)).collect();
        let members = Lists::by_key(size, roots.iter().copied().zip(0u32..));
        let [own_constraints, own_null] = [constraints, prior_null].map(|matrix| {
            let root = |row| Some((roots[*matrix.row(row).0.first()? as usize], row));
            Lists::by_key(size, (0..matrix.len()).filter_map(root))
        });

        let mut local = links;
        for root in (0..size).filter(|&root| !own_constraints[root].is_empty()) {
            let nodes = &members[root];
            let bytes = 8 * nodes.len() * (2 * own_constraints[root].len() + own_null[root].len());
            if bytes > max_bytes {
                return Err(Error::TooLarge { bytes, node: root });
            }
            nodes.iter().zip(0..).for_each(|(&node, place)| local[node as usize] = place);
            let dense = |matrix: &SparseRows, rows: &[usize]| {
                let mut dense = vec![vec![0.0; nodes.len()]; rows.len()];
                for (vector, &row) in dense.iter_mut().zip(rows) {
                    matrix.entries(row).for_each(|(node, value)| vector[local[node] as usize] = value);
                }
                dense
            };
            let pins = choose_pins(dense(prior_null, &own_null[root]), monitor)?;
            all.add_group(nodes, &pins, dense(constraints, &own_constraints[root]), monitor)?;
        }
        Ok(all)
    }

    /// `pins` and `rows` are indexed by place among `nodes`.
    fn add_group(
        &mut self,
        nodes: &[u32],
        pins: &[u32],
        rows: Vec<Vec<f64>>,
        monitor: &Monitor,
    ) -> Result<()> {
        let mut is_free = vec![1.0; nodes.len()];
        pins.iter().for_each(|&pin| is_free[pin as usize] = 0.0);
        let mut residuals = rows.clone();
        let lengths = orthonormalise(&mut residuals, &is_free, monitor)?;
        let (mut kept, mut late) = (Vec::new(), Vec::new());
        for ((row, mut residual), length) in rows.into_iter().zip(residuals).zip(lengths) {
            if length > 0.0 {
                kept.push(row);
                continue;
            }
            residual.iter_mut().zip(&is_free).for_each(|(value, free)| *value *= 1.0 - free);
            if norm(&residual) <= DEPENDENT * norm(&row) {
                return Err(dependent());
            }
            late.push(residual);
        }
        // Unit length gives c c' a known scale.
        let everywhere = vec![1.0; nodes.len()];
        if orthonormalise(&mut late, &everywhere, monitor)?.contains(&0.0) {
            return Err(dependent());
        }

        let early = self.rows.len()..self.rows.len() + kept.len();
        kept.append(&mut late);
        for row in &kept {
            for (&node, &value) in nodes.iter().zip(row).filter(|entry| *entry.1 != 0.0) {
                self.rows.indices.push(node);
                self.rows.values.push(value);
            }
            self.rows.starts.push(self.rows.indices.len());
        }
        let lengths = orthonormalise(&mut kept, &everywhere, monitor)?;
        self.log_gram += lengths.iter().map(|length| 2.0 * length.ln()).sum::<f64>();
        let pins = pins.iter().map(|&pin| nodes[pin as usize]).collect();
        self.groups.push(Group { nodes: nodes.to_vec(), pins, late: early.end..self.rows.len(), early });
        Ok(())
    }

    /// The rows c for which H gains a multiple of c c'.
    pub fn late_rows(&self) -> impl Iterator<Item = usize> + '_ {
        self.groups.iter().flat_map(|group| group.late.clone())
    }

    /// Extends the nodes' order: a group's multipliers and pins follow its nodes' common ancestor.
    pub fn insert_into(&self, tree: &Tree) -> Vec<u32> {
        let size = tree.order.len();
        let mut place = places(&tree.order, size);
        let mut inserted = Vec::new();
        for group in &self.groups {
            let columns = group.nodes.iter().map(|&node| place[node as usize]);
            let (first, last) = columns.fold((NONE, 0), |(low, high), at| (low.min(at), high.max(at)));
            let ancestor = tree.common_ancestor(first, last);
            let multipliers = |rows: &Range<usize>| (size + rows.start) as u32..(size + rows.end) as u32;
            let vertices =
                multipliers(&group.early).chain(group.pins.clone()).chain(multipliers(&group.late));
            inserted.extend(vertices.map(|vertex| (ancestor, vertex)));
            group.pins.iter().for_each(|&pin| place[pin as usize] = NONE);
        }
        let unmoved = place.iter().copied().zip(0..).filter(|&(column, _)| column != NONE);
        Lists::by_key(size, unmoved.chain(inserted)).items
    }
}

fn dependent() -> Error {
    Error::Input("the constraints are not linearly independent".into())
}

fn norm(vector: &[f64]) -> f64 {
    vector.iter().map(|value| value * value).sum::<f64>().sqrt()
}

fn subtract(vector: &mut [f64], factor: f64, other: &[f64]) {
    if factor != 0.0 {
        vector.iter_mut().zip(other).for_each(|(value, other)| *value -= factor * other);
    }
}

/// Modified Gram-Schmidt under a diagonal inner product. Gives the residuals' lengths;
/// a dependent vector's is 0, and it is left as its residual.
fn orthonormalise(vectors: &mut [Vec<f64>], weights: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).zip(weights).map(|((a, b), w)| a * b * w).sum::<f64>();
    let mut lengths: Vec<f64> = Vec::new();
    for next in 0..vectors.len() {
        monitor.check()?;
        let (done, rest) = vectors.split_at_mut(next);
        let vector = &mut rest[0];
        let original = norm(vector);
        for (unit, _) in done.iter().zip(&lengths).filter(|(_, &length)| length > 0.0) {
            let overlap = dot(vector, unit);
            subtract(vector, overlap, unit);
        }
        let length = dot(vector, vector).sqrt();
        if length > DEPENDENT * original {
            vector.iter_mut().for_each(|value| *value /= length);
            lengths.push(length);
        } else {
            lengths.push(0.0);
        }
    }
    Ok(lengths)
}

/// Takes in turn the node with the greatest leverage on what is left of the null space,
/// which spreads the pins out: a second-order walk is held at both ends.
fn choose_pins(mut null: Vec<Vec<f64>>, monitor: &Monitor) -> Result<Vec<u32>> {
    let size = null.first().map_or(0, Vec::len);
    let mut lengths = orthonormalise(&mut null, &vec![1.0; size], monitor)?.into_iter();
    null.retain(|_| lengths.next() > Some(0.0));
    let mut pins = Vec::new();
    for _ in 0..null.len() {
        monitor.check()?;
        let mut leverage = vec![0.0; size];
        for vector in &null {
            leverage.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value * value);
        }
        let pin = (0..size).max_by(|&a, &b| leverage[a].total_cmp(&leverage[b])).unwrap_or(0);
        let mut direction = vec![0.0; size];
        null.iter().for_each(|vector| subtract(&mut direction, -vector[pin] / leverage[pin], vector));
        for vector in &mut null {
            let at_pin = vector[pin];
            subtract(vector, at_pin, &direction);
        }
        pins.push(pin as u32);
    }
    Ok(pins)
}
