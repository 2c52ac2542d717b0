//! A marginal given by three moments, and the distribution that stands for it.

use crate::math::{normal, Scalar};

/// Beyond this the three moments no longer describe a shape.
const MAX_SKEW: f64 = 2.0;

/// Kept small, since there is one for every target at every hyperparameter point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skewed {
    pub mean: f64,
    sd: f32,
    skew: f32,
}

impl Skewed {
    pub fn new(mean: f64, sd: f64, skew: f64) -> Self {
        let skew = if skew.is_nan() { 0.0 } else { skew.clamp(-MAX_SKEW, MAX_SKEW) };
        Self { mean, sd: sd as f32, skew: skew as f32 }
    }

    pub fn from_cumulants([mean, variance, third]: [f64; 3]) -> Self {
        let sd = variance.max(0.0).sqrt();
        Self::new(mean, sd, if sd > 0.0 { third / (variance * sd) } else { 0.0 })
    }

    /// From the first three moments about `centre`.
    pub fn from_moments(centre: f64, [first, second, third]: [f64; 3]) -> Self {
        let variance = second - first * first;
        Self::from_cumulants([centre + first, variance, third - first * (3.0 * variance + first * first)])
    }

    pub fn sd(&self) -> f64 {
        self.sd.into()
    }

    pub fn skew(&self) -> f64 {
        self.skew.into()
    }

    pub fn cumulants(&self) -> [f64; 3] {
        [self.mean, self.sd().powi(2), self.skew() * self.sd().powi(3)]
    }

    /// The first four moments about `centre`, the fourth to second order in the skewness.
    pub fn moments(&self, centre: f64) -> [f64; 4] {
        let (shift, variance) = (self.mean - centre, self.sd() * self.sd());
        let third = self.skew() * variance * self.sd();
        let fourth = (3.0 + 16.0 / 9.0 * self.skew().powi(2)) * variance * variance;
        [
            shift,
            variance + shift * shift,
            third + shift * (3.0 * variance + shift * shift),
            fourth + shift * (4.0 * third + shift * (6.0 * variance + shift * shift)),
        ]
    }

    pub fn shape(&self) -> Shape {
        // The skewness is c^3 + 3c, for the coefficient of variation c.
        let newton = |c: f64, _| (2.0 * c * c * c + self.skew()) / (3.0 * c * c + 3.0);
        let c = (0..3).fold(self.skew() / 3.0, newton);
        let sigma = if c.abs() < 1e-6 { 0.0 } else { (c * c).ln_1p().sqrt().copysign(c) };
        Shape { mean: self.mean, sd: self.sd(), c, sigma }
    }
}

/// The shifted lognormal, mean + sd (exp(sigma z - sigma^2 / 2) - 1) / c for a standard normal z.
/// Unlike the skew-normal it reaches any skewness, and has its quantiles in closed form.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub mean: f64,
    pub sd: f64,
    pub c: f64,
    pub sigma: f64,
}

impl Shape {
    /// The value whose normal score is `z`.
    #[inline(always)]
    pub fn value(&self, z: f64) -> f64 {
        let skewed = || Scalar::exp_m1(self.sigma * (z - 0.5 * self.sigma)) / self.c;
        self.mean + self.sd * if self.sigma == 0.0 { z } else { skewed() }
    }

    /// The normal score of `x` and its derivative, which is zero outside the support. Every case is computed
    /// and then one is picked, so that loops over shapes vectorise.
    #[inline(always)]
    pub fn score(&self, x: f64) -> (f64, f64) {
        let standard = (x - self.mean) / self.sd;
        let stretch = self.c * standard;
        let z = Scalar::ln_1p(stretch) / self.sigma + 0.5 * self.sigma;
        let rate = self.c / (self.sigma * self.sd * (1.0 + stretch));
        let inside = if self.sigma == 0.0 { (standard, 1.0 / self.sd) } else { (z, rate) };
        let outside = (if x < self.mean { -40.0 } else { 40.0 }, 0.0);
        if (self.sd == 0.0) | (stretch <= -1.0) {
            outside
        } else {
            inside
        }
    }

    /// The distribution function and the density.
    #[inline(always)]
    pub fn distribution(&self, x: f64) -> [f64; 2] {
        let (z, rate) = self.score(x);
        [normal::cdf(z), normal::pdf(z) * rate]
    }
}
