//! Draws of the latent field at one integration point.

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::inference::conditional::Conditional;
use crate::math::normal;
use crate::parallel::map_chunks;
use crate::posterior::Skewed;
use crate::vector::{add_scaled, moved};
use crate::Result;

/// Draws in one solve.
const BLOCK: usize = 32;
/// Weighted candidates for each draw that is resampled.
const CANDIDATES: usize = 5;

/// The field that agrees best, in the metric of H, with the corrected means of the nodes and the sites.
/// Those are corrected one by one, and so need not quite meet the constraints or each other.
pub fn corrected_mean(at: &Conditional, marginals: &[Skewed]) -> Vec<f64> {
    let (nodes, rows) = marginals.split_at(at.size());
    let shifts: Vec<f64> = nodes.iter().zip(&at.x).map(|(node, x)| node.mean - x).collect();
    let pulls: Vec<f64> = (0..at.sites()).map(|i| at.precisions[i] * (rows[i].mean - at.eta[i])).collect();
    let mut step = at.add_from_sites(at.prior_times(&shifts), &pulls);
    at.factor.solve(&mut step);
    moved(&at.x, 1.0, &step)
}

/// `mean` + d, with d ~ N(0, Sigma), and with `is_skewed` its bend. `stream` gives the generator for the block
/// that starts at a draw.
pub fn transformed(
    at: &Conditional,
    mean: &[f64],
    count: usize,
    is_skewed: bool,
    stream: impl Fn(usize) -> ChaCha8Rng + Sync,
) -> Result<Vec<Vec<f64>>> {
    let blocks = map_chunks(count, BLOCK, |block| {
        at.model.monitor.check()?;
        let width = block.len();
        let mut deviations = normal::draws(at.size() * width, &mut stream(block.start));
        at.factor.colour(&mut deviations, width);
        if is_skewed {
            let mut bend = at.bend(&deviations, width);
            at.stop_at_walls(&deviations, width, &mut bend);
            add_scaled(&mut deviations, 1.0, &bend);
        }
        let field =
            |k: usize| mean.iter().zip(deviations[k..].iter().step_by(width)).map(|(m, d)| m + d).collect();
        Ok((0..width).map(field).collect::<Vec<Vec<f64>>>())
    })?;
    Ok(blocks.into_iter().flatten().collect())
}

/// Importance resampling, for the small fields that the fit integrated directly.
pub fn resampled(at: &Conditional, count: usize, mut rng: ChaCha8Rng) -> Result<Vec<Vec<f64>>> {
    let (fields, weights) = at.weighted_sample(CANDIDATES * count, |len| normal::draws(len, &mut rng))?;
    let (start, mut passed, mut chosen) = (rng.random::<f64>(), 0.0, Vec::new());
    for (k, weight) in weights.iter().enumerate() {
        passed += weight * count as f64;
        while chosen.len() < count && (start + (chosen.len() as f64) < passed || k + 1 == weights.len()) {
            chosen.push(fields[k].clone());
        }
    }
    rand::seq::SliceRandom::shuffle(&mut chosen[..], &mut rng);
    Ok(chosen)
}
