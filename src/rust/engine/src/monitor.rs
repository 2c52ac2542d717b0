//! State that a running task shares with its caller: cancellation, progress and timings.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::{Error, Result, Value};

/// The kinds of work that are timed and counted.
#[derive(Clone, Copy)]
pub enum Work {
    Analysis,
    Assembly,
    Factorisation,
    SelectedInverse,
    Solve,
    Likelihood,
    Marginals,
}

const WORK_NAMES: [&str; 7] =
    ["analysis", "assembly", "factorisation", "selected_inverse", "solve", "likelihood", "marginals"];

#[derive(Default)]
pub struct Monitor {
    cancelled: AtomicBool,
    steps: AtomicU64,
    nanoseconds: [AtomicU64; WORK_NAMES.len()],
    calls: [AtomicU64; WORK_NAMES.len()],
}

impl Monitor {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Long loops call this often enough to stop within a fraction of a second.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    /// Counts one evaluated hyperparameter point, for progress reports.
    pub fn step(&self) {
        self.steps.fetch_add(1, Relaxed);
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    pub fn time<T>(&self, work: Work, run: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = run();
        self.nanoseconds[work as usize].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        self.calls[work as usize].fetch_add(1, Relaxed);
        result
    }

    /// Seconds, summed over concurrent calls, and the number of calls, for each kind of work.
    pub fn timings(&self) -> Value<'static> {
        let read = |counters: &[AtomicU64], unit: f64| -> Value<'static> {
            counters.iter().map(|counter| counter.load(Relaxed) as f64 * unit).collect::<Vec<_>>().into()
        };
        Value::record([
            ("work", Value::Texts(WORK_NAMES.map(String::from).to_vec())),
            ("seconds", read(&self.nanoseconds, 1e-9)),
            ("calls", read(&self.calls, 1.0)),
        ])
    }
}
