//! Counts with mean μ = exp(η) and variance μ + μ² / size. Parameter: size.
//!
//! In η it is a binomial with y successes, `size` failures and the log-odds η − ln size.

use rand_chacha::ChaCha8Rng;

use super::binomial::{ln_binomial_peak, logistic_kernel};
use super::family::{draw, Family};
use super::poisson::draw_poisson;
use super::zeros::Count;
use crate::math::{incomplete, Over, Scalar};

pub struct NegBinomial;

#[derive(Clone, Copy)]
pub struct Row {
    y: f64,
    /// ln y, or 0 for a zero.
    centre: f64,
}

pub struct Constants<P> {
    size: P,
    /// The normalisers of the smallest counts, which most rows have.
    normalisers: [P; 16],
}

/// The log probability of the count `y` when the mean is `y` too.
fn ln_negbinomial_peak<P: Scalar>(y: f64, size: P) -> P {
    if y == 0.0 {
        return P::constant(0.0);
    }
    ln_binomial_peak(y, size) + (size / (size + y)).ln()
}

impl Family for NegBinomial {
    type Row = Row;
    type Constants<P: Scalar> = Constants<P>;
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        1
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row { y: columns[0], centre: columns[0].max(1.0).ln() }
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> Constants<P> {
        let size = parameters[0];
        Constants { size, normalisers: std::array::from_fn(|y| ln_negbinomial_peak(y as f64, size)) }
    }

    fn start(&self, row: Row) -> f64 {
        (row.y + 0.1).ln()
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(
        &self,
        &Constants { size, .. }: &Constants<P>,
        Row { y, centre }: Row,
        eta: T,
    ) -> T {
        let (rarer, sign) = if y > size.value() { (size, -1.0) } else { (P::constant(y), 1.0) };
        let total = size + y;
        let share = (rarer + f64::from(y == 0.0)) / total;
        logistic_kernel::<P, T>(rarer, total, share, (eta - centre) * sign)
    }

    fn normaliser<P: Scalar>(&self, at: &Constants<P>, row: Row) -> P {
        at.normalisers.get(row.y as usize).copied().unwrap_or_else(|| ln_negbinomial_peak(row.y, at.size))
    }

    fn cdf(&self, &Constants { size, .. }: &Constants<f64>, row: Row, eta: f64) -> [f64; 2] {
        [row.y, row.y + 1.0].map(|y| if y > 0.0 { incomplete::beta(size, y, size.ln() - eta) } else { 0.0 })
    }

    fn mean(&self, _: &Constants<f64>, _: Row, eta: f64) -> f64 {
        eta.exp()
    }

    fn sample(
        &self,
        &Constants { size, .. }: &Constants<f64>,
        _: Row,
        eta: f64,
        rng: &mut ChaCha8Rng,
    ) -> f64 {
        draw_poisson(eta.exp() * draw(rand_distr::Gamma::new(size, 1.0 / size), rng), rng)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}

impl Count for NegBinomial {
    fn with_count(&self, _: Row, count: f64) -> Row {
        self.row(&[count])
    }
}
