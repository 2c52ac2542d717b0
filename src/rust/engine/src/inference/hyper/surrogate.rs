//! The copula times a Gaussian-process interpolant of what it misses at the evaluated points.

use super::copula::{Copula, Margin};
use super::estimate::{score_correlation, Estimate};
use super::{Point, Symmetric};
use crate::inference::curve::Curve;
use crate::inference::quasi_random::normal_points;
use crate::parallel::{map_chunks, map_each};
use crate::vector::{dot, largest, moved, normalise_logs, squared_distance};
use crate::Result;

/// The most equations in the interpolation; later points beyond it give no gradient.
const MAX_EQUATIONS: usize = 1200;
/// The error allowed for in values and gradients near the top. It grows in the tails, which matter less.
const NOISE: [f64; 2] = [0.01, 0.04];
/// Points beyond about this many sds are left to the copula.
const REACH: f64 = 4.3;

/// Residuals further below the centre's than this are drawn in, lest a cliff make the interpolant ring.
const CLIFF: f64 = 4.0;
/// The kernel's squared lengths, for each dimension, and its variances. The likeliest pair is taken.
const KERNELS: [(f64, f64); 3] = [(12.0, 30.0), (4.0, 10.0), (1.0, 10.0)];

/// Anchors that are evaluated at once.
const LANES: usize = 8;

/// An evaluated point in the copula's standard coordinates.
struct Anchor {
    z: Vec<f64>,
    residual: f64,
    gradient: Vec<f64>,
    /// How far the log density there is below the centre's.
    depth: f64,
}

/// The kernel is (1 + distance^2 / length^2)^(-1/2), which is less touchy about its length than a Gaussian.
pub struct Surrogate {
    copula: Copula,
    anchors: Vec<Anchor>,
    /// For each group of anchors: the coefficients of their values, then for each axis their
    /// coordinates and the coefficients of their gradients.
    groups: Vec<[f64; LANES]>,
    inverse_square_length: f64,
    level: f64,
    ceiling: f64,
    top: f64,
    misses_a_ridge: bool,
}

impl Anchor {
    /// `level` and `top` are the centre's residual and log density.
    fn new<S>(copula: &Copula, point: &Point<S>, level: f64, top: f64) -> Self {
        let (mut residual, mut gradient) = copula.residual(&point.theta, point.value, &point.gradient);
        let beyond = (level - CLIFF - residual).max(0.0);
        residual += beyond - beyond.ln_1p();
        gradient.iter_mut().for_each(|slope| *slope /= 1.0 + beyond);
        Self {
            z: copula.standardise(&point.theta),
            residual,
            gradient,
            depth: top - point.value - beyond + beyond.ln_1p(),
        }
    }

    fn is_within_reach(&self) -> bool {
        dot(&self.z, &self.z) < REACH * REACH + self.z.len() as f64
            && self.gradient.iter().all(|slope| slope.is_finite())
    }
}

impl Surrogate {
    /// The first point is the centre.
    pub fn new<S>(copula: Copula, points: &[Point<S>]) -> Result<Self> {
        let (size, top) = (copula.margins.len(), points[0].value);
        let level = top - copula.log_density(&points[0].theta);
        let anchors = points.iter().take(MAX_EQUATIONS).map(|point| Anchor::new(&copula, point, level, top));
        let (anchors, remote): (Vec<_>, Vec<_>) = anchors.partition(Anchor::is_within_reach);
        let misses_a_ridge = remote.iter().any(|anchor| anchor.depth < 5.0);
        let with_gradient = (MAX_EQUATIONS - anchors.len()) / size;
        let equations: Vec<(usize, usize)> = (0..anchors.len())
            .flat_map(|k| (0..=if k < with_gradient { size } else { 0 }).map(move |part| (k, part)))
            .collect();

        let observed = |&(k, part): &(usize, usize)| match part {
            0 => anchors[k].residual - level,
            _ => anchors[k].gradient[part - 1],
        };
        let observed: Vec<f64> = equations.iter().map(observed).collect();
        let fit = |&(square_length, variance): &(f64, f64)| {
            let scale = 1.0 / (square_length * size as f64);
            let (solution, log_det) =
                gram(&anchors, &equations, scale, variance).solve_with_log_det(&observed)?;
            Ok((
                dot(&solution, &observed) + log_det,
                scale,
                solution.iter().map(|value| variance * value).collect::<Vec<_>>(),
            ))
        };
        let fits = map_each(&KERNELS, fit)?;
        let (_, scale, solution) = fits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let mut groups = vec![[0.0; LANES]; anchors.len().div_ceil(LANES) * (2 * size + 1)];
        let mut set =
            |k: usize, row: usize, value: f64| groups[k / LANES * (2 * size + 1) + row][k % LANES] = value;
        equations.iter().zip(solution).for_each(|(&(k, part), value)| set(k, 2 * part, value));
        for (k, anchor) in anchors.iter().enumerate() {
            anchor.z.iter().enumerate().for_each(|(axis, &z)| set(k, 2 * axis + 1, z));
        }
        let ceiling = anchors.iter().map(|anchor| anchor.residual).fold(level, f64::max) + 1.0;
        Ok(Self {
            copula,
            anchors,
            groups,
            inverse_square_length: scale,
            level,
            ceiling,
            top,
            misses_a_ridge,
        })
    }

    /// The largest gradient that the copula leaves unexplained in the bulk of the posterior.
    pub fn roughness(&self) -> f64 {
        let bulk = self.anchors.iter().filter(|anchor| anchor.depth < 3.0);
        largest(bulk.map(|anchor| dot(&anchor.gradient, &anchor.gradient).sqrt()))
    }

    fn residual(&self, z: &[f64]) -> f64 {
        let scale = self.inverse_square_length;
        let sums = pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                let mut sums = [0.0; LANES];
                for group in self.groups.chunks_exact(2 * z.len() + 1) {
                    let (mut distances, mut along) = ([0.0; LANES], [0.0; LANES]);
                    for (z, pair) in z.iter().zip(group[1..].chunks_exact(2)) {
                        for lane in 0..LANES {
                            distances[lane] += (z - pair[0][lane]) * (z - pair[0][lane]);
                            along[lane] += (z - pair[0][lane]) * pair[1][lane];
                        }
                    }
                    for lane in 0..LANES {
                        let square = 1.0 / (1.0 + scale * distances[lane]);
                        sums[lane] += square.sqrt() * (group[0][lane] + scale * square * along[lane]);
                    }
                }
                sums
            },
        );
        (self.level + sums.iter().sum::<f64>()).min(self.ceiling)
    }

    /// Whether a point of high density lies where the copula has none.
    pub fn misses_a_ridge(&self) -> bool {
        self.misses_a_ridge
    }

    /// The typical error in the log density at some new points, those in the tails counting less.
    pub fn error<S>(&self, points: &[Point<S>]) -> f64 {
        let square = |point| {
            let anchor = Anchor::new(&self.copula, point, self.level, self.top);
            let error = anchor.residual - self.residual(&anchor.z);
            error * error / (1.0 + (anchor.depth + error.min(0.0)).max(0.0))
        };
        (2.0 * points.iter().map(square).sum::<f64>() / points.len().max(1) as f64).sqrt()
    }

    pub fn integrate(&self) -> Result<Estimate> {
        let size = self.copula.margins.len();
        let across = normal_points(size, if size == 1 { 2 } else { (32 * size).min(256) });
        let margins = map_chunks(size, 1, |axis| Ok(self.margin(axis.start, &across)))?;
        let standard = normal_points(size, (256 * size).min(2048));
        let place = |z: &Vec<f64>| (self.copula.theta(z), self.residual(z));
        let placed =
            map_chunks(standard.len(), 128, |part| Ok(standard[part].iter().map(place).collect::<Vec<_>>()))?;
        let (sample, mut weights): (Vec<_>, Vec<_>) = placed.into_iter().flatten().unzip();
        let log_integral = normalise_logs(&mut weights) - (weights.len() as f64).ln();

        // The sample's own error in the copula's correlation is known, and is taken off.
        let mut plain = Symmetric::diagonal(&vec![0.0; size]);
        standard.iter().for_each(|z| plain.add_outer(1.0, &self.copula.root.times(z)));
        let (weighted, plain) = (score_correlation(&margins, &sample, &weights), plain.correlation());
        let fisher = |matrix: &Symmetric, i, j| matrix.get(i, j).atanh();
        let corrected = Symmetric::from_fn(size, |i, j| match i == j {
            true => 1.0,
            false => (fisher(&weighted, i, j) - fisher(&plain, i, j)
                + fisher(&self.copula.correlation, i, j))
            .tanh(),
        });
        let correlation = if corrected.solve(&vec![1.0; size]).is_ok() { corrected } else { weighted };
        Ok(Estimate { copula: Copula::new(margins, correlation)?, sample, weights, log_integral })
    }

    /// The copula's marginal times the mean of exp(residual) over the other coordinates.
    fn margin(&self, axis: usize, across: &[Vec<f64>]) -> Margin {
        let (direction, old) = (self.copula.root.row(axis), &self.copula.margins[axis]);
        let across: Vec<Vec<f64>> = across.iter().map(|z| moved(z, -dot(z, direction), direction)).collect();
        let log_mean = |score: f64| {
            let mut point = direction.to_vec();
            let mut at = |z: &Vec<f64>| {
                point
                    .iter_mut()
                    .zip(z.iter().zip(direction))
                    .for_each(|(point, (z, unit))| *point = z + score * unit);
                self.residual(&point)
            };
            normalise_logs(&mut across.iter().map(&mut at).collect::<Vec<_>>())
        };
        let scores: Vec<f64> = (-4..=4).map(f64::from).collect();
        let ratio = Curve::through(&scores, &scores.iter().map(|&score| log_mean(score)).collect::<Vec<_>>());
        old.reweighted(|score| ratio.at(score.clamp(-4.0, 4.0)).0)
    }
}

/// The covariance of the equations: for each an anchor, and 0 for its value or an axis of its gradient from 1.
fn gram(anchors: &[Anchor], equations: &[(usize, usize)], scale: f64, variance: f64) -> Symmetric {
    let kernels = Symmetric::from_fn(anchors.len(), |a, b| {
        (1.0 + scale * squared_distance(&anchors[a].z, &anchors[b].z)).sqrt().recip()
    });
    Symmetric::from_fn(equations.len(), |row, column| {
        let ((a, i), (b, j)) = (equations[row], equations[column]);
        let (kernel, apart) =
            (kernels.get(a, b), |part: usize| anchors[a].z[part - 1] - anchors[b].z[part - 1]);
        let slope = scale * kernel.powi(3);
        let covariance = match (i, j) {
            (0, 0) => kernel,
            (0, _) => slope * apart(j),
            (_, 0) => -slope * apart(i),
            _ => slope * (f64::from(i == j) - 3.0 * scale * kernel * kernel * apart(i) * apart(j)),
        };
        let noise = || NOISE[i.min(1)] * (1.0 + (anchors[a].depth.max(0.0) / 4.0).powi(3));
        variance * covariance + if row == column { noise().powi(2) } else { 0.0 }
    })
}
