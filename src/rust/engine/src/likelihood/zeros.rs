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

/// A family whose first column is a count. At a count of zero its normaliser must be 0, and its kernel,
/// ln f(0), must keep its relative accuracy as f(0) nears 1.
pub trait Count: Family {
    /// The same row, had it shown another count.
    fn with_count(&self, row: Self::Row, count: f64) -> Self::Row;

    /// Whether η is the natural parameter, in which case truncation keeps the density log-concave.
    fn is_exponential_family(&self) -> bool {
        false
    }
}

struct ZeroModified<F, const INFLATED: bool> {
    count: F,
    /// Whether p is a parameter, or else 0.
    has_zeros: bool,
}

struct Constants<F: Family, P: Scalar> {
    count: F::Constants<P>,
    p: P,
    ln_p: P,
    /// ln(1 − p)
    ln_rest: P,
}

#[derive(Clone, Copy)]
struct Row<R> {
    own: R,
    /// The same row, had it shown a zero. Inflation has no use for it.
    zero: R,
    y: f64,
}

/// Binds a count family, with the `zeros` that `family` asks for, if any.
pub fn bind_count<F: Count>(
    count: F,
    family: &Value,
    response: &[Cow<[f64]>],
) -> Result<Box<dyn Likelihood>> {
    if !family.has("zeros") {
        return bind(count, response);
    }
    match family.text("zeros")? {
        "inflated" => bind(ZeroModified::<F, true> { count, has_zeros: true }, response),
        "hurdle" => bind(ZeroModified::<F, false> { count, has_zeros: true }, response),
        "truncated" => bind(ZeroModified::<F, false> { count, has_zeros: false }, response),
        other => Err(Error::Malformed(format!("zeros cannot be `{other}`"))),
    }
}

impl<F: Count, const INFLATED: bool> ZeroModified<F, INFLATED> {
    /// f(0) and 1 − f(0) where zeros are removed, and otherwise 0 and 1.
    fn removed_and_kept(&self, at: &Constants<F, f64>, zero: F::Row, eta: f64) -> (f64, f64) {
        if INFLATED {
            return (0.0, 1.0);
        }
        let ln_zero = self.count.kernel::<f64, f64>(&at.count, zero, eta);
        (ln_zero.exp(), (-ln_zero.exp_m1()).max(f64::MIN_POSITIVE))
    }
}

impl<F: Count, const INFLATED: bool> Family for ZeroModified<F, INFLATED> {
    type Row = Row<F::Row>;
    type Constants<P: Scalar> = Constants<F, P>;
    const COLUMNS: usize = F::COLUMNS;
    const VECTORISES: bool = F::VECTORISES;

    fn parameters(&self) -> usize {
        self.count.parameters() + usize::from(self.has_zeros)
    }

    fn row(&self, columns: &[f64]) -> Self::Row {
        let own = self.count.row(columns);
        Row { own, zero: if INFLATED { own } else { self.count.with_count(own, 0.0) }, y: columns[0] }
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> Constants<F, P> {
        let (own, extra) = parameters.split_at(self.count.parameters());
        let p = extra.first().copied().unwrap_or(P::constant(0.0));
        Constants { count: self.count.constants(own), p, ln_p: p.ln(), ln_rest: (-p).ln_1p() }
    }

    fn start(&self, row: Self::Row) -> f64 {
        self.count.start(row.own)
    }

    /// Where f(0) vanishes its derivatives may overflow, so the limit stands in.
    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, at: &Constants<F, P>, row: Self::Row, eta: T) -> T {
        let own = self.count.kernel::<P, T>(&at.count, row.own, eta);
        let ln_zero = if INFLATED { own } else { self.count.kernel::<P, T>(&at.count, row.zero, eta) };
        let floored = if ln_zero.value() > -700.0 { ln_zero } else { T::constant(-700.0) };
        let (at_zero, beyond) = match INFLATED {
            true => ((floored + (at.ln_rest - at.ln_p)).ln_1p_exp(), own),
            false => (T::constant(0.0), own - floored.ln_1m_exp()),
        };
        if row.y == 0.0 {
            at_zero
        } else {
            beyond
        }
    }

    fn normaliser<P: Scalar>(&self, at: &Constants<F, P>, Row { own: row, y, .. }: Self::Row) -> P {
        if y == 0.0 {
            return at.ln_p;
        }
        self.count.normaliser::<P>(&at.count, row) + at.ln_rest
    }

    fn cdf(&self, at: &Constants<F, f64>, Row { own: row, zero, y }: Self::Row, eta: f64) -> [f64; 2] {
        let (removed, kept) = self.removed_and_kept(at, zero, eta);
        let [below, up_to] = self.count.cdf(&at.count, row, eta);
        let mixed = |cdf: f64| at.p + (1.0 - at.p) * ((cdf - removed) / kept).clamp(0.0, 1.0);
        [if y == 0.0 { 0.0 } else { mixed(below) }, mixed(up_to)]
    }

    fn mean(&self, at: &Constants<F, f64>, Row { own: row, zero, .. }: Self::Row, eta: f64) -> f64 {
        (1.0 - at.p) * self.count.mean(&at.count, row, eta) / self.removed_and_kept(at, zero, eta).1
    }

    fn sample(
        &self,
        at: &Constants<F, f64>,
        Row { own: row, zero, .. }: Self::Row,
        eta: f64,
        rng: &mut ChaCha8Rng,
    ) -> f64 {
        if rng.random::<f64>() < at.p {
            return 0.0;
        }
        let (_, kept) = self.removed_and_kept(at, zero, eta);
        if kept > 0.01 {
            let mut draws = std::iter::repeat_with(|| self.count.sample(&at.count, row, eta, rng));
            return draws.find(|&y| y != 0.0 || INFLATED).unwrap_or(f64::NAN);
        }
        // Nearly every draw would be a rejected zero, so invert the distribution function instead.
        let (mut left, mut count) = (kept * rng.random::<f64>(), 0.0);
        loop {
            count += 1.0;
            let row = self.count.with_count(row, count);
            let mass = (self.count.kernel::<f64, f64>(&at.count, row, eta)
                + self.count.normaliser::<f64>(&at.count, row))
            .exp();
            left -= mass;
            if !(left > 0.0 && mass > 1e-12 * kept) {
                return count;
            }
        }
    }

    fn is_log_concave(&self) -> bool {
        !INFLATED && self.count.is_exponential_family()
    }
}
