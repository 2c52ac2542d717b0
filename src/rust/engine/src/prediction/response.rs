//! The posterior of a monotone function of a predictor, such as the family's mean.

use super::outcome::{mode_from, Outcome, Row, Summary};
use crate::likelihood::{self, Density, Function};
use crate::math::{gauss_hermite, normal};
use crate::vector::cumulants;
use crate::{Monitor, Result, Value};

/// The normal scores at which the function is tabulated run from -REACH to REACH.
const REACH: f64 = 5.0;
const STEP: f64 = 0.25;

pub fn response(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let (outcome, function) = (Outcome::read(task)?, Function::read(task)?);
    let likelihood = likelihood::read(task.get("family"), &outcome.columns)?;
    let densities =
        outcome.parameters.iter().map(|values| likelihood.at(values)).collect::<Result<Vec<_>>>()?;
    let rules = [gauss_hermite(8), gauss_hermite(20)];
    outcome.tabulate(monitor, |row| {
        let curve = Curve { function, densities: &densities, weights: &outcome.weights, row };
        let sd = row.marginal.mean_and_sd().1;
        let is_wide = densities.iter().any(|at| sd > 0.4 * at.curvature_scale().min(1.0));
        let mut summary = curve.moments(&rules[usize::from(is_wide)])?;
        if outcome.scores.is_empty() {
            return Ok(summary);
        }
        let quantile = curve.quantile_function()?;
        summary.mode = mode_from(&quantile)?;
        summary.quantiles = outcome.scores.iter().map(|&z| quantile(z)).collect::<Result<_>>()?;
        if let Some(&above) = outcome.above.get(row.index) {
            summary.exceedance = normal::cdf(-bisect(-8.0, 8.0, |z| Ok(quantile(z)? > above))?);
        }
        Ok(summary)
    })
}

/// Where `is_past` turns true.
fn bisect(mut low: f64, mut high: f64, is_past: impl Fn(f64) -> Result<bool>) -> Result<f64> {
    for _ in 0..20 {
        let middle = 0.5 * (low + high);
        (low, high) = if is_past(middle)? { (low, middle) } else { (middle, high) };
    }
    Ok(0.5 * (low + high))
}

/// The function for one row, at each node of the family's hyperparameters.
struct Curve<'a> {
    function: Function,
    densities: &'a [Box<dyn Density + 'a>],
    weights: &'a [f64],
    row: &'a Row<'a>,
}

impl Curve<'_> {
    fn at(&self, node: usize, eta: &[f64]) -> Result<Vec<f64>> {
        let eta: Vec<f64> = eta.iter().map(|eta| eta + self.row.shifts[node]).collect();
        self.function.apply(&*self.densities[node], &[self.row.index as u32], &eta, None)
    }

    fn moments(&self, rule: &(Vec<f64>, Vec<f64>)) -> Result<Summary> {
        let (eta, shares): (Vec<f64>, Vec<f64>) = self.row.marginal.nodes(rule).unzip();
        let (mut values, mut weights) = (Vec::new(), Vec::new());
        for (node, weight) in self.weights.iter().enumerate() {
            values.extend(self.at(node, &eta)?);
            weights.extend(shares.iter().map(|share| share * weight));
        }
        let [mean, variance, _] = cumulants(values.into_iter(), &weights);
        Ok(Summary {
            mean,
            sd: if mean.is_infinite() { mean } else { variance.sqrt() },
            ..Summary::default()
        })
    }

    /// From a normal score to the quantile. With several nodes it inverts the mixture of their tables.
    fn quantile_function(&self) -> Result<impl Fn(f64) -> Result<f64> + '_> {
        let marginal = self.row.marginal;
        let (mean, sd) = marginal.mean_and_sd();
        let ends = self.at(0, &[mean - 2.0 * sd, mean + 2.0 * sd])?;
        let direction = if ends[1] < ends[0] { -1.0 } else { 1.0 };
        let mut tables = Vec::new();
        if self.weights.len() > 1 {
            let scores = (0..=(2.0 * REACH / STEP) as usize).map(|k| k as f64 * STEP - REACH);
            let eta: Vec<f64> = scores.map(|z| marginal.quantile(direction * z)).collect();
            tables = (0..self.weights.len()).map(|node| self.at(node, &eta)).collect::<Result<_>>()?;
        }
        Ok(move |z: f64| {
            if tables.is_empty() {
                return Ok(self.at(0, &[marginal.quantile(direction * z)])?[0]);
            }
            let mut knots: Vec<f64> = Vec::new();
            for table in &tables {
                let below = (((z + REACH) / STEP) as usize).min(table.len() - 2);
                knots.extend(&table[below..below + 2]);
            }
            knots.sort_unstable_by(f64::total_cmp);
            let probability = normal::cdf(z);
            let is_past = |x: f64| {
                tables.iter().zip(self.weights).map(|(t, w)| w * cdf(t, x)).sum::<f64>() >= probability
            };
            let above = knots.partition_point(|&x| !is_past(x)).clamp(1, knots.len() - 1);
            bisect(knots[above - 1], knots[above], |x| Ok(is_past(x)))
        })
    }
}

/// The distribution function at `x`, from quantiles at evenly spaced normal scores.
fn cdf(table: &[f64], x: f64) -> f64 {
    match table.partition_point(|&value| value <= x) {
        0 => 0.0,
        above if above == table.len() => 1.0,
        above => normal::cdf(
            (above as f64 - 1.0 + (x - table[above - 1]) / (table[above] - table[above - 1])) * STEP - REACH,
        ),
    }
}
