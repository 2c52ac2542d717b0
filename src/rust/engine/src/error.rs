//! What can go wrong, in the kinds that a caller treats differently.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The input is at fault, and the text says how.
    #[error("{0}")]
    Input(String),
    /// The task's description is malformed, which is a bug in the caller.
    #[error("malformed task: {0}")]
    Malformed(String),
    #[error("the precision matrix is not positive definite at node {node}")]
    NotPositiveDefinite { node: usize },
    #[error("the posterior density keeps rising towards a bound of hyperparameter {hyper}")]
    Unbounded { hyper: usize },
    #[error("{0}")]
    Numerical(String),
    /// `node` is one from the densest part of the factor.
    #[error("the Cholesky factor would need {bytes} bytes")]
    TooLarge { bytes: usize, node: usize },
    /// One of the caller's own functions failed; the caller holds the details.
    #[error("a user-supplied function failed")]
    Callback,
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Whether a shorter step or other hyperparameters may succeed.
    pub fn is_recoverable(&self) -> bool {
        matches!(self, Self::NotPositiveDefinite { .. } | Self::Numerical(_))
    }
}
