//! Times t for which z = slope ln t + weight η has one of the [`Sigmoid`] distributions, with any
//! censoring and delayed entry. Columns: time, status, upper, entry.
//!
//! | family | z | distribution |
//! |---|---|---|
//! | exponential, Weibull | shape ln t + η | extreme value |
//! | lognormal | (ln t − η) / sd | normal |
//! | log-logistic | shape (ln t − η) | logistic |

use std::borrow::Cow;
use std::f64::consts::PI;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::batch::{bind, row_count};
use super::family::Family;
use super::sigmoid::Sigmoid;
use super::Likelihood;
use crate::math::{Over, Scalar};
use crate::Result;

/// The event came after `time`, at it, or before it. Any other status puts it between `time` and `upper`.
const AFTER: f64 = 0.0;
const AT: f64 = 1.0;
const BEFORE: f64 = 2.0;

/// `PLAIN` is the common case, with a faster kernel: Weibull, right censoring alone, entry at 0.
struct Survival<const PLAIN: bool> {
    errors: Sigmoid,
    parameters: usize,
    has_delayed_entry: bool,
}

#[derive(Clone, Copy)]
struct Row {
    ln_time: f64,
    status: f64,
    ln_upper: f64,
    ln_entry: f64,
}

struct Constants<P> {
    slope: P,
    ln_slope: P,
    weight: P,
}

impl<P: Scalar> Constants<P> {
    fn z<T: Over<P>>(&self, ln_time: f64, eta: T) -> T {
        eta * self.weight + self.slope * ln_time
    }
}

pub fn bind_times(
    errors: Sigmoid,
    parameters: usize,
    response: &[Cow<[f64]>],
) -> Result<Box<dyn Likelihood>> {
    row_count(response, 4)?;
    let has_delayed_entry = response[3].iter().any(|&entry| entry > 0.0);
    if errors == Sigmoid::Extreme && !has_delayed_entry && response[1].iter().all(|&status| status <= AT) {
        bind(Survival::<true> { errors, parameters, has_delayed_entry }, response)
    } else {
        bind(Survival::<false> { errors, parameters, has_delayed_entry }, response)
    }
}

impl<const PLAIN: bool> Survival<PLAIN> {
    /// The log probability of surviving until `ln_time`, which may be −∞.
    fn ln_survival<P: Scalar, T: Over<P>>(&self, at: &Constants<P>, ln_time: f64, eta: T) -> T {
        if ln_time == f64::NEG_INFINITY {
            return T::constant(0.0);
        }
        self.errors.ln_survival(at.z(ln_time, eta))
    }
}

impl<const PLAIN: bool> Family for Survival<PLAIN> {
    type Row = Row;
    type Constants<P: Scalar> = Constants<P>;
    const COLUMNS: usize = 4;
    const VECTORISES: bool = PLAIN;

    fn parameters(&self) -> usize {
        self.parameters
    }

    fn row(&self, columns: &[f64]) -> Row {
        Row {
            ln_time: columns[0].ln(),
            status: columns[1],
            ln_upper: columns[2].ln(),
            ln_entry: columns[3].ln(),
        }
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> Constants<P> {
        let parameter = parameters.first().copied().unwrap_or(P::constant(1.0));
        let slope = if self.errors == Sigmoid::Normal { parameter.recip() } else { parameter };
        let weight = if self.errors == Sigmoid::Extreme { P::constant(1.0) } else { -slope };
        Constants { slope, ln_slope: slope.ln(), weight }
    }

    fn start(&self, row: Row) -> f64 {
        if self.errors == Sigmoid::Extreme {
            -row.ln_time
        } else {
            row.ln_time
        }
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, at: &Constants<P>, row: Row, eta: T) -> T {
        if PLAIN {
            let z = eta + at.slope * row.ln_time;
            return z * row.status - z.exp();
        }
        let z = at.z(row.ln_time, eta);
        let ln_probability = match row.status {
            AFTER => self.errors.ln_survival(z),
            AT => self.errors.ln_pdf(z),
            BEFORE => self.errors.ln_cdf(z),
            _ => self.errors.ln_between(z, at.z(row.ln_upper, eta)),
        };
        ln_probability - self.ln_survival::<P, T>(at, row.ln_entry, eta)
    }

    fn normaliser<P: Scalar>(&self, at: &Constants<P>, row: Row) -> P {
        (at.ln_slope - row.ln_time) * f64::from(row.status == AT)
    }

    fn cdf(&self, at: &Constants<f64>, row: Row, eta: f64) -> [f64; 2] {
        let at_entry = self.ln_survival(at, row.ln_entry, eta);
        let by = |ln_time| -(self.ln_survival(at, ln_time, eta) - at_entry).exp_m1();
        match row.status {
            AFTER => [by(row.ln_time), 1.0],
            AT => [by(row.ln_time); 2],
            BEFORE => [0.0, by(row.ln_time)],
            _ => [by(row.ln_time), by(row.ln_upper)],
        }
    }

    /// The mean time from 0, through the moment generating function of z at 1 / slope.
    fn mean(&self, at: &Constants<f64>, _: Row, eta: f64) -> f64 {
        let s = 1.0 / at.slope;
        let ln_moment = match self.errors {
            Sigmoid::Extreme => (1.0 + s).log_gamma(),
            Sigmoid::Normal => 0.5 * s * s,
            Sigmoid::Logistic if s < 1.0 => (PI * s / (PI * s).sin()).ln(),
            Sigmoid::Logistic => f64::INFINITY,
        };
        (ln_moment - s * at.weight * eta).exp()
    }

    /// An uncensored time after the row's entry.
    fn sample(&self, at: &Constants<f64>, row: Row, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        let ln_survival = self.ln_survival(at, row.ln_entry, eta) - rng.sample::<f64, _>(rand_distr::Exp1);
        ((self.errors.at_ln_survival(ln_survival) - at.weight * eta) / at.slope).exp()
    }

    fn is_log_concave(&self) -> bool {
        self.errors != Sigmoid::Logistic || !self.has_delayed_entry
    }

    fn curvature_scale(&self, at: &Constants<f64>) -> f64 {
        1.0 / at.weight.abs()
    }
}
