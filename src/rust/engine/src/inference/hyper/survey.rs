//! The ridges of all axes, and the first copula that they give.

use super::copula::{Copula, Margin, TABLE_STEPS};
use super::profile::{first_step, Ridge, Walk, WIDE};
use super::{Point, Posterior, Symmetric};
use crate::inference::curve::{Curve, Knot};
use crate::parallel::map_heavy;
use crate::vector::largest;
use crate::{Error, Result};

pub struct Survey<S> {
    /// The centre first.
    pub points: Vec<Point<S>>,
    pub copula: Copula,
    /// For each axis, the density at which a walk along it had to stop, relative to the top.
    pub edge_density: Vec<f64>,
    /// For each integrated quantity, its change for one sd along the two axes that move it most.
    sensitivities: Vec<[f32; 2]>,
}

const SIGNS: [f64; 2] = [-1.0, 1.0];
/// How far the log density has fallen, along a partner's ridge and along its scale's, at the corners that are probed.
const CORNERS: [(f64, f64); 2] = [(3.0, 4.0), (6.0, 6.5)];
/// A scale whose logarithm has a smaller sd is too well known to have a spur.
const PINNED: f64 = 0.05;

impl<S: Send + Sync> Survey<S> {
    pub fn new(posterior: &impl Posterior<State = S>, centre: Point<S>, hessian: &Symmetric) -> Result<Self> {
        let (size, covariance) = (hessian.size, hessian.map_eigenvalues(f64::recip)?);
        let mut ridges: Vec<Ridge> = (0..size).map(|axis| Ridge::new(axis, hessian, &covariance)).collect();
        let sd = |axis: usize| covariance.get(axis, axis).sqrt();
        let mut partners = posterior.partners();
        partners.retain(|&[scale, _]| sd(scale) > PINNED);
        partners.iter().for_each(|&[scale, partner]| ridges[scale].may_flatten |= sd(partner) > WIDE);
        let tops = ridges.iter().map(|ridge| Ok(ridge.project(&centre)?.0)).collect::<Result<Vec<Knot>>>()?;
        let sides: Vec<usize> = (0..2 * size).collect();
        let walk =
            |side: usize, from| ridges[side / 2].clone().walk(posterior, &centre, SIGNS[side % 2], from);
        let mut walks =
            map_heavy(&sides, |&side| walk(side, None)).into_iter().collect::<Result<Vec<_>>>()?;

        // A point on another axis's ridge, or in a corner, may lie above this one's: there a ridge forks, or
        // bends late.
        let corners = probe_corners(posterior, &partners, &walks, &centre)?;
        let others = || walks.iter().flat_map(|walk| &walk.points).chain(&corners);
        let fork_of = |&side: &usize| Some((side, fork(&walks, others(), side, &tops[side / 2])?));
        let forks: Vec<(usize, &Point<S>)> = sides.iter().filter_map(fork_of).collect();
        let branches = map_heavy(&forks, |&(side, from)| Ok((side, walk(side, Some(from))?)));
        for (side, branch) in branches.into_iter().collect::<Result<Vec<_>>>()? {
            walks[side].graft(branch, SIGNS[side % 2]);
        }

        let mut margins = Vec::new();
        for (axis, top) in tops.iter().enumerate() {
            let curve = profile(&walks, axis, top);
            let curve = curve.ok_or_else(|| Error::Numerical("the posterior cannot be evaluated beside its mode; perhaps the model fits the response exactly".into()))?;
            margins.push(Margin::new(curve.tabulate(posterior.limits()[axis], TABLE_STEPS)));
        }
        let paths: Vec<Vec<f64>> = walks.iter().flat_map(|walk| walk.path.clone()).collect();
        let edge_density =
            |(pair, top): (&[Walk<S>], &Knot)| largest(pair.iter().map(|walk| walk.edge_density(top)));
        Ok(Self {
            copula: Copula::covering(margins, covariance.correlation(), &paths)?,
            edge_density: walks.chunks(2).zip(&tops).map(edge_density).collect(),
            sensitivities: sensitivities(posterior, &centre, &walks),
            points: std::iter::once(centre)
                .chain(walks.into_iter().flat_map(|walk| walk.points))
                .chain(corners)
                .collect(),
        })
    }

    /// About the error, in sds, of integrating with the points on the ridges alone. They miss what two axes
    /// do together, the spread across correlated axes, and with many axes some of the spread along each.
    pub fn error(&self) -> f64 {
        let (correlation, size) = (&self.copula.correlation, self.copula.margins.len());
        let rho = largest((0..size).flat_map(|i| correlation.row(i)[..i].to_vec()));
        let (across, along) =
            (rho / (1.0 - rho * rho), (1.0 - first_step(size).powi(2) / size as f64).max(0.0));
        let missed = |&[first, second]: &[f32; 2]| {
            let (first, second) = (f64::from(first), f64::from(second));
            first * second * (0.5 + 2.0 * across)
                + first * first * (rho * across + along + 0.2 * first * first)
        };
        0.45 * largest(self.sensitivities.iter().map(missed))
    }
}

fn profile<S>(walks: &[Walk<S>], axis: usize, top: &Knot) -> Option<Curve> {
    let (below, above) = (&walks[2 * axis].knots, &walks[2 * axis + 1].knots);
    let knots: Vec<Knot> = below.iter().rev().chain([top]).chain(above).copied().collect();
    (knots.len() > 1).then(|| Curve::tamed(knots))
}

/// The point nearest the centre, on this side of an axis, that lies well above the axis's profile.
fn fork<'a, S>(
    walks: &[Walk<S>],
    points: impl Iterator<Item = &'a Point<S>>,
    side: usize,
    top: &Knot,
) -> Option<&'a Point<S>> {
    let (axis, curve) = (side / 2, profile(walks, side / 2, top)?);
    let distance = |point: &Point<S>| SIGNS[side % 2] * (point.theta[axis] - top.x);
    let is_above = |point: &&Point<S>| {
        distance(point) > 0.0 && point.value > (curve.at(point.theta[axis]).0 + 0.7).max(top.value - 8.0)
    };
    points.filter(is_above).min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

/// Evaluates where a scale and its partner are both in their upper tails, which neither's ridge need come near.
fn probe_corners<P: Posterior>(
    posterior: &P,
    partners: &[[usize; 2]],
    walks: &[Walk<P::State>],
    centre: &Point<P::State>,
) -> Result<Vec<Point<P::State>>> {
    let corner = |[scale, partner]: [usize; 2], (along, across): (f64, f64)| {
        let off = |point: &&Point<P::State>| (centre.value - point.value - along).abs();
        let from = walks[2 * partner + 1].points.iter().min_by(|a, b| off(a).total_cmp(&off(b)))?;
        let knots = &walks[2 * scale + 1].knots;
        let far = knots.iter().find(|knot| knot.value < centre.value - across).or(knots.last())?.x;
        let mut theta = from.theta.clone();
        theta[scale] = far;
        (from.theta[partner] > centre.theta[partner] + 1.0 && from.theta[scale] < far)
            .then_some((theta, from))
    };
    let mut corners: Vec<_> =
        partners.iter().flat_map(|&pair| CORNERS.map(|depths| corner(pair, depths))).flatten().collect();
    corners.dedup_by(|a, b| a.0 == b.0);
    let points = map_heavy(&corners, |(theta, from)| posterior.attempt(theta, &from.state));
    points.into_iter().filter_map(Result::transpose).collect()
}

fn sensitivities<P: Posterior>(
    posterior: &P,
    centre: &Point<P::State>,
    walks: &[Walk<P::State>],
) -> Vec<[f32; 2]> {
    let mut sensitivities = Vec::new();
    for pair in walks.chunks(2) {
        let mut changes = Vec::new();
        for first in pair.iter().filter_map(|walk| walk.points.first()) {
            let sds = (2.0 * (centre.value - first.value)).max(1.0).sqrt() as f32;
            let differences = posterior.differences(&centre.state, &first.state);
            changes.resize(differences.len(), 0.0);
            changes
                .iter_mut()
                .zip(differences)
                .for_each(|(change, difference)| *change += 0.5 * difference / sds);
        }
        sensitivities.resize(changes.len().max(sensitivities.len()), [0.0f32; 2]);
        for ([first, second], change) in sensitivities.iter_mut().zip(changes) {
            (*first, *second) = (first.max(change), second.max(first.min(change)));
        }
    }
    sensitivities
}
