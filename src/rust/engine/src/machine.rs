//! The cores and the memory that this process may use.

use crate::{Result, Value};

/// A task's peak is up to this many times the bytes that it counts in advance.
const HEADROOM: usize = 3;

/// As much of `wanted` as the system can spare. A failed allocation would end the process, so this asks
/// first: reserving address space touches no page, and fails beyond a `ulimit -v` or Linux's RAM and swap.
pub fn spare_bytes(wanted: usize) -> usize {
    // Windows would enlarge its page file for the asking.
    if cfg!(windows) {
        return wanted;
    }
    let can_reserve = |bytes: usize| {
        let mut probe = Vec::<u8>::new();
        let is_granted = probe.try_reserve_exact(bytes.saturating_mul(HEADROOM)).is_ok();
        std::hint::black_box(&probe);
        is_granted
    };
    let mut sizes = std::iter::successors(Some(wanted), |&bytes| (bytes > 0).then_some(bytes / 8 * 7));
    sizes.find(|&bytes| can_reserve(bytes)).unwrap_or(0)
}

pub fn spare_bytes_task(task: &Value) -> Result<Value<'static>> {
    Ok(spare_bytes(task.count("wanted")?).into())
}

/// The count respects CPU affinity and a container's quota.
pub fn cores_task() -> Result<Value<'static>> {
    Ok(std::thread::available_parallelism().map_or(1, usize::from).into())
}
