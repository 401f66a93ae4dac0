//! Rebuilds the memory tables, and keeps the blocks that fit them.

use super::KubeletVersion;
use super::findings::Holder;
use super::memory_tables::{Tables, recorded_totals};
use super::mending::Mending;
use super::settings::Settings;
use crate::state::{MemoryBlock, MemoryState};
use kubefit_model::StableSort;

pub(super) fn mend(state: &mut MemoryState, settings: &Settings, mending: &mut Mending) -> bool {
    // The kubelet fills in a blank file itself.
    if state.nodes.is_empty() && state.entries.is_empty() {
        return true;
    }
    let Some(mut tables) = unused_tables(state, settings) else { return false };
    let mut machine_nodes = settings.kubelet.topology.iter().flat_map(|it| it.numa_nodes());
    if settings.memory.is_none() && machine_nodes.any(|group| !tables.0.contains_key(&group.id)) {
        return false;
    }

    // The smallest first, so that as many as possible stay.
    let mut containers: Vec<_> = blocks(state).collect();
    containers.stable_sort_by_key(|(_, blocks)| {
        blocks.iter().map(|it| u128::from(it.size)).sum::<u128>()
    });
    let (mut dropped, mut displaced) = (Vec::new(), Vec::new());
    for (holder, blocks) in containers {
        let reason = if settings.root.is_gone(&holder) {
            "its pod is gone".to_owned()
        } else if let Err(misfit) = tables.admit(blocks) {
            displaced.push((holder.clone(), blocks));
            misfit.to_string()
        } else {
            continue;
        };
        mending.take_from(holder.clone(), &reason, settings.root);
        dropped.push(holder);
    }
    check_room(&displaced, tables.clone(), settings, mending);

    let by_group = settings.kubelet.version >= Some(KubeletVersion::WRAPPED_ALLOCATIONS);
    let differences = tables.differences(&state.nodes, by_group);
    if dropped.is_empty() && differences.is_empty() {
        return true;
    }
    mending.steps.extend(differences.iter().map(|it| format!("Rebuild its tables: {it}.")));
    state.entries.retain(|pod, containers| {
        containers.retain(|name, _| !dropped.contains(&Holder::new(pod, name)));
        !containers.is_empty()
    });
    for (id, node) in &mut tables.0 {
        let Some(mut old) = state.nodes.remove(id) else { continue };
        for (name, table) in &mut node.tables {
            table.unknown = old.tables.remove(name).map(|table| table.unknown).unwrap_or_default();
        }
        node.unknown = old.unknown;
    }
    state.nodes = tables.0;
    true
}

fn check_room(
    displaced: &[(Holder, &[MemoryBlock])],
    mut tables: Tables,
    settings: &Settings,
    mending: &mut Mending,
) {
    for (holder, blocks) in displaced {
        let mut groups = Vec::from_iter(tables.groups());
        groups.retain(|nodes| nodes.len() == 1 || !settings.is_single_numa_node());
        groups.stable_sort_by_key(Vec::len);
        let has_room = groups.iter().any(|nodes| {
            let moved = blocks.iter().map(|it| MemoryBlock { nodes: nodes.clone(), ..it.clone() });
            tables.admit(&moved.collect::<Vec<_>>()).is_ok()
        });
        if !has_room {
            mending.drain.push(format!(
                "There is no room for the memory of {holder}, so the kubelet would reject its pod."
            ));
        }
    }
}

pub(super) fn blocks(state: &MemoryState) -> impl Iterator<Item = (Holder, &[MemoryBlock])> {
    state.entries.iter().flat_map(|(pod, containers)| {
        containers.iter().map(move |(name, blocks)| (Holder::new(pod, name), blocks.as_slice()))
    })
}

/// Where the machine's totals are unknown the file's stand in, so the rest can still be judged.
pub(super) fn unused_tables(state: &MemoryState, settings: &Settings) -> Option<Tables> {
    let totals = settings.memory.clone().unwrap_or_else(|| recorded_totals(state));
    Some(Tables::unused(&totals, settings.kubelet.config.as_ref()?))
}
