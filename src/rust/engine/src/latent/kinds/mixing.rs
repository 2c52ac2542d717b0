//! Mixtures of structured and independent variation.

use super::{formula, Form, Kind};
use crate::math::Scalar;
use crate::{Result, Value};

/// For the total t and its structured part s, xᵀQx = |t − s|² / (1 − φ) + sᵀRs / φ.
pub fn bym2(task: &Value) -> Result<Kind> {
    let (regions, rank) = (task.number("regions")?, task.number("structured_rank")?);
    Ok(formula(move |[phi]| {
        let rest = -phi + 1.0;
        Form::new(vec![rest.recip(), phi.recip()], rest.ln() * -regions - phi.ln() * rank)
    }))
}

/// Q = λ M₁ + (1 − λ) M₂. The log-determinant has no closed form.
pub fn blend() -> Kind {
    formula(|[weight]| Form::new(vec![weight, -weight + 1.0], 0.0.into()))
}
