//! Jobs that write to separate places.
//!
//! Waking a thread takes as long as many of these jobs, so a thread without work keeps looking for some.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Result;

/// How long a thread looks for work before it sleeps.
const PATIENCE: Duration = Duration::from_micros(500);

/// Does the pool's pending work until `is_done` is set, or until `sleep` declines to wait on.
fn help_until(is_done: &AtomicBool, sleep: impl Fn() -> bool) {
    let mut idle_since = None;
    while !is_done.load(Relaxed) {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            idle_since = None;
        } else if idle_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            std::thread::yield_now();
        } else if !sleep() {
            return;
        }
    }
}

/// Keeps a new thread of the pool ready for work until `is_done` is set.
pub fn attend(is_done: &AtomicBool) {
    help_until(is_done, || {
        std::thread::sleep(PATIENCE / 4);
        true
    });
}

/// As `rayon::join`.
pub fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if super::threads() == 1 {
        return (a(), b());
    }
    let (has_begun, is_done) = (AtomicBool::new(false), AtomicBool::new(false));
    let first = || {
        let result = a();
        if has_begun.load(Relaxed) {
            help_until(&is_done, || false);
        }
        result
    };
    let second = || {
        has_begun.store(true, Relaxed);
        let result = b();
        is_done.store(true, Relaxed);
        result
    };
    rayon::join(first, second)
}

/// Runs the jobs in any order, until one fails.
#[inline]
pub fn run_jobs<T: Send>(
    is_parallel: bool,
    mut jobs: impl Iterator<Item = T>,
    run: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    if !is_parallel || jobs.size_hint().1 == Some(1) || super::threads() == 1 {
        return jobs.try_for_each(run);
    }
    let jobs: Vec<Mutex<Option<T>>> = jobs.map(|job| Mutex::new(Some(job))).collect();
    let claim = |k: usize| jobs[k].lock().unwrap_or_else(PoisonError::into_inner).take();
    let has_failed = AtomicBool::new(false);
    halve(0..jobs.len(), &|k| {
        let outcome = claim(k).filter(|_| !has_failed.load(Relaxed)).map_or(Ok(()), &run);
        outcome.inspect_err(|_| has_failed.store(true, Relaxed))
    })
}

fn halve(jobs: Range<usize>, run: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    if jobs.len() <= 1 {
        return jobs.into_iter().try_for_each(run);
    }
    let middle = jobs.start + jobs.len() / 2;
    let (first, second) = join(|| halve(jobs.start..middle, run), || halve(middle..jobs.end, run));
    first.and(second)
}

/// Runs jobs that cannot fail.
#[inline]
pub fn for_each<T: Send>(jobs: impl Iterator<Item = T>, run: impl Fn(T) + Sync) {
    let _ = run_jobs(true, jobs, |job| {
        run(job);
        Ok(())
    });
}

/// Calls `run` with each chunk of `values` and its start.
#[inline]
pub fn for_each_chunk<T: Send>(values: &mut [T], chunk: usize, run: impl Fn(usize, &mut [T]) + Sync) {
    for_each(values.chunks_mut(chunk).enumerate(), |(k, part)| run(k * chunk, part));
}

/// Fills `out` chunk by chunk; `fill` gets each chunk's range in `out`.
pub fn fill_chunks<T: Send>(
    out: &mut [T],
    chunk: usize,
    fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    run_jobs(true, out.chunks_mut(chunk).enumerate(), |(k, part)| {
        fill(k * chunk..k * chunk + part.len(), part)
    })
}

/// One result for each chunk of `0..len`, in order.
pub fn map_chunks<T: Send>(
    len: usize,
    chunk: usize,
    map: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results: Vec<Option<T>> = (0..len.div_ceil(chunk)).map(|_| None).collect();
    run_jobs(true, results.iter_mut().enumerate(), |(k, result)| {
        *result = Some(map(k * chunk..len.min((k + 1) * chunk))?);
        Ok(())
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// As `map_chunks`, for a `map` that cannot fail.
#[inline]
pub fn map_parts<T: Send>(len: usize, chunk: usize, map: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    map_chunks(len, chunk, |part| Ok(map(part))).unwrap_or_default()
}

/// One result for each item, in order.
pub fn map_each<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
    map_chunks(items.len(), 1, |item| map(&items[item.start]))
}

/// Splits off the front of a slice.
pub fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let front;
    (front, *rest) = std::mem::take(rest).split_at_mut(len);
    front
}
