//! The arithmetic on long matrices that R would do slowly while it builds a model.
//!
//! A sparse matrix is a record of the triplets `i`, `j` and `x`, and `dim`. Repeated entries add.

use faer::Mat;

use crate::parallel::{map_chunks, CHUNK};
use crate::sparse::{Lists, SparseRows, Triplets};
use crate::{Error, Result, Value};

/// The task's own matrix with its repeats summed, by row.
pub fn compact(task: &Value) -> Result<Value<'static>> {
    Ok(SparseRows::read(task)?.to_value())
}

/// The sparse `a` times the dense `x` of so many `columns`.
pub fn times(task: &Value) -> Result<Value<'static>> {
    let (a, columns) = (Triplets::read(task.get("a"))?, task.count("columns")?);
    let ([height, inner], x) = (a.dim, task.numbers_of_len("x", a.dim[1] * columns)?);
    let mut product = vec![0.0; height * columns];
    for (sums, x) in product.chunks_exact_mut(height.max(1)).zip(x.chunks_exact(inner.max(1))) {
        a.entries().for_each(|(i, j, value)| sums[i as usize] += value * x[j as usize]);
    }
    Ok(product.into())
}

/// The triplets of `a` times `b`, in the order of those of `a`, with repeats.
pub fn product(task: &Value) -> Result<Value<'static>> {
    let (a, b) = (Triplets::read(task.get("a"))?, Triplets::read(task.get("b"))?);
    let rows = Lists::by_key(a.dim[1].max(b.dim[0]), b.entries().map(|(i, j, value)| (i, (j, value))));
    let len = a.entries().map(|(_, k, _)| rows[k as usize].len()).sum();
    let (mut i, mut j, mut x) = (Vec::with_capacity(len), Vec::with_capacity(len), Vec::with_capacity(len));
    for (row, k, left) in a.entries() {
        for &(column, right) in &rows[k as usize] {
            i.push(row as i32 + 1);
            j.push(column as i32 + 1);
            x.push(left * right);
        }
    }
    Ok(Value::record([("i", Value::Integers(i.into())), ("j", Value::Integers(j.into())), ("x", x.into())]))
}

/// A short matrix, by row, with the inner products of the columns of `x` less their `means`. It stacks the
/// triangles of its pieces' QR decompositions, which keeps the digits that forming those products would lose.
pub fn shorten(task: &Value) -> Result<Value<'static>> {
    let (x, means) = (task.numbers("x")?, task.numbers("means")?);
    let (width, height) = (means.len(), x.len() / means.len().max(1));
    if width * height != x.len() {
        return Err(Error::Malformed("`means` must have one element for each column".into()));
    }
    let triangles = map_chunks(height, CHUNK.max(8 * width), |rows| {
        let piece = Mat::from_fn(rows.len(), width, |i, j| x[j * height + rows.start + i] - means[j]);
        Ok(piece.qr().thin_R().row_iter().flat_map(|row| row.iter().copied()).collect::<Vec<f64>>())
    })?;
    Ok(triangles.concat().into())
}
