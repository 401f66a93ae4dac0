//! Items of nearly the same size, treated as one, so that the linear program stays small.

use std::collections::{BTreeMap, VecDeque};

use super::Item;

const MOST_GROUPS: usize = 160;

pub(super) struct Groups {
    /// Each has the mean demand of its members.
    pub items: Vec<Item>,
    pub members: Vec<VecDeque<usize>>,
    /// Every item is there, and none has been rounded.
    pub are_exact: bool,
}

/// Of the items that have copies left. Beyond the limit even so, some are left for a later round.
pub(super) fn group(items: &[Item]) -> Groups {
    let by_size = |steps_to_double: Option<f64>| {
        let class = |&amount: &u64| match steps_to_double {
            Some(steps) => ((amount as f64 + 1.0).log2() * steps).ceil() as u64,
            None => amount,
        };
        let mut groups: BTreeMap<_, VecDeque<usize>> = BTreeMap::new();
        for (at, item) in items.iter().enumerate().filter(|(_, item)| item.count > 0) {
            let size: Vec<u64> = item.demand.iter().map(class).collect();
            let is_limited = item.most_per_bin < item.count;
            groups.entry((&item.allowed, is_limited, size)).or_default().push_back(at);
        }
        groups
    };
    let (mut groups, mut steps) = (by_size(None), 16.0);
    let are_exact = groups.len() <= MOST_GROUPS;
    while groups.len() > MOST_GROUPS && steps > 0.2 {
        groups = by_size(Some(steps));
        steps /= 1.5;
    }
    let members: Vec<_> = groups.into_values().take(MOST_GROUPS).collect();
    Groups { items: members.iter().map(|it| merge(items, it)).collect(), members, are_exact }
}

fn merge(items: &[Item], members: &VecDeque<usize>) -> Item {
    let (first, all) = (&items[members[0]], || members.iter().map(|&at| &items[at]));
    let count: usize = all().map(|item| item.count).sum();
    let mean = |resource: usize| {
        let total: u128 =
            all().map(|item| u128::from(item.demand[resource]) * item.count as u128).sum();
        total.div_ceil(count as u128) as u64
    };
    Item {
        demand: (0..first.demand.len()).map(mean).collect(),
        count,
        allowed: first.allowed.clone(),
        most_per_bin: all().map(|item| item.most_per_bin.min(item.count)).sum(),
    }
}
