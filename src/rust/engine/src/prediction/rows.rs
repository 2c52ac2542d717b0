//! Design rows that are kept apart from a model's own.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::model::{Design, Model, Predictor};
use crate::{Monitor, Result, Value};

/// Rows that differ by less than this share of their size are one. The same covariates need not give
/// the same bits twice: `poly()` has one formula for fitting and another for predicting.
const ROUNDING: f64 = 1e-11;

/// The task's `rows`.
pub fn read_rows(task: &Value, model: &Model) -> Result<Design> {
    Design::read(task.get("rows"), &[], model.field.size, model.hypers.len(), model.monitor)
}

/// For each of the task's `rows`, the number of an equal one among the `known` rows, or 0.
/// Rows are compared by their products with two arbitrary vectors.
pub fn match_rows(task: &Value, monitor: &Monitor) -> Result<Value<'static>> {
    let (nodes, hypers) = (task.count("nodes")?, task.count("hypers")?);
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let [scales, first, second] =
        [hypers, nodes, nodes].map(|len| (0..len).map(|_| rng.random_range(1.0..2.0)).collect::<Vec<f64>>());
    let signatures = |name| -> Result<_> {
        let design = Design::read(task.get(name), &[], nodes, hypers, monitor)?;
        let predictor = Predictor::new(&design, &scales);
        let signature = |row| {
            let add = |[a, b, size]: [f64; 3], (node, value): (usize, f64)| {
                [a + value * first[node], b + value * second[node], size + value.abs()]
            };
            predictor.entries(row).fold([0.0; 3], add)
        };
        Ok(((0..design.len()).map(signature).collect::<Vec<_>>(), design.distinct.clone()))
    };
    let ((known, known_rows), (wanted, wanted_rows)) = (signatures("known")?, signatures("rows")?);
    let mut numbers = vec![0; known.len()];
    known_rows.iter().zip(1..).for_each(|(&row, number)| numbers[row as usize] = number);
    let mut known: Vec<([f64; 3], i32)> = known.into_iter().zip(numbers).collect();
    known.sort_unstable_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let find = |&[a, b, size]: &[f64; 3]| {
        let slack = ROUNDING * size;
        let near = known[known.partition_point(|row| row.0[0] < a - slack)..].iter();
        let mut near = near.take_while(|row| row.0[0] <= a + slack);
        near.find(|row| (row.0[1] - b).abs() <= slack).map_or(0, |row| row.1)
    };
    let found: Vec<i32> = wanted.iter().map(find).collect();
    Ok(Value::Integers(wanted_rows.iter().map(|&row| found[row as usize]).collect()))
}
