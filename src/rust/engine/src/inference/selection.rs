//! Chooses a method by trying the better ones at one point and measuring what they change.

use super::approximation::{Approximation, Correction, Method, State};
use super::conditional::{Conditional, Cubature};
use super::hyper::{Point, Symmetric};
use crate::model::Model;
use crate::monitor::Work;
use crate::vector::{dot, largest};
use crate::Result;

/// A correction that changes by less than this over theta, in posterior sds, is computed only once.
const STEADY: f64 = 0.03;
/// Beyond this skewness of a fixed effect, matching moments site by site understates its sd.
const STRONG_SKEW: f64 = 0.25;

/// What the best method changed in the simplified Laplace approximation, in posterior sds.
#[derive(Default)]
pub struct Findings {
    /// The largest change of a target's mean or sd.
    pub latent: f64,
    /// The target that changes most.
    pub target: usize,
    /// The shift of the hyperparameters' mode.
    pub hyper: f64,
    /// Whether no better method could be made to work.
    pub failed: bool,
}

pub struct Choice<'a> {
    pub approximation: Approximation<'a>,
    /// The best method, whose correction `approximation` carries if its own is a cheaper one.
    pub best: Method,
    pub centre: Point<State>,
    pub findings: Findings,
}

/// A method with its result at one point.
struct Trial<'a> {
    approximation: Approximation<'a>,
    point: Point<State>,
}

impl<'a> Trial<'a> {
    fn first(model: &'a Model<'a>, method: Method, theta: &[f64], near: &State) -> Result<(Self, Conditional<'a>)> {
        let approximation = Approximation::new(model, method);
        let conditional = approximation.conditional(theta, near)?;
        let point = approximation.describe(theta, &conditional)?;
        Ok((Self { approximation, point }, conditional))
    }

    /// Tries a better method. `conditional` is this trial's Laplace approximation, and becomes that method's.
    fn improve(&self, method: Method, conditional: &mut Conditional<'a>) -> Result<Self> {
        let approximation = Approximation::improving(conditional, method);
        approximation.refine(&self.point.theta, conditional)?;
        Ok(Self { point: approximation.describe(&self.point.theta, conditional)?, approximation })
    }

    /// Settles on this method, corrected by what `better` adds and by the complete skewness.
    fn settle(self, better: Option<Self>, conditional: Conditional, findings: Findings) -> Result<Choice<'a>> {
        let Self { mut approximation, point } = self;
        let (best, mut centre) =
            better.map_or_else(|| (approximation.method, point.clone()), |trial| (trial.approximation.method, trial.point));
        if matches!(best, Method::SimplifiedLaplace | Method::Propagation) {
            let complete = || conditional.complete_skewness(&mut centre.state.marginals);
            approximation.model.monitor.time(Work::Marginals, complete)?;
        }
        if matches!(approximation.method, Method::SimplifiedLaplace | Method::Propagation) {
            approximation.correction = Some(Correction::between(&point, &centre));
        }
        conditional.release();
        Ok(Choice { approximation, best, centre, findings })
    }
}

/// `method` is `None` for the automatic choice. `covariance` is that of theta.
pub fn choose<'a>(
    model: &'a Model<'a>,
    method: Option<Method>,
    theta: &[f64],
    near: &State,
    covariance: &Symmetric,
) -> Result<Choice<'a>> {
    let method = if model.observations.is_quadratic() { Some(Method::Gaussian) } else { method };
    let (plain, mut conditional) = Trial::first(model, method.unwrap_or(Method::SimplifiedLaplace), theta, near)?;
    if method.is_some() {
        return plain.settle(None, conditional, Findings::default());
    }
    let cubature = wants_cubature(&conditional, &plain.point)?.then_some(Method::Cubature);
    for method in cubature.into_iter().chain([Method::Propagation]) {
        match plain.improve(method, &mut conditional) {
            Ok(better) if better.point.is_finite() => {
                let (findings, variation) = measure(&plain.point, &better.point, covariance);
                return match variation > STEADY {
                    true => better.settle(None, conditional, findings),
                    false => plain.settle(Some(better), conditional, findings),
                };
            }
            Err(error) if !error.is_recoverable() => return Err(error),
            _ => conditional = plain.approximation.conditional(theta, &plain.point.state)?,
        }
    }
    plain.settle(None, conditional, Findings { failed: true, ..Findings::default() })
}

/// Rebuilds an earlier choice.
pub fn repeat<'a>(model: &'a Model<'a>, method: Method, best: Method, theta: &[f64]) -> Result<Choice<'a>> {
    let improves = matches!(best, Method::Propagation | Method::Cubature);
    let first = if improves { Method::SimplifiedLaplace } else { method };
    let (plain, mut conditional) = Trial::first(model, first, theta, &State::default())?;
    match improves.then(|| plain.improve(best, &mut conditional)).transpose()? {
        Some(better) if method == best => better.settle(None, conditional, Findings::default()),
        better => plain.settle(better, conditional, Findings::default()),
    }
}

fn wants_cubature(laplace: &Conditional, point: &Point<State>) -> Result<bool> {
    let model = laplace.model;
    if !Cubature::suits(model) {
        return Ok(false);
    }
    let mut marginals = point.state.marginals.clone();
    laplace.complete_skewness(&mut marginals)?;
    let skew = largest(model.key_targets.iter().map(|&target| marginals[target].skew()));
    Ok(skew > STRONG_SKEW || !model.observations.is_log_concave())
}

/// What the better method changes, and about how much that change would vary over theta.
fn measure(plain: &Point<State>, better: &Point<State>, covariance: &Symmetric) -> (Findings, f64) {
    let Correction { gradient, targets, .. } = Correction::between(plain, better);
    let changes = targets.iter().map(|[shift, factor, _]| f64::from(shift.abs().max((factor - 1.0).abs())));
    let (target, latent) = changes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let hyper = dot(&gradient, &covariance.times(&gradient)).sqrt();
    // Corrections grow about as the latent variances do, as exp(2 theta).
    let variation = |(k, slope): (usize, &f64)| {
        let sd = covariance.get(k, k).sqrt();
        latent.max(0.7 * slope.abs() * sd) * (4.0 * sd).min(2.0)
    };
    (Findings { latent, target, hyper, failed: false }, largest(gradient.iter().enumerate().map(variation)))
}
