//! The fix that changes nothing that exists: one more node like one of them.

use std::collections::HashSet;

use kubefit_model::{CPU, HOSTNAME_LABEL, MEMORY, Node, Pod, Text};
use kubefit_place::{NodeVerdict, Reason};

use super::remedy::is_daemon;
use super::{Found, NODES_TRIED, Step};
use crate::gaps::only_node;
use crate::world::{World, zone_of};

const NEW_NODE: &str = "a new node";

/// Copies the smallest node that would do, with its daemons and without its other pods.
pub(super) fn find(world: &mut World, pod: &Pod, nodes: &[NodeVerdict]) -> Option<Found> {
    if only_node(pod).is_some() {
        return None;
    }
    let hopeful = nodes.iter().filter(|node| node.reasons.iter().all(passes_when_new));
    let mut models: Vec<&Node> =
        hopeful.filter_map(|it| Some(world.cluster.node(&it.name)?.node)).collect();
    models.sort_by_key(|node| (node.allocatable.amount(CPU), node.allocatable.amount(MEMORY)));
    let mut seen = HashSet::new();
    models.retain(|node| seen.insert((&node.allocatable, &node.taints, zone_of(node))));
    let largest = models.pop();
    let models: Vec<Node> =
        models.into_iter().take(2 * NODES_TRIED).chain(largest).cloned().collect();
    let model = models.into_iter().find(|model| fits_on_copy(world, pod, model))?;

    let size = |resource| model.allocatable.amount(resource).show(resource);
    let zone = zone_of(&model).map(|(_, zone)| format!(", in {zone}")).unwrap_or_default();
    let text = format!(
        "add a node like {} ({} cpu, {} memory{zone})",
        model.name,
        size(CPU),
        size(MEMORY)
    );
    Some(Found { steps: vec![Step { text, kind: "node", cost: 50 }], node: NEW_NODE.into() })
}

fn passes_when_new(reason: &Reason) -> bool {
    match reason {
        Reason::Insufficient { needs, allocatable, .. } => needs <= allocatable,
        Reason::Taint(taint) => is_passing(&taint.key),
        Reason::PodAntiAffinity(key) | Reason::Repelled(key) | Reason::Skew { key, .. } => {
            key == HOSTNAME_LABEL
        }
        Reason::Cordoned
        | Reason::PortInUse(_)
        | Reason::DiskInUse(_)
        | Reason::AttachLimit { .. } => true,
        _ => false,
    }
}

fn is_passing(taint: &str) -> bool {
    taint.starts_with("node.kubernetes.io/")
}

fn fits_on_copy(world: &mut World, pod: &Pod, model: &Node) -> bool {
    let mut node =
        Node { name: NEW_NODE.into(), cordoned: false, images: Vec::new(), ..model.clone() };
    node.labels.set(HOSTNAME_LABEL, NEW_NODE);
    node.taints.retain(|taint| !is_passing(&taint.key));
    let copy = |daemon: &Pod| {
        let name = Text::from(format!("{} on {NEW_NODE}", daemon.name));
        Pod { uid: name.clone(), name, node: Some(NEW_NODE.into()), ..daemon.clone() }
    };
    let daemons: Vec<Pod> =
        world.cluster.pods_on(&model.name).filter(|it| is_daemon(it)).map(copy).collect();
    let mark = world.cluster.mark();
    world.cluster.put(node);
    for daemon in daemons {
        world.cluster.put(daemon);
    }
    let fits = world.cluster.choose(pod, &world.rules(pod)).is_ok();
    world.cluster.rollback(mark);
    fits
}
