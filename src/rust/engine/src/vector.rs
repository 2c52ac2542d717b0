//! Arithmetic on slices.

use crate::math::Scalar;

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `y += factor * x`
#[inline]
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

/// `y + factor * x`
pub fn moved(y: &[f64], factor: f64, x: &[f64]) -> Vec<f64> {
    y.iter().zip(x).map(|(y, x)| y + factor * x).collect()
}

#[inline]
pub fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The largest absolute value; infinite if any is NaN, so that a test on it fails.
pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    // Without their signs, floats order as their bits do, with NaN last.
    let bits = values.into_iter().map(|value| value.abs().to_bits()).fold(0, u64::max);
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}

/// Runs `work`, which must be `#[inline(always)]`, on the processor's widest instructions.
#[inline(always)]
pub fn widely<T>(work: impl FnMut() -> T) -> T {
    /// pulp would call a closure through a shim that is not always inlined, and so lacks those instructions.
    struct Work<F>(F);

    impl<T, F: FnMut() -> T> pulp::WithSimd for Work<F> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) -> T {
            self.0()
        }
    }

    pulp::Arch::new().dispatch(Work(work))
}

/// A pass of its own, so that it runs on the processor's widest instructions.
pub fn exponentiate(values: &mut [f64]) {
    widely(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = Scalar::exp(*value)),
    );
}

/// Zero, and then each partial sum.
pub fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |sum: &mut f64, value: f64| {
        *sum += value;
        Some(*sum)
    };
    std::iter::once(0.0).chain(values.scan(0.0, add)).collect()
}

/// Turns logarithms into weights that sum to one, and returns the logarithm of their former sum.
pub fn normalise_logs(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    values.iter_mut().for_each(|value| *value -= top);
    exponentiate(values);
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

/// The mean, variance and third central moment of `values` under `weights` that sum to one.
#[inline]
pub fn cumulants(values: impl Iterator<Item = f64> + Clone, weights: &[f64]) -> [f64; 3] {
    let mean: f64 = values.clone().zip(weights).map(|(value, weight)| weight * value).sum();
    values.zip(weights).fold([mean, 0.0, 0.0], |[_, second, third], (value, weight)| {
        let square = weight * (value - mean) * (value - mean);
        [mean, second + square, third + square * (value - mean)]
    })
}
