//! The engine's entry points, by name.

use crate::{Error, Monitor, Result, Value};

/// Runs a task on the current rayon pool, or outside one on this thread alone. The result is the same.
pub fn run(name: &str, task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    match name {
        "fit" => crate::inference::fit::fit(task, monitor),
        "log_posterior" => crate::inference::fit::log_posterior(task, monitor),
        "summarise" => crate::posterior::summaries::summarise(task, monitor),
        "density" => crate::posterior::summaries::density(task, monitor),
        "distribution" => crate::posterior::summaries::distribution(task, monitor),
        "smooth_sample" => crate::posterior::sample::smooth(task),
        "predict" => crate::prediction::predict(task, monitor),
        "covariance" => crate::prediction::covariance(task, monitor),
        "match_rows" => crate::prediction::match_rows(task, monitor),
        "response" => crate::prediction::response(task, monitor),
        "predictive" => crate::prediction::predictive(task, monitor),
        "normal_rule" => crate::prediction::normal_rule(task),
        "draw" => crate::prediction::draw(task, monitor),
        "criteria" => crate::criteria::criteria(task, monitor),
        "modes" => crate::criteria::modes(task, monitor),
        "accuracy" => crate::criteria::accuracy(task, monitor),
        "family" => crate::likelihood::evaluate(task),
        "mesh_build" => crate::mesh::build(task, monitor),
        "mesh_elements" => crate::mesh::elements(task),
        "mesh_locate" => crate::mesh::locate(task, monitor),
        "mesh_overlay" => crate::mesh::overlay(task, monitor),
        "survey_walks" => crate::anchors::survey(task),
        "through_anchors" => crate::anchors::interpolate(task),
        "determinant" => crate::latent::determinant_task(task, monitor),
        "latent_prior" => crate::latent::prior_task(task, monitor),
        "prior_density" => crate::prior::density_task(task),
        "prior_table" => crate::prior::table_task(task),
        "sparse_compact" => crate::matrices::compact(task),
        "sparse_times" => crate::matrices::times(task),
        "sparse_product" => crate::matrices::product(task),
        "shorten" => crate::matrices::shorten(task),
        "cores" => crate::machine::cores_task(),
        "spare_bytes" => crate::machine::spare_bytes_task(task),
        _ => Err(Error::Malformed(format!("no task is called `{name}`"))),
    }
}
