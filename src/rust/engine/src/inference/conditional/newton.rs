//! The Laplace approximation: Newton's method for the mode, and the curvature there.

use super::Conditional;
use crate::model::Model;
use crate::monitor::Work;
use crate::parallel::{fill_chunks, CHUNK};
use crate::vector::{add_scaled, dot, largest, moved};
use crate::{Error, Result};

const MAX_FACTORISATIONS: usize = 200;
/// The squared length, in posterior sds, of a step that ends the search. That step is still taken.
const TOLERANCE: f64 = 1e-4;
/// Steps shorter than this gain less than rounding can hide, so they are taken untested.
const UNTESTED: f64 = 1e-2;

/// The log joint density at a point, to third order.
pub(super) struct Expansion {
    pub value: f64,
    gradient: Vec<f64>,
    pub sites: Vec<[f64; 4]>,
}

impl<'a> Conditional<'a> {
    /// The Laplace approximation, sought from `start` if there is one.
    pub fn laplace(model: &'a Model<'a>, theta: &[f64], start: Option<&[f64]>) -> Result<Self> {
        let mut this = Self::new(model, theta)?;
        match start {
            Some(start) => this.place(start.to_vec()),
            None => this.start_from_data()?,
        }
        let (log_joint, change) = this.find_mode(None)?;
        this.invert()?;
        let pull: Vec<f64> =
            this.thirds.iter().zip(&this.covariance.rows).map(|(t, v)| 0.5 * t * v).collect();
        // The factor is from before the last step, whose effect on log|H| is known to first order.
        this.log_evidence = this.evidence(log_joint) + dot(&pull, &change);
        if !model.observations.is_quadratic() {
            this.mode_to_mean = Some(this.solve(this.at_nodes(&pull)));
        }
        Ok(this)
    }

    pub(super) fn place(&mut self, x: Vec<f64>) {
        self.eta = self.at_sites(&x);
        self.x = x;
    }

    /// As in glm(), the first step expands each site's likelihood near its own observations.
    fn start_from_data(&mut self) -> Result<()> {
        self.place(self.model.field.mean.clone());
        if self.model.observations.is_quadratic() {
            return Ok(());
        }
        let starts = self.model.observations.starts(self.sites());
        let sites = self.derivatives(&starts)?;
        self.precisions = sites.iter().map(|site| site[2].abs()).collect();
        let slope = |i: usize| sites[i][1] + self.precisions[i] * (starts[i] - self.eta[i]);
        self.slopes = (0..sites.len()).map(slope).collect();
        let at_prior_mean = self.expand(&self.x, &self.eta)?.value;
        let improved = match self.fit_sites() {
            Err(error) if !error.is_recoverable() => return Err(error),
            fitted => fitted.is_ok() && self.expand(&self.x, &self.eta)?.value > at_prior_mean,
        };
        if !improved {
            self.place(self.model.field.mean.clone());
        }
        Ok(())
    }

    pub fn derivatives(&self, eta: &[f64]) -> Result<Vec<[f64; 4]>> {
        self.model.monitor.time(Work::Likelihood, || {
            let mut derivatives = vec![[0.0; 4]; eta.len()];
            fill_chunks(&mut derivatives, CHUNK, |sites, out| {
                self.likelihood.derivatives(sites.clone(), &eta[sites], out)
            })?;
            Ok(derivatives)
        })
    }

    fn expand(&self, x: &[f64], eta: &[f64]) -> Result<Expansion> {
        self.model.monitor.check()?;
        let sites = self.derivatives(eta)?;
        let (log_prior, prior_gradient) = self.log_prior(x);
        let slopes: Vec<f64> = sites.iter().map(|site| site[1]).collect();
        let gradient = moved(&self.at_nodes(&slopes), 1.0, &prior_gradient);
        let value = log_prior + sites.iter().map(|site| site[0]).sum::<f64>();
        let is_finite = value.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        Ok(Expansion { value: if is_finite { value } else { f64::NEG_INFINITY }, gradient, sites })
    }

    /// Where the likelihood is convex and H is not positive definite, its curvature is mirrored.
    fn factorise_at(&mut self, here: &Expansion) -> Result<()> {
        self.precisions = here.sites.iter().map(|site| -site[2]).collect();
        match self.factorise() {
            Err(error) if error.is_recoverable() && self.precisions.iter().any(|&w| w < 0.0) => {
                self.precisions.iter_mut().for_each(|w| *w = w.abs());
                self.factorise()
            }
            outcome => outcome,
        }
    }

    /// Climbs from `x` to the mode, keeping the linear combination `held` as it is. Returns the log
    /// joint density there, and the last step's change in the predictors.
    pub(super) fn find_mode(&mut self, held: Option<&[f64]>) -> Result<(f64, Vec<f64>)> {
        let mut here = self.expand(&self.x, &self.eta)?;
        if !here.value.is_finite() {
            return Err(Error::Numerical("the likelihood is zero at the starting values".into()));
        }
        let is_quadratic = self.model.observations.is_quadratic();
        let reach = self.likelihood.curvature_scale(0..self.sites());
        // An old factor is kept while it shrinks the steps fast enough to repay what it saves.
        let contraction = if self.model.symbolic.flops() > 1000.0 * self.sites() as f64 { 0.2 } else { 0.02 };
        let mut stalls = 0;
        for _ in 0..MAX_FACTORISATIONS {
            self.factorise_at(&here)?;
            let held_step = held.map(|held| (held, self.solve(held.to_vec())));
            let mut last = f64::INFINITY;
            loop {
                let mut step = self.solve(here.gradient.clone());
                if let Some((held, direction)) = &held_step {
                    let excess = dot(held, &step) / dot(held, direction);
                    add_scaled(&mut step, -excess, direction);
                }
                let length = dot(&step, &here.gradient).abs();
                let is_current = last.is_infinite() || is_quadratic;
                if !is_current && (length < 0.1 * TOLERANCE || length > contraction * last) {
                    break;
                }
                let change = self.at_sites(&step);
                let is_local = largest(change.iter().copied()) < 0.01 * reach;
                stalls += usize::from(is_current && length < UNTESTED);
                if is_quadratic || is_current && (length < TOLERANCE && is_local || stalls > 20) {
                    self.slopes = here.sites.iter().map(|site| site[1]).collect();
                    self.thirds = here.sites.iter().map(|site| site[3]).collect();
                    self.advance(&step, &change);
                    // A long step to a Gaussian mode would lose digits in `value + length / 2`.
                    if length < 1e4 || last.is_finite() {
                        return Ok((here.value + 0.5 * length, change));
                    }
                    (here, last) = (self.expand(&self.x, &self.eta)?, length);
                    continue;
                }
                last = length;
                if !self.search_line(&mut here, &step, &change, length < UNTESTED && is_local)? {
                    break;
                }
            }
        }
        Err(Error::Numerical("Newton's method did not find the mode of the latent field".into()))
    }

    /// Takes as much of the step as gains, and tells whether that was all of it.
    fn search_line(
        &mut self,
        here: &mut Expansion,
        step: &[f64],
        change: &[f64],
        untested: bool,
    ) -> Result<bool> {
        let slack = 1e-13 * here.value.abs();
        let mut share = 1.0;
        for _ in 0..60 {
            let (x, eta) = (moved(&self.x, share, step), moved(&self.eta, share, change));
            let there = self.expand(&x, &eta)?;
            if there.value >= here.value - slack || untested && there.value.is_finite() {
                (*here, self.x, self.eta) = (there, x, eta);
                return Ok(share == 1.0);
            }
            share *= if there.value.is_finite() { 0.4 } else { 0.1 };
        }
        Err(Error::Numerical("no step improves the latent field".into()))
    }
}
