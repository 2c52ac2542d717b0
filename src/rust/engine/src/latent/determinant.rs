//! log|Σₖ cₖ Mₖ| under constraints, by a sparse factorisation whose analysis is done once.

use std::sync::{Arc, Mutex, OnceLock};

use super::factor::{read_subspace, Matrices};
use crate::math::Dual;
use crate::parallel::map_heavy;
use crate::sparse::{Factor, Pattern, Subspace, Symbolic};
use crate::{Error, Monitor, Result, Value};

pub struct Determinant {
    pattern: Pattern,
    subspace: Subspace,
    max_bytes: usize,
    symbolic: OnceLock<Arc<Symbolic>>,
    count: usize,
    /// (position in the pattern, coefficient, value, 1 on the diagonal and 2 off it)
    entries: Vec<(usize, usize, f64, f64)>,
    /// Workspaces that no thread is using.
    idle: Mutex<Vec<Factor>>,
}

/// The log-determinant and its derivative tr(ΣMₖ) in each coefficient.
pub struct Tangent {
    log_det: f64,
    traces: Vec<f64>,
}

impl Tangent {
    pub fn along(&self, coefficients: &[Dual]) -> Dual {
        Dual::new(
            self.log_det,
            coefficients.iter().zip(&self.traces).map(|(c, trace)| c.slope() * trace).sum(),
        )
    }
}

impl Determinant {
    /// The matrices must be positive definite under the task's `constraints`.
    pub fn new(matrices: &Matrices, task: &Value, max_bytes: usize) -> Result<Self> {
        let pattern = Pattern::from_pairs(matrices.size, matrices.entries.iter().map(|e| (e.row, e.column)));
        let entries = matrices.entries.iter().filter_map(|e| {
            let position = pattern.position(e.row as usize, e.column as usize)?;
            Some((position, e.coefficient as usize, e.value, if e.row == e.column { 1.0 } else { 2.0 }))
        });
        let entries = entries.collect();
        Ok(Self {
            pattern,
            subspace: read_subspace(task, matrices.size)?,
            max_bytes,
            symbolic: OnceLock::new(),
            count: matrices.count,
            entries,
            idle: Mutex::default(),
        })
    }

    /// Put off until it is called for, so that it can run beside the analysis of the whole model.
    pub fn analyse(&self, monitor: &Monitor) -> Result<&Arc<Symbolic>> {
        if let Some(known) = self.symbolic.get() {
            return Ok(known);
        }
        let symbolic = Symbolic::new(&self.pattern, &self.subspace, self.max_bytes, monitor)?;
        Ok(self.symbolic.get_or_init(|| Arc::new(symbolic)))
    }

    /// The log-determinant, and the inverse on the pattern if it is wanted. The inverse also multiplies each
    /// column of `right`.
    fn evaluate(
        &self,
        coefficients: &[f64],
        invert: bool,
        right: &mut [f64],
        monitor: &Monitor,
    ) -> Result<(f64, Vec<f64>)> {
        if coefficients.len() != self.count {
            return Err(Error::Malformed(format!("a determinant needs {} coefficients", self.count)));
        }
        let mut values = vec![0.0; self.pattern.len()];
        for &(position, k, value, _) in &self.entries {
            values[position] += coefficients[k] * value;
        }
        let reused = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        let symbolic = self.analyse(monitor)?;
        let mut factor = reused.unwrap_or_else(|| Factor::new(Arc::clone(symbolic)));
        factor.factorise(&values, monitor)?;
        if invert {
            values = factor.selected_inverse(monitor)?;
        }
        right.chunks_exact_mut(self.pattern.size().max(1)).for_each(|column| factor.solve(column));
        let log_det = factor.log_det();
        if let Ok(mut idle) = self.idle.lock() {
            idle.push(factor);
        }
        Ok((log_det, values))
    }

    pub fn tangent(&self, coefficients: &[f64], monitor: &Monitor) -> Result<Tangent> {
        // The failing node is this matrix's own, and would mislead a caller that counts in the whole field.
        let (log_det, inverse) =
            self.evaluate(coefficients, true, &mut [], monitor).map_err(|error| match error {
                Error::NotPositiveDefinite { .. } => Error::Numerical(
                    "a term's precision is not positive definite at these hyperparameters".into(),
                ),
                other => other,
            })?;
        let mut traces = vec![0.0; self.count];
        for &(position, k, value, copies) in &self.entries {
            traces[k] += copies * value * inverse[position];
        }
        Ok(Tangent { log_det, traces })
    }
}

/// For each column of `coefficients`: the `log_det`, the marginal `variances` if asked, and the `solutions`
/// for the columns of `right`.
pub fn determinant_task(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let matrices = Matrices::read(task)?;
    let max_bytes = crate::machine::spare_bytes(task.count("max_bytes")?);
    let determinant = Determinant::new(&matrices, task, max_bytes)?;
    determinant.analyse(monitor)?;
    let (invert, right) = (task.flag("variances")?, task.numbers("right")?);
    let evaluate = |coefficients: &[f64]| {
        let mut solutions = right.to_vec();
        let (log_det, inverse) = determinant.evaluate(coefficients, invert, &mut solutions, monitor)?;
        let nodes = 0..if invert { matrices.size } else { 0 };
        let variances = nodes.map(|node| inverse[determinant.pattern.diagonal(node)]).collect();
        Ok([vec![log_det], variances, solutions])
    };
    let coefficients = task.numbers("coefficients")?;
    let sets: Vec<&[f64]> = coefficients.chunks(matrices.count.max(1)).collect();
    let results =
        map_heavy(&sets, |set| evaluate(set)).into_iter().collect::<Result<Vec<[Vec<f64>; 3]>>>()?;
    let gather = |k: usize| results.iter().flat_map(|result| &result[k]).copied().collect::<Vec<_>>().into();
    Ok(Value::record([("log_det", gather(0)), ("variances", gather(1)), ("solutions", gather(2))]))
}
