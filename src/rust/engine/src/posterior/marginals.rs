//! Every target's marginal, mixed over the hyperparameter points and reduced to a few parts.

use std::borrow::Cow;

use super::{Mixture, Skewed, Walled};
use crate::parallel::{for_each, map_chunks, take};
use crate::vector::add_scaled;
use crate::{Error, Monitor, Result, Value};

/// The cumulative weights at which a mixture that needs several parts is cut.
const CUTS: [f64; 5] = [0.03, 0.17, 0.5, 0.83, 0.97];
/// One part serves if it misses the kurtosis by less than this, which moves a 95% limit by 0.007 sd.
const KURTOSIS_TOLERANCE: f64 = 0.1;

/// Mixes the points' marginals by weight, into the form that [`Marginals::read`] takes. In a model that
/// `has_walls`, a strong skewness that the mixing did not cause is taken for a wall's.
pub fn mix(points: &[(f64, &[Skewed])], has_walls: bool, monitor: &Monitor) -> Result<Value<'static>> {
    let targets = points.first().map_or(0, |point| point.1.len());
    let chunks = map_chunks(targets, (4096 / points.len().max(1)).clamp(32, 256), |targets| {
        monitor.check()?;
        let (mut parts, mut counts) = (Vec::with_capacity(targets.len()), Vec::with_capacity(targets.len()));
        let mut members = Vec::new();
        for target in targets {
            members.clear();
            members.extend(points.iter().map(|(weight, marginals)| (*weight, marginals[target])));
            let before = parts.len();
            reduce(&mut members, has_walls, &mut parts);
            counts.push(parts.len() - before);
        }
        Ok((parts, counts))
    })?;
    let ends = chunks.iter().flat_map(|chunk| &chunk.1).scan(0, |end, count| {
        *end += *count as i32;
        Some(*end)
    });
    let len = chunks.iter().map(|chunk| chunk.0.len()).sum();
    let mut columns = [(); 4].map(|()| vec![0.0; len]);
    let mut rests = columns.each_mut().map(Vec::as_mut_slice);
    let jobs = chunks.iter().map(|(parts, _)| (parts, rests.each_mut().map(|rest| take(rest, parts.len()))));
    for_each(jobs, |(parts, [weights, means, sds, skews])| {
        for (k, (weight, part)) in parts.iter().enumerate() {
            (weights[k], means[k], sds[k], skews[k]) = (*weight, part.mean, part.sd(), part.skew());
        }
    });
    let columns = ["weight", "mean", "sd", "skew"].into_iter().zip(columns.map(Value::from));
    Ok(Value::record([("ends", Value::Integers(ends.collect()))].into_iter().chain(columns)))
}

/// The members' total weight, the marginal with their first three moments, and their fourth moment
/// less that marginal's.
fn pool(members: &[(f64, Skewed)]) -> (f64, Skewed, f64) {
    let total: f64 = members.iter().map(|member| member.0).sum();
    let centre = members.iter().map(|(weight, member)| weight * member.mean).sum::<f64>() / total;
    let mut moments = [0.0; 4];
    members
        .iter()
        .for_each(|(weight, member)| add_scaled(&mut moments, weight / total, &member.moments(centre)));
    let pooled = Skewed::from_moments(centre, [moments[0], moments[1], moments[2]]);
    (total, pooled, moments[3] - pooled.moments(centre)[3])
}

fn reduce(members: &mut [(f64, Skewed)], has_walls: bool, parts: &mut Vec<(f64, Skewed)>) {
    let (total, pooled, missed) = pool(members);
    let is_simple = missed.abs() <= KURTOSIS_TOLERANCE * pooled.sd().powi(4);
    if let Some(walled) = (is_simple && has_walls).then(|| Walled::new(pooled)).flatten() {
        return parts.extend(walled.parts());
    }
    if is_simple && pooled.skew().abs() < 1.0 {
        return parts.push((1.0, pooled));
    }
    // Members are lined up along the direction in which their means and sds vary together.
    let together: f64 =
        members.iter().map(|(weight, member)| weight * (member.mean - pooled.mean) * member.sd()).sum();
    let place = |member: &Skewed| member.mean - pooled.mean + 2.0 * member.sd().copysign(together);
    members.sort_unstable_by(|a, b| place(&a.1).total_cmp(&place(&b.1)));
    let (mut rest, mut passed) = (&*members, 0.0);
    for cut in CUTS.into_iter().chain([2.0]) {
        let joins = |member: &&(f64, Skewed)| {
            let joins = passed + 0.5 * member.0 < cut * total;
            passed += if joins { member.0 } else { 0.0 };
            joins
        };
        let group;
        (group, rest) = rest.split_at(rest.iter().take_while(joins).count());
        if !group.is_empty() {
            let (weight, part, _) = pool(group);
            parts.push((weight / total, part));
        }
    }
}

/// The stored marginals of a fit.
pub struct Marginals<'a> {
    ends: &'a [i32],
    /// Each part's weight, mean, sd and skewness.
    columns: [Cow<'a, [f64]>; 4],
}

impl<'a> Marginals<'a> {
    pub fn read(marginals: &'a Value) -> Result<Self> {
        let ends = match marginals.get("ends") {
            Value::Integers(ends) => ends,
            _ => return Err(Error::Malformed("the marginals are damaged".into())),
        };
        let column = |name| marginals.numbers_of_len(name, ends.last().map_or(0, |&end| end as usize));
        Ok(Self { ends, columns: [column("weight")?, column("mean")?, column("sd")?, column("skew")?] })
    }

    pub fn targets(&self) -> usize {
        self.ends.len()
    }

    /// Puts a target's marginal into `mixture`, whose memory is reused.
    pub fn load(&self, target: usize, mixture: &mut Mixture) {
        let [weight, mean, sd, skew] = &self.columns;
        let start = target.checked_sub(1).map_or(0, |before| self.ends[before] as usize);
        let parts = start..weight.len().min(self.ends[target] as usize);
        mixture.clear();
        parts.for_each(|k| mixture.push(weight[k], Skewed::new(mean[k], sd[k], skew[k]).shape()));
    }
}
