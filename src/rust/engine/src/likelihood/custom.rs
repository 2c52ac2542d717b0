//! A family whose functions are the caller's. Each is called with the parameters, η, and then the
//! response's columns (or probabilities) to match η. A last column holds each row's starting value.

use std::borrow::Cow;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::batch::{check_parameters, finite_or, row_count, values_per_row};
use super::differences::{differentiate, refine, Stencil};
use super::{Density, Likelihood};
use crate::value::Callback;
use crate::{Error, Result, Value};

/// The first step in η and the step in a parameter, as fractions of their scales.
const PREDICTOR_STEP: f64 = 0.02;
const PARAMETER_STEP: f64 = 1e-4;

struct Custom {
    log_density: Callback,
    mean: Callback,
    cdf: Option<Callback>,
    quantile: Option<Callback>,
    columns: Vec<Vec<f64>>,
    starts: Vec<f64>,
    /// Each parameter's bounds, and a typical distance between its values.
    ranges: Vec<[f64; 3]>,
    scale: f64,
    is_discrete: bool,
    is_log_concave: bool,
}

struct Evaluator<'a> {
    family: &'a Custom,
    parameters: Vec<f64>,
}

pub fn bind(family: &Value, response: &[Cow<[f64]>]) -> Result<Box<dyn Likelihood>> {
    row_count(response, 2)?;
    let mut columns: Vec<Vec<f64>> = response.iter().map(|column| column.to_vec()).collect();
    let lower = family.numbers("lower")?;
    let (upper, spread) =
        (family.numbers_of_len("upper", lower.len())?, family.numbers_of_len("spread", lower.len())?);
    Ok(Box::new(Custom {
        log_density: family.callback("log_density")?,
        mean: family.callback("mean")?,
        cdf: family.callback("cdf").ok(),
        quantile: family.callback("quantile").ok(),
        starts: columns.pop().unwrap_or_default(),
        columns,
        ranges: (0..lower.len()).map(|k| [lower[k], upper[k], spread[k]]).collect(),
        scale: family.number("scale")?,
        is_discrete: family.flag("discrete")?,
        is_log_concave: family.flag("log_concave")?,
    }))
}

fn call(f: &Callback, parameters: &[f64], eta: &[f64], columns: Vec<Vec<f64>>) -> Result<Vec<f64>> {
    if eta.is_empty() {
        return Ok(Vec::new());
    }
    let values = f([parameters.to_vec(), eta.to_vec()].into_iter().chain(columns).collect())?;
    if values.len() != eta.len() {
        return Err(Error::Input(
            "A family's function must return one number for each value of `eta`.".into(),
        ));
    }
    Ok(values)
}

/// The row of each value of `eta`.
fn row_of_each(rows: &[u32], eta: &[f64], outputs: usize) -> Result<Vec<u32>> {
    let each = values_per_row(rows, eta, outputs)?;
    Ok((0..eta.len()).map(|k| rows[k / each]).collect())
}

impl Custom {
    fn responses(&self, rows: &[u32]) -> Vec<Vec<f64>> {
        self.columns.iter().map(|column| rows.iter().map(|&row| column[row as usize]).collect()).collect()
    }

    /// A function of rows and as many values of η.
    fn log_densities<'a>(
        &'a self,
        parameters: &'a [f64],
    ) -> impl Fn(&[u32], &[f64]) -> Result<Vec<f64>> + 'a {
        move |rows, eta| call(&self.log_density, parameters, eta, self.responses(rows))
    }

    fn stencils(&self, rows: &[u32], eta: &[f64], outputs: usize) -> Result<Vec<Stencil>> {
        let stencil = |(row, &x)| Stencil { row, x, step: PREDICTOR_STEP * self.scale };
        Ok(row_of_each(rows, eta, outputs)?.into_iter().zip(eta).map(stencil).collect())
    }
}

impl Likelihood for Custom {
    fn parameters(&self) -> usize {
        self.ranges.len()
    }

    fn is_quadratic(&self) -> bool {
        false
    }

    fn is_log_concave(&self) -> bool {
        self.is_log_concave
    }

    fn start(&self, row: usize) -> f64 {
        self.starts[row]
    }

    fn at(&self, parameters: &[f64]) -> Result<Box<dyn Density + '_>> {
        check_parameters(parameters, self.ranges.len())?;
        Ok(Box::new(Evaluator { family: self, parameters: parameters.to_vec() }))
    }
}

impl Density for Evaluator<'_> {
    fn kernel(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()> {
        let values = self.family.log_densities(&self.parameters)(&row_of_each(rows, eta, out.len())?, eta)?;
        out.iter_mut().zip(values).for_each(|(out, value)| [*out] = finite_or([value], [f64::NEG_INFINITY]));
        Ok(())
    }

    fn derivatives(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 4]]) -> Result<()> {
        let mut stencils = self.family.stencils(rows, eta, out.len())?;
        out.copy_from_slice(&refine(&self.family.log_densities(&self.parameters), &mut stencils)?);
        Ok(())
    }

    /// Both sides use the same stencils, so that their truncation errors cancel.
    fn sensitivity(&self, parameter: usize, rows: &[u32], eta: &[f64], out: &mut [[f64; 3]]) -> Result<()> {
        let mut stencils = self.family.stencils(rows, eta, out.len())?;
        refine(&self.family.log_densities(&self.parameters), &mut stencils)?;
        let ([lower, upper, spread], value) = (self.family.ranges[parameter], self.parameters[parameter]);
        let step = PARAMETER_STEP * value.abs().max(spread).min(value - lower).min(upper - value);
        let side = |shift: f64| {
            let mut parameters = self.parameters.clone();
            parameters[parameter] += shift;
            let f = self.family.log_densities(&parameters);
            differentiate(&f, &stencils)
        };
        for ((out, above), below) in out.iter_mut().zip(side(step)?).zip(side(-step)?) {
            *out = finite_or([0, 1, 2].map(|k| (above.0[k] - below.0[k]) / (2.0 * step)), [0.0; 3]);
        }
        Ok(())
    }

    fn normaliser(&self, _: &[u32], out: &mut [f64]) -> Result<()> {
        out.fill(0.0);
        Ok(())
    }

    fn normaliser_slope(&self, _: usize, rows: &[u32], out: &mut [f64]) -> Result<()> {
        self.normaliser(rows, out)
    }

    /// NaN if the caller gave no distribution function.
    fn cdf(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 2]]) -> Result<()> {
        let Some(cdf) = &self.family.cdf else {
            out.fill([f64::NAN; 2]);
            return Ok(());
        };
        let mut responses = self.family.responses(&row_of_each(rows, eta, out.len())?);
        let up_to = call(cdf, &self.parameters, eta, responses.clone())?;
        responses[0].iter_mut().for_each(|y| *y -= 1.0);
        let below =
            if self.family.is_discrete { &call(cdf, &self.parameters, eta, responses)? } else { &up_to };
        out.iter_mut().enumerate().for_each(|(k, out)| *out = [below[k], up_to[k]]);
        Ok(())
    }

    fn mean(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()> {
        values_per_row(rows, eta, out.len())?;
        out.copy_from_slice(&call(&self.family.mean, &self.parameters, eta, Vec::new())?);
        Ok(())
    }

    fn sample(&self, rows: &[u32], eta: &[f64], rng: &mut ChaCha8Rng, out: &mut [f64]) -> Result<()> {
        values_per_row(rows, eta, out.len())?;
        let missing =
            || Error::Input("To simulate responses, give `family_custom()` a `quantile` function.".into());
        let quantile = self.family.quantile.as_ref().ok_or_else(missing)?;
        let uniforms = eta.iter().map(|_| rng.sample(rand::distr::Open01)).collect();
        out.copy_from_slice(&call(quantile, &self.parameters, eta, vec![uniforms])?);
        Ok(())
    }

    fn curvature_scale(&self) -> f64 {
        self.family.scale
    }
}
