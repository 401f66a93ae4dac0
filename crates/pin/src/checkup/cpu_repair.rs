//! Keeps each CPU entry that can stay, and gives the shared pool the rest.
//!
//! An entry that cannot stay is dropped whole, not moved: only the kubelet knows the devices and
//! the memory that new CPUs must be near.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::findings::{Holder, named};
use super::held::{Held, all_of, held};
use super::mending::Mending;
use super::oversights::contested;
use super::settings::Settings;
use crate::state::CpuState;
use crate::{CpuSet, StaticPolicy};
use kubefit_model::StableSort;

pub(super) fn mend(
    state: &mut CpuState,
    policy: &StaticPolicy,
    settings: &Settings,
    mending: &mut Mending,
) {
    // The kubelet fills in a blank file itself; one that is being rewritten is filled in here.
    if state.default_set.is_empty() && state.entries.is_empty() && mending.steps.is_empty() {
        return;
    }
    let before = held(state);
    let (kept, dropped) = sort_out(before.clone(), policy, settings);
    for (holder, reason) in &dropped {
        mending.take_from(holder.clone(), reason, settings.root);
    }
    let pods_before = state.entries.len();
    state.entries.retain(|pod, containers| {
        containers.retain(|name, _| kept.contains_key(&Holder::new(pod, name)));
        !containers.is_empty()
    });
    if dropped.is_empty() && state.entries.len() < pods_before {
        mending.steps.push("Drop the pods that hold nothing.".into());
    }

    let shared = policy.all_cpus().difference(&all_of(&kept));
    if shared != state.default_set {
        mending.steps.push(if state.default_set.is_empty() {
            format!("Set the shared pool to {shared}.")
        } else {
            format!("Change the shared pool from {} to {shared}.", state.default_set)
        });
    }
    state.default_set = shared;
    if mending.steps.is_empty() {
        return;
    }
    if !kept.is_empty() {
        mending.steps.push(format!("Keep {} of {} entries as they are.", kept.len(), before.len()));
    }
    let mut homeless = displaced(&before, &kept, settings);
    for (holder, &count) in settings.requests.iter().filter(|(it, _)| !before.contains_key(it)) {
        let reason = "it asks for whole CPUs, and has none yet.";
        mending.restarts.entry(holder.clone()).or_insert_with(|| reason.into());
        homeless.push((holder, count));
    }
    check_room(&homeless, state.default_set.clone(), policy, mending);
}

/// The entries that stay, and why each of the others goes.
fn sort_out(
    mut held: Held,
    policy: &StaticPolicy,
    settings: &Settings,
) -> (Held, BTreeMap<Holder, String>) {
    let mut dropped = BTreeMap::new();
    held.retain(|holder, cpus| {
        let reserved = cpus.intersection(policy.reserved());
        let offline = cpus.difference(policy.topology().online());
        let reason = match () {
            () if settings.root.is_gone(holder) => "its pod is gone".to_owned(),
            () if !reserved.is_empty() => format!("it holds reserved {}", named(&reserved)),
            () if !offline.is_empty() => format!("it holds offline {}", named(&offline)),
            () => return true,
        };
        dropped.insert(holder.clone(), reason);
        false
    });

    let mut rivals: BTreeMap<&Holder, BTreeSet<&Holder>> = BTreeMap::new();
    for holders in contested(&held).keys() {
        for &holder in holders {
            let others = holders.iter().filter(|it| !it.is_of_same_pod(holder));
            rivals.entry(holder).or_default().extend(others);
        }
    }
    // Keeping the entry with the fewest rivals first costs the fewest others theirs.
    while let Some((&winner, _)) = rivals.iter().min_by_key(|(_, theirs)| theirs.len()) {
        for loser in rivals.remove(winner).unwrap_or_default() {
            let both = named(&held[winner].intersection(&held[loser]));
            dropped.insert(loser.clone(), format!("it shares {both} with {winner}"));
            rivals.remove(loser);
            for theirs in rivals.values_mut() {
                theirs.remove(loser);
            }
        }
    }
    held.retain(|holder, _| !dropped.contains_key(holder));

    // Under strict-cpu-reservation the entries can take every CPU, which the kubelet refuses.
    while all_of(&held) == policy.all_cpus() {
        let frees_a_cpu = |holder: &Holder| {
            let others = held.iter().filter(|(it, _)| *it != holder);
            !others.fold(held[holder].clone(), |rest, (_, it)| rest.difference(it)).is_empty()
        };
        let cheapest = held.iter().min_by_key(|(holder, cpus)| (!frees_a_cpu(holder), cpus.len()));
        let Some(holder) = cheapest.map(|(holder, _)| holder.clone()) else { break };
        held.remove(&holder);
        dropped.insert(holder, "the shared pool cannot be empty".into());
    }
    (held, dropped)
}

/// The containers that need new CPUs, and how many. One that reused another's does so again.
fn displaced<'a>(before: &'a Held, kept: &Held, settings: &Settings) -> Vec<(&'a Holder, usize)> {
    let mut lost: Vec<_> = before
        .iter()
        .filter(|(it, _)| !kept.contains_key(it) && !settings.root.is_gone(it))
        .collect();
    lost.stable_sort_by_key(|(_, cpus)| Reverse(cpus.len()));
    let reuses = |index: usize| {
        let (holder, cpus) = lost[index];
        lost[..index].iter().any(|(it, theirs)| it.is_of_same_pod(holder) && cpus.is_subset(theirs))
    };
    (0..lost.len()).filter(|&it| !reuses(it)).map(|it| (lost[it].0, lost[it].1.len())).collect()
}

fn check_room(
    homeless: &[(&Holder, usize)],
    mut shared: CpuSet,
    policy: &StaticPolicy,
    mending: &mut Mending,
) {
    for &(holder, count) in homeless {
        match policy.allocate(&shared, &CpuSet::new(), count) {
            Ok(cpus) if cpus != shared => shared = shared.difference(&cpus),
            _ => mending.drain.push(format!(
                "There is no room for the {count} cpu of {holder}, so the kubelet would reject its pod."
            )),
        }
    }
}
