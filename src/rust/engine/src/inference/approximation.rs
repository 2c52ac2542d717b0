//! The posterior of theta, and the targets' marginals given theta, under a chosen method.

use super::conditional::{Clusters, Conditional, Cubature, Excess};
use super::hyper::{Point, Posterior, Symmetric};
use crate::model::Model;
use crate::monitor::Work;
use crate::posterior::Skewed;
use crate::vector::{add_scaled, dot, moved};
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

/// What an evaluation leaves: a start for its neighbours, and its results.
#[derive(Clone, Default)]
pub struct State {
    x: Option<Vec<f64>>,
    excess: Option<Excess>,
    pub marginals: Vec<Skewed>,
    /// Whether the marginals come from cubature.
    pub is_integrated: bool,
    pub effective_parameters: f64,
    /// A guess at the log posterior's curvature in each coordinate of theta.
    information: Vec<f64>,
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
        let change = |(from, to): (&Skewed, &Skewed)| match from.sd() > 0.0 {
            true => [(to.mean - from.mean) / from.sd(), to.sd() / from.sd(), to.skew() - from.skew()]
                .map(|x| x as f32),
            false => [0.0, 1.0, 0.0],
        };
        Self {
            theta: from.theta.clone(),
            value: to.value - from.value,
            gradient: moved(&to.gradient, -1.0, &from.gradient),
            targets: from.state.marginals.iter().zip(&to.state.marginals).map(change).collect(),
        }
    }

    pub fn apply(&self, point: &mut Point<State>) {
        point.value += self.value + dot(&self.gradient, &moved(&point.theta, -1.0, &self.theta));
        add_scaled(&mut point.gradient, 1.0, &self.gradient);
        for (marginal, change) in point.state.marginals.iter_mut().zip(&self.targets) {
            let [shift, factor, skew] = change.map(f64::from);
            *marginal = Skewed::new(
                marginal.mean + shift * marginal.sd(),
                factor * marginal.sd(),
                marginal.skew() + skew,
            );
        }
    }
}

pub struct Approximation<'a> {
    pub model: &'a Model<'a>,
    pub method: Method,
    pub correction: Option<Correction>,
    limits: Vec<(f64, f64)>,
    /// Present if the method rests on expectation propagation.
    clusters: Option<Clusters>,
    cubature: Option<Cubature>,
}

impl<'a> Approximation<'a> {
    pub fn new(model: &'a Model<'a>, method: Method) -> Self {
        let limits = model.free.iter().map(|&k| model.hypers[k].limits()).collect();
        Self { model, method, correction: None, limits, clusters: None, cubature: None }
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

    pub fn has_leaves(&self) -> bool {
        self.cubature.as_ref().is_some_and(Cubature::has_leaves)
    }

    /// The Gaussian approximation that the method rests on. A warm start that fails gives way to a cold one.
    pub fn conditional(&self, theta: &[f64], near: &State) -> Result<Conditional<'a>> {
        let warm = match (&near.x, &near.excess) {
            (Some(x), Some(excess)) if self.clusters.is_some() => {
                Conditional::transported(self.model, theta, x, excess)
            }
            (start, _) => Conditional::laplace(self.model, theta, start.as_deref()),
        };
        let mut conditional = match warm {
            Err(error) if error.is_recoverable() && near.x.is_some() => {
                Conditional::laplace(self.model, theta, None)?
            }
            outcome => outcome?,
        };
        self.refine(theta, &mut conditional)?;
        Ok(conditional)
    }

    /// Runs expectation propagation if the method has it; after a failure, again in shorter steps.
    pub fn refine(&self, theta: &[f64], conditional: &mut Conditional<'a>) -> Result<()> {
        let Some(clusters) = &self.clusters else { return Ok(()) };
        match conditional.propagate(clusters, 1.0) {
            Err(error) if error.is_recoverable() => {
                *conditional = Conditional::laplace(self.model, theta, None)?;
                conditional.propagate(clusters, 0.4)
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
                if let Some(integral) = conditional.integrate(rule)? {
                    (value, marginals, is_integrated) = (integral.0, integral.1, true);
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
            x: Some(conditional.x.clone()),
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
        let point = self.describe(theta, &conditional);
        conditional.release();
        point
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
        let difference = |(a, b): (&Skewed, &Skewed)| {
            (b.mean - a.mean).abs().max((b.sd() - a.sd()).abs()) / a.sd().max(1e-300)
        };
        a.marginals.iter().zip(&b.marginals).map(|pair| difference(pair) as f32).collect()
    }
}
