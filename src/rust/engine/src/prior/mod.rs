//! Hyperparameters: their priors, and the unbounded scale θ on which the engine explores them.

mod density;
mod penalised;
mod range;

use crate::math::{Dual, Scalar};
use crate::{Result, Value};
use density::Prior;
use range::Range;

/// How far θ may go from a moderate value. A logit this far out leaves half of a double's digits.
const REACH: f64 = 18.0;

pub struct Hyperparameter {
    /// On the user's scale; the value itself if it is fixed.
    pub start: f64,
    range: Range,
    /// The value beyond which its owner cannot be computed, or infinity.
    ceiling: f64,
    prior: Option<Prior>,
}

impl Hyperparameter {
    pub fn read(task: &Value) -> Result<Self> {
        let mut hyper = Self::read_as_given(task)?;
        if hyper.is_free() {
            hyper.start = hyper.to_user(hyper.start_in_bulk()?).0;
        }
        Ok(hyper)
    }

    fn read_as_given(task: &Value) -> Result<Self> {
        let start = task.number("start")?;
        let range = Range::new(task.number("lower")?, task.number("upper")?, start);
        let ceiling = task.numbers("ceiling")?.first().copied().unwrap_or(f64::INFINITY);
        if !task.has("prior") {
            return Ok(Self { start, range, ceiling, prior: None });
        }
        let range = penalised::cusp(task.get("prior"))?.map_or(range, Range::Cusped);
        // A prior may have narrowed the range so that the start is outside it.
        let start = if range.to_internal(start).is_finite() { start } else { range.at(0.0.into()).x.value() };
        Ok(Self { start, range, ceiling, prior: Some(Prior::read(task.get("prior"))?) })
    }

    /// The θ nearest to the start at which the prior is not steep. Vague priors and long tails leave it
    /// alone.
    fn start_in_bulk(&self) -> Result<f64> {
        let steep = if self.range.is_bounded() { 1.0 } else { 2.0 };
        let mut outside = self.to_internal(self.start);
        let slope = self.log_prior(outside)?.1;
        if slope.abs() <= steep || slope.is_nan() {
            return Ok(outside);
        }
        let uphill = slope.signum();
        let is_outside = |theta| self.log_prior(theta).map(|(_, slope)| slope * uphill > steep);
        let (mut inside, mut step) = (outside, 0.5);
        while step < 1e12 && is_outside(inside)? {
            (outside, inside, step) = (inside, inside + uphill * step, 2.0 * step);
        }
        for _ in 0..50 {
            let middle = 0.5 * (outside + inside);
            *(if is_outside(middle)? { &mut outside } else { &mut inside }) = middle;
        }
        Ok(inside)
    }

    pub fn is_free(&self) -> bool {
        self.prior.is_some()
    }

    /// The value and its derivative in θ.
    pub fn to_user(&self, theta: f64) -> (f64, f64) {
        let x = self.range.at(Dual::new(theta, 1.0)).x;
        (x.value(), x.slope())
    }

    pub fn to_internal(&self, value: f64) -> f64 {
        self.range.to_internal(value)
    }

    /// The normalised log density of θ and its slope; zeros for a fixed hyperparameter.
    pub fn log_prior(&self, theta: f64) -> Result<(f64, f64)> {
        let Some(prior) = &self.prior else { return Ok((0.0, 0.0)) };
        let point = self.range.at(Dual::new(theta, 1.0));
        let log_density = prior.log_density(&point)? + point.log_jacobian;
        Ok((log_density.value(), log_density.slope()))
    }

    /// The θs between which arithmetic stays sound.
    pub fn limits(&self) -> (f64, f64) {
        let start = self.to_internal(self.start);
        match self.range {
            Range::Between(..) => ((start - 1.0).min(-REACH), (start + 1.0).max(REACH)),
            Range::Cusped(_) => ((start - 1.0).min(-0.5 * REACH), (start + 1.0).max(0.5 * REACH)),
            // A prior may have moved the start beyond the ceiling.
            Range::Beyond(_, sign) if sign > 0.0 => {
                (start - REACH, self.to_internal(self.ceiling).max(start + 2.0).min(start + REACH))
            }
            Range::Beyond(..) => (start - REACH, start + REACH),
            Range::Everywhere(_) => (start - 1e8, start + 1e8),
        }
    }
}

/// The log prior density of `hyper` at each `x`, on the user's scale.
pub fn density_task(task: &Value) -> Result<Value<'static>> {
    let hyper = Hyperparameter::read_as_given(task.get("hyper"))?;
    let at = |&x: &f64| match (&hyper.prior, hyper.to_internal(x)) {
        (Some(prior), theta) if theta.is_finite() => {
            Ok(prior.log_density(&hyper.range.at(theta.into()))?.value())
        }
        _ => Ok(f64::NEG_INFINITY),
    };
    Ok(task.numbers("x")?.iter().map(at).collect::<Result<Vec<f64>>>()?.into())
}

/// `x` on a grid that is finest at the start, and the log density of the grid's own coordinate.
pub fn table_task(task: &Value) -> Result<Value<'static>> {
    let hyper = Hyperparameter::read(task.get("hyper"))?;
    let (centre, points) = (hyper.to_internal(hyper.start), task.count("points")?);
    let (low, high) = hyper.limits();
    let stretch = |theta: f64| (100.0 * (theta - centre)).asinh();
    let (mut x, mut log_density) = (Vec::new(), Vec::new());
    for point in 0..points {
        let u = stretch(low) + (stretch(high) - stretch(low)) * point as f64 / (points - 1) as f64;
        let theta = centre + u.sinh() / 100.0;
        x.push(hyper.to_user(theta).0);
        log_density.push(hyper.log_prior(theta)?.0 + u.cosh().ln());
    }
    Ok(Value::record([("x", x.into()), ("log_density", log_density.into())]))
}
