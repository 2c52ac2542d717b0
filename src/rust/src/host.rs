//! Runs the engine on its own threads while R's thread serves callbacks, progress and interrupts.

use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{channel, Receiver, RecvTimeoutError, Sender};
use std::sync::Arc;
use std::time::{Duration, Instant};

use extendr_api::prelude::*;
use lapwing_engine::value::Callback;
use lapwing_engine::{Error as EngineError, Monitor, Result as EngineResult, Value};

use crate::convert::{to_r, Tree};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

type Outcome = EngineResult<Value<'static>>;

enum Message {
    Call { function: usize, arguments: Vec<Vec<f64>>, reply: Sender<EngineResult<Vec<f64>>> },
    Done(Outcome),
}

pub struct Host {
    /// With none, a task that is brief and calls no function of R's runs on R's own thread.
    pub threads: usize,
    /// `invoke(f, arguments)` calls a user's function, and gives `NULL` if that fails.
    pub invoke: Function,
    /// `poll(steps)` shows progress, and gives `TRUE` unless the user has interrupted.
    pub poll: Function,
}

impl Host {
    pub fn run(&self, name: &str, task: &Robj) -> Outcome {
        let (sender, receiver) = channel();
        let mut functions = Vec::new();
        let tree = Tree::open(task.clone());
        let task = tree.value(&mut |function| {
            functions.push(function.clone());
            remote_call(functions.len() - 1, sender.clone())
        })?;
        let monitor = Monitor::default();
        let compute = || {
            catch_unwind(AssertUnwindSafe(|| lapwing_engine::run(name, &task, &monitor)))
                .unwrap_or_else(|_| Err(EngineError::Malformed(format!("`{name}` panicked"))))
        };
        if self.threads == 0 && functions.is_empty() {
            return compute();
        }
        let is_done = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&is_done);
        // A pool for each call, because rayon's global pool hangs in a forked child.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.max(1))
            .start_handler(move |_| lapwing_engine::attend(&seen))
            .build()
            .map_err(|error| {
                is_done.store(true, Relaxed);
                EngineError::Input(format!("cannot start {} threads: {error}", self.threads))
            })?;
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                let outcome = compute();
                is_done.store(true, Relaxed);
                // The receiver outlives this scope, so the send cannot fail.
                let _ = sender.send(Message::Done(outcome));
            });
            self.serve(&receiver, &functions, &monitor)
        })
    }

    fn serve(&self, receiver: &Receiver<Message>, functions: &[Robj], monitor: &Monitor) -> Outcome {
        let mut polled = Instant::now();
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(Message::Done(outcome)) => return monitor.check().and(outcome),
                Ok(Message::Call { function, arguments, reply }) => {
                    let _ =
                        reply.send(monitor.check().and_then(|()| self.call(&functions[function], arguments)));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(EngineError::Interrupted),
            }
            if polled.elapsed() >= POLL_INTERVAL && monitor.check().is_ok() {
                polled = Instant::now();
                let answer = self.poll.call(pairlist!(monitor.steps() as f64));
                if answer.ok().and_then(|answer| answer.as_bool()) != Some(true) {
                    monitor.cancel();
                }
            }
        }
    }

    fn call(&self, function: &Robj, arguments: Vec<Vec<f64>>) -> EngineResult<Vec<f64>> {
        let arguments = to_r(Value::sequence(arguments.into_iter().map(Value::from)));
        let result = self.invoke.call(pairlist!(function, arguments));
        result.ok().and_then(|result| result.as_real_vector()).ok_or(EngineError::Callback)
    }
}

fn remote_call(function: usize, sender: Sender<Message>) -> Callback {
    Arc::new(move |arguments| {
        let (reply, answer) = channel();
        sender.send(Message::Call { function, arguments, reply }).map_err(|_| EngineError::Interrupted)?;
        answer.recv().map_err(|_| EngineError::Interrupted)?
    })
}
