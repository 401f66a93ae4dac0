//! A bin that is being filled with real items.

use std::collections::{BTreeMap, VecDeque};

use super::{Bin, BinType, Item, take};

/// Members of a group that are tried for one place.
const MOST_TRIES: usize = 16;

pub(super) struct Loading<'a> {
    pub kind: usize,
    types: &'a [BinType],
    room: Vec<u64>,
    taken: BTreeMap<usize, usize>,
}

impl<'a> Loading<'a> {
    pub fn new(kind: usize, types: &'a [BinType]) -> Self {
        Self { kind, types, room: types[kind].room.clone(), taken: BTreeMap::new() }
    }

    pub fn has_room(&self, item: &Item) -> bool {
        item.copies_in(&self.room) > 0
    }

    /// Higher for an item whose proportions are those of the free room.
    pub fn affinity(&self, item: &Item) -> f64 {
        let (mut along, mut length) = (0.0, f64::MIN_POSITIVE);
        for (at, &full) in self.types[self.kind].room.iter().enumerate() {
            let [demand, free] =
                [item.demand[at], self.room[at]].map(|it| it as f64 / full.max(1) as f64);
            along += demand * free;
            length += demand * demand;
        }
        along / length.sqrt()
    }

    /// Takes the next member that fits. Members take turns, which spreads those with a limit.
    pub fn take_one(&mut self, members: &mut VecDeque<usize>, left: &mut [Item]) -> bool {
        (0..MOST_TRIES.min(members.len())).any(|_| {
            let Some(at) = members.pop_front() else { return false };
            let item = &mut left[at];
            let fits =
                self.has_room(item) && self.taken.get(&at).is_none_or(|it| *it < item.most_per_bin);
            if fits {
                take(&mut self.room, &item.demand, 1);
                *self.taken.entry(at).or_default() += 1;
                item.count -= 1;
            }
            members.extend((item.count > 0).then_some(at));
            fits
        })
    }

    /// As the cheapest type that holds the load; `None` if there is no load.
    pub fn finish(self, items: &[Item]) -> Option<Bin> {
        let Self { kind, types, room, taken } = self;
        let holds = |&other: &usize| {
            taken.keys().all(|&at| items[at].allowed[other])
                && (0..room.len())
                    .all(|it| types[kind].room[it] - room[it] <= types[other].room[it])
        };
        let kind = (0..types.len())
            .filter(holds)
            .min_by(|&a, &b| types[a].price.total_cmp(&types[b].price))?;
        (!taken.is_empty()).then(|| Bin { kind, items: taken.into_iter().collect() })
    }
}
