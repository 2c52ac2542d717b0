//! Sparse matrices, and the factorisation of a precision matrix under linear constraints.

mod pattern;
mod rows;

pub use pattern::Pattern;
pub use rows::{SparseRows, Subspace};
