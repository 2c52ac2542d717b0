//! Walks outwards along the ridge of one coordinate, the others staying near their conditional mode.

use super::mode::update;
use super::{Point, Posterior, Symmetric};
use crate::inference::curve::Knot;
use crate::vector::{dot, largest, moved};
use crate::Result;

/// The fall in log density after which a tail is left to extrapolation.
const DEPTH: f64 = 4.2;
/// How far below the ridge a point may be and still give a knot.
const NEAR_RIDGE: f64 = 0.3;
/// From this sd on, so much of a variance lies beyond the first step up that the latent field needs a point there.
pub const WIDE: f64 = 0.25;
const MAX_EVALUATIONS: usize = 24;

/// The first step, in sds: near the outer nodes of a three-point Gauss-Hermite rule, or as far as the
/// steps along all axes need to have unit variance between them.
pub fn first_step(size: usize) -> f64 {
    (1.03 * (size as f64).sqrt()).clamp(1.8, 2.4)
}

#[derive(Clone)]
pub struct Ridge {
    axis: usize,
    sd: f64,
    /// The change of theta for a unit change along the axis.
    tangent: Vec<f64>,
    /// The negative Hessian of the other coordinates, with a unit row for the axis itself.
    across: Symmetric,
    /// Whether the upper tail may flatten into a spur, however like a parabola it begins.
    pub may_flatten: bool,
}

pub struct Walk<S> {
    /// The profile log density, going outwards.
    pub knots: Vec<Knot>,
    /// Theta on the ridge at each knot.
    pub path: Vec<Vec<f64>>,
    pub points: Vec<Point<S>>,
    /// Whether the walk ended before the density had fallen away.
    pub is_cut_short: bool,
}

impl<S> Walk<S> {
    /// Goes on along `branch` from where that begins.
    pub fn graft(&mut self, branch: Self, sign: f64) {
        if let (Some(first), Some(last)) = (branch.knots.first(), branch.knots.last()) {
            let clearance = 0.1 * (last.x - first.x).abs() + 1e-6;
            self.knots.retain(|knot| sign * (first.x - knot.x) > clearance.min(0.05));
            self.knots.extend(branch.knots);
            self.is_cut_short = branch.is_cut_short;
        }
        self.path.extend(branch.path);
        self.points.extend(branch.points);
    }

    /// The density at which the walk had to stop, relative to the top.
    pub fn edge_density(&self, top: &Knot) -> f64 {
        f64::from(self.is_cut_short) * (self.knots.last().unwrap_or(top).value - top.value).exp()
    }
}

impl Ridge {
    pub fn new(axis: usize, hessian: &Symmetric, covariance: &Symmetric) -> Self {
        let variance = covariance.get(axis, axis);
        let across = |i, j| if i == axis || j == axis { f64::from(i == j) } else { hessian.get(i, j) };
        let tangent = covariance.row(axis).iter().map(|value| value / variance).collect();
        Self {
            axis,
            sd: variance.sqrt(),
            tangent,
            across: Symmetric::from_fn(hessian.size, across),
            may_flatten: false,
        }
    }

    fn without_axis(&self, mut vector: Vec<f64>) -> Vec<f64> {
        vector[self.axis] = 0.0;
        vector
    }

    /// The knot that a point near the ridge implies, and where Newton's step from it meets the ridge.
    pub fn project<S>(&self, point: &Point<S>) -> Result<(Knot, Vec<f64>)> {
        let step = self.across.solve(&self.without_axis(point.gradient.clone()))?;
        let share = (1.5 / largest(step.iter().copied())).min(1.0);
        let value = point.value + share * (1.0 - 0.5 * share) * dot(&step, &point.gradient);
        let knot = Knot { x: point.theta[self.axis], value, slope: dot(&point.gradient, &self.tangent) };
        Ok((knot, moved(&point.theta, share, &step)))
    }

    /// Walks from the centre, or from a `fork` on that side of it.
    pub fn walk<P: Posterior>(
        mut self,
        posterior: &P,
        centre: &Point<P::State>,
        sign: f64,
        fork: Option<&Point<P::State>>,
    ) -> Result<Walk<P::State>> {
        let (top, mut position) = self.project(centre)?;
        let (lower, upper) = posterior.limits()[self.axis];
        let (mut last, mut stride) = (top, (first_step(self.across.size) * self.sd).min(1.2));
        let mut walk = Walk { knots: Vec::new(), path: Vec::new(), points: Vec::new(), is_cut_short: true };
        let origin = fork.unwrap_or(centre);
        if let Some(fork) = fork {
            let Some((knot, arrived)) =
                self.settle(posterior, fork, fork.theta.clone(), &mut walk.points, |_| false)?
            else {
                return Ok(walk);
            };
            self.tangent =
                moved(&arrived, -1.0, &position).iter().map(|change| change / (knot.x - top.x)).collect();
            (last, position, stride) = (knot, arrived, 0.5 * (knot.x - top.x).abs());
            walk.knots.push(knot);
        }
        // The normal score at which a Gaussian would have fallen as far.
        let score = |value: f64| (2.0 * (top.value - value)).max(0.0).sqrt();
        for _ in 0..MAX_EVALUATIONS {
            let step = (last.x + sign * stride).clamp(lower, upper) - last.x;
            if step.abs() < 1e-6 * self.sd || walk.points.len() >= MAX_EVALUATIONS {
                break;
            }
            let too_low = |value: f64| score(value) > score(last.value) + 3.0;
            let target = moved(&position, step, &self.tangent);
            let Some((knot, arrived)) = self.settle(posterior, origin, target, &mut walk.points, too_low)?
            else {
                stride = 0.45 * step.abs();
                continue;
            };
            self.tangent = moved(&arrived, -1.0, &position).iter().map(|change| change / step).collect();
            let knot =
                Knot { slope: dot(&walk.points.last().unwrap_or(centre).gradient, &self.tangent), ..knot };
            walk.knots.push(knot);
            walk.path.push(arrived.clone());
            let depth = top.value - knot.value;
            // A parabola's secant is the mean of its end slopes; this measures the cubic term.
            let bend = (0.5 * (knot.slope + top.slope) * (knot.x - top.x) + depth) / depth;
            // The wider the posterior, the more its tails weigh on the user's scale.
            let is_parabolic = bend.abs() < (0.14 - 0.25 * self.sd).max(0.04);
            // An upper tail is followed further, since a variance grows as exp(2 theta).
            let wanted = DEPTH + (2.0 * (knot.x - top.x)).clamp(0.0, 5.0);
            let is_known = walk.knots.len() == 1 && depth > 1.0 && is_parabolic;
            if depth > wanted || is_known && (sign < 0.0 || self.sd < WIDE && !self.may_flatten) {
                walk.is_cut_short = false;
                break;
            }
            let to_next_score = 1.4 * score(knot.value).max(1.0) / (-sign * knot.slope).max(1e-9);
            stride = to_next_score.clamp(0.2 * step.abs(), 2.5 * step.abs());
            (last, position) = (knot, arrived);
        }
        Ok(walk)
    }

    /// Climbs across to the ridge from `theta`, learning the curvature there. `None` if the step was too long.
    fn settle<P: Posterior>(
        &mut self,
        posterior: &P,
        origin: &Point<P::State>,
        mut theta: Vec<f64>,
        points: &mut Vec<Point<P::State>>,
        too_low: impl Fn(f64) -> bool,
    ) -> Result<Option<(Knot, Vec<f64>)>> {
        for attempt in 0..5 {
            let before = points.last().unwrap_or(origin);
            let Some(point) = posterior.attempt(&theta, &before.state)? else { break };
            if attempt > 0 {
                let fall = self.without_axis(moved(&before.gradient, -1.0, &point.gradient));
                update(&mut self.across, &moved(&point.theta, -1.0, &before.theta), fall);
            }
            let (knot, arrived) = self.project(&point)?;
            let is_near = knot.value - point.value < NEAR_RIDGE;
            points.push(point);
            if too_low(knot.value) {
                break;
            } else if is_near {
                return Ok(Some((knot, arrived)));
            }
            theta = arrived;
        }
        Ok(None)
    }
}
