//! The most valuable load of one bin, by branch and bound.

use super::simplex::resource_prices;
use super::{Item, take};
use kubefit_model::StableSort;

/// Loads that are better by less than this share are not looked for.
const TOLERANCE: f64 = 0.0005;

pub(super) struct Load {
    /// Items and their counts; empty if no load was found that is worth more than the price.
    pub items: Vec<(usize, usize)>,
    /// No load is worth more.
    pub ceiling: f64,
}

struct Choice<'a> {
    at: usize,
    item: &'a Item,
    worth: f64,
    /// Its demand at the resources' prices, which folds all dimensions into one.
    weight: f64,
}

struct Search<'a> {
    choices: Vec<Choice<'a>>,
    room: Vec<u64>,
    chosen: Vec<(usize, usize)>,
    best: Vec<(usize, usize)>,
    to_beat: f64,
    steps_left: &'a mut usize,
}

/// Counts down `steps_left`, and settles for the best so far when none are left.
pub(super) fn best_load(
    items: &[Item],
    worths: &[f64],
    (kind, room, price): (usize, &[u64], f64),
    steps_left: &mut usize,
) -> Load {
    let wanted: Vec<usize> =
        (0..items.len()).filter(|&at| items[at].allowed[kind] && worths[at] > 1e-12).collect();
    let shares = |at: usize| -> Vec<(usize, f64)> {
        let used = items[at].demand.iter().zip(room).enumerate().filter(|(_, it)| *it.0 > 0);
        used.map(|(row, (&demand, &room))| (row, demand as f64 / room as f64)).collect()
    };
    let columns: Vec<_> = wanted.iter().map(|&at| (shares(at), worths[at])).collect();
    let prices = resource_prices(&vec![1.0; room.len()], &columns);
    let choice = |(at, (shares, worth)): (usize, (Vec<(usize, f64)>, f64))| {
        let weight = shares.iter().map(|&(row, share)| prices[row] * share).sum();
        Choice { at, item: &items[at], worth, weight }
    };
    let mut choices: Vec<_> = wanted.into_iter().zip(columns).map(choice).collect();
    choices.stable_sort_by(|a, b| (b.worth / b.weight).total_cmp(&(a.worth / a.weight)));

    let (room, capacity) = (room.to_vec(), prices.iter().sum());
    let mut search =
        Search { choices, room, chosen: vec![], best: vec![], to_beat: price, steps_left };
    let relaxed = search.hope(0, capacity);
    search.explore(0, 0.0, capacity);
    let ceiling = match *search.steps_left {
        0 => relaxed,
        _ => relaxed.min(search.to_beat * (1.0 + TOLERANCE)),
    };
    Load { items: search.best, ceiling }
}

impl Search<'_> {
    /// The most that the choices from `first` on could add, were fractions allowed.
    fn hope(&self, first: usize, mut capacity: f64) -> f64 {
        let mut worth = 0.0;
        for choice in &self.choices[first..] {
            let copies = choice.item.copies_in(&self.room) as f64;
            if copies * choice.weight > capacity.max(0.0) {
                return worth + capacity.max(0.0) / choice.weight * choice.worth;
            }
            capacity -= copies * choice.weight;
            worth += copies * choice.worth;
        }
        worth
    }

    fn explore(&mut self, first: usize, worth: f64, capacity: f64) {
        if worth > self.to_beat {
            self.to_beat = worth;
            self.best.clone_from(&self.chosen);
        }
        for next in first..self.choices.len() {
            let Choice { at, item, worth: each, weight } = self.choices[next];
            let most = item.copies_in(&self.room);
            if most == 0 {
                continue;
            }
            if worth + self.hope(next, capacity) <= self.to_beat * (1.0 + TOLERANCE) {
                return;
            }
            for copies in (1..=most).rev() {
                let Some(left) = self.steps_left.checked_sub(1) else { return };
                *self.steps_left = left;
                take(&mut self.room, &item.demand, copies as i64);
                self.chosen.push((at, copies));
                let copies_worth = copies as f64 * each;
                self.explore(next + 1, worth + copies_worth, capacity - copies as f64 * weight);
                self.chosen.pop();
                take(&mut self.room, &item.demand, -(copies as i64));
            }
        }
    }
}
