//! The leading term that expectation propagation leaves out of the log evidence.

use std::ops::Range;

use super::{Clusters, Conditional};
use crate::parallel::long;
use crate::posterior::Skewed;

impl Conditional<'_> {
    /// The sum over pairs of sites of third_i third_j cov(eta_i, eta_j)^3 / 6 (Opper, Paquet and Winther
    /// 2013). A predictor's third cumulant already holds the sum over j. Sites in clusters are left
    /// out, since their joint quadrature has their pairs.
    pub fn pair_term(&self, clusters: &Clusters, marginals: &[Skewed]) -> f64 {
        let with_others = |&site: &usize| {
            let (third, marginal) = (self.thirds[site], marginals[self.size() + site]);
            third * (marginal.skew() * marginal.sd().powi(3) - third * self.covariance.rows[site].powi(3))
        };
        let sum = |places: Range<usize>| clusters.single[places].iter().map(with_others).sum::<f64>();
        long::parts(clusters.single.len(), sum).sum::<f64>() / 12.0
    }
}
