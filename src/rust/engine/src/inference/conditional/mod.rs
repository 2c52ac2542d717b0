//! The latent field's posterior at given hyperparameters.
//!
//! Every approximation replaces site i's likelihood by a Gaussian one,
//! log g_i = slope_i (eta - eta_i) - precision_i (eta - eta_i)^2 / 2. They differ in how they choose it.

mod bend;
mod clusters;
mod completion;
mod cubature;
mod full_laplace;
mod gradient;
mod leaves;
mod newton;
mod pairs;
mod propagation;
mod skewness;
mod tilt;
mod walls;

pub use clusters::Clusters;
pub use cubature::{Cubature, Weighed};
pub use newton::{EXACT, ROUGH};
pub use propagation::{Excess, ROUGHLY_SETTLED, SETTLED};
pub use tilt::quadrature_rule;

use std::f64::consts::TAU;

use crate::latent::FieldState;
use crate::model::{Covariance, Model, Predictor, SiteLikelihood};
use crate::monitor::Work;
use crate::parallel::long::{self, dot, moved};
use crate::sparse::Factor;
use crate::Result;

pub struct Conditional<'a> {
    pub model: &'a Model<'a>,
    /// Every hyperparameter, on the user's scale.
    pub hypers: Vec<f64>,
    pub prior: FieldState,
    pub predictor: Predictor<'a>,
    pub likelihood: SiteLikelihood<'a>,
    /// The factor of H = Q + A' diag(precisions) A.
    pub factor: Factor,
    pub covariance: Covariance,
    /// The mean of the Gaussian approximation.
    pub x: Vec<f64>,
    /// The sites' predictors at `x`.
    pub eta: Vec<f64>,
    pub slopes: Vec<f64>,
    pub precisions: Vec<f64>,
    /// Each site's third cumulant over its cubed variance; to first order, its third derivative.
    pub thirds: Vec<f64>,
    /// The step from `x` to the posterior mean, where `x` is the mode.
    pub mode_to_mean: Option<Vec<f64>>,
    /// Once expectation propagation has run, any walls, and all their sites in increasing order.
    walls: Vec<clusters::Cluster>,
    walled: Vec<usize>,
    /// log p(y | hyperparameters)
    pub log_evidence: f64,
    log_normaliser: f64,
}

impl<'a> Conditional<'a> {
    fn new(model: &'a Model<'a>, theta: &[f64]) -> Result<Self> {
        model.monitor.check()?;
        let hypers = model.user_values(theta);
        let prior = model.monitor.time(Work::Assembly, || model.field.at(&hypers, model.monitor))?;
        let likelihood = model.observations.at(&hypers)?;
        let normaliser = model.monitor.time(Work::Likelihood, || likelihood.normaliser())?;
        Ok(Self {
            log_normaliser: prior.log_normaliser + normaliser + 0.5 * model.dimension() as f64 * TAU.ln(),
            predictor: Predictor::new(&model.design, &hypers),
            factor: model.borrow_factor(),
            covariance: Covariance::default(),
            x: Vec::new(),
            eta: Vec::new(),
            slopes: long::zeros(model.design.sites),
            precisions: long::zeros(model.design.sites),
            thirds: long::zeros(model.design.sites),
            mode_to_mean: None,
            walls: Vec::new(),
            walled: Vec::new(),
            log_evidence: f64::NAN,
            model,
            hypers,
            prior,
            likelihood,
        })
    }

    /// Hands the factor's memory back to the model.
    pub fn release(self) {
        self.model.return_factor(self.factor);
    }

    pub fn size(&self) -> usize {
        self.model.field.size
    }

    pub fn sites(&self) -> usize {
        self.model.design.sites
    }

    pub fn node_variance(&self, node: usize) -> f64 {
        self.covariance.selected[self.model.layout.pattern.diagonal(node)].max(0.0)
    }

    pub fn target_variance(&self, target: usize) -> f64 {
        target
            .checked_sub(self.size())
            .map_or_else(|| self.node_variance(target), |row| self.covariance.rows[row])
    }

    /// tr(Sigma A'WA)
    pub fn effective_parameters(&self) -> f64 {
        dot(&self.precisions, &self.covariance.rows)
    }

    /// Q x
    pub fn prior_times(&self, x: &[f64]) -> Vec<f64> {
        self.model.monitor.time(Work::Assembly, || self.model.prior_matrix.times(&self.prior.coefficients, x))
    }

    /// The log prior density at `x` without its normaliser, and its gradient.
    fn log_prior(&self, x: &[f64]) -> (f64, Vec<f64>) {
        let towards_mean = moved(&self.model.field.mean, -1.0, x);
        let gradient = self.prior_times(&towards_mean);
        (-0.5 * dot(&towards_mean, &gradient), gradient)
    }

    fn factorise(&mut self) -> Result<()> {
        let Self { model, prior, predictor, precisions, .. } = self;
        let monitor = model.monitor;
        let values = monitor.time(Work::Assembly, || model.precision(prior, predictor, precisions));
        monitor.time(Work::Factorisation, || self.factor.factorise(&values, monitor))
    }

    fn invert(&mut self) -> Result<()> {
        let Model { layout, monitor, .. } = self.model;
        self.covariance = Covariance::default();
        let selected = monitor.time(Work::SelectedInverse, || self.factor.selected_inverse(monitor))?;
        self.covariance = monitor.time(Work::Assembly, || layout.covariance(&self.predictor, selected));
        Ok(())
    }

    fn solve(&self, mut rhs: Vec<f64>) -> Vec<f64> {
        self.model.monitor.time(Work::Solve, || self.factor.solve(&mut rhs));
        rhs
    }

    /// A target's covariances with the nodes.
    fn covariances_with(&self, target: usize) -> Vec<f64> {
        let mut coefficients = long::zeros(self.size());
        self.predictor.add_target(target, self.size(), &mut coefficients, 1);
        self.solve(coefficients)
    }

    /// A x at the sites.
    fn at_sites(&self, x: &[f64]) -> Vec<f64> {
        self.model.monitor.time(Work::Assembly, || self.predictor.times(x, self.sites()))
    }

    /// A' a, for `a` over the sites.
    fn at_nodes(&self, a: &[f64]) -> Vec<f64> {
        self.add_from_sites(long::zeros(self.size()), a)
    }

    /// `sums` + A' a
    pub fn add_from_sites(&self, mut sums: Vec<f64>, a: &[f64]) -> Vec<f64> {
        let add = |sites, sums: &mut [f64]| self.predictor.add_transposed(a, sites, sums);
        self.model.monitor.time(Work::Assembly, || self.model.to_nodes.add_to(&mut sums, add));
        sums
    }

    /// Moves `x` by `step`, and the sites' predictors by `change`, keeping each g_i as a function.
    fn advance(&mut self, step: &[f64], change: &[f64]) {
        long::add_scaled(&mut self.x, 1.0, step);
        long::add_scaled(&mut self.eta, 1.0, change);
        long::update(&mut self.slopes, |i, slope| *slope -= self.precisions[i] * change[i]);
    }

    /// Factorises H for the current sites and moves `x` to the mean that they imply.
    fn fit_sites(&mut self) -> Result<()> {
        self.factorise()?;
        let step = self.solve(self.add_from_sites(self.log_prior(&self.x).1, &self.slopes));
        let change = self.at_sites(&step);
        self.advance(&step, &change);
        Ok(())
    }

    /// The evidence, from the log joint density at `x` without its normalisers.
    fn evidence(&self, log_joint: f64) -> f64 {
        self.log_normaliser + log_joint - 0.5 * self.factor.log_det()
    }
}
