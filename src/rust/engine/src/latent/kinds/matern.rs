//! The Matérn field with α = 2: Q = τ² (κ²C + G) W⁻¹ (κ²C + G), from the matrices of `mesh::elements`.

use std::f64::consts::PI;

use super::{formula, Form, Kind};
use crate::math::Scalar;
use crate::{Result, Value};

/// Of the range, at variance 1. The smoothness is ν = 2 − dimension / 2, and κ = √(8ν) / range.
/// The factor's constant is log|W⁻¹|, and its inner matrix κ²C + G counts twice.
pub fn read(task: &Value) -> Result<Kind> {
    let (size, is_line) = (task.number("size")?, task.count("dimension")? == 1);
    Ok(formula(move |[range]| {
        let kappa2 = range.square().recip() * if is_line { 12.0 } else { 8.0 };
        let tau2 = if is_line { kappa2 * kappa2.sqrt() * 4.0 } else { kappa2 * (4.0 * PI) }.recip();
        Form {
            coefficients: vec![tau2 * kappa2.square(), tau2 * kappa2, tau2],
            log_det: tau2.ln() * size,
            inner: vec![kappa2, 1.0.into()],
        }
    }))
}
