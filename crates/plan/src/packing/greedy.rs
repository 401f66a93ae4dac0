//! Bin after bin, each filled with the items that best match its free room.
//!
//! Where a bin holds many items this wastes little, and column generation is slow to converge.

use std::collections::VecDeque;

use super::groups::group;
use super::loading::Loading;
use super::relaxation::fluid_mix;
use super::{Bin, BinType, Item};

pub(super) fn pack(mut left: Vec<Item>, types: &[BinType]) -> Vec<Bin> {
    let mut bins = Vec::new();
    while left.iter().any(|item| item.count > 0) {
        let mut groups = group(&left);
        while let Some(first) = groups.items.iter().position(|item| item.count > 0) {
            let (mix, allowed) = (fluid_mix(&groups.items, types), &groups.items[first].allowed);
            let is_useful = |&kind: &usize| match mix[kind] > 0.0 {
                true => groups.items.iter().any(|item| item.count > 0 && item.allowed[kind]),
                false => allowed[kind],
            };
            let by_want = |&a: &usize, &b: &usize| {
                mix[a].total_cmp(&mix[b]).then(types[b].price.total_cmp(&types[a].price))
            };
            let Some(kind) = (0..types.len()).filter(is_useful).max_by(by_want) else {
                return bins;
            };
            let loading = Loading::new(kind, types);
            bins.extend(fill(loading, &mut groups.items, &mut groups.members, &mut left));
        }
    }
    bins
}

fn fill(
    mut loading: Loading<'_>,
    groups: &mut [Item],
    members: &mut [VecDeque<usize>],
    left: &mut [Item],
) -> Option<Bin> {
    let mut open: Vec<usize> =
        (0..groups.len()).filter(|&at| groups[at].allowed[loading.kind]).collect();
    loop {
        open.retain(|&at| members[at].front().is_some_and(|&next| loading.has_room(&left[next])));
        let affinities = open.iter().map(|&at| loading.affinity(&groups[at])).enumerate();
        let Some((best, _)) = affinities.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        match loading.take_one(&mut members[open[best]], left) {
            true => groups[open[best]].count -= 1,
            false => _ = open.remove(best),
        }
    }
    loading.finish(left)
}
