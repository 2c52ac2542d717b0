//! The map from the real line onto a parameter's range.

use std::f64::consts::LN_2;

use crate::math::{Dual, Scalar};

#[derive(Clone, Copy)]
pub enum Range {
    /// A logit between two bounds.
    Between(f64, f64),
    /// A correlation whose log prior has a cusp at zero, falling at this rate r in the logit t. With
    /// t = θ + sign(θ) ln cosh(rθ) / r the Jacobian cancels the cusp, so that θ has a smooth density.
    Cusped(f64),
    /// The log of the distance from one bound, on the side that the sign gives.
    Beyond(f64, f64),
    /// The parameter in units of this size.
    Everywhere(f64),
}

/// A parameter's value. Its distances from the bounds are kept apart, since subtraction would lose them.
pub struct Point {
    pub x: Dual,
    /// ln p and ln(1 − p), where p is the fraction of a bounded range that lies below x. NaN without two bounds.
    pub log_fractions: (Dual, Dual),
    /// ln |dx/dθ|
    pub log_jacobian: Dual,
    /// Infinite unless there are two bounds.
    pub width: f64,
    /// A distance from x that stays in the range.
    pub room: f64,
}

impl Range {
    pub fn new(lower: f64, upper: f64, typical: f64) -> Self {
        match (lower.is_finite(), upper.is_finite()) {
            (true, true) => Self::Between(lower, upper),
            (true, false) => Self::Beyond(lower, 1.0),
            (false, true) => Self::Beyond(upper, -1.0),
            (false, false) => Self::Everywhere(typical.abs().max(1.0)),
        }
    }

    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Between(..) | Self::Cusped(_))
    }

    pub fn at(self, theta: Dual) -> Point {
        let mut log_fractions = (f64::NAN.into(), f64::NAN.into());
        let (x, log_jacobian, width) = match self {
            Self::Between(lower, upper) => {
                log_fractions = (-(-theta).ln_1p_exp(), -theta.ln_1p_exp());
                let (width, (below, above)) = (upper - lower, log_fractions);
                let x = match theta.value() < 0.0 {
                    true => below.exp() * width + lower,
                    false => -above.exp() * width + upper,
                };
                (x, below + above + width.ln(), width)
            }
            Self::Cusped(rate) => {
                let sign = f64::from(theta.value() > 0.0) - f64::from(theta.value() < 0.0);
                let size = theta * (sign * rate);
                let log_slope = -(size * -2.0).ln_1p_exp() + LN_2;
                let point = Self::Between(-1.0, 1.0).at(theta + (size - log_slope) * (sign / rate));
                return Point { log_jacobian: point.log_jacobian + log_slope, ..point };
            }
            Self::Beyond(bound, sign) => (theta.exp() * sign + bound, theta, f64::INFINITY),
            Self::Everywhere(unit) => (theta * unit, unit.ln().into(), f64::INFINITY),
        };
        Point { x, log_fractions, log_jacobian, width, room: log_jacobian.value().exp() }
    }

    /// Not finite outside the range.
    pub fn to_internal(self, x: f64) -> f64 {
        match self {
            Self::Between(lower, upper) => ((x - lower) / (upper - x)).ln(),
            Self::Cusped(rate) => {
                let logit = Self::Between(-1.0, 1.0).to_internal(x);
                0.5 * (logit + (-(-rate * logit.abs()).exp_m1()).ln_1p().copysign(logit) / rate)
            }
            Self::Beyond(bound, sign) => ((x - bound) * sign).ln(),
            Self::Everywhere(unit) => x / unit,
        }
    }
}
