//! The hyperparameters' posterior: finding its mode, and integrating over it with few evaluations.
//!
//! Walks along each axis's ridge give first marginals, which a Gaussian copula joins. A smooth
//! interpolant of what the copula misses, through all values and gradients, completes a surrogate
//! that is cheap to integrate. Where it fails its own tests, importance sampling takes its place: of an
//! interpolant of the density itself or, if that fails too, of the density. The evaluated points are then
//! weighted to match the estimate's moments.

mod copula;
mod design;
mod emulation;
mod estimate;
mod integration;
mod interpolant;
mod mode;
mod profile;
mod sampling;
mod surrogate;
mod survey;
mod symmetric;
#[cfg(test)]
mod tests;
mod weights;

pub use integration::{integrate, Integral, Integration};
pub use mode::{climb, curvature, Curvature, Summit};
pub use symmetric::Symmetric;

use crate::parallel::map_heavy;
use crate::vector::squared_distance;
use crate::Result;

/// A log density over theta, with its gradient.
pub trait Posterior: Sync {
    /// What an evaluation leaves behind.
    type State: Send + Sync;

    /// The range of each coordinate.
    fn limits(&self) -> &[(f64, f64)];

    /// `near` is the state at a nearby point.
    fn evaluate(&self, theta: &[f64], near: &Self::State) -> Result<Point<Self::State>>;

    /// The log density alone, which may be found more cheaply.
    fn value(&self, theta: &[f64], near: &Self::State) -> Result<f64> {
        Ok(self.evaluate(theta, near)?.value)
    }

    /// How much each quantity that is being integrated differs between two points, in its own sds.
    fn differences(&self, a: &Self::State, b: &Self::State) -> Vec<f32>;

    /// Pairs of a scale and a coordinate whose rise may free it. A field of long range is nearly a constant, which
    /// the intercept absorbs, so that its sd may be far larger than at any shorter range.
    fn partners(&self) -> Vec<[usize; 2]> {
        Vec::new()
    }

    /// How many evaluations can be spent on sampling.
    fn budget(&self) -> usize;

    fn clamp(&self, theta: &[f64]) -> Vec<f64> {
        theta.iter().zip(self.limits()).map(|(theta, limits)| theta.clamp(limits.0, limits.1)).collect()
    }

    fn contains(&self, theta: &[f64]) -> bool {
        theta.iter().zip(self.limits()).all(|(theta, limits)| (limits.0..=limits.1).contains(theta))
    }

    /// Evaluates within the limits; `None` where the numerics fail at that point alone.
    fn attempt(&self, theta: &[f64], near: &Self::State) -> Result<Option<Point<Self::State>>> {
        match self.evaluate(&self.clamp(theta), near) {
            Ok(point) => Ok(point.is_finite().then_some(point)),
            Err(error) if error.is_recoverable() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[derive(Clone)]
pub struct Point<S> {
    pub theta: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    pub state: S,
}

impl<S> Point<S> {
    pub fn is_finite(&self) -> bool {
        self.value.is_finite() && self.gradient.iter().all(|slope| slope.is_finite())
    }
}

/// Evaluates the `proposed` places that are over a `least` squared distance from those `taken` by the `points`,
/// each starting from the nearest.
fn evaluate_from_nearest<P: Posterior>(
    posterior: &P,
    points: &[Point<P::State>],
    taken: &[Vec<f64>],
    proposed: &[Vec<f64>],
    least: f64,
    theta: impl Fn(&[f64]) -> Vec<f64>,
) -> Result<Vec<Point<P::State>>> {
    let job = |z: &Vec<f64>| {
        let distances = taken.iter().map(|other| squared_distance(z, other)).enumerate();
        let (nearest, distance) = distances.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (distance > least).then(|| (theta(z), &points[nearest].state))
    };
    let jobs: Vec<_> = proposed.iter().filter_map(job).collect();
    map_heavy(&jobs, |(theta, near)| posterior.attempt(theta, near))
        .into_iter()
        .filter_map(Result::transpose)
        .collect()
}
