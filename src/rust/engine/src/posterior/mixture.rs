//! One target's marginal: a few weighted shapes.

use super::Shape;
use crate::math::normal;

#[derive(Default)]
pub struct Mixture {
    pub parts: Vec<(f64, Shape)>,
}

impl Mixture {
    pub fn mean_and_sd(&self) -> (f64, f64) {
        let mean: f64 = self.parts.iter().map(|(weight, part)| weight * part.mean).sum();
        let spread = |(weight, part): &(f64, Shape)| weight * (part.sd.powi(2) + (part.mean - mean).powi(2));
        (mean, self.parts.iter().map(spread).sum::<f64>().sqrt())
    }

    /// The distribution function and the density.
    pub fn distribution(&self, x: f64) -> (f64, f64) {
        self.parts.iter().fold((0.0, 0.0), |sums, (weight, part)| {
            let (cdf, density) = part.distribution(x);
            (sums.0 + weight * cdf, sums.1 + weight * density)
        })
    }

    /// The quantile whose normal score is `z`, by Newton's method within the parts' own quantiles.
    pub fn quantile(&self, z: f64) -> f64 {
        let (mut x, mut low, mut high) = (0.0, f64::INFINITY, f64::NEG_INFINITY);
        for (weight, part) in &self.parts {
            let value = part.value(z);
            (x, low, high) = (x + weight * value, low.min(value), high.max(value));
        }
        if low >= high {
            return low;
        }
        x = x.clamp(low, high);
        let probability = normal::cdf(z);
        for _ in 0..60 {
            let (cdf, density) = self.distribution(x);
            (low, high) = if cdf < probability { (x, high) } else { (low, x) };
            let next = x - (cdf - probability) / density;
            if (cdf - probability).abs() < 1e-3 * probability.min(1.0 - probability) && next.is_finite() {
                return next.clamp(low, high);
            }
            x = if low < next && next < high { next } else { 0.5 * (low + high) };
        }
        x
    }

    /// Where density(x) exp(-tilt x) is highest: the mode of x for a tilt of 0, and of exp(x) for 1.
    pub fn mode(&self, tilt: f64) -> f64 {
        let height = |(weight, part): &&(f64, Shape)| weight / part.sd;
        let Some((_, tallest)) = self.parts.iter().max_by(|a, b| height(a).total_cmp(&height(b))) else {
            return f64::NAN;
        };
        let mut x = tallest.value(-tallest.sigma);
        if self.parts.len() == 1 && tilt == 0.0 {
            return x;
        }
        for _ in 0..50 {
            let (mut slope, mut precision, mut curvature) = (0.0, 0.0, 0.0);
            for (weight, part) in &self.parts {
                let (z, rate) = part.score(x);
                let (density, log_slope) = (weight * normal::pdf(z) * rate, -rate * (z + part.sigma) - tilt);
                slope += density * log_slope;
                precision += density * rate * rate;
                curvature +=
                    density * (rate * rate * (1.0 - part.sigma * (z + part.sigma)) - log_slope * log_slope);
            }
            let step = slope / curvature.max(0.5 * precision);
            if !step.is_finite() {
                break;
            }
            x += step.clamp(-2.0 * tallest.sd, 2.0 * tallest.sd);
            if step.abs() < 1e-3 * tallest.sd {
                break;
            }
        }
        x
    }

    /// The values and weights that integrate over the marginal, from a rule for a standard normal.
    pub fn nodes<'a>(
        &'a self,
        rule: &'a (Vec<f64>, Vec<f64>),
    ) -> impl Iterator<Item = (f64, f64)> + Clone + 'a {
        self.parts.iter().flat_map(move |(share, part)| {
            rule.0.iter().zip(&rule.1).map(move |(&z, weight)| (part.value(z), share * weight))
        })
    }
}
