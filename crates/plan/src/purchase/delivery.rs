//! Adds the bought nodes to the scene, with their DaemonSet pods and each pod's planned node.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{Pod, Text, Workload, WorkloadKind};

use super::seating::Layout;
use super::shop::Shop;
use crate::batch::Batch;
use crate::expand::{Expander, NO_NODE_SUITS};
use crate::gaps::only_node;
use crate::notes::Notes;
use crate::scene::Scene;
use crate::world::zone_of;
use crate::{Change, NoteKind, WorkloadId};

/// Returns each new node's type.
pub(super) fn deliver(
    scene: &mut Scene,
    shop: &Shop,
    layout: &Layout,
    sets: &[Workload],
) -> HashMap<Text, Text> {
    let Scene { world, existing, batch, notes, .. } = scene;
    let (mut types, mut names) = (HashMap::new(), HashMap::new());
    let mut counters: HashMap<&Text, usize> = HashMap::new();
    for (passing, offer) in &layout.nodes {
        let offer = &shop.offers[*offer];
        let counter = counters.entry(&offer.model.name).or_default();
        let name = loop {
            *counter += 1;
            let name = Text::from(format!("new-{}-{counter}", offer.model.name));
            if world.cluster.node(&name).is_none() && !world.missing_nodes.contains(&name) {
                break name;
            }
        };
        world.cluster.put(offer.node(&name));
        world.volumes.zones.extend(zone_of(&offer.model).map(|(key, zone)| (key, zone.clone())));
        types.insert(name.clone(), offer.model.name.clone());
        names.insert(passing, name);
    }

    let bought: HashSet<Text> = types.keys().cloned().collect();
    let mut daemons =
        Expander::new(world, existing, &mut Notes::default()).daemons(sets, &bought, &batch.pods);
    world.quotas.admit_all(&world.cluster, &mut daemons.pods);
    let first = daemons.pods.iter().filter_map(|it| Some((&it.pod, only_node(&it.pod)?)));
    let seats = layout.seats.iter();
    let rest = seats.map(|(want, node)| (&shop.wants[*want].pod, names.get(node).unwrap_or(node)));
    let plan = |(turn, (pod, node)): (usize, (&Pod, &Text))| {
        ((pod.namespace().clone(), pod.name.clone()), (turn, node.clone()))
    };
    world.planned = first.chain(rest).enumerate().map(plan).collect();

    for group in daemons.groups.iter().filter(|group| !group.pods.is_empty()) {
        notes.withdraw(NoteKind::Finding, NO_NODE_SUITS, &group.id.in_full());
    }
    merge(batch, daemons);
    if !bought.is_empty() {
        note_unknowns(scene, sets);
    }
    types
}

/// Adds the pods of `more`, so that each workload still has one group.
fn merge(batch: &mut Batch, more: Batch) {
    let groups = more.groups.into_iter().filter(|group| !group.pods.is_empty());
    let mut added: BTreeMap<_, _> = groups.map(|group| (group.id.clone(), group)).collect();
    let old = std::mem::take(&mut batch.pods);
    for group in &mut batch.groups {
        let start = batch.pods.len();
        batch.pods.extend_from_slice(&old[group.pods.clone()]);
        if let Some(extra) = added.remove(&group.id) {
            batch.pods.extend_from_slice(&more.pods[extra.pods]);
            if group.change == Change::Unchanged {
                group.change = Change::Scaled;
            }
        }
        group.pods = start..batch.pods.len();
    }
    for mut group in added.into_values() {
        let start = batch.pods.len();
        batch.pods.extend_from_slice(&more.pods[group.pods]);
        group.pods = start..batch.pods.len();
        batch.groups.push(group);
    }
}

fn note_unknowns(Scene { existing, notes, batch, .. }: &mut Scene, sets: &[Workload]) {
    let known: HashSet<WorkloadId> = sets.iter().map(WorkloadId::of).collect();
    let all = existing.controllers().filter(|id| id.kind == WorkloadKind::DaemonSet.name());
    for id in all.filter(|id| !known.contains(*id)) {
        let cause = "Bought nodes keep no room for DaemonSets whose objects are not in the input";
        notes.about(NoteKind::Doubt, cause, id.in_full());
    }
    if batch.pods.iter().any(|it| !it.pod.spec().volumes.is_empty()) {
        notes.add(NoteKind::NotChecked, "Bought nodes may limit how many volumes they attach");
    }
}
