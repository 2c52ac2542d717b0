//! Numbers that may carry derivatives, so that a formula is written once.

use std::f64::consts::LN_2;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{elementary, stirling};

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
        (self * (1.0 / self.value())).chain([elementary::ln_more(self.value(), 0.0), 1.0, -1.0, 2.0])
    }

    #[inline(always)]
    fn ln_1p(self) -> Self {
        (self * (1.0 / (1.0 + self.value()))).chain([elementary::ln_more(self.value(), 1.0), 1.0, -1.0, 2.0])
    }

    /// ln(1 + eˣ)
    #[inline(always)]
    fn ln_1p_exp(self) -> Self {
        let x = self.value();
        let (e, p, q) = logistic(x);
        self.chain([x.max(0.0) + elementary::ln_more(e, 1.0), p, p * q, p * q * (q - p)])
    }

    /// 1 / (1 + e⁻ˣ) and its complement.
    #[inline(always)]
    fn logistic(self) -> [Self; 2] {
        let (_, p, q) = logistic(self.value());
        let slopes = [p * q, p * q * (q - p), p * q * (1.0 - 6.0 * p * q)];
        [
            self.chain([p, slopes[0], slopes[1], slopes[2]]),
            self.chain([q, -slopes[0], -slopes[1], -slopes[2]]),
        ]
    }

    /// ln(1 − eˣ), for x < 0.
    #[inline(always)]
    fn ln_1m_exp(self) -> Self {
        let x = self.value();
        let (e, rest) = (elementary::exp_less(x, 0.0), -elementary::exp_less(x, 1.0));
        let (part, more) = if x > -LN_2 { (rest, 0.0) } else { (-e, 1.0) };
        (self * (1.0 / rest)).chain([elementary::ln_more(part, more), -e, -e, -e * (1.0 + e)])
    }

    /// ln Γ(x), for x > 0.
    #[inline(always)]
    fn log_gamma(self) -> Self {
        stirling::log_gamma(self)
    }

    /// ln Γ(x) less Stirling's approximation: what is left once the large terms of a density cancel.
    fn stirling_error(self) -> Self {
        stirling::error(self)
    }
}

/// exp(−|x|), the logistic function and its complement.
#[inline(always)]
fn logistic(x: f64) -> (f64, f64, f64) {
    let e = elementary::exp_less(-x.abs(), 0.0);
    let large = 1.0 / (1.0 + e);
    if x > 0.0 {
        (e, large, e * large)
    } else {
        (e, e * large, large)
    }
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
