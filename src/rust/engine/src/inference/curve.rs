//! One-dimensional log densities: interpolated between a few knots, and tabulated finely.

use crate::vector::{cumulants, normalise_logs};

/// The fall in log density beyond which a tail is cut off.
const DEPTH: f64 = 18.0;

#[derive(Clone, Copy, Debug)]
pub struct Knot {
    pub x: f64,
    pub value: f64,
    pub slope: f64,
}

/// A cubic Hermite spline with parabolic tails that fall away.
#[derive(Clone)]
pub struct Curve {
    knots: Vec<Knot>,
}

impl Curve {
    /// At least two knots, in increasing order.
    pub fn new(knots: Vec<Knot>) -> Self {
        Self { knots }
    }

    /// The same, with slopes that may be rough held to what keeps falling stretches monotone.
    pub fn tamed(mut knots: Vec<Knot>) -> Self {
        let secants: Vec<f64> =
            knots.windows(2).map(|pair| (pair[1].value - pair[0].value) / (pair[1].x - pair[0].x)).collect();
        for (k, knot) in knots.iter_mut().enumerate() {
            let (before, after) = (secants[k.saturating_sub(1)], secants[k.min(secants.len() - 1)]);
            let is_end = k == 0 || k == secants.len();
            if before * after > 0.0
                && (is_end || knot.slope * before < 0.0 || knot.slope.abs() > before.abs().max(after.abs()))
            {
                let gentlest = before.abs().min(after.abs());
                knot.slope =
                    (knot.slope * before.signum()).clamp(0.3 * gentlest, 3.5 * gentlest).copysign(before);
            }
        }
        Self::new(knots)
    }

    /// The spline through some values, with slopes from their neighbours.
    pub fn through(x: &[f64], values: &[f64]) -> Self {
        let knot = |k: usize| {
            let (before, after) = (k.saturating_sub(1), (k + 1).min(x.len() - 1));
            let secant =
                |a: usize, b: usize| if a == b { 0.0 } else { (values[b] - values[a]) / (x[b] - x[a]) };
            // The slope of the parabola through the three points, or at an end the secant.
            let share = if before == k || after == k {
                f64::from(after == k)
            } else {
                (x[after] - x[k]) / (x[after] - x[before])
            };
            Knot {
                x: x[k],
                value: values[k],
                slope: share * secant(before, k) + (1.0 - share) * secant(k, after),
            }
        };
        Self::new((0..x.len()).map(knot).collect())
    }

    pub fn into_table(self) -> Table {
        Table::new(self.knots)
    }

    /// The value and the slope.
    pub fn at(&self, x: f64) -> (f64, f64) {
        let k = self.knots.partition_point(|knot| knot.x < x).clamp(1, self.knots.len() - 1);
        let (a, b) = (self.knots[k - 1], self.knots[k]);
        let (width, secant) = (b.x - a.x, (b.value - a.value) / (b.x - a.x));
        let (second, third) = (3.0 * secant - 2.0 * a.slope - b.slope, a.slope + b.slope - 2.0 * secant);
        if (a.x..=b.x).contains(&x) {
            let t = (x - a.x) / width;
            let value = a.value + (x - a.x) * (a.slope + t * (second + t * third));
            return (value, a.slope + t * (2.0 * second + 3.0 * t * third));
        }
        let (end, at_end) = if x < a.x { (a, 2.0 * second) } else { (b, 2.0 * second + 6.0 * third) };
        let beyond = x - end.x;
        let slope = if end.slope * beyond < 0.0 { end.slope } else { 0.0 };
        let curvature = (at_end / width).min(if slope == 0.0 { -0.1 / (width * width) } else { 0.0 });
        (end.value + beyond * (slope + 0.5 * curvature * beyond), slope + curvature * beyond)
    }

    /// The normalised density, with `steps` points from one knot to the next.
    pub fn tabulate(&self, (lower, upper): (f64, f64), steps: usize) -> Table {
        let (knots, last) = (&self.knots, self.knots.len() - 1);
        let floor = knots.iter().map(|knot| knot.value).fold(f64::NEG_INFINITY, f64::max) - DEPTH;
        let tail = |end: f64, inner: f64| {
            let growing = std::iter::successors(Some((end, (end - inner) / steps as f64)), |&(x, step)| {
                (self.at(x).0 > floor).then_some((x + step, step * (1.0 + 0.4 / steps as f64)))
            });
            growing.skip(1).take(12 * steps).map(|point| point.0).take_while(|x| (lower..=upper).contains(x))
        };
        let mut x: Vec<f64> = tail(knots[0].x, knots[1].x).collect();
        x.reverse();
        for pair in knots.windows(2) {
            x.extend((0..steps).map(|k| pair[0].x + (pair[1].x - pair[0].x) * k as f64 / steps as f64));
        }
        x.push(knots[last].x);
        x.extend(tail(knots[last].x, knots[last - 1].x));
        Table::new(
            x.into_iter()
                .map(|x| (x, self.at(x)))
                .map(|(x, (value, slope))| Knot { x, value, slope })
                .collect(),
        )
    }
}

/// A normalised log density on a fine grid.
#[derive(Clone)]
pub struct Table {
    pub knots: Vec<Knot>,
    /// Each point's mass under the trapezoid rule.
    pub masses: Vec<f64>,
}

impl Table {
    pub fn new(mut knots: Vec<Knot>) -> Self {
        let width = |k: usize| 0.5 * (knots[(k + 1).min(knots.len() - 1)].x - knots[k.saturating_sub(1)].x);
        let mut masses: Vec<f64> = (0..knots.len()).map(|k| knots[k].value + width(k).ln()).collect();
        let log_total = normalise_logs(&mut masses);
        knots.iter_mut().for_each(|knot| knot.value -= log_total);
        Self { knots, masses }
    }

    /// The mass between each point and the next.
    pub fn intervals(&self) -> Vec<f64> {
        let mass =
            |pair: &[Knot]| 0.5 * (pair[0].value.exp() + pair[1].value.exp()) * (pair[1].x - pair[0].x);
        self.knots.windows(2).map(mass).collect()
    }

    /// The first three cumulants of a function of x.
    pub fn cumulants(&self, f: impl Fn(f64) -> f64 + Copy) -> [f64; 3] {
        cumulants(self.knots.iter().map(move |knot| f(knot.x)), &self.masses)
    }
}
