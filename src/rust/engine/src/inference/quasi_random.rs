//! Evenly spread points for integrals against a standard normal density.

use crate::math::normal;

/// `count` points in mirrored pairs: a Halton sequence whose digits are scrambled by a fixed
/// multiplier for each base, which breaks up the lines that large bases would form.
pub fn normal_points(dimension: usize, count: usize) -> Vec<Vec<f64>> {
    let primes = (2usize..).filter(|&n| (2..n).take_while(|k| k * k <= n).all(|k| n % k != 0));
    let bases: Vec<usize> = primes.take(dimension).collect();
    let pairs = count.div_ceil(2);
    let coordinate = |index: usize, base: usize| {
        let multiplier = ((base as f64 * 0.382).round() as usize).max(1);
        let (mut rest, mut span, mut unit, mut sum) = (index, pairs - 1, 1.0, 0.0);
        while span > 0 {
            unit /= base as f64;
            sum += unit * ((rest % base * multiplier + base / 2) % base) as f64;
            (rest, span) = (rest / base, span / base);
        }
        normal::quantile(sum + 0.5 * unit)
    };
    let mut points: Vec<Vec<f64>> =
        (0..pairs).map(|index| bases.iter().map(|&base| coordinate(index, base)).collect()).collect();
    for axis in 0..dimension {
        let sd = (points.iter().map(|point| point[axis].powi(2)).sum::<f64>() / pairs as f64).sqrt();
        points.iter_mut().for_each(|point| point[axis] /= sd);
    }
    points.into_iter().flat_map(|point| [point.iter().map(|z| -z).collect(), point]).collect()
}
