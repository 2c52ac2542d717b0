//! Draws of the latent field from its prior.

use rand_chacha::ChaCha8Rng;

use crate::math::normal;
use crate::model::Model;
use crate::vector::moved;
use crate::Result;

/// The model must have no flat direction. Hyperparameters are held where the arithmetic stays sound.
pub fn prior_field(model: &Model, hypers: &[f64], mut rng: ChaCha8Rng) -> Result<Vec<f64>> {
    model.monitor.check()?;
    let internal = |&k: &usize| {
        let (lower, upper) = model.hypers[k].limits();
        model.hypers[k].to_internal(hypers[k]).clamp(lower, upper)
    };
    let theta: Vec<f64> = model.free.iter().map(internal).collect();
    let prior = model.field.at(&model.user_values(&theta), model.monitor)?;
    let (mut factor, mut deviation) = (model.borrow_factor(), normal::draws(model.field.size, &mut rng));
    factor.factorise(&model.prior_precision(&prior), model.monitor)?;
    factor.colour(&mut deviation, 1);
    model.return_factor(factor);
    Ok(moved(&model.field.mean, 1.0, &deviation))
}
