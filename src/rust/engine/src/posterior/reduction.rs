//! A target's mixture over the hyperparameter points, in as few parts as keep its quantiles.

use super::{Skewed, Walled};
use crate::vector::add_scaled;

/// One part serves if it misses the kurtosis by less than this, which moves a 95% limit by 0.007 sd.
const TOLERANCE: f64 = 0.1;
/// How much a skewness that comes from the mixing counts, beside a kurtosis.
const SKEW_WEIGHT: f64 = 0.3;
/// How much more the members' sds count than their means, in choosing by which to divide them.
const SD_WEIGHT: f64 = 3.0;

type Member = (f64, Skewed);

/// Members as one marginal with their first three moments.
struct Pool {
    weight: f64,
    part: Skewed,
    /// The size of the kurtosis that the part misses.
    missed: f64,
}

impl Pool {
    fn new(members: &[Member]) -> Self {
        let weight: f64 = members.iter().map(|member| member.0).sum();
        let centre = sum(members, |member| member.mean) / weight;
        let mut moments = [0.0; 4];
        members
            .iter()
            .for_each(|member| add_scaled(&mut moments, member.0 / weight, &member.1.moments(centre)));
        let part = Skewed::from_moments(centre, [moments[0], moments[1], moments[2]]);
        Self { weight, part, missed: (moments[3] - part.moments(centre)[3]).abs() / part.sd().powi(4) }
    }

    /// Adds itself to the `parts` if it stands for its members well enough, and else each half of them.
    fn divide(self, members: &mut [Member], parts: &mut Vec<Member>) {
        let mixed_skew = (self.part.skew() - sum(members, Skewed::skew) / self.weight).abs();
        // A light part may be further off, though not in proportion, since it may hold a whole tail.
        let is_poor = self.weight.sqrt() * self.missed.max(SKEW_WEIGHT * mixed_skew) > TOLERANCE;
        let middle = if is_poor { self.partition(members) } else { 0 };
        if middle == 0 || middle == members.len() {
            return parts.push((self.weight, self.part));
        }
        for half in <[_; 2]>::from(members.split_at_mut(middle)) {
            Self::new(half).divide(half, parts);
        }
    }

    /// Moves the members with low means or low sds to the front, whichever vary more, and counts them.
    fn partition(&self, members: &mut [Member]) -> usize {
        let (mean, sd) = (self.part.mean, sum(members, Skewed::sd) / self.weight);
        let by_sd = sum(members, |m| (SD_WEIGHT * (m.sd() - sd)).powi(2) - (m.mean - mean).powi(2)) > 0.0;
        // Unlike their mean, the sds' harmonic mean stays in the bulk when a few are very large.
        let typical_sd =
            Some(self.weight / sum(members, |m| m.sd().recip())).filter(|&sd| sd > 0.0).unwrap_or(sd);
        let mut count = 0;
        for k in 0..members.len() {
            let member = members[k].1;
            members.swap(count, k);
            count += usize::from(if by_sd { member.sd() < typical_sd } else { member.mean < mean });
        }
        count
    }
}

fn sum(members: &[Member], f: impl Fn(&Skewed) -> f64) -> f64 {
    members.iter().map(|(weight, member)| weight * f(member)).sum()
}

/// Adds the `parts` of members whose weights sum to one. In a model that `has_walls`, a strong skewness that the
/// mixing did not cause is taken for a wall's.
pub fn reduce(members: &mut [Member], has_walls: bool, parts: &mut Vec<Member>) {
    let pool = Pool::new(members);
    match (has_walls && pool.missed <= TOLERANCE).then(|| Walled::new(pool.part)).flatten() {
        Some(walled) => parts.extend(walled.parts()),
        None => pool.divide(members, parts),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal;

    /// Normal members on a grid of two standard normal coordinates.
    fn members(mean_and_sd: fn(f64, f64) -> (f64, f64)) -> Vec<Member> {
        let grid = || (-8..=8).map(|k| 0.5 * f64::from(k));
        let member = |(a, b): (f64, f64)| {
            let (mean, sd) = mean_and_sd(a, b);
            (0.25 * normal::pdf(a) * normal::pdf(b), Skewed::new(mean, sd, 0.0))
        };
        grid().flat_map(|a| grid().map(move |b| (a, b))).map(member).collect()
    }

    /// The number of parts, once their distribution function is seen to be the members'.
    fn reduced(mut members: Vec<Member>) -> usize {
        let mut parts = Vec::new();
        reduce(&mut members, false, &mut parts);
        for x in (-200..=200).map(|k| 0.1 * f64::from(k)) {
            let exact = sum(&members, |member| normal::cdf((x - member.mean) / member.sd()));
            let found = sum(&parts, |part| part.shape().distribution(x)[0]);
            assert!(
                (found - exact).abs() < 4e-4 + 0.025 * exact.min(1.0 - exact),
                "{found} for {exact} at {x}"
            );
        }
        parts.len()
    }

    #[test]
    fn members_that_differ_little_become_one() {
        assert_eq!(reduced(members(|a, b| (0.5 * a, 1.0 + 0.03 * b))), 1);
    }

    #[test]
    fn heavy_tails_and_funnels_keep_their_distribution_in_few_parts() {
        assert!(reduced(members(|a, b| (0.1 * b, a.exp()))) < 24);
        assert!(reduced(members(|a, b| ((0.6 * a).exp() + 0.3 * b, 0.7 * (0.4 * a + 0.2 * b).exp()))) < 24);
    }

    #[test]
    fn a_constant_stays_one() {
        let mut parts = Vec::new();
        reduce(&mut members(|_, _| (0.0, 0.0)), true, &mut parts);
        assert_eq!(parts.iter().map(|part| part.1.cumulants()).collect::<Vec<_>>(), [[0.0; 3]]);
    }
}
