//! Many short lists in one allocation.

use std::ops::Index;

pub struct Lists<T> {
    pub starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub fn new() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }

    /// A stable counting sort of (list, item) pairs.
    pub fn by_key(lists: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; lists + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![T::default(); starts[lists + 1]];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

/// Each element's place in `order`, or `NONE` where it is absent. `order` may have gaps of `NONE`.
pub fn places(order: &[u32], len: usize) -> Vec<u32> {
    let mut places = vec![super::NONE; len];
    let present = order.iter().zip(0..).filter(|pair| *pair.0 != super::NONE);
    present.for_each(|(&element, place)| places[element as usize] = place);
    places
}

/// The root of a union-find forest in which roots point at themselves, with path halving.
#[inline]
pub fn find_root(links: &mut [u32], mut element: u32) -> u32 {
    while links[element as usize] != element {
        links[element as usize] = links[links[element as usize] as usize];
        element = links[element as usize];
    }
    element
}
