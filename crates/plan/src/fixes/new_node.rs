//! The fix that changes nothing that exists: one more node like one of them.

use std::collections::HashSet;

use kubefit_model::{
    CPU, HOSTNAME_LABEL, MEMORY, Node, Pod, Quantity, Resources, StableSort, Text, is_passing_taint,
};
use kubefit_place::plugins::{InterPodReason, SpreadReason, VolumeInUse};
use kubefit_place::{NodeVerdict, Reason};

use super::trial::{FixStep, Found, NODES_TRIED};
use kubefit_simulate::ControlPlane;
use kubefit_simulate::controllers::{new_node, only_node};

const NEW_NODE: &str = "a new node";
const GIB: i128 = 1 << 30;

/// Copies the smallest node that would do, with its daemons and without its other pods. Where
/// none would, it enlarges one.
pub(super) fn find(cp: &mut ControlPlane, pod: &Pod, nodes: &[NodeVerdict]) -> Option<Found> {
    if only_node(pod).is_some() {
        return None;
    }
    let models = models(cp, pod, nodes);
    let (model, lacking) =
        models.into_iter().find(|(model, lacking)| fits_on_copy(cp, pod, model, lacking))?;

    let show =
        |(resource, amount): (&str, Quantity)| format!("{} {resource}", amount.show(resource));
    let mut traits = [CPU, MEMORY].map(|it| show((it, model.allocatable.amount(it)))).join(", ");
    traits.extend(model.zone().map(|(_, zone)| format!(", in {zone}")));
    let mut text = format!("add a node like {} ({traits})", model.name);
    let larger: Vec<String> = lacking.iter().map(|(name, amount)| show((name, amount))).collect();
    if !larger.is_empty() {
        text += &format!(", but with {} allocatable", larger.join(", "));
    }
    let cost = if larger.is_empty() { 50 } else { 80 };
    Some(Found { steps: vec![FixStep { text, kind: "node", cost }], node: NEW_NODE.into() })
}

/// Unlike nodes, each with the amounts that a copy would need more of; the least changed first.
fn models(cp: &ControlPlane, pod: &Pod, nodes: &[NodeVerdict]) -> Vec<(Node, Resources)> {
    let hopeful = nodes.iter().filter(|node| node.reasons.iter().all(passes_when_new));
    let mut seen = HashSet::new();
    let mut models: Vec<(&Node, Resources)> = hopeful
        .filter_map(|node| Some(cp.cluster.node(&node.name)?.node))
        .filter(|node| seen.insert((&node.allocatable, &node.taints, node.zone())))
        .map(|node| (node, lacking(cp, pod, node)))
        .collect();
    models.stable_sort_by_key(|(node, lacking)| {
        (lacking.iter().count(), [CPU, MEMORY].map(|it| node.allocatable.amount(it)))
    });
    models.into_iter().take(NODES_TRIED).map(|(node, lacking)| (node.clone(), lacking)).collect()
}

/// What the pod and the node's daemons need together, where the node has less. Rounded up.
fn lacking(cp: &ControlPlane, pod: &Pod, node: &Node) -> Resources {
    let asked = pod.shape.requests();
    let mut needed = asked.clone();
    daemons(cp, node).for_each(|daemon| needed.add(&daemon.shape.requests()));
    let short = needed.iter().filter(|(name, amount)| {
        asked.amount(name) > Quantity::ZERO && *amount > node.allocatable.amount(name)
    });
    let round_up = |amount: Quantity| match amount.units() {
        units @ ..0x10_0000 => Quantity::from_units(units),
        bytes => Quantity::from_units(((bytes - 1) / GIB + 1) * GIB),
    };
    short.map(|(name, amount)| (name, round_up(amount))).collect()
}

fn daemons<'a>(cp: &'a ControlPlane, node: &'a Node) -> impl Iterator<Item = &'a Pod> {
    cp.cluster.pods_on(&node.name).filter(|pod| pod.is_daemon())
}

fn passes_when_new(reason: &Reason) -> bool {
    match reason {
        Reason::Taint(taint) => is_passing_taint(&taint.key),
        Reason::InterPodAffinity(InterPodReason::AntiAffinity(key))
        | Reason::InterPodAffinity(InterPodReason::ExistingAntiAffinity(key))
        | Reason::Spread(SpreadReason::Skew { key, .. }) => key == HOSTNAME_LABEL,
        Reason::Misaligned(it) => !it.is_hopeless,
        Reason::Insufficient(_)
        | Reason::Cordoned
        | Reason::PortInUse(_)
        | Reason::VolumeRestrictions(VolumeInUse::Disk(_))
        | Reason::DriverMissing(_)
        | Reason::AttachLimit(_) => true,
        Reason::Unqueued(_)
        | Reason::OtherNodeNamed(_)
        | Reason::FeatureMissing(_)
        | Reason::Devices(_)
        | Reason::KeptForGang(_)
        | Reason::NodeAffinity(_)
        | Reason::VolumeRestrictions(_)
        | Reason::VolumeBinding(_)
        | Reason::VolumeZone(_)
        | Reason::Spread(_)
        | Reason::InterPodAffinity(_) => false,
    }
}

fn fits_on_copy(cp: &mut ControlPlane, pod: &Pod, model: &Node, larger: &Resources) -> bool {
    let mut node = model.new_like(&NEW_NODE.into());
    node.allocatable.raise_to(larger);
    let copy = |daemon: &Pod| {
        let name = Text::from(format!("{} on {NEW_NODE}", daemon.name));
        Pod { uid: name.clone(), name, node: Some(NEW_NODE.into()), ..daemon.clone() }
    };
    let daemons: Vec<Pod> = daemons(cp, model).map(copy).collect();
    let mark = cp.cluster.mark();
    new_node::put(cp, node);
    for daemon in daemons {
        cp.cluster.put(daemon);
    }
    let fits = cp.cluster.choose(pod, &cp.facts.profile(pod)).is_ok();
    cp.cluster.rollback(mark);
    fits
}
