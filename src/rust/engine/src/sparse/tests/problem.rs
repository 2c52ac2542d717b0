//! Small latent Gaussian models, and a check of the factor against dense algebra.

use std::sync::Arc;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::sparse::{Factor, Pattern, SparseRows, Subspace, Symbolic};
use crate::{Monitor, Result};

type Vector = Vec<(usize, f64)>;

/// H as a sum of terms v v', with constraints and the prior's null vectors.
pub struct Problem {
    pub size: usize,
    pub terms: Vec<Vector>,
    pub constraints: Vec<Vector>,
    pub null: Vec<Vector>,
    pub rng: ChaCha8Rng,
}

impl Problem {
    pub fn new(seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self { size: 0, terms: Vec::new(), constraints: Vec::new(), null: Vec::new(), rng }
    }

    pub fn add_nodes(&mut self, count: usize) -> Vec<usize> {
        self.size += count;
        (self.size - count..self.size).collect()
    }

    pub fn independent(&mut self, count: usize) -> Vec<usize> {
        let nodes = self.add_nodes(count);
        self.terms.extend(nodes.iter().map(|&node| vec![(node, self.rng.random_range(0.5..2.0))]));
        nodes
    }

    /// An intrinsic walk of order 1 or 2, orthogonal to its first `removed` null vectors.
    pub fn walk(&mut self, count: usize, order: usize, removed: usize) -> Vec<usize> {
        let nodes = self.add_nodes(count);
        let weights: &[f64] = if order == 1 { &[1.0, -1.0] } else { &[1.0, -2.0, 1.0] };
        self.terms
            .extend(nodes.windows(order + 1).map(|at| at.iter().copied().zip(weights.to_vec()).collect()));
        let power = |k: usize| (0..count).map(|t| (nodes[t], (t as f64).powi(k as i32))).collect::<Vector>();
        self.null.extend((0..order).map(power));
        self.constraints.extend((0..removed).map(power));
        nodes
    }

    /// An intrinsic field on a grid, tied to neighbours up to `reach` away, that sums to zero.
    pub fn grid(&mut self, side: usize, reach: usize) -> Vec<usize> {
        let nodes = self.add_nodes(side * side);
        for (a, b) in (0..nodes.len()).flat_map(|a| (a.saturating_sub(reach * side)..a).map(move |b| (a, b)))
        {
            if (a / side - b / side) + (a % side).abs_diff(b % side) <= reach {
                self.terms.push(vec![(nodes[a], 1.0), (nodes[b], -1.0)]);
            }
        }
        self.null.push(nodes.iter().map(|&node| (node, 1.0)).collect());
        self.constraints.push(nodes.iter().map(|&node| (node, 0.5)).collect());
        nodes
    }

    pub fn constrain(&mut self, nodes: &[usize]) {
        self.constraints.push(nodes.iter().map(|&node| (node, self.rng.random_range(0.5..2.0))).collect());
    }

    /// Observations of every covariate and of one random level of each factor.
    pub fn observe(&mut self, count: usize, covariates: &[usize], factors: &[&[usize]]) {
        for _ in 0..count {
            let mut row: Vector =
                covariates.iter().map(|&node| (node, self.rng.random_range(-1.0..1.0))).collect();
            row.extend(factors.iter().map(|levels| (levels[self.rng.random_range(0..levels.len())], 1.0)));
            self.terms.push(row);
        }
    }

    pub fn matrix(&self) -> (Pattern, Vec<f64>) {
        let products = self.terms.iter().flat_map(|term| {
            term.iter()
                .flat_map(move |&(i, a)| term.iter().map(move |&(j, b)| (i, j, a * b)))
                .filter(|e| e.0 >= e.1)
        });
        let pattern = Pattern::from_pairs(self.size, products.clone().map(|(i, j, _)| (i as u32, j as u32)));
        let mut values = vec![0.0; pattern.len()];
        products.for_each(|(i, j, value)| values[pattern.position(i, j).unwrap()] += value);
        (pattern, values)
    }

    pub fn analyse(&self, pattern: &Pattern, max_bytes: usize) -> Result<Factor> {
        let rows = |vectors: &[Vector]| {
            let triplets =
                (0..).zip(vectors).flat_map(|(i, row)| row.iter().map(move |&(j, x)| (i, j as u32, x)));
            SparseRows::from_triplets(vectors.len(), self.size, triplets)
        };
        let subspace = Subspace { constraints: rows(&self.constraints), prior_null: rows(&self.null) };
        Ok(Factor::new(Arc::new(Symbolic::new(pattern, &subspace, max_bytes, &Monitor::default())?)))
    }

    pub fn factorise(&self) -> Result<Factor> {
        let (pattern, values) = self.matrix();
        let mut factor = self.analyse(&pattern, usize::MAX)?;
        factor.factorise(&values, &Monitor::default()).map(|()| factor)
    }

    /// Z (Z'HZ)^-1 Z' and log|Z'HZ|, with Z from a QR decomposition of C'.
    fn dense_answer(&self, pattern: &Pattern, values: &[f64]) -> (Mat<f64>, f64) {
        let (size, removed) = (self.size, self.constraints.len());
        let (mut h, mut c) = (Mat::<f64>::zeros(size, size), Mat::<f64>::zeros(size, removed));
        for ((i, j), &value) in pattern.pairs().zip(values) {
            (h[(i as usize, j as usize)], h[(j as usize, i as usize)]) = (value, value);
        }
        for (k, row) in self.constraints.iter().enumerate() {
            row.iter().for_each(|&(node, value)| c[(node, k)] = value);
        }
        let q = if removed == 0 { Mat::identity(size, size) } else { c.qr().compute_Q() };
        let z = q.get(.., removed..);
        let cholesky = (z.transpose() * &h * z).llt(Side::Lower).unwrap();
        let log_det = (0..size - removed).map(|j| 2.0 * cholesky.L()[(j, j)].ln()).sum();
        (z * cholesky.inverse() * z.transpose(), log_det)
    }

    pub fn check(&mut self) {
        let (size, monitor, (pattern, values)) = (self.size, Monitor::default(), self.matrix());
        let (sigma, log_det) = self.dense_answer(&pattern, &values);
        let tolerance = 1e-9 * sigma.norm_max().max(1.0);
        let mut factor = self.analyse(&pattern, usize::MAX).unwrap();
        assert!(factor.factorise(&values[1..], &monitor).is_err());
        // A failure must leave nothing behind.
        assert!(factor.factorise(&vec![f64::NAN; values.len()], &monitor).is_err());
        factor.factorise(&values, &monitor).unwrap();
        assert!((factor.log_det() - log_det).abs() < 1e-8, "{} is not {log_det}", factor.log_det());

        let selected = factor.selected_inverse(&monitor).unwrap();
        for ((i, j), value) in pattern.pairs().zip(selected) {
            assert!((value - sigma[(i as usize, j as usize)]).abs() < tolerance, "entry ({i}, {j})");
        }

        let by_node = |values: &[f64], count: usize| Mat::from_fn(size, count, |i, k| values[i * count + k]);
        for count in [1, 3, 8, 41] {
            let mut rhs: Vec<f64> = (0..size * count).map(|_| self.rng.random_range(-1.0..1.0)).collect();
            rhs[..size / 2 * count].iter_mut().filter(|_| count == 8).for_each(|value| *value = 0.0);
            let expected = &sigma * by_node(&rhs, count);
            factor.solve_many(&mut rhs, count);
            assert!((by_node(&rhs, count) - expected).norm_l2() < 100.0 * tolerance, "{count} solves");
        }

        let mut identity: Vec<f64> = (0..size * size).map(|at| f64::from(at / size == at % size)).collect();
        factor.colour(&mut identity, size);
        let root = by_node(&identity, size);
        assert!((&root * root.transpose() - sigma).norm_l2() < 100.0 * tolerance, "the draws' covariance");
    }
}
