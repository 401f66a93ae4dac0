//! `distribute-cpus-across-numa`: equal shares from the fewest NUMA nodes.

use super::packing::ranked_numa_nodes;
use crate::{CpuSet, Topology};

/// More than 12 NUMA nodes can give. Beyond it, the best split seen so far stands.
const MAX_TRIALS: usize = 200_000;

/// CPUs are dealt `step` at a time. `None` if no set of nodes can give equal shares.
pub(super) fn spread(
    topology: &Topology,
    free: &CpuSet,
    count: usize,
    step: usize,
) -> Option<CpuSet> {
    if !count.is_multiple_of(step) {
        return None;
    }
    let nodes = ranked_numa_nodes(topology, free);
    let room: Vec<_> = nodes.iter().map(|node| node.cpus.intersection(free).len()).collect();
    let steps = count / step;
    let steps_per_node = topology.cpus().len().div_ceil(step).div_ceil(topology.numa_nodes().len());
    let mut widths = steps.div_ceil(steps_per_node).max(1)..=steps.min(nodes.len());
    let (share, split) = widths.find_map(|width| {
        let share = steps / width * step;
        Some((share, evenest_split(&room, count, width, share, step)?))
    })?;
    let mut taken = CpuSet::new();
    for (node, amount) in nodes.iter().zip(split).filter(|(_, amount)| *amount > 0) {
        // The share is packed in one piece, and the remainder a step at a time.
        for piece in
            std::iter::once(share).chain(std::iter::repeat_n(step, (amount - share) / step))
        {
            let left = node.cpus.intersection(free).difference(&taken);
            taken.extend(topology.pack(&left, piece)?.iter());
        }
    }
    Some(taken)
}

/// How many CPUs each node gives, if `width` of them give `share` each and some the remainder.
fn evenest_split(
    room: &[usize],
    count: usize,
    width: usize,
    share: usize,
    step: usize,
) -> Option<Vec<usize>> {
    let able = (0..room.len()).filter(|node| room[*node] >= share).collect();
    let remainder = count - width * share;
    let trials = combinations(able, width).flat_map(|givers| {
        let mut shares = vec![0; room.len()];
        givers.iter().for_each(|node| shares[*node] = share);
        let spare: Vec<_> = givers.into_iter().filter(|node| room[*node] >= share + step).collect();
        let sizes = if remainder == 0 { 0..=0 } else { 0..=spare.len() };
        let takers = sizes.rev().flat_map(move |size| combinations(spare.clone(), size));
        takers.map(move |takers| deal(room, shares.clone(), &takers, remainder, step))
    });
    trials.take(MAX_TRIALS).flatten().min_by_key(|split| unevenness(room, split))
}

/// Adds `remainder` to `split`, going round `nodes` for as long as they have room.
fn deal(
    room: &[usize],
    mut split: Vec<usize>,
    nodes: &[usize],
    mut remainder: usize,
    step: usize,
) -> Option<Vec<usize>> {
    while remainder > 0 {
        let before = remainder;
        for &node in nodes {
            if remainder > 0 && split[node] + step <= room[node] {
                split[node] += step;
                remainder -= step;
            }
        }
        if remainder == before {
            return None;
        }
    }
    Some(split)
}

/// The standard deviation of what stays free, in thousandths: the kubelet's rounding decides ties.
fn unevenness(room: &[usize], split: &[usize]) -> u64 {
    let left = room.iter().zip(split).map(|(room, given)| (room - given) as f64);
    let nodes = room.len() as f64;
    let mean = (left.clone().sum::<f64>() / nodes * 1000.0).round() / 1000.0;
    let variance = left.map(|left| (left - mean).powi(2)).sum::<f64>() / nodes;
    (variance.sqrt() * 1000.0).round() as u64
}

/// Each choice of `size` items, in dictionary order of their positions.
fn combinations(items: Vec<usize>, size: usize) -> impl Iterator<Item = Vec<usize>> {
    let slack = items.len().checked_sub(size);
    let first = slack.map(|_| (0..size).collect::<Vec<_>>());
    let positions = std::iter::successors(first, move |current| {
        let moving = (0..size).rfind(|place| Some(current[*place] - place) < slack)?;
        Some(current[..moving].iter().copied().chain(current[moving] + 1..).take(size).collect())
    });
    positions.map(move |positions| positions.into_iter().map(|position| items[position]).collect())
}
