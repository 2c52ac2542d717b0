//! Unrolled code for lone columns with few entries, which make up chains and most small models.
//!
//! A column starts at `offset` in its part's `values`. `targets` are the positions of the lower
//! triangle that it updates, by column; those past the end of `values` lie in `boundary`.

/// The most entries below the diagonal. The two macros list the numbers under it.
const THIN: usize = 12;

#[inline]
pub fn is_thin(width: usize, below: usize) -> bool {
    width == 1 && below <= THIN
}

/// Calls `$function::<R>` with the constant R equal to `$below`.
macro_rules! with_constant {
    ($below:expr, $function:ident $arguments:tt) => {
        with_constant!($below, $function $arguments, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($below:expr, $function:ident $arguments:tt, $($count:literal)*) => {
        match $below {
            $($count => $function::<$count> $arguments,)*
            _ => $function::<THIN> $arguments,
        }
    };
}

/// `for $k in 0..$end`, written out: the compiler does not unroll triangular loops by itself.
macro_rules! unrolled {
    ($k:ident < $end:ident, $body:block) => {
        unrolled!($k < $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    ($k:ident < $end:ident, $body:block, $($index:literal)*) => {
        $(if let Some($k) = (0..$end).nth($index) $body)*
    };
}

/// The place of (i, k) in a lower triangle of order R that is stored by column.
const fn packed<const R: usize>(i: usize, k: usize) -> usize {
    k * R - k * (k + 1) / 2 + i
}

#[inline(always)]
pub fn eliminate(below: u32, values: &mut [f64], boundary: &mut [f64], offset: usize, targets: &[u32]) {
    with_constant!(below, eliminate_column(values, boundary, offset, targets));
}

#[inline(always)]
fn eliminate_column<const R: usize>(
    values: &mut [f64],
    boundary: &mut [f64],
    offset: usize,
    targets: &[u32],
) {
    let column = &mut values[offset..][..R + 1];
    let inverse = 1.0 / column[0];
    let entries: [f64; R] = std::array::from_fn(|i| column[i + 1]);
    let scaled: [f64; R] = std::array::from_fn(|i| entries[i] * inverse);
    column[0] = inverse;
    column[1..].copy_from_slice(&scaled);
    let (targets, inside) = (&targets[..R * (R + 1) / 2], values.len());
    unrolled!(k < R, {
        for (i, scaled) in scaled.iter().enumerate().skip(k) {
            let target = targets[packed::<R>(i, k)] as usize;
            match values.get_mut(target) {
                Some(value) => *value -= scaled * entries[k],
                None => boundary[target - inside] -= scaled * entries[k],
            }
        }
    });
}

/// Writes the selected inverse's column, given the factor's at the start of `factor`.
#[inline(always)]
pub fn invert(
    below: u32,
    factor: &[f64],
    values: &mut [f64],
    boundary: &[f64],
    offset: usize,
    targets: &[u32],
) {
    with_constant!(below, invert_column(factor, values, boundary, offset, targets));
}

#[inline(always)]
fn invert_column<const R: usize>(
    factor: &[f64],
    values: &mut [f64],
    boundary: &[f64],
    offset: usize,
    targets: &[u32],
) {
    let (factor, targets) = (&factor[..R + 1], &targets[..R * (R + 1) / 2]);
    let (mut column, mut diagonal) = ([0.0; R], factor[0]);
    unrolled!(k < R, {
        for i in k..R {
            let target = targets[packed::<R>(i, k)] as usize;
            let entry = match values.get(target) {
                Some(&value) => value,
                None => boundary[target - values.len()],
            };
            column[i] -= entry * factor[k + 1];
            if i > k {
                column[k] -= entry * factor[i + 1];
            }
        }
        diagonal -= column[k] * factor[k + 1];
    });
    let own = &mut values[offset..][..R + 1];
    own[0] = diagonal;
    own[1..].copy_from_slice(&column);
}
