//! A search for modes of the hyperparameters' posterior that lie beyond a valley too deep for the fit.

use crate::inference::approximation::{Approximation, Method};
use crate::inference::state::State;
use crate::inference::{climb, curvature, Posterior};
use crate::model::Model;
use crate::parallel::map_heavy;
use crate::{Monitor, Result, Value};

/// How far from the fit's centre a search starts, along one axis of theta.
const SHIFTS: [f64; 4] = [-4.0, -1.5, 1.5, 4.0];

/// The hyperparameters' `values` at each summit, and the Laplace approximation of its `log_mass` up to
/// a constant. The first is the fit's own, and most of the others will be that one again.
pub fn modes(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let model = Model::read(task, monitor)?;
    let (laplace, size) = (Approximation::new(&model, Method::Evidence), model.free.len());
    let centre = task.get("design").numbers_of_len("centre", size)?;
    let search = |&(axis, shift): &(usize, f64)| -> Result<_> {
        let theta: Vec<f64> = (0..size).map(|k| centre[k] + if k == axis { shift } else { 0.0 }).collect();
        let start = laplace.evaluate(&laplace.clamp(&theta), &State::default())?;
        let guess = start.guess_curvature();
        let summit = climb(&laplace, start, guess, 0.05)?;
        let hessian = curvature(&laplace, &summit.point, &summit.curvature, 0.3)?.hessian;
        let log_mass = summit.point.value - 0.5 * hessian.solve_with_log_det(&summit.point.gradient)?.1;
        Ok((model.user_values(&summit.point.theta), log_mass))
    };
    let mut summits = vec![search(&(0, 0.0))?];
    let starts: Vec<_> = (0..size).flat_map(|axis| SHIFTS.map(|shift| (axis, shift))).collect();
    for found in map_heavy(&starts, search) {
        match found {
            Err(error) if error.is_recoverable() => {}
            found => summits.push(found?),
        }
    }
    let (values, log_masses): (Vec<_>, Vec<f64>) = summits.into_iter().unzip();
    Ok(Value::record([("values", values.concat().into()), ("log_mass", log_masses.into())]))
}
