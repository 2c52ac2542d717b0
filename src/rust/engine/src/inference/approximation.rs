//! The posterior of theta, and the targets' marginals given theta, under a chosen method.

use std::sync::Arc;

use super::conditional::{Clusters, Conditional, Cubature, EXACT, ROUGH, ROUGHLY_SETTLED, SETTLED};
use super::drift::{Drift, Mode};
use super::hyper::{Point, Posterior};
use super::state::{zip_marginals, Correction, State};
use crate::latent::Component;
use crate::model::Model;
use crate::monitor::Work;
use crate::{Error, Result};

/// The work, roughly in nanoseconds, and the evaluations that sampling theta may take.
const SAMPLING_NANOSECONDS: f64 = 3e9;
const MOST_SAMPLES: usize = 6144;

/// How the latent field's posterior is approximated at given hyperparameters.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Method {
    /// The Laplace approximation of the evidence alone, with no marginals.
    Evidence,
    Gaussian,
    SimplifiedLaplace,
    Laplace,
    Propagation,
    Cubature,
}

impl Method {
    const NAMES: [(Self, &'static str); 5] = [
        (Self::Gaussian, "gaussian"),
        (Self::SimplifiedLaplace, "simplified_laplace"),
        (Self::Laplace, "laplace"),
        (Self::Propagation, "expectation_propagation"),
        (Self::Cubature, "cubature"),
    ];

    pub fn read(name: &str) -> Result<Self> {
        let known = Self::NAMES.iter().find(|known| known.1 == name);
        known.map(|known| known.0).ok_or_else(|| Error::Malformed(format!("no method is called `{name}`")))
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|known| known.0 == self).map_or("evidence", |known| known.1)
    }
}

pub struct Approximation<'a> {
    pub model: &'a Model<'a>,
    pub method: Method,
    pub correction: Option<Correction>,
    /// Whether Newton's method goes on until the gradient is exact, which neither a rough search nor integration needs.
    pub is_exact: bool,
    limits: Vec<(f64, f64)>,
    /// Present if the method rests on expectation propagation.
    clusters: Option<Clusters>,
    cubature: Option<Cubature>,
}

impl<'a> Approximation<'a> {
    pub fn new(model: &'a Model<'a>, method: Method) -> Self {
        let limits = model.free.iter().map(|&k| model.hypers[k].limits()).collect();
        Self { model, method, correction: None, is_exact: true, limits, clusters: None, cubature: None }
    }

    /// Expectation propagation, with the clusters that the Laplace approximation shows at a central point.
    pub fn propagation(laplace: &Conditional<'a>) -> Self {
        Self { clusters: Some(laplace.clusters()), ..Self::new(laplace.model, Method::Propagation) }
    }

    /// Cubature around this method's Gaussian approximation.
    pub fn with_cubature(&self, rule: Cubature) -> Self {
        let cubature = Some(rule);
        Self { clusters: self.clusters.clone(), cubature, ..Self::new(self.model, Method::Cubature) }
    }

    pub fn clusters(&self) -> Option<&Clusters> {
        self.clusters.as_ref()
    }

    pub fn has_walls(&self) -> bool {
        self.clusters.as_ref().is_some_and(|clusters| clusters.joint.iter().any(|cluster| cluster.is_wall))
    }

    pub fn has_leaves(&self) -> bool {
        self.cubature.as_ref().is_some_and(Cubature::has_leaves)
    }

    /// The Gaussian approximation that the method rests on. A warm start that fails gives way to a cold one.
    pub fn conditional(&self, theta: &[f64], near: &State) -> Result<Conditional<'a>> {
        self.conditional_within(SETTLED, theta, near)
    }

    fn conditional_within(&self, settled: f64, theta: &[f64], near: &State) -> Result<Conditional<'a>> {
        // With several latent modes a move may be a jump between two, and a rough search may stop at neither.
        let is_unimodal = self.model.observations.is_log_concave();
        let start = near.mode.as_ref().map(|mode| {
            if is_unimodal {
                near.drift.predict(mode, theta)
            } else {
                mode.x.to_vec()
            }
        });
        let tolerance = if self.is_exact || !is_unimodal { EXACT } else { ROUGH };
        let warm = match (start, &near.excess) {
            (Some(x), Some(excess)) if self.clusters.is_some() => {
                Conditional::transported(self.model, theta, x, excess)
            }
            (start, _) => Conditional::laplace_within(tolerance, self.model, theta, start),
        };
        let mut conditional = match warm {
            Err(error) if error.is_recoverable() && near.mode.is_some() => {
                Conditional::laplace(self.model, theta, None)?
            }
            outcome => outcome?,
        };
        self.refine(settled, theta, &mut conditional)?;
        Ok(conditional)
    }

    /// Runs expectation propagation if the method has it; after a failure, again in shorter steps.
    pub fn refine(&self, settled: f64, theta: &[f64], conditional: &mut Conditional<'a>) -> Result<()> {
        let Some(clusters) = &self.clusters else { return Ok(()) };
        match conditional.propagate(settled, clusters, false) {
            Err(error) if error.is_recoverable() => {
                *conditional = Conditional::laplace(self.model, theta, None)?;
                conditional.propagate(settled, clusters, true)
            }
            outcome => outcome,
        }
    }

    /// The log posterior, its gradient and the marginals.
    pub fn describe(&self, theta: &[f64], conditional: &Conditional) -> Result<Point<State>> {
        let model = self.model;
        let (mut value, mut is_integrated) = (conditional.log_evidence, false);
        let marginals = model.monitor.time(Work::Marginals, || -> Result<_> {
            let mut marginals = match self.method {
                Method::Evidence => Vec::new(),
                Method::Gaussian => conditional.gaussian_marginals(),
                _ => conditional.skewed_marginals(),
            };
            if self.method == Method::Laplace && !model.observations.is_quadratic() {
                conditional.set_laplace_marginals(
                    theta,
                    &(0..model.targets()).collect::<Vec<_>>(),
                    &mut marginals,
                )?;
            }
            if let Some(rule) = &self.cubature {
                // Far out in theta the weights may be too uneven, and the approximation in hand serves.
                if let Some(sample) = conditional.sample(rule)? {
                    (value, is_integrated) = (sample.log_evidence, true);
                    marginals = conditional.sampled_marginals(rule, &sample)?;
                }
            }
            Ok(marginals)
        })?;

        let by_hyper = conditional.gradient()?;
        let (mut gradient, mut information) = (Vec::new(), Vec::new());
        for (&k, &theta) in model.free.iter().zip(theta) {
            let (log_prior, prior_slope) = model.hypers[k].log_prior(theta)?;
            value += log_prior;
            gradient.push(by_hyper.slopes[k] * model.hypers[k].to_user(theta).1 + prior_slope);
            information.push(by_hyper.information[k]);
        }
        let state = State {
            mode: Some(Mode { theta: theta.to_vec(), x: Arc::new(conditional.x.clone()) }),
            drift: Drift::default(),
            excess: self.clusters.as_ref().map(|_| conditional.excess()).transpose()?,
            effective_parameters: conditional.effective_parameters(),
            marginals,
            is_integrated,
            information,
        };
        let mut point = Point { theta: theta.to_vec(), value, gradient, state };
        if let Some(correction) = &self.correction {
            correction.apply(&mut point);
        }
        model.monitor.step();
        Ok(point)
    }
}

impl Posterior for Approximation<'_> {
    type State = State;

    fn limits(&self) -> &[(f64, f64)] {
        &self.limits
    }

    fn evaluate(&self, theta: &[f64], near: &State) -> Result<Point<State>> {
        let conditional = self.conditional(theta, near)?;
        let mut point = self.describe(theta, &conditional)?;
        conditional.release();
        point.state.drift = match near.mode.as_ref().zip(point.state.mode.as_ref()) {
            Some((from, to)) if self.method == Method::Evidence => near.drift.then(from, to),
            _ => near.drift.clone(),
        };
        Ok(point)
    }

    fn value(&self, theta: &[f64], near: &State) -> Result<f64> {
        let conditional = match self.model.observations.is_quadratic() {
            true => {
                let start = near.mode.as_ref().map(|mode| mode.x.to_vec());
                Conditional::at_mode(EXACT, self.model, theta, start)?.0
            }
            false => self.conditional_within(ROUGHLY_SETTLED, theta, near)?,
        };
        let direct = self.cubature.as_ref().map(|rule| conditional.sample(rule)).transpose()?.flatten();
        let mut value = direct.map_or(conditional.log_evidence, |sample| sample.log_evidence);
        conditional.release();
        for (&k, &theta) in self.model.free.iter().zip(theta) {
            value += self.model.hypers[k].log_prior(theta)?.0;
        }
        self.model.monitor.step();
        Ok(value + self.correction.as_ref().map_or(0.0, |correction| correction.value_at(theta)))
    }

    fn partners(&self) -> Vec<[usize; 2]> {
        let axis = |hyper: usize| self.model.free.iter().position(|&free| free == hyper);
        let pairs = self.model.field.components.iter().flat_map(Component::scales_and_shapes);
        pairs.filter_map(|[scale, shape]| Some([axis(scale)?, axis(shape)?])).collect()
    }

    fn budget(&self) -> usize {
        let model = self.model;
        let per_entry = match &self.cubature {
            Some(rule) => 10.0 * rule.cost() as f64,
            None => [100.0, 400.0][usize::from(self.clusters.is_some())],
        };
        let nanoseconds = 0.3 * model.symbolic.flops()
            + 100.0 * model.targets() as f64
            + per_entry * model.observations.entries() as f64;
        ((SAMPLING_NANOSECONDS / nanoseconds) as usize).min(MOST_SAMPLES)
    }

    fn differences(&self, a: &State, b: &State) -> Vec<f32> {
        zip_marginals(a, b, |a, b| {
            ((b.mean - a.mean).abs().max((b.sd() - a.sd()).abs()) / a.sd().max(1e-300)) as f32
        })
    }
}
