//! What an evaluation at one theta leaves behind, and the corrections that are carried from one to another.

use super::conditional::Excess;
use super::drift::{Drift, Mode};
use super::hyper::{Point, Symmetric};
use crate::parallel::long;
use crate::posterior::Skewed;
use crate::vector::{add_scaled, dot, moved};

/// A start for the point's neighbours, and its results.
#[derive(Clone, Default)]
pub struct State {
    pub(super) mode: Option<Mode>,
    pub(super) drift: Drift,
    pub(super) excess: Option<Excess>,
    pub marginals: Vec<Skewed>,
    /// Whether the marginals come from cubature.
    pub is_integrated: bool,
    pub effective_parameters: f64,
    /// A guess at the log posterior's curvature in each coordinate of theta.
    pub(super) information: Vec<f64>,
}

/// `f` of each target's two marginals.
pub(super) fn zip_marginals<T: Send>(
    a: &State,
    b: &State,
    f: impl Fn(&Skewed, &Skewed) -> T + Sync,
) -> Vec<T> {
    long::tabulate(a.marginals.len().min(b.marginals.len()), |target| {
        f(&a.marginals[target], &b.marginals[target])
    })
}

impl State {
    /// Learns how the mode moves from the states at some points around this one.
    pub fn learn_from(&mut self, around: &[Point<State>]) {
        let moves = around.iter().filter_map(|point| self.mode.as_ref().zip(point.state.mode.as_ref()));
        self.drift = moves.fold(Drift::default(), |drift, (from, to)| drift.then(from, to));
    }

    /// Keeps the drift of the state that it was started from.
    pub fn inherit(&mut self, near: &State) {
        self.drift = near.drift.clone();
    }
}

impl Point<State> {
    /// A curvature with which to start a search: one that keeps the first step below 1 in each coordinate.
    pub fn guess_curvature(&self) -> Symmetric {
        let pairs = self.state.information.iter().zip(&self.gradient);
        let diagonal: Vec<f64> =
            pairs.map(|(information, slope)| information.max(slope.abs()).max(1.0)).collect();
        Symmetric::diagonal(&diagonal)
    }
}

/// What a costlier method adds at one point, to be applied at the others.
pub struct Correction {
    pub theta: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// For each target: the mean's shift in sds, the factor on the sd, and the change in skewness.
    pub targets: Vec<[f32; 3]>,
}

impl Correction {
    pub fn between(from: &Point<State>, to: &Point<State>) -> Self {
        let change = |from: &Skewed, to: &Skewed| match from.sd() > 0.0 {
            true => [(to.mean - from.mean) / from.sd(), to.sd() / from.sd(), to.skew() - from.skew()]
                .map(|x| x as f32),
            false => [0.0, 1.0, 0.0],
        };
        Self {
            theta: from.theta.clone(),
            value: to.value - from.value,
            gradient: moved(&to.gradient, -1.0, &from.gradient),
            targets: zip_marginals(&from.state, &to.state, change),
        }
    }

    pub fn value_at(&self, theta: &[f64]) -> f64 {
        self.value + dot(&self.gradient, &moved(theta, -1.0, &self.theta))
    }

    pub fn apply(&self, point: &mut Point<State>) {
        point.value += self.value_at(&point.theta);
        add_scaled(&mut point.gradient, 1.0, &self.gradient);
        long::update(&mut point.state.marginals, |target, marginal| {
            let [shift, factor, skew] = self.targets[target].map(f64::from);
            *marginal = Skewed::new(
                marginal.mean + shift * marginal.sd(),
                factor * marginal.sd(),
                marginal.skew() + skew,
            );
        });
    }
}
