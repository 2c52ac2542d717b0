//! Walks outwards along the ridge of one coordinate, the others staying near their conditional mode.

use super::{Point, Posterior, Symmetric};
use crate::inference::curve::Knot;
use crate::vector::{dot, largest, moved};
use crate::Result;

/// The first step, in sds: near where a three-point Gauss-Hermite rule has its outer nodes.
const FIRST_STEP: f64 = 1.8;
/// The fall in log density after which a tail is left to extrapolation.
const DEPTH: f64 = 5.0;
const MAX_EVALUATIONS: usize = 16;

pub struct Ridge<'a> {
    pub axis: usize,
    pub covariance: &'a Symmetric,
}

pub struct Walk<S> {
    /// The profile log density, going outwards.
    pub knots: Vec<Knot>,
    pub points: Vec<Point<S>>,
    /// Whether the walk ended before the density had fallen away.
    pub is_cut_short: bool,
}

impl Ridge<'_> {
    /// The change of theta for a unit change along the axis, at the centre.
    pub fn direction(&self) -> Vec<f64> {
        self.covariance.row(self.axis).iter().map(|value| value / self.covariance.get(self.axis, self.axis)).collect()
    }

    /// The knot that a point near the ridge implies, and Newton's step from it onto the ridge.
    pub fn project<S>(&self, point: &Point<S>, tangent: &[f64]) -> (Knot, Vec<f64>) {
        let free_step = self.covariance.times(&point.gradient);
        let step = moved(&free_step, -free_step[self.axis], &self.direction());
        // The curvature is the centre's, so a long step is not believed in full.
        let length = dot(&step, &point.gradient).max(0.0);
        let share = (3.0 / length.sqrt()).min(1.5 / largest(step.iter().copied())).min(1.0);
        let value = point.value + share * (1.0 - 0.5 * share) * length;
        let knot = Knot { x: point.theta[self.axis], value, slope: dot(&point.gradient, tangent) };
        (knot, step.iter().map(|step| share * step).collect())
    }

    pub fn walk<P: Posterior>(&self, posterior: &P, centre: &Point<P::State>, sign: f64) -> Result<Walk<P::State>> {
        let mut tangent = self.direction();
        let (top, correction) = self.project(centre, &tangent);
        let (mut last, mut position) = (top, moved(&centre.theta, 1.0, &correction));
        let (lower, upper) = posterior.limits()[self.axis];
        let mut stride = (FIRST_STEP * self.covariance.get(self.axis, self.axis).sqrt()).min(1.5);
        let mut walk = Walk { knots: Vec::new(), points: Vec::new(), is_cut_short: true };
        let score = |knot: &Knot| (2.0 * (top.value - knot.value)).max(0.0).sqrt();
        let (mut theta, mut retries) = (None, 0);
        for _ in 0..MAX_EVALUATIONS {
            let step = (last.x + sign * stride).clamp(lower, upper) - last.x;
            if step.abs() < 1e-9 {
                break;
            }
            let near = &walk.points.last().unwrap_or(centre).state;
            let target = theta.take().unwrap_or_else(|| moved(&position, step, &tangent));
            let Some(point) = posterior.attempt(&target, near)? else {
                stride = 0.4 * step.abs();
                continue;
            };
            let (knot, correction) = self.project(&point, &tangent);
            let (is_off_ridge, arrived) = (knot.value - point.value > 0.4, moved(&point.theta, 1.0, &correction));
            let overshoot = score(&knot) - score(&last);
            let gradient = point.gradient.clone();
            walk.points.push(point);
            if overshoot > 3.0 && retries < 4 {
                (stride, retries) = (step.abs() * (1.8 / overshoot).max(0.35), retries + 1);
                continue;
            }
            if is_off_ridge && retries < 2 {
                (theta, retries) = (Some(arrived), retries + 1);
                continue;
            }
            tangent = moved(&arrived, -1.0, &position).iter().map(|change| change / step).collect();
            let knot = Knot { slope: dot(&gradient, &tangent), ..knot };
            walk.knots.push(knot);
            let depth = top.value - knot.value;
            // A parabola's secant is the mean of its end slopes; this measures the cubic term.
            let bend = (0.5 * (knot.slope + top.slope) * (knot.x - top.x) + depth) / depth;
            if depth > DEPTH || walk.knots.len() == 1 && depth > 1.0 && bend.abs() < 0.05 {
                walk.is_cut_short = false;
                break;
            }
            let to_next_score = 1.3 * score(&knot).max(1.0) / (-sign * knot.slope).max(1e-9);
            stride = to_next_score.clamp(0.2 * step.abs(), 2.5 * step.abs());
            (last, position, retries) = (knot, arrived, 0);
        }
        Ok(walk)
    }
}
