//! Chooses a method by trying better and better ones at one point and measuring what they change.

use super::approximation::{Approximation, Method};
use super::conditional::{Conditional, Cubature, SETTLED};
use super::hyper::{Point, Symmetric};
use super::state::{Correction, State};
use crate::model::Model;
use crate::monitor::Work;
use crate::posterior::Skewed;
use crate::vector::{dot, largest};
use crate::Result;

/// A correction that changes by less than this over theta, in posterior sds, is computed only once.
const STEADY: f64 = 0.03;
/// The same for cubature with leaves, which costs as much as a whole fit without it.
const COSTLY_STEADY: f64 = 0.3;
/// At these skewnesses, matching moments site by site understates an sd by about 2% and 4%.
const NOTABLE_SKEW: f64 = 0.3;
const STRONG_SKEW: f64 = 0.4;
const MOST_LEADERS: usize = 16;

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
    /// What the log evidence still lacks.
    pub evidence: f64,
}

pub struct Choice<'a> {
    pub approximation: Approximation<'a>,
    /// The best method, whose correction `approximation` carries if its own is a cheaper one.
    pub best: Method,
    pub centre: Point<State>,
    pub findings: Findings,
}

/// The methods that work at one point, from the cheapest to the best, with their results.
struct Ladder<'a> {
    rungs: Vec<(Approximation<'a>, Point<State>)>,
    /// The best method's result, with the complete skewness.
    best: Point<State>,
    findings: Findings,
}

impl<'a> Ladder<'a> {
    /// Climbs from `first` as far as `most`, or as far as the model calls for if that is `None`.
    fn new(
        model: &'a Model<'a>,
        first: Method,
        most: Option<Method>,
        theta: &[f64],
        near: &State,
    ) -> Result<Self> {
        let plain = Approximation::new(model, first);
        let mut conditional = plain.conditional(theta, near)?;
        let point = plain.describe(theta, &conditional)?;
        let mut rungs = vec![(plain, point)];
        let mut findings = Findings::default();
        if most == Some(first) {
            (findings.target, findings.latent) = conditional.farthest_from_mode(&rungs[0].1.state.marginals);
        } else {
            let better = Approximation::propagation(&conditional);
            match better
                .refine(SETTLED, theta, &mut conditional)
                .and_then(|()| better.describe(theta, &conditional))
            {
                Ok(point) if point.is_finite() => rungs.push((better, point)),
                Err(error) if !error.is_recoverable() => return Err(error),
                _ => conditional = rungs[0].0.conditional(theta, &rungs[0].1.state)?,
            }
        }

        let (approximation, mut best) = (&rungs[rungs.len() - 1].0, rungs[rungs.len() - 1].1.clone());
        if matches!(approximation.method, Method::SimplifiedLaplace | Method::Propagation) {
            model
                .monitor
                .time(Work::Marginals, || conditional.complete_skewness(&mut best.state.marginals))?;
        }
        let rule = match most {
            None => cubature_for(approximation, &best.state.marginals),
            Some(most) => (most == Method::Cubature).then(|| Cubature::new(model)).flatten(),
        };
        let direct = rule.map(|rule| approximation.with_cubature(rule));
        let direct = direct
            .map(|better| better.describe(theta, &conditional).map(|point| (better, point)))
            .transpose()?;
        if let Some((better, point)) = direct.filter(|direct| direct.1.state.is_integrated) {
            best = point.clone();
            rungs.push((better, point));
        } else if let Some(clusters) = approximation.clusters() {
            findings.evidence = conditional.pair_term(clusters, &best.state.marginals);
            model.monitor.time(Work::Marginals, || {
                mend_skewed_effects(&conditional, theta, &mut best.state.marginals)
            })?;
        }
        conditional.release();
        Ok(Self { rungs, best, findings })
    }

    /// Settles on one rung's method, corrected by what the best adds to it.
    fn settle(mut self, rung: usize) -> Choice<'a> {
        let best = self.rungs[self.rungs.len() - 1].0.method;
        let (mut approximation, point) = self.rungs.swap_remove(rung);
        if matches!(approximation.method, Method::SimplifiedLaplace | Method::Propagation) {
            approximation.correction = Some(Correction::between(&point, &self.best));
        }
        Choice { approximation, best, centre: self.best, findings: self.findings }
    }
}

/// A rule, if the model is small enough and `approximation`, which gave `marginals`, leaves doubt.
fn cubature_for(approximation: &Approximation, marginals: &[Skewed]) -> Option<Cubature> {
    let model = approximation.model;
    let (has_failed, are_loose) =
        approximation.clusters().map_or((true, false), |clusters| (false, clusters.are_loose));
    // Predictors do not depend on a covariate's origin, but with latent terms their skewness is mostly
    // those terms' own, which the sites match well.
    let skew = match model.design.width == model.field.size {
        true => largest(marginals.iter().map(Skewed::skew)),
        false => largest(model.key_targets.iter().map(|&target| marginals[target].skew())),
    };
    let is_wanted = match Cubature::needs_leaves(model)? {
        // A failure suggests two modes, of which a leaf's quadrature would see one.
        true => !has_failed && (are_loose || skew > STRONG_SKEW),
        false => has_failed || are_loose || skew > NOTABLE_SKEW || !model.observations.is_log_concave(),
    };
    is_wanted.then(|| Cubature::new(model))?
}

/// Without cubature, the most skewed fixed effects get the full Laplace marginal.
fn mend_skewed_effects(conditional: &Conditional, theta: &[f64], marginals: &mut [Skewed]) -> Result<()> {
    let skew = |target: &usize| marginals[*target].skew().abs();
    let mut leaders: Vec<usize> =
        conditional.model.key_targets.iter().copied().filter(|target| skew(target) > NOTABLE_SKEW).collect();
    leaders.sort_by(|a, b| skew(b).total_cmp(&skew(a)));
    leaders.truncate(MOST_LEADERS);
    match leaders.is_empty() {
        true => Ok(()),
        false => conditional.follow_laplace_marginals(theta, &leaders, marginals),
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
    let mut ladder = Ladder::new(model, method.unwrap_or(Method::SimplifiedLaplace), method, theta, near)?;
    let last = ladder.rungs.len() - 1;
    let measured: Vec<_> =
        ladder.rungs[..last].iter().map(|rung| measure(rung, &ladder.best, covariance)).collect();
    let steady = |rung: usize| match &ladder.rungs[last].0 {
        // At a wall the Laplace approximation is far too narrow for draws.
        best if best.has_walls() && rung == 0 => -1.0,
        // Loose clusters bias the evidence in a way that one point cannot show.
        best if best.has_leaves() && best.clusters().is_some_and(|clusters| clusters.are_loose) => 0.0,
        best if best.has_leaves() && rung + 1 == last => COSTLY_STEADY,
        _ => STEADY,
    };
    let rung = (0..last).find(|&rung| measured[rung].1 <= steady(rung)).unwrap_or(last);
    match measured.into_iter().next() {
        Some((findings, _)) => ladder.findings = Findings { evidence: ladder.findings.evidence, ..findings },
        None => ladder.findings.failed = method.is_none(),
    }
    Ok(ladder.settle(rung))
}

/// Rebuilds an earlier choice. New nodes may have made the model too large for cubature.
pub fn repeat<'a>(model: &'a Model<'a>, method: Method, best: Method, theta: &[f64]) -> Result<Choice<'a>> {
    let first = if matches!(best, Method::Propagation | Method::Cubature) {
        Method::SimplifiedLaplace
    } else {
        method
    };
    let ladder = Ladder::new(model, first, Some(best), theta, &State::default())?;
    let rung = ladder.rungs.iter().position(|rung| rung.0.method == method).unwrap_or(ladder.rungs.len() - 1);
    Ok(ladder.settle(rung))
}

/// What the better method changes, and about how much that change would vary over theta.
fn measure(
    (method, plain): &(Approximation, Point<State>),
    better: &Point<State>,
    covariance: &Symmetric,
) -> (Findings, f64) {
    let Correction { gradient, targets, .. } = Correction::between(plain, better);
    let changes = targets.iter().map(|[shift, factor, _]| f64::from(shift.abs().max((factor - 1.0).abs())));
    let (target, latent) = changes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    let hyper = dot(&gradient, &covariance.times(&gradient)).sqrt();
    // Corrections grow about as the latent variances do, as exp(2 theta), until the sites saturate.
    let most_growth = if method.method == Method::SimplifiedLaplace { 6.0 } else { 2.0 };
    let variation = |(k, slope): (usize, &f64)| {
        let sd = covariance.get(k, k).sqrt();
        (latent * (4.0 * sd).min(most_growth)).max(0.7 * slope.abs() * sd * (4.0 * sd).min(2.0))
    };
    (
        Findings { latent, target, hyper, ..Findings::default() },
        largest(gradient.iter().enumerate().map(variation)),
    )
}
