//! The three distributions on the line whose distribution functions are the inverse links of a
//! probability. They are also the errors of the ordered and the survival families.

use crate::math::{normal, Scalar};
use crate::{Error, Result, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Sigmoid {
    /// The logit link.
    Logistic,
    /// The probit link.
    Normal,
    /// The complementary log-log link: F(x) = 1 − exp(−eˣ).
    Extreme,
}

impl Sigmoid {
    pub fn read(family: &Value) -> Result<Self> {
        match family.text("link")? {
            "logit" => Ok(Self::Logistic),
            "probit" => Ok(Self::Normal),
            "cloglog" => Ok(Self::Extreme),
            link => Err(Error::Malformed(format!("`{link}` is not a link for a probability"))),
        }
    }

    /// Itself, known when compiling if a family's type promises the logit link.
    #[inline(always)]
    pub fn known<const LOGIT: bool>(self) -> Self {
        if LOGIT {
            Self::Logistic
        } else {
            self
        }
    }

    pub fn cdf(self, x: f64) -> f64 {
        match self {
            Self::Logistic => 1.0 / (1.0 + (-x).exp()),
            Self::Normal => normal::cdf(x),
            Self::Extreme => -(-x.exp()).exp_m1(),
        }
    }

    pub fn quantile(self, p: f64) -> f64 {
        match self {
            Self::Logistic => (p / (1.0 - p)).ln(),
            Self::Normal => normal::quantile(p),
            Self::Extreme => (-(-p).ln_1p()).ln(),
        }
    }

    pub fn ln_cdf<T: Scalar>(self, x: T) -> T {
        match self {
            Self::Extreme if x.value() < -40.0 => x,
            Self::Extreme if x.value() > 7.0 => T::constant(0.0),
            Self::Extreme => (-x.exp()).ln_1m_exp(),
            _ => self.ln_survival(-x),
        }
    }

    /// ln(1 − F(x))
    #[inline(always)]
    pub fn ln_survival<T: Scalar>(self, x: T) -> T {
        match self {
            Self::Logistic => -x.ln_1p_exp(),
            Self::Normal => normal::ln_cdf(-x),
            Self::Extreme => -x.exp(),
        }
    }

    pub fn ln_pdf<T: Scalar>(self, x: T) -> T {
        match self {
            Self::Logistic => x - x.ln_1p_exp() * 2.0,
            Self::Normal => normal::ln_pdf(x),
            Self::Extreme => x - x.exp(),
        }
    }

    /// ln(F(upper) − F(lower)), from the nearer tail.
    pub fn ln_between<T: Scalar>(self, lower: T, upper: T) -> T {
        let (larger, smaller) = if lower.value() + upper.value() > 0.0 {
            (self.ln_survival(lower), self.ln_survival(upper))
        } else {
            (self.ln_cdf(upper), self.ln_cdf(lower))
        };
        if smaller.value() < larger.value() - 700.0 {
            return larger;
        }
        larger + (smaller - larger).ln_1m_exp()
    }

    /// The x at which ln(1 − F(x)) has this value.
    pub fn at_ln_survival(self, ln_survival: f64) -> f64 {
        match self {
            Self::Logistic => ln_survival.ln_1m_exp() - ln_survival,
            Self::Normal => -normal::quantile(ln_survival.exp()),
            Self::Extreme => (-ln_survival).ln(),
        }
    }

    /// F(x) and 1 − F(x), each accurate when small.
    #[inline(always)]
    pub fn tails<T: Scalar>(self, x: T) -> [T; 2] {
        match self {
            Self::Logistic => x.logistic(),
            _ => [self.ln_cdf(x).exp(), self.ln_survival(x).exp()],
        }
    }

    /// The shapes, kept positive, of the beta distribution with mean F(x) and this precision.
    pub fn shapes(self, precision: f64, x: f64) -> [f64; 2] {
        self.tails(x).map(|p| (p * precision).max(1e-300))
    }

    /// The log-odds of F(x).
    pub fn logit(self, x: f64) -> f64 {
        self.ln_cdf(x) - self.ln_survival(x)
    }
}
