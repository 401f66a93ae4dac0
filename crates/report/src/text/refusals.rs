//! Every reason of every node that refuses a pod, with like nodes told once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_model::{PODS, Quantity, StableSort};
use kubefit_place::plugins::{
    AttachLimit, DeviceReason, Insufficient, SpreadReason, VolumeBindingReason,
};
use kubefit_place::{NodeVerdict, Reason};

use super::page::Page;
use super::style::{BAD, PLAIN};
use super::words::{count, list};

const MOST_GROUPS: usize = 15;
const MOST_NAMES: usize = 6;

pub fn print(page: &mut Page, nodes: &[NodeVerdict]) {
    let mut groups: BTreeMap<Vec<Reason>, Vec<&NodeVerdict>> = BTreeMap::new();
    for node in nodes.iter().filter(|node| !node.reasons.is_empty()) {
        groups.entry(node.reasons.iter().map(likeness).collect()).or_default().push(node);
    }
    let mut groups: Vec<Vec<&NodeVerdict>> = groups.into_values().collect();
    if groups.is_empty() {
        return;
    }
    // The nodes with the fewest objections are the nearest to taking the pod.
    groups
        .stable_sort_by_key(|group| (group[0].reasons.len(), Reverse(group.len()), &group[0].name));

    page.heading("Nodes that refuse it");
    for group in groups.iter().take(MOST_GROUPS) {
        let names: Vec<&str> = group.iter().map(|node| node.name.as_str()).collect();
        let title = format!("{}: {}", count(group.len(), "node"), list(&names, MOST_NAMES));
        page.paragraph("  ", BAD, &title);
        for (at, first) in group[0].reasons.iter().enumerate() {
            let reasons = group.iter().map(|node| &node.reasons[at]);
            let (least, most) =
                reasons.fold((first, first), |(a, b), reason| (a.min(reason), b.max(reason)));
            let mut text = match least {
                Reason::Misaligned(_) | Reason::Devices(_) if least != most => {
                    format!("nearest: {}", least.detail())
                }
                _ => span(&least.detail(), &most.detail()),
            };
            if is_too_small(first) {
                text += "; too small even if empty";
            }
            if let Some(plugin) = first.plugin() {
                text += &format!(" ({})", plugin.name());
            }
            page.paragraph("    - ", PLAIN, &text);
        }
    }
    page.left_out(groups.iter().skip(MOST_GROUPS).map(Vec::len).sum(), 0, "of these nodes");
}

/// A node that is too small calls for another remedy than one that is full.
fn is_too_small(reason: &Reason) -> bool {
    matches!(reason, Reason::Insufficient(Insufficient { needs, allocatable, .. })
        if Quantity::ZERO < *allocatable && allocatable < needs)
}

/// The reason without the numbers that belong to one node.
fn likeness(reason: &Reason) -> Reason {
    let too_small = is_too_small(reason);
    let mut reason = reason.clone();
    match &mut reason {
        Reason::Insufficient(Insufficient { resource, needs, free, allocatable }) => {
            *free = Quantity::ZERO;
            if resource != PODS && *allocatable > Quantity::ZERO {
                *allocatable = if too_small { Quantity::from_millis(1) } else { *needs };
            }
        }
        Reason::VolumeBinding(VolumeBindingReason::NoCapacity { free, .. }) => {
            *free = Quantity::ZERO
        }
        Reason::AttachLimit(AttachLimit { attached, .. }) => *attached = 0,
        Reason::Misaligned(it) => **it = it.likeness(),
        Reason::Devices(it) => {
            if let DeviceReason::Short(shortage) = &mut **it {
                *shortage = shortage.likeness();
            }
        }
        Reason::Spread(SpreadReason::Skew { skew, .. }) => *skew = 0,
        _ => {}
    }
    reason
}

/// One phrase for the two ends of a range: "needs 3 cpu, 1 to 2.5 free".
fn span(least: &str, most: &str) -> String {
    if least == most {
        return least.to_owned();
    }
    let (low, high): (Vec<_>, Vec<_>) = (least.split(' ').collect(), most.split(' ').collect());
    let mut differences = low.iter().zip(&high).enumerate().filter(|(_, (a, b))| a != b);
    match (differences.next(), differences.next()) {
        (Some((at, (from, to))), None) if low.len() == high.len() => {
            let range = [from.trim_end_matches([',', ';', ')']), "to", to];
            [&low[..at], &range, &low[at + 1..]].concat().join(" ")
        }
        _ => format!("from \"{least}\" to \"{most}\""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_that_differ_in_one_number_become_a_range() {
        assert_eq!(span("needs 3 cpu, 1 free", "needs 3 cpu, 2 free"), "needs 3 cpu, 1 to 2 free");
        assert_eq!(span("skew 2, above 1", "skew 4, above 1"), "skew 2 to 4, above 1");
    }

    #[test]
    fn phrases_that_differ_more_are_both_given() {
        assert_eq!(span("1 of 2", "3 of 4"), r#"from "1 of 2" to "3 of 4""#);
    }
}
