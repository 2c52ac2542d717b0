//! The logarithm of the gamma function by Stirling's series, without branches or loops, so that it vectorises.

use super::{Scalar, LN_SQRT_TAU};

/// The series is accurate to rounding from here up. Smaller arguments are raised by this much.
const FROM: f64 = 10.0;

#[inline(always)]
fn approximation<T: Scalar>(x: T) -> T {
    (x - 0.5) * x.ln() - x + LN_SQRT_TAU
}

/// Σ B₂ₖ / (2k (2k − 1) x²ᵏ⁻¹), differentiated term by term.
#[inline(always)]
fn series<T: Scalar>(x: T) -> T {
    const SERIES: [[f64; 7]; 4] = {
        let own = [
            1.0 / 12.0,
            -1.0 / 360.0,
            1.0 / 1260.0,
            -1.0 / 1680.0,
            1.0 / 1188.0,
            -691.0 / 360_360.0,
            1.0 / 156.0,
        ];
        let (mut all, mut k) = ([own; 4], 7);
        while k < 28 {
            let (order, term) = (k / 7, k % 7);
            all[order][term] = -all[order - 1][term] * (2 * term + order) as f64;
            k += 1;
        }
        all
    };
    let r = 1.0 / x.value();
    let s = r * r;
    x.chain([
        r * sextic(SERIES[0], s),
        s * sextic(SERIES[1], s),
        r * s * sextic(SERIES[2], s),
        s * s * sextic(SERIES[3], s),
    ])
}

#[inline(always)]
fn sextic(c: [f64; 7], x: f64) -> f64 {
    let square = x * x;
    (c[0] + c[1] * x) + ((c[2] + c[3] * x) + (c[4] + c[5] * x + c[6] * square) * square) * square
}

/// x + 10 and Γ(x + 10) / Γ(x) if `is_raised`, and otherwise x and 1.
#[inline(always)]
fn raise<T: Scalar>(x: T, is_raised: bool) -> (T, T) {
    // (x + k)(x + 9 − k) = pair + k (9 − k)
    let pair = x * (x + 9.0);
    let product = pair * (pair + 20.0) * ((pair + 8.0) * (pair + 14.0)) * (pair + 18.0);
    if is_raised {
        (x + FROM, product)
    } else {
        (x, T::constant(1.0))
    }
}

#[inline(always)]
pub fn log_gamma<T: Scalar>(x: T) -> T {
    let (raised, product) = raise(x, x.value() < FROM);
    approximation(raised) + series(raised) - product.ln()
}

pub fn error<T: Scalar>(x: T) -> T {
    if x.value() < FROM {
        log_gamma(x) - approximation(x)
    } else {
        series(x)
    }
}

/// ln(Γ(x + count) / Γ(x)) less count (ln count − 1), without the large terms that cancel.
#[inline(always)]
pub fn ln_rising<T: Scalar>(x: T, count: f64) -> T {
    let is_raised = x.value() < FROM;
    let ((low, below), (high, above)) = (raise(x, is_raised), raise(x + count, is_raised));
    let sum = (low - 0.5) * (low.recip() * count).ln_1p()
        + (low * (1.0 / count)).ln_1p() * count
        + (series(high) - series(low))
        + (below / above).ln();
    if count > 0.0 {
        sum
    } else {
        T::constant(0.0)
    }
}
