//! A few correlated effects: their sds, then their canonical partial correlations by column.

use super::{unexplained, Form, Kind};
use crate::math::{Dual, Scalar};
use crate::{Error, Result, Value};

/// The covariance is LLᵀ with Lᵢⱼ = sdᵢ zᵢⱼ Πₖ√(1 − zᵢₖ²) over k < j, and zᵢᵢ = 1. The coefficients are the
/// precision's lower triangle by column. With `centres` m, the first sd and its correlations are those of
/// x₀ + Σ mⱼ xⱼ: the intercept at the covariates' means.
pub fn read(task: &Value) -> Result<Kind> {
    let size = task.count("rank")?;
    let centres = task.numbers("centres")?.into_owned();
    Ok(Box::new(move |hypers| {
        if hypers.len() != size * (size + 1) / 2 {
            return Err(Error::Malformed("correlated effects need their sds and correlations".into()));
        }
        let zero = Dual::from(0.0);
        let lower = || (0..size).flat_map(|j| (j..size).map(move |i| (i, j)));
        let (mut root, mut diagonal) = (vec![zero; size * size], hypers[..size].to_vec());
        for ((i, j), &partial) in lower().filter(|(i, j)| i > j).zip(&hypers[size..]) {
            root[i * size + j] = diagonal[i] * partial;
            diagonal[i] = diagonal[i] * unexplained(partial).sqrt();
        }
        let mut inverse = vec![zero; size * size];
        for (i, j) in lower() {
            let known = (j..i).fold(zero, |sum, k| sum + root[i * size + k] * inverse[k * size + j]);
            inverse[i * size + j] = (-known + f64::from(i == j)) / diagonal[i];
        }
        for row in inverse.chunks_mut(size) {
            for (j, &centre) in (1..size).zip(&centres) {
                row[j] = row[j] + row[0] * centre;
            }
        }
        let precision =
            |(i, j)| (0..size).fold(zero, |sum, k| sum + inverse[k * size + i] * inverse[k * size + j]);
        let log_det = diagonal.iter().fold(zero, |sum, entry| sum - entry.ln() * 2.0);
        Ok(Form::new(lower().map(precision).collect(), log_det))
    }))
}
