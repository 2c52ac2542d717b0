//! Meshes: building them, their finite elements, and finding points and polygons on them.

mod build;
mod elements;
mod locate;
mod overlay;
mod region;

pub use build::build;
pub use elements::elements;
pub use locate::locate;
pub use overlay::overlay;

use crate::{Error, Result, Value};

type Point = [f64; 3];

/// Triangles in the plane or on a sphere about the origin.
///
/// The plane is moved to z = 1, so that on either surface a point lies in a triangle when its ray
/// from the origin does.
struct Surface {
    vertices: Vec<Point>,
    triangles: Vec<[u32; 3]>,
    /// Where the plane's origin was moved, to keep the digits of large coordinates. None on a sphere.
    centre: Option<[f64; 2]>,
}

impl Surface {
    fn read(mesh: &Value) -> Result<Self> {
        let coordinates = mesh.numbers("vertices")?;
        let size = mesh.count("size")?;
        let centre = match coordinates.len().checked_div(size) {
            Some(2) => Some([coordinates[0], coordinates[size]]),
            Some(3) => None,
            _ => return Err(Error::Malformed("vertices must have two or three columns".into())),
        };
        let triangles = rows(&mesh.indices("triangles", size)?);
        let mut surface = Self { vertices: Vec::new(), triangles, centre };
        surface.vertices = surface.lift(&coordinates);
        Ok(surface)
    }

    /// The rows of a matrix with as many columns as the vertices have.
    fn lift(&self, matrix: &[f64]) -> Vec<Point> {
        match self.centre {
            Some([x0, y0]) => rows(matrix).into_iter().map(|[x, y]| [x - x0, y - y0, 1.0]).collect(),
            None => rows(matrix),
        }
    }

    fn corners(&self, triangle: usize) -> [Point; 3] {
        self.triangles[triangle].map(|vertex| self.vertices[vertex as usize])
    }

    /// Side k is opposite corner k.
    fn sides(&self, triangle: usize) -> [Point; 3] {
        let [a, b, c] = self.corners(triangle);
        [minus(c, b), minus(a, c), minus(b, a)]
    }

    fn area(&self, triangle: usize) -> f64 {
        let [a, b, _] = self.sides(triangle);
        0.5 * norm(cross(a, b))
    }

    /// The map from a point to a multiple of its barycentric coordinates, linear along rays.
    fn barycentric(&self, triangle: usize) -> impl Fn(Point) -> Point {
        let [a, b, c] = self.corners(triangle);
        let [across, to_a, to_b] = self.sides(triangle);
        let normals = [cross(b, across), cross(c, to_a), cross(a, to_b)];
        let volume = dot(normals[0], minus(a, b));
        // Each normal is perpendicular to its own corners, which are subtracted for accuracy.
        move |p| [(0, b), (1, c), (2, a)].map(|(k, corner)| dot(normals[k], minus(p, corner)) / volume)
    }
}

/// The rows of a matrix with N columns.
fn rows<T: Copy, const N: usize>(matrix: &[T]) -> Vec<[T; N]> {
    let len = matrix.len() / N;
    (0..len).map(|row| std::array::from_fn(|column| matrix[column * len + row])).collect()
}

/// The inverse of [`rows`].
fn by_column<T: Copy, const N: usize>(rows: &[[T; N]]) -> Vec<T> {
    (0..N).flat_map(|column| rows.iter().map(move |row| row[column])).collect()
}

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn norm(a: Point) -> f64 {
    dot(a, a).sqrt()
}

fn sum_to_one(weights: Point) -> Point {
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

/// The point at the share `t` of the way from `a` to `b`.
fn between<const N: usize>(a: [f64; N], b: [f64; N], t: f64) -> [f64; N] {
    std::array::from_fn(|k| a[k] + t * (b[k] - a[k]))
}

/// The part of a ring where the affine function `height` is not negative (Sutherland and Hodgman).
fn clip(ring: &[Point], height: impl Fn(Point) -> f64) -> Vec<Point> {
    let mut kept = Vec::new();
    for (from, to) in sides_of(ring) {
        let (start, end) = (height(from), height(to));
        if start >= 0.0 {
            kept.push(from);
        }
        if (start >= 0.0) != (end >= 0.0) {
            kept.push(between(from, to, start / (start - end)));
        }
    }
    kept
}

/// A closed ring's sides.
fn sides_of<T: Copy>(ring: &[T]) -> impl Iterator<Item = (T, T)> + '_ {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}
