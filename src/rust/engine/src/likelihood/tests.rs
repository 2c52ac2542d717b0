//! Every family's derivatives against differences. The R tests check the densities themselves.

use std::borrow::Cow;
use std::sync::Arc;

use super::{read, Density, Likelihood};
use crate::value::Callback;
use crate::Value;

struct Case {
    label: String,
    likelihood: Box<dyn Likelihood>,
    parameters: Vec<f64>,
    rows: Vec<u32>,
}

fn bound(fields: Vec<(&str, Value)>, columns: &[&[f64]], parameters: &[f64]) -> Case {
    let family = Value::record(fields);
    let label = ["kind", "link", "zeros"].map(|name| family.text(name).unwrap_or("")).join(" ");
    let likelihood = read(&family, &columns.iter().copied().map(Cow::from).collect::<Vec<_>>()).unwrap();
    Case { label, likelihood, parameters: parameters.to_vec(), rows: (0..columns[0].len() as u32).collect() }
}

fn case(kind: &str, link: &str, columns: &[&[f64]], parameters: &[f64]) -> Case {
    bound(vec![("kind", kind.into()), ("link", link.into())], columns, parameters)
}

fn cases() -> Vec<Case> {
    let (real, positive) = ([-1.2, 0.0, 0.4, 3.0], [0.05, 0.7, 2.0, 6.0]);
    let (counts, trials) = ([0.0, 1.0, 4.0, 12.0], [5.0, 1.0, 5.0, 50.0]);
    let mut cases = vec![
        case("gaussian", "identity", &[&real], &[0.8]),
        case("gaussian", "log", &[&real, &positive], &[0.8]),
        case("student", "identity", &[&real], &[4.5, 0.8]),
        case("stochvol", "log", &[&real], &[]),
        case("stochvol_t", "log", &[&real], &[4.5]),
        case("poisson", "log", &[&[0.0, 1.0, 3.0, 0.0], &[0.3, 0.0, 2.0, 0.0]], &[]),
        case("negbinomial", "log", &[&counts], &[1e8]),
        case("gamma", "log", &[&positive], &[2.5]),
        case("tweedie", "log", &[&[0.0, 0.01, 2.0, 900.0]], &[1.4, 0.7]),
    ];
    let mut count_families = vec![("poisson", "log", 1, vec![]), ("negbinomial", "log", 1, vec![2.5])];
    for link in ["logit", "probit", "cloglog"] {
        count_families.extend([("binomial", link, 2, vec![]), ("betabinomial", link, 2, vec![14.0])]);
        cases.push(case("beta", link, &[&[0.01, 0.4, 0.97]], &[14.0]));
        let ordinal = vec![
            ("kind", "ordinal".into()),
            ("link", link.into()),
            ("thresholds", vec![0.0, 1.0, 2.0].into()),
        ];
        cases.push(bound(ordinal, &[&[1.0, 2.0, 3.0, 4.0]], &[0.4, 1.1]));
    }
    for (kind, link, width, own) in count_families {
        cases.push(case(kind, link, &[&counts[..], &trials][..width], &own));
        for (zeros, first, extra) in
            [("inflated", 0, &[0.3][..]), ("hurdle", 0, &[0.3]), ("truncated", 1, &[])]
        {
            let family = vec![("kind", kind.into()), ("link", link.into()), ("zeros", zeros.into())];
            cases.push(bound(
                family,
                &[&counts[first..], &trials[first..]][..width],
                &[&own, extra].concat(),
            ));
        }
    }
    for (kind, own) in
        [("exponential", &[][..]), ("weibull", &[1.3]), ("lognormal", &[0.8]), ("loglogistic", &[1.3])]
    {
        cases.push(case(kind, "log", &[&positive, &[1.0, 0.0, 1.0, 0.0], &[0.0; 4], &[0.0; 4]], own));
        cases.push(case(
            kind,
            "log",
            &[&positive, &[2.0, 3.0, 3.0, 1.0], &[0.0, 0.9, 5.0, 0.0], &[0.0; 4]],
            own,
        ));
        cases.push(case(
            kind,
            "log",
            &[&positive, &[1.0, 0.0, 1.0, 0.0], &[0.0; 4], &[0.0, 0.3, 1.5, 2.0]],
            own,
        ));
    }
    cases
}

impl Case {
    fn density(&self) -> Box<dyn Density + '_> {
        self.likelihood.at(&self.parameters).unwrap()
    }

    /// The kernel's derivatives and the normaliser of each row, with one parameter shifted.
    fn shifted(&self, parameter: usize, shift: f64, eta: f64) -> (Vec<[f64; 4]>, Vec<f64>) {
        let mut parameters = self.parameters.clone();
        parameters.iter_mut().skip(parameter).take(1).for_each(|value| *value += shift);
        let (density, size) = (self.likelihood.at(&parameters).unwrap(), self.rows.len());
        let (mut derivatives, mut normalisers) = (vec![[0.0; 4]; size], vec![0.0; size]);
        density.derivatives(&self.rows, &vec![eta; size], &mut derivatives).unwrap();
        density.normaliser(&self.rows, &mut normalisers).unwrap();
        (derivatives, normalisers)
    }

    fn derivatives(&self, eta: f64) -> Vec<[f64; 4]> {
        self.shifted(0, 0.0, eta).0
    }

    fn sensitivities(&self, parameter: usize, eta: f64) -> Vec<[f64; 3]> {
        let mut out = vec![[0.0; 3]; self.rows.len()];
        self.density().sensitivity(parameter, &self.rows, &vec![eta; out.len()], &mut out).unwrap();
        out
    }

    #[track_caller]
    fn assert_close(&self, actual: f64, expected: f64, tolerance: f64) {
        let is_close = (actual - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(is_close, "{}: {actual} against {expected}", self.label);
    }
}

const ETAS: [f64; 5] = [-7.5, -1.1, 0.2, 1.4, 3.5];
const STEP: f64 = 1e-5;

#[test]
fn derivatives_in_eta_match_differences() {
    for case in cases() {
        for eta in ETAS {
            let [below, at, above] = [-STEP, 0.0, STEP].map(|shift| case.derivatives(eta + shift));
            for (row, k) in (0..at.len()).flat_map(|row| (0..3).map(move |k| (row, k))) {
                case.assert_close(at[row][k + 1], (above[row][k] - below[row][k]) / (2.0 * STEP), 1e-6);
                assert!(at[row][0].is_finite(), "{}", case.label);
                assert!(at[row][2] < 1e-12 || !case.likelihood.is_log_concave(), "{}", case.label);
            }
        }
    }
}

#[test]
fn slopes_in_the_parameters_match_differences() {
    for case in cases() {
        for (parameter, &value) in case.parameters.iter().enumerate() {
            let mut slopes = vec![0.0; case.rows.len()];
            case.density().normaliser_slope(parameter, &case.rows, &mut slopes).unwrap();
            for eta in ETAS {
                let [below, above] = [-STEP, STEP].map(|shift| case.shifted(parameter, shift * value, eta));
                let check =
                    |slope: f64, change: f64| case.assert_close(slope * value, change / (2.0 * STEP), 1e-6);
                for (row, sensitivity) in case.sensitivities(parameter, eta).into_iter().enumerate() {
                    (0..3).for_each(|k| check(sensitivity[k], above.0[row][k] - below.0[row][k]));
                    check(slopes[row], above.1[row] - below.1[row]);
                }
            }
        }
    }
}

#[test]
fn batches_of_any_shape_match_single_values() {
    for case in cases() {
        let rows: Vec<u32> = case.rows.iter().rev().cycle().take(23).copied().collect();
        for each in [1, 5, 70] {
            let eta: Vec<f64> = (0..rows.len() * each).map(|k| ETAS[k % 3]).collect();
            let singles = ETAS.map(|eta| case.derivatives(eta));
            let mut kernels = vec![0.0; eta.len()];
            case.density().kernel(&rows, &eta, &mut kernels).unwrap();
            for (k, &kernel) in kernels.iter().enumerate() {
                case.assert_close(kernel, singles[k % 3][rows[k / each] as usize][0], 1e-13);
            }
        }
    }
}

#[test]
fn extreme_predictors_give_no_nan() {
    for case in cases() {
        assert!(
            case.rows.iter().all(|&row| case.likelihood.start(row as usize).is_finite()),
            "{}",
            case.label
        );
        for eta in [-1e300, -800.0, -700.0, -40.0, 40.0, 700.0, 800.0, 1e300] {
            for [kernel, derivatives @ ..] in case.derivatives(eta) {
                assert!(
                    kernel < f64::INFINITY && derivatives.iter().all(|d| d.is_finite()),
                    "{}",
                    case.label
                );
            }
            let mut ends = vec![[0.0; 2]; case.rows.len()];
            case.density().cdf(&case.rows, &vec![eta; ends.len()], &mut ends).unwrap();
            let are_ordered = ends.iter().all(|&[a, b]| 0.0 <= a && a <= b + 1e-12 && b <= 1.0 + 1e-12);
            assert!(are_ordered || eta.abs() > 700.0, "{} at {eta}: {ends:?}", case.label);
        }
    }
}

#[test]
fn tails_keep_their_asymptotes() {
    let trial = |link, y| case("binomial", link, &[&[y], &[1.0]], &[]);
    let truncated = bound(vec![("kind", "poisson".into()), ("zeros", "truncated".into())], &[&[3.0]], &[]);
    for (case, eta, slope) in [
        (trial("logit", 0.0), 800.0, -1.0),
        (trial("logit", 1.0), -800.0, 1.0),
        (trial("probit", 1.0), -700.0, 700.0 + 1.0 / 700.0),
        (trial("cloglog", 1.0), -700.0, 1.0),
        (trial("cloglog", 1.0), 700.0, 0.0),
        (case("negbinomial", "log", &[&[9.0]], &[2.5]), 800.0, -2.5),
        (case("negbinomial", "log", &[&[9.0]], &[2.5]), -800.0, 9.0),
        (truncated, -700.0, 2.0),
    ] {
        let [kernel, first, ..] = case.derivatives(eta)[0];
        assert!(kernel.is_finite(), "{}", case.label);
        case.assert_close(first, slope, 1e-10);
    }
}

#[test]
fn huge_counts_keep_small_differences() {
    let y: f64 = 1e9;
    for (case, mode, curvature) in [
        (case("poisson", "log", &[&[y]], &[]), y.ln(), y),
        (case("negbinomial", "log", &[&[y]], &[5.0]), y.ln(), 5.0 * y / (y + 5.0)),
        (case("negbinomial", "log", &[&[y]], &[1e8]), y.ln(), y / 11.0),
        (case("binomial", "logit", &[&[y], &[4.0 * y]], &[]), -(3f64.ln()), 0.75 * y),
    ] {
        let step = 1e-3 / curvature.sqrt();
        let [below, at, above] = [-step, 0.0, step].map(|shift| case.derivatives(mode + shift)[0][0]);
        case.assert_close((2.0 * at - below - above) / (step * step), curvature, 1e-6);
    }
}

#[test]
fn a_custom_family_matches_exact_derivatives_at_any_scale() {
    let log_density: Callback = Arc::new(|arguments| {
        let scale = 2f64.sqrt() * arguments[0][0];
        Ok(arguments[1]
            .iter()
            .zip(&arguments[2])
            .map(|(eta, y)| -2.5 * ((y - eta) / scale).powi(2).ln_1p())
            .collect())
    });
    for scale in [1.0, 1e3] {
        let mut family = vec![("kind", "custom".into()), ("scale", scale.into()), ("spread", 1.0.into())];
        family.extend([("lower", 0.0.into()), ("upper", f64::INFINITY.into())]);
        family.extend(["log_density", "mean"].map(|name| (name, Value::Function(log_density.clone()))));
        let y = [-1.2, 0.2, 3.0];
        let (custom, exact) =
            (bound(family, &[&y, &y], &[0.8]), case("student", "identity", &[&y], &[4.0, 0.8]));
        for eta in ETAS {
            let flat = |case: &Case, sd| {
                [case.derivatives(eta).concat(), case.sensitivities(sd, eta).concat()].concat()
            };
            flat(&custom, 0)
                .into_iter()
                .zip(flat(&exact, 1))
                .for_each(|(a, b)| custom.assert_close(a, b, 2e-5));
        }
    }
}
