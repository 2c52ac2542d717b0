//! The copula times a Gaussian-process interpolant of what it misses at the evaluated points.

use super::copula::{Copula, Margin};
use super::estimate::{score_correlation, Estimate, SHARE};
use super::interpolant::{Datum, Interpolant, Kernel};
use super::{Point, Symmetric};
use crate::inference::curve::Curve;
use crate::inference::quasi_random::normal_points;
use crate::parallel::{join, map_each, map_parts};
use crate::vector::{dot, largest, moved, normalise_logs};
use crate::{Error, Result};

/// The likeliest is taken.
const KERNELS: [Kernel; 3] = [
    Kernel { square_length: 12.0, variance: 30.0, local: 1.0 },
    Kernel { square_length: 4.0, variance: 10.0, local: 1.0 },
    Kernel { square_length: 1.0, variance: 10.0, local: 1.0 },
];
/// The error allowed for in values and gradients near the top. It grows in the tails, which matter less.
const NOISE: [f64; 2] = [0.01, 0.04];
/// Points beyond about this many sds are left to the copula.
const REACH: f64 = 4.3;

/// Residuals further below the centre's than this are drawn in, lest a cliff make the interpolant ring.
const CLIFF: f64 = 4.0;

/// An evaluated point in the copula's standard coordinates.
struct Anchor {
    z: Vec<f64>,
    residual: f64,
    gradient: Vec<f64>,
    /// How far the log density there is below the centre's.
    depth: f64,
}

/// The standard normal points over which surrogates are integrated.
pub struct Rule {
    /// For the coordinates other than a marginal's own.
    across: Vec<Vec<f64>>,
    whole: Vec<Vec<f64>>,
    /// The sum of z z' over `whole`.
    products: Symmetric,
}

impl Rule {
    pub fn new(size: usize) -> Self {
        let across = normal_points(size, if size == 1 { 2 } else { (32 * size).min(256) });
        let whole = normal_points(size, (256 * size).min(2048));
        let mut products = Symmetric::diagonal(&vec![0.0; size]);
        whole.iter().for_each(|z| products.add_outer(1.0, z));
        Self { across, whole, products }
    }
}

pub struct Surrogate {
    copula: Copula,
    anchors: Vec<Anchor>,
    /// Of the residuals less `level`.
    interpolant: Interpolant,
    kernel: usize,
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
    /// The first point is the centre. An `earlier` surrogate has some of the points.
    pub fn new<S>(copula: Copula, points: &[Point<S>], earlier: Option<&Self>) -> Result<Self> {
        let (size, top) = (copula.margins.len(), points[0].value);
        let level = top - copula.log_density(&points[0].theta);
        let anchors = points.iter().map(|point| Anchor::new(&copula, point, level, top));
        let (anchors, remote): (Vec<_>, Vec<_>) = anchors.partition(Anchor::is_within_reach);
        let misses_a_ridge = remote.iter().any(|anchor| anchor.depth < 5.0);
        let datum = |anchor: &Anchor| Datum {
            at: anchor.z.clone(),
            value: anchor.residual - level,
            gradient: anchor.gradient.clone(),
            noise: NOISE.map(|noise| noise * (1.0 + (anchor.depth.max(0.0) / 4.0).powi(3))),
        };
        let data: Vec<Datum> = anchors.iter().map(datum).collect();
        // More data seldom move the kernel by over a step.
        let is_near = |kernel: &usize| earlier.is_none_or(|earlier| earlier.kernel.abs_diff(*kernel) <= 1);
        let kernels: Vec<usize> = (0..KERNELS.len()).filter(is_near).collect();
        let fits =
            map_each(&kernels, |&kernel| Ok((Interpolant::new(size, &data, KERNELS[kernel])?, kernel)))?;
        let likeliest = fits.into_iter().min_by(|a, b| a.0.deviance.total_cmp(&b.0.deviance));
        let (interpolant, kernel) = likeliest.ok_or_else(|| Error::Numerical("no kernel fits".into()))?;
        let ceiling = anchors.iter().map(|anchor| anchor.residual).fold(level, f64::max) + 1.0;
        Ok(Self { copula, anchors, interpolant, kernel, level, ceiling, top, misses_a_ridge })
    }

    /// The largest gradient that the copula leaves unexplained in the bulk of the posterior.
    pub fn roughness(&self) -> f64 {
        let bulk = self.anchors.iter().filter(|anchor| anchor.depth < 3.0);
        largest(bulk.map(|anchor| dot(&anchor.gradient, &anchor.gradient).sqrt()))
    }

    fn residual(&self, z: &[f64]) -> f64 {
        (self.level + self.interpolant.at(z)).min(self.ceiling)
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

    pub fn integrate(&self, rule: &Rule) -> Result<Estimate> {
        let (size, root) = (self.copula.margins.len(), &self.copula.root);
        let place = |z: &Vec<f64>| (self.copula.theta(z), self.residual(z));
        let (margins, placed) = join(
            || map_parts(size, 1, |axis| self.margin(axis.start, &rule.across)),
            || {
                map_parts(rule.whole.len(), SHARE, |part| {
                    rule.whole[part].iter().map(place).collect::<Vec<_>>()
                })
            },
        );
        let (sample, mut weights): (Vec<_>, Vec<_>) = placed.into_iter().flatten().unzip();
        let log_integral = normalise_logs(&mut weights) - (weights.len() as f64).ln();

        // The sample's own error in the copula's correlation is known, and is taken off.
        let plain = Symmetric::from_fn(size, |i, j| dot(root.row(i), &rule.products.times(root.row(j))));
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
