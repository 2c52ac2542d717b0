//! The anchors of second-order walks: where they go, whether they suffice, and the cubics through them.

use crate::sparse::{SparseRows, Triplets};
use crate::vector::{dot, running_sums};
use crate::{Error, Result, Value};

/// In bandwidths, the spacing that anchors are given and the most that a fit may end with.
const SPACING: f64 = 0.6;
const MOST_SPACING: f64 = 1.0;
/// The most that the detail between anchors may be worth to the log likelihood, as a variance.
const MOST_DETAIL: f64 = 0.1;
/// Anchors that keep this share of the nodes with rows are not worth having.
const MOST_KEPT: f64 = 0.7;

/// What the rows say about one walk.
struct Walk {
    /// The log likelihood's slope at each node.
    slopes: Vec<f64>,
    /// The nodes at which it has some curvature.
    observed: Vec<usize>,
    /// Of the second differences.
    variance: f64,
    bandwidths: Vec<f64>,
}

impl Walk {
    /// With a curvature W within a distance b, the walk is a smoother whose bandwidth b solves q b^3 W / 2 = 1.
    fn new(slopes: Vec<f64>, curvatures: &[f64], variance: f64) -> Self {
        let (size, running) = (slopes.len(), running_sums(curvatures.iter().copied()));
        let bandwidth = |node: usize| {
            let reaches = (0..).map(|power| 1 << power).take_while(|reach| 4 * reach <= size);
            let cube = |reach: usize| {
                let within = running[size.min(node + reach + 1)] - running[node.saturating_sub(reach)];
                (reach as f64).powi(3).max(2.0 / (variance * within))
            };
            reaches.map(cube).fold(f64::INFINITY, f64::min).cbrt().min(size as f64 / 8.0)
        };
        let observed = (0..size).filter(|&node| curvatures[node] > 0.0).collect();
        Self { observed, variance, bandwidths: (0..size).map(bandwidth).collect(), slopes }
    }

    /// The first node and the last are among them. Empty if they would spare too few of the nodes with rows.
    fn place(&self) -> Vec<usize> {
        let counts =
            running_sums(self.bandwidths[1..].iter().map(|width| (SPACING * width).recip().min(1.0)));
        let middles: Vec<f64> = counts.windows(2).map(|pair| 0.5 * (pair[0] + pair[1])).collect();
        let total = counts[counts.len() - 1];
        let nearest = |step: usize| middles.partition_point(|&at| at <= total * step as f64 / total.ceil());
        let mut anchors: Vec<usize> = (0..=total.ceil() as usize).map(nearest).collect();
        anchors.dedup();
        let kept = self.observed.chunk_by(|&a, &b| passed(&anchors, a) == passed(&anchors, b)).count();
        anchors.retain(|_| (kept as f64) < MOST_KEPT * self.observed.len() as f64);
        anchors
    }

    /// The spacing bounds what noise can make of the missing detail. A signal that is too fine for the anchors
    /// shows in slopes'(x - Sx), for their interpolation S. Its prior variance follows since x is its second
    /// differences summed twice.
    fn is_resolved_by(&self, anchors: &[usize]) -> bool {
        let is_close = |ends: &[usize]| {
            (ends[0] + 1..ends[1])
                .all(|node| ((ends[1] - ends[0]) as f64) < MOST_SPACING * self.bandwidths[node])
        };
        let mut missed = self.slopes.clone();
        for (node, slope) in self.slopes.iter().enumerate() {
            cubic(anchors, node).for_each(|(anchor, weight)| missed[anchor] -= weight * slope);
        }
        let summed = running_sums(running_sums(missed.into_iter()).into_iter());
        anchors.windows(2).all(is_close) && self.variance * dot(&summed, &summed) < MOST_DETAIL
    }
}

/// The number of anchors up to a node.
fn passed(anchors: &[usize], node: usize) -> usize {
    anchors.partition_point(|&anchor| anchor <= node)
}

/// A node as the cubic through its four nearest anchors. Anchors, and nodes beyond them, are themselves.
fn cubic(anchors: &[usize], node: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
    let passed = passed(anchors, node);
    let is_own = passed == 0 || passed == anchors.len() || anchors[passed - 1] == node;
    let first = passed.saturating_sub(2).min(anchors.len().saturating_sub(4));
    let near = if is_own { &[] } else { &anchors[first..anchors.len().min(first + 4)] };
    let weight = move |anchor: usize| -> f64 {
        let others = near.iter().filter(|&&other| other != anchor);
        others.map(|&other| (node as f64 - other as f64) / (anchor as f64 - other as f64)).product()
    };
    near.iter().map(move |&anchor| (anchor, weight(anchor))).chain(is_own.then_some((node, 1.0)))
}

fn read_anchors(task: &Value, size: usize) -> Result<Vec<usize>> {
    Ok(task.indices("anchors", size)?.into_iter().map(|anchor| anchor as usize).collect())
}

/// Takes each row's `slope` and `curvature` of the log likelihood, and `walks` with their `size`, `variance`, the
/// `nearest` node of each row and perhaps `anchors`. Gives for each those or new `anchors`, whether they `suffice`,
/// and the number of nodes `observed`.
pub fn survey(task: &Value) -> Result<Value<'static>> {
    let slopes = task.numbers("slope")?;
    let curvatures = task.numbers_of_len("curvature", slopes.len())?;
    let survey = |task: &Value| {
        let size = task.count("size")?;
        let nearest = task.indices("nearest", size)?;
        if size < 4 || nearest.len() != slopes.len() {
            return Err(Error::Malformed("a walk does not fit its rows".into()));
        }
        let by_node = |values: &[f64]| {
            let mut sums = vec![0.0; size];
            nearest.iter().zip(values).for_each(|(&node, value)| sums[node as usize] += value);
            sums
        };
        let walk = Walk::new(by_node(&slopes), &by_node(&curvatures), task.number("variance")?);
        let anchors = if task.has("anchors") { read_anchors(task, size)? } else { walk.place() };
        Ok(Value::record([
            ("suffice", walk.is_resolved_by(&anchors).into()),
            ("observed", walk.observed.len().into()),
            ("anchors", if anchors.is_empty() { Value::Null } else { Value::from_indices(anchors) }),
        ]))
    };
    Ok(Value::sequence(task.items("walks")?.into_iter().map(survey).collect::<Result<Vec<_>>>()?))
}

/// The sparse `design` of a walk's nodes, with each node read from the `anchors`.
pub fn interpolate(task: &Value) -> Result<Value<'static>> {
    let design = Triplets::read(task.get("design"))?;
    let [rows, size] = design.dim;
    let anchors = read_anchors(task, size)?;
    let cubics: Vec<Vec<_>> = (0..size).map(|node| cubic(&anchors, node).collect()).collect();
    let entries = design.entries().flat_map(|(row, node, value)| {
        cubics[node as usize].iter().map(move |&(anchor, weight)| (row, anchor as u32, value * weight))
    });
    Ok(SparseRows::from_triplets(rows, size, entries).to_value())
}
