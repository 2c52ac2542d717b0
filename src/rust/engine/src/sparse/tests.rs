//! The factor against dense algebra.

use std::sync::Arc;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::{Error, Monitor, Result};

type Vector = Vec<(usize, f64)>;

/// H as a sum of terms v v', with constraints and the prior's null vectors.
struct Problem {
    size: usize,
    terms: Vec<Vector>,
    constraints: Vec<Vector>,
    null: Vec<Vector>,
    rng: ChaCha8Rng,
}

impl Problem {
    fn new(seed: u64) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Self { size: 0, terms: Vec::new(), constraints: Vec::new(), null: Vec::new(), rng }
    }

    fn add_nodes(&mut self, count: usize) -> Vec<usize> {
        self.size += count;
        (self.size - count..self.size).collect()
    }

    fn independent(&mut self, count: usize) -> Vec<usize> {
        let nodes = self.add_nodes(count);
        self.terms.extend(nodes.iter().map(|&node| vec![(node, self.rng.random_range(0.5..2.0))]));
        nodes
    }

    /// An intrinsic walk of order 1 or 2, orthogonal to its first `removed` null vectors.
    fn walk(&mut self, count: usize, order: usize, removed: usize) -> Vec<usize> {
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
    fn grid(&mut self, side: usize, reach: usize) -> Vec<usize> {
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

    fn constrain(&mut self, nodes: &[usize]) {
        self.constraints.push(nodes.iter().map(|&node| (node, self.rng.random_range(0.5..2.0))).collect());
    }

    /// Observations of every covariate and of one random level of each factor.
    fn observe(&mut self, count: usize, covariates: &[usize], factors: &[&[usize]]) {
        for _ in 0..count {
            let mut row: Vector =
                covariates.iter().map(|&node| (node, self.rng.random_range(-1.0..1.0))).collect();
            row.extend(factors.iter().map(|levels| (levels[self.rng.random_range(0..levels.len())], 1.0)));
            self.terms.push(row);
        }
    }

    fn matrix(&self) -> (Pattern, Vec<f64>) {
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

    fn analyse(&self, pattern: &Pattern, max_bytes: usize) -> Result<Factor> {
        let rows = |vectors: &[Vector]| {
            let triplets =
                (0..).zip(vectors).flat_map(|(i, row)| row.iter().map(move |&(j, x)| (i, j as u32, x)));
            SparseRows::from_triplets(vectors.len(), self.size, triplets)
        };
        let subspace = Subspace { constraints: rows(&self.constraints), prior_null: rows(&self.null) };
        Ok(Factor::new(Arc::new(Symbolic::new(pattern, &subspace, max_bytes, &Monitor::default())?)))
    }

    fn factorise(&self) -> Result<Factor> {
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

    fn check(&mut self) {
        let (size, monitor, (pattern, values)) = (self.size, Monitor::default(), self.matrix());
        let (sigma, log_det) = self.dense_answer(&pattern, &values);
        let tolerance = 1e-9 * sigma.norm_max().max(1.0);
        let mut factor = self.analyse(&pattern, usize::MAX).unwrap();
        // A failure must leave nothing behind.
        assert!(factor.factorise(&vec![f64::NAN; values.len()], &monitor).is_err());
        factor.factorise(&values, &monitor).unwrap();
        assert!((factor.log_det() - log_det).abs() < 1e-8, "{} is not {log_det}", factor.log_det());

        let mut selected = vec![0.0; values.len()];
        factor.selected_inverse(&mut selected, &monitor).unwrap();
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

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn crossed_effects(seed: u64, fixed in 0..24usize, a in 1..150usize, b in 1..60usize, rows in 0..400usize) {
        let mut problem = Problem::new(seed);
        let (fixed, a, b) = (problem.independent(fixed), problem.independent(a), problem.independent(b));
        problem.observe(rows, &fixed, &[&a, &b]);
        problem.check();
    }

    #[test]
    fn intrinsic_terms_that_trade_a_constant(
        seed: u64, fixed in 0..16usize, side in 1..12usize, reach in 1..4usize, times in 3..25usize, removed in 1..3usize,
    ) {
        let mut problem = Problem::new(seed);
        let (intercept, fixed) = (problem.add_nodes(1), problem.independent(fixed));
        problem.null.push(vec![(intercept[0], 1.0)]);
        let (space, time) = (problem.grid(side, reach), problem.walk(times, 2, removed));
        problem.observe(200, &fixed, &[&intercept, &space, &time]);
        problem.check();
    }

    #[test]
    fn many_groups(seed: u64, lengths in prop::collection::vec(1..7usize, 1..20), rows in 0..60usize, fixed in 0..3usize) {
        let mut problem = Problem::new(seed);
        let fixed = problem.independent(fixed);
        let mut levels = problem.independent(2);
        for length in lengths {
            let order = if length > 1 { problem.rng.random_range(1..3) } else { 1 };
            levels.extend(problem.walk(length, order, order));
        }
        problem.observe(rows, &fixed, &[&levels]);
        problem.check();
    }

    #[test]
    fn overlapping_and_single_node_constraints(seed: u64, count in 6..40usize, node in 0..6usize) {
        let mut problem = Problem::new(seed);
        let (proper, walk, held) = (problem.independent(count), problem.walk(count, 2, 1), problem.walk(count, 1, 0));
        problem.constrain(&proper);
        problem.constrain(&proper[node..=node]);
        problem.constrain(&[proper[(node + 1) % 6], walk[2]]);
        problem.constrain(&walk[..1]);
        problem.constrain(&held[count - 1 - node..][..1]);
        problem.observe(2 * count, &[], &[&proper, &walk, &held]);
        problem.check();
    }
}

/// Has branches, thin columns that update a boundary, and a trunk of several blocks.
fn large_problem(side: usize, levels: usize) -> Problem {
    let mut problem = Problem::new(1);
    let (fixed, space) = (problem.independent(3), problem.grid(side, 3));
    let (students, teachers) = (problem.independent(levels), problem.walk(levels, 1, 1));
    let singles = problem.independent(levels);
    problem.observe(side * side, &fixed, &[&space]);
    problem.observe(levels, &fixed, &[&singles]);
    problem.observe(30 * levels, &fixed, &[&students, &teachers]);
    problem
}

#[test]
fn a_factor_with_branches_and_wide_blocks() {
    let mut problem = large_problem(26, 280);
    let symbolic = Symbolic::new(&problem.matrix().0, &Subspace::whole(0), usize::MAX, &Monitor::default());
    assert!(symbolic.unwrap().layout.branches.len() > 1);
    problem.check();
}

#[test]
fn independent_nodes_under_dense_rows() {
    let mut problem = Problem::new(2);
    let (fixed, levels) = (problem.independent(60), problem.independent(500));
    problem.observe(700, &fixed, &[&levels]);
    problem.check();
}

#[test]
fn threads_do_not_change_a_bit() {
    let problem = large_problem(70, 600);
    let (pattern, values) = problem.matrix();
    let results = [1, 2, 8].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (mut factor, monitor) = (problem.analyse(&pattern, usize::MAX).unwrap(), Monitor::default());
            let (mut selected, mut solution) = (values.clone(), values[..problem.size].to_vec());
            factor.factorise(&values, &monitor).unwrap();
            factor.selected_inverse(&mut selected, &monitor).unwrap();
            factor.solve(&mut solution);
            // tr(Sigma H) is the subspace's dimension.
            let products = pattern.pairs().zip(selected.iter().zip(&values));
            let trace: f64 = products.map(|((i, j), (s, h))| if i == j { s * h } else { 2.0 * s * h }).sum();
            assert!((trace - (problem.size - 2) as f64).abs() < 1e-7);
            (factor.log_det(), selected, solution)
        })
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn bad_pivots_name_their_node() {
    let mut problem = Problem::new(3);
    problem.independent(9);
    let (pattern, values) = problem.matrix();
    let mut factor = problem.analyse(&pattern, usize::MAX).unwrap();
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let mut values = values.clone();
        values[4] = bad;
        assert_eq!(
            factor.factorise(&values, &Monitor::default()),
            Err(Error::NotPositiveDefinite { node: 4 })
        );
    }
    // Positive in floating point, but by rounding error alone.
    problem.add_nodes(2);
    problem.terms.extend([vec![(9, 1.0), (10, 1.0)], vec![(10, 3e-8)]]);
    assert!(matches!(problem.factorise(), Err(Error::NotPositiveDefinite { node: 9 | 10 })));
}

#[test]
fn refusals() {
    let mut problem = Problem::new(4);
    let nodes = problem.grid(10, 1);
    let (pattern, values) = problem.matrix();
    assert!(matches!(problem.analyse(&pattern, 5000), Err(Error::TooLarge { bytes: 5001.., .. })));

    let cancelled = Monitor::default();
    cancelled.cancel();
    assert_eq!(problem.factorise().unwrap().factorise(&values, &cancelled), Err(Error::Interrupted));

    problem.constraints.push(nodes.iter().map(|&node| (node, 3.0)).collect());
    assert!(matches!(problem.factorise(), Err(Error::Input(_))));
}

#[test]
fn an_empty_field() {
    assert_eq!(Problem::new(5).factorise().unwrap().log_det(), 0.0);
}

#[test]
fn rows_are_sorted_summed_and_survive_a_round_trip() {
    let mut rows = SparseRows::from_triplets(3, 4, [(2, 3, 1.0), (0, 1, 2.0), (2, 0, 3.0), (2, 3, 4.0)]);
    rows.append(&rows.clone(), 2);
    assert_eq!((rows.len(), rows.columns), (6, 6));
    assert_eq!(rows.row(5), (&[2, 5][..], &[3.0, 5.0][..]));
    assert_eq!(SparseRows::read(&rows.to_value()), Ok(rows));
    assert!(SparseRows::read(&crate::Value::Null).is_err());
}
