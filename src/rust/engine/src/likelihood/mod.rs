//! Observation models: the density of each response given its predictor η.
//!
//! Inference sees the batched traits [`Likelihood`] and [`Density`]. A family implements the scalar
//! trait [`family::Family`] in a file of its own and has a line in [`read`]; `batch` does the rest.

mod batch;
mod binomial;
mod family;
mod gaussian;
mod poisson;
mod sigmoid;

use std::borrow::Cow;

use rand_chacha::ChaCha8Rng;

use crate::{Error, Result, Value};
use batch::bind;

/// A family bound to one response's observations. `rows` index them, in any order and with repeats.
pub trait Likelihood: Send + Sync {
    /// How many hyperparameters there are, fixed ones included.
    fn parameters(&self) -> usize;
    /// Whether every observation's density is exactly Gaussian in η.
    fn is_quadratic(&self) -> bool;
    fn is_log_concave(&self) -> bool;
    /// A finite η near this observation.
    fn start(&self, row: usize) -> f64;
    /// The density at these hyperparameters, which are on the user's scale.
    fn at(&self, parameters: &[f64]) -> Result<Box<dyn Density + '_>>;
}

/// log p(y | η) = kernel + normaliser, the latter free of η.
///
/// `eta` holds the same number of values for each of `rows`, row after row, and `out` matches it.
/// Where the arithmetic overflows the kernel is −∞ and its derivatives are 0.
pub trait Density: Send + Sync {
    fn kernel(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()>;
    /// The kernel and its first three derivatives in η.
    fn derivatives(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 4]]) -> Result<()>;
    /// The slopes in one parameter of the kernel and of its first two derivatives in η.
    fn sensitivity(&self, parameter: usize, rows: &[u32], eta: &[f64], out: &mut [[f64; 3]]) -> Result<()>;
    fn normaliser(&self, rows: &[u32], out: &mut [f64]) -> Result<()>;
    fn normaliser_slope(&self, parameter: usize, rows: &[u32], out: &mut [f64]) -> Result<()>;
    /// P(Y < y) and P(Y ≤ y); for a censored row, the distribution function at its interval's ends.
    fn cdf(&self, rows: &[u32], eta: &[f64], out: &mut [[f64; 2]]) -> Result<()>;
    /// The mean response, which for binomial counts is a proportion.
    fn mean(&self, rows: &[u32], eta: &[f64], out: &mut [f64]) -> Result<()>;
    /// New responses with each row's trials, standard error and the like.
    fn sample(&self, rows: &[u32], eta: &[f64], rng: &mut ChaCha8Rng, out: &mut [f64]) -> Result<()>;
    /// The distance in η over which the second derivative changes.
    fn curvature_scale(&self) -> f64;
}

/// Binds the family that `family` describes (`kind`, `link`, ...) to the columns of a response.
pub fn read(family: &Value, response: &[Cow<[f64]>]) -> Result<Box<dyn Likelihood>> {
    match family.text("kind")? {
        "gaussian" => bind(gaussian::Gaussian::read(family)?, response),
        "poisson" => bind(poisson::Poisson, response),
        "binomial" => bind(binomial::Binomial(sigmoid::Sigmoid::read(family)?), response),
        kind => Err(Error::Malformed(format!("no family is called `{kind}`"))),
    }
}
