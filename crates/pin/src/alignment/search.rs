//! Finds the kubelet's best hint without listing every set of NUMA nodes, as it does.

use super::{MAX_NUMA_NODES, Need, NumaMask, PerNumaNode};

/// Never reached with one resource, nor with up to 12 nodes. Past it, nothing is found.
const MAX_STEPS: u32 = 10_000;

/// The lowest mask of exactly `width` nodes that has room for every need.
pub(super) fn lowest_mask(needs: &[Need], width: usize) -> Option<NumaMask> {
    let nodes = needs.iter().map(|need| need.free.len()).min()?.min(MAX_NUMA_NODES);
    let anchors = needs.iter().fold(0, |mask, need| mask | need.anchors.0);
    let missing = width.checked_sub(anchors.count_ones() as usize)?;
    Search { needs, steps: 0 }.complete(anchors, missing, nodes).map(NumaMask)
}

pub(super) fn sum_of_largest(counts: impl Iterator<Item = u64>, how_many: usize) -> u64 {
    match how_many {
        0 => 0,
        1 => counts.max().unwrap_or(0),
        _ => {
            let mut counts: PerNumaNode = counts.collect();
            counts.sort_unstable();
            counts.into_iter().rev().take(how_many).fold(0, u64::saturating_add)
        }
    }
}

struct Search<'a> {
    needs: &'a [Need<'a>],
    steps: u32,
}

impl Search<'_> {
    /// Adds `missing` nodes from those under `below`, the highest first and as low as it can be.
    fn complete(&mut self, chosen: u64, missing: usize, below: usize) -> Option<u64> {
        self.steps += 1;
        let mut open = (0..below).filter(|position| chosen & 1 << position == 0);
        let within_reach = |need: &Need| {
            let held = NumaMask(chosen).positions().filter_map(|position| need.free.get(position));
            let best = sum_of_largest(open.clone().map(|position| need.free[position]), missing);
            held.copied().fold(best, u64::saturating_add) >= need.amount
        };
        if self.steps > MAX_STEPS
            || open.clone().count() < missing
            || !self.needs.iter().all(within_reach)
        {
            return None;
        }
        if missing == 0 {
            return self.needs.iter().all(|need| need.allows(NumaMask(chosen))).then_some(chosen);
        }
        open.find_map(|highest| self.complete(chosen | 1 << highest, missing - 1, highest))
    }
}
