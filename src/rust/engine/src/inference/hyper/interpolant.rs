//! A Gaussian process through some values and gradients.
//!
//! Its kernel is (1 + distance^2 / length^2)^(-1/2), which is less touchy about its length than a Gaussian.

use faer::Mat;

use super::symmetric::solve_in_place;
use crate::parallel::map_each;
use crate::vector::{dot, widely};
use crate::Result;

/// The most equations; later data beyond it give no gradient.
const MAX_EQUATIONS: usize = 1200;
/// The kernel's squared lengths, for each dimension, and its variances. The likeliest pair is taken.
const KERNELS: [(f64, f64); 3] = [(12.0, 30.0), (4.0, 10.0), (1.0, 10.0)];

/// Data that are evaluated at once.
const LANES: usize = 8;

pub struct Datum {
    pub at: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The sds of the errors in the value and in each slope.
    pub noise: [f64; 2],
}

pub struct Interpolant {
    /// For each group of data: the coefficients of their values, then for each axis their
    /// coordinates and the coefficients of their gradients.
    groups: Vec<[f64; LANES]>,
    inverse_square_length: f64,
    kernel: usize,
}

impl Interpolant {
    /// Over `size` dimensions. More data seldom move an `earlier` one's kernel by over a step.
    pub fn new(size: usize, data: &[Datum], earlier: Option<&Self>) -> Result<Self> {
        let data = &data[..data.len().min(MAX_EQUATIONS)];
        let with_gradient = (MAX_EQUATIONS - data.len()) / size;
        // Where each datum's equations start: that of its value, then perhaps those of its gradient.
        let starts: Vec<usize> = (0..=data.len()).map(|k| k + size * k.min(with_gradient)).collect();
        let equations = |k: usize| starts[k]..starts[k + 1];
        let observed: Vec<f64> = (data.iter().enumerate())
            .flat_map(|(k, datum)| [&datum.value].into_iter().chain(&datum.gradient).take(equations(k).len()))
            .copied()
            .collect();

        let fit = |&kernel: &usize| {
            let (square_length, variance) = KERNELS[kernel];
            let scale = 1.0 / (square_length * size as f64);
            let (solution, log_det) =
                solve_in_place(gram(data, &starts, scale, variance).as_mut(), &observed)?;
            let coefficients: Vec<f64> = solution.iter().map(|value| variance * value).collect();
            Ok((dot(&solution, &observed) + log_det, kernel, scale, coefficients))
        };
        let is_near = |kernel: &usize| earlier.is_none_or(|earlier| earlier.kernel.abs_diff(*kernel) <= 1);
        let kernels: Vec<usize> = (0..KERNELS.len()).filter(is_near).collect();
        let (_, kernel, inverse_square_length, coefficients) =
            map_each(&kernels, fit)?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();

        let mut groups = vec![[0.0; LANES]; data.len().div_ceil(LANES) * (2 * size + 1)];
        for (k, datum) in data.iter().enumerate() {
            let group = &mut groups[k / LANES * (2 * size + 1)..];
            let (own, lane) = (&coefficients[equations(k)], k % LANES);
            own.iter().enumerate().for_each(|(part, &value)| group[2 * part][lane] = value);
            datum.at.iter().enumerate().for_each(|(axis, &x)| group[2 * axis + 1][lane] = x);
        }
        Ok(Self { groups, inverse_square_length, kernel })
    }

    pub fn at(&self, x: &[f64]) -> f64 {
        widely(
            #[inline(always)]
            || self.sum_kernels(x),
        )
    }

    #[inline(always)]
    fn sum_kernels(&self, x: &[f64]) -> f64 {
        let Self { groups, inverse_square_length: scale, .. } = self;
        let mut sums = [0.0; LANES];
        for group in groups.chunks_exact(2 * x.len() + 1) {
            let (mut distances, mut along) = ([0.0; LANES], [0.0; LANES]);
            for (x, pair) in x.iter().zip(group[1..].chunks_exact(2)) {
                for lane in 0..LANES {
                    distances[lane] += (x - pair[0][lane]) * (x - pair[0][lane]);
                    along[lane] += (x - pair[0][lane]) * pair[1][lane];
                }
            }
            for lane in 0..LANES {
                let square = 1.0 / (1.0 + scale * distances[lane]);
                sums[lane] += square.sqrt() * (group[0][lane] + scale * square * along[lane]);
            }
        }
        sums.iter().sum()
    }
}

/// The lower triangle of the equations' covariance.
fn gram(data: &[Datum], starts: &[usize], scale: f64, variance: f64) -> Mat<f64> {
    let (mut gram, mut apart) = (Mat::zeros(starts[data.len()], starts[data.len()]), Vec::new());
    for (b, second) in data.iter().enumerate() {
        for (a, first) in data.iter().enumerate().skip(b) {
            apart.clear();
            apart.extend(first.at.iter().zip(&second.at).map(|(a, b)| a - b));
            let square = 1.0 / (1.0 + scale * dot(&apart, &apart));
            let kernel = variance * square.sqrt();
            let slope = scale * square * kernel;
            // The second's value, and then its slope along each axis.
            for (j, column) in (starts[b]..starts[b + 1]).enumerate() {
                let (with_value, with_slopes) = match j {
                    0 => (kernel, -slope),
                    _ => (slope * apart[j - 1], -3.0 * scale * square * slope * apart[j - 1]),
                };
                let block = &mut gram.col_as_slice_mut(column)[starts[a]..starts[a + 1]];
                block[0] = with_value;
                block[1..].iter_mut().zip(&apart).for_each(|(entry, apart)| *entry = with_slopes * apart);
                if let Some(entry) = block.get_mut(j) {
                    *entry += f64::from(j > 0) * slope + f64::from(a == b) * first.noise[j.min(1)].powi(2);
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
        // The second count passes `MAX_EQUATIONS`.
        for (count, tolerance) in [(60, 5e-3), (600, 1e-3)] {
            let datum =
                |at: Vec<f64>| Datum { value: value(&at), gradient: gradient(&at), noise: [1e-3; 2], at };
            let data: Vec<Datum> = normal_points(3, count).into_iter().map(datum).collect();
            let interpolant = Interpolant::new(3, &data, None).unwrap();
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
