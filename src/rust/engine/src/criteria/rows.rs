//! Scores of single observations. Without one of them, its site keeps its other observations.

use super::score::{expectation, mean_and_variance, weigh, Score};
use super::stencil::Stencil;
use super::{arguments, Observation};
use crate::inference::conditional::{Conditional, Cubature};
use crate::parallel::map_chunks;
use crate::Result;

/// Sites that share a grid, and observations in one call of a family.
const SITES: usize = 64;
const RUN: usize = 256;

/// Distinct observations, sorted by site.
pub struct Rows(Vec<Observation>);

impl Rows {
    /// Also gives each observation's place among the distinct ones.
    pub(super) fn new(observations: &[Observation]) -> (Self, Vec<usize>) {
        let mut order: Vec<usize> = (0..observations.len()).collect();
        order.sort_by_key(|&k| {
            let Observation { block, site, entry, weight } = observations[k];
            (site, block, entry, weight.to_bits())
        });
        let (mut distinct, mut places) = (Vec::new(), vec![0; order.len()]);
        for k in order {
            if distinct.last() != Some(&observations[k]) {
                distinct.push(observations[k]);
            }
            places[k] = distinct.len() - 1;
        }
        (Self(distinct), places)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn at_site(&self, site: usize) -> impl Iterator<Item = usize> + '_ {
        let first = self.0.partition_point(|observation| observation.site < site);
        (first..self.len()).take_while(move |&k| self.0[k].site == site)
    }

    /// A `cubature` replaces the cavities wherever it can.
    pub fn score(&self, at: &Conditional, cubature: Option<&Cubature>, pit: bool) -> Result<Vec<Score>> {
        let clusters = at.clusters();
        let single = map_chunks(clusters.single.len(), SITES, |chunk| {
            let sites = &clusters.single[chunk];
            self.score_sites(at, sites, || Stencil::separate(at, sites), pit)
        })?;
        let joint = map_chunks(clusters.joint.len(), 1, |chunk| {
            let cluster = &clusters.joint[chunk.start];
            self.score_sites(
                at,
                &cluster.sites,
                || Stencil::joint(at, &cluster.sites, &at.loadings(cluster)),
                pit,
            )
        })?;
        let mut sampled = Vec::new();
        if let Some(rule) = cubature {
            let sample = at.weigh(rule)?;
            let sites: Vec<usize> = (0..at.sites()).filter(|&site| Stencil::can_sample(at, site)).collect();
            sampled = map_chunks(sites.len(), 8, |chunk| {
                let sites = &sites[chunk];
                self.score_sites(at, sites, || Stencil::sampled(at, sites, &sample), pit)
            })?;
        }
        let mut scores = vec![Score::default(); self.len()];
        single.into_iter().chain(joint).chain(sampled).flatten().for_each(|(k, score)| scores[k] = score);
        Ok(scores)
    }

    fn score_sites(
        &self,
        at: &Conditional,
        sites: &[usize],
        stencil: impl Fn() -> Result<Stencil>,
        pit: bool,
    ) -> Result<Vec<(usize, Score)>> {
        let placed =
            sites.iter().enumerate().flat_map(|(place, &site)| self.at_site(site).map(move |k| (k, place)));
        let mut placed: Vec<(usize, usize)> = placed.collect();
        if placed.is_empty() {
            return Ok(Vec::new());
        }
        placed.sort_by_key(|&(k, _)| self.0[k].block);
        let stencil = stencil()?;
        let (width, mut scores, mut scratch) = (stencil.width, Vec::new(), Vec::new());
        let nodes = |place: usize| place * width..(place + 1) * width;
        for run in
            placed.chunk_by(|a, b| self.0[a.0].block == self.0[b.0].block).flat_map(|all| all.chunks(RUN))
        {
            at.model.monitor.check()?;
            let density = &at.likelihood.blocks[self.0[run[0].0].block].1;
            let (rows, eta) =
                arguments(at, run.iter().map(|&(k, place)| (&self.0[k], &stencil.eta[nodes(place)])));
            let (mut kernels, mut normalisers) = (vec![0.0; eta.len()], vec![0.0; rows.len()]);
            let mut cdfs = vec![[0.0; 2]; if pit { eta.len() } else { 0 }];
            density.kernel(&rows, &eta, &mut kernels)?;
            density.normaliser(&rows, &mut normalisers)?;
            if pit {
                density.cdf(&rows, &eta, &mut cdfs)?;
            }
            for (j, (&(k, place), own)) in run.iter().zip(kernels.chunks_mut(width)).enumerate() {
                let observation = &self.0[k];
                own.iter_mut().for_each(|kernel| *kernel *= observation.weight);
                let site = (&stencil.cavity[nodes(place)], &stencil.kernel[nodes(place)]);
                let mut score = score(&mut scratch, site, own, is_alone(at, observation), cdfs.get(nodes(j)));
                for value in [&mut score.lppd, &mut score.mean, &mut score.log_cpo] {
                    *value += observation.weight * normalisers[j];
                }
                scores.push((k, score));
            }
        }
        Ok(scores)
    }
}

fn is_alone(at: &Conditional, observation: &Observation) -> bool {
    let blocks = &at.model.observations.blocks;
    blocks.iter().map(|block| block.entries_of(observation.site).len()).sum::<usize>() == 1
        && blocks[observation.block].weights[observation.entry] == observation.weight
}

/// From a site's cavity and kernel, and the observation's `own` part of that kernel.
fn score(
    weights: &mut Vec<f64>,
    (cavity, kernel): (&[f64], &[f64]),
    own: &[f64],
    is_alone: bool,
    cdf: Option<&[[f64; 2]]>,
) -> Score {
    let posterior = || cavity.iter().zip(kernel).map(|(cavity, kernel)| cavity + kernel);
    let with = weigh(weights, posterior());
    let (mean, variance) = mean_and_variance(weights, own);
    let twice = weigh(weights, posterior().zip(own).map(|(log, own)| log + own));
    let without = match is_alone {
        true => weigh(weights, cavity.iter().copied()),
        // Where `own` is so large that rounding hides the rest of the site, the node is dropped.
        false => weigh(weights, posterior().zip(own).map(|(log, own)| log - own - 1e-13 * own.abs())),
    };
    let pit = [0, 1].map(|k| cdf.map_or(f64::NAN, |cdf| expectation(weights, cdf.iter().map(|cdf| cdf[k]))));
    Score { lppd: twice - with, mean, variance, log_cpo: with - without, pit }
}
