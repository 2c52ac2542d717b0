//! Zero inflation, hurdles and zero truncation, over any count family with probabilities f.
//!
//! With the last parameter p, an inflated count has the probabilities p [y = 0] + (1 − p) f(y), and a
//! hurdle count p [y = 0] + (1 − p) [y > 0] f(y) / (1 − f(0)). Truncation is a hurdle with p = 0.

use std::borrow::Cow;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::batch::bind;
use super::family::Family;
use super::Likelihood;
use crate::math::{Over, Scalar};
use crate::{Error, Result, Value};

/// A family whose first column is a count.
pub trait Count: Family {
    /// The same row, had it shown another count.
    fn with_count(&self, row: Self::Row, count: f64) -> Self::Row;

    /// ln f(count)
    fn ln_mass<P: Scalar, T: Over<P>>(
        &self,
        at: &Self::Constants<P>,
        row: Self::Row,
        count: f64,
        eta: T,
    ) -> T {
        let row = self.with_count(row, count);
        self.kernel::<P, T>(at, row, eta) + self.normaliser::<P>(at, row)
    }

    /// ln f(0). Truncation needs it to keep its relative accuracy as f(0) nears 1.
    fn ln_zero<P: Scalar, T: Over<P>>(&self, at: &Self::Constants<P>, row: Self::Row, eta: T) -> T {
        self.ln_mass::<P, T>(at, row, 0.0, eta)
    }

    /// Whether η is the natural parameter, in which case truncation keeps the density log-concave.
    fn is_exponential_family(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Zeros {
    Inflated,
    Hurdle,
    Truncated,
}

struct ZeroModified<F> {
    count: F,
    zeros: Zeros,
}

struct Constants<F: Family, P: Scalar> {
    count: F::Constants<P>,
    p: P,
    ln_p: P,
    /// ln(1 − p)
    ln_rest: P,
}

/// The row, and whether its count is zero.
type Row<F> = (<F as Family>::Row, bool);

/// Binds a count family, with the `zeros` that `family` asks for, if any.
pub fn bind_count<F: Count>(
    count: F,
    family: &Value,
    response: &[Cow<[f64]>],
) -> Result<Box<dyn Likelihood>> {
    if !family.has("zeros") {
        return bind(count, response);
    }
    let zeros = match family.text("zeros")? {
        "inflated" => Zeros::Inflated,
        "hurdle" => Zeros::Hurdle,
        "truncated" => Zeros::Truncated,
        other => return Err(Error::Malformed(format!("zeros cannot be `{other}`"))),
    };
    bind(ZeroModified { count, zeros }, response)
}

impl<F: Count> ZeroModified<F> {
    /// f(0) and 1 − f(0) where zeros are removed, and otherwise 0 and 1.
    fn removed_and_kept(&self, at: &Constants<F, f64>, row: F::Row, eta: f64) -> (f64, f64) {
        if self.zeros == Zeros::Inflated {
            return (0.0, 1.0);
        }
        let ln_zero = self.count.ln_zero(&at.count, row, eta);
        (ln_zero.exp(), (-ln_zero.exp_m1()).max(f64::MIN_POSITIVE))
    }
}

impl<F: Count> Family for ZeroModified<F> {
    type Row = Row<F>;
    type Constants<P: Scalar> = Constants<F, P>;
    const COLUMNS: usize = F::COLUMNS;

    fn parameters(&self) -> usize {
        self.count.parameters() + usize::from(self.zeros != Zeros::Truncated)
    }

    fn row(&self, columns: &[f64]) -> Row<F> {
        (self.count.row(columns), columns[0] == 0.0)
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> Constants<F, P> {
        let (own, extra) = parameters.split_at(self.count.parameters());
        let p = extra.first().copied().unwrap_or(P::constant(0.0));
        Constants { count: self.count.constants(own), p, ln_p: p.ln(), ln_rest: (-p).ln_1p() }
    }

    fn start(&self, (row, _): Row<F>) -> f64 {
        self.count.start(row)
    }

    fn kernel<P: Scalar, T: Over<P>>(&self, at: &Constants<F, P>, (row, is_zero): Row<F>, eta: T) -> T {
        let own = || self.count.kernel::<P, T>(&at.count, row, eta);
        let ln_zero = || self.count.ln_zero::<P, T>(&at.count, row, eta);
        match (self.zeros == Zeros::Inflated, is_zero) {
            (true, false) => own(),
            (false, true) => T::constant(0.0),
            // Where f(0) vanishes its derivatives may overflow, so the limit stands in.
            (is_inflated, _) => match ln_zero() {
                ln_zero if is_inflated && ln_zero.value() > -700.0 => {
                    (ln_zero + (at.ln_rest - at.ln_p)).ln_1p_exp()
                }
                _ if is_inflated => T::constant(0.0),
                ln_zero if ln_zero.value() > -700.0 => own() - ln_zero.ln_1m_exp(),
                _ => own(),
            },
        }
    }

    fn normaliser<P: Scalar>(&self, at: &Constants<F, P>, (row, is_zero): Row<F>) -> P {
        if is_zero {
            return at.ln_p;
        }
        self.count.normaliser::<P>(&at.count, row) + at.ln_rest
    }

    fn cdf(&self, at: &Constants<F, f64>, (row, is_zero): Row<F>, eta: f64) -> [f64; 2] {
        let (removed, kept) = self.removed_and_kept(at, row, eta);
        let [below, up_to] = self.count.cdf(&at.count, row, eta);
        let mixed = |cdf: f64| at.p + (1.0 - at.p) * ((cdf - removed) / kept).clamp(0.0, 1.0);
        [if is_zero { 0.0 } else { mixed(below) }, mixed(up_to)]
    }

    fn mean(&self, at: &Constants<F, f64>, (row, _): Row<F>, eta: f64) -> f64 {
        (1.0 - at.p) * self.count.mean(&at.count, row, eta) / self.removed_and_kept(at, row, eta).1
    }

    fn sample(&self, at: &Constants<F, f64>, (row, _): Row<F>, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        if rng.random::<f64>() < at.p {
            return 0.0;
        }
        let (_, kept) = self.removed_and_kept(at, row, eta);
        if kept > 0.01 {
            let mut draws = std::iter::repeat_with(|| self.count.sample(&at.count, row, eta, rng));
            return draws.find(|&y| y != 0.0 || self.zeros == Zeros::Inflated).unwrap_or(f64::NAN);
        }
        // Nearly every draw would be a rejected zero, so invert the distribution function instead.
        let (mut left, mut count) = (kept * rng.random::<f64>(), 0.0);
        loop {
            count += 1.0;
            let mass = self.count.ln_mass(&at.count, row, count, eta).exp();
            left -= mass;
            if !(left > 0.0 && mass > 1e-12 * kept) {
                return count;
            }
        }
    }

    fn is_log_concave(&self) -> bool {
        self.zeros != Zeros::Inflated && self.count.is_exponential_family()
    }
}
