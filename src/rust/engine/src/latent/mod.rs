//! The latent field's prior: independent components, each a Kronecker product of factors.
//!
//! A factor is Σₖ cₖ(θ) Mₖ with fixed sparse Mₖ, so the whole precision is a fixed list of entries, each
//! multiplied by one of a few coefficients. Only those coefficients depend on the hyperparameters.

mod component;
mod determinant;
mod factor;
mod kinds;

pub use component::Component;
pub use determinant::determinant_task;

use crate::sparse::Subspace;
use crate::{Monitor, Result, Value};

/// Adds `value` times a coefficient to the precision at (`row`, `column`), with `row >= column`.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: u32,
    pub column: u32,
    pub coefficient: u32,
    pub value: f64,
}

pub struct LatentField {
    pub size: usize,
    pub mean: Vec<f64>,
    pub entries: Vec<Entry>,
    pub subspace: Subspace,
    pub components: Vec<Component>,
    pub coefficient_count: usize,
}

/// The prior at given hyperparameters.
#[derive(Clone, Default)]
pub struct FieldState {
    pub coefficients: Vec<f64>,
    /// (coefficient, hyperparameter, derivative)
    pub jacobian: Vec<(u32, u32, f64)>,
    /// log p(x) = `log_normaliser` − (x − mean)ᵀQ(x − mean) / 2, in orthonormal coordinates of the
    /// constraints' null space. Flat directions have density 1.
    pub log_normaliser: f64,
    /// Of `log_normaliser`, by hyperparameter.
    pub gradient: Vec<f64>,
}

impl LatentField {
    /// The components lie one after another.
    pub fn read(
        components: &[&Value],
        hyper_count: usize,
        max_bytes: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut field = Self {
            size: 0,
            mean: Vec::new(),
            entries: Vec::new(),
            subspace: Subspace::whole(0),
            components: Vec::new(),
            coefficient_count: 0,
        };
        for task in components {
            monitor.check()?;
            Component::append(&mut field, task, hyper_count, max_bytes, monitor)?;
        }
        Ok(field)
    }

    /// Analyses the factorisations that the log-determinants need, which `at` would otherwise do first.
    pub fn analyse(&self, monitor: &Monitor) -> Result<()> {
        self.components
            .iter()
            .flat_map(|component| &component.factors)
            .try_for_each(|factor| factor.analyse(monitor))
    }

    /// `hypers` are the whole model's, on the user's scale.
    pub fn at(&self, hypers: &[f64], monitor: &Monitor) -> Result<FieldState> {
        let mut state = FieldState { gradient: vec![0.0; hypers.len()], ..FieldState::default() };
        for component in &self.components {
            component.add_to(&mut state, hypers, monitor)?;
        }
        Ok(state)
    }
}

/// The prior of `components` at `hypers`, for inspection: the precision's entries, each with its derivative
/// in every hyperparameter, and the normaliser with its gradient.
pub fn prior_task(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let hypers = task.numbers("hypers")?;
    let field = LatentField::read(&task.items("components")?, hypers.len(), usize::MAX, monitor)?;
    let state = field.at(&hypers, monitor)?;
    let matrix = |coefficients: &[f64]| {
        let entry = |e: &Entry| (e.row, e.column, e.value * coefficients[e.coefficient as usize]);
        let triplets = field.entries.iter().map(entry);
        crate::sparse::SparseRows::from_triplets(field.size, field.size, triplets).to_value()
    };
    let derivative = |hyper: usize| {
        let mut slopes = vec![0.0; field.coefficient_count];
        for &(coefficient, _, slope) in state.jacobian.iter().filter(|item| item.1 as usize == hyper) {
            slopes[coefficient as usize] += slope;
        }
        matrix(&slopes)
    };
    Ok(Value::record([
        ("precision", matrix(&state.coefficients)),
        ("derivatives", Value::sequence((0..hypers.len()).map(derivative))),
        ("log_normaliser", state.log_normaliser.into()),
        ("gradient", state.gradient.clone().into()),
    ]))
}
