//! The exponential and the logarithm without branches or tables, so that loops over them vectorise.
//! Both are good to a few units in the last place, and give the same bits on every processor.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this rounds a number to an integer, which lands in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// ln 2 in two parts, the first short enough for its multiples to be exact.
const LN_2_HIGH: f64 = 0.693_145_751_953_125;
const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;

/// 1 / (k + 2)!
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut k) = ([0.5; 12], 1);
    while k < 12 {
        series[k] = series[k - 1] / (k + 2) as f64;
        k += 1;
    }
    series
};

/// Estrin's scheme, whose chain of dependent operations is shorter than Horner's.
#[inline(always)]
pub fn polynomial(c: [f64; 12], x: f64) -> f64 {
    let square = x * x;
    let fourth = square * square;
    let low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square;
    let middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square;
    let high = (c[8] + c[9] * x) + (c[10] + c[11] * x) * square;
    low + (middle + high * fourth) * fourth
}

/// eˣ − `less`, without cancellation when `less` is 1. With x = k ln 2 + r it is 2ᵏ(eʳ − 1) + 2ᵏ − less.
#[inline(always)]
pub fn exp_less(x: f64, less: f64) -> f64 {
    let rounded = x * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    let result = power * (r + r * r * polynomial(EXP_SERIES, r)) + (power - less);
    let result = if x < -708.0 { 0.0 - less } else { result };
    if x > 709.4 {
        f64::INFINITY
    } else {
        result
    }
}

/// ln(x + `more`), without cancellation when `more` is 1. With that sum 2ᵏ(1 + s) / (1 − s) and |s| < 0.172 it
/// is k ln 2 + 2 atanh s. Subnormal sums count as 0.
#[inline(always)]
pub fn ln_more(x: f64, more: f64) -> f64 {
    let exponent = (more + x).to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let power = f64::from_bits(exponent << 52);
    let k = f64::from_bits(ROUNDER.to_bits() | exponent) - (ROUNDER + 1023.0);
    let s = (x + (more - power)) / (x + (more + power));
    let z = s * s;
    let (square, term) = (z * z, |k: f64| 2.0 / k + 2.0 / (k + 2.0) * z);
    let fourth = square * square;
    let high = term(11.0) + term(15.0) * square + 2.0 / 19.0 * fourth;
    let series = term(3.0) + term(7.0) * square + high * fourth;
    let result = k * LN_2 + (2.0 * s + s * z * series);
    let result = if more + x < f64::MIN_POSITIVE { f64::NEG_INFINITY } else { result };
    if x > 1e308 {
        f64::INFINITY
    } else {
        result
    }
}
