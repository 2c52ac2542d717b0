//! Every target's marginal, mixed over the hyperparameter points and reduced to a few parts.

use std::borrow::Cow;

use super::reduction::reduce;
use super::{Mixture, Skewed};
use crate::parallel::{for_each, map_chunks, take};
use crate::{Error, Monitor, Result, Value};

/// Mixes the points' marginals by weights that sum to one, into the form that [`Marginals::read`] takes.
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
