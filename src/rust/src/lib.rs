//! The R binding: one entry point, which runs a named engine task off R's thread.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod convert;
mod host;

use extendr_api::prelude::*;
use lapwing_engine::{Error as EngineError, Value};

/// Returns `list(value = )` or `list(error = )`. Failures are values because an R error raised
/// here would jump over Rust frames, and extendr would use its text as a C format string.
#[extendr]
fn run_task(name: &str, task: Robj, threads: i32, invoke: Function, poll: Function) -> Robj {
    let host = host::Host { threads: threads.max(0) as usize, invoke, poll };
    let outcome = match host.run(name, &task) {
        Ok(value) => ("value", value),
        Err(error) => ("error", describe(&error)),
    };
    convert::to_r(Value::record([outcome]))
}

fn describe(error: &EngineError) -> Value<'static> {
    let (kind, node, bytes) = match *error {
        EngineError::Input(_) => ("input", None, None),
        EngineError::Malformed(_) => ("internal", None, None),
        EngineError::NotPositiveDefinite { node } => ("singular", Some(node), None),
        EngineError::Unbounded { hyper } => ("improper", Some(hyper), None),
        EngineError::Numerical(_) => ("numerical", None, None),
        EngineError::TooLarge { bytes, node } => ("too_large", Some(node), Some(bytes)),
        EngineError::Callback => ("callback", None, None),
        EngineError::Interrupted => ("interrupted", None, None),
    };
    Value::record([
        ("kind", kind.into()),
        ("message", error.to_string().as_str().into()),
        ("node", Value::from_indices(node)),
        ("bytes", bytes.map_or(Value::Null, Value::from)),
    ])
}

extendr_module! {
    mod lapwing;
    fn run_task;
}
