//! Rebuilds the approximation at a fit's integration points, for predictions, draws and criteria.

use super::approximation::{Approximation, Method};
use super::conditional::Conditional;
use super::selection::{repeat, Choice};
use super::state::State;
use crate::model::Model;
use crate::parallel::map_heavy;
use crate::posterior::Skewed;
use crate::{Result, Value};

pub struct Revisit<'a> {
    pub weights: Vec<f64>,
    thetas: Vec<Vec<f64>>,
    pub approximation: Approximation<'a>,
    centre: State,
}

impl<'a> Revisit<'a> {
    /// The model may have more nodes and unobserved rows than the one that `design` was made for.
    pub fn read(model: &'a Model<'a>, design: &Value) -> Result<Self> {
        let (weights, size) = (design.numbers("weights")?.into_owned(), model.free.len());
        let thetas = design.numbers_of_len("thetas", size * weights.len())?;
        let [method, best] = [design.text("method")?, design.text("best_method")?].map(Method::read);
        let Choice { approximation, centre, .. } =
            repeat(model, method?, best?, &design.numbers_of_len("centre", size)?)?;
        let thetas = (0..weights.len()).map(|k| thetas[k * size..][..size].to_vec()).collect();
        Ok(Self { weights, thetas, approximation, centre: centre.state })
    }

    /// Calls `visit` with the number, the Gaussian approximation and the targets' corrected marginals
    /// of each of `points`, several at a time.
    pub fn map<T: Send>(
        &self,
        points: &[usize],
        visit: impl Fn(usize, &Conditional<'a>, Vec<Skewed>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results = map_heavy(points, |&k| {
            let conditional = self.approximation.conditional(&self.thetas[k], &self.centre)?;
            let marginals = self.approximation.describe(&self.thetas[k], &conditional)?.state.marginals;
            let result = visit(k, &conditional, marginals);
            conditional.release();
            result
        });
        results.into_iter().collect()
    }
}
