//! Jobs that each hold much memory, such as the evaluation of a hyperparameter point.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::map_parts;

thread_local! {
    static MOST_HEAVY_JOBS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Bounds the jobs that `map_heavy` has in flight on the current pool. Spare threads help within them.
pub fn limit_heavy_jobs(jobs: usize) {
    if jobs < super::threads() {
        rayon::broadcast(|_| MOST_HEAVY_JOBS.set(jobs.max(1)));
    }
}

/// Work stealing could start any number of jobs at once, while this keeps at most one in flight for
/// each thread.
pub fn map_heavy<T: Sync, U: Send>(jobs: &[T], map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&k| k < jobs.len());
        std::iter::from_fn(claim).map(|k| (k, map(&jobs[k]))).collect::<Vec<_>>()
    };
    let workers = super::threads().min(jobs.len()).min(MOST_HEAVY_JOBS.get());
    let mut done: Vec<_> = map_parts(workers, 1, work).into_iter().flatten().collect();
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
