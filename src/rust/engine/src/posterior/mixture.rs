//! One target's marginal: a few weighted shapes.

use super::Shape;
use crate::math::normal;
use crate::vector::{dot, widely};

const LANES: usize = 8;

/// Parts that are worked on side by side, in the processor's lanes. Spare lanes repeat the first, without weight.
struct Group {
    weights: [f64; LANES],
    shapes: [[f64; LANES]; 4],
}

impl Group {
    #[inline(always)]
    fn shape(&self, lane: usize) -> Shape {
        let [mean, sd, c, sigma] = &self.shapes;
        Shape { mean: mean[lane], sd: sd[lane], c: c[lane], sigma: sigma[lane] }
    }

    /// N numbers for each lane.
    fn map<const N: usize>(&self, f: &impl Fn(Shape) -> [f64; N]) -> [[f64; LANES]; N] {
        widely(
            #[inline(always)]
            || {
                let mut out = [[0.0; LANES]; N];
                for lane in 0..LANES {
                    out.iter_mut().zip(f(self.shape(lane))).for_each(|(out, value)| out[lane] = value);
                }
                out
            },
        )
    }
}

#[derive(Default)]
pub struct Mixture {
    groups: Vec<Group>,
    len: usize,
}

impl Mixture {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.len = 0;
    }

    #[inline]
    pub fn push(&mut self, weight: f64, Shape { mean, sd, c, sigma }: Shape) {
        let (lane, fields) = (self.len % LANES, [mean, sd, c, sigma]);
        if lane == 0 {
            self.groups.push(Group { weights: [0.0; LANES], shapes: fields.map(|field| [field; LANES]) });
        }
        let group = &mut self.groups[self.len / LANES];
        group.weights[lane] = weight;
        group.shapes.iter_mut().zip(fields).for_each(|(lanes, field)| lanes[lane] = field);
        self.len += 1;
    }

    pub fn parts(&self) -> impl Iterator<Item = (f64, Shape)> + Clone + '_ {
        let place = |k: usize| (&self.groups[k / LANES], k % LANES);
        (0..self.len).map(place).map(|(group, lane)| (group.weights[lane], group.shape(lane)))
    }

    /// The weighted sums of N numbers for each part.
    fn sums<const N: usize>(&self, f: impl Fn(Shape) -> [f64; N]) -> [f64; N] {
        self.groups.iter().fold([0.0; N], |sums, group| {
            let values = group.map(&f);
            std::array::from_fn(|k| sums[k] + dot(&group.weights, &values[k]))
        })
    }

    pub fn mean_and_sd(&self) -> (f64, f64) {
        let mean: f64 = self.parts().map(|(weight, part)| weight * part.mean).sum();
        let spread = |(weight, part): (f64, Shape)| weight * (part.sd.powi(2) + (part.mean - mean).powi(2));
        (mean, self.parts().map(spread).sum::<f64>().sqrt())
    }

    /// The distribution function and the density.
    pub fn distribution(&self, x: f64) -> (f64, f64) {
        self.sums(
            #[inline(always)]
            |part| part.distribution(x),
        )
        .into()
    }

    /// Most marginals have one part, and so closed forms.
    #[inline]
    fn only_part(&self) -> Option<Shape> {
        (self.len == 1).then(|| self.groups[0].shape(0))
    }

    /// The quantile whose normal score is `z`.
    #[inline]
    pub fn quantile(&self, z: f64) -> f64 {
        self.only_part().map_or_else(|| self.find_quantile(z), |part| part.value(z))
    }

    /// Newton's method within the parts' own quantiles.
    fn find_quantile(&self, z: f64) -> f64 {
        let (mut x, mut low, mut high) = (0.0, f64::INFINITY, f64::NEG_INFINITY);
        for group in &self.groups {
            let [values] = group.map(&|part| [part.value(z)]);
            x += dot(&group.weights, &values);
            (low, high) = (values.into_iter().fold(low, f64::min), values.into_iter().fold(high, f64::max));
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
    #[inline]
    pub fn mode(&self, tilt: f64) -> f64 {
        let part = self.only_part().filter(|_| tilt == 0.0);
        part.map_or_else(|| self.find_mode(tilt), |part| part.value(-part.sigma))
    }

    fn find_mode(&self, tilt: f64) -> f64 {
        let height = |(weight, part): &(f64, Shape)| weight / part.sd;
        let Some((_, tallest)) = self.parts().max_by(|a, b| height(a).total_cmp(&height(b))) else {
            return f64::NAN;
        };
        let mut x = tallest.value(-tallest.sigma);
        for _ in 0..50 {
            let [slope, precision, curvature] = self.sums(
                #[inline(always)]
                |part| {
                    let (z, rate) = part.score(x);
                    let (density, log_slope) = (normal::pdf(z) * rate, -rate * (z + part.sigma) - tilt);
                    let bend = rate * rate * (1.0 - part.sigma * (z + part.sigma)) - log_slope * log_slope;
                    [density * log_slope, density * rate * rate, density * bend]
                },
            );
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
        self.parts().flat_map(move |(share, part)| {
            rule.0.iter().zip(&rule.1).map(move |(&z, weight)| (part.value(z), share * weight))
        })
    }
}
