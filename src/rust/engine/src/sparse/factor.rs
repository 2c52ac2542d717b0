//! A factorised precision matrix H under constraints.
//!
//! With Z an orthonormal basis of the constraints' null space, the covariance is
//! Sigma = Z (Z'HZ)^-1 Z'.

use std::ops::Range;
use std::sync::Arc;

use super::eliminate::eliminate;
use super::invert::invert;
use super::solve::{solve, Source};
use super::Symbolic;
use crate::parallel::{long, run_jobs, take};
use crate::{Error, Monitor, Result};

/// A pivot below this share of what was subtracted from it is rounding error.
const LOST_PIVOT: f64 = 1e-14;

#[derive(Clone)]
pub struct Factor {
    symbolic: Arc<Symbolic>,
    values: Vec<f64>,
    /// The selected inverse, and the branches' boundary matrices while factorising.
    workspace: Vec<f64>,
    log_det: f64,
}

impl Factor {
    pub fn new(symbolic: Arc<Symbolic>) -> Self {
        Self { values: vec![0.0; symbolic.factor_len()], symbolic, workspace: Vec::new(), log_det: f64::NAN }
    }

    #[cfg(test)]
    pub fn symbolic(&self) -> &Symbolic {
        &self.symbolic
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.symbolic.size
    }

    /// Factorises H, given on the pattern. After an error the factor holds nothing of use.
    pub fn factorise(&mut self, matrix: &[f64], monitor: &Monitor) -> Result<()> {
        self.log_det = f64::NAN;
        if matrix.len() != self.symbolic.entries.len() {
            return Err(Error::Malformed("a matrix does not match its pattern".into()));
        }
        self.load(matrix)?;
        eliminate(&self.symbolic.layout, &mut self.values, &mut self.workspace, monitor)?;
        let parts = long::parts(self.symbolic.columns.len(), |part| self.checked_log_det(matrix, part));
        self.log_det = parts.sum::<Result<f64>>()? - self.symbolic.log_gram;
        Ok(())
    }

    fn load(&mut self, matrix: &[f64]) -> Result<()> {
        let (symbolic, values) = (&self.symbolic, self.values.as_mut_slice());
        let mut rest = &mut *values;
        let jobs = symbolic
            .pieces
            .iter()
            .map(|(positions, entries)| (positions.start, take(&mut rest, positions.len()), entries.clone()));
        run_jobs(symbolic.layout.is_parallel, jobs, |(start, own, entries)| {
            own.fill(0.0);
            for &(position, entry) in &symbolic.entries[entries] {
                own[position as usize - start] = matrix[entry as usize];
            }
            Ok(())
        })?;
        for &(position, value) in &symbolic.constants {
            values[position as usize] = value;
        }
        for penalty in &symbolic.penalties {
            let largest =
                penalty.diagonals.iter().map(|&entry| matrix[entry as usize].abs()).fold(0.0, f64::max);
            let scale = if largest > 0.0 { largest } else { 1.0 };
            penalty.entries.iter().for_each(|&(position, value)| values[position as usize] += scale * value);
        }
        Ok(())
    }

    /// Some columns' share of log|det K|, or their first bad pivot. Comparisons are such that NaN fails them.
    fn checked_log_det(&self, matrix: &[f64], part: Range<usize>) -> Result<f64> {
        let Symbolic { size, columns, multipliers, .. } = &*self.symbolic;
        let inverse_pivot = |column: u32| self.values[columns[column as usize].pivot as usize];
        let passed = multipliers.partition_point(|multiplier| (multiplier.column as usize) < part.start);
        let mut multipliers = multipliers[passed..].iter();
        // Logarithms are dear, so pivots are multiplied for as long as that is safe.
        let (mut log, mut product) = (0.0, 1.0_f64);
        for column in &columns[part] {
            let mut inverse = self.values[column.pivot as usize];
            let (mut node, mut scale) = (column.vertex as usize, matrix[column.diagonal as usize].abs());
            if let Some(multiplier) = (node >= *size).then(|| multipliers.next()).flatten() {
                let cancelled = |&(at, j): &(u32, u32)| self.values[at as usize].powi(2) / -inverse_pivot(j);
                scale = multiplier.under_multipliers.iter().map(cancelled).sum();
                (node, inverse) = (multiplier.node as usize, -inverse);
            }
            if !(inverse > 0.0 && inverse * scale < 1.0 / LOST_PIVOT) {
                return Err(Error::NotPositiveDefinite { node });
            }
            if (1e-280..1e280).contains(&(product * inverse)) {
                product *= inverse;
            } else {
                log += std::mem::replace(&mut product, 1.0).ln() + inverse.ln();
            }
        }
        Ok(-log - product.ln())
    }

    /// log|Z'HZ|.
    pub fn log_det(&self) -> f64 {
        self.log_det
    }

    /// rhs <- Sigma rhs.
    pub fn solve(&self, rhs: &mut [f64]) {
        self.solve_many(rhs, 1);
    }

    /// As `solve` for `count` vectors, stored as `rhs[node * count + k]`. Multiples of 32 are fastest.
    pub fn solve_many(&self, rhs: &mut [f64], count: usize) {
        solve(&self.symbolic, &self.values, Source::RightHandSide, rhs, count);
    }

    /// Turns standard normals, stored as in `solve_many`, into draws from N(0, Sigma).
    pub fn colour(&self, noise: &mut [f64], count: usize) {
        solve(&self.symbolic, &self.values, Source::Noise, noise, count);
    }

    /// Sigma on the pattern. The factor stays usable.
    pub fn selected_inverse(&mut self, monitor: &Monitor) -> Result<Vec<f64>> {
        if self.workspace.len() < self.values.len() {
            self.workspace = vec![0.0; self.values.len()];
        }
        invert(&self.symbolic.layout, &self.values, &mut self.workspace, monitor)?;
        let (positions, inverse) = (&self.symbolic.positions[..], &self.workspace[..]);
        Ok(long::tabulate(positions.len(), |entry| inverse[positions[entry] as usize]))
    }
}
