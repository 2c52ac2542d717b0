//! The bend of a draw d from N(0, Sigma) is Sigma A'(third (e^2 - v) / 6), where e = A d has variance v.
//! Adding it gives every linear combination its first-order third cumulant, and keeps the constraints.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Conditional;
use crate::math::normal;
use crate::parallel::{long, map_heavy};
use crate::vector::{add_scaled, widely};
use crate::Result;

/// The most vectors in one solve.
pub(super) const BLOCK: usize = 32;
/// The draws behind an estimate. Where sds are 4% off at this order, a skewness has an error of 0.035.
pub(super) const DRAWS: usize = 4 * BLOCK;

impl Conditional<'_> {
    /// The vectors to solve for at once. In a large field a whole block would double the fit's memory.
    pub(super) fn lanes(&self) -> usize {
        if self.size() > 20_000 {
            BLOCK / 4
        } else {
            BLOCK
        }
    }

    /// For `width` draws, at most 32, stored node by node.
    pub fn bend(&self, deviations: &[f64], width: usize) -> Vec<f64> {
        let mut bend = long::zeros(deviations.len());
        widely(
            #[inline(always)]
            || match width {
                BLOCK => self.add_pulls(deviations, BLOCK, &mut bend),
                _ => self.add_pulls(deviations, width, &mut bend),
            },
        );
        self.factor.solve_many(&mut bend, width);
        bend
    }

    #[inline(always)]
    fn add_pulls(&self, deviations: &[f64], width: usize, sums: &mut [f64]) {
        let pulls = &mut [0.0; BLOCK][..width];
        for site in 0..self.sites() {
            self.predictor.times_many(deviations, width, site..site + 1, pulls);
            let (third, variance) = (self.thirds[site] / 6.0, self.covariance.rows[site]);
            pulls.iter_mut().for_each(|e| *e = third * (*e * *e - variance));
            for (node, value) in self.predictor.entries(site) {
                add_scaled(&mut sums[node * width..][..width], value, pulls);
            }
        }
    }

    /// Estimates any number of targets' third cumulants from a fixed number of solves. Given a target's own
    /// deviation d, of variance v, its bend has the mean cumulant (d^2 - v) / (6 v^2): a regression.
    pub(super) fn estimate_third_cumulants(&self, targets: &[usize]) -> Result<Vec<f64>> {
        let (lanes, mut sums) = (self.lanes(), vec![[0.0; 2]; targets.len()]);
        let sums_for = |&seed: &u64| {
            self.model.monitor.check()?;
            let mut deviations = normal::draws(self.size() * lanes, &mut ChaCha8Rng::seed_from_u64(seed));
            self.factor.colour(&mut deviations, lanes);
            let bend = self.bend(&deviations, lanes);
            Ok(long::tabulate(targets.len(), |k| {
                self.regression_sums(targets[k], [&deviations, &bend], lanes)
            }))
        };
        for seeds in (0..(DRAWS / lanes) as u64).collect::<Vec<_>>().chunks(4) {
            for block in map_heavy(seeds, sums_for).into_iter().collect::<Result<Vec<_>>>()? {
                long::add_scaled(sums.as_flattened_mut(), 1.0, block.as_flattened());
            }
        }
        let cumulant = |(&target, [products, squares]): (&usize, [f64; 2])| {
            6.0 * self.target_variance(target).powi(2) * products / squares
        };
        Ok(targets.iter().zip(sums).map(cumulant).collect())
    }

    /// The sums of (d^2 - v) times the bend, and times itself.
    fn regression_sums(&self, target: usize, fields: [&[f64]; 2], width: usize) -> [f64; 2] {
        widely(
            #[inline(always)]
            || {
                let mut lanes = [[0.0; BLOCK]; 2];
                for (field, lanes) in fields.into_iter().zip(&mut lanes) {
                    match target.checked_sub(self.size()) {
                        None => lanes[..width].copy_from_slice(&field[target * width..][..width]),
                        Some(row) => self.predictor.times_many(field, width, row..row + 1, lanes),
                    }
                }
                let variance = self.target_variance(target);
                lanes[0][..width].iter().zip(lanes[1]).fold([0.0; 2], |[products, squares], (d, bend)| {
                    let excess = d * d - variance;
                    [products + excess * bend, squares + excess * excess]
                })
            },
        )
    }
}
