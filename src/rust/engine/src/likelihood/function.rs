//! What a family makes of a predictor, by name.

use rand_chacha::ChaCha8Rng;

use super::batch::values_per_row;
use super::Density;
use crate::{Error, Result, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Mean,
    LogDensity,
    /// For a time that is censored this is the survival, and for one that is also its entry the hazard.
    Density,
    Sample,
}

impl Function {
    pub fn read(task: &Value) -> Result<Self> {
        match task.text("what")? {
            "mean" => Ok(Self::Mean),
            "log_density" => Ok(Self::LogDensity),
            "density" => Ok(Self::Density),
            "sample" => Ok(Self::Sample),
            what => Err(Error::Malformed(format!("a family has no `{what}`"))),
        }
    }

    /// `eta` has the same number of values for each of `rows`.
    pub fn apply(
        self,
        density: &dyn Density,
        rows: &[u32],
        eta: &[f64],
        rng: Option<&mut ChaCha8Rng>,
    ) -> Result<Vec<f64>> {
        let mut out = vec![0.0; eta.len()];
        match (self, rng) {
            (Self::Mean, _) => density.mean(rows, eta, &mut out)?,
            (Self::Sample, Some(rng)) => density.sample(rows, eta, rng, &mut out)?,
            (Self::Sample, None) => return Err(Error::Malformed("a sample needs a seed".into())),
            _ => {
                let mut normalisers = vec![0.0; rows.len()];
                density.kernel(rows, eta, &mut out)?;
                density.normaliser(rows, &mut normalisers)?;
                let each = values_per_row(rows, eta, eta.len())?;
                for (k, out) in out.iter_mut().enumerate() {
                    *out += normalisers[k / each];
                    *out = if self == Self::Density { out.exp() } else { *out };
                }
            }
        }
        Ok(out)
    }
}
