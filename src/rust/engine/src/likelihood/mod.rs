//! Observation models: the density of each response given its predictor η.
//!
//! Inference sees the batched traits [`Likelihood`] and [`Density`]. A family implements the scalar
//! trait [`family::Family`] in a file of its own and has a line in [`read`]; `batch` does the rest.

mod batch;
mod beta;
mod betabinomial;
mod binomial;
mod custom;
mod differences;
mod family;
mod function;
mod gamma;
mod gaussian;
mod negbinomial;
mod ordinal;
mod poisson;
mod sigmoid;
mod stochvol;
mod student;
mod survival;
mod task;
#[cfg(test)]
mod tests;
mod tweedie;
mod zeros;

use std::borrow::Cow;

use rand_chacha::ChaCha8Rng;

use crate::{Error, Result, Value};
use batch::bind;
pub use function::Function;
use sigmoid::Sigmoid;
pub use task::evaluate;
use zeros::bind_count;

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
    let is_logit = family.text("link").is_ok_and(|link| link == "logit");
    match family.text("kind")? {
        "gaussian" => bind(gaussian::Gaussian::read(family)?, response),
        "student" => bind(student::Student, response),
        "stochvol" => bind(stochvol::Stochvol, response),
        "stochvol_t" => bind(stochvol::StochvolT, response),
        "poisson" => bind_count(poisson::Poisson, family, response),
        "negbinomial" => bind_count(negbinomial::NegBinomial, family, response),
        "binomial" if is_logit => bind_count(binomial::Binomial::<true>(Sigmoid::Logistic), family, response),
        "binomial" => bind_count(binomial::Binomial::<false>(Sigmoid::read(family)?), family, response),
        "betabinomial" if is_logit && !family.has("zeros") => {
            bind(betabinomial::BetaBinomial::<true>(Sigmoid::Logistic), response)
        }
        "betabinomial" => {
            bind_count(betabinomial::BetaBinomial::<false>(Sigmoid::read(family)?), family, response)
        }
        "gamma" => bind(gamma::Gamma, response),
        "tweedie" => bind(tweedie::Tweedie, response),
        "beta" if is_logit => bind(beta::Beta::<true>(Sigmoid::Logistic), response),
        "beta" => bind(beta::Beta::<false>(Sigmoid::read(family)?), response),
        "ordinal" if is_logit => bind(ordinal::Ordinal::<true>::read(family)?, response),
        "ordinal" => bind(ordinal::Ordinal::<false>::read(family)?, response),
        "exponential" => survival::bind_times(Sigmoid::Extreme, 0, response),
        "weibull" => survival::bind_times(Sigmoid::Extreme, 1, response),
        "lognormal" => survival::bind_times(Sigmoid::Normal, 1, response),
        "loglogistic" => survival::bind_times(Sigmoid::Logistic, 1, response),
        "custom" => custom::bind(family, response),
        kind => Err(Error::Malformed(format!("no family is called `{kind}`"))),
    }
}
