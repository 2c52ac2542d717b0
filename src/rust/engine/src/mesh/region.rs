//! Planar regions bounded by rings, under the even-odd rule.

use std::f64::consts::TAU;

use super::sides_of;

pub(super) type Site = [f64; 2];

pub(super) fn distance(a: Site, b: Site) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

pub(super) struct Region {
    pub rings: Vec<Vec<Site>>,
    pub bottom: f64,
    pub top: f64,
    /// The sides that reach into each horizontal band.
    bands: Vec<Vec<(Site, Site)>>,
}

impl Region {
    pub fn new(rings: Vec<Vec<Site>>) -> Self {
        let heights = || rings.iter().flatten().map(|site| site[1]);
        let (bottom, top) = (heights().fold(f64::MAX, f64::min), heights().fold(f64::MIN, f64::max));
        let mut region =
            Self { bands: vec![Vec::new(); heights().count().clamp(1, 512)], rings, bottom, top };
        for (a, b) in region.rings.iter().flat_map(|ring| sides_of(ring)) {
            for band in region.band(a[1].min(b[1]))..=region.band(a[1].max(b[1])) {
                region.bands[band].push((a, b));
            }
        }
        region
    }

    /// The convex polygon whose `sides` face evenly spread directions, `margin` beyond the sites.
    pub fn around(sites: &[Site], sides: usize, margin: f64) -> Self {
        let tangent = |side: usize| {
            let (sin, cos) = libm::sincos(TAU * side as f64 / sides as f64);
            [cos, sin, margin + sites.iter().map(|[x, y]| x * cos + y * sin).fold(f64::MIN, f64::max)]
        };
        let tangents: Vec<_> = (0..sides).map(tangent).collect();
        let corner = |([a, b, c], [d, e, f]): ([f64; 3], [f64; 3])| {
            [(c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d)]
        };
        Self::new(vec![sides_of(&tangents).map(corner).collect()])
    }

    fn band(&self, y: f64) -> usize {
        let share = (y - self.bottom) / (self.top - self.bottom);
        ((share * self.bands.len() as f64) as usize).min(self.bands.len() - 1)
    }

    fn crossings(&self, y: f64) -> impl Iterator<Item = f64> + '_ {
        let crossing = self.bands[self.band(y)].iter().filter(move |(a, b)| (a[1] > y) != (b[1] > y));
        crossing.map(move |(a, b)| a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0]))
    }

    pub fn contains(&self, [x, y]: Site) -> bool {
        self.crossings(y).filter(|&crossing| crossing < x).count() % 2 == 1
    }

    /// The stretches of the line at height `y` that lie inside.
    pub fn spans(&self, y: f64) -> Vec<[f64; 2]> {
        let mut crossings: Vec<_> = self.crossings(y).collect();
        crossings.sort_by(f64::total_cmp);
        crossings.chunks_exact(2).map(|pair| [pair[0], pair[1]]).collect()
    }

    /// About how many vertices a mesh needs to cover this with edges of one length.
    pub fn vertices_needed(&self, edge: f64) -> f64 {
        const LINES: usize = 128;
        let step = (self.top - self.bottom) / LINES as f64;
        let spans = (0..LINES).flat_map(|line| self.spans(self.bottom + (line as f64 + 0.5) * step));
        let area = step * spans.map(|[from, to]| to - from).sum::<f64>();
        let perimeter: f64 =
            self.rings.iter().flat_map(|ring| sides_of(ring)).map(|(a, b)| distance(a, b)).sum();
        area / (0.75f64.sqrt() * edge * edge) + perimeter / edge
    }
}
