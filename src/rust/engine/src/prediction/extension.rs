//! Draws of nodes that the fit did not have, such as unseen levels and future times.
//!
//! They have no observations, so given the fit's nodes they follow their prior:
//! x_new ~ N(-Q_nn^-1 Q_no x_old, Q_nn^-1). The fit's own draws thus never depend on what is predicted.

use std::sync::Arc;

use rand_chacha::ChaCha8Rng;

use crate::latent::LatentField;
use crate::math::normal;
use crate::model::Model;
use crate::sparse::{Factor, Pattern, SparseRows, Subspace, Symbolic};
use crate::{Error, Result, Value};

pub struct Extension {
    pub field: LatentField,
    /// Each node of `field` in terms of the fit's. A new node's row is empty.
    old: SparseRows,
    /// For each node of `field`, its number among the new ones.
    new: Vec<Option<u32>>,
    pattern: Pattern,
    symbolic: Arc<Symbolic>,
}

impl Extension {
    pub fn read(extension: &Value, model: &Model, max_bytes: usize) -> Result<Self> {
        let field =
            LatentField::read(&extension.items("components")?, model.hypers.len(), max_bytes, model.monitor)?;
        let old = SparseRows::read(extension.get("old"))?;
        if old.len() != field.size || old.columns != model.field.size {
            return Err(Error::Malformed("the new nodes do not fit the model".into()));
        }
        let mut numbers = 0..;
        let number = |node| if old.row(node).0.is_empty() { numbers.next() } else { None };
        let new: Vec<Option<u32>> = (0..field.size).map(number).collect();
        let size = numbers.start as usize;
        let pairs =
            field.entries.iter().filter_map(|entry| new[entry.row as usize].zip(new[entry.column as usize]));
        let pattern = Pattern::from_pairs(size, pairs);
        // A constraint is on old nodes alone or on new ones alone, and old nodes pin a flat direction down.
        let on_new = |rows: &SparseRows| {
            let renumber = |row| rows.entries(row).map(|(node, value)| Some((new[node]?, value))).collect();
            let kept: Vec<Vec<(u32, f64)>> = (0..rows.len()).filter_map(renumber).collect();
            let triplets =
                kept.iter().zip(0..).flat_map(|(row, i)| row.iter().map(move |&(j, value)| (i, j, value)));
            SparseRows::from_triplets(kept.len(), size, triplets)
        };
        let subspace = Subspace {
            constraints: on_new(&field.subspace.constraints),
            prior_null: on_new(&field.subspace.prior_null),
        };
        let symbolic = Arc::new(Symbolic::new(&pattern, &subspace, max_bytes, model.monitor)?);
        Ok(Self { field, old, new, pattern, symbolic })
    }

    /// The function that completes a draw of the fit's nodes at these hyperparameters.
    pub fn at(&self, hypers: &[f64], model: &Model) -> Result<impl Fn(&[f64], ChaCha8Rng) -> Vec<f64> + '_> {
        let coefficients = self.field.at(hypers, model.monitor)?.coefficients;
        let (mut precision, mut links) = (vec![0.0; self.pattern.len()], Vec::new());
        for entry in &self.field.entries {
            let value = coefficients[entry.coefficient as usize] * entry.value;
            match [entry.row, entry.column].map(|node| self.new[node as usize].map(|place| place as usize)) {
                [Some(i), Some(j)] => precision[self.pattern.position(i, j).unwrap_or_default()] += value,
                [Some(i), None] => links.push((i, entry.column as usize, value)),
                [None, Some(j)] => links.push((j, entry.row as usize, value)),
                [None, None] => {}
            }
        }
        let mut factor = Factor::new(Arc::clone(&self.symbolic));
        factor.factorise(&precision, model.monitor)?;
        Ok(move |old: &[f64], mut rng: ChaCha8Rng| {
            let known = |node| self.old.entries(node).map(|(k, weight)| weight * old[k]).sum();
            let mut field: Vec<f64> = (0..self.field.size).map(known).collect();
            let mut mean = vec![0.0; factor.size()];
            links.iter().for_each(|&(new, old, value)| mean[new] -= value * field[old]);
            factor.solve(&mut mean);
            let mut deviation = normal::draws(factor.size(), &mut rng);
            factor.colour(&mut deviation, 1);
            for (value, place) in field.iter_mut().zip(&self.new) {
                *value = place.map_or(*value, |k| mean[k as usize] + deviation[k as usize]);
            }
            field
        })
    }
}
