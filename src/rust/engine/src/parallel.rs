//! Parallel loops whose results do not depend on the number of threads.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::Result;

/// Rows in one unit of light work.
pub const CHUNK: usize = 2048;

/// Fills `out` chunk by chunk; `fill` gets each chunk's range in `out`.
pub fn fill_chunks<T: Send>(
    out: &mut [T],
    chunk: usize,
    fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    let chunks = out.par_chunks_mut(chunk).enumerate();
    chunks.try_for_each(|(k, part)| fill(k * chunk..k * chunk + part.len(), part))
}

/// One result for each chunk of `0..len`, in order.
pub fn map_chunks<T: Send>(
    len: usize,
    chunk: usize,
    map: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    (0..len.div_ceil(chunk)).into_par_iter().map(|k| map(k * chunk..len.min((k + 1) * chunk))).collect()
}

/// Sums what `add` scatters into a vector of `width` for each part of `0..len`. Every part needs a
/// vector of its own, so there are only as many as the `work`, in additions, repays.
pub fn scatter_sum(
    len: usize,
    width: usize,
    work: usize,
    add: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Vec<f64> {
    let parts = (work / (3 * width + 30_000)).clamp(1, 32);
    let part = |k: usize| {
        let mut sums = vec![0.0; width];
        add(k * len / parts..(k + 1) * len / parts, &mut sums);
        sums
    };
    tree_sum(0..parts, &part)
}

fn tree_sum(parts: Range<usize>, part: &(impl Fn(usize) -> Vec<f64> + Sync)) -> Vec<f64> {
    if parts.len() == 1 {
        return part(parts.start);
    }
    let middle = parts.start + parts.len() / 2;
    let (mut left, right) =
        rayon::join(|| tree_sum(parts.start..middle, part), || tree_sum(middle..parts.end, part));
    crate::vector::add_scaled(&mut left, 1.0, &right);
    left
}

thread_local! {
    static MOST_HEAVY_JOBS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Bounds the jobs that `map_heavy` has in flight on the current pool. Spare threads help within them.
pub fn limit_heavy_jobs(jobs: usize) {
    if jobs < rayon::current_num_threads() {
        rayon::broadcast(|_| MOST_HEAVY_JOBS.set(jobs.max(1)));
    }
}

/// Maps jobs that each hold much memory. Work stealing could start any number of them at once,
/// while this keeps at most one in flight for each thread.
pub fn map_heavy<T: Sync, U: Send>(jobs: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&k| k < jobs.len());
        std::iter::from_fn(claim).map(|k| (k, map(&jobs[k]))).collect::<Vec<_>>()
    };
    let workers = 0..rayon::current_num_threads().min(jobs.len()).min(MOST_HEAVY_JOBS.get());
    let mut done: Vec<_> = workers.into_par_iter().with_max_len(1).flat_map_iter(work).collect();
    done.sort_by_key(|job| job.0);
    done.into_iter().map(|job| job.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heavy_jobs_keep_their_order_and_their_limit() {
        let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let jobs: Vec<usize> = (0..40).collect();
        let done = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap().install(|| {
            limit_heavy_jobs(2);
            map_heavy(&jobs, |&job| {
                most.fetch_max(running.fetch_add(1, Relaxed) + 1, Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(1));
                running.fetch_sub(1, Relaxed);
                job
            })
        });
        assert_eq!(done, jobs);
        assert!(most.into_inner() <= 2);
    }
}
