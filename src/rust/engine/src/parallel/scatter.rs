//! Sums in which each of many items adds to a few of many places, such as A' a.
//!
//! The items are divided into parts. Each adds into a blank vector, of which only the *windows* that it can
//! touch are read, so the cost follows the work where the items are in the order of their places.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{for_each_chunk, map_parts, CHUNK, LIGHT};
use crate::vector::add_scaled;

/// The fewest additions that make a part, and the most parts that the work is cut into.
const LEAST_WORK: usize = 8_000;
const MOST_PARTS: usize = 32;
/// Additions that repay a place that other parts have too.
const WORK_PER_OVERLAP: usize = 3;
/// Places are marked in cells, at most this many words of them.
const WORDS: usize = 256;

struct Part {
    items: Range<usize>,
    /// Increasing ranges of places, each with the length of those before it.
    windows: Vec<(Range<usize>, usize)>,
}

pub struct Scatter {
    width: usize,
    parts: Vec<Part>,
    blanks: Mutex<Vec<Vec<f64>>>,
}

/// A set of cells of `1 << shift` places each.
pub struct Marks {
    shift: u32,
    words: [u64; WORDS],
}

impl Marks {
    #[inline]
    pub fn add(&mut self, place: usize) {
        let cell = place >> self.shift;
        self.words[cell / 64] |= 1 << (cell % 64);
    }

    #[inline]
    pub fn add_range(&mut self, places: Range<usize>) {
        if !places.is_empty() {
            (places.start >> self.shift..=(places.end - 1) >> self.shift)
                .for_each(|cell| self.add(cell << self.shift));
        }
    }

    fn join(&mut self, other: &Self) {
        self.words.iter_mut().zip(other.words).for_each(|(word, other)| *word |= other);
    }

    /// The number of places in both.
    fn overlap(&self, other: &Self) -> usize {
        self.words.iter().zip(other.words).map(|(a, b)| ((a & b).count_ones() as usize) << self.shift).sum()
    }

    fn windows(&self, width: usize) -> Vec<(Range<usize>, usize)> {
        let (mut windows, mut len) = (Vec::<(Range<usize>, usize)>::new(), 0);
        for cell in
            (0..width.div_ceil(1 << self.shift)).filter(|cell| self.words[cell / 64] >> (cell % 64) & 1 == 1)
        {
            let places = cell << self.shift..width.min((cell + 1) << self.shift);
            match windows.last_mut().filter(|last| last.0.end == places.start) {
                Some(last) => last.0.end = places.end,
                None => windows.push((places.clone(), len)),
            }
            len += places.len();
        }
        windows
    }
}

impl Scatter {
    /// For `len` items that make `work` additions to `width` places. `mark` marks those of some items.
    pub fn new(
        len: usize,
        width: usize,
        work: usize,
        mark: impl Fn(Range<usize>, &mut Marks) + Sync,
    ) -> Self {
        let mut scatter = Self { width, parts: Vec::new(), blanks: Mutex::default() };
        if work < 2 * LEAST_WORK || len <= CHUNK {
            scatter.parts.push(Part { items: 0..len, windows: Vec::new() });
            return scatter;
        }
        let shift = width.div_ceil(64 * WORDS).next_power_of_two().ilog2().max(4);
        let none = || Marks { shift, words: [0; WORDS] };
        let chunks = map_parts(len, CHUNK, |items| {
            let mut marks = none();
            mark(items.clone(), &mut marks);
            (items.end, marks)
        });
        // The places that chunks other than neighbours share.
        let (mut common, mut earlier) = (none(), none());
        for near in chunks.windows(3) {
            earlier.join(&near[0].1);
            (0..WORDS).for_each(|k| common.words[k] |= earlier.words[k] & near[2].1.words[k]);
        }
        let (mut own, mut first) = (none(), 0);
        for (end, marks) in chunks {
            own.join(&marks);
            let share = |items: usize| (work as f64 * items as f64 / len as f64) as usize;
            let needed = LEAST_WORK.max(work / MOST_PARTS) + WORK_PER_OVERLAP * own.overlap(&common);
            if end == len || share(end - first) >= needed && 2 * share(len - end) >= needed {
                scatter.parts.push(Part { items: first..end, windows: own.windows(width) });
                (own, first) = (none(), end);
            }
        }
        scatter
    }

    /// Adds to `sums` what `add` adds for each part of the items. Parts start at multiples of `CHUNK`.
    pub fn add_to(&self, sums: &mut [f64], add: impl Fn(Range<usize>, &mut [f64]) + Sync) {
        if let [whole] = &self.parts[..] {
            return add(whole.items.clone(), sums);
        }
        let blanks = || self.blanks.lock().unwrap_or_else(PoisonError::into_inner);
        let gather = |part: &Part| {
            let reused = blanks().pop();
            let mut blank = reused.unwrap_or_else(|| vec![0.0; self.width]);
            add(part.items.clone(), &mut blank);
            let mut values = Vec::with_capacity(part.windows.last().map_or(0, |last| last.1 + last.0.len()));
            for (places, _) in &part.windows {
                values.extend_from_slice(&blank[places.clone()]);
                blank[places.clone()].fill(0.0);
            }
            blanks().push(blank);
            values
        };
        let values = map_parts(self.parts.len(), 1, |part| gather(&self.parts[part.start]));
        for_each_chunk(sums, LIGHT, |start, sums| {
            let end = start + sums.len();
            for (part, values) in self.parts.iter().zip(&values) {
                let passed = part.windows.partition_point(|window| window.0.end <= start);
                for (places, at) in part.windows[passed..].iter().take_while(|window| window.0.start < end) {
                    let (from, to) = (places.start.max(start), places.end.min(end));
                    add_scaled(&mut sums[from - start..to - start], 1.0, &values[at + from - places.start..]);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_add_up_to_the_plain_sum() {
        let (len, width) = (200_000, 70_001);
        // A shared place, a place that follows the items, and sometimes one anywhere.
        let places =
            |item: usize| [0, item * width / len, if item % 5000 == 0 { item * 7919 % width } else { 1 }];
        let add = |items: Range<usize>, sums: &mut [f64]| {
            items.for_each(|item| places(item).iter().for_each(|&place| sums[place] += item as f64));
        };
        let scatter = Scatter::new(len, width, 3 * len, |items, marks| {
            items.flat_map(places).for_each(|at| marks.add(at))
        });
        assert!(scatter.parts.len() > 8);
        let (mut plain, mut sums) = (vec![1.0; width], vec![1.0; width]);
        for _ in 0..2 {
            add(0..len, &mut plain);
            scatter.add_to(&mut sums, add);
        }
        assert!(plain == sums);
    }
}
