//! Times the sparse kernels on generated patterns, beside faer's dense product on one thread.
//!
//! `cargo run --release -p lapwing-engine --example kernels -- [THREADS] [PART OF A NAME]`
//!
//! Rates count the flops that the factor's nonzeros need, and twice that for the selected inverse.

use std::sync::atomic::AtomicBool;
use std::sync::Arc;
use std::time::Instant;

use faer::{Accum, Mat, Par};
use lapwing_engine::sparse::{Factor, Pattern, Subspace, Symbolic};
use lapwing_engine::{attend, Monitor, Result};
use rand::{Rng, SeedableRng};

/// The number of nodes, and the pairs of neighbours.
type Graph = (u32, Vec<(u32, u32)>);

/// Offsets to half of a vertex's neighbours in a triangular mesh, within one step and within two.
const NEAR: [(i32, i32); 3] = [(0, 1), (1, 0), (1, 1)];
const FAR: [(i32, i32); 9] = [(0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (2, 2), (1, 2), (2, 1), (1, -1)];

fn mesh(rows: i32, columns: i32, stencil: &[(i32, i32)]) -> Graph {
    let neighbours = |node: i32| {
        let moved = stencil.iter().map(move |step| (node / columns + step.0, node % columns + step.1));
        let inside = moved.filter(|&(i, j)| i < rows && (0..columns).contains(&j));
        inside.map(move |(i, j)| (node as u32, (i * columns + j) as u32))
    };
    ((rows * columns) as u32, (0..rows * columns).flat_map(neighbours).collect())
}

/// The Kronecker product with a chain.
fn over_time((size, pairs): Graph, times: u32) -> Graph {
    let both_ways = pairs.iter().flat_map(|&(i, j)| [(i, j), (j, i)]).chain((0..size).map(|i| (i, i)));
    let steps = (0..times).map(|t| (t, t)).chain((1..times).map(|t| (t, t - 1)));
    (
        size * times,
        steps.flat_map(|(s, t)| both_ways.clone().map(move |(i, j)| (s * size + i, t * size + j))).collect(),
    )
}

fn crossed(first: u32, second: u32, rows: usize) -> Graph {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    (
        first + second,
        (0..rows).map(|_| (rng.random_range(0..first), first + rng.random_range(0..second))).collect(),
    )
}

/// The graph after `fixed` nodes that touch every other, with a diagonally dominant matrix.
fn matrix((size, pairs): Graph, fixed: u32) -> (Pattern, Vec<f64>) {
    let dense = (0..fixed).flat_map(|j| (j..size + fixed).map(move |i| (i, j)));
    let pairs = dense.chain(pairs.into_iter().map(|(i, j)| (i + fixed, j + fixed)));
    let pattern = Pattern::from_pairs((size + fixed) as usize, pairs);
    let mut values = vec![-1.0; pattern.len()];
    for node in pattern.pairs().flat_map(|(i, j)| [i, j]) {
        values[pattern.diagonal(node as usize)] += 1.0;
    }
    (pattern, values)
}

/// The shortest of the runs that fit in a tenth of a second, and of three at least.
fn seconds(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (begun, mut best, mut runs) = (Instant::now(), f64::INFINITY, 0);
    while runs < 3 || begun.elapsed().as_secs_f64() < 0.1 {
        let start = Instant::now();
        run()?;
        (best, runs) = (best.min(start.elapsed().as_secs_f64()), runs + 1);
    }
    Ok(best)
}

fn report(name: &str, (pattern, values): (Pattern, Vec<f64>)) -> Result<()> {
    let (size, monitor, start) = (pattern.size(), Monitor::default(), Instant::now());
    let symbolic = Arc::new(Symbolic::new(&pattern, &Subspace::whole(size), usize::MAX, &monitor)?);
    let analysis = start.elapsed().as_secs_f64();
    let mut factor = Factor::new(symbolic.clone());
    let factorise = seconds(|| factor.factorise(&values, &monitor))?;
    let invert = seconds(|| factor.selected_inverse(&monitor).map(drop))?;
    let solve = |count: usize| {
        let mut rhs = vec![0.0; size * count];
        seconds(|| {
            rhs.fill(1.0);
            factor.solve_many(&mut rhs, count);
            Ok(())
        })
    };
    let [a, f, i, one, many] = [analysis, factorise, invert, solve(1)?, solve(32)?].map(|time| 1e3 * time);
    let (stored, work) = (symbolic.factor_len(), symbolic.flops() / 1e6);
    println!(
        "{name:<18}{size:>8}{stored:>10}{a:>10.3}{f:>10.4}{:>7.1}{i:>10.4}{:>7.1}{one:>9.4}{many:>10.4}",
        work / f,
        2.0 * work / i
    );
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let threads = std::env::args().nth(1).map_or(Ok(1), |text| text.parse())?;
    let filter = std::env::args().nth(2).unwrap_or_default();
    let (factor, mut out) = (Mat::<f64>::full(1000, 1000, 0.5), Mat::zeros(1000, 1000));
    let dense = seconds(|| {
        faer::linalg::matmul::matmul(&mut out, Accum::Replace, &factor, &factor, 1.0, Par::Seq);
        Ok(())
    })?;
    println!(
        "Dense product on one thread: {:.1} GFLOP/s. Below: {threads} thread(s), times in ms.",
        2.0 / dense
    );
    println!(
        "pattern              nodes    stored  analysis factorise GFLOPS   inverse GFLOPS    solve 32_solves"
    );

    type Case = (&'static str, fn() -> Graph, u32);
    let cases: [Case; 13] = [
        ("small_groups", || crossed(240, 60, 240), 6),
        ("small_covariates", || (300, Vec::new()), 20),
        ("small_chain", || mesh(1, 1000, &NEAR), 2),
        ("small_regions", || mesh(23, 24, &NEAR), 2),
        ("small_mesh", || mesh(30, 30, &FAR), 3),
        ("long_chain", || mesh(1, 100_000, &NEAR), 2),
        ("mesh_20k", || mesh(100, 200, &FAR), 4),
        ("mesh_250k", || mesh(500, 500, &FAR), 4),
        ("mesh_by_10", || over_time(mesh(24, 25, &FAR), 10), 4),
        ("regions_by_20", || over_time(mesh(50, 62, &NEAR), 20), 4),
        ("crossed", || crossed(3000, 1100, 73_000), 20),
        ("covariates_10k", || (10_000, Vec::new()), 100),
        ("covariates_200k", || (200_000, Vec::new()), 100),
    ];
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(|_| attend(&IS_DONE));
    pool.build()?.install(|| {
        let mut chosen = cases.iter().filter(|case| case.0.contains(&filter));
        chosen.try_for_each(|&(name, graph, fixed)| report(name, matrix(graph(), fixed)))
    })?;
    Ok(())
}
