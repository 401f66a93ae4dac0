//! A pool's upgrade: each node is drained and deleted, and a new one like it joins.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use kubefit_model::{
    DisruptionMark, Node, NodePool, Object, Offer, Pool, Reach, ResourceSlice, Text, ZONE_LABEL,
    exceeded,
};
use kubefit_simulate::controllers::{disruption, new_node};
use kubefit_simulate::{
    Cause, ControlPlane, Failing, PodId, Remark, Trials, Verdict, WorkloadId, mark_known,
};

use super::evacuation::evacuate;
use super::selection::Domain;
use super::shrink::marks_on;
use crate::answer::{Fate, Move, Stay, Upgrade};
use crate::listing::Listing;

/// A node like one that goes, with the same devices.
struct Successor {
    node: Node,
    slices: Vec<ResourceSlice>,
}

/// It is undone.
pub(super) fn replace(
    cp: &mut ControlPlane,
    trials: &Trials,
    nodes: &[Text],
    surge: usize,
) -> Upgrade {
    let mut marked = None;
    for (at, node) in nodes.iter().enumerate().rev() {
        for (holder, mark) in marks_on(cp, node) {
            match mark {
                DisruptionMark::DoNotDisrupt if is_known_mark(cp, &holder) => {
                    cp.notes.about(Remark::DoNotDisrupt, holder)
                }
                DisruptionMark::DoNotDisrupt => marked = Some((at, holder)),
                DisruptionMark::NotSafeToEvict => cp.notes.about(Remark::NotSafeToEvict, holder),
                DisruptionMark::SafeToEvict | DisruptionMark::ScaleDownDisabled => {}
            }
        }
    }
    let (free, replaced) =
        (&nodes[..marked.as_ref().map_or(nodes.len(), |it| it.0)], AtomicUsize::new(0));
    let outcome = trials.regardless_of_room().ask(cp, &|cp| {
        let mut count = 0;
        let failing = step_through(cp, free, surge, &mut count);
        // The usual order is the one that is shown.
        if cp.trial().0 == 0 {
            replaced.store(count, Ordering::Relaxed);
        }
        failing
    });
    let replaced = replaced.into_inner();
    let first = outcome.failing.iter().min_by_key(|it| (it.is_known, it.cause.refusal().is_none()));
    let stuck = first.map(|first| {
        let mut listing = Listing::new(cp, &outcome.failing, outcome.is_refused);
        let (record, pod) = (cp.pod(first.id), listing.pod(first.id));
        let (fate, pdbs) = match &*first.cause {
            Cause::Pdbs(names, _) => (Fate::Blocked, names.clone()),
            _ => (if record.state.is_live() { Fate::Stuck } else { Fate::Lost }, Vec::new()),
        };
        let left =
            record.pod.node.as_ref().or_else(|| cp.pod(record.predecessor?).pod.node.as_ref());
        let from = left.filter(|node| nodes.contains(node)).unwrap_or(&nodes[replaced]).clone();
        (
            from.clone(),
            Stay::Pod(Box::new(Move { workload: first.workload.clone(), pod, from, fate, pdbs })),
        )
    });
    let mut verdict = outcome.verdict();

    cp.rollback(outcome.mark);
    cp.notes.absorb(outcome.notes);

    let stop = stuck.or_else(|| {
        let (at, holder) = marked?;
        verdict = Verdict::DoesNotFit;
        Some((nodes[at].clone(), Stay::Mark(holder, DisruptionMark::DoNotDisrupt)))
    });
    Upgrade { verdict, nodes: nodes.len(), surge, replaced, stop }
}

/// To a gate, a mark that the node or the workload has already is not the change's doing.
fn is_known_mark(cp: &ControlPlane, holder: &WorkloadId) -> bool {
    let had_it = |id: PodId| {
        let mut marked = cp.pods().filter(|(_, it)| {
            it.is_stored && it.pod.spec().mark == Some(DisruptionMark::DoNotDisrupt)
        });
        marked.any(|(other, _)| cp.workload_of(other) == cp.workload_of(id))
    };
    (cp.known.is_learning || cp.known.is_in_use)
        && (holder.kind == "Node" || cp.find(&holder.namespace, &holder.name).is_some_and(had_it))
}

/// Stops at the first step that leaves a pod behind, or without a node. A gate goes on past those
/// that do so without the change too, since they could hide others.
pub(crate) fn step_through(
    cp: &mut ControlPlane,
    nodes: &[Text],
    surge: usize,
    replaced: &mut usize,
) -> Vec<Failing> {
    (*replaced, cp.options().has_started_all) = (0, true);
    let mut known = Vec::new();
    for old in nodes.chunks(surge.max(1)) {
        let failing = step(cp, old, surge > 0);
        let failing = mark_known(cp, "upgrade", failing);
        if !cp.known.is_learning && failing.iter().any(|it| !it.is_known) {
            return failing;
        } else if !failing.is_empty() {
            known = failing;
        }
        *replaced += if known.is_empty() { old.len() } else { 0 };
    }
    known
}

fn step(cp: &mut ControlPlane, old: &[Text], has_surge: bool) -> Vec<Failing> {
    let settle =
        |cp: &mut ControlPlane, drained: &[Text]| evacuate(cp, drained, &Domain::default());
    let mut new = Vec::from_iter(old.iter().filter_map(|name| successor(cp, name)));
    if has_surge {
        join(cp, &mut new);
        settle(cp, &[]);
    }
    // Without a surge, pods may wait for the new node, and no autoscaler is asked meanwhile.
    cp.options().forbids_scale_up = !has_surge;
    let mut failing = settle(cp, old);
    cp.options().forbids_scale_up = false;
    let is_empty = |cp: &ControlPlane| {
        old.iter().all(|node| cp.cluster.pods_on(node).all(|pod| pod.is_daemon()))
    };
    if !is_empty(cp) {
        failing = settle(cp, &[]);
    }
    // Karpenter takes no node away before there is room for its pods.
    let is_at_limit =
        has_surge && !new.is_empty() && failing.iter().any(|it| it.cause.refusal().is_some());
    if is_empty(cp) && !is_at_limit {
        old.iter().for_each(|node| disruption::delete_node(cp, node));
        join(cp, &mut new);
        failing = settle(cp, &[]);
    }
    failing
}

/// None if its NodePool no longer makes such nodes. That then adds what the pods need.
fn successor(cp: &ControlPlane, name: &Text) -> Option<Successor> {
    let renamed = |name: &Text| Text::from(format!("new-{name}"));
    let node = cp.cluster.node(name)?.node.new_like(&renamed(name));
    let own = cp
        .cluster
        .resource_slices()
        .filter(|it| matches!(&it.reach, Reach::Node(own) if own == name));
    let slices = Vec::from_iter(own.map(|slice| ResourceSlice {
        name: renamed(&slice.name),
        pool: renamed(&slice.pool),
        reach: Reach::Node(node.name.clone()),
        ..slice.clone()
    }));
    let has_drifted = |pool: &&Pool| {
        let NodePool { requirements, labels, taints, is_changed, .. } = &pool.spec;
        let differs =
            |(key, value): (&Text, &Text)| node.labels.get(key).is_some_and(|it| it != value);
        *is_changed
            || requirements
                .iter()
                .any(|it| node.labels.get(&it.key).is_some_and(|own| !it.accepts(Some(own))))
            || labels.iter().any(differs)
            || taints.iter().any(|taint| !node.taints.contains(taint))
    };
    let stated =
        cp.facts.pools.iter().find(|pool| !pool.is_group && !pool.is_inferred && pool.holds(&node));
    let Some(pool) = stated.filter(has_drifted) else { return Some(Successor { node, slices }) };
    // A static pool keeps its size, whatever the pods need.
    let is_elsewhere = |offer: &&Offer| offer.label(ZONE_LABEL) != node.labels.get(ZONE_LABEL);
    let offer = pool.offers.iter().filter(|_| pool.spec.replicas > 0).min_by_key(is_elsewhere)?;
    Some(Successor { node: pool.node(offer, &node.name), slices: Vec::new() })
}

/// Leaves those that would exceed a NodePool's limit. A group's maximum is raised for an upgrade.
fn join(cp: &mut ControlPlane, new: &mut Vec<Successor>) {
    let mut joined = BTreeSet::new();
    new.retain(|Successor { node, slices }| {
        let whole = Node { capacity: node.whole_capacity(), ..node.clone() };
        let is_beyond =
            cp.facts.pools.iter().filter(|pool| !pool.is_group && pool.holds(node)).any(|pool| {
                exceeded(&whole, &pool.remaining(cp.cluster.nodes().map(|load| load.node)))
                    .is_some()
            });
        if !is_beyond {
            slices
                .iter()
                .for_each(|slice| _ = cp.cluster.put(Object::ResourceSlice(slice.clone().into())));
            new_node::join(cp, node.clone());
            joined.insert(node.name.clone());
        }
        is_beyond
    });
    new_node::serve(cp, &joined);
}
