//! The whole fit: the mode of theta, the choice of method, the integration, and the mixed marginals.

use super::approximation::{Approximation, Method};
use super::hyper::{climb, curvature, integrate, Curvature, Integration, Point, Posterior, Summit};
use super::report::{report, Search};
use super::selection::{choose, repeat, Choice};
use super::state::State;
use crate::model::Model;
use crate::vector::{dot, largest, moved};
use crate::{Error, Monitor, Result, Value};

pub fn fit(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let control = task.get("control");
    let method =
        Some(control.text("strategy")?).filter(|&name| name != "auto").map(Method::read).transpose()?;
    let rule = match control.text("integration")? {
        "auto" => Integration::Auto,
        "grid" => Integration::Grid,
        "ccd" => Integration::CentralComposite,
        "mode" | "pilot" => Integration::Mode,
        other => return Err(Error::Malformed(format!("no integration is called `{other}`"))),
    };
    let model = Model::read(task, monitor)?;
    // The integration corrects for a centre that is a little off the mode, and a pilot needs no better.
    let is_exact = control.text("integration")? == "mode";
    let (tolerance, span) = if is_exact { (0.005, 0.03) } else { (0.4, 0.3) };

    let mut laplace = Approximation::new(&model, Method::Evidence);
    laplace.is_exact = is_exact;
    let start = first_point(&laplace, &control.numbers("start")?)?;
    let guess = start.guess_curvature();
    let mut summit = climb(&laplace, start, guess, tolerance)?;
    check_bounded(&laplace, &summit.point)?;
    let mut restarts = 0;
    let (hessian, is_concave, step) = loop {
        let Curvature { hessian, is_concave, around } =
            curvature(&laplace, &summit.point, &summit.curvature, span)?;
        summit.point.state.learn_from(&around);
        let step = hessian.solve(&summit.point.gradient)?;
        let is_near = dot(&step, &summit.point.gradient) < 1.0 && largest(step.iter().copied()) < 0.5;
        if is_near || restarts == 3 {
            break (hessian, is_concave, if is_near { step } else { vec![0.0; step.len()] });
        }
        // The search's own curvature had made the mode seem closer than it is.
        restarts += 1;
        summit = climb(&laplace, summit.point, hessian, 0.5 * tolerance)?;
        check_bounded(&laplace, &summit.point)?;
    };

    let theta = laplace.clamp(&moved(&summit.point.theta, 1.0, &step));
    let covariance = hessian.map_eigenvalues(f64::recip)?;
    let finish = |method: Option<Method>, has_failed: bool| {
        let Choice { mut approximation, best, mut centre, mut findings } =
            choose(&model, method, &theta, &summit.point.state, &covariance)?;
        findings.failed |= has_failed;
        approximation.is_exact = laplace.is_exact;
        centre.state.inherit(&summit.point.state);
        let Summit { point: centre, converged, .. } =
            climb(&approximation, centre, hessian.clone(), tolerance)?;
        let integral = integrate(&approximation, centre, hessian.clone(), rule)?;
        report(
            &approximation,
            integral,
            &Search { converged, is_concave, chosen_at: theta.clone(), best, findings },
        )
    };
    match finish(method, false) {
        // Expectation propagation may work at the centre and nowhere near it.
        Err(error) if error.is_recoverable() && method.is_none() && !model.observations.is_quadratic() => {
            finish(Some(Method::SimplifiedLaplace), true)
        }
        outcome => outcome,
    }
}

/// Refuses a posterior that still rises where a hyperparameter's range ends, as an exact fit's does.
fn check_bounded(laplace: &Approximation, top: &Point<State>) -> Result<()> {
    for (axis, &(lower, upper)) in laplace.limits().iter().enumerate() {
        let outwards = top.gradient[axis]
            * (f64::from(top.theta[axis] >= upper - 1e-6) - f64::from(top.theta[axis] <= lower + 1e-6));
        if outwards > 0.0 {
            return Err(Error::Unbounded { hyper: laplace.model.free[axis] });
        }
    }
    Ok(())
}

/// The starting values, or a point some way from them if the numerics fail there. Those `given`, on
/// the user's scale, replace the hyperparameters' own where they are in range.
fn first_point(laplace: &Approximation, given: &[f64]) -> Result<Point<State>> {
    let model = laplace.model;
    let start = |&k: &usize| {
        let hyper = &model.hypers[k];
        let given = given.get(k).map(|&value| hyper.to_internal(value)).filter(|theta| theta.is_finite());
        given.unwrap_or_else(|| hyper.to_internal(hyper.start))
    };
    let start: Vec<f64> = model.free.iter().map(start).collect();
    let failure = match laplace.evaluate(&laplace.clamp(&start), &State::default()) {
        Ok(point) if point.is_finite() => return Ok(point),
        Ok(_) => Error::Numerical("the posterior density is zero at the starting values".into()),
        Err(error) if error.is_recoverable() => error,
        Err(error) => return Err(error),
    };
    for shift in [-1.0, 1.0, -3.0, 3.0].into_iter().filter(|_| !start.is_empty()) {
        if let Some(point) = laplace
            .attempt(&start.iter().map(|theta| theta + shift).collect::<Vec<_>>(), &State::default())?
        {
            return Ok(point);
        }
    }
    Err(failure)
}

/// The log posterior density of the task's `theta`, with its gradient, under its `method`.
pub fn log_posterior(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let (model, method) = (Model::read(task, monitor)?, Method::read(task.text("method")?)?);
    let centre = repeat(&model, method, method, &task.numbers_of_len("theta", model.free.len())?)?.centre;
    Ok(Value::record([("value", centre.value.into()), ("gradient", centre.gradient.into())]))
}
