//! What is known of theta's posterior: a copula with its marginals and correlation, and a weighted sample.

use super::copula::{Copula, Margin};
use super::Symmetric;
use crate::vector::dot;

pub struct Estimate {
    pub copula: Copula,
    pub sample: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
    pub log_integral: f64,
}

impl Estimate {
    /// The size of an unweighted sample that would be as precise.
    pub fn effective_size(&self) -> f64 {
        1.0 / dot(&self.weights, &self.weights)
    }
}

/// The correlation of a weighted sample's normal scores.
pub fn score_correlation(margins: &[Margin], sample: &[Vec<f64>], weights: &[f64]) -> Symmetric {
    let mut products = Symmetric::diagonal(&vec![1e-9; margins.len()]);
    for (theta, &weight) in sample.iter().zip(weights) {
        products.add_outer(
            weight,
            &margins.iter().zip(theta).map(|(margin, &x)| margin.score(x)).collect::<Vec<_>>(),
        );
    }
    products.correlation()
}
