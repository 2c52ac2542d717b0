//! Prior densities, on the user's scale.

use super::penalised;
use super::range::Point;
use crate::math::{Dual, Scalar, LN_SQRT_TAU};
use crate::{Error, Result, Value};

pub type LogDensity = Box<dyn Fn(&Point) -> Result<Dual> + Send + Sync>;

pub struct Prior {
    untruncated: LogDensity,
    /// Of the part that lies in the parameter's range.
    log_mass: f64,
}

pub fn formula(log_density: impl Fn(&Point) -> Dual + Send + Sync + 'static) -> LogDensity {
    Box::new(move |point| Ok(log_density(point)))
}

fn normal(x: Dual, mean: f64, sd: f64) -> Dual {
    ((x - mean) / sd).square() * -0.5 - sd.ln() - LN_SQRT_TAU
}

fn gamma(x: Dual, shape: f64, rate: f64) -> Dual {
    x.ln() * (shape - 1.0) - x * rate + shape * rate.ln() - shape.log_gamma()
}

impl Prior {
    pub fn read(task: &Value) -> Result<Self> {
        let pair = |first, second| Ok::<_, Error>((task.number(first)?, task.number(second)?));
        let untruncated = match task.text("kind")? {
            "normal" => {
                let (mean, sd) = pair("mean", "sd")?;
                formula(move |at| normal(at.x, mean, sd))
            }
            "lognormal" => {
                let (mean, sd) = pair("meanlog", "sdlog")?;
                formula(move |at| normal(at.x.ln(), mean, sd) - at.x.ln())
            }
            "student_t" => {
                let (df, (location, scale)) = (task.number("df")?, pair("location", "scale")?);
                let constant = (0.5 * df + 0.5).log_gamma()
                    - (0.5 * df).log_gamma()
                    - 0.5 * (df * std::f64::consts::PI).ln()
                    - scale.ln();
                formula(move |at| {
                    (((at.x - location) / scale).square() / df).ln_1p() * (-0.5 * (df + 1.0)) + constant
                })
            }
            "gamma" => {
                let (shape, rate) = pair("shape", "rate")?;
                formula(move |at| gamma(at.x, shape, rate))
            }
            "gamma_precision" => {
                let (shape, rate) = pair("shape", "rate")?;
                formula(move |at| gamma(at.x.square().recip(), shape, rate) - at.x.ln() * 3.0 + 2f64.ln())
            }
            "beta" | "lkj" => {
                let (a, b) = pair("a", "b")?;
                let constant = (a + b).log_gamma() - a.log_gamma() - b.log_gamma();
                formula(move |at| {
                    at.log_fractions.0 * (a - 1.0) + at.log_fractions.1 * (b - 1.0) + constant - at.width.ln()
                })
            }
            "pc_sd" => penalised::sd(task)?,
            "pc_range" => penalised::range(task)?,
            "pc_cor" => penalised::correlation(task)?,
            "pc_mixing" => penalised::mixing(task)?,
            "custom" => custom(task)?,
            other => return Err(Error::Malformed(format!("no prior is called `{other}`"))),
        };
        Ok(Self { untruncated, log_mass: task.number("log_mass")? })
    }

    pub fn log_density(&self, point: &Point) -> Result<Dual> {
        Ok((self.untruncated)(point)? - self.log_mass)
    }
}

/// The caller's function, with its slope by central differences.
fn custom(task: &Value) -> Result<LogDensity> {
    let function = task.callback("log_density")?;
    Ok(Box::new(move |at| {
        let (x, step) = (at.x.value(), 1e-5 * at.room);
        let (left, right) = (x - step, x + step);
        match function(vec![vec![left, x, right]])?[..] {
            [before, value, after] => Ok(at.x.chain([value, (after - before) / (right - left), 0.0, 0.0])),
            _ => Err(Error::Malformed("a custom prior must give one density for each value".into())),
        }
    }))
}
