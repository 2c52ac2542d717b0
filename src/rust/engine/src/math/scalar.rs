//! Numbers that may carry derivatives, so that a formula is written once.

use std::f64::consts::LN_2;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{elementary, LN_SQRT_TAU};

/// Stirling's series is accurate to rounding from here up.
const STIRLING_FROM: f64 = 10.0;

/// Arithmetic with a `P` on the right.
pub trait Arithmetic<P>:
    Add<P, Output = Self> + Sub<P, Output = Self> + Mul<P, Output = Self> + Div<P, Output = Self> + From<P>
{
}

impl<P, T> Arithmetic<P> for T where
    T: Add<P, Output = T> + Sub<P, Output = T> + Mul<P, Output = T> + Div<P, Output = T> + From<P>
{
}

/// A scalar that carries the derivatives of a `P` and perhaps more: a predictor beside a parameter.
pub trait Over<P>: Scalar + Arithmetic<P> {}

impl<P, T: Scalar + Arithmetic<P>> Over<P> for T {}

/// A real number with derivatives of total order at most 3. Plain numbers go on an operator's right.
pub trait Scalar: Copy + Send + Sync + Arithmetic<Self> + Arithmetic<f64> + Neg<Output = Self> {
    fn value(self) -> f64;

    /// f(self), given f and its first three derivatives at `self.value()`.
    fn chain(self, f: [f64; 4]) -> Self;

    #[inline(always)]
    fn constant(value: f64) -> Self {
        <Self as From<f64>>::from(value)
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        let r = 1.0 / self.value();
        (self * r).chain([r, -r, 2.0 * r, -6.0 * r])
    }

    fn powf(self, power: f64) -> Self {
        let f = self.value().powf(power);
        let second = f * power * (power - 1.0);
        (self / self.value()).chain([f, f * power, second, second * (power - 2.0)])
    }

    fn sqrt(self) -> Self {
        let f = self.value().sqrt();
        (self / self.value()).chain([f, 0.5 * f, -0.25 * f, 0.375 * f])
    }

    #[inline(always)]
    fn exp(self) -> Self {
        self.exp_less(0.0)
    }

    #[inline(always)]
    fn exp_m1(self) -> Self {
        self.exp_less(1.0)
    }

    /// eˣ − `less`, accurate for `less` of 0 and of 1.
    #[inline(always)]
    fn exp_less(self, less: f64) -> Self {
        let e = elementary::exp_less(self.value(), 0.0);
        self.chain([elementary::exp_less(self.value(), less), e, e, e])
    }

    /// Dividing by the value first, here and elsewhere, keeps powers of 1 / x from overflowing.
    #[inline(always)]
    fn ln(self) -> Self {
        (self * (1.0 / self.value())).chain([self.value().ln(), 1.0, -1.0, 2.0])
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        (self * (1.0 / (1.0 + self.value()))).chain([elementary::ln_1p(self.value()), 1.0, -1.0, 2.0])
    }

    /// ln(1 + eˣ)
    #[inline(always)]
    fn ln_1p_exp(self) -> Self {
        let x = self.value();
        let e = elementary::exp_less(-x.abs(), 0.0);
        let large = 1.0 / (1.0 + e);
        let (p, q) = if x > 0.0 { (large, e * large) } else { (e * large, large) };
        self.chain([x.max(0.0) + elementary::ln_1p(e), p, p * q, p * q * (q - p)])
    }

    /// ln(1 − eˣ), for x < 0.
    fn ln_1m_exp(self) -> Self {
        let x = self.value();
        let (e, rest) = (x.exp(), -x.exp_m1());
        let f = if x > -LN_2 { rest.ln() } else { (-e).ln_1p() };
        (self / rest).chain([f, -e, -e, -e * (1.0 + e)])
    }

    /// ln Γ(x), for x > 0.
    fn log_gamma(self) -> Self {
        let (mut x, mut product) = (self, Self::constant(1.0));
        if x.value() <= 0.0 {
            return Self::constant(f64::INFINITY);
        }
        while x.value() < STIRLING_FROM {
            (x, product) = (x + 1.0, product * x);
        }
        stirling(x) + stirling_series(x) - product.ln()
    }

    /// ln Γ(x) less Stirling's approximation: what is left once the large terms of a density cancel.
    fn stirling_error(self) -> Self {
        if self.value() < STIRLING_FROM {
            self.log_gamma() - stirling(self)
        } else {
            stirling_series(self)
        }
    }
}

fn stirling<T: Scalar>(x: T) -> T {
    (x - 0.5) * x.ln() - x + LN_SQRT_TAU
}

/// Σ B₂ₖ / (2k (2k − 1) x²ᵏ⁻¹), differentiated term by term.
fn stirling_series<T: Scalar>(x: T) -> T {
    const SERIES: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360_360.0,
        1.0 / 156.0,
    ];
    let r = 1.0 / x.value();
    let (mut f, mut power, mut order) = ([0.0; 4], r, 1.0);
    for coefficient in SERIES {
        let mut term = coefficient * power;
        for (k, sum) in f.iter_mut().enumerate() {
            *sum += term;
            term *= -(order + k as f64) * r;
        }
        (power, order) = (power * r * r, order + 2.0);
    }
    x.chain(f)
}

impl Scalar for f64 {
    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn chain(self, f: [f64; 4]) -> f64 {
        f[0]
    }
}
