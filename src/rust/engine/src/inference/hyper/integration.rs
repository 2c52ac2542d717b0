//! Integration over theta, with as many points as the posterior's shape turns out to need.

use super::copula::{Copula, Margin, TABLE_STEPS};
use super::emulation::emulate;
use super::estimate::Estimate;
use super::surrogate::{Rule, Surrogate};
use super::survey::Survey;
use super::{
    climb, curvature, design, evaluate_from_nearest, sampling, weights::weights, Point, Posterior, Symmetric,
};
use crate::inference::curve::{Curve, Knot, Table};
use crate::parallel::join;
use crate::vector::dot;
use crate::{Error, Result};

const MAX_GRID_SIZE: usize = 6;
/// The surrogate is good enough once it predicts new points' log densities this well.
const TOLERANCE: f64 = 0.12;
/// If it stays worse than this, sampling takes over.
const USABLE: f64 = 0.25;
/// A change of the marginals, in sds, that does not matter.
const SETTLED: f64 = 0.02;
const MAX_ROUNDS: usize = 3;
/// From this size on a central composite design is long, so a shorter one comes first, and two more rounds may follow.
const MANY: usize = 6;
/// A surrogate whose sample is less efficient than this is too far from its copula to be believed.
const LEAST_EFFICIENCY: f64 = 0.3;

#[derive(Clone, Copy, PartialEq)]
pub enum Integration {
    Auto,
    Grid,
    CentralComposite,
    Mode,
}

pub struct Integral<S> {
    pub points: Vec<Point<S>>,
    pub weights: Vec<f64>,
    pub estimate: Estimate,
    /// The surrogate's last error in the log density at points that it had not seen; after sampling,
    /// the error that would do as much harm.
    pub error: f64,
    pub edge_density: Vec<f64>,
}

impl<S> Integral<S> {
    /// The marginal of one coordinate.
    pub fn table(&self, axis: usize) -> &Table {
        &self.estimate.copula.margins[axis].table
    }
}

/// Integrates around a `centre` near the mode, where the negative Hessian is about `hessian`.
pub fn integrate<P: Posterior>(
    posterior: &P,
    centre: Point<P::State>,
    hessian: Symmetric,
    rule: Integration,
) -> Result<Integral<P::State>> {
    let size = hessian.size;
    if rule == Integration::Grid && size > MAX_GRID_SIZE {
        let advice = "use `integration = \"auto\"` or `\"ccd\"`";
        return Err(Error::Input(format!("a grid over {size} hyperparameters would be too large; {advice}")));
    }
    if size == 0 || rule == Integration::Mode {
        return at_mode(posterior, centre, &hessian);
    }
    let (surveyed, normals) = join(|| survey_from_mode(posterior, centre, hessian), || Rule::new(size));
    let (survey, hessian) = surveyed?;
    // Refinement goes further the less it costs.
    let leniency = match posterior.budget() / sampling::ROUND {
        0 => 2.5,
        1..=16 => 1.0,
        _ => 0.5,
    };
    let (tolerance, settled) = (leniency * TOLERANCE, f64::max(leniency, 1.0) * SETTLED);
    let survey_error = survey.error();
    let Survey { mut points, copula, edge_density, .. } = survey;

    let mut surrogate = Surrogate::new(copula.clone(), &points, None)?;
    let mut estimate = surrogate.integrate(&normals)?;
    let is_sound =
        |estimate: &Estimate| estimate.effective_size() > LEAST_EFFICIENCY * estimate.weights.len() as f64;
    let (mut base, mut error) = (copula.clone(), 0.0);
    let rounds = match rule {
        Integration::Auto
            if survey_error.max(0.04 * surrogate.roughness()).max(estimate.copula.shift_from(&base))
                < settled =>
        {
            0
        }
        Integration::Auto if size >= MANY => MAX_ROUNDS + 2,
        Integration::Auto => MAX_ROUNDS,
        _ => 1,
    };
    for round in 0..rounds {
        if is_sound(&estimate) {
            base = estimate.copula.clone();
        }
        let proposed = match rule {
            Integration::Grid => design::grid(size),
            Integration::Auto if round == 0 && size >= MANY => design::folded(size),
            _ if round == 0 && (size > 1 || rule != Integration::Auto) => design::central_composite(size),
            _ => gaps(&base, &estimate, &points, 4 * size),
        };
        let added = evaluate_new(posterior, &base, &points, &proposed)?;
        error = surrogate.error(&added);
        points.extend(added);
        surrogate = Surrogate::new(base.clone(), &points, Some(&surrogate))?;
        estimate = surrogate.integrate(&normals)?;
        // New points go where the surrogate is weakest, so a fair error there may move nothing.
        if round > 0 && error < 2.0 * USABLE && estimate.copula.shift_from(&base) < settled {
            error = error.min(tolerance);
        }
        if error <= tolerance || error > 4.0 * USABLE && round > 0 {
            break;
        }
    }
    let partners = posterior.partners();
    if !is_sound(&estimate) || surrogate.misses_a_ridge() {
        error = error.max(4.0 * USABLE);
    } else if points.iter().any(|point| estimate.overlooks(point, &points[0], &partners)) {
        error = error.max(1.2 * USABLE);
    }
    let sampled = match rule == Integration::Auto && error > USABLE {
        // The ridges' own marginals keep the tails that a failed surrogate may have cut off.
        true => {
            sample(posterior, &Copula::new(copula.margins, base.correlation.clone())?, &mut points, &hessian)?
        }
        false => None,
    };
    if let Some(sampled) = sampled {
        (error, estimate) = (4.0 / sampled.effective_size().sqrt(), sampled);
    } else if !is_sound(&estimate) {
        estimate = Surrogate::new(base, &points[..1], None)?.integrate(&normals)?;
    }
    let weights = weights(&estimate, &points.iter().map(|point| &point.theta[..]).collect::<Vec<_>>());
    Ok(Integral { points, weights, estimate, error, edge_density })
}

/// Samples an emulator or else the posterior itself, as the budget allows, and adds to the `points`.
fn sample<P: Posterior>(
    posterior: &P,
    copula: &Copula,
    points: &mut Vec<Point<P::State>>,
    hessian: &Symmetric,
) -> Result<Option<Estimate>> {
    if posterior.budget() < sampling::ROUND / 2 {
        return Ok(None);
    }
    let emulated = emulate(posterior, copula, points, hessian)?;
    if emulated.is_some() || posterior.budget() < 2 * sampling::ROUND {
        return Ok(emulated);
    }
    let estimate = sampling::sample(posterior, copula, points, hessian)?;
    let proposed = gaps(&estimate.copula, &estimate, points, 12 * hessian.size);
    points.extend(evaluate_new(posterior, &estimate.copula, points, &proposed)?);
    Ok(Some(estimate))
}

/// Surveys the ridges, starting again where one of them leads to higher ground.
fn survey_from_mode<P: Posterior>(
    posterior: &P,
    centre: Point<P::State>,
    mut hessian: Symmetric,
) -> Result<(Survey<P::State>, Symmetric)> {
    let mut survey = Survey::new(posterior, centre, &hessian)?;
    for _ in 0..3 {
        let points = &mut survey.points;
        let best =
            (0..points.len()).max_by(|&a, &b| points[a].value.total_cmp(&points[b].value)).unwrap_or(0);
        if points[best].value < points[0].value + 0.5 {
            break;
        }
        let summit = climb(posterior, points.swap_remove(best), hessian, 0.2)?;
        hessian = curvature(posterior, &summit.point, &summit.curvature, 0.3)?.hessian;
        survey = Survey::new(posterior, summit.point, &hessian)?;
    }
    Ok((survey, hessian))
}

/// A Gaussian for theta, and all the weight on its centre.
fn at_mode<P: Posterior>(
    posterior: &P,
    centre: Point<P::State>,
    hessian: &Symmetric,
) -> Result<Integral<P::State>> {
    let (size, covariance) = (hessian.size, hessian.map_eigenvalues(f64::recip)?);
    let margin = |k: usize| {
        let sd = covariance.get(k, k).sqrt();
        let knots = [-2.0, 0.0, 2.0].map(|z| Knot {
            x: centre.theta[k] + z * sd,
            value: -0.5 * z * z,
            slope: -z / sd,
        });
        Margin::new(Curve::new(knots.to_vec()).tabulate(posterior.limits()[k], TABLE_STEPS))
    };
    let copula = Copula::new((0..size).map(margin).collect(), covariance.correlation())?;
    let points = vec![centre];
    let estimate = match size {
        0 => Estimate { copula, sample: vec![Vec::new()], weights: vec![1.0], log_integral: points[0].value },
        _ => Surrogate::new(copula, &points, None)?.integrate(&Rule::new(size))?,
    };
    Ok(Integral { points, weights: vec![1.0], estimate, error: 0.0, edge_density: vec![0.0; size] })
}

/// Where the estimate has mass but no point has been evaluated, in the copula's standard coordinates.
fn gaps<S>(copula: &Copula, estimate: &Estimate, points: &[Point<S>], count: usize) -> Vec<Vec<f64>> {
    let candidates = estimate.map(copula, |z, weight| {
        let log_density = weight.ln() - 0.5 * dot(&z, &z);
        (z, log_density)
    });
    let taken: Vec<Vec<f64>> = points.iter().map(|point| copula.standardise(&point.theta)).collect();
    design::gaps(&candidates, &taken, count)
}

/// Evaluates the points, proposed in the copula's standard coordinates, that are not beside an old one.
fn evaluate_new<P: Posterior>(
    posterior: &P,
    copula: &Copula,
    points: &[Point<P::State>],
    proposed: &[Vec<f64>],
) -> Result<Vec<Point<P::State>>> {
    let taken: Vec<Vec<f64>> = points.iter().map(|point| copula.standardise(&point.theta)).collect();
    evaluate_from_nearest(posterior, points, &taken, proposed, 0.3, |z| copula.theta(z))
}
