//! Triangulating a planar domain to given edge lengths and angles.
//!
//! Vertices are the boundary's, then the locations that are a cutoff apart, then an equilateral
//! lattice wherever there is room, which needs the fewest for an edge length. Delaunay refinement
//! mends what is left. Coordinates arrive scaled to an extent of 1.

use rustc_hash::FxHashMap;
use spade::handles::{FixedFaceHandle, FixedVertexHandle, InnerTag};
use spade::{
    AngleLimit, ConstrainedDelaunayTriangulation, FloatTriangulation, Point2, RefinementParameters,
    Triangulation,
};

use super::region::{distance, Region, Site};
use super::{between, by_column, rows, sides_of};
use crate::machine::spare_bytes;
use crate::{Error, Monitor, Result, Value};

/// The memory of a vertex with its edges and triangles.
const VERTEX_BYTES: usize = 300;

/// Edges are laid this share of their limit long, so that few need splitting afterwards.
const SLACK: f64 = 0.95;

struct Builder<'a> {
    triangulation: ConstrainedDelaunayTriangulation<Point2<f64>>,
    /// Where edges are kept to `max_edge[0]`.
    inner: &'a Region,
    /// What the mesh covers; edges outside `inner` are kept to `max_edge[1]`.
    domain: &'a Region,
    /// Whether `inner` is the whole domain.
    is_exact: bool,
    max_edge: [f64; 2],
    max_vertices: usize,
    monitor: &'a Monitor,
}

/// Builds a mesh from `locations` and the rings of a `boundary`. With an `extension` of 0 the
/// boundary is the mesh's own; otherwise it only marks where edges are short.
pub fn build(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let mut locations: Vec<Site> = rows(&task.numbers("locations")?);
    let ring = |ring: &Value| rows(&ring.as_numbers().unwrap_or_default());
    let boundary: Vec<Vec<Site>> = task.items("boundary")?.into_iter().map(ring).collect();
    let max_edge = task.numbers_of_len("max_edge", 2)?;
    let max_edge = [max_edge[0].min(2.0), max_edge[1]];
    let cutoff = task.number("cutoff")?.max(1e-6);
    let extension = task.number("extension")?;
    let is_exact = extension == 0.0 && !boundary.is_empty();

    let everything = [locations.as_slice(), &boundary.concat()].concat();
    let outer = Region::around(&everything, 12, extension.max(max_edge[0] / 2.0));
    let is_bounded = !boundary.is_empty();
    let inner =
        if is_bounded { Region::new(boundary) } else { Region::around(&locations, 32, max_edge[0] / 2.0) };
    let mut builder = Builder {
        triangulation: Default::default(),
        inner: &inner,
        domain: if is_exact { &inner } else { &outer },
        is_exact,
        max_edge,
        max_vertices: spare_bytes(VERTEX_BYTES * task.count("max_vertices")?) / VERTEX_BYTES,
        monitor,
    };
    builder.afford(inner.vertices_needed(max_edge[0]).max(builder.domain.vertices_needed(max_edge[1])))?;

    // A far frame keeps the domain's nearly collinear vertices off the convex hull.
    for &corner in &Region::around(&outer.rings[0], 4, 1.0 + extension).rings[0] {
        builder.insert(corner)?;
    }
    if is_exact {
        builder.draw_rim(max_edge[0])?;
    } else {
        // Edges of at most twice the gap to the inner region are never crowded by its vertices.
        builder.draw_rim((2.0 * extension - max_edge[0]).max(max_edge[0]).min(max_edge[1]))?;
    }
    if is_bounded && !is_exact {
        // Vertices alone, which Delaunay edges follow: a ring may be rough, or touch or cross another.
        let outline = inner.rings.iter().flat_map(|ring| divided(ring, max_edge[0]));
        builder.add_spaced(inner.rings.concat().into_iter().chain(outline), cutoff)?;
    }
    // Sorted along a snake through bands: the mesh ignores row order, and each insertion is near the last.
    let bands = (locations.len() as f64).sqrt() / 4.0;
    let key = |[x, y]: Site| {
        let band = (y * bands).floor() as i64;
        (band, if band % 2 == 0 { x } else { -x }, y)
    };
    locations.sort_unstable_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
    builder.add_spaced(locations, cutoff)?;
    builder.add_spaced(lattice(&inner, SLACK * max_edge[0]), 0.6 * max_edge[0])?;

    let refinement = RefinementParameters::new()
        .with_angle_limit(AngleLimit::from_deg(task.number("min_angle")?.max(1.0)))
        // Sharp corners of a boundary cannot be mended, only ground ever finer.
        .with_min_required_area((cutoff.min(max_edge[0]) / 1000.0).powi(2))
        .with_max_additional_vertices(100_000)
        .exclude_outer_faces(is_exact);
    builder.split_long_edges()?;
    while !builder.triangulation.refine(refinement.clone()).refinement_complete
        | builder.split_long_edges()?
    {}
    Ok(builder.finish())
}

/// A ring's corners, with enough points between them to keep to an edge length.
fn divided(ring: &[Site], edge: f64) -> impl Iterator<Item = Site> + '_ {
    sides_of(ring).flat_map(move |(a, b)| {
        let steps = (distance(a, b) / (SLACK * edge)).ceil();
        (0..steps as usize).map(move |step| between(a, b, step as f64 / steps))
    })
}

/// The points of an equilateral lattice that lie in a region.
fn lattice(region: &Region, edge: f64) -> impl Iterator<Item = Site> + '_ {
    let rise = edge * 0.75f64.sqrt();
    ((region.bottom / rise).ceil() as i64..=(region.top / rise) as i64).flat_map(move |row| {
        let (y, shift) = (row as f64 * rise, 0.5 * (row % 2) as f64);
        region.spans(y).into_iter().flat_map(move |[from, to]| {
            let columns = (from / edge - shift).ceil() as i64..=(to / edge - shift).floor() as i64;
            columns.map(move |column| [(column as f64 + shift) * edge, y])
        })
    })
}

/// Vertices by the square of side `radius` that they lie in.
struct Neighbours {
    radius: f64,
    squares: FxHashMap<[i64; 2], Vec<(Site, FixedVertexHandle)>>,
}

impl Neighbours {
    fn square(&self, site: Site) -> [i64; 2] {
        site.map(|coordinate| (coordinate / self.radius).floor() as i64)
    }

    fn add(&mut self, site: Site, vertex: FixedVertexHandle) {
        self.squares.entry(self.square(site)).or_default().push((site, vertex));
    }

    fn near(&self, site: Site) -> Option<FixedVertexHandle> {
        let [column, row] = self.square(site);
        let around = [0, -1, 1].into_iter().flat_map(|i| [0, -1, 1].map(|j| [column + i, row + j]));
        let mut candidates = around.filter_map(|square| self.squares.get(&square)).flatten();
        candidates.find(|other| distance(other.0, site) < self.radius).map(|other| other.1)
    }
}

impl Builder<'_> {
    fn afford(&self, vertices: f64) -> Result<()> {
        if vertices <= self.max_vertices as f64 {
            return self.monitor.check();
        }
        Err(Error::Input(format!(
            "The mesh is too fine: it needs {vertices:.0} vertices or more, \
             and `max_vertices` and the memory allow {}. \
             Raise `max_edge` or `cutoff`, which are in the coordinates' unit, or simplify `boundary`.",
            self.max_vertices
        )))
    }

    fn insert(&mut self, site: Site) -> Result<FixedVertexHandle> {
        self.afford(self.triangulation.num_vertices() as f64)?;
        let inserted = self.triangulation.insert(spade::mitigate_underflow(site.into()));
        inserted.map_err(|error| Error::Input(format!("A mesh coordinate is out of range ({error}).")))
    }

    fn neighbours(&self, radius: f64) -> Neighbours {
        let mut neighbours = Neighbours { radius, squares: Default::default() };
        self.triangulation
            .vertices()
            .for_each(|vertex| neighbours.add(vertex.position().into(), vertex.fix()));
        neighbours
    }

    fn add_spaced(&mut self, sites: impl IntoIterator<Item = Site>, spacing: f64) -> Result<()> {
        let mut neighbours = self.neighbours(spacing);
        for site in sites {
            self.monitor.check()?;
            if neighbours.near(site).is_none()
                && self.domain.contains(site)
                && !self.is_by_boundary(site, spacing)
            {
                neighbours.add(site, self.insert(site)?);
            }
        }
        Ok(())
    }

    /// A vertex almost on a boundary edge would force tiny triangles.
    fn is_by_boundary(&self, site: Site, spacing: f64) -> bool {
        let radius = spacing.min(self.max_edge[0]) / 3.0;
        let edges = || self.triangulation.get_edges_in_circle(site.into(), radius * radius);
        self.is_exact && edges().any(|edge| edge.is_constraint_edge())
    }

    /// Fixes the domain's rings as edges.
    fn draw_rim(&mut self, edge: f64) -> Result<()> {
        let mut neighbours = self.neighbours(1e-8);
        let mut segments = Vec::new();
        for ring in &self.domain.rings {
            let mut chain = Vec::new();
            for site in divided(ring, edge) {
                let vertex = neighbours.near(site).map_or_else(|| self.insert(site), Ok)?;
                neighbours.add(site, vertex);
                chain.push(vertex);
            }
            segments.extend(sides_of(&chain).filter(|(from, to)| from != to));
        }
        let crosses =
            segments.into_iter().any(|(from, to)| self.triangulation.try_add_constraint(from, to).is_empty());
        let mut rim = self.triangulation.directed_edges().filter(|edge| edge.is_constraint_edge());
        if crosses
            || rim.any(|edge| edge.opposite_position().is_some_and(|apex| edge.distance_2(apex) < 1e-17))
        {
            let remedy = "Mend it with `sf::st_make_valid()`, or allow an `extension`.";
            return Err(Error::Input(format!("`boundary` touches or crosses itself. {remedy}")));
        }
        Ok(())
    }

    /// Where to add a vertex if this triangle has too long an edge.
    fn remedy(&self, face: FixedFaceHandle<InnerTag>) -> Option<Site> {
        let face = self.triangulation.face(face);
        let edge = face.adjacent_edges().into_iter().max_by(|a, b| a.length_2().total_cmp(&b.length_2()))?;
        let (length, centre) = (edge.length_2().sqrt(), face.center().into());
        if length <= self.max_edge[0]
            || edge.is_constraint_edge()
            || !self.domain.contains(centre)
            || (length <= self.max_edge[1] && !self.inner.contains(centre))
        {
            return None;
        }
        // The circumcentre is farthest from other vertices, but helps only if it sees the triangle.
        let circumcentre = face.circumcenter();
        let is_visible = self.domain.contains(circumcentre.into())
            && !self.triangulation.intersects_constraint(face.center(), circumcentre);
        Some(if is_visible { circumcentre } else { edge.center() }.into())
    }

    /// Tells whether any vertex was added.
    fn split_long_edges(&mut self) -> Result<bool> {
        let initial = self.triangulation.num_vertices();
        loop {
            let before = self.triangulation.num_vertices();
            self.afford(before as f64)?;
            for face in self.triangulation.fixed_inner_faces() {
                if let Some(site) = self.remedy(face) {
                    self.insert(site)?;
                }
            }
            if self.triangulation.num_vertices() == before {
                return Ok(before > initial);
            }
        }
    }

    fn finish(&self) -> Value<'static> {
        let covered =
            self.triangulation.inner_faces().filter(|face| self.domain.contains(face.center().into()));
        let triangles: Vec<_> =
            covered.map(|face| face.vertices().map(|vertex| vertex.fix().index())).collect();
        let vertices: Vec<Site> =
            self.triangulation.vertices().map(|vertex| vertex.position().into()).collect();
        Value::record([
            ("vertices", by_column(&vertices).into()),
            ("triangles", Value::from_indices(by_column(&triangles))),
        ])
    }
}
