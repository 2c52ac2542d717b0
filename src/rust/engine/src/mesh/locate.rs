//! Finding the triangles at a point or a ring, through a tree of bounding boxes.

use super::{by_column, clip, minus, norm, sum_to_one, Point, Surface};
use crate::parallel::{fill_chunks, CHUNK};
use crate::{Monitor, Result, Value};

/// A point may lie this share of the mesh's extent outside it, to allow for rounding.
const TOLERANCE: f64 = 1e-8;
const LEAF: usize = 4;

#[derive(Clone, Copy)]
struct Bounds([Point; 2]);

impl Bounds {
    fn around(points: impl IntoIterator<Item = Point>) -> Self {
        let empty = Self([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]]);
        points.into_iter().fold(empty, |bounds, point| bounds.join(Self([point; 2])))
    }

    fn join(self, Self([low, high]): Self) -> Self {
        let Self([least, greatest]) = self;
        Self([[0, 1, 2].map(|k| low[k].min(least[k])), [0, 1, 2].map(|k| high[k].max(greatest[k]))])
    }

    fn sides(&self) -> Point {
        minus(self.0[1], self.0[0])
    }

    /// Widened by `margin`, and on a sphere by as much as the surface bulges between the points.
    fn padded(self, surface: &Surface, margin: f64) -> Self {
        let bulge = match surface.centre {
            Some(_) => 0.0,
            None => norm(self.sides()).powi(2) / (3.0 * norm(surface.vertices[0])),
        };
        Self([self.0[0].map(|low| low - margin - bulge), self.0[1].map(|high| high + margin + bulge)])
    }

    /// Clips a long ring to four planes through the origin that enclose the box.
    fn trim(&self, surface: &Surface, ring: &[Point]) -> Vec<Point> {
        let Self([low, high]) = *self;
        let clearance = |k: usize| low[k].max(-high[k]);
        let farthest = (1..3).fold(0, |best, k| if clearance(k) > clearance(best) { k } else { best });
        let depth = if surface.centre.is_some() { 2 } else { farthest };
        if ring.len() <= 16 || clearance(depth) <= 0.0 {
            return ring.to_vec();
        }
        let sign = low[depth].signum();
        [(depth + 1) % 3, (depth + 2) % 3].into_iter().fold(ring.to_vec(), |ring, k| {
            let slopes = |edge: f64| [edge / low[depth].abs(), edge / high[depth].abs()];
            let ([a, b], [c, d]) = (slopes(low[k]), slopes(high[k]));
            clip(&clip(&ring, |p| p[k] - a.min(b) * sign * p[depth]), |p| c.max(d) * sign * p[depth] - p[k])
        })
    }

    fn meets(&self, other: &Self) -> bool {
        (0..3).all(|k| self.0[0][k] <= other.0[1][k] && other.0[0][k] <= self.0[1][k])
    }
}

pub(super) struct Tree {
    /// Triangles, ordered so that each node covers one half of its parent's.
    order: Vec<([f32; 3], u32)>,
    /// Node k has the children 2k and 2k + 1.
    nodes: Vec<Bounds>,
    margin: f64,
}

impl Tree {
    pub fn new(surface: &Surface) -> Self {
        let len = surface.triangles.len();
        let whole = Bounds::around(surface.vertices.iter().copied());
        let centre = |t| {
            let [a, b, c] = surface.corners(t);
            [0, 1, 2].map(|k| ((a[k] + b[k] + c[k]) / 3.0) as f32)
        };
        let mut tree = Self {
            order: (0..len).map(|t| (centre(t), t as u32)).collect(),
            nodes: vec![whole; 2 * len.div_ceil(LEAF).next_power_of_two()],
            margin: TOLERANCE * norm(whole.sides()),
        };
        tree.split(surface, 1, 0, len, whole);
        tree
    }

    /// `cell` holds the centres of the triangles in `start..end`.
    fn split(&mut self, surface: &Surface, node: usize, start: usize, end: usize, cell: Bounds) -> Bounds {
        let part = &mut self.order[start..end];
        self.nodes[node] = if part.len() <= LEAF {
            let corners = part.iter().flat_map(|item| surface.corners(item.1 as usize));
            Bounds::around(corners).padded(surface, self.margin)
        } else {
            let sides = cell.sides();
            let axis = (1..3).fold(0, |widest, k| if sides[k] > sides[widest] { k } else { widest });
            let half = part.len() / 2;
            let cut = part.select_nth_unstable_by(half, |a, b| a.0[axis].total_cmp(&b.0[axis])).1 .0[axis];
            let (mut below, mut above) = (cell, cell);
            (below.0[1][axis], above.0[0][axis]) = (cut.into(), cut.into());
            let first = self.split(surface, 2 * node, start, start + half, below);
            first.join(self.split(surface, 2 * node + 1, start + half, end, above))
        };
        self.nodes[node]
    }

    /// Walks down while `enter` makes a node's state from its parent's, and stops once `visit` returns true.
    fn descend<S>(
        &self,
        (node, part): (usize, &[([f32; 3], u32)]),
        state: &S,
        enter: &impl Fn(&Bounds, &S) -> Option<S>,
        visit: &mut impl FnMut(usize, &S) -> bool,
    ) -> bool {
        let Some(state) = enter(&self.nodes[node], state) else { return false };
        if part.len() <= LEAF {
            return part.iter().any(|item| visit(item.1 as usize, &state));
        }
        let (first, second) = part.split_at(part.len() / 2);
        self.descend((2 * node, first), &state, enter, visit)
            || self.descend((2 * node + 1, second), &state, enter, visit)
    }

    /// Visits the triangles near a ring, each with a shorter ring that covers the same part of it.
    pub fn cut(
        &self,
        surface: &Surface,
        ring: &[Point],
        visit: &mut impl FnMut(usize, &[Point]) -> Result<()>,
    ) -> Result<()> {
        let extent = Bounds::around(ring.iter().copied()).padded(surface, 0.0);
        let enter = |bounds: &Bounds, ring: &Vec<Point>| {
            bounds.meets(&extent).then(|| bounds.trim(surface, ring)).filter(|ring| !ring.is_empty())
        };
        let mut outcome = Ok(());
        self.descend((1, &self.order), &ring.to_vec(), &enter, &mut |triangle, ring| {
            outcome = visit(triangle, ring);
            outcome.is_err()
        });
        outcome
    }

    fn find(&self, surface: &Surface, point: Point) -> Option<(usize, Point)> {
        let mut found = None;
        let enter = |bounds: &Bounds, _: &()| bounds.meets(&Bounds([point; 2])).then_some(());
        self.descend((1, &self.order), &(), &enter, &mut |triangle, _| {
            let weights = surface.barycentric(triangle)(point);
            let inside = weights.iter().all(|&weight| weight >= 0.0);
            // A weight times the triangle's height is the distance from that side.
            let within_margin = || {
                let reach = self.margin / (2.0 * surface.area(triangle));
                weights
                    .iter()
                    .zip(surface.sides(triangle))
                    .all(|(&weight, side)| weight >= -reach * norm(side))
            };
            if inside || (weights.iter().all(|&weight| weight > -0.01) && within_margin()) {
                found = Some((triangle, sum_to_one(weights.map(|weight| weight.max(0.0)))));
            }
            inside
        });
        found
    }
}

/// For each of the `points`, its `triangle` (0 outside the mesh) and barycentric `weights`.
pub fn locate(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let surface = Surface::read(task.get("mesh"))?;
    let tree = Tree::new(&surface);
    let points = surface.lift(&task.numbers("points")?);
    let mut found = vec![None; points.len()];
    fill_chunks(&mut found, CHUNK, |chunk, found| {
        found.iter_mut().zip(&points[chunk]).for_each(|(found, &point)| *found = tree.find(&surface, point));
        monitor.check()
    })?;
    let (triangles, weights): (Vec<_>, Vec<_>) =
        found.iter().map(|found| found.map_or((0, [0.0; 3]), |(t, weights)| (t as i32 + 1, weights))).unzip();
    Ok(Value::record([
        ("triangle", Value::Integers(triangles.into())),
        ("weights", by_column(&weights).into()),
    ]))
}
