//! y ~ N(μ, sd² + se²), with μ = η or exp(η). Columns: y and, optionally, the known se.

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use crate::math::{normal, Over, Scalar, LN_SQRT_TAU};
use crate::{Result, Value};

pub struct Gaussian {
    has_sd: bool,
    log_link: bool,
}

#[derive(Clone, Copy)]
pub struct Row {
    y: f64,
    known_variance: f64,
}

impl Gaussian {
    pub fn read(family: &Value) -> Result<Self> {
        let log_link = family.has("link") && family.text("link")? == "log";
        Ok(Self { has_sd: !family.flag("without_sd")?, log_link })
    }
}

impl Family for Gaussian {
    type Row = Row;
    /// sd² and ln sd.
    type Constants<P: Scalar> = [P; 2];
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        usize::from(self.has_sd)
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row { y: columns[0], known_variance: columns.get(1).map_or(0.0, |se| se * se) }
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> [P; 2] {
        let sd = parameters.first().copied().unwrap_or(P::constant(0.0));
        [sd.square(), sd.ln()]
    }

    fn start(&self, row: Row) -> f64 {
        match self.log_link {
            false => row.y,
            true if row.y == 0.0 => 0.0,
            true => row.y.abs().ln(),
        }
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, &[variance, _]: &[P; 2], row: Row, eta: T) -> T {
        let mean = if self.log_link { eta.exp() } else { eta };
        (mean - row.y).square() * ((variance + row.known_variance).recip() * -0.5)
    }

    fn normaliser<P: Scalar>(&self, &[variance, ln_sd]: &[P; 2], row: Row) -> P {
        let ln_sd =
            if row.known_variance == 0.0 { ln_sd } else { (variance + row.known_variance).ln() * 0.5 };
        -ln_sd - LN_SQRT_TAU
    }

    fn cdf(&self, constants: &[f64; 2], row: Row, eta: f64) -> [f64; 2] {
        [normal::cdf((row.y - self.mean(constants, row, eta)) / (constants[0] + row.known_variance).sqrt());
            2]
    }

    fn mean(&self, _: &[f64; 2], _: Row, eta: f64) -> f64 {
        if self.log_link {
            eta.exp()
        } else {
            eta
        }
    }

    fn sample(&self, constants: &[f64; 2], row: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        let sd = (constants[0] + row.known_variance).sqrt();
        draw(rand_distr::Normal::new(self.mean(constants, row, eta), sd), rng)
    }

    fn is_log_concave(&self) -> bool {
        !self.log_link
    }

    fn is_quadratic(&self) -> bool {
        !self.log_link
    }

    fn curvature_scale(&self, &[variance, _]: &[f64; 2]) -> f64 {
        if self.has_sd && !self.log_link {
            variance.sqrt()
        } else {
            1.0
        }
    }
}
