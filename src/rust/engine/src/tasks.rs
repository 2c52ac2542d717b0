//! The engine's entry points, by name.

use crate::{Error, Monitor, Result, Value};

/// Runs a task on the current rayon pool. The result does not depend on the pool's size.
pub fn run(name: &str, task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let _ = (task, monitor);
    match name {
        "family" => crate::likelihood::evaluate(task),
        "version" => Ok(env!("CARGO_PKG_VERSION").into()),
        _ => Err(Error::Malformed(format!("no task is called `{name}`"))),
    }
}
