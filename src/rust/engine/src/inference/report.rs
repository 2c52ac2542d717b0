//! A fit's result, as plain data.

use super::approximation::{Approximation, Method};
use super::curve::Table;
use super::hyper::Integral;
use super::selection::Findings;
use super::state::State;
use super::trend::trends;
use crate::monitor::Work;
use crate::parallel::join;
use crate::posterior::mix;
use crate::prior::Hyperparameter;
use crate::vector::running_sums;
use crate::{Result, Value};

/// How the search for the mode and the choice of method went.
pub struct Search {
    pub converged: bool,
    pub is_concave: bool,
    /// The theta at which the method was chosen.
    pub chosen_at: Vec<f64>,
    pub best: Method,
    pub findings: Findings,
}

pub fn report(
    approximation: &Approximation,
    integral: Integral<State>,
    search: &Search,
) -> Result<Value<'static>> {
    let model = approximation.model;
    let used: Vec<_> =
        integral.weights.iter().copied().zip(&integral.points).filter(|used| used.0 > 0.0).collect();
    let marginals: Vec<_> =
        used.iter().map(|(weight, point)| (*weight, &point.state.marginals[..])).collect();
    let points: Vec<_> = used.iter().map(|used| model.user_values(&used.1.theta)).collect();
    let trends = model
        .monitor
        .time(Work::Marginals, || trends(model, &points, &marginals, approximation.has_walls()))?;
    let (marginals, sample) = join(
        || model.monitor.time(Work::Marginals, || mix(&marginals, approximation.has_walls(), model.monitor)),
        || integral.estimate.sample.iter().flat_map(|theta| model.user_values(theta)).collect::<Vec<_>>(),
    );
    let effective: f64 = used.iter().map(|(weight, point)| weight * point.state.effective_parameters).sum();
    let thetas = || used.iter().map(|used| &used.1.theta);

    let design = Value::record([
        ("values", points.concat().into()),
        ("weights", used.iter().map(|used| used.0).collect::<Vec<_>>().into()),
        ("thetas", thetas().flatten().copied().collect::<Vec<_>>().into()),
        ("centre", search.chosen_at.clone().into()),
        ("method", approximation.method.name().into()),
        ("best_method", search.best.name().into()),
    ]);
    let sample =
        Value::record([("values", sample.into()), ("weights", integral.estimate.weights.clone().into())]);
    let by_hyper = |values: &[f64]| -> Value<'static> {
        let place = |k| model.free.iter().position(|&free| free == k);
        (0..model.hypers.len()).map(|k| place(k).map_or(0.0, |axis| values[axis])).collect::<Vec<_>>().into()
    };
    let diagnostics = Value::record([
        ("converged", search.converged.into()),
        ("is_concave", search.is_concave.into()),
        ("edge_density", by_hyper(&integral.edge_density)),
        ("integration_error", integral.error.into()),
        ("latent_correction", search.findings.latent.into()),
        ("corrected_target", Value::from_indices([search.findings.target])),
        ("hyper_correction", search.findings.hyper.into()),
        ("correction_failed", search.findings.failed.into()),
        ("evaluations", (model.monitor.steps() as usize).into()),
    ]);
    let mut hypers = vec![Value::Null; model.hypers.len()];
    for (axis, &k) in model.free.iter().enumerate() {
        hypers[k] = hyper_marginal(&model.hypers[k], integral.table(axis));
    }
    Ok(Value::record([
        ("marginals", marginals?),
        ("trends", trends),
        ("row_targets", Value::from_indices(model.row_targets())),
        ("hypers", Value::sequence(hypers)),
        ("hyper_sample", sample),
        ("design", design),
        ("log_marginal_likelihood", (integral.estimate.log_integral + search.findings.evidence).into()),
        ("effective_parameters", effective.into()),
        ("diagnostics", diagnostics),
        ("timings", model.monitor.timings()),
    ]))
}

/// A hyperparameter's marginal on the user's scale.
fn hyper_marginal(hyper: &Hyperparameter, table: &Table) -> Value<'static> {
    let user = table.knots.iter().map(|knot| (hyper.to_user(knot.x), knot.value));
    let (x, density): (Vec<f64>, Vec<f64>) = user.map(|((x, rate), value)| (x, value.exp() / rate)).unzip();
    let cdf = running_sums(table.intervals().into_iter());
    let [mean, variance, _] = table.cumulants(|theta| hyper.to_user(theta).0);

    // The far tails are extrapolated, and may not have the mode.
    let bulk = (0..x.len()).filter(|&k| (1e-3..=0.999).contains(&cdf[k]));
    let top = bulk.max_by(|&a, &b| density[a].total_cmp(&density[b])).unwrap_or(1).clamp(1, x.len() - 2);
    let slope = |k: usize| (density[k + 1] - density[k]) / (x[k + 1] - x[k]);
    let share = (slope(top - 1) / (slope(top - 1) - slope(top))).clamp(0.0, 1.0);
    let mode = 0.5 * (x[top - 1] + x[top] + share * (x[top + 1] - x[top - 1]));
    Value::record([
        ("mean", mean.into()),
        ("sd", variance.sqrt().into()),
        ("mode", if mode.is_finite() { mode } else { x[top] }.into()),
        ("x", x.into()),
        ("density", density.into()),
        ("cdf", cdf.into()),
    ])
}
