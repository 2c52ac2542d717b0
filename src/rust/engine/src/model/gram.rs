//! A'WA for Gaussian responses, where the hyperparameters usually do no more than scale it.

use super::{Design, Layout, Observations, Predictor};
use crate::parallel::long;

pub struct ScaledGram {
    /// Each site's total weight, and A'WA for those as precisions.
    weights: Vec<f64>,
    values: Vec<f64>,
}

impl ScaledGram {
    /// `None` unless it may hold, and scaling it is less work than a pass over the rows.
    pub fn new(design: &Design, layout: &Layout, observations: &Observations) -> Option<Self> {
        let [block] = &observations.blocks[..] else { return None };
        let is_cheaper = layout.gram_work > layout.pattern.len();
        (is_cheaper && observations.is_quadratic() && design.scales.is_empty()).then(|| {
            let weights =
                long::tabulate(design.sites, |site| block.weights[block.entries_of(site)].iter().sum());
            let mut values = long::zeros(layout.pattern.len());
            layout.add_gram(&Predictor::new(design, &[]), &weights, &mut values);
            Self { weights, values }
        })
    }

    /// Adds A'WA to `values` if the `precisions` are a multiple of the weights, and tells whether they are.
    pub fn add_to(&self, values: &mut [f64], precisions: &[f64]) -> bool {
        let Some((precision, weight)) = precisions.first().zip(self.weights.first()) else { return false };
        let multiple = precision / weight;
        let agrees = |i: usize| (precisions[i] - multiple * self.weights[i]).abs() <= 1e-12 * precisions[i];
        let is_multiple = long::parts(precisions.len(), |mut sites| sites.all(agrees)).all(|all| all);
        if is_multiple {
            long::add_scaled(values, multiple, &self.values);
        }
        is_multiple
    }
}
