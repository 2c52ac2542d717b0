//! The regularised incomplete gamma and beta functions, over their whole domains.

use statrs::function::{beta::checked_beta_reg, gamma::checked_gamma_lr};

use super::{normal, Scalar};

/// Beyond this shape the series converge slowly, and a saddlepoint approximation is good to 1e-8.
const LARGE: f64 = 1e4;

/// P(G ≤ x) for G ~ gamma(shape, 1).
pub fn gamma(shape: f64, x: f64) -> f64 {
    if x == f64::INFINITY {
        1.0
    } else if x < 1e-14 {
        (shape * x.ln() - (shape + 1.0).log_gamma()).exp()
    } else if shape > LARGE {
        let root = shape.sqrt();
        saddlepoint(half_deviance(shape, x), (x - shape) / root, 2.0 / root)
    } else {
        checked_gamma_lr(shape, x).unwrap_or(f64::NAN)
    }
}

/// P(B ≤ x) for B ~ beta(a, b), where x has the log-odds `logit`, which keeps both tails accurate.
pub fn beta(a: f64, b: f64, logit: f64) -> f64 {
    if logit > 0.0 {
        return 1.0 - beta(b, a, -logit);
    }
    let (x, total) = (1.0 / (1.0 + (-logit).exp()), a + b);
    if x == 0.0 {
        0.0
    } else if b == 1.0 {
        x.powf(a)
    } else if a == 1.0 {
        -(b * (-x).ln_1p()).exp_m1()
    } else if a.min(b) > LARGE {
        let sd = (a * b / total).sqrt();
        let deviance = half_deviance(a, total * x) + half_deviance(b, total * (1.0 - x));
        saddlepoint(deviance, (total * x - a) / sd, 2.0 * (b - a) / (total * sd))
    } else {
        checked_beta_reg(a, b, x).map_or(f64::NAN, |p| p.clamp(0.0, 1.0))
    }
}

/// count ln(count / mean) − count + mean
pub fn half_deviance<T: Scalar>(count: f64, mean: T) -> T {
    let excess = (mean - count) / count;
    let ln_ratio = if excess.value() < -0.5 { (mean / count).ln() } else { excess.ln_1p() };
    (excess - ln_ratio) * count
}

/// Lugannani and Rice's formula, and its limit at the mean.
fn saddlepoint(half_deviance: f64, score: f64, skewness: f64) -> f64 {
    let root = (2.0 * half_deviance).sqrt().copysign(score);
    let correction = if score.abs() < 1e-2 { skewness / 6.0 } else { 1.0 / root - 1.0 / score };
    (normal::cdf(root) + normal::pdf(root) * correction).clamp(0.0, 1.0)
}
