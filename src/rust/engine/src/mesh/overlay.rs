//! Cutting polygons along a mesh's triangles, for exact integrals of piecewise linear fields.

use std::array::from_fn;
use std::collections::BTreeMap;

use super::locate::Tree;
use super::{by_column, clip, cross, dot, minus, norm, sides_of, sum_to_one, Point, Surface};
use crate::{Error, Monitor, Result, Value};

const MOST_PIECES: usize = 3_000_000;

/// The integrals of 1, u, v, u², uv and v², where u and v are a triangle's first two barycentric
/// coordinates and its area is 1.
type Moments = [f64; 6];

fn moments(ring: &[Point]) -> Moments {
    let Some(&apex) = ring.first() else { return [0.0; 6] };
    let signed = sides_of(ring).fold([0.0; 6], |sum: Moments, (a, b)| {
        let area = dot(apex, cross(minus(a, apex), minus(b, apex)));
        let [u, v] = [0, 1].map(|k| [apex[k], a[k], b[k]]);
        let total = |f: Point| f[0] + f[1] + f[2];
        let product = |f, g| (dot(f, g) + total(f) * total(g)) / 12.0;
        let means = [1.0, total(u) / 3.0, total(v) / 3.0, product(u, u), product(u, v), product(v, v)];
        from_fn(|k| sum[k] + area * means[k])
    });
    signed.map(|moment| moment * signed[0].signum())
}

/// The centroid, then three points with the same mean and covariance: with equal weights they
/// integrate quadratics exactly, and they lie inside any convex piece.
fn nodes(moments: &Moments) -> [Point; 4] {
    let [_, u, v, uu, uv, vv] = moments.map(|moment| moment / moments[0]);
    let first = (uu - u * u).max(0.0).sqrt();
    let shared = if first > 1e-7 { (uv - u * v) / first } else { 0.0 };
    let second = (vv - v * v - shared * shared).max(0.0).sqrt();
    let (along, across) = (0.5f64.sqrt(), 1.5f64.sqrt());
    [[0.0, 0.0], [2.0 * along, 0.0], [-along, across], [-along, -across]].map(|[s, t]| {
        let (u, v) = (u + first * s, v + shared * s + second * t);
        sum_to_one([u, v, 1.0 - u - v].map(|weight| weight.max(0.0)))
    })
}

/// The moments of a ring within each of the `parts`² equal triangles that tile the whole one.
fn subdivide(ring: &[Point], parts: usize, mut add: impl FnMut(usize, Moments)) {
    let level = |step: usize| step as f64 / parts as f64;
    let band = |ring: &[Point], k: usize, step: usize| {
        clip(&clip(ring, |p| p[k] - level(step)), |p| level(step + 1) - p[k])
    };
    for row in 0..parts {
        let strip = band(ring, 0, row);
        for column in 0..if strip.is_empty() { 0 } else { parts - row } {
            let rhombus = band(&strip, 1, column);
            let diagonal = level(parts - 1 - row - column);
            for (half, sign) in [1.0, -1.0].into_iter().enumerate() {
                add(
                    2 * (row * parts + column) + half,
                    moments(&clip(&rhombus, |p| sign * (p[2] - diagonal))),
                );
            }
        }
    }
}

/// Cuts polygons, each a list of `rings` and their `signs` (-1 for a hole), into pieces that lie in
/// one triangle and are at most `spacing` across. Gives each piece's `polygon`, `triangle`, `area`
/// and `nodes`: the barycentric weights of its centroid and of three quadrature points.
pub fn overlay(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let surface = Surface::read(task.get("mesh"))?;
    let spacing = task.number("spacing")?;
    let tree = Tree::new(&surface);
    let too_many = || Error::Input(format!("That makes over {MOST_PIECES} pieces. Raise `spacing`."));
    let mut pieces: BTreeMap<[usize; 3], Moments> = BTreeMap::new();
    for (number, polygon) in task.items("polygons")?.into_iter().enumerate() {
        for (ring, &sign) in polygon.items("rings")?.into_iter().zip(polygon.numbers("signs")?.iter()) {
            let ring = surface.lift(&ring.as_numbers().unwrap_or_default());
            tree.cut(&surface, &ring, &mut |triangle, ring| {
                monitor.check()?;
                let local: Vec<_> = ring.iter().copied().map(surface.barycentric(triangle)).collect();
                let inside = (0..3).fold(local, |ring, k| clip(&ring, |p| p[k]));
                let inside: Vec<_> = inside.into_iter().map(sum_to_one).collect();
                let longest = surface.sides(triangle).map(norm).into_iter().fold(0.0, f64::max);
                let parts = if inside.is_empty() { 0.0 } else { (longest / spacing).ceil().max(1.0) };
                if pieces.len() as f64 + parts * parts > MOST_PIECES as f64 {
                    return Err(too_many());
                }
                subdivide(&inside, parts as usize, |part, moments| {
                    if moments[0] > 0.0 {
                        let sum = pieces.entry([number, triangle, part]).or_default();
                        *sum = from_fn(|k| sum[k] + sign * moments[k]);
                    }
                });
                Ok(())
            })?;
        }
    }
    pieces.retain(|_, moments| moments[0] > 1e-13);
    let areas = pieces.iter().map(|(key, moments)| moments[0] * surface.area(key[1]));
    let nodes: Vec<_> = pieces.values().map(nodes).collect();
    let node = |k: usize| by_column(&nodes.iter().map(|nodes| nodes[k]).collect::<Vec<_>>()).into();
    Ok(Value::record([
        ("polygon", Value::from_indices(pieces.keys().map(|key| key[0]))),
        ("triangle", Value::from_indices(pieces.keys().map(|key| key[1]))),
        ("area", areas.collect::<Vec<_>>().into()),
        ("nodes", Value::sequence((0..4).map(node))),
    ]))
}
