//! A marginal that ends at a wall: the truncated normal with its three moments. A shifted lognormal would reach
//! a quarter of an sd past that wall, which with a wide prior is many units of the predictor.

use super::Skewed;
use crate::math::normal;
use crate::vector::add_scaled;

/// Below this skewness a wall is too soft for a truncated normal. One through the middle of a normal has 0.995.
const LEAST_SKEW: f64 = 0.8;
/// The parts are centred at distances from the wall that grow by this ratio, from this many sds.
const RATIO: f64 = 1.5;
const NEAREST: f64 = 0.01;
const PARTS: usize = 18;
/// Points between two parts' centres.
const STEPS: usize = 8;

/// `wall + scale (x - cut)` for a standard normal x above `cut`.
pub struct Walled {
    wall: f64,
    scale: f64,
    cut: f64,
    /// The sd of x.
    spread: f64,
}

/// The first three cumulants of a standard normal above `cut`.
fn cumulants_above(cut: f64) -> [f64; 3] {
    let mean = normal::pdf(cut) / normal::cdf(-cut);
    [mean, 1.0 - mean * (mean - cut), mean * ((mean - cut) * (2.0 * mean - cut) - 1.0)]
}

impl Walled {
    pub fn new(marginal: Skewed) -> Option<Self> {
        (marginal.skew().abs() > LEAST_SKEW).then(|| {
            let cut = (0..16).fold(1.0, |cut: f64, halvings| {
                let [_, variance, third] = cumulants_above(cut);
                cut + 0.5f64.powi(halvings).copysign(marginal.skew().abs() - third / variance.powf(1.5))
            });
            let [mean, variance, _] = cumulants_above(cut);
            let scale = marginal.sd().copysign(marginal.skew()) / variance.sqrt();
            Self { wall: marginal.mean - scale * (mean - cut), scale, cut, spread: variance.sqrt() }
        })
    }

    /// The value whose normal score is `z`.
    pub fn value(&self, z: f64) -> f64 {
        let beyond = normal::cdf(-z * self.scale.signum()) * normal::cdf(-self.cut);
        self.wall + self.scale * (-normal::quantile(beyond.max(1e-300)) - self.cut)
    }

    /// Weighted shifted lognormals that all end at the wall. Each has the mean and sd of the density times a
    /// triangle from one of its neighbours' centres to the other's.
    pub fn parts(&self) -> impl Iterator<Item = (f64, Skewed)> + '_ {
        let mut sums = [[0.0; 3]; PARTS];
        let (mut from, mut to) = (0.0, NEAREST * self.spread);
        for part in 0..PARTS - 1 {
            for share in (0..STEPS).map(|step| (step as f64 + 0.5) / STEPS as f64) {
                let distance = from + share * (to - from);
                let mass = normal::pdf(self.cut + distance) * (to - from);
                add_scaled(&mut sums[part], mass * (1.0 - share), &[1.0, distance, distance * distance]);
                add_scaled(&mut sums[part + 1], mass * share, &[1.0, distance, distance * distance]);
            }
            (from, to) = (to, RATIO * to);
        }
        let total: f64 = sums.iter().map(|sums| sums[0]).sum();
        sums.into_iter().map(move |[mass, first, second]| {
            let (distance, variation) =
                (self.scale * first / mass, (second * mass / (first * first) - 1.0).sqrt());
            let skew = (variation * (3.0 + variation * variation)).copysign(distance);
            (mass / total, Skewed::new(self.wall + distance, variation * distance.abs(), skew))
        })
    }
}
