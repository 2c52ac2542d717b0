//! The targets' means, sds and skewness. A target's third cumulant is, to first order, the sum over
//! sites of third_i cov(target, eta_i)^3.

use super::Conditional;
use crate::parallel::{long, CHUNK};
use crate::posterior::Skewed;

impl Conditional<'_> {
    /// The marginals of the Gaussian approximation itself.
    pub fn gaussian_marginals(&self) -> Vec<Skewed> {
        self.marginals_at(&self.x, |_| 0.0)
    }

    /// Marginals with the mean's shift, and the skewness that covariances on H's pattern account for.
    pub fn skewed_marginals(&self) -> Vec<Skewed> {
        if self.model.observations.is_quadratic() {
            return self.gaussian_marginals();
        }
        let (design, covariance) = (&self.model.design, &self.covariance);
        let mut nodes = long::zeros(self.size());
        self.model.to_nodes.add_to(&mut nodes, |sites, nodes| {
            for site in sites {
                for slot in design.slots(site) {
                    nodes[design.nodes[slot] as usize] += self.thirds[site] * covariance.slots[slot].powi(3);
                }
            }
        });
        let precisions = long::tabulate(self.size(), |node| 1.0 / self.node_variance(node).max(1e-300));
        // A row feels the other sites through the node that it follows most closely.
        let row_cumulant = |row: usize| {
            let third = self.thirds.get(row).copied().unwrap_or(0.0);
            let (mut closest, mut others) = (0.0, 0.0);
            for slot in design.slots(row) {
                let (node, shared) = (design.nodes[slot] as usize, covariance.slots[slot]);
                let regression = shared * precisions[node];
                if regression * shared > closest {
                    closest = regression * shared;
                    others = regression.powi(3) * (nodes[node] - third * shared.powi(3));
                }
            }
            third * covariance.rows[row].powi(3) + others
        };
        let mean = self.mode_to_mean.as_ref().map(|shift| long::moved(&self.x, 1.0, shift));
        self.marginals_at(mean.as_ref().unwrap_or(&self.x), |target| {
            target.checked_sub(self.size()).map_or_else(|| nodes[target], row_cumulant)
        })
    }

    /// The node or fixed effect whose mean is farthest from its mode, and how far in sds.
    pub fn farthest_from_mode(&self, marginals: &[Skewed]) -> (usize, f64) {
        let Some(shift) = &self.mode_to_mean else { return (0, 0.0) };
        let distance = |target: usize| {
            let of_row = |row| self.predictor.entries(row).map(|(node, x)| x * shift[node]).sum();
            let shift: f64 = target.checked_sub(shift.len()).map_or_else(|| shift[target], of_row);
            (target, shift.abs() / marginals[target].sd().max(1e-100))
        };
        let targets = self.model.key_targets.iter().copied().chain(self.model.design.width..self.size());
        targets.map(distance).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }

    fn marginals_at(&self, mean: &[f64], cumulant: impl Fn(usize) -> f64 + Sync) -> Vec<Skewed> {
        let rows = self.predictor.times(mean, self.model.design.len());
        let marginal = |target: usize| {
            let mean = target.checked_sub(self.size()).map_or_else(|| mean[target], |row| rows[row]);
            Skewed::from_cumulants([mean, self.target_variance(target), cumulant(target)])
        };
        long::tabulate_in(self.model.targets(), CHUNK, marginal)
    }
}
