//! Small dense symmetric matrices.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{MatMut, MatRef, Par, Side};

use crate::vector::dot;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Symmetric {
    pub size: usize,
    values: Vec<f64>,
}

impl Symmetric {
    /// `entry` is asked for the lower triangle.
    pub fn from_fn(size: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut values = vec![0.0; size * size];
        for i in 0..size {
            for j in 0..=i {
                values[i * size + j] = entry(i, j);
                values[j * size + i] = values[i * size + j];
            }
        }
        Self { size, values }
    }

    pub fn diagonal(values: &[f64]) -> Self {
        Self::from_fn(values.len(), |i, j| if i == j { values[i] } else { 0.0 })
    }

    pub fn row(&self, i: usize) -> &[f64] {
        &self.values[i * self.size..][..self.size]
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.row(i)[j]
    }

    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        (0..self.size).map(|i| dot(self.row(i), x)).collect()
    }

    /// Adds `factor` x x'.
    pub fn add_outer(&mut self, factor: f64, x: &[f64]) {
        for (row, value) in self.values.chunks_exact_mut(self.size.max(1)).zip(x) {
            crate::vector::add_scaled(row, factor * value, x);
        }
    }

    /// The matrix scaled to a unit diagonal.
    pub fn correlation(&self) -> Self {
        Self::from_fn(self.size, |i, j| self.get(i, j) / (self.get(i, i) * self.get(j, j)).sqrt())
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.size, self.size)
    }

    /// The matrix with `f` applied to its eigenvalues.
    pub fn map_eigenvalues(&self, mut f: impl FnMut(f64) -> f64) -> Result<Self> {
        let mut result = Self::diagonal(&vec![0.0; self.size]);
        if self.size > 0 {
            let eigen = self.view().self_adjoint_eigen(Side::Lower).map_err(|_| failure())?;
            for k in 0..self.size {
                result.add_outer(f(eigen.S()[k]), &eigen.U().col(k).iter().copied().collect::<Vec<_>>());
            }
        }
        Ok(result)
    }

    /// Solves with a positive definite matrix.
    pub fn solve(&self, rhs: &[f64]) -> Result<Vec<f64>> {
        Ok(self.solve_with_log_det(rhs)?.0)
    }

    pub fn solve_with_log_det(&self, rhs: &[f64]) -> Result<(Vec<f64>, f64)> {
        solve_in_place(
            MatMut::from_column_major_slice_mut(&mut self.values.clone(), self.size, self.size),
            rhs,
        )
    }
}

/// The solution and the log-determinant for a positive definite lower triangle, which becomes its factor.
pub fn solve_in_place(mut lower: MatMut<f64>, rhs: &[f64]) -> Result<(Vec<f64>, f64)> {
    let (size, mut solution) = (lower.nrows(), rhs.to_vec());
    let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut memory);
    cholesky_in_place(lower.as_mut(), Default::default(), Par::Seq, stack, Default::default())
        .map_err(|_| failure())?;
    let column = MatMut::from_column_major_slice_mut(&mut solution, size, 1);
    llt::solve::solve_in_place(lower.as_ref(), column, Par::Seq, stack);
    Ok((solution, (0..size).map(|k| 2.0 * lower[(k, k)].ln()).sum()))
}

fn failure() -> Error {
    Error::Numerical("the hyperparameters' posterior has no usable curvature".into())
}
