//! Turns a [`Family`] into a [`Likelihood`]: the loops over rows, and the differentiation.

use std::borrow::Cow;

use rand_chacha::ChaCha8Rng;

use super::family::Family;
use super::{Density, Likelihood};
use crate::math::{Dual, Taylor};
use crate::parallel::{map_chunks, CHUNK};
use crate::vector::widely;
use crate::{Error, Result};

/// How many values one vectorised loop covers, whichever rows they belong to.
const BLOCK: usize = 64;

struct Observed<F: Family> {
    family: F,
    rows: Vec<F::Row>,
}

struct Evaluator<'a, F: Family> {
    family: &'a F,
    rows: &'a [F::Row],
    constants: F::Constants<f64>,
    /// The constants with their slopes in each parameter.
    seeded: Vec<F::Constants<Dual>>,
}

pub fn bind<F: Family>(family: F, response: &[Cow<[f64]>]) -> Result<Box<dyn Likelihood>> {
    let rows = map_chunks(row_count(response, F::COLUMNS)?, CHUNK, |rows| {
        let mut cells = vec![0.0; response.len()];
        let row = |row: usize| {
            cells.iter_mut().zip(response).for_each(|(cell, column)| *cell = column[row]);
            family.row(&cells)
        };
        Ok(rows.map(row).collect::<Vec<_>>())
    })?
    .concat();
    Ok(Box::new(Observed { rows, family }))
}

/// The length of a response that must have at least `columns` columns.
pub fn row_count(response: &[Cow<[f64]>], columns: usize) -> Result<usize> {
    if response.len() < columns || response.iter().any(|column| column.len() != response[0].len()) {
        return Err(Error::Malformed(format!("the response needs {columns} columns of one length")));
    }
    Ok(response[0].len())
}

pub fn check_parameters(parameters: &[f64], expected: usize) -> Result<()> {
    if parameters.len() != expected {
        return Err(Error::Malformed(format!("the family has {expected} parameters")));
    }
    if parameters.iter().any(|parameter| !parameter.is_finite()) {
        return Err(Error::Numerical("a parameter of the family is not finite".into()));
    }
    Ok(())
}

pub fn values_per_row(rows: &[u32], eta: &[f64], outputs: usize) -> Result<usize> {
    let each = eta.len() / rows.len().max(1);
    if each * rows.len() != eta.len() || outputs != eta.len() {
        return Err(Error::Malformed("every row needs the same number of predictor values".into()));
    }
    Ok(each.max(1))
}

/// `values`, or `fallback` if any is infinite or NaN.
#[inline(always)]
pub fn finite_or<const N: usize>(mut values: [f64; N], fallback: [f64; N]) -> [f64; N] {
    let mut sum = 0.0;
    for value in values {
        sum += value;
    }
    for (value, fallback) in values.iter_mut().zip(fallback) {
        *value = if sum.is_finite() { *value } else { fallback };
    }
    values
}

pub const OVERFLOWED: [f64; 4] = [f64::NEG_INFINITY, 0.0, 0.0, 0.0];

impl<F: Family> Likelihood for Observed<F> {
    fn parameters(&self) -> usize {
        self.family.parameters()
    }

    fn is_quadratic(&self) -> bool {
        self.family.is_quadratic()
    }

    fn is_log_concave(&self) -> bool {
        self.family.is_log_concave()
    }

    fn start(&self, row: usize) -> f64 {
        self.family.start(self.rows[row])
    }

    fn at(&self, parameters: &[f64]) -> Result<Box<dyn Density + '_>> {
        let Self { family, rows } = self;
        check_parameters(parameters, family.parameters())?;
        let seeded = (0..parameters.len()).map(|k| family.constants(&Dual::seed(parameters, k))).collect();
        Ok(Box::new(Evaluator { family, rows, constants: family.constants(parameters), seeded }))
    }
}

impl<F: Family> Evaluator<'_, F> {
    fn each<O>(
        &self,
        rows: &[u32],
        eta: &[f64],
        out: &mut [O],
        mut f: impl FnMut(F::Row, f64) -> O,
    ) -> Result<()> {
        let each = values_per_row(rows, eta, out.len())?;
        for ((&row, eta), out) in rows.iter().zip(eta.chunks(each)).zip(out.chunks_mut(each)) {
            let row = self.rows[row as usize];
            out.iter_mut().zip(eta).for_each(|(out, &eta)| *out = f(row, eta));
        }
        Ok(())
    }

    /// As `each`, but with every row repeated beside its values, which makes one flat loop for the
    /// processor's widest instructions however few values a row has.
    fn vectorised<O>(
        &self,
        rows: &[u32],
        eta: &[f64],
        out: &mut [O],
        f: impl Fn(F::Row, f64) -> O,
    ) -> Result<()> {
        if !F::VECTORISES || eta.is_empty() {
            return self.each(rows, eta, out, f);
        }
        let each = values_per_row(rows, eta, out.len())?;
        let (mut next, mut left) = (0, each);
        let mut block = [self.rows[rows[0] as usize]; BLOCK];
        for (eta, out) in eta.chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let mut filled = 0;
            if each == 1 {
                let rows = &rows[next..next + eta.len()];
                block.iter_mut().zip(rows).for_each(|(slot, &row)| *slot = self.rows[row as usize]);
                (filled, next) = (rows.len(), next + rows.len());
            }
            while filled < eta.len() {
                let run = left.min(eta.len() - filled);
                block[filled..filled + run].fill(self.rows[rows[next] as usize]);
                filled += run;
                (next, left) = if run == left { (next + 1, each) } else { (next, left - run) };
            }
            widely(
                #[inline(always)]
                || flat_loop(&block, eta, out, &f),
            );
        }
        Ok(())
    }

    fn each_row(&self, rows: &[u32], out: &mut [f64], f: impl Fn(F::Row) -> f64) -> Result<()> {
        out.iter_mut().zip(rows).for_each(|(out, &row)| *out = f(self.rows[row as usize]));
        Ok(())
    }
}

/// As arguments, the slices are known not to overlap.
#[inline(always)]
fn flat_loop<R: Copy, O>(rows: &[R], eta: &[f64], out: &mut [O], f: &impl Fn(R, f64) -> O) {
    for k in 0..out.len().min(eta.len()).min(rows.len()) {
        out[k] = f(rows[k], eta[k]);
    }
}

impl<F: Family> Density for Evaluator<'_, F> {
    fn kernel(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()> {
        let Self { family, constants, .. } = self;
        self.vectorised(
            rows,
            eta,
            out,
            #[inline(always)]
            |row, eta| finite_or([family.kernel::<f64, f64>(constants, row, eta)], [f64::NEG_INFINITY])[0],
        )
    }

    fn derivatives(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 4]]) -> Result<()> {
        let Self { family, constants, .. } = self;
        self.vectorised(
            rows,
            eta,
            out,
            #[inline(always)]
            |row, eta| {
                finite_or(
                    family.kernel::<f64, _>(constants, row, Taylor::<f64, 4>::variable(eta)).0,
                    OVERFLOWED,
                )
            },
        )
    }

    fn sensitivity(&self, parameter: usize, rows: &[u32], eta: &[f64], out: &mut [[f64; 3]]) -> Result<()> {
        let constants = &self.seeded[parameter];
        self.vectorised(
            rows,
            eta,
            out,
            #[inline(always)]
            |row, eta| {
                let kernel = self.family.kernel::<Dual, _>(constants, row, Taylor::<Dual, 3>::variable(eta));
                finite_or([kernel.0[0].slope(), kernel.0[1].slope(), kernel.0[2].slope()], [0.0; 3])
            },
        )
    }

    fn normaliser(&self, rows: &[u32], out: &mut [f64]) -> Result<()> {
        self.each_row(rows, out, |row| self.family.normaliser::<f64>(&self.constants, row))
    }

    fn normaliser_slope(&self, parameter: usize, rows: &[u32], out: &mut [f64]) -> Result<()> {
        self.each_row(rows, out, |row| self.family.normaliser::<Dual>(&self.seeded[parameter], row).slope())
    }

    fn cdf(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 2]]) -> Result<()> {
        self.each(rows, eta, out, |row, eta| self.family.cdf(&self.constants, row, eta))
    }

    fn mean(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()> {
        self.each(rows, eta, out, |row, eta| self.family.mean(&self.constants, row, eta))
    }

    fn sample(&self, rows: &[u32], eta: &[f64], rng: &mut ChaCha8Rng, out: &mut [f64]) -> Result<()> {
        self.each(rows, eta, out, |row, eta| self.family.sample(&self.constants, row, eta, rng))
    }

    fn curvature_scale(&self) -> f64 {
        self.family.curvature_scale(&self.constants)
    }
}
