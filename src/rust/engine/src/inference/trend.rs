//! How the latent field moves with the hyperparameters on which a family's mean depends.
//!
//! A Weibull shape and the intercept are strongly correlated, and the mean time depends on both. So the
//! predictor is split into a linear trend in such hyperparameters and a remainder, taken as independent.

use crate::model::{Block, Model};
use crate::posterior::{mix, Skewed};
use crate::vector::{add_scaled, dot};
use crate::{Result, Value};

/// A weighted regression, over the integration points, on some hyperparameters.
pub struct Trend {
    hypers: Vec<usize>,
    centre: Vec<f64>,
    /// For each hyperparameter, the weight of each point in its slope.
    levers: Vec<Vec<f64>>,
}

impl Trend {
    /// The regression on the hyperparameters of those `blocks` whose mean varies over the `points`, which
    /// hold every hyperparameter's value.
    pub fn new(blocks: &[Block], points: &[Vec<f64>], weights: &[f64]) -> Result<Self> {
        let mut hypers = Vec::new();
        for block in blocks {
            if mean_varies(block, points)? {
                hypers.extend(block.hypers.iter().map(|&k| k as usize));
            }
        }
        let weighted = |values: &[f64]| values.iter().zip(weights).map(|(a, b)| a * b).collect::<Vec<_>>();
        let (mut centre, mut levers) = (Vec::new(), vec![vec![0.0; points.len()]; hypers.len()]);
        // Gram-Schmidt, which passes over a hyperparameter that is fixed or that the others explain.
        let mut basis: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
        for (j, &hyper) in hypers.iter().enumerate() {
            let mut column: Vec<f64> = points.iter().map(|point| point[hyper]).collect();
            let size = dot(&weighted(&column), &column);
            centre.push(dot(weights, &column) / weights.iter().sum::<f64>());
            column.iter_mut().for_each(|value| *value -= centre[j]);
            let mut recipe: Vec<f64> = (0..hypers.len()).map(|k| f64::from(k == j)).collect();
            for (earlier, earlier_recipe) in &basis {
                let share = dot(&weighted(earlier), &column) / dot(&weighted(earlier), earlier);
                add_scaled(&mut column, -share, earlier);
                add_scaled(&mut recipe, -share, earlier_recipe);
            }
            let square = dot(&weighted(&column), &column);
            if square > 1e-14 * size {
                levers
                    .iter_mut()
                    .zip(&recipe)
                    .for_each(|(lever, r)| add_scaled(lever, r / square, &weighted(&column)));
                basis.push((column, recipe));
            }
        }
        Ok(Self { hypers, centre, levers })
    }

    /// For each hyperparameter, the slopes of `len` quantities, of which `mean(point, quantity)` gives the means.
    pub fn slopes(&self, len: usize, mean: impl Fn(usize, usize) -> f64) -> Vec<Vec<f64>> {
        let slope = |lever: &[f64], target| {
            lever.iter().enumerate().map(|(k, weight)| weight * mean(k, target)).sum()
        };
        self.levers.iter().map(|lever| (0..len).map(|target| slope(lever, target)).collect()).collect()
    }

    /// The distance of the regression's hyperparameters from their centre.
    pub fn deviation(&self, point: &[f64]) -> Vec<f64> {
        self.hypers.iter().zip(&self.centre).map(|(&k, centre)| point[k] - centre).collect()
    }
}

fn mean_varies(block: &Block, points: &[Vec<f64>]) -> Result<bool> {
    if block.hypers.is_empty() || block.weights.is_empty() {
        return Ok(false);
    }
    let mut means = vec![0.0; points.len()];
    for (point, mean) in points.iter().zip(means.chunks_mut(1)) {
        let parameters: Vec<f64> = block.hypers.iter().map(|&k| point[k as usize]).collect();
        block.likelihood.at(&parameters)?.mean(&[0], &[0.3], mean)?;
    }
    Ok(means.iter().any(|&mean| mean != means[0] || mean.is_infinite()))
}

/// For each response, `Null` or the trend: its `centre`, its `slopes` and the remainders' `marginals`.
pub fn trends(
    model: &Model,
    points: &[Vec<f64>],
    marginals: &[(f64, &[Skewed])],
    has_walls: bool,
) -> Result<Value<'static>> {
    let weights: Vec<f64> = marginals.iter().map(|point| point.0).collect();
    let of_block = |block: &[Block]| {
        let trend = Trend::new(block, points, &weights)?;
        if trend.hypers.is_empty() {
            return Ok(Value::Null);
        }
        let slopes = trend.slopes(marginals[0].1.len(), |k, target| marginals[k].1[target].mean);
        let remainders = |(point, (_, marginals)): (&Vec<f64>, &(f64, &[Skewed]))| {
            let mut remainders = marginals.to_vec();
            for (deviation, slopes) in trend.deviation(point).iter().zip(&slopes) {
                remainders
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(remainder, slope)| remainder.mean -= slope * deviation);
            }
            remainders
        };
        let remainders: Vec<Vec<Skewed>> = points.iter().zip(marginals).map(remainders).collect();
        let remainders: Vec<_> =
            weights.iter().zip(&remainders).map(|(&weight, rest)| (weight, &rest[..])).collect();
        Ok(Value::record([
            ("marginals", mix(&remainders, has_walls, model.monitor)?),
            ("centre", trend.centre.into()),
            ("slopes", slopes.concat().into()),
        ]))
    };
    Ok(Value::sequence(model.observations.blocks.chunks(1).map(of_block).collect::<Result<Vec<_>>>()?))
}
