//! Tweedie with mean μ = exp(η) and variance dispersion μᵖ. Parameters: the power 1 < p < 2, dispersion.
//!
//! It is the sum of j gamma amounts with shape α = (2 − p) / (p − 1), where j is Poisson with the mean
//! λ(μ) = μ²⁻ᵖ / ((2 − p) dispersion). The series over j is needed at μ = y only, for the normaliser.

use std::sync::OnceLock;

use rand_chacha::ChaCha8Rng;

use super::family::{draw, Family};
use super::poisson::draw_poisson;
use crate::math::incomplete::{self, half_deviance};
use crate::math::{Over, Scalar, LN_SQRT_TAU};

pub struct Tweedie;

/// The row of a zero.
const ZERO: f64 = f64::NEG_INFINITY;

pub struct Constants<P> {
    /// 2 − p
    exponent: P,
    alpha: P,
    /// λ(1)
    rate: P,
    /// The first terms of the series at λ = 1, once they are asked for.
    terms: [OnceLock<P>; 64],
}

impl<P: Scalar> Constants<P> {
    #[inline(always)]
    fn lambda<T: Over<P>>(&self, ln_mean: T) -> T {
        (ln_mean * self.exponent).exp() * self.rate
    }

    /// The logarithm of Poisson(j; λ) gamma(y; j α), each factor in its saddlepoint form, less terms free of j.
    fn term(&self, j: f64, lambda: P) -> P {
        -(self.alpha + 1.0) * half_deviance(j, lambda)
            - (self.alpha * j).stirling_error()
            - j.stirling_error()
    }

    /// The spacing of the terms to sum. A peak that spans many terms is smooth, so a few give its area.
    fn stride(&self, lambda: f64) -> f64 {
        (0.6 * (lambda / (1.0 + self.alpha.value())).sqrt()).floor().max(1.0)
    }
}

/// Visits j ≥ 1 outwards from `centre` on both sides, until the log weights that `visit` returns are
/// negligible. They must be concave in j.
fn visit_series(centre: f64, stride: f64, mut visit: impl FnMut(f64) -> f64) {
    let centre = centre.round().max(1.0);
    let mut largest = visit(centre);
    for step in [stride, -stride] {
        for j in (1..10_000).map(|k| centre + step * f64::from(k)).take_while(|&j| j >= 1.0) {
            let ln_weight = visit(j);
            largest = largest.max(ln_weight);
            if ln_weight.is_nan() || ln_weight < largest - 36.0 {
                break;
            }
        }
    }
}

impl Family for Tweedie {
    /// ln y
    type Row = f64;
    type Constants<P: Scalar> = Constants<P>;
    const VECTORISES: bool = true;

    fn parameters(&self) -> usize {
        2
    }

    fn row(&self, columns: &[f64]) -> f64 {
        columns[0].ln()
    }

    fn constants<P: Scalar>(&self, parameters: &[P]) -> Constants<P> {
        let (power, dispersion) = (parameters[0], parameters[1]);
        let exponent = -power + 2.0;
        let (alpha, rate) = (exponent / (power - 1.0), (exponent * dispersion).recip());
        Constants { exponent, alpha, rate, terms: [const { OnceLock::new() }; 64] }
    }

    #[inline(always)]
    fn start(&self, ln_y: f64) -> f64 {
        if ln_y > ZERO {
            ln_y
        } else {
            0.0
        }
    }

    #[inline(always)]
    fn kernel<P: Scalar, T: Over<P>>(&self, at: &Constants<P>, ln_y: f64, eta: T) -> T {
        let centre = self.start(ln_y);
        let d = eta - centre;
        let own = (d * at.exponent).exp_less(f64::from(ln_y > ZERO));
        let amounts = (d * (at.exponent - 1.0)).exp_m1() * at.alpha;
        -(own + if ln_y > ZERO { amounts } else { T::constant(0.0) }) * at.lambda(P::constant(centre))
    }

    fn normaliser<P: Scalar>(&self, at: &Constants<P>, ln_y: f64) -> P {
        if ln_y == ZERO {
            return P::constant(0.0);
        }
        let lambda = at.lambda(P::constant(ln_y));
        let stride = at.stride(lambda.value());
        let (growth, fall) = (lambda.ln() * (at.alpha + 1.0), (lambda - 1.0) * (at.alpha + 1.0));
        let (mut sum, mut largest) = (P::constant(0.0), f64::NEG_INFINITY);
        visit_series(lambda.value(), stride, |j| {
            let term = match at.terms.get(j as usize) {
                Some(known) => *known.get_or_init(|| at.term(j, P::constant(1.0))) + growth * j - fall,
                None => at.term(j, lambda),
            };
            if term.value() > largest {
                (sum, largest) = (sum * (largest - term.value()).exp(), term.value());
            }
            sum = sum + (term - largest).exp();
            term.value()
        });
        (sum * at.alpha.sqrt() * stride).ln() + (largest - ln_y - 2.0 * LN_SQRT_TAU)
    }

    fn cdf(&self, at: &Constants<f64>, ln_y: f64, eta: f64) -> [f64; 2] {
        let lambda = at.lambda(eta).clamp(1e-300, 1e300);
        let mut sum = (-lambda).exp();
        if ln_y == ZERO {
            return [0.0, sum];
        }
        let (stride, amount) = (at.stride(lambda), (ln_y - eta).exp() * lambda * at.alpha);
        let mut total = sum;
        visit_series(lambda, stride, |j| {
            let ln_weight =
                -half_deviance(j, lambda) - j.stirling_error() + (stride / j.sqrt()).ln() - LN_SQRT_TAU;
            sum += ln_weight.exp() * incomplete::gamma(j * at.alpha, amount);
            total += ln_weight.exp();
            ln_weight
        });
        [sum / total; 2]
    }

    fn mean(&self, _: &Constants<f64>, _: f64, eta: f64) -> f64 {
        eta.exp()
    }

    fn sample(&self, at: &Constants<f64>, _: f64, eta: f64, rng: &mut ChaCha8Rng) -> f64 {
        let lambda = at.lambda(eta);
        match draw_poisson(lambda, rng) {
            0.0 => 0.0,
            j => draw(rand_distr::Gamma::new(j * at.alpha, eta.exp() / (lambda * at.alpha)), rng),
        }
    }

    fn is_log_concave(&self) -> bool {
        true
    }
}
