//! Finite-element matrices for piecewise linear fields.

use super::{dot, Surface};
use crate::sparse::SparseRows;
use crate::{Result, Value};

/// With w the squared ratio of each cell's range to the field's: 1, except inside a barrier.
struct Elements {
    /// The lumped mass C, ∫ φᵢ.
    mass: Vec<f64>,
    /// ∫ w φᵢ.
    weighted_mass: Vec<f64>,
    /// G, ∫ w ∇φᵢ · ∇φⱼ, with both triangles stored.
    stiffness: SparseRows,
}

impl Elements {
    /// From a `mesh` and optional `weights`. A mesh without triangles is a line of increasing knots.
    fn read(task: &Value) -> Result<Self> {
        let mesh = task.get("mesh");
        let size = mesh.count("size")?;
        if !mesh.has("triangles") {
            let knots = mesh.numbers_of_len("vertices", size)?;
            return Ok(Self::assemble(
                size,
                knots.windows(2).zip(0..size as u32).map(|(ends, k)| {
                    let length = ends[1] - ends[0];
                    (
                        [k, k + 1],
                        length,
                        1.0,
                        [[1.0, -1.0], [-1.0, 1.0]].map(|row| row.map(|sign| sign / length)),
                    )
                }),
            ));
        }
        let surface = Surface::read(mesh)?;
        let len = surface.triangles.len();
        let weights = task.has("weights").then(|| task.numbers_of_len("weights", len)).transpose()?;
        Ok(Self::assemble(
            size,
            (0..len).map(|t| {
                let (area, sides) = (surface.area(t), surface.sides(t));
                let local = sides.map(|a| sides.map(|b| dot(a, b) / (4.0 * area)));
                (surface.triangles[t], area, weights.as_ref().map_or(1.0, |weights| weights[t]), local)
            }),
        ))
    }

    /// Each cell has its vertices, its measure, its w and its own stiffness matrix.
    fn assemble<const N: usize>(
        size: usize,
        cells: impl ExactSizeIterator<Item = ([u32; N], f64, f64, [[f64; N]; N])>,
    ) -> Self {
        let (mut mass, mut weighted_mass, mut diagonal) = (vec![0.0; size], vec![0.0; size], vec![0.0; size]);
        let mut triplets = Vec::with_capacity(size + cells.len() * N * (N - 1));
        for (vertices, measure, weight, local) in cells {
            for (k, &i) in vertices.iter().enumerate() {
                mass[i as usize] += measure / N as f64;
                weighted_mass[i as usize] += weight * measure / N as f64;
                diagonal[i as usize] += weight * local[k][k];
                triplets.extend((0..N).filter(|&l| l != k).map(|l| (i, vertices[l], weight * local[k][l])));
            }
        }
        triplets.extend(diagonal.into_iter().zip(0..).map(|(value, i)| (i, i, value)));
        Self { mass, weighted_mass, stiffness: SparseRows::from_triplets(size, size, triplets) }
    }

    /// A row of G, up to the column `last`.
    fn lower(&self, row: usize, last: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        self.stiffness.entries(row).take_while(move |entry| entry.0 <= last)
    }

    /// M₀, M₁ and M₂, where
    /// κ⁴M₀ + κ²M₁ + M₂ = (κ²C + G) W⁻¹ (κ²C + G) and W is the weighted mass.
    /// Without a barrier they are C, 2G and G C⁻¹ G.
    fn expand(&self) -> [Triplets; 3] {
        let mut parts = <[Triplets; 3]>::default();
        let share = |i: usize| self.mass[i] / self.weighted_mass[i];
        let mut sums = vec![0.0; self.mass.len()];
        let mut seen_in = vec![usize::MAX; self.mass.len()];
        let mut columns = Vec::new();
        for i in 0..self.mass.len() {
            parts[0].add(i, i, self.mass[i] * share(i));
            self.lower(i, i).for_each(|(j, value)| parts[1].add(i, j, value * (share(i) + share(j))));
            for (k, left) in self.stiffness.entries(i) {
                let left = left / self.weighted_mass[k];
                for (j, right) in self.lower(k, i) {
                    if std::mem::replace(&mut seen_in[j], i) != i {
                        columns.push(j);
                    }
                    sums[j] += left * right;
                }
            }
            columns.drain(..).for_each(|j| parts[2].add(i, j, std::mem::take(&mut sums[j])));
        }
        parts
    }
}

/// A symmetric matrix's lower triangle, with indices from 1.
#[derive(Default)]
struct Triplets {
    rows: Vec<i32>,
    columns: Vec<i32>,
    values: Vec<f64>,
}

impl Triplets {
    fn add(&mut self, row: usize, column: usize, value: f64) {
        self.rows.push(row as i32 + 1);
        self.columns.push(column as i32 + 1);
        self.values.push(value);
    }

    fn into_value(self, size: usize) -> Value<'static> {
        let integers = |all: Vec<i32>| Value::Integers(all.into());
        let dim = integers(vec![size as i32; 2]);
        Value::record([
            ("i", integers(self.rows)),
            ("j", integers(self.columns)),
            ("x", self.values.into()),
            ("dim", dim),
        ])
    }
}

/// A Matérn field's matrices: the `operator`'s C and G, the `precision`'s M₀, M₁ and M₂, and log|W⁻¹|.
pub fn elements(task: &Value) -> Result<Value<'static>> {
    let elements = Elements::read(task)?;
    let size = elements.mass.len();
    let mut operator = <[Triplets; 2]>::default();
    for (i, &mass) in elements.mass.iter().enumerate() {
        operator[0].add(i, i, mass);
        elements.lower(i, i).for_each(|(j, value)| operator[1].add(i, j, value));
    }
    Ok(Value::record([
        ("operator", Value::sequence(operator.map(|matrix| matrix.into_value(size)))),
        ("precision", Value::sequence(elements.expand().map(|matrix| matrix.into_value(size)))),
        ("log_det", elements.weighted_mass.iter().map(|mass| -mass.ln()).sum::<f64>().into()),
    ]))
}
