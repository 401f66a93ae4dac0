//! Sorting that is compiled once.
//!
//! The standard stable sort is compiled anew for each caller, and so is the one inside each
//! `collect` into a B-tree. Those copies were an eighth of our machine code.

use std::cmp::Ordering;

pub trait StableSort<T> {
    fn stable_sort_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    fn stable_sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.stable_sort_by(|a, b| key(a).cmp(&key(b)));
    }

    fn stable_sort(&mut self)
    where
        T: Ord,
    {
        self.stable_sort_by(T::cmp);
    }
}

impl<T> StableSort<T> for [T] {
    fn stable_sort_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let swaps = swaps(self.len(), &mut |a, b| compare(&self[a], &self[b]));
        swaps.into_iter().enumerate().for_each(|(to, from)| self.swap(to, from));
    }
}

/// For each position in turn, the one to swap it with.
#[inline(never)]
fn swaps(len: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|&a, &b| compare(a, b));
    // By first position, where each item is now; and by position, where its item was at first.
    let (mut now_at, mut first_at) = (Vec::from_iter(0..len), Vec::from_iter(0..len));
    for (to, item) in order.iter_mut().enumerate() {
        let from = now_at[*item];
        (now_at[first_at[to]], first_at[from], *item) = (from, first_at[to], from);
    }
    order
}

pub trait CollectSorted: Iterator + Sized {
    /// Fills a `BTreeMap` or a `BTreeSet` by insertion.
    fn collect_sorted<C: Default + Extend<Self::Item>>(self) -> C {
        let mut collection = C::default();
        collection.extend(self);
        collection
    }
}

impl<I: Iterator> CollectSorted for I {}

#[cfg(test)]
mod tests {
    use super::StableSort;

    #[test]
    fn every_short_list_sorts_as_the_standard_sort_does() {
        for len in 0..=6 {
            for digits in 0..4_u32.pow(len) {
                let mut ours = Vec::from_iter((0..len).map(|at| (digits >> (2 * at) & 3, at)));
                let mut theirs = ours.clone();
                ours.stable_sort_by_key(|item| item.0);
                theirs.sort_by_key(|item| item.0);
                assert_eq!(ours, theirs);
            }
        }
    }
}
