//! Integration of densities whose moments are known, from a start far from their modes.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::emulation::emulate;
use super::survey::Survey;
use super::weights::weights;
use super::{climb, curvature, integrate, Integral, Integration, Point, Posterior, Symmetric};
use crate::math::{Dual, Scalar};
use crate::Result;

struct Known {
    log_density: fn(&[Dual]) -> Dual,
    limits: Vec<(f64, f64)>,
    evaluations: AtomicUsize,
}

impl Posterior for Known {
    type State = ();

    fn limits(&self) -> &[(f64, f64)] {
        &self.limits
    }

    fn evaluate(&self, theta: &[f64], _: &()) -> Result<Point<()>> {
        self.evaluations.fetch_add(1, Ordering::Relaxed);
        let along = |axis| (self.log_density)(&Dual::seed(theta, axis));
        let gradient = (0..theta.len()).map(|axis| along(axis).slope()).collect();
        Ok(Point { theta: theta.to_vec(), value: along(0).value(), gradient, state: () })
    }

    fn budget(&self) -> usize {
        5000
    }

    fn differences(&self, _: &(), _: &()) -> Vec<f32> {
        vec![1.0]
    }
}

impl Known {
    fn new(size: usize, log_density: fn(&[Dual]) -> Dual) -> Self {
        Self { log_density, limits: vec![(-30.0, 30.0); size], evaluations: AtomicUsize::new(0) }
    }

    fn mode(&self) -> (Point<()>, Symmetric) {
        let size = self.limits.len();
        let start = self.evaluate(&vec![2.5; size], &()).unwrap();
        let summit = climb(self, start, Symmetric::diagonal(&vec![1.0; size]), 0.1).unwrap();
        assert!(summit.converged);
        let hessian = curvature(self, &summit.point, &summit.curvature, 0.3).unwrap().hessian;
        (summit.point, hessian)
    }

    fn integrate(&self, rule: Integration) -> Integral<()> {
        let (centre, hessian) = self.mode();
        integrate(self, centre, hessian, rule).unwrap()
    }
}

fn integral(size: usize, rule: Integration, log_density: fn(&[Dual]) -> Dual) -> Integral<()> {
    Known::new(size, log_density).integrate(rule)
}

/// Checks `f` of one coordinate, under both its table and the weighted points.
fn assert_moments(integral: &Integral<()>, axis: usize, f: fn(f64) -> f64, (mean, sd): (f64, f64)) {
    let values = integral.points.iter().map(|point| f(point.theta[axis]));
    for found in [integral.table(axis).cumulants(f), crate::vector::cumulants(values, &integral.weights)] {
        assert!((found[0] - mean).abs() < 0.03 * sd, "axis {axis}: mean {} for {mean}", found[0]);
        assert!((found[1].sqrt() / sd - 1.0).abs() < 0.04, "axis {axis}: sd {} for {sd}", found[1].sqrt());
    }
}

/// The log density of the logarithm of a gamma variable, without its constant.
fn log_gamma(theta: Dual, shape: f64) -> Dual {
    theta * shape - theta.exp()
}

#[test]
fn an_exponential_variable_reaches_its_bound() {
    let integral = integral(1, Integration::Auto, |theta| log_gamma(theta[0], 1.0));
    assert_moments(&integral, 0, f64::exp, (1.0, 1.0));
    assert!(integral.estimate.log_integral.abs() < 0.01);
}

#[test]
fn a_funnel_has_its_marginals_under_every_rule() {
    // A gamma(4) precision, and a normal with that precision: Student's t with variance 1 / 3.
    for rule in [Integration::Auto, Integration::Grid] {
        let integral =
            integral(2, rule, |theta| log_gamma(theta[0], 4.5) - theta[0].exp() * theta[1].square() * 0.5);
        assert_moments(&integral, 0, f64::exp, (4.0, 2.0));
        assert_moments(&integral, 1, |x| x, (0.0, (1.0f64 / 3.0).sqrt()));
        assert!((integral.estimate.log_integral - (6.0 * std::f64::consts::TAU.sqrt()).ln()).abs() < 0.03);
    }
}

#[test]
fn two_variances_with_a_well_known_sum_trade_off() {
    // The sum is gamma(100), and the first one's share of it is beta(2, 2).
    let integral = integral(2, Integration::Auto, |theta| {
        let sum = theta[0].exp() + theta[1].exp();
        (theta[0] + theta[1]) * 2.0 + sum.ln() * 96.0 - sum
    });
    assert_moments(&integral, 0, f64::exp, (50.0, (10100.0f64 * 0.3 - 2500.0).sqrt()));
}

#[test]
fn ten_skewed_and_chained_coordinates_keep_their_moments() {
    // Each coordinate is half the one before plus the logarithm of a gamma(5) variable.
    let integral = integral(10, Integration::Auto, |theta| {
        theta
            .windows(2)
            .fold(log_gamma(theta[0], 5.0), |sum, pair| sum + log_gamma(pair[1] - pair[0] * 0.5, 5.0))
    });
    let (digamma, trigamma) = (1.506_117_668_431_8, 0.221_322_955_737_1);
    for axis in 0..10 {
        let sum = |ratio: f64| (0..=axis).map(|k| ratio.powi(k as i32)).sum::<f64>();
        assert_moments(&integral, axis, |x| x, (digamma * sum(0.5), (trigamma * sum(0.25)).sqrt()));
    }
}

#[test]
fn a_point_far_beyond_the_mass_leaves_the_weights_alone() {
    let known = Known::new(2, |theta| log_gamma(theta[0], 3.0) + theta[1] - theta[1].exp().ln_1p() * 2.0);
    let mut integral = known.integrate(Integration::Auto);
    integral.points.push(known.evaluate(&[2.5, 28.0], &()).unwrap());
    let thetas: Vec<&[f64]> = integral.points.iter().map(|point| &point.theta[..]).collect();
    integral.weights = weights(&integral.estimate, &thetas);
    assert_moments(&integral, 0, f64::exp, (3.0, 3f64.sqrt()));
    assert_moments(&integral, 1, |x| x, (0.0, std::f64::consts::PI / 3f64.sqrt()));
}

/// A standard normal, and its square with a normal error of sd 0.5.
fn banana(theta: &[Dual]) -> Dual {
    theta[0].square() * -0.5 - (theta[1] - theta[0].square()).square() * 2.0
}

#[test]
fn a_ridge_that_turns_back_has_its_marginals() {
    let integral = integral(3, Integration::Auto, |theta| banana(theta) + log_gamma(theta[2], 4.0));
    assert_moments(&integral, 0, |x| x, (0.0, 1.0));
    assert_moments(&integral, 1, |x| x, (1.0, 1.5));
    assert_moments(&integral, 2, f64::exp, (4.0, 2.0));
    assert!((integral.estimate.log_integral - (6.0 * std::f64::consts::PI).ln()).abs() < 0.02);
}

#[test]
fn three_sds_with_a_known_total_are_emulated_from_few_evaluations() {
    // The variances' sum is gamma(20), and their shares are Dirichlet(1/2, 1/2, 1/2). The constant is a large model's.
    let known = Known::new(3, |theta| {
        let sum = (theta[0] * 2.0).exp() + (theta[1] * 2.0).exp() + (theta[2] * 2.0).exp();
        theta[0] + theta[1] + theta[2] + sum.ln() * 18.5 - sum - Dual::from(1e5)
    });
    let (centre, hessian) = known.mode();
    let Survey { mut points, copula, edge_density, .. } = Survey::new(&known, centre, &hessian).unwrap();
    let estimate = emulate(&known, &copula, &mut points, &hessian).unwrap().unwrap();
    let thetas: Vec<&[f64]> = points.iter().map(|point| &point.theta[..]).collect();
    let weights = weights(&estimate, &thetas);
    let integral = Integral { points, weights, estimate, error: 0.0, edge_density };
    let moments = (20.0 / 3.0, (420.0 / 5.0 - 400.0 / 9.0f64).sqrt());
    (0..3).for_each(|axis| assert_moments(&integral, axis, |x| (2.0 * x).exp(), moments));
    assert!(known.evaluations.into_inner() < 300);
}

#[test]
fn a_jump_that_gradients_cannot_see_is_sampled_directly() {
    // The third coordinate is a standard normal whose upper half is e^2 times as light.
    let known = Known::new(3, |theta| {
        banana(theta) - theta[2].square() * 0.5 - Dual::from(2.0 * f64::from(theta[2].value() > 0.0))
    });
    let integral = known.integrate(Integration::Auto);
    let mean = -(2.0 / std::f64::consts::PI).sqrt() * 1f64.tanh();
    assert_moments(&integral, 2, |x| x, (mean, (1.0 - mean * mean).sqrt()));
    assert!(known.evaluations.into_inner() > 1000);
}
