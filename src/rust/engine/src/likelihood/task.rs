//! The task "family": a family's density, distribution function, mean or draws at given predictors.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::batch::row_count;
use super::Function;
use crate::{Error, Result, Value};

/// `eta` holds the same number of values for each of `rows`. A "cdf" has two results for each value, and
/// "derivatives" four: the kernel and its first three.
pub fn evaluate(task: &Value) -> Result<Value<'static>> {
    let columns: Option<Vec<_>> = task.items("response")?.into_iter().map(Value::as_numbers).collect();
    let columns = columns.ok_or_else(|| Error::Malformed("the response must be numeric".into()))?;
    let likelihood = super::read(task.get("family"), &columns)?;
    let density = likelihood.at(&task.numbers("parameters")?)?;
    let (rows, eta) = (task.indices("rows", row_count(&columns, 1)?)?, task.numbers("eta")?);
    if task.text("what")? == "derivatives" {
        let mut derivatives = vec![[0.0; 4]; eta.len()];
        density.derivatives(&rows, &eta, &mut derivatives)?;
        return Ok(derivatives.into_flattened().into());
    }
    if task.text("what")? == "cdf" {
        let mut ends = vec![[0.0; 2]; eta.len()];
        density.cdf(&rows, &eta, &mut ends)?;
        return Ok(ends.into_flattened().into());
    }
    let mut rng = ChaCha8Rng::seed_from_u64(task.count("seed")? as u64);
    Ok(Function::read(task)?.apply(&*density, &rows, &eta, Some(&mut rng))?.into())
}
