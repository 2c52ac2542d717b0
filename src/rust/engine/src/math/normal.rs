//! The standard normal distribution.

use std::f64::consts::SQRT_2;

use rand::Rng;
use rand_distr::StandardNormal;

use super::elementary::polynomial;
use super::{Scalar, LN_SQRT_TAU};

#[inline(always)]
pub fn pdf(x: f64) -> f64 {
    Scalar::exp(ln_pdf(x))
}

#[inline(always)]
pub fn ln_pdf<T: Scalar>(x: T) -> T {
    x * x * -0.5 - LN_SQRT_TAU
}

/// Φ(−|x|) exp(x² / 2) / t in powers of 2t − 1, for t = 5 / (5 + |x|): its interpolant at 24 Chebyshev points.
#[rustfmt::skip]
const TAIL: [[f64; 12]; 2] = [
    [
        0.15383860995001258, 0.13307650057801138, 0.09906112319399613, 0.06270663133425718,
        0.03300407323403794, 0.013823727741391342, 0.004159013360663894, 0.000598675352069527,
        -0.00015957388568575725, -0.00010897979548908732, -1.1875117032688185e-05, 9.952472935015362e-06,
    ],
    [
        3.3361687039281e-06, -7.958914361584128e-07, -5.537723266745904e-07, 6.674120701672465e-08,
        8.669122038951792e-08, -7.750661844877715e-09, -1.3480322359546285e-08, 1.4136091308006417e-09,
        1.8537318074064035e-09, -2.6442059255821274e-10, -1.5685592727290466e-10, 2.8383843787502702e-11,
    ],
];

/// Unlike the libraries' this has no branches, so loops over it vectorise.
#[inline(always)]
pub fn cdf(x: f64) -> f64 {
    let t = 5.0 / (5.0 + x.abs());
    let u = 2.0 * t - 1.0;
    let fourth = (u * u) * (u * u);
    let series = polynomial(TAIL[0], u) + polynomial(TAIL[1], u) * (fourth * fourth * fourth);
    let tail = Scalar::exp(x * x * -0.5) * t * series;
    if x > 0.0 {
        1.0 - tail
    } else {
        tail
    }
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
