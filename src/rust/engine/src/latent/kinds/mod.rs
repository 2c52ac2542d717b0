//! The maps from a factor's hyperparameters to its coefficients and log-determinant.

mod autoregressive;
mod correlated;
mod custom;
mod matern;
mod mixing;

use crate::math::{Dual, Scalar};
use crate::{Error, Result, Value};

pub struct Form {
    /// One for each of the factor's matrices.
    pub coefficients: Vec<Dual>,
    /// What the log-determinant has in closed form, beyond the factor's constant `log_det`.
    pub log_det: Dual,
    /// The coefficients of the factor's `inner` matrices, if it has any.
    pub inner: Vec<Dual>,
}

pub type Kind = Box<dyn Fn(&[Dual]) -> Result<Form> + Send + Sync>;

pub fn read(task: &Value) -> Result<Kind> {
    match task.text("kind")? {
        "constant" => Ok(formula(|[]| Form::new(vec![1.0.into()], 0.0.into()))),
        "scale" => Ok(formula(|[sd]| Form::new(vec![sd.square().recip()], sd.ln() * -2.0))),
        "correlated" => correlated::read(task),
        "ar1" => autoregressive::first_order(task),
        "ou" => autoregressive::continuous(task),
        "ar" => autoregressive::any_order(task),
        "bym2" => mixing::bym2(task),
        "blend" => Ok(mixing::blend()),
        "matern" => matern::read(task),
        "custom" => custom::read(task),
        other => Err(Error::Malformed(format!("no factor is called `{other}`"))),
    }
}

impl Form {
    pub fn new(coefficients: Vec<Dual>, log_det: Dual) -> Self {
        Self { coefficients, log_det, inner: Vec::new() }
    }
}

/// A kind with `N` hyperparameters.
fn formula<const N: usize>(form: impl Fn([Dual; N]) -> Form + Send + Sync + 'static) -> Kind {
    Box::new(move |hypers| {
        let hypers =
            hypers.try_into().map_err(|_| Error::Malformed(format!("a factor needs {N} `hypers`")))?;
        Ok(form(hypers))
    })
}

/// 1 − ρ², without cancellation near ±1.
fn unexplained(rho: Dual) -> Dual {
    (-rho + 1.0) * (rho + 1.0)
}
