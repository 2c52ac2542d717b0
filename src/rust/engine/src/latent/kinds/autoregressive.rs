//! Stationary autoregressions with unit marginal variance.

use super::{formula, unexplained, Form, Kind};
use crate::math::{Dual, Scalar};
use crate::{Result, Value};

/// Q = (ρ R + (1 − ρ)² I + ρ (1 − ρ) E) / (1 − ρ²), where R is a first-order walk's structure and E marks the
/// ends. Unlike the usual form, its terms do not cancel as ρ nears 1.
pub fn first_order(task: &Value) -> Result<Kind> {
    let steps = task.number("length")? - 1.0;
    Ok(formula(move |[rho]| {
        let coefficients = vec![rho / unexplained(rho), (-rho + 1.0) / (rho + 1.0), rho / (rho + 1.0)];
        Form::new(coefficients, unexplained(rho).ln() * -steps)
    }))
}

/// With ρ = exp(−2 gap / range) between neighbours a and b, xᵀQx is
/// Σ x² + Σ ρ (a − b)² / (1 − ρ²) − Σ ρ (a² + b²) / (1 + ρ). Equal gaps share their two coefficients.
pub fn continuous(task: &Value) -> Result<Kind> {
    let gaps = task.numbers("gaps")?.into_owned();
    let counts = task.numbers_of_len("counts", gaps.len())?.into_owned();
    Ok(formula(move |[range]| {
        let mut form = Form::new(vec![1.0.into()], 0.0.into());
        for (&gap, &count) in gaps.iter().zip(&counts) {
            let log_rho = range.recip() * (-2.0 * gap);
            let (rho, rest) = (log_rho.exp(), -(log_rho * 2.0).exp_m1());
            form.coefficients.extend([rho / rest, -rho / (rho + 1.0)]);
            form.log_det = form.log_det - rest.ln() * count;
        }
        form
    }))
}

/// From the partial autocorrelations, Levinson's recursion gives the filter a = (1, −φ₁, …, −φₚ) and the
/// innovations' variance v. The coefficients are aₖ aₖ₊d / v, by lag d and then by k.
pub fn any_order(task: &Value) -> Result<Kind> {
    let length = task.number("length")?;
    Ok(Box::new(move |partials| {
        let mut filter = vec![Dual::from(1.0)];
        let (mut variance, mut log_det) = (Dual::from(1.0), Dual::from(0.0));
        for &partial in partials {
            filter.push(0.0.into());
            filter =
                filter.iter().zip(filter.iter().rev()).map(|(&a, &mirror)| a - mirror * partial).collect();
            variance = variance * unexplained(partial);
            log_det = log_det - unexplained(partial).ln() * (length + 1.0 - filter.len() as f64);
        }
        let pairs = (0..filter.len()).flat_map(|lag| filter.iter().zip(&filter[lag..]));
        Ok(Form::new(pairs.map(|(&a, &b)| a * b / variance).collect(), log_det))
    }))
}
