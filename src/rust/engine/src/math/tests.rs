use proptest::prelude::*;

use super::{gauss_hermite, incomplete, ln_rising, normal, Dual, Scalar, Taylor};

type Third = Taylor<f64, 4>;

fn relative_error(actual: f64, expected: f64) -> f64 {
    (actual - expected).abs() / expected.abs().max(f64::MIN_POSITIVE)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(5000))]

    #[test]
    fn exponentials_match_libm(mantissa in -1.0..1.0, power in -12.0..2.845) {
        let x: f64 = mantissa * 10f64.powf(power);
        prop_assert!(relative_error(Scalar::exp(x), libm::exp(x)) < 5e-16);
        prop_assert!(relative_error(Scalar::exp_m1(x), libm::expm1(x)) < 5e-16);
    }

    #[test]
    fn logarithm_matches_libm(wide in -700.0..700.0, narrow in -36.0..2.0) {
        for x in [libm::exp(wide), libm::exp(narrow), libm::expm1(narrow), -libm::exp(narrow - 2.0)] {
            prop_assert!(relative_error(Scalar::ln_1p(x), libm::log1p(x)) < 1e-15, "{x}");
            prop_assert!(relative_error(Scalar::ln(x.abs()), libm::log(x.abs())) < 1e-15, "{x}");
        }
    }

    #[test]
    fn log_gamma_matches_libm(ln_x in -30.0..30.0) {
        let x = libm::exp(ln_x);
        prop_assert!((x.log_gamma() - libm::lgamma(x)).abs() < 1e-14 * (1.0 + libm::lgamma(x).abs()));
    }

    #[test]
    fn rising_factorials_match_their_products(ln_x in -40.0..25.0, count in 0..300) {
        let (x, count) = (libm::exp(ln_x), f64::from(count));
        let terms = (0..count as u32).map(|k| libm::log((x + f64::from(k)) / count) + 1.0);
        let (expected, size) = terms.fold((0.0, 1.0), |sums, term| (sums.0 + term, sums.1 + term.abs()));
        prop_assert!((ln_rising(x, count) - expected).abs() < 3e-14 * size);
    }

    #[test]
    fn normal_cdf_matches_libm(wide in -37.0..9.0f64, narrow in -3.0..3.0) {
        for x in [wide, narrow] {
            let expected = 0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2);
            // Rounding x² costs both the same digits.
            prop_assert!(relative_error(normal::cdf(x), expected) < 1e-15 * (1.0 + x * x), "{x}");
        }
    }

    #[test]
    fn normal_quantile_inverts_the_cdf(x in -37.0..3.0) {
        prop_assert!((normal::quantile(normal::cdf(x)) - x).abs() < 1e-12);
        prop_assert!(relative_error(normal::ln_cdf(x), normal::cdf(x).ln()) < 1e-12);
    }
}

#[test]
fn elementary_functions_keep_their_limits() {
    assert_eq!([f64::NEG_INFINITY, -1e300, 0.0, 710.0].map(Scalar::exp), [0.0, 0.0, 1.0, f64::INFINITY]);
    assert_eq!([-1.0, 0.0, f64::INFINITY].map(Scalar::ln_1p), [f64::NEG_INFINITY, 0.0, f64::INFINITY]);
    assert_eq!([f64::NEG_INFINITY, -1e200, 1e200, f64::INFINITY].map(normal::cdf), [0.0, 0.0, 1.0, 1.0]);
    assert!(normal::cdf(f64::NAN).is_nan());
    assert!(Scalar::exp(f64::NAN).is_nan() && Scalar::ln_1p(f64::NAN).is_nan());
}

#[test]
fn each_derivative_is_the_slope_of_the_one_before() {
    let functions: [fn(Third) -> Third; 14] = [
        Scalar::recip,
        Scalar::sqrt,
        Scalar::exp_m1,
        Scalar::ln,
        Scalar::ln_1p,
        Scalar::ln_1p_exp,
        Scalar::log_gamma,
        Scalar::stirling_error,
        |x| x.logistic()[0],
        |x| x.logistic()[1],
        |x| ln_rising(x, 7.0),
        |x| x.powf(-1.7),
        |x| (-x).ln_1m_exp(),
        |x| normal::ln_cdf(-x + 1.0),
    ];
    for (index, f) in functions.into_iter().enumerate() {
        let at = |x: f64| {
            f((Third::variable(x) + 1.0).square() * Third::variable(x) / (Third::variable(x) + 2.0)).0
        };
        for x in [0.1, 0.9, 2.5, 6.0] {
            for k in 0..3 {
                let slope = (at(x + 1e-6)[k] - at(x - 1e-6)[k]) / 2e-6;
                assert!((at(x)[k + 1] - slope).abs() < 1e-7 * (1.0 + slope.abs()), "function {index} at {x}");
            }
        }
    }
}

#[test]
fn mixed_derivatives_match_a_closed_form() {
    let (x, a) = (0.7, 1.3);
    let slopes = (Taylor::<Dual, 3>::variable(x) * Dual::new(a, 1.0)).exp().0.map(Dual::slope);
    for (slope, factor) in slopes.into_iter().zip([x, 1.0 + a * x, 2.0 * a + a * a * x]) {
        assert!(relative_error(slope, factor * libm::exp(a * x)) < 1e-14);
    }
}

#[test]
fn gauss_hermite_gives_the_normal_moments() {
    for n in (1..=64).chain([101, 200]) {
        let (nodes, weights) = gauss_hermite(n);
        assert!(nodes.windows(2).all(|pair| pair[0] < pair[1]));
        let mut expected = 1.0;
        for k in 0..n.min(20) as i32 {
            let moment: f64 = nodes.iter().zip(&weights).map(|(x, w)| w * x.powi(2 * k)).sum();
            assert!(relative_error(moment, expected) < 1e-12, "moment {} of {n} nodes", 2 * k);
            expected *= f64::from(2 * k + 1);
        }
    }
}

#[test]
fn incomplete_functions_agree_across_the_change_of_method() {
    let (below, above) = (1e4, 1e4 + 1e-9);
    for z in [-4.0, -1.0, -1e-3, 0.0, 0.02, 0.5, 3.0] {
        let x = 1e4 + 100.0 * z;
        assert!((incomplete::gamma(below, x) - incomplete::gamma(above, x)).abs() < 1e-6);
        let logit = z / 90.0 - 4f64.ln();
        assert!((incomplete::beta(below, 4e4, logit) - incomplete::beta(above, 4e4, logit)).abs() < 1e-6);
    }
}
