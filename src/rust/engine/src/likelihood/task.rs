//! The task "family": a family's density, distribution function, mean or draws at given predictors.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::batch::{row_count, values_per_row};
use crate::{Error, Result, Value};

/// `eta` holds the same number of values for each of `rows`. A "cdf" has two results for each value.
pub fn evaluate(task: &Value) -> Result<Value<'static>> {
    let columns: Option<Vec<_>> = task.items("response")?.into_iter().map(Value::as_numbers).collect();
    let columns = columns.ok_or_else(|| Error::Malformed("the response must be numeric".into()))?;
    let likelihood = super::read(task.get("family"), &columns)?;
    let density = likelihood.at(&task.numbers("parameters")?)?;
    let (rows, eta) = (task.indices("rows", row_count(&columns, 1)?)?, task.numbers("eta")?);
    let mut out = vec![0.0; eta.len()];
    match task.text("what")? {
        "log_density" => {
            let mut normalisers = vec![0.0; rows.len()];
            density.kernel(&rows, &eta, &mut out)?;
            density.normaliser(&rows, &mut normalisers)?;
            let each = values_per_row(&rows, &eta, eta.len())?;
            out.iter_mut().enumerate().for_each(|(k, out)| *out += normalisers[k / each]);
        }
        "cdf" => {
            let mut ends = vec![[0.0; 2]; eta.len()];
            density.cdf(&rows, &eta, &mut ends)?;
            out = ends.into_flattened();
        }
        "mean" => density.mean(&rows, &eta, &mut out)?,
        "sample" => {
            let mut rng = ChaCha8Rng::seed_from_u64(task.count("seed")? as u64);
            density.sample(&rows, &eta, &mut rng, &mut out)?;
        }
        what => return Err(Error::Malformed(format!("a family has no `{what}`"))),
    }
    Ok(out.into())
}
