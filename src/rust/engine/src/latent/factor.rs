//! One factor of a component: Σₖ cₖ(θ) Mₖ and its log-determinant.

use super::determinant::Determinant;
use super::kinds::{self, Kind};
use super::Entry;
use crate::math::{Dual, Scalar};
use crate::sparse::{SparseRows, Subspace};
use crate::{Error, Monitor, Result, Value};

/// The lower triangles of `count` symmetric matrices.
pub struct Matrices {
    pub size: usize,
    pub count: usize,
    pub entries: Vec<Entry>,
}

impl Matrices {
    /// From the list `matrices`. One with the field `part` stands for `parts` matrices, and says for each
    /// entry which of them it is in.
    pub fn read(task: &Value) -> Result<Self> {
        let mut all = Self { size: 0, count: 0, entries: Vec::new() };
        for matrix in task.items("matrices")? {
            let size = matrix.numbers_of_len("dim", 2)?[0] as usize;
            let parts = if matrix.has("part") { matrix.count("parts")? } else { 1 };
            let (i, j, x) = (matrix.indices("i", size)?, matrix.indices("j", size)?, matrix.numbers("x")?);
            let part = matrix.indices("part", parts)?;
            let is_lower = i.len() == x.len() && j.len() == x.len() && i.iter().zip(&j).all(|(i, j)| i >= j);
            if !is_lower || (all.count > 0 && size != all.size) {
                return Err(Error::Malformed("`matrices` must be lower triangles of one size".into()));
            }
            all.entries.extend((0..x.len()).map(|e| Entry {
                row: i[e],
                column: j[e],
                coefficient: all.count as u32 + part.get(e).unwrap_or(&0),
                value: x[e],
            }));
            (all.size, all.count) = (size, all.count + parts);
        }
        Ok(all)
    }
}

/// From the optional fields `constraints` and `null`.
pub fn read_subspace(task: &Value, size: usize) -> Result<Subspace> {
    let rows = |name| {
        let rows = if task.has(name) { SparseRows::read(task.get(name))? } else { SparseRows::empty(size) };
        if rows.columns != size {
            return Err(Error::Malformed(format!("`{name}` must have {size} columns")));
        }
        Ok(rows)
    };
    Ok(Subspace { constraints: rows("constraints")?, prior_null: rows("null")? })
}

/// The part of a log-determinant that needs a factorisation.
enum Numeric {
    None,
    /// Of the factor itself, in place of its kind's closed form.
    Whole(Determinant),
    /// This multiple of the log-determinant of other matrices, beside the closed form.
    Inner(f64, Determinant),
}

pub struct KroneckerFactor {
    pub rank: usize,
    pub hypers: Vec<usize>,
    kind: Kind,
    count: usize,
    constant: f64,
    numeric: Numeric,
}

pub struct FactorState {
    pub coefficients: Vec<f64>,
    pub log_det: f64,
    /// For each of the factor's hyperparameters, the slopes of both.
    pub slopes: Vec<(Vec<f64>, f64)>,
}

impl KroneckerFactor {
    pub fn read(
        task: &Value,
        matrices: &Matrices,
        hyper_count: usize,
        max_bytes: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (whole, inner) = (task.get("whole"), task.get("inner"));
        let numeric = if task.has("whole") {
            Numeric::Whole(Determinant::new(matrices, whole, max_bytes)?)
        } else if task.has("inner") {
            let determinant = Determinant::new(&Matrices::read(inner)?, inner, max_bytes)?;
            Numeric::Inner(inner.number("power")?, determinant)
        } else {
            Numeric::None
        };
        let mut factor = Self {
            rank: task.count("rank")?,
            hypers: task.indices("hypers", hyper_count)?.into_iter().map(|hyper| hyper as usize).collect(),
            kind: kinds::read(task)?,
            count: matrices.count,
            constant: task.number("log_det")?,
            numeric,
        };
        if factor.hypers.is_empty() && matches!(factor.numeric, Numeric::Whole(_)) {
            (factor.constant, factor.numeric) = (factor.at(&[], monitor)?.log_det, Numeric::None);
        }
        Ok(factor)
    }

    pub fn analyse(&self, monitor: &Monitor) -> Result<()> {
        match &self.numeric {
            Numeric::None => Ok(()),
            Numeric::Whole(determinant) | Numeric::Inner(_, determinant) => {
                determinant.analyse(monitor).map(drop)
            }
        }
    }

    pub fn at(&self, hypers: &[f64], monitor: &Monitor) -> Result<FactorState> {
        let own: Vec<f64> = self.hypers.iter().map(|&hyper| hypers[hyper]).collect();
        let directions = 0..own.len().max(1);
        let mut forms = directions.map(|k| (self.kind)(&Dual::seed(&own, k))).collect::<Result<Vec<_>>>()?;
        if forms.iter().any(|form| form.coefficients.len() != self.count) {
            return Err(Error::Malformed(format!("a factor needs {} coefficients", self.count)));
        }
        let values = |duals: &[Dual]| duals.iter().map(|dual| dual.value()).collect::<Vec<_>>();
        let mut constant = self.constant;
        match &self.numeric {
            Numeric::None => {}
            Numeric::Whole(determinant) => {
                let tangent = determinant.tangent(&values(&forms[0].coefficients), monitor)?;
                forms.iter_mut().for_each(|form| form.log_det = tangent.along(&form.coefficients));
                constant = 0.0;
            }
            Numeric::Inner(power, determinant) => {
                let tangent = determinant.tangent(&values(&forms[0].inner), monitor)?;
                forms
                    .iter_mut()
                    .for_each(|form| form.log_det = form.log_det + tangent.along(&form.inner) * *power);
            }
        }
        let slopes = forms.iter().take(own.len());
        Ok(FactorState {
            coefficients: values(&forms[0].coefficients),
            log_det: constant + forms[0].log_det.value(),
            slopes: slopes
                .map(|f| (f.coefficients.iter().map(|c| c.slope()).collect(), f.log_det.slope()))
                .collect(),
        })
    }
}
