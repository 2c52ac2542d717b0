//! A Gaussian process through some values and gradients.
//!
//! Its kernel is the product over the axes of 1 - local + local / (1 + distance^2 / length^2).

use faer::Mat;

use super::symmetric::solve_in_place;
use crate::vector::{dot, widely};
use crate::Result;

/// The most equations; later data beyond it give no gradient.
const MAX_EQUATIONS: usize = 1200;

/// Data that are evaluated at once.
const LANES: usize = 8;

pub struct Datum {
    pub at: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The sds of the errors in the value and in each slope.
    pub noise: [f64; 2],
}

#[derive(Clone, Copy)]
pub struct Kernel {
    /// For each dimension.
    pub square_length: f64,
    pub variance: f64,
    /// Below 1 it favours sums of functions of few coordinates, as a log likelihood of several terms nearly is.
    pub local: f64,
}

pub struct Interpolant {
    /// For each group of data: the coefficients of their values, then for each axis their
    /// coordinates and the coefficients of their gradients.
    groups: Vec<[f64; LANES]>,
    inverse_square_length: f64,
    local: f64,
    /// Of the data under this kernel.
    pub deviance: f64,
    /// Their mean square in the kernel's standard coordinates. It is well above 1 if they are rougher than it allows.
    pub misfit: f64,
}

impl Interpolant {
    /// Over `size` dimensions.
    pub fn new(
        size: usize,
        data: &[Datum],
        Kernel { square_length, variance, local }: Kernel,
    ) -> Result<Self> {
        let data = &data[..data.len().min(MAX_EQUATIONS)];
        let with_gradient = (MAX_EQUATIONS - data.len()) / size;
        // Where each datum's equations start: that of its value, then perhaps those of its gradient.
        let starts: Vec<usize> = (0..=data.len()).map(|k| k + size * k.min(with_gradient)).collect();
        let equations = |k: usize| starts[k]..starts[k + 1];
        let observed: Vec<f64> = (data.iter().enumerate())
            .flat_map(|(k, datum)| [&datum.value].into_iter().chain(&datum.gradient).take(equations(k).len()))
            .copied()
            .collect();
        let scale = 1.0 / (square_length * size as f64);
        let (solution, log_det) =
            solve_in_place(gram(data, &starts, scale, variance, local).as_mut(), &observed)?;
        let squares = dot(&solution, &observed);

        let mut groups = vec![[0.0; LANES]; data.len().div_ceil(LANES) * (2 * size + 1)];
        for (k, datum) in data.iter().enumerate() {
            let (group, lane) = (&mut groups[k / LANES * (2 * size + 1)..], k % LANES);
            for (part, value) in solution[equations(k)].iter().enumerate() {
                group[2 * part][lane] = variance * value * if part == 0 { 1.0 } else { 2.0 * local * scale };
            }
            datum.at.iter().enumerate().for_each(|(axis, &x)| group[2 * axis + 1][lane] = x);
        }
        let misfit = squares / observed.len() as f64;
        Ok(Self { groups, inverse_square_length: scale, local, deviance: squares + log_det, misfit })
    }

    pub fn at(&self, x: &[f64]) -> f64 {
        widely(
            #[inline(always)]
            || self.sum_kernels(x),
        )
    }

    /// An axis's factor is v / u, and the slope of its logarithm is in proportion to distance / (u v). The sum over
    /// the axes is kept as a fraction, so that a datum takes one division.
    #[inline(always)]
    fn sum_kernels(&self, x: &[f64]) -> f64 {
        let Self { groups, inverse_square_length: scale, local, .. } = self;
        let mut sums = [0.0; LANES];
        for group in groups.chunks_exact(2 * x.len() + 1) {
            let (mut above, mut below, mut product) = (group[0], [1.0; LANES], [1.0; LANES]);
            for (x, pair) in x.iter().zip(group[1..].chunks_exact(2)) {
                for lane in 0..LANES {
                    let distance = x - pair[0][lane];
                    let u = 1.0 + scale * (distance * distance);
                    let uv = u * (local + (1.0 - local) * u);
                    above[lane] = above[lane] * uv + pair[1][lane] * distance * below[lane];
                    (below[lane], product[lane]) = (below[lane] * uv, product[lane] * u);
                }
            }
            for lane in 0..LANES {
                sums[lane] += above[lane] / (product[lane] * product[lane]);
            }
        }
        sums.iter().sum()
    }
}

/// The lower triangle of the equations' covariance.
fn gram(data: &[Datum], starts: &[usize], scale: f64, variance: f64, local: f64) -> Mat<f64> {
    let mut gram = Mat::zeros(starts[data.len()], starts[data.len()]);
    // The first two derivatives of each axis's factor, negated and over the factor.
    let (mut falls, mut bends) = (Vec::new(), Vec::new());
    for (b, second) in data.iter().enumerate() {
        for (a, first) in data.iter().enumerate().skip(b) {
            let mut kernel = variance;
            falls.clear();
            bends.clear();
            for distance in first.at.iter().zip(&second.at).map(|(a, b)| a - b) {
                let near = 1.0 / (1.0 + scale * distance * distance);
                let rate = 2.0 * local * scale * near * near / (1.0 - local + local * near);
                kernel *= 1.0 - local + local * near;
                falls.push(rate * distance);
                bends.push(rate * (4.0 * near - 3.0));
            }
            // The second's value, and then its slope along each axis.
            for (j, column) in (starts[b]..starts[b + 1]).enumerate() {
                let with_value = if j == 0 { kernel } else { kernel * falls[j - 1] };
                let block = &mut gram.col_as_slice_mut(column)[starts[a]..starts[a + 1]];
                block[0] = with_value;
                block[1..].iter_mut().zip(&falls).for_each(|(entry, fall)| *entry = -with_value * fall);
                if let Some(entry) = block.get_mut(j) {
                    let noise = f64::from(a == b) * first.noise[j.min(1)].powi(2);
                    *entry = noise + if j == 0 { kernel } else { kernel * bends[j - 1] };
                }
            }
        }
    }
    gram
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inference::quasi_random::normal_points;

    #[test]
    fn values_and_gradients_give_a_smooth_function_between_them() {
        let value = |x: &[f64]| x[0] * (0.5 * x[1]).sin() + 0.1 * x[2] * x[2] * x[0];
        let gradient = |x: &[f64]| {
            vec![(0.5 * x[1]).sin() + 0.1 * x[2] * x[2], 0.5 * x[0] * (0.5 * x[1]).cos(), 0.2 * x[2] * x[0]]
        };
        // The last count passes `MAX_EQUATIONS`.
        for (count, local, tolerance) in [(60, 1.0, 5e-3), (60, 0.5, 5e-3), (600, 0.5, 1e-3)] {
            let datum =
                |at: Vec<f64>| Datum { value: value(&at), gradient: gradient(&at), noise: [1e-3; 2], at };
            let data: Vec<Datum> = normal_points(3, count).into_iter().map(datum).collect();
            let interpolant =
                Interpolant::new(3, &data, Kernel { square_length: 12.0, variance: 30.0, local }).unwrap();
            for x in [[0.3, -0.9, 0.5], [-1.1, 0.7, 0.2], [0.8, 1.2, -1.0]] {
                assert!(
                    (interpolant.at(&x) - value(&x)).abs() < tolerance,
                    "{} at {x:?}",
                    interpolant.at(&x)
                );
            }
        }
    }
}
