//! A Kronecker product of factors. The first factor's index runs fastest, in nodes and in coefficients.

use std::ops::Range;

use super::factor::{read_subspace, KroneckerFactor, Matrices};
use super::{Entry, FieldState, LatentField};
use crate::math::LN_SQRT_TAU;
use crate::{Error, Monitor, Result, Value};

pub struct Component {
    pub nodes: Range<usize>,
    pub entries: Range<usize>,
    pub coefficients: Range<usize>,
    /// The number of directions that are neither constrained nor flat.
    pub rank: usize,
    pub hypers: Vec<usize>,
    pub(super) factors: Vec<KroneckerFactor>,
}

impl Component {
    pub(super) fn append(
        field: &mut LatentField,
        task: &Value,
        hyper_count: usize,
        max_bytes: usize,
        monitor: &Monitor,
    ) -> Result<()> {
        let mut factors = Vec::new();
        let mut product: Option<Matrices> = None;
        for factor in task.items("factors")? {
            let matrices = Matrices::read(factor)?;
            factors.push(KroneckerFactor::read(factor, &matrices, hyper_count, max_bytes, monitor)?);
            product = Some(match product {
                None => matrices,
                Some(fast) => {
                    let bytes =
                        (2 * size_of::<Entry>() * fast.entries.len()).saturating_mul(matrices.entries.len());
                    if bytes > max_bytes {
                        return Err(Error::TooLarge { bytes, node: field.size });
                    }
                    kronecker(&fast, &matrices)
                }
            });
        }
        let product = product.ok_or_else(|| Error::Malformed("a component needs `factors`".into()))?;
        let (first_node, first_entry) = (field.size, field.entries.len());
        let (shift, first_coefficient) = (first_node as u32, field.coefficient_count as u32);
        field.entries.extend(product.entries.iter().map(|entry| Entry {
            row: entry.row + shift,
            column: entry.column + shift,
            coefficient: entry.coefficient + first_coefficient,
            value: entry.value,
        }));
        field.size += product.size;
        field.coefficient_count += product.count;
        if task.has("mean") {
            field.mean.extend_from_slice(&task.numbers_of_len("mean", product.size)?);
        }
        field.mean.resize(field.size, 0.0);
        let subspace = read_subspace(task, product.size)?;
        field.subspace.constraints.append(&subspace.constraints, first_node);
        field.subspace.prior_null.append(&subspace.prior_null, first_node);
        field.components.push(Self {
            nodes: first_node..field.size,
            entries: first_entry..field.entries.len(),
            coefficients: first_coefficient as usize..field.coefficient_count,
            rank: factors.iter().map(|factor| factor.rank).product(),
            hypers: factors.iter().flat_map(|factor| factor.hypers.iter().copied()).collect(),
            factors,
        });
        Ok(())
    }

    /// Its sd, which the second factor has, with each hyperparameter of the other factors.
    pub fn scales_and_shapes(&self) -> impl Iterator<Item = [usize; 2]> + '_ {
        let scale = self.factors.get(1).map_or(&[][..], |factor| &factor.hypers);
        let shapes = self.hypers.iter().filter(|hyper| !scale.contains(hyper));
        shapes.filter_map(|&shape| Some([*scale.first()?, shape]))
    }

    /// Uses log|A ⊗ B| = rank(B) log|A| + rank(A) log|B|.
    pub(super) fn add_to(&self, state: &mut FieldState, hypers: &[f64], monitor: &Monitor) -> Result<()> {
        let states =
            self.factors.iter().map(|factor| factor.at(hypers, monitor)).collect::<Result<Vec<_>>>()?;
        // The products of the factors' coefficients, perhaps with one factor's replaced by their slopes.
        let products = |replaced: Option<(usize, &[f64])>| {
            states.iter().enumerate().fold(vec![1.0], |fast, (index, own)| {
                let slow = replaced.filter(|r| r.0 == index).map_or(&own.coefficients[..], |r| r.1);
                slow.iter().flat_map(|s| fast.iter().map(move |f| f * s)).collect::<Vec<f64>>()
            })
        };
        let first = state.coefficients.len();
        state.coefficients.extend(products(None));
        state.log_normaliser -= self.rank as f64 * LN_SQRT_TAU;
        for (index, (factor, own)) in self.factors.iter().zip(&states).enumerate() {
            let half_copies = 0.5 * (self.rank / factor.rank.max(1)) as f64;
            state.log_normaliser += half_copies * own.log_det;
            for (&hyper, (slopes, log_det_slope)) in factor.hypers.iter().zip(&own.slopes) {
                state.gradient[hyper] += half_copies * log_det_slope;
                let slopes = products(Some((index, slopes))).into_iter().enumerate().filter(|s| s.1 != 0.0);
                state.jacobian.extend(slopes.map(|(k, slope)| ((first + k) as u32, hyper as u32, slope)));
            }
        }
        let is_finite =
            state.log_normaliser.is_finite() && state.coefficients[first..].iter().all(|c| c.is_finite());
        if !is_finite {
            return Err(Error::NotPositiveDefinite { node: self.nodes.start });
        }
        Ok(())
    }
}

/// Below the diagonal of `slow`, both triangles of `fast` land in the product's lower triangle.
fn kronecker(fast: &Matrices, slow: &Matrices) -> Matrices {
    let (size, count) = (fast.size as u32, fast.count as u32);
    let mut entries = Vec::with_capacity(fast.entries.len() * slow.entries.len());
    for s in &slow.entries {
        for f in &fast.entries {
            let place = |row, column| Entry {
                row: s.row * size + row,
                column: s.column * size + column,
                coefficient: s.coefficient * count + f.coefficient,
                value: s.value * f.value,
            };
            entries.push(place(f.row, f.column));
            if s.row != s.column && f.row != f.column {
                entries.push(place(f.column, f.row));
            }
        }
    }
    Matrices { size: fast.size * slow.size, count: fast.count * slow.count, entries }
}
