//! y ~ Poisson(exp(η)). With a second column, the exposure E ≥ 0, it is instead the likelihood of a
//! Poisson process, y η − E exp(η), which serves point patterns and piecewise-constant hazards.

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use super::zeros::Count;
use crate::math::{incomplete, Over, Scalar, LN_SQRT_TAU};

/// Up to this count the distribution function is fastest as a sum.
const MOST_TERMS: f64 = 60.0;

pub struct Poisson;

/// With d = η − `centre` the kernel is y d − `mean` (eᵈ − 1), or y d − `mean` eᵈ if it has no maximum.
#[derive(Clone, Copy)]
pub struct Row {
    y: f64,
    /// The η of the maximum, or 0.
    centre: f64,
    /// The mean at the centre.
    mean: f64,
    normaliser: f64,
}

impl Row {
    #[inline(always)]
    fn has_maximum(self) -> bool {
        self.y * self.mean > 0.0
    }

    fn expected(self, eta: f64) -> f64 {
        self.mean * (eta - self.centre).exp()
    }
}

pub fn draw_poisson(mean: f64, rng: &mut ChaCha8Rng) -> f64 {
    if mean == 0.0 || mean > 1e18 {
        mean
    } else {
        draw(rand_distr::Poisson::new(mean), rng)
    }
}

impl Family for Poisson {
    type Row = Row;
    type Constants<P: Scalar> = ();
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        0
    }

    fn row(&self, columns: &[f64]) -> Row {
        let (y, exposure) = (columns[0], columns.get(1).copied().unwrap_or(1.0));
        if y == 0.0 || exposure == 0.0 {
            return Row { y, centre: 0.0, mean: exposure, normaliser: 0.0 };
        }
        let centre = (y / exposure).ln();
        let is_process = columns.len() > 1;
        let normaliser =
            if is_process { y * (centre - 1.0) } else { -y.stirling_error() - 0.5 * centre - LN_SQRT_TAU };
        Row { y, centre, mean: y, normaliser }
    }

    fn constants<P: Scalar>(&self, _: &[P]) {}

    fn start(&self, row: Row) -> f64 {
        if row.mean == 0.0 {
            return 0.0;
        }
        row.centre + ((row.y + 0.1) / row.mean).ln()
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, _: &(), row: Row, eta: T) -> T {
        let d = eta - row.centre;
        d * row.y - d.exp_less(f64::from(row.has_maximum())) * row.mean
    }

    fn normaliser<P: Scalar>(&self, _: &(), row: Row) -> P {
        P::constant(row.normaliser)
    }

    fn cdf(&self, _: &(), row: Row, eta: f64) -> [f64; 2] {
        let mean = row.expected(eta).clamp(0.0, 1e300);
        if row.y > MOST_TERMS {
            return [row.y, row.y + 1.0].map(|y| 1.0 - incomplete::gamma(y, mean));
        }
        let next = |[below, mass]: [f64; 2], k: u32| [below + mass, mass * (mean / f64::from(k))];
        let [below, mass] = (1..=row.y as u32).fold([0.0, (-mean).exp()], next);
        [below, below + mass].map(|p| p.clamp(0.0, 1.0))
    }

    /// The rate, for a process.
    fn mean(&self, _: &(), _: Row, eta: f64) -> f64 {
        eta.exp()
    }

    fn sample(&self, _: &(), row: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        draw_poisson(row.expected(eta), rng)
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}

impl Count for Poisson {
    fn with_count(&self, _: Row, count: f64) -> Row {
        self.row(&[count])
    }

    fn is_exponential_family(&self) -> bool {
        true
    }
}
