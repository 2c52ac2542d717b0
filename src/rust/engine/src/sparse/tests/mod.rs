mod problem;

use proptest::prelude::*;
use rand::Rng;

use super::*;
use crate::{Error, Monitor};
use problem::Problem;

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
    fn an_interaction_of_two_walks(seed: u64, rows in 2..9usize, columns in 2..9usize, observed in 0..80usize) {
        let mut problem = Problem::new(seed);
        let cells = problem.add_nodes(rows * columns);
        for at in (0..(rows - 1) * columns).filter(|at| at % columns + 1 < columns) {
            problem.terms.push(vec![(at, 1.0), (at + 1, -1.0), (at + columns, -1.0), (at + columns + 1, 1.0)]);
        }
        let sums = |size: usize, key: &dyn Fn(usize) -> usize| {
            (0..size).map(|k| cells.iter().filter(|&&at| key(at) == k).map(|&at| (at, 1.0)).collect()).collect::<Vec<_>>()
        };
        problem.null = [sums(rows, &|at| at / columns), sums(columns - 1, &|at| at % columns)].concat();
        problem.constraints = problem.null.clone();
        let time = problem.walk(columns, 1, 1);
        problem.observe(observed, &[], &[&cells, &time]);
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
    assert!(problem.factorise().unwrap().symbolic().layout.branches.len() > 1);
    problem.check();
}

#[test]
fn small_subtrees_under_different_parents() {
    let mut problem = Problem::new(9);
    for parent in problem.walk(100, 1, 1) {
        let members = problem.independent(22);
        problem.observe(3, &members, &[&[parent]]);
    }
    assert!(problem.factorise().unwrap().symbolic().layout.is_parallel);
    problem.check();
}

/// Too long for dense algebra, so solves are checked by their residuals and the inverse by solves.
#[test]
fn a_long_series_is_shared_and_keeps_a_periodic_effect_sparse() {
    for (period, most_per_node) in [(1, 5), (24, 13)] {
        let (mut problem, len) = (Problem::new(8), 30_000);
        let (intercept, clock, series) =
            (problem.independent(1), problem.independent(period), problem.independent(len));
        problem.terms.extend(series.windows(2).map(|at| vec![(at[0], -2.0), (at[1], 2.5)]));
        problem
            .terms
            .extend((0..len).map(|t| vec![(intercept[0], 1.0), (clock[t % period], 1.0), (series[t], 1.0)]));
        let ((pattern, values), mut factor) = (problem.matrix(), problem.factorise().unwrap());
        assert!(factor.symbolic().layout.branches.len() > 1);
        assert!(factor.symbolic().factor_len() < most_per_node * len, "{}", factor.symbolic().factor_len());
        let selected = factor.selected_inverse(&Monitor::default()).unwrap();
        for node in [0, period, series[7], series[len / 2], series[len - 1]] {
            let unit: Vec<f64> = (0..problem.size).map(|k| f64::from(k == node)).collect();
            let (mut column, mut residual) = (unit.clone(), unit);
            factor.solve(&mut column);
            for (((i, j), value), inverse) in pattern.pairs().zip(&values).zip(&selected) {
                let (i, j) = (i as usize, j as usize);
                residual[i] -= value * column[j];
                residual[j] -= if i == j { 0.0 } else { value * column[i] };
                assert!(i != node && j != node || (inverse - column[i + j - node]).abs() < 1e-9);
            }
            assert!(crate::vector::largest(residual) < 1e-8);
        }
    }
}

#[test]
fn independent_nodes_under_dense_rows() {
    let mut problem = Problem::new(2);
    let (fixed, levels) = (problem.independent(60), problem.independent(500));
    problem.observe(700, &fixed, &[&levels]);
    problem.check();
}

#[test]
fn the_factor_grows_linearly_with_the_number_of_groups() {
    let stored = [200, 2000].map(|groups| {
        let mut problem = Problem::new(6);
        let fixed = problem.independent(2);
        let levels: Vec<usize> = (0..groups).flat_map(|_| problem.walk(10, 2, 2)).collect();
        problem.observe(20 * groups, &fixed, &[&levels]);
        problem.factorise().unwrap().symbolic().factor_len()
    });
    assert!(stored[1] < 11 * stored[0], "{stored:?}");
}

#[test]
fn a_long_stiff_walk_has_its_closed_form_determinant() {
    // The nonzero eigenvalues of a second-order walk multiply to n^2 (n^2 - 1) / 12.
    let (mut problem, n) = (Problem::new(7), 2000.0_f64);
    problem.walk(n as usize, 2, 2);
    let log_det = problem.factorise().unwrap().log_det();
    assert!((log_det - (n * n * (n * n - 1.0) / 12.0).ln()).abs() < 1e-3, "{log_det}");
}

#[test]
fn threads_do_not_change_a_bit() {
    let problem = large_problem(70, 600);
    let (pattern, values) = problem.matrix();
    let results = [1, 2, 8].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let (mut factor, monitor) = (problem.analyse(&pattern, usize::MAX).unwrap(), Monitor::default());
            let mut solution = values[..problem.size].to_vec();
            factor.factorise(&values, &monitor).unwrap();
            let selected = factor.selected_inverse(&monitor).unwrap();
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
fn nested_dissection_is_repeatable_and_beats_minimum_degree_in_space_time() {
    const SIDE: u32 = 18;
    let touch = |&(i, j): &(u32, u32)| {
        i != j && [1, SIDE, SIDE * SIDE].iter().all(|step| (i / step % SIDE).abs_diff(j / step % SIDE) <= 1)
    };
    let pairs =
        (0..SIDE.pow(3)).flat_map(|i| (i.saturating_sub(400)..SIDE.pow(3).min(i + 400)).map(move |j| (i, j)));
    let graph = lists::Lists::by_key(SIDE.pow(3) as usize, pairs.filter(touch));
    let [first, second] =
        [(); 2].map(|()| ordering::order(&graph, graph.len(), &Monitor::default()).unwrap());
    assert_eq!(first.order, second.order);
    let (chosen, minimum_degree) =
        (tree::flops(first.counts(&graph)), ordering::minimum_degree(&graph).unwrap().1);
    assert!(chosen < 0.8 * minimum_degree, "{chosen} against {minimum_degree}");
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
