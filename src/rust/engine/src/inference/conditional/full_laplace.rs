//! The full Laplace marginal: for each value of a target, a Laplace approximation over everything else.

use super::{Conditional, EXACT};
use crate::inference::curve::{Curve, Knot};
use crate::parallel::map_heavy;
use crate::posterior::Skewed;
use crate::vector::{dot, moved};
use crate::{Error, Result};

/// The fall in log density at which a tail is left to extrapolation.
const DEPTH: f64 = 4.0;
const MAX_STEPS: usize = 30;
/// The most that a step's fall may differ from a parabola's. At a cliff, as beside a count of zero, the spline
/// through a longer step would rise to a false peak.
const MOST_BEND: f64 = 0.5;

impl Conditional<'_> {
    /// Replaces the marginals of `targets`. The approximation in hand gives the starting points.
    pub fn set_laplace_marginals(
        &self,
        theta: &[f64],
        targets: &[usize],
        marginals: &mut [Skewed],
    ) -> Result<()> {
        let varying: Vec<usize> =
            targets.iter().copied().filter(|&target| marginals[target].sd() > 0.0).collect();
        let blocks: Vec<&[usize]> = varying.chunks((varying.len() / 16).clamp(1, 8)).collect();
        let results = map_heavy(&blocks, |block| {
            let mut walker = Conditional::new(self.model, theta)?;
            let results: Vec<_> =
                block.iter().map(|&target| self.laplace_marginal(&mut walker, target)).collect();
            walker.release();
            Ok(results)
        });
        let results = results.into_iter().collect::<Result<Vec<_>>>()?;
        for (&target, result) in varying.iter().zip(results.into_iter().flatten()) {
            match result {
                Ok(marginal) => marginals[target] = marginal,
                Err(error) if error.is_recoverable() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives `leaders` their full Laplace marginals. Every other target is a multiple of the leader that it
    /// follows most closely, plus a remainder, and takes that multiple of the change in the cumulants.
    pub fn follow_laplace_marginals(
        &self,
        theta: &[f64],
        leaders: &[usize],
        marginals: &mut [Skewed],
    ) -> Result<()> {
        let before = marginals.to_vec();
        self.set_laplace_marginals(theta, leaders, marginals)?;
        let changes: Vec<_> =
            leaders.iter().map(|&k| moved(&marginals[k].cumulants(), -1.0, &before[k].cumulants())).collect();
        let mut closeness = vec![0.0; marginals.len()];
        for (&leader, change) in leaders.iter().zip(changes) {
            let with_nodes = self.covariances_with(leader);
            let with_rows = self.predictor.times(&with_nodes, self.model.design.len());
            for (target, covariance) in with_nodes.iter().chain(&with_rows).enumerate() {
                let multiple = covariance / self.target_variance(leader);
                if multiple * covariance > closeness[target] {
                    closeness[target] = multiple * covariance;
                    let old = before[target].cumulants();
                    marginals[target] = Skewed::from_cumulants(
                        [0, 1, 2].map(|k| old[k] + multiple.powi(k as i32 + 1) * change[k]),
                    );
                }
            }
        }
        Ok(())
    }

    fn laplace_marginal(&self, walker: &mut Conditional, target: usize) -> Result<Skewed> {
        let mut held = vec![0.0; self.size()];
        self.predictor.add_target(target, self.size(), &mut held, 1);
        let (centre, sd) = (dot(&held, &self.x), self.target_variance(target).sqrt());

        // Returns the knot at z sds, and the mode there with its rate of change.
        let mut visit = |z: f64, x: Vec<f64>| -> Result<_> {
            let here = walker.expand_at(x)?;
            let log_joint = walker.find_mode(here, EXACT, Some(&held))?.0;
            let direction = walker.solve(held.clone());
            let variance = dot(&held, &direction);
            let gradient = walker.add_from_sites(walker.log_prior(&walker.x).1, &walker.slopes);
            let rate: Vec<f64> = direction.iter().map(|d| d * sd / variance).collect();
            let knot = Knot { x: z, value: log_joint, slope: dot(&gradient, &rate) };
            Ok((knot, -0.5 * (walker.factor.log_det() + variance.ln()), walker.x.clone(), rate))
        };
        let (top, top_volume, top_mode, top_rate) = visit(0.0, self.x.clone())?;
        let mut knots = vec![(top, top_volume)];
        'sides: for sign in [-1.0, 1.0] {
            let (mut knot, mut mode, mut rate) = (top, top_mode.clone(), top_rate.clone());
            let mut stride = 1.5f64;
            for _ in 0..MAX_STEPS {
                let step = sign * stride;
                let there = visit(knot.x + step, moved(&mode, step, &rate));
                let bend =
                    |next: &Knot| (0.5 * (knot.slope + next.slope) * step + knot.value - next.value).abs();
                let volume;
                (knot, volume, mode, rate) = match there {
                    Ok(there) if bend(&there.0) < MOST_BEND => there,
                    Err(error) if !error.is_recoverable() => return Err(error),
                    _ => {
                        stride *= 0.5;
                        continue;
                    }
                };
                stride = (1.5 * stride).min((1.5f64).max(0.5 * knot.x.abs()));
                knots.push((knot, volume));
                if top.value + top_volume - knot.value - volume > DEPTH {
                    continue 'sides;
                }
            }
            return Err(Error::Numerical("a marginal's tail could not be followed".into()));
        }
        knots.sort_by(|a, b| a.0.x.total_cmp(&b.0.x));
        // The joint density's slope is exact; the determinant's, which is smooth, is differenced.
        let (x, volumes): (Vec<f64>, Vec<f64>) = knots.iter().map(|(knot, volume)| (knot.x, *volume)).unzip();
        let volumes = Curve::through(&x, &volumes);
        let with_volume = |&(knot, volume): &(Knot, f64)| Knot {
            value: knot.value + volume,
            slope: knot.slope + volumes.at(knot.x).1,
            ..knot
        };
        let curve = Curve::new(knots.iter().map(with_volume).collect());
        let [mean, variance, third] = curve.tabulate((f64::NEG_INFINITY, f64::INFINITY), 8).cumulants(|z| z);
        Ok(Skewed::from_cumulants([centre + sd * mean, sd * sd * variance, sd.powi(3) * third]))
    }
}
