//! Integration over theta, with as many points as the posterior's shape turns out to need.

use super::copula::{Copula, Margin};
use super::profile::{first_step, Ridge};
use super::surrogate::{Estimate, Surrogate};
use super::{climb, curvature, design, weights::weights, Point, Posterior, Symmetric};
use crate::inference::curve::{Curve, Knot, Table};
use crate::parallel::map_heavy;
use crate::vector::{dot, largest, squared_distance};
use crate::{Error, Result};

/// Points in a marginal's table from one knot to the next.
const TABLE_STEPS: usize = 24;
const MAX_GRID_SIZE: usize = 6;
/// The surrogate is good enough once it predicts new points' log densities this well.
const TOLERANCE: f64 = 0.12;
const MAX_ROUNDS: usize = 4;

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
    pub tables: Vec<Table>,
    /// A weighted quasi-random sample of theta.
    pub sample: (Vec<Vec<f64>>, Vec<f64>),
    pub log_integral: f64,
    /// The surrogate's last error in the log density at points that it had not seen.
    pub error: f64,
    /// For each axis, the density at which a walk along it had to stop, relative to the top.
    pub edge_density: Vec<f64>,
    /// For each axis, how far the log density rises again on the way out.
    pub second_rise: Vec<f64>,
}

/// The ridges of all axes.
struct Survey<S> {
    /// The centre first.
    points: Vec<Point<S>>,
    copula: Copula,
    edge_density: Vec<f64>,
    second_rise: Vec<f64>,
    /// For each integrated quantity, its change for one sd along the two axes that move it most.
    sensitivities: Vec<[f32; 2]>,
}

/// Integrates around a `centre` near the mode, where the negative Hessian is about `hessian`.
pub fn integrate<P: Posterior>(
    posterior: &P,
    mut centre: Point<P::State>,
    mut hessian: Symmetric,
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
    let mut restarts = 0;
    let survey = loop {
        let mut survey = survey(posterior, centre, &hessian)?;
        let points = &mut survey.points;
        let best = (0..points.len()).max_by(|&a, &b| points[a].value.total_cmp(&points[b].value)).unwrap_or(0);
        if points[best].value < points[0].value + 0.5 || restarts == 3 {
            break survey;
        }
        // A walk has found higher ground, so the centre was not the mode.
        restarts += 1;
        let summit = climb(posterior, points.swap_remove(best), hessian, 0.2)?;
        hessian = curvature(posterior, &summit.point, &summit.curvature, 0.3)?.0;
        centre = summit.point;
    };

    let Survey { mut points, copula, edge_density, second_rise, sensitivities } = survey;
    let surrogate = Surrogate::new(&copula, &points)?;
    let suffices = surrogate.roughness() < 0.5 && ridges_suffice(&sensitivities, &copula.correlation);
    let mut estimate = surrogate.integrate()?;
    let mut error = 0.0;
    if std::env::var_os("LAPWING_TRACE").is_some() { for p in &points { let r = copula.residual(&p.theta, p.value, &p.gradient); eprintln!("{:.2?} f {:.2} z {:.2?} r {:.2} {:.2?}", p.theta, p.value - points[0].value, copula.standardise(&p.theta), r.0 - points[0].value, r.1); } eprintln!("rough {:.2} suffices {suffices} {:.3?}", surrogate.roughness(), estimate.copula.margins.iter().map(|m| {let c = m.table.cumulants(f64::exp); (c[0], c[1].sqrt())}).collect::<Vec<_>>()); } // TRACE
    for round in 0..if rule == Integration::Auto { usize::from(!suffices) * MAX_ROUNDS } else { 1 } {
        let proposed = match rule {
            Integration::Grid => design::grid(size),
            _ if round == 0 && (size > 1 || rule != Integration::Auto) => design::central_composite(size),
            _ => gaps(&estimate, &points),
        };
        let added = evaluate_new(posterior, &estimate.copula, &points, &proposed)?;
        let before = Surrogate::new(&estimate.copula, &points)?;
        let squares = added.iter().map(|point| before.error(point).powi(2) / (1.0 + (points[0].value - point.value).max(0.0)));
        error = (2.0 * squares.sum::<f64>() / added.len().max(1) as f64).sqrt();
        points.extend(added);
        estimate = Surrogate::new(&estimate.copula, &points)?.integrate()?;
        if std::env::var_os("LAPWING_TRACE").is_some() { eprintln!("round {round} n {} error {error:.3} corr {:.2?} {:.3?}", points.len(), estimate.copula.correlation.row(0), estimate.copula.margins.iter().map(|m| {let c = m.table.cumulants(f64::exp); (c[0], c[1].sqrt())}).collect::<Vec<_>>()); } // TRACE
        if error < TOLERANCE {
            break;
        }
    }
    let weights = weights(&estimate, &points.iter().map(|point| &point.theta[..]).collect::<Vec<_>>())?;
    Ok(Integral { error, edge_density, second_rise, ..Integral::new(points, weights, estimate) })
}

impl<S> Integral<S> {
    fn new(points: Vec<Point<S>>, weights: Vec<f64>, estimate: Estimate) -> Self {
        let size = estimate.copula.margins.len();
        Self {
            points,
            weights,
            tables: estimate.copula.margins.into_iter().map(|margin| margin.table).collect(),
            sample: (estimate.sample, estimate.weights),
            log_integral: estimate.log_integral,
            error: 0.0,
            edge_density: vec![0.0; size],
            second_rise: vec![0.0; size],
        }
    }
}

/// A Gaussian for theta, and all the weight on its centre.
fn at_mode<P: Posterior>(posterior: &P, centre: Point<P::State>, hessian: &Symmetric) -> Result<Integral<P::State>> {
    let covariance = hessian.map_eigenvalues(f64::recip)?;
    let parabola = |k: usize| {
        let sd = covariance.get(k, k).sqrt();
        Curve::new([-2.0, 0.0, 2.0].map(|z| Knot { x: centre.theta[k] + z * sd, value: -0.5 * z * z, slope: -z / sd }).to_vec())
    };
    let margin = |k| Margin::new(parabola(k).tabulate(posterior.limits()[k], TABLE_STEPS));
    let copula = Copula::new((0..hessian.size).map(margin).collect(), covariance.correlation())?;
    let points = vec![centre];
    let estimate = match hessian.size {
        0 => Estimate { copula, sample: vec![Vec::new()], weights: vec![1.0], log_integral: points[0].value },
        _ => Surrogate::new(&copula, &points)?.integrate()?,
    };
    Ok(Integral::new(points, vec![1.0], estimate))
}

fn survey<P: Posterior>(posterior: &P, centre: Point<P::State>, hessian: &Symmetric) -> Result<Survey<P::State>> {
    let (size, covariance) = (hessian.size, hessian.map_eigenvalues(f64::recip)?);
    let ridges: Vec<Ridge> = (0..size).map(|axis| Ridge::new(axis, hessian, &covariance)).collect();
    let jobs: Vec<_> = ridges.iter().flat_map(|ridge| [(ridge, -1.0), (ridge, 1.0)]).collect();
    let mut walks = map_heavy(&jobs, |&(ridge, sign)| ridge.clone().walk(posterior, &centre, sign)).into_iter();

    let (mut points, mut margins, mut paths) = (vec![centre], Vec::new(), Vec::new());
    let mut sensitivities = Vec::new();
    let (mut edge_density, mut second_rise) = (vec![0.0f64; size], vec![0.0f64; size]);
    for (axis, ridge) in ridges.iter().enumerate() {
        let top = ridge.project(&points[0])?.0;
        let (mut knots, mut changes) = (vec![top], Vec::new());
        for walk in walks.by_ref().take(2) {
            let walk = walk?;
            let (end, mut lowest) = (walk.knots.last().unwrap_or(&top), top.value);
            if walk.is_cut_short {
                edge_density[axis] = edge_density[axis].max((end.value - top.value).exp());
            }
            for knot in &walk.knots {
                second_rise[axis] = second_rise[axis].max(knot.value - lowest);
                lowest = lowest.min(knot.value);
            }
            if let Some(first) = walk.points.first() {
                let sds = (2.0 * (top.value - first.value)).max(1.0).sqrt();
                let differences = posterior.differences(&points[0].state, &first.state);
                changes.resize(differences.len(), 0.0);
                changes.iter_mut().zip(differences).for_each(|(change, difference)| *change += 0.5 * difference / sds as f32);
            }
            knots.extend(walk.knots);
            paths.extend(walk.path);
            points.extend(walk.points);
        }
        if knots.len() < 2 {
            return Err(Error::Numerical("the posterior cannot be evaluated on either side of its mode".into()));
        }
        knots.sort_by(|a, b| a.x.total_cmp(&b.x));
        margins.push(Margin::new(Curve::tamed(knots).tabulate(posterior.limits()[axis], TABLE_STEPS)));
        sensitivities.resize(changes.len(), [0.0f32; 2]);
        for ([first, second], change) in sensitivities.iter_mut().zip(changes) {
            (*first, *second) = (first.max(change), second.max(first.min(change)));
        }
    }
    let copula = Copula::covering(margins, covariance.correlation(), &paths)?;
    Ok(Survey { points, copula, edge_density, second_rise, sensitivities })
}

/// Whether the points on the ridges alone can integrate every quantity. They miss what two axes do
/// together, the spread across correlated axes, and with many axes some of the spread along each.
fn ridges_suffice(sensitivities: &[[f32; 2]], correlation: &Symmetric) -> bool {
    let size = correlation.size;
    let rho = largest((0..size).flat_map(|i| correlation.row(i)[..i].to_vec()));
    let (across, along) = (rho / (1.0 - rho * rho), (1.0 - first_step(size).powi(2) / size as f64).max(0.0));
    let missed = |&[first, second]: &[f32; 2]| {
        let (first, second) = (f64::from(first), f64::from(second));
        first * second * (0.5 + 2.0 * across) + first * first * (rho * across + along + 0.2 * first * first)
    };
    largest(sensitivities.iter().map(missed)) < 0.045
}

fn gaps<S>(estimate: &Estimate, points: &[Point<S>]) -> Vec<Vec<f64>> {
    let copula = &estimate.copula;
    let candidate = |theta: &Vec<f64>| {
        let z = copula.standardise(theta);
        let log_density = -0.5 * dot(&z, &z);
        (z, log_density)
    };
    let taken: Vec<Vec<f64>> = points.iter().map(|point| copula.standardise(&point.theta)).collect();
    design::gaps(&estimate.sample.iter().map(candidate).collect::<Vec<_>>(), &taken, 4 * copula.margins.len())
}

/// Evaluates the proposed points that are not beside an old one, each starting from the nearest.
fn evaluate_new<P: Posterior>(
    posterior: &P,
    copula: &Copula,
    points: &[Point<P::State>],
    proposed: &[Vec<f64>],
) -> Result<Vec<Point<P::State>>> {
    let taken: Vec<Vec<f64>> = points.iter().map(|point| copula.standardise(&point.theta)).collect();
    let job = |z: &Vec<f64>| {
        let distances = taken.iter().map(|other| squared_distance(z, other)).enumerate();
        let (nearest, distance) = distances.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (distance > 0.3).then(|| (copula.theta(z), &points[nearest].state))
    };
    let jobs: Vec<_> = proposed.iter().filter_map(job).collect();
    map_heavy(&jobs, |(theta, near)| posterior.attempt(theta, near)).into_iter().filter_map(Result::transpose).collect()
}
