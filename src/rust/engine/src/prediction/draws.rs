//! Joint draws of predictors, and of what a family makes of them.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::combinations::is_skewed;
use super::extension::Extension;
use super::field::{corrected_mean, resampled, transformed};
use super::outcome::columns;
use super::prior::prior_field;
use crate::inference::conditional::Cubature;
use crate::inference::revisit::Revisit;
use crate::inference::trend::Trend;
use crate::likelihood::{self, Function};
use crate::model::{Design, Model, Predictor};
use crate::parallel::{fill_chunks, map_chunks, map_heavy};
use crate::sparse::SparseRows;
use crate::vector::add_scaled;
use crate::{Error, Monitor, Result, Value};

/// A latent field, with the hyperparameters at which it was drawn.
type Draw = (Vec<f64>, Vec<f64>);

/// Generators that depend on the seed and on a draw's number alone.
struct Streams(u64);

impl Streams {
    fn field(&self, draw: usize) -> ChaCha8Rng {
        self.stream(3 * draw)
    }

    fn response(&self, draw: usize) -> ChaCha8Rng {
        self.stream(3 * draw + 1)
    }

    fn new_nodes(&self, draw: usize) -> ChaCha8Rng {
        self.stream(3 * draw + 2)
    }

    fn stream(&self, number: usize) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.0);
        rng.set_stream(number as u64);
        rng
    }
}

/// One column for each draw: the task's `rows` plus their `offset`, put through the family of `outcome` if
/// there is one, and then multiplied by the matrix `totals` if there is one. The columns of `hypers` are the
/// draws' hyperparameters. Their integration `points` come with a `design`; without it draws are from the prior.
pub fn draw(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let model = Model::read(task, monitor)?;
    let max_bytes = task.get("control").count("max_bytes")?;
    let extension = task
        .has("extension")
        .then(|| Extension::read(task.get("extension"), &model, max_bytes))
        .transpose()?;
    let nodes = extension.as_ref().map_or(model.field.size, |extension| extension.field.size);
    let rows = Design::read(task.get("rows"), &[], nodes, model.hypers.len(), monitor)?;
    let (count, streams) = (task.count("count")?, Streams(task.count("seed")? as u64));
    let (size, len) = (model.hypers.len(), rows.distinct.len());
    let hypers = task.numbers_of_len("hypers", size * count)?;
    let hypers: Vec<&[f64]> = (0..count).map(|k| &hypers[k * size..][..size]).collect();
    let mut draws = match task.has("design") {
        true => posterior_fields(&model, task, &hypers, &streams)?,
        false => map_chunks(count, 1, |k| {
            Ok((prior_field(&model, hypers[k.start], streams.field(k.start))?, hypers[k.start].to_vec()))
        })?,
    };
    if let Some(extension) = &extension {
        extend(&mut draws, extension, &model, &streams)?;
    }

    let outcome = task.get("outcome");
    let bind =
        || Ok((likelihood::read(outcome.get("family"), &columns(outcome, len)?)?, Function::read(outcome)?));
    let family = task.has("outcome").then(bind).transpose()?;
    let totals = task.has("totals").then(|| SparseRows::read(task.get("totals"))).transpose()?;
    if totals.as_ref().is_some_and(|totals| totals.columns != len) {
        return Err(Error::Malformed("the totals do not fit the rows".into()));
    }
    let (offsets, own) = (task.numbers("offset")?, outcome.indices("hypers", size)?);
    let (all, height) = ((0..len as u32).collect::<Vec<_>>(), totals.as_ref().map_or(len, SparseRows::len));
    let mut table = vec![0.0; height * count];
    fill_chunks(&mut table, height.max(1), |cells, out| {
        let k = cells.start / height;
        let distinct = Predictor::new(&rows, &draws[k].1).times(&draws[k].0, rows.len());
        let mut values: Vec<f64> = rows.distinct.iter().map(|&row| distinct[row as usize]).collect();
        add_scaled(&mut values, 1.0, &offsets);
        if let Some((likelihood, function)) = &family {
            let density = likelihood.at(&own.iter().map(|&j| hypers[k][j as usize]).collect::<Vec<_>>())?;
            values = function.apply(&*density, &all, &values, Some(&mut streams.response(k)))?;
        }
        for (row, out) in out.iter_mut().enumerate() {
            let total = |totals: &SparseRows| totals.entries(row).map(|(j, weight)| weight * values[j]).sum();
            *out = totals.as_ref().map_or_else(|| values[row], total);
        }
        monitor.check()
    })?;
    Ok(table.into())
}

/// Each field is drawn at its integration point, and follows the trend from there to its own hyperparameters.
fn posterior_fields(model: &Model, task: &Value, hypers: &[&[f64]], streams: &Streams) -> Result<Vec<Draw>> {
    let revisit = Revisit::read(model, task.get("design"))?;
    let mut members = vec![Vec::new(); revisit.weights.len()];
    task.numbers_of_len("points", hypers.len())?;
    for (k, &point) in task.indices("points", members.len())?.iter().enumerate() {
        members[point as usize].push(k);
    }
    let used: Vec<usize> = (0..members.len()).filter(|&point| !members[point].is_empty()).collect();
    let is_direct =
        task.get("design").text("best_method")? == "cubature" && Cubature::needs_leaves(model).is_some();
    let is_skewed = is_skewed(model, task)?;
    let visits = revisit.map(&used, |point, at, marginals| {
        let (members, mean) = (&members[point], corrected_mean(at, &marginals));
        let fields = match is_direct {
            true => resampled(at, members.len(), streams.field(members[0]))?,
            false => transformed(at, &mean, members.len(), is_skewed, |k| streams.field(members[k]))?,
        };
        Ok((at.hypers.clone(), (mean, fields)))
    })?;
    let (points, visits): (Vec<_>, Vec<_>) = visits.into_iter().unzip();
    let weights: Vec<f64> = used.iter().map(|&point| revisit.weights[point]).collect();
    let trend = Trend::new(&model.observations.blocks, &points, &weights)?;
    let slopes = trend.slopes(model.field.size, |k, node| visits[k].0[node]);

    let mut draws = vec![Draw::default(); hypers.len()];
    for ((&point, values), (_, fields)) in used.iter().zip(&points).zip(visits) {
        for (&k, mut field) in members[point].iter().zip(fields) {
            for ((to, from), slopes) in
                trend.deviation(hypers[k]).iter().zip(trend.deviation(values)).zip(&slopes)
            {
                add_scaled(&mut field, to - from, slopes);
            }
            draws[k] = (field, values.clone());
        }
    }
    Ok(draws)
}

/// Adds the new nodes to each draw. Draws at one integration point share a factor.
fn extend(draws: &mut [Draw], extension: &Extension, model: &Model, streams: &Streams) -> Result<()> {
    let mut order: Vec<usize> = (0..draws.len()).collect();
    order.sort_by_cached_key(|&k| draws[k].1.iter().map(|value| value.to_bits()).collect::<Vec<_>>());
    let points: Vec<&[usize]> = order.chunk_by(|&a, &b| draws[a].1 == draws[b].1).collect();
    let fields = map_heavy(&points, |members| -> Result<Vec<_>> {
        let complete = extension.at(&draws[members[0]].1, model)?;
        Ok(members.iter().map(|&k| complete(&draws[k].0, streams.new_nodes(k))).collect())
    });
    for (&k, field) in order.iter().zip(fields.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten())
    {
        draws[k].0 = field;
    }
    Ok(())
}
