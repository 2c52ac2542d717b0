//! Penalised complexity priors: exponential in a distance from a base model.

use std::f64::consts::LN_2;

use super::density::{formula, LogDensity};
use crate::math::{Dual, Scalar};
use crate::{Error, Result, Value};

fn exponential(distance: Dual, rate: f64) -> Dual {
    distance * -rate + rate.ln()
}

/// Truncated to distances in (0, 1), where the rate may be negative too.
fn unit_exponential(distance: Dual, rate: f64) -> Dual {
    distance * -rate + (rate / -(-rate).exp_m1()).ln()
}

pub fn sd(task: &Value) -> Result<LogDensity> {
    let rate = task.number("rate")?;
    Ok(formula(move |at| exponential(at.x, rate)))
}

/// The distance is range^(−power).
pub fn range(task: &Value) -> Result<LogDensity> {
    let (rate, power) = (task.number("rate")?, task.number("power")?);
    Ok(formula(move |at| exponential(at.x.powf(-power), rate) - at.x.ln() * (power + 1.0) + power.ln()))
}

/// The distance is √(−ln(1 − ρ²)) from ρ = 0, or √((1 − ρ) / 2) from ρ = 1.
pub fn correlation(task: &Value) -> Result<LogDensity> {
    let rate = task.number("rate")?;
    if task.flag("base")? {
        return Ok(formula(move |at| {
            let log_distance = at.log_fractions.1 * 0.5;
            unit_exponential(log_distance.exp(), rate) - log_distance - 2.0 * LN_2
        }));
    }
    Ok(formula(move |at| {
        let squared = at.x.square();
        let log_rest = match squared.value() {
            ..1e-24 => return (0.5 * rate).ln().into(),
            ..0.25 => (-squared).ln_1p(),
            _ => at.log_fractions.0 + at.log_fractions.1 + 2.0 * LN_2,
        };
        exponential((-log_rest).sqrt(), rate) + (squared / -log_rest).ln() * 0.5 - log_rest - LN_2
    }))
}

/// The rate in the logit, about 2ρ, at which the log density falls away from a base of ρ = 0.
pub fn cusp(task: &Value) -> Result<Option<f64>> {
    let has_cusp = task.text("kind")? == "pc_cor" && !task.flag("base")?;
    has_cusp.then(|| Ok(0.5 * task.number("rate")?)).transpose()
}

/// The logit of the relative distance is a cubic spline in logit φ, with evenly spaced knots and straight
/// tails.
pub fn mixing(task: &Value) -> Result<LogDensity> {
    let (rate, knots) = (task.number("rate")?, task.numbers("knots")?);
    let values = task.numbers_of_len("values", knots.len())?.into_owned();
    let slopes = task.numbers_of_len("slopes", knots.len())?.into_owned();
    let [first, second, ..] = knots[..] else { return Err(Error::Malformed("too few `knots`".into())) };
    let (step, last) = (second - first, knots.len() - 1);
    let spline = move |t: Dual| -> (Dual, Dual) {
        let position = (t - first) / step;
        let k = (position.value().max(0.0) as usize).min(last);
        let (u, slope) = (position - k as f64, slopes[k] * step);
        let (mut quadratic, mut cubic) = (0.0, 0.0);
        if k < last && u.value() > 0.0 {
            let (rise, next) = (values[k + 1] - values[k], slopes[k + 1] * step);
            (quadratic, cubic) = (3.0 * rise - 2.0 * slope - next, slope + next - 2.0 * rise);
        }
        let value = ((u * cubic + quadratic) * u + slope) * u + values[k];
        (value, ((u * 3.0 * cubic + 2.0 * quadratic) * u + slope) / step)
    };
    Ok(formula(move |at| {
        let (log_phi, log_rest) = at.log_fractions;
        let (logit, slope) = spline(log_phi - log_rest);
        let log_distance = -(-logit).ln_1p_exp();
        let log_change = log_distance - logit.ln_1p_exp() + slope.ln() - log_phi - log_rest;
        unit_exponential(log_distance.exp(), rate) + log_change
    }))
}
