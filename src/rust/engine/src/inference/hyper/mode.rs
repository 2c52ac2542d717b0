//! The mode by a quasi-Newton search, and the curvature there from differences of gradients.

use super::{Point, Posterior, Symmetric};
use crate::parallel::map_heavy;
use crate::vector::{dot, largest, moved};
use crate::Result;

const MAX_EVALUATIONS: usize = 150;
/// The longest step in any coordinate, at first.
const REACH: f64 = 1.2;
/// No direction is taken to be flatter than this, an sd of 5.
const LEAST_CURVATURE: f64 = 0.04;

pub struct Summit<S> {
    pub point: Point<S>,
    /// The negative Hessian, or the search's estimate of it.
    pub curvature: Symmetric,
    pub converged: bool,
}

/// Climbs until the step to the mode is shorter than `tolerance` posterior sds.
pub fn climb<P: Posterior>(
    posterior: &P,
    mut here: Point<P::State>,
    mut curvature: Symmetric,
    tolerance: f64,
) -> Result<Summit<P::State>> {
    let (mut reach, mut is_curved) = (REACH, true);
    for _ in 0..MAX_EVALUATIONS {
        let step = bounded_step(posterior, &here, &curvature, reach)?;
        let promised = dot(&step, &here.gradient);
        let length = largest(step.iter().copied());
        if promised < tolerance * tolerance && length < 0.5 * reach && (is_curved || promised < 1e-6)
            || reach < 1e-7
        {
            return Ok(Summit { point: here, curvature, converged: promised < 1.0 });
        }
        let Some(there) = posterior.attempt(&moved(&here.theta, 1.0, &step), &here.state)? else {
            reach = 0.3 * length;
            continue;
        };
        let fall = moved(&here.gradient, -1.0, &there.gradient);
        let gain = there.value - here.value;
        if gain > -promised {
            is_curved = update(&mut curvature, &step, fall);
        }
        if gain > 0.0 {
            reach = if gain > 0.5 * promised { reach.max(2.0 * length).min(3.0 * REACH) } else { reach };
            here = there;
        } else {
            // The top of the parabola through both values and the slope here.
            reach = length * (0.5 * promised / (promised - gain)).max(0.1);
            if promised < 10.0 * tolerance * tolerance {
                return Ok(Summit { point: here, curvature, converged: true });
            }
        }
    }
    Ok(Summit { point: here, curvature, converged: false })
}

/// Newton's step, held back in the coordinates that would go beyond `reach` or the limits.
fn bounded_step<P: Posterior>(
    posterior: &P,
    here: &Point<P::State>,
    curvature: &Symmetric,
    reach: f64,
) -> Result<Vec<f64>> {
    let room = |k: usize, step: f64| {
        let (lower, upper) = posterior.limits()[k];
        reach.min(if step < 0.0 { here.theta[k] - lower } else { upper - here.theta[k] }).max(1e-12)
    };
    let mut stiffened = curvature.clone();
    let mut step = stiffened.solve(&here.gradient)?;
    for _ in 0..10 * curvature.size {
        let excesses = step.iter().enumerate().map(|(k, &step)| (k, step.abs() / room(k, step)));
        let Some((axis, excess)) = excesses.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|worst| worst.1 > 1.2)
        else {
            break;
        };
        // Adding c to one diagonal entry divides that coordinate's step by 1 + c times its variance.
        let unit: Vec<f64> = (0..curvature.size).map(|k| f64::from(k == axis)).collect();
        stiffened.add_outer((excess - 1.0) / stiffened.solve(&unit)?[axis], &unit);
        step = stiffened.solve(&here.gradient)?;
    }
    let share = (1.2 * reach / largest(step.iter().copied())).min(1.0);
    Ok(moved(&posterior.clamp(&moved(&here.theta, share, &step)), -1.0, &here.theta))
}

/// BFGS. Where the density was far flatter than expected, or convex, it only softens along the step,
/// so that the next one goes further the same way, and returns false.
pub fn update(curvature: &mut Symmetric, step: &[f64], fall: Vec<f64>) -> bool {
    let expected = curvature.times(step);
    let (predicted, seen) = (dot(step, &expected), dot(step, &fall));
    let is_curved = seen > 0.1 * predicted;
    if predicted > 0.0 {
        curvature.add_outer(if is_curved { -1.0 } else { -0.8 } / predicted, &expected);
        curvature.add_outer(if is_curved { 1.0 / seen } else { 0.0 }, &fall);
    }
    is_curved
}

pub struct Curvature<S> {
    /// The negative Hessian made positive definite, and whether it was so already.
    pub hessian: Symmetric,
    pub is_concave: bool,
    /// The points that it was measured at.
    pub around: Vec<Point<S>>,
}

/// Differences are over `span` sds along the principal directions of `guess`, so that a ridge gets a step of
/// its own length.
pub fn curvature<P: Posterior>(
    posterior: &P,
    at: &Point<P::State>,
    guess: &Symmetric,
    span: f64,
) -> Result<Curvature<P::State>> {
    let root = guess.map_eigenvalues(|value| value.max(4.0).sqrt())?;
    let directions = root.map_eigenvalues(f64::recip)?;
    let axes: Vec<usize> = (0..guess.size).collect();
    let columns = map_heavy(&axes, |&k| -> Result<(Vec<f64>, _)> {
        for step in [span, -span] {
            let theta = moved(&at.theta, step, directions.row(k));
            if let Some(there) = posterior.attempt(&theta, &at.state)?.filter(|there| there.theta == theta) {
                let fall = directions.times(&moved(&at.gradient, -1.0, &there.gradient));
                return Ok((fall.iter().map(|fall| fall / step).collect(), Some(there)));
            }
        }
        Ok((directions.times(&guess.times(directions.row(k))), None))
    });
    let (columns, around): (Vec<_>, Vec<_>) = columns.into_iter().collect::<Result<_>>()?;
    let whitened = Symmetric::from_fn(guess.size, |i, j| 0.5 * (columns[i][j] + columns[j][i]));
    let halfway: Vec<Vec<f64>> = axes.iter().map(|&k| whitened.times(root.row(k))).collect();
    let mut is_concave = true;
    let hessian =
        Symmetric::from_fn(guess.size, |i, j| dot(root.row(i), &halfway[j])).map_eigenvalues(|value| {
            is_concave &= value > 0.0;
            value.abs().max(LEAST_CURVATURE)
        })?;
    Ok(Curvature { hessian, is_concave, around: around.into_iter().flatten().collect() })
}
