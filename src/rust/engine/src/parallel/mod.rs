//! Parallel loops whose results do not depend on the number of threads.

mod heavy;
mod jobs;
pub mod long;
mod scatter;

pub use heavy::{limit_heavy_jobs, map_heavy};
pub use jobs::{
    attend, fill_chunks, for_each, for_each_chunk, join, map_chunks, map_each, map_parts, run_jobs, take,
};
pub use scatter::Scatter;

/// The size of the current pool. Outside one, rayon would start its global pool, which hangs a forked child.
#[inline]
fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Rows in one unit of work.
pub const CHUNK: usize = 2048;
/// The same where each takes a few arithmetic operations.
pub const LIGHT: usize = 2 * CHUNK;
