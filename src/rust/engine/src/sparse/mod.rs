//! Sparse matrices, and the factorisation of a precision matrix H under constraints C x = 0.
//!
//! The saddle-point matrix K = [H, C'; C, 0] is factorised as L D L' in a fixed order whose pivots
//! are positive at nodes and negative at multipliers. The leading block of its inverse is the
//! constrained covariance, so constraints need no separate correction.
//!
//! [`Symbolic`] is computed once for a pattern: `constraints`, `ordering`, `tree`, `supernodes`,
//! `schedule`, `layout`, `links`, `sweeps`. A [`Factor`] holds the numbers: `eliminate`, `invert`, `solve`.

mod constraints;
mod dense;
mod eliminate;
mod factor;
mod invert;
mod lanes;
mod layout;
mod levels;
mod links;
mod lists;
mod ordering;
mod pattern;
mod rows;
mod schedule;
mod solve;
mod substitute;
mod supernodes;
mod sweeps;
mod symbolic;
#[cfg(test)]
mod tests;
mod thin;
mod tree;

pub(crate) use dense::{product, view};
pub use factor::Factor;
pub(crate) use lists::Lists;
pub use pattern::Pattern;
pub use rows::{SparseRows, Subspace, Triplets};
pub use symbolic::Symbolic;

/// Stands for a missing index.
const NONE: u32 = u32::MAX;
