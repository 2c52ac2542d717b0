//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use rand::Rng;
use rand_distr::StandardNormal;

use super::{Scalar, LN_SQRT_TAU};

#[inline]
pub fn pdf(x: f64) -> f64 {
    Scalar::exp(ln_pdf(x))
}

#[inline(always)]
pub fn ln_pdf<T: Scalar>(x: T) -> T {
    x * x * -0.5 - LN_SQRT_TAU
}

#[inline]
pub fn cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

pub fn quantile(p: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * p)
}

pub fn draws(len: usize, rng: &mut impl Rng) -> Vec<f64> {
    rng.sample_iter(StandardNormal).take(len).collect()
}

/// ln Φ(x), accurate in both tails. Its derivatives follow from h = φ / Φ and h′ = −h (x + h).
pub fn ln_cdf<T: Scalar>(x: T) -> T {
    let z = x.value();
    if z < -6.0 {
        // Laplace's continued fraction gives x + h = 1 / (−x + 2 / (−x + 3 / ...)) without cancellation.
        let rest = (2..24).rev().fold(0.0, |rest, k| f64::from(k) / (rest - z));
        let excess = 1.0 / (rest - z);
        let h = excess - z;
        return x.chain([ln_pdf(z) - h.ln(), h, -h * excess, h * excess * (2.0 * excess - rest)]);
    }
    let tail = cdf(-z.abs());
    let (p, ln_p) = if z < 0.0 { (tail, tail.ln()) } else { (1.0 - tail, Scalar::ln_1p(-tail)) };
    let h = pdf(z) / p;
    let second = -h * (z + h);
    x.chain([ln_p, h, second, -second * (z + 2.0 * h) - h])
}
