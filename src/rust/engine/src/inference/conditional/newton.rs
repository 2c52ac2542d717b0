//! The Laplace approximation: Newton's method for the mode, and the curvature there.

use super::Conditional;
use crate::model::Model;
use crate::monitor::Work;
use crate::parallel::long::{self, add_scaled, dot, largest, moved};
use crate::parallel::{fill_chunks, run_jobs, CHUNK};
use crate::{Error, Result};

const MAX_FACTORISATIONS: usize = 200;
/// The squared length, in posterior sds, of a step that ends the search. That step is still taken.
pub const EXACT: f64 = 1e-4;
/// The same where an error of about 0.01 sd in the gradient for theta does no harm.
pub const ROUGH: f64 = 1e-2;
/// Steps shorter than this gain less than rounding can hide, so they are taken untested.
const UNTESTED: f64 = 1e-2;

/// The log joint density at a point, and its gradient.
pub(super) struct Expansion {
    value: f64,
    gradient: Vec<f64>,
}

impl<'a> Conditional<'a> {
    /// The Laplace approximation, sought from `start` if there is one.
    pub fn laplace(model: &'a Model<'a>, theta: &[f64], start: Option<Vec<f64>>) -> Result<Self> {
        Self::laplace_within(EXACT, model, theta, start)
    }

    pub fn laplace_within(
        tolerance: f64,
        model: &'a Model<'a>,
        theta: &[f64],
        start: Option<Vec<f64>>,
    ) -> Result<Self> {
        let (mut this, change) = Self::at_mode(tolerance, model, theta, start)?;
        this.invert()?;
        let (thirds, variances) = (&this.thirds[..], &this.covariance.rows[..]);
        let pull = long::tabulate(thirds.len(), |i| 0.5 * thirds[i] * variances[i]);
        // The factor is from before the last step, whose effect on log|H| is known to first order.
        this.log_evidence += dot(&pull, &change);
        if !model.observations.is_quadratic() {
            this.mode_to_mean = Some(this.solve(this.at_nodes(&pull)));
        }
        Ok(this)
    }

    /// The mode without the covariance, and the last step's change in the predictors. With a quadratic
    /// likelihood the evidence is then complete.
    pub fn at_mode(
        tolerance: f64,
        model: &'a Model<'a>,
        theta: &[f64],
        start: Option<Vec<f64>>,
    ) -> Result<(Self, Vec<f64>)> {
        let mut this = Self::new(model, theta)?;
        let here = match start {
            Some(start) => this.expand_at(start)?,
            None => this.start_from_data()?,
        };
        let (log_joint, change) = this.find_mode(here, tolerance, None)?;
        this.log_evidence = this.evidence(log_joint);
        Ok((this, change))
    }

    pub(super) fn place(&mut self, x: Vec<f64>) {
        self.eta = self.at_sites(&x);
        self.x = x;
    }

    pub(super) fn expand_at(&mut self, x: Vec<f64>) -> Result<Expansion> {
        self.place(x);
        self.expand()
    }

    /// As in glm(), the first step expands each site's likelihood near its own observations.
    fn start_from_data(&mut self) -> Result<Expansion> {
        let at_prior_mean = self.expand_at(self.model.field.mean.clone())?;
        if self.model.observations.is_quadratic() {
            return Ok(at_prior_mean);
        }
        let starts = self.model.observations.starts(self.sites());
        let eta = std::mem::replace(&mut self.eta, starts);
        self.expand_sites()?;
        long::update(&mut self.precisions, |_, precision| *precision = precision.abs());
        long::update(&mut self.slopes, |i, slope| *slope += self.precisions[i] * (self.eta[i] - eta[i]));
        self.eta = eta;
        let fitted = match self.fit_sites() {
            Ok(()) => Some(self.expand()?),
            Err(error) if error.is_recoverable() => None,
            Err(error) => return Err(error),
        };
        let improved = fitted.filter(|there| there.value > at_prior_mean.value);
        improved.map_or_else(|| self.expand_at(self.model.field.mean.clone()), Ok)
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

    /// Sets the sites to the likelihood's expansion at `eta`, and returns its value.
    pub(super) fn expand_sites(&mut self) -> Result<f64> {
        let mut values = vec![0.0; self.sites().div_ceil(CHUNK)];
        let sites = self
            .slopes
            .chunks_mut(CHUNK)
            .zip(self.precisions.chunks_mut(CHUNK))
            .zip(self.thirds.chunks_mut(CHUNK));
        let jobs = values.iter_mut().zip(sites).enumerate();
        let expand = || {
            run_jobs(true, jobs, |(chunk, (value, ((slopes, precisions), thirds)))| {
                let (sites, mut table) =
                    (chunk * CHUNK..chunk * CHUNK + slopes.len(), vec![[0.0; 4]; slopes.len()]);
                self.likelihood.derivatives(sites.clone(), &self.eta[sites], &mut table)?;
                let mut sum = 0.0;
                for (((slope, precision), third), site) in
                    slopes.iter_mut().zip(precisions).zip(thirds).zip(table)
                {
                    (sum, *slope, *precision, *third) = (sum + site[0], site[1], -site[2], site[3]);
                }
                *value = sum;
                Ok(())
            })
        };
        self.model.monitor.time(Work::Likelihood, expand)?;
        Ok(values.iter().sum())
    }

    fn expand(&mut self) -> Result<Expansion> {
        self.model.monitor.check()?;
        let (log_prior, prior_gradient) = self.log_prior(&self.x);
        let value = log_prior + self.expand_sites()?;
        let gradient = self.add_from_sites(prior_gradient, &self.slopes);
        let is_finite = value.is_finite() && largest(&gradient).is_finite();
        Ok(Expansion { value: if is_finite { value } else { f64::NEG_INFINITY }, gradient })
    }

    /// Where the likelihood is convex and H is not positive definite, its curvature is mirrored.
    fn factorise_mirrored(&mut self) -> Result<()> {
        match self.factorise() {
            Err(error) if error.is_recoverable() && self.precisions.iter().any(|&w| w < 0.0) => {
                self.precisions.iter_mut().for_each(|w| *w = w.abs());
                self.factorise()
            }
            outcome => outcome,
        }
    }

    /// Climbs from `x`, expanded `here`, to the mode, keeping the linear combination `held` as it is. Returns
    /// the log joint density there, and the last step's change in the predictors.
    pub(super) fn find_mode(
        &mut self,
        mut here: Expansion,
        tolerance: f64,
        held: Option<&[f64]>,
    ) -> Result<(f64, Vec<f64>)> {
        if !here.value.is_finite() {
            return Err(Error::Numerical("the likelihood is zero at the starting values".into()));
        }
        let is_quadratic = self.model.observations.is_quadratic();
        let reach = self.likelihood.curvature_scale(0..self.sites());
        // An old factor is kept while it shrinks the steps fast enough to repay what it saves.
        let contraction = if self.model.symbolic.flops() > 1000.0 * self.sites() as f64 { 0.2 } else { 0.02 };
        let mut stalls = 0;
        for _ in 0..MAX_FACTORISATIONS {
            self.factorise_mirrored()?;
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
                if !is_current && (length < 0.1 * EXACT || length > contraction * last) {
                    break;
                }
                let change = self.at_sites(&step);
                let farthest = largest(&change) / reach;
                let is_local = farthest < 0.01;
                stalls += usize::from(is_current && length < UNTESTED);
                if is_quadratic || is_current && (length < tolerance && is_local || stalls > 20) {
                    self.advance(&step, &change);
                    // A long step to a Gaussian mode would lose digits in `value + length / 2`.
                    if length < 1e4 || last.is_finite() {
                        return Ok((here.value + 0.5 * length, change));
                    }
                    (here, last) = (self.expand()?, length);
                    continue;
                }
                // The next step's share of this one, which spares solving for a step too short to take.
                let shrinkage = if is_current { farthest * farthest } else { length / last };
                let is_last = shrinkage * length < 0.1 * tolerance && shrinkage.sqrt() * farthest < 0.005;
                last = length;
                if !self.search_line(&mut here, &step, &change, length < UNTESTED && is_local)? || is_last {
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
        let (x, eta) = (std::mem::take(&mut self.x), std::mem::take(&mut self.eta));
        let mut share = 1.0;
        for _ in 0..60 {
            (self.x, self.eta) = (moved(&x, share, step), moved(&eta, share, change));
            let there = self.expand()?;
            if there.value >= here.value - slack || untested && there.value.is_finite() {
                *here = there;
                return Ok(share == 1.0);
            }
            share *= if there.value.is_finite() { 0.4 } else { 0.1 };
        }
        Err(Error::Numerical("no step improves the latent field".into()))
    }
}
