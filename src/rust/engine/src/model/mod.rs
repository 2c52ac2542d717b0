//! A latent Gaussian model, with everything that is worked out once for all hyperparameter values.

mod design;
mod given;
mod gram;
mod layout;
mod observations;
mod predictor;
mod prior_matrix;
mod tiles;
mod unroll;

use std::sync::{Arc, Mutex};

pub use design::Design;
use gram::ScaledGram;
pub use layout::{Covariance, Layout};
pub use observations::{Block, Observations, SiteLikelihood};
pub use predictor::Predictor;
pub use prior_matrix::PriorMatrix;

use crate::latent::{FieldState, LatentField};
use crate::machine::spare_bytes;
use crate::monitor::Work;
use crate::parallel::{join, Scatter};
use crate::prior::Hyperparameter;
use crate::sparse::{Factor, Symbolic};
use crate::{Monitor, Result, Value};

/// Marginals are wanted for *targets*: the latent nodes, then the design's distinct rows. The first
/// rows are the *sites*, which have observations.
pub struct Model<'a> {
    pub hypers: Vec<Hyperparameter>,
    /// The hyperparameters that are not fixed; on their internal scales they form theta.
    pub free: Vec<usize>,
    pub field: LatentField,
    pub design: Design,
    pub observations: Observations,
    pub layout: Layout,
    pub prior_matrix: PriorMatrix,
    /// For sums from the sites to their nodes.
    pub to_nodes: Scatter,
    /// The targets that stand for fixed effects.
    pub key_targets: Vec<usize>,
    pub symbolic: Arc<Symbolic>,
    pub monitor: &'a Monitor,
    scaled_gram: Option<ScaledGram>,
    idle_factors: Mutex<Vec<Factor>>,
}

/// The vectors and marginals that a hyperparameter point holds for each node and each distinct row.
const TARGET_BYTES: usize = 300;

/// These grow in step with the data, so only the system limits them. The node past the last means the rows.
fn afford_targets(field: &LatentField, design: &Design) -> Result<()> {
    let bytes = TARGET_BYTES * (field.size + design.len());
    if spare_bytes(bytes) == bytes {
        return Ok(());
    }
    let largest = field.components.iter().map(|component| &component.nodes).max_by_key(|nodes| nodes.len());
    let node = largest.filter(|nodes| nodes.len() > design.len()).map_or(field.size, |nodes| nodes.start);
    Err(crate::Error::TooLarge { bytes, node })
}

fn scatter_to_nodes(design: &Design, size: usize) -> Scatter {
    Scatter::new(
        design.sites,
        size,
        design.sites * (1 + design.width) + design.nodes.len(),
        |sites, marks| {
            marks.add_range(0..design.width);
            design.nodes[design.slots_of(&sites)].iter().for_each(|&node| marks.add(node as usize));
        },
    )
}

impl<'a> Model<'a> {
    /// Reads the `model` and the memory limit in the `control` of a task.
    pub fn read(task: &Value, monitor: &'a Monitor) -> Result<Self> {
        let (model, max_bytes) = (task.get("model"), spare_bytes(task.get("control").count("max_bytes")?));
        monitor.time(Work::Analysis, || {
            let hypers =
                model.items("hypers")?.into_iter().map(Hyperparameter::read).collect::<Result<Vec<_>>>()?;
            let field = LatentField::read(&model.items("components")?, hypers.len(), max_bytes, monitor)?;
            let likelihoods = model.items("likelihoods")?;
            let row_count = model.get("design").count("rows")?;
            let observed = likelihoods
                .iter()
                .map(|block| block.indices("rows", row_count))
                .collect::<Result<Vec<_>>>()?;
            let design = Design::read(model.get("design"), &observed, field.size, hypers.len(), monitor)?;
            afford_targets(&field, &design)?;
            let key_rows = model.indices("key_rows", row_count)?;
            // The ordering is serial, so all else is done beside it.
            let analyse = || -> Result<_> {
                let (pattern, tiles) = Layout::find_pattern(&design, &field, max_bytes)?;
                monitor.check()?;
                let (symbolic, maps) = join(
                    || Symbolic::new(&pattern, &field.subspace, max_bytes, monitor),
                    || (PriorMatrix::new(&field, &pattern), Layout::new(&design, pattern.clone(), tiles)),
                );
                Ok((symbolic?, maps))
            };
            let observe = || Observations::read(&likelihoods, &observed, &design, hypers.len());
            let (analysis, observations) = join(analyse, || field.analyse(monitor).and_then(|()| observe()));
            let ((symbolic, (prior_matrix, layout)), observations) = (analysis?, observations?);
            // Each hyperparameter point in flight has a factor, H and its inverse, and some vectors.
            let entries = symbolic.factor_len() + layout.pattern.len();
            let point_bytes = 16 * entries + TARGET_BYTES * (field.size + design.len());
            crate::parallel::limit_heavy_jobs(max_bytes / point_bytes.max(1));
            Ok(Self {
                free: (0..hypers.len()).filter(|&k| hypers[k].is_free()).collect(),
                key_targets: key_rows
                    .iter()
                    .map(|&row| field.size + design.distinct[row as usize] as usize)
                    .collect(),
                symbolic: Arc::new(symbolic),
                scaled_gram: ScaledGram::new(&design, &layout, &observations),
                observations,
                idle_factors: Mutex::default(),
                to_nodes: scatter_to_nodes(&design, field.size),
                prior_matrix,
                hypers,
                field,
                design,
                layout,
                monitor,
            })
        })
    }

    pub fn targets(&self) -> usize {
        self.field.size + self.design.len()
    }

    /// The target of each of the task's design rows.
    pub fn row_targets(&self) -> impl Iterator<Item = usize> + '_ {
        self.design.distinct.iter().map(|&row| self.field.size + row as usize)
    }

    /// The dimension of the latent field under its constraints.
    pub fn dimension(&self) -> usize {
        self.field.size - self.field.subspace.constraints.len()
    }

    /// Every hyperparameter on the user's scale.
    pub fn user_values(&self, theta: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = self.hypers.iter().map(|hyper| hyper.start).collect();
        for (&k, &theta) in self.free.iter().zip(theta) {
            values[k] = self.hypers[k].to_user(theta).0;
        }
        values
    }

    /// Q on H's pattern.
    pub fn prior_precision(&self, prior: &FieldState) -> Vec<f64> {
        self.prior_matrix.on_pattern(&prior.coefficients, &self.layout.pattern)
    }

    /// H on its pattern, for the sites' `precisions`.
    pub fn precision(&self, prior: &FieldState, predictor: &Predictor, precisions: &[f64]) -> Vec<f64> {
        let mut values = self.prior_precision(prior);
        if !self.scaled_gram.as_ref().is_some_and(|gram| gram.add_to(&mut values, precisions)) {
            self.layout.add_gram(predictor, precisions, &mut values);
        }
        values
    }

    /// A factor's memory is reused, since fresh pages cost as much as a small factorisation.
    pub fn borrow_factor(&self) -> Factor {
        let idle = self.idle_factors.lock().ok().and_then(|mut idle| idle.pop());
        idle.unwrap_or_else(|| Factor::new(Arc::clone(&self.symbolic)))
    }

    pub fn return_factor(&self, factor: Factor) {
        if let Ok(mut idle) = self.idle_factors.lock() {
            idle.push(factor);
        }
    }
}
