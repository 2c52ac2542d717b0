//! Expectation propagation: each Gaussian site is chosen so that its predictor has the same mean and
//! variance under the approximation q as under the *tilted* density q p_i / g_i.

use super::tilt::Update;
use super::{Clusters, Conditional};
use crate::model::Model;
use crate::monitor::Work;
use crate::parallel::{fill_chunks, long, run_jobs, take};
use crate::vector::largest;
use crate::{Error, Result};

const MAX_SWEEPS: usize = 60;
/// The most sweeps in a row that may fail to come closer than an earlier one.
const MAX_STALLS: usize = 15;
/// The change, in posterior sds, below which a sweep ends the iteration. That change is still made.
pub const SETTLED: f64 = 0.03;
/// The same for the evidence alone, whose error is about half its square.
pub const ROUGHLY_SETTLED: f64 = 0.15;
/// Sites that share a quadrature rule.
const CHUNK: usize = 128;

/// How the sites differ from the likelihood's Taylor expansion, which changes slowly with the
/// hyperparameters and so starts the iteration nearby.
#[derive(Clone)]
pub struct Excess(Vec<[f32; 2]>);

/// The damping: updates shrink while they overshoot, and recover while they fall short.
struct Pace {
    share: f64,
    most: f64,
    /// The last sweep's size, and the least of all.
    last: f64,
    least: f64,
    stalls: usize,
    last_pull: Vec<f64>,
}

impl Pace {
    fn new(most: f64) -> Self {
        Self {
            share: most,
            most,
            last: f64::INFINITY,
            least: f64::INFINITY,
            stalls: 0,
            last_pull: Vec::new(),
        }
    }

    /// The share to make of updates of this `size`, or `None` if the sweeps lead nowhere.
    fn next(&mut self, size: f64, step: &[f64], pull: Vec<f64>) -> Option<f64> {
        let goes_on = long::dot(step, &self.last_pull) > 0.0;
        if size > self.last || size > 0.7 * self.last && !goes_on {
            self.share = (0.75 * self.share).max(0.3);
        } else if goes_on && self.stalls == 0 {
            self.share = (self.share / 0.75).min(self.most);
        }
        self.stalls = if size < self.least { 0 } else { self.stalls + 1 };
        (self.last, self.least, self.last_pull) = (size, size.min(self.least), pull);
        (self.stalls <= MAX_STALLS).then_some(self.share)
    }
}

impl<'a> Conditional<'a> {
    /// A Gaussian approximation to start from, out of the result at nearby hyperparameters.
    pub fn transported(model: &'a Model<'a>, theta: &[f64], x: Vec<f64>, excess: &Excess) -> Result<Self> {
        let mut this = Self::new(model, theta)?;
        this.place(x);
        this.expand_sites()?;
        long::update(&mut this.slopes, |i, slope| *slope += f64::from(excess.0[i][0]));
        long::update(&mut this.precisions, |i, precision| *precision += f64::from(excess.0[i][1]));
        this.fit_sites()?;
        this.invert()?;
        Ok(this)
    }

    pub fn excess(&self) -> Result<Excess> {
        let mut excess = vec![[0.0; 2]; self.sites()];
        let fill = |sites: std::ops::Range<usize>, excess: &mut [[f32; 2]]| {
            let mut table = vec![[0.0; 4]; sites.len()];
            self.likelihood.derivatives(sites.clone(), &self.eta[sites.clone()], &mut table)?;
            for ((i, site), excess) in sites.zip(table).zip(excess) {
                *excess = [(self.slopes[i] - site[1]) as f32, (self.precisions[i] + site[2]) as f32];
            }
            Ok(())
        };
        self.model
            .monitor
            .time(Work::Likelihood, || fill_chunks(&mut excess, crate::parallel::CHUNK, fill))?;
        Ok(Excess(excess))
    }

    /// Sites of negative precision can leave a neighbour's cavity nearly flat, though the true one is
    /// not. If they do, this drops their curvature and keeps the mean.
    pub fn restore_cavities(&mut self) -> Result<()> {
        let is_flat = |(precision, variance): (&f64, &f64)| precision * variance > 0.9;
        match self.precisions.iter().zip(&self.covariance.rows).any(is_flat) {
            true => self.drop_negative_precisions(),
            false => Ok(()),
        }
    }

    fn drop_negative_precisions(&mut self) -> Result<()> {
        if self.precisions.iter().any(|&w| w < 0.0) {
            self.precisions.iter_mut().for_each(|w| *w = w.max(0.0));
            self.factorise()?;
            self.invert()?;
        }
        Ok(())
    }

    /// Updates all sites at once until they settle. With `is_careful`, for a second try, the steps are short
    /// and plain.
    pub fn propagate(&mut self, tolerance: f64, clusters: &Clusters, is_careful: bool) -> Result<()> {
        self.mode_to_mean = None;
        self.walls = clusters.joint.iter().filter(|cluster| cluster.is_wall).cloned().collect();
        self.walled = self.walls.iter().flat_map(|wall| wall.sites.iter().copied()).collect();
        self.walled.sort_unstable();
        if is_careful {
            // Where a latent mode is about to vanish, the Laplace approximation's variances are far too wide.
            self.drop_negative_precisions()?;
        }
        let mut listed = long::tabulate(self.sites(), |_| Update::default());
        let mut pace = Pace::new(if is_careful { 0.4 } else { 1.0 });
        for _ in 0..MAX_SWEEPS {
            self.model.monitor.time(Work::Likelihood, || self.fill_updates(clusters, &mut listed))?;
            let update = |site: usize| &listed[clusters.places[site] as usize];
            let pull = self.at_nodes(&long::tabulate(self.sites(), |site| update(site).slope));
            let step = self.solve(pull.clone());
            let change = self.at_sites(&step);
            let (log_ratio, size) = self.measure(update, &change, long::dot(&step, &pull));
            if !(log_ratio + size).is_finite() {
                break;
            }
            if size < tolerance {
                // The evidence is stationary at the fixed point, so it need not see the last step.
                self.log_evidence = self.evidence(self.log_prior(&self.x).0 + log_ratio);
                long::update(&mut self.thirds, |site, third| *third = update(site).third);
                long::update(&mut self.slopes, |site, slope| *slope += update(site).slope);
                self.advance(&step, &change);
                return Ok(());
            }
            let Some(share) = pace.next(size, &step, pull) else { break };
            self.move_sites(update, &change, share, if is_careful { 0.0 } else { 0.5 });
            self.fit_sites()?;
            self.invert()?;
        }
        Err(Error::Numerical("expectation propagation did not settle".into()))
    }

    /// Makes a `share` of the updates, which will together `change` the predictors. The other sites' part in
    /// that moves each site's curvature by its third derivative. Allowing for that now, up to `most_bend` of the
    /// curvature, saves most sweeps.
    fn move_sites<'u>(
        &mut self,
        update: impl Fn(usize) -> &'u Update + Sync,
        change: &[f64],
        share: f64,
        most_bend: f64,
    ) {
        let by_others = |site: usize| match self.walled.binary_search(&site) {
            Ok(_) => 0.0,
            Err(_) => change[site] - update(site).slope * self.covariance.rows[site],
        };
        let bend = |site: usize, precision: f64| {
            (update(site).third * by_others(site))
                .max(-most_bend * precision.abs())
                .min(most_bend * precision.abs())
        };
        long::update(&mut self.slopes, |site, slope| {
            let lever = change[site] - 0.5 * by_others(site);
            *slope += share * (update(site).slope - bend(site, self.precisions[site]) * lever);
        });
        long::update(&mut self.precisions, |site, precision| {
            *precision += share * (update(site).precision - bend(site, *precision));
        });
    }

    /// The updates' total log ratio, and about how far they would move any marginal, or the hyperparameters,
    /// in posterior sds.
    fn measure<'u>(
        &self,
        update: impl Fn(usize) -> &'u Update + Sync,
        change: &[f64],
        squared_length: f64,
    ) -> (f64, f64) {
        let add = |[log_ratio, trace, square]: [f64; 3], site: usize| {
            let (update, variance) = (update(site), self.covariance.rows[site]);
            let sd = 0.5 * update.precision * variance;
            let mean_square = change[site].powi(2) / variance.max(1e-200);
            [log_ratio + update.log_ratio, trace + sd, square.max(mean_square).max(sd * sd)]
        };
        let parts = long::parts(self.sites(), |sites| sites.fold([0.0; 3], add));
        let [log_ratio, trace, square] =
            parts.fold([0.0; 3], |a, b| [a[0] + b[0], a[1] + b[1], b[2].max(a[2])]);
        // Small changes in the same direction add up in the gradient for the hyperparameters.
        let coherent = trace / (1.0 + self.effective_parameters().abs()).sqrt();
        (log_ratio, largest([square.sqrt(), coherent, 0.1 * squared_length.abs().sqrt()]))
    }

    /// Each site's update, at its place in the clusters.
    fn fill_updates(&self, clusters: &Clusters, updates: &mut [Update]) -> Result<()> {
        let (single, mut joint) = updates.split_at_mut(clusters.single.len());
        fill_chunks(single, CHUNK, |places, updates| self.tilt(&clusters.single[places], updates))?;
        let jobs = clusters
            .joint
            .chunks(16)
            .map(|batch| (batch, take(&mut joint, batch.iter().map(|cluster| cluster.sites.len()).sum())));
        run_jobs(true, jobs, |(batch, mut updates)| {
            self.model.monitor.check()?;
            batch
                .iter()
                .try_for_each(|cluster| self.tilt_jointly(cluster, take(&mut updates, cluster.sites.len())))
        })
    }
}
