//! The cheapest bins that hold a set of items: the cutting-stock problem, in several dimensions.
//!
//! Work is counted and not timed, so the answer is repeatable.

mod greedy;
mod groups;
mod knapsack;
mod loading;
mod relaxation;
mod simplex;
#[cfg(test)]
mod tests;

use self::groups::group;
use self::loading::Loading;
use self::relaxation::{fluid_mix, relax};

/// The first round settles nearly all bins, and the bound.
const FIRST_STEPS: usize = 6_000_000;
const LATER_STEPS: usize = 400_000;
/// Of the bins that a round wants only in part, it buys this share.
const SHARE_ROUNDED_UP: f64 = 0.15;
const MANY_IN_A_BIN: usize = 15;

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub demand: Vec<u64>,
    pub count: usize,
    /// By type of bin.
    pub allowed: Vec<bool>,
    pub most_per_bin: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct BinType {
    pub room: Vec<u64>,
    pub price: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Packing {
    pub bins: Vec<Bin>,
    /// No packing of the same items is cheaper.
    pub lower_bound: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Bin {
    pub kind: usize,
    /// Each item, and how many of it.
    pub items: Vec<(usize, usize)>,
}

impl Item {
    #[inline(always)]
    fn copies_in(&self, room: &[u64]) -> usize {
        let mut copies = self.most_per_bin.min(self.count) as u64;
        for (&demand, &room) in self.demand.iter().zip(room) {
            if demand > room {
                return 0;
            } else if demand.saturating_mul(copies) > room {
                copies = room / demand;
            }
        }
        copies as usize
    }
}

/// Items that no type of bin can hold are left out.
pub(crate) fn pack(items: &[Item], types: &[BinType]) -> Packing {
    let mut left = items.to_vec();
    for item in &mut left {
        let holds = |kind: usize| item.allowed[kind] && item.copies_in(&types[kind].room) > 0;
        item.allowed = (0..types.len()).map(holds).collect();
        if !item.allowed.contains(&true) {
            item.count = 0;
        }
    }
    let price = |bins: &[Bin]| bins.iter().map(|bin| types[bin.kind].price).sum::<f64>();
    let costs = fluid_mix(&left, types).into_iter().zip(types).map(|(count, it)| count * it.price);
    let quick = Packing { lower_bound: costs.sum(), bins: greedy::pack(left.clone(), types) };
    let count: usize = left.iter().map(|item| item.count).sum();
    let is_fine_grained = count > MANY_IN_A_BIN * quick.bins.len()
        && left.iter().filter(|item| item.count > 0).count() > MANY_IN_A_BIN;
    if is_fine_grained || price(&quick.bins) <= quick.lower_bound {
        return quick;
    }
    let careful = pack_in_rounds(left, types);
    Packing {
        lower_bound: quick.lower_bound.max(careful.lower_bound),
        bins: if price(&careful.bins) < price(&quick.bins) { careful.bins } else { quick.bins },
    }
}

/// Each round solves the relaxation for what is left, and buys the bins that it wants whole, or
/// failing those the ones that it wants most.
fn pack_in_rounds(mut left: Vec<Item>, types: &[BinType]) -> Packing {
    let mut packing = Packing { bins: Vec::new(), lower_bound: 0.0 };
    while left.iter().any(|item| item.count > 0) {
        let (mut groups, is_first) = (group(&left), packing.bins.is_empty());
        let relaxed = relax(&groups.items, types, if is_first { FIRST_STEPS } else { LATER_STEPS });
        if is_first && groups.are_exact {
            packing.lower_bound = relaxed.lower_bound;
        }
        for planned in whole_bins(&relaxed.bins) {
            let mut loading = Loading::new(planned.kind, types);
            for &(group, copies) in &planned.items {
                (0..copies).all(|_| loading.take_one(&mut groups.members[group], &mut left));
            }
            packing.bins.extend(loading.finish(&left));
        }
    }
    packing
}

fn whole_bins(wanted: &[(Bin, f64)]) -> Vec<&Bin> {
    let whole = wanted.iter().flat_map(|(bin, amount)| std::iter::repeat_n(bin, *amount as usize));
    let mut bins: Vec<&Bin> = whole.collect();
    if bins.is_empty() {
        let count = wanted.iter().map(|(_, amount)| amount).sum::<f64>() * SHARE_ROUNDED_UP;
        bins.extend(wanted.iter().take(count.ceil() as usize).map(|(bin, _)| bin));
    }
    bins
}

/// Negative copies give room back.
#[inline(always)]
fn take(room: &mut [u64], demand: &[u64], copies: i64) {
    for (room, &demand) in room.iter_mut().zip(demand) {
        let amount = demand * copies.unsigned_abs();
        *room = if copies < 0 { *room + amount } else { *room - amount };
    }
}
