//! Gauss–Hermite quadrature.

/// The orthonormal Hermite polynomials of degrees `n` and `n` − 1 at `x`.
fn hermite(n: usize, x: f64) -> (f64, f64) {
    (0..n).fold((1.0, 0.0), |(current, previous), k| {
        ((x * current - (k as f64).sqrt() * previous) / (k as f64 + 1.0).sqrt(), current)
    })
}

/// Increasing nodes, and weights that sum to 1, for expectations under a standard normal. `n` ≤ 200.
pub fn gauss_hermite(n: usize) -> (Vec<f64>, Vec<f64>) {
    let root_n = (n as f64).sqrt();
    let mut nodes = vec![0.0; n];
    let mut x = -2.0 * root_n;
    for k in 0..n / 2 {
        // Newton's method, with the roots found so far divided out, climbs to the least root left.
        for _ in 0..200 {
            let (value, lower) = hermite(n, x);
            let found: f64 = nodes[..k].iter().map(|node| 1.0 / (x - node)).sum();
            let step = value / (root_n * lower - value * found);
            x -= step;
            if step.abs() < 1e-10 {
                break;
            }
        }
        (nodes[k], nodes[n - 1 - k]) = (x, -x);
        x += 1.0 / root_n; // under the least gap between roots
    }
    let weights = nodes.iter().map(|&x| (root_n * hermite(n, x).1).powi(-2)).collect();
    (nodes, weights)
}
