//! A Gaussian copula: each coordinate's marginal, and the correlation of their normal scores.

use super::Symmetric;
use crate::inference::curve::{Curve, Table};
use crate::math::{normal, LN_SQRT_TAU};
use crate::vector::{dot, largest, moved};
use crate::Result;

/// Points in a marginal's table from one knot to the next.
pub const TABLE_STEPS: usize = 24;

#[derive(Clone)]
pub struct Margin {
    pub table: Table,
    curve: Curve,
    x: Vec<f64>,
    /// The normal score at each of the table's points.
    scores: Vec<f64>,
}

impl Margin {
    pub fn new(table: Table) -> Self {
        // Each tail is summed from its own end, where its small masses keep their digits.
        let masses = table.intervals();
        let running = |masses: &mut dyn Iterator<Item = &f64>| {
            let mut sums = vec![1e-12];
            masses.for_each(|mass| sums.push(sums[sums.len() - 1] + mass));
            sums
        };
        let (below, above) = (running(&mut masses.iter()), running(&mut masses.iter().rev()));
        let score = |(&below, &above): (&f64, &f64)| {
            if below < above {
                normal::quantile(below)
            } else {
                -normal::quantile(above)
            }
        };
        Self {
            scores: below.iter().zip(above.iter().rev()).map(score).collect(),
            curve: Curve::new(table.knots.clone()),
            x: table.knots.iter().map(|knot| knot.x).collect(),
            table,
        }
    }

    /// The marginal times a factor, whose logarithm is given as a function of the normal score.
    pub fn reweighted(&self, log_factor: impl Fn(f64) -> f64) -> Self {
        let values =
            self.table.knots.iter().zip(&self.scores).map(|(knot, &score)| knot.value + log_factor(score));
        Self::new(Curve::through(&self.x, &values.collect::<Vec<_>>()).into_table())
    }

    pub fn score(&self, theta: f64) -> f64 {
        interpolate(&self.x, &self.scores, theta).0
    }

    pub fn theta(&self, score: f64) -> f64 {
        interpolate(&self.scores, &self.x, score).0
    }
}

/// Linear interpolation, constant beyond the ends, and its slope.
#[inline]
fn interpolate(x: &[f64], y: &[f64], at: f64) -> (f64, f64) {
    let k = x.partition_point(|&x| x < at).clamp(1, x.len() - 1);
    let (width, rise) = ((x[k] - x[k - 1]).max(1e-300), y[k] - y[k - 1]);
    let share = (at - x[k - 1]) / width;
    (y[k - 1] + share.clamp(0.0, 1.0) * rise, if (0.0..=1.0).contains(&share) { rise / width } else { 0.0 })
}

/// Under the copula, z = R^(-1/2) scores is standard normal.
#[derive(Clone)]
pub struct Copula {
    pub margins: Vec<Margin>,
    pub correlation: Symmetric,
    pub root: Symmetric,
    inverse_root: Symmetric,
    log_determinant: f64,
}

impl Copula {
    pub fn new(margins: Vec<Margin>, correlation: Symmetric) -> Result<Self> {
        let mut log_determinant = 0.0;
        let root = correlation.map_eigenvalues(|value| {
            log_determinant += value.max(1e-8).ln();
            value.max(1e-8).sqrt()
        })?;
        Ok(Self {
            inverse_root: root.map_eigenvalues(f64::recip)?,
            margins,
            correlation,
            root,
            log_determinant,
        })
    }

    /// A copula whose correlation is weakened until it covers some points on the ridges. Where a ridge
    /// bends, the correlation at the mode would leave its ends in a far tail.
    pub fn covering(margins: Vec<Margin>, correlation: Symmetric, ridges: &[Vec<f64>]) -> Result<Self> {
        let mut copula = Self::new(margins, correlation)?;
        for weakening in (0..12).map(|k| 0.002 * 1.7f64.powi(k)) {
            let is_covered = |theta: &Vec<f64>| {
                let (z, farthest) = (copula.standardise(theta), largest(copula.scores(theta)));
                dot(&z, &z) < 1.2 * farthest * farthest + 1.5
            };
            if ridges.iter().all(is_covered) {
                break;
            }
            let weakened = |i, j| copula.correlation.get(i, j) * if i == j { 1.0 } else { 1.0 - weakening };
            let correlation = Symmetric::from_fn(copula.margins.len(), weakened);
            copula = Self::new(copula.margins, correlation)?;
        }
        Ok(copula)
    }

    /// The most that a marginal's mean or sd differs from `other`'s, on the scale of its normal scores.
    pub fn shift_from(&self, other: &Self) -> f64 {
        largest(self.margins.iter().zip(&other.margins).flat_map(|(margin, other)| {
            let [mean, variance, _] = margin.table.cumulants(|theta| other.score(theta));
            [mean, variance.sqrt() - 1.0]
        }))
    }

    pub fn scores(&self, theta: &[f64]) -> Vec<f64> {
        self.margins.iter().zip(theta).map(|(margin, &theta)| margin.score(theta)).collect()
    }

    pub fn standardise(&self, theta: &[f64]) -> Vec<f64> {
        self.inverse_root.times(&self.scores(theta))
    }

    pub fn theta(&self, z: &[f64]) -> Vec<f64> {
        self.margins.iter().enumerate().map(|(k, margin)| margin.theta(dot(self.root.row(k), z))).collect()
    }

    /// The density of `theta(z)` when z is normal with each of these sds, exact where the tables are coarse too.
    pub fn density_of_draws<const N: usize>(&self, theta: &[f64], widths: [f64; N]) -> [f64; N] {
        let (size, mut stretch) = (theta.len(), 1.0);
        let score = |(margin, &theta): (&Margin, &f64)| {
            let (score, slope) = interpolate(&margin.x, &margin.scores, theta);
            stretch *= slope;
            score
        };
        let scores: Vec<f64> = self.margins.iter().zip(theta).map(score).collect();
        let square: f64 = (0..size).map(|axis| dot(self.inverse_root.row(axis), &scores).powi(2)).sum();
        let log_height = -0.5 * self.log_determinant - size as f64 * LN_SQRT_TAU;
        widths.map(|width| {
            stretch * (log_height - 0.5 * square / (width * width)).exp() / width.powi(size as i32)
        })
    }

    pub fn log_density(&self, theta: &[f64]) -> f64 {
        let scores = self.scores(theta);
        let z = self.inverse_root.times(&scores);
        let margins: f64 =
            self.margins.iter().zip(theta).map(|(margin, &theta)| margin.curve.at(theta).0).sum();
        margins - 0.5 * (self.log_determinant + dot(&z, &z) - dot(&scores, &scores))
    }

    /// A log density less the copula's, and the gradient of that difference with respect to z.
    pub fn residual(&self, theta: &[f64], value: f64, gradient: &[f64]) -> (f64, Vec<f64>) {
        let by_score = |(k, score): (usize, f64)| {
            let (log_density, slope) = self.margins[k].curve.at(theta[k]);
            (gradient[k] - slope) * normal::pdf(score) / log_density.exp() - score
        };
        let by_score: Vec<f64> = self.scores(theta).into_iter().enumerate().map(by_score).collect();
        (value - self.log_density(theta), moved(&self.root.times(&by_score), 1.0, &self.standardise(theta)))
    }
}
