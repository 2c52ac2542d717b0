//! The bend of a draw d from N(0, Sigma) is Sigma A'(third (e^2 - v) / 6), where e = A d has variance v.
//! Adding it gives every linear combination its first-order third cumulant, and keeps the constraints.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Conditional;
use crate::math::normal;
use crate::parallel::{long, map_heavy};
use crate::vector::{add_scaled, widely};
use crate::Result;

/// The most draws that are bent at once.
const BLOCK: usize = 32;
/// The draws behind an estimate. Where sds are 4% off at this order, a skewness has an error of 0.035.
pub(super) const DRAWS: usize = 4 * BLOCK;

impl Conditional<'_> {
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
        let blocks = map_heavy(&(0..(DRAWS / BLOCK) as u64).collect::<Vec<_>>(), |&seed| {
            self.model.monitor.check()?;
            let mut deviations = normal::draws(self.size() * BLOCK, &mut ChaCha8Rng::seed_from_u64(seed));
            self.factor.colour(&mut deviations, BLOCK);
            let bend = self.bend(&deviations, BLOCK);
            Ok(long::tabulate(targets.len(), |k| self.regression_sums(targets[k], [&deviations, &bend])))
        });
        let blocks = blocks.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(long::tabulate(targets.len(), |k| {
            let [products, squares] = [0, 1].map(|j| blocks.iter().map(|sums| sums[k][j]).sum::<f64>());
            6.0 * self.target_variance(targets[k]).powi(2) * products / squares
        }))
    }

    /// The sums of (d^2 - v) times the bend, and times itself.
    fn regression_sums(&self, target: usize, fields: [&[f64]; 2]) -> [f64; 2] {
        widely(
            #[inline(always)]
            || {
                let mut lanes = [[0.0; BLOCK]; 2];
                for (field, lanes) in fields.into_iter().zip(&mut lanes) {
                    match target.checked_sub(self.size()) {
                        None => lanes.copy_from_slice(&field[target * BLOCK..][..BLOCK]),
                        Some(row) => self.predictor.times_many(field, BLOCK, row..row + 1, lanes),
                    }
                }
                let variance = self.target_variance(target);
                lanes[0].iter().zip(lanes[1]).fold([0.0; 2], |[products, squares], (d, bend)| {
                    let excess = d * d - variance;
                    [products + excess * bend, squares + excess * excess]
                })
            },
        )
    }
}
