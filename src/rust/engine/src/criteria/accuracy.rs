//! Measures of the approximation's error, after section 4 of Rue, Martino and Chopin (2009).

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{propagated, theta_of};
use crate::inference::conditional::Conditional;
use crate::inference::revisit::Revisit;
use crate::math::normal;
use crate::model::Model;
use crate::parallel::{map_chunks, map_heavy};
use crate::posterior::Skewed;
use crate::vector::add_scaled;
use crate::{Monitor, Result, Value};

/// The remainder is drawn in this many batches of `DRAWS`.
const BATCHES: u64 = 8;
const DRAWS: usize = 32;

/// At the heaviest integration point: draws of the `remainder`, and for each strategy every target's
/// divergence from the best marginals at hand. With `is_best` these are the fit's own.
pub fn accuracy(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let model = Model::read(task, monitor)?;
    let (revisit, is_best) = (Revisit::read(&model, task.get("design"))?, task.flag("is_best")?);
    let heaviest =
        (0..revisit.weights.len()).max_by(|&a, &b| revisit.weights[a].total_cmp(&revisit.weights[b]));
    let measure = |_, conditional: &Conditional, fitted: Vec<Skewed>| {
        let laplace = Conditional::laplace(&model, &theta_of(conditional), Some(conditional.x.clone()))?;
        let better = if is_best { None } else { propagated(&laplace)? };
        let best = better.as_ref().map_or_else(|| Ok(fitted.clone()), skewed)?;
        let from_best =
            |marginals: &[Skewed]| marginals.iter().zip(&best).map(divergence).collect::<Vec<_>>();
        Ok([
            from_best(&laplace.gaussian_marginals()),
            from_best(&skewed(&laplace)?),
            from_best(&fitted),
            remainders(&laplace)?,
        ])
    };
    let columns = revisit.map(heaviest.as_slice(), measure)?.into_iter().flatten().map(Value::from);
    Ok(Value::record(["gaussian", "simplified_laplace", "fitted", "remainder"].into_iter().zip(columns)))
}

fn skewed(conditional: &Conditional) -> Result<Vec<Skewed>> {
    let mut marginals = conditional.skewed_marginals();
    conditional.complete_skewness(&mut marginals)?;
    Ok(marginals)
}

/// The mean of the two Kullback-Leibler divergences, to second order in the skewness.
fn divergence((a, b): (&Skewed, &Skewed)) -> f64 {
    if a.sd() == 0.0 || b.sd() == 0.0 {
        return 0.0;
    }
    let one_way =
        |a: &Skewed, b: &Skewed| (a.sd().powi(2) + (a.mean - b.mean).powi(2)) / b.sd().powi(2) - 1.0;
    0.25 * (one_way(a, b) + one_way(b, a)) + (a.skew() - b.skew()).powi(2) / 12.0
}

/// Draws, under the Gaussian approximation, of what the log-likelihood has beyond second order.
fn remainders(laplace: &Conditional) -> Result<Vec<f64>> {
    let at_mode = laplace.derivatives(&laplace.eta)?;
    let batches = map_heavy(&(0..BATCHES).collect::<Vec<_>>(), |&batch| -> Result<Vec<f64>> {
        let mut deviations = normal::draws(laplace.size() * DRAWS, &mut ChaCha8Rng::seed_from_u64(batch));
        laplace.factor.colour(&mut deviations, DRAWS);
        let parts = map_chunks(laplace.sites(), 256, |sites| {
            laplace.model.monitor.check()?;
            let (mut changes, mut sums) = (vec![0.0; sites.len() * DRAWS], [0.0; DRAWS]);
            laplace.predictor.times_many(&deviations, DRAWS, sites.clone(), &mut changes);
            let site = |k: usize| sites.start + k / DRAWS;
            let eta: Vec<f64> =
                changes.iter().enumerate().map(|(k, change)| laplace.eta[site(k)] + change).collect();
            for (k, (kernel, change)) in
                laplace.likelihood.kernel(sites.clone(), &eta)?.iter().zip(changes).enumerate()
            {
                let [value, first, second, _] = at_mode[site(k)];
                sums[k % DRAWS] += kernel - value - change * (first + 0.5 * second * change);
            }
            Ok(sums)
        })?;
        let mut sums = vec![0.0; DRAWS];
        parts.iter().for_each(|part| add_scaled(&mut sums, 1.0, part));
        Ok(sums)
    });
    Ok(batches.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
