//! The engine's entry points, by name.

use crate::{Error, Monitor, Result, Value};

/// Runs a task on the current rayon pool. The result does not depend on the pool's size.
pub fn run(name: &str, task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    match name {
        "family" => crate::likelihood::evaluate(task),
        "mesh_build" => crate::mesh::build(task, monitor),
        "mesh_elements" => crate::mesh::elements(task),
        "mesh_locate" => crate::mesh::locate(task, monitor),
        "mesh_overlay" => crate::mesh::overlay(task, monitor),
        "version" => Ok(env!("CARGO_PKG_VERSION").into()),
        "determinant" => crate::latent::determinant_task(task, monitor),
        "latent_prior" => crate::latent::prior_task(task, monitor),
        "prior_density" => crate::prior::density_task(task),
        "prior_table" => crate::prior::table_task(task),
        _ => Err(Error::Malformed(format!("no task is called `{name}`"))),
    }
}
