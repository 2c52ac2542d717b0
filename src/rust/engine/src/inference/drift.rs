//! How the latent mode moves with theta, which gives Newton's method its start.
//!
//! With much data theta hardly varies, and the start is so close that one factorisation does.

use std::sync::Arc;

use super::hyper::Symmetric;
use crate::parallel::long;
use crate::vector::{dot, largest, moved};

/// The mode is taken to be linear over this distance in each coordinate of theta.
const REACH: f64 = 0.6;

/// A move is never stretched further than this, since its error would be too.
const MOST_SHARE: f64 = 20.0;

/// A latent mode, and the theta at which it was found.
#[derive(Clone)]
pub struct Mode {
    pub theta: Vec<f64>,
    pub x: Arc<Vec<f64>>,
}

/// Recent moves from one mode to another, at most one for each coordinate of theta.
#[derive(Clone, Default)]
pub struct Drift(Vec<[Mode; 2]>);

impl Drift {
    /// With one more move, in place of the oldest.
    pub fn then(&self, from: &Mode, to: &Mode) -> Self {
        let forgotten = (self.0.len() + 1).saturating_sub(from.theta.len());
        Self(self.0.iter().cloned().chain([[from.clone(), to.clone()]]).skip(forgotten).collect())
    }

    /// The mode at `theta`, from the combination of moves that leads most nearly there from `near`.
    pub fn predict(&self, near: &Mode, theta: &[f64]) -> Vec<f64> {
        let is_close = |mode: &Mode| largest(moved(&mode.theta, -1.0, theta)) < REACH;
        let moves: Vec<_> =
            self.0.iter().filter(|ends| is_close(near) && ends.iter().all(is_close)).collect();
        let steps: Vec<_> = moves.iter().map(|[from, to]| moved(&to.theta, -1.0, &from.theta)).collect();
        // The ridge keeps nearly parallel moves from being set against each other.
        let gram = Symmetric::from_fn(steps.len(), |i, j| {
            dot(&steps[i], &steps[j]) * if i == j { 1.001 } else { 1.0 }
        });
        let wanted = moved(theta, -1.0, &near.theta);
        let shares =
            gram.solve(&steps.iter().map(|step| dot(step, &wanted)).collect::<Vec<_>>()).unwrap_or_default();
        if largest(shares.iter().copied()) > MOST_SHARE {
            return near.x.to_vec();
        }
        let moves: Vec<_> = shares
            .into_iter()
            .zip(moves)
            .map(|(share, [from, to])| (share, &from.x[..], &to.x[..]))
            .collect();
        let at = |node: usize| {
            moves.iter().fold(near.x[node], |x, (share, from, to)| x + share * (to[node] - from[node]))
        };
        long::tabulate(near.x.len(), at)
    }
}
