//! Forward-mode differentiation in one direction.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Scalar;

/// A value and its first `N` − 1 derivatives, for `N` from 2 to 4. `Taylor<Dual, 3>` has mixed ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Taylor<T, const N: usize>(pub [T; N]);

/// A value and its slope.
pub type Dual = Taylor<f64, 2>;

impl Dual {
    pub fn new(value: f64, slope: f64) -> Self {
        Self([value, slope])
    }

    pub fn slope(self) -> f64 {
        self.0[1]
    }

    /// `values`, to be differentiated with respect to the one at `direction`.
    pub fn seed(values: &[f64], direction: usize) -> Vec<Self> {
        values.iter().enumerate().map(|(k, &value)| Self::new(value, f64::from(k == direction))).collect()
    }
}

/// The derivatives of each order, written out so that nothing is left to inline.
macro_rules! by_order {
    ($k:ident => $each:expr) => {
        by_order!($k => $each, $each, $each, $each)
    };
    ($k:ident => $value:expr, $first:expr, $second:expr, $third:expr) => {{
        let $k = 0;
        let mut result = [$value; N];
        let $k = $k + 1;
        result[$k] = $first;
        let $k = $k + 1;
        if $k < N {
            result[$k] = $second;
        }
        let $k = $k + 1;
        if $k < N {
            result[$k] = $third;
        }
        Taylor(result)
    }};
}

impl<T: Scalar, const N: usize> Taylor<T, N> {
    /// The variable of differentiation, at `value`.
    #[inline(always)]
    pub fn variable(value: f64) -> Self {
        by_order!(k => T::constant(value), T::constant(1.0), T::constant(0.0), T::constant(0.0))
    }
}

impl<T: Scalar, const N: usize> Scalar for Taylor<T, N> {
    #[inline(always)]
    fn value(self) -> f64 {
        self.0[0].value()
    }

    /// Faà di Bruno's formula.
    #[inline(always)]
    fn chain(self, [f0, f1, f2, f3]: [f64; 4]) -> Self {
        let x = self.0;
        let first = x[0].chain([f1, f2, f3, f64::NAN]);
        let second = x[0].chain([f2, f3, f64::NAN, f64::NAN]);
        by_order!(k =>
            x[k].chain([f0, f1, f2, f3]),
            first * x[k],
            first * x[k] + second * x[1] * x[1],
            first * x[k] + (second * x[k - 1] * 3.0 + x[1] * f3 * x[1]) * x[1]
        )
    }
}

macro_rules! operator {
    ([$($generics:tt)*] $name:ident::$method:ident($a:ident: $left:ty, $b:ident: $right:ty) $body:expr) => {
        impl<$($generics)* const N: usize> $name<$right> for $left {
            type Output = Self;

            #[inline(always)]
            #[allow(clippy::suspicious_arithmetic_impl)]
            fn $method(self, $b: $right) -> Self {
                let $a = self.0;
                $body
            }
        }
    };
}

operator!([T: Scalar,] Add::add(a: Taylor<T, N>, b: Self) by_order!(k => a[k] + b.0[k]));
operator!([T: Scalar,] Sub::sub(a: Taylor<T, N>, b: Self) by_order!(k => a[k] - b.0[k]));
operator!([T: Scalar,] Div::div(a: Taylor<T, N>, b: Self) Taylor(a) * b.recip());
operator!([T: Scalar,] Mul::mul(a: Taylor<T, N>, b: Self) {
    let b = b.0;
    by_order!(k =>
        a[k] * b[k],
        a[k] * b[0] + a[0] * b[k],
        a[k] * b[0] + a[1] * b[1] * 2.0 + a[0] * b[k],
        a[k] * b[0] + (a[k - 1] * b[1] + a[1] * b[k - 1]) * 3.0 + a[0] * b[k]
    )
});

/// Arithmetic with a type that is constant in the direction of differentiation.
macro_rules! with_constant {
    ([$($generics:tt)*] $inner:ty, $constant:ty) => {
        operator!([$($generics)*] Add::add(a: Taylor<$inner, N>, b: $constant) by_order!(k => a[k] + b, a[k], a[k], a[k]));
        operator!([$($generics)*] Sub::sub(a: Taylor<$inner, N>, b: $constant) by_order!(k => a[k] - b, a[k], a[k], a[k]));
        operator!([$($generics)*] Mul::mul(a: Taylor<$inner, N>, b: $constant) by_order!(k => a[k] * b));
        operator!([$($generics)*] Div::div(a: Taylor<$inner, N>, b: $constant) by_order!(k => a[k] / b));

        impl<$($generics)* const N: usize> From<$constant> for Taylor<$inner, N> {
            #[inline(always)]
            fn from(value: $constant) -> Self {
                Self([<$inner>::constant(0.0); N]) + value
            }
        }
    };
}

with_constant!([T: Scalar,] T, f64);
with_constant!([] Dual, Dual);

impl<T: Scalar, const N: usize> Neg for Taylor<T, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        by_order!(k => -self.0[k])
    }
}
