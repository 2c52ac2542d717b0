//! Coefficients from the caller's function, which maps values and a direction to the coefficients followed by
//! their slopes.

use super::{Form, Kind};
use crate::math::{Dual, Scalar};
use crate::{Result, Value};

pub fn read(task: &Value) -> Result<Kind> {
    let function = task.callback("coefficients")?;
    Ok(Box::new(move |hypers| {
        let (values, direction) = hypers.iter().map(|hyper| (hyper.value(), hyper.slope())).unzip();
        let result = function(vec![values, direction])?;
        let (values, slopes) = result.split_at(result.len() / 2);
        Ok(Form::new(values.iter().zip(slopes).map(|(&v, &s)| Dual::new(v, s)).collect(), 0.0.into()))
    }))
}
