//! A pool's upgrade: each node is drained and deleted, and a new one like it joins.

use std::sync::atomic::{AtomicUsize, Ordering};

use kubefit_model::{CollectSorted, DisruptionMark, Node, Text};
use kubefit_simulate::controllers::{disruption, new_node};
use kubefit_simulate::{Cause, ControlPlane, Failing, Remark, Trials, Verdict, WorkloadId};

use super::evacuation::clear;
use super::selection::Domain;
use super::shrink::marks_on;
use crate::answer::{Fate, Move, Stay, Upgrade};
use crate::listing::Listing;

const CASE: &str = "upgrade";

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
        // A mark that is there already is not the change's doing.
        let is_old = |id: &WorkloadId| {
            id.kind == "Node"
                || cp.find(&id.namespace, &id.name).is_some_and(|it| cp.pod(it).is_stored)
        };
        verdict = if cp.known.is_in_use && is_old(&holder) { verdict } else { Verdict::DoesNotFit };
        Some((nodes[at].clone(), Stay::Mark(holder, DisruptionMark::DoNotDisrupt)))
    });
    Upgrade { verdict, nodes: nodes.len(), surge, replaced, stop }
}

/// Stops at the first step that leaves a pod behind, or without a node.
pub(crate) fn step_through(
    cp: &mut ControlPlane,
    nodes: &[Text],
    surge: usize,
    replaced: &mut usize,
) -> Vec<Failing> {
    let settle =
        |cp: &mut ControlPlane, drained: &[Text]| clear(cp, CASE, drained, &Domain::default());
    let join = |cp: &mut ControlPlane, new: &[Node]| {
        new.iter().for_each(|node| new_node::join(cp, node.clone()));
        new_node::serve(cp, &new.iter().map(|node| node.name.clone()).collect_sorted());
        settle(cp, &[])
    };
    (*replaced, cp.options().has_started_all) = (0, true);
    for old in nodes.chunks(surge.max(1)) {
        let successor =
            |name: &Text| Some(cp.cluster.node(name)?.node.new_like(&format!("new-{name}").into()));
        let new = Vec::from_iter(old.iter().filter_map(successor));
        if surge > 0 {
            join(cp, &new);
        }
        // Without a surge, pods may wait for the new node, and no autoscaler is asked meanwhile.
        cp.options().forbids_scale_up = surge == 0;
        let mut failing = settle(cp, old);
        cp.options().forbids_scale_up = false;
        let is_empty = |cp: &ControlPlane| {
            old.iter().all(|node| cp.cluster.pods_on(node).all(|pod| pod.is_daemon()))
        };
        if !is_empty(cp) {
            failing = settle(cp, &[]);
        }
        if is_empty(cp) {
            old.iter().for_each(|node| disruption::delete_node(cp, node));
            failing = join(cp, if surge == 0 { &new } else { &[] });
        }
        if !failing.is_empty() {
            return failing;
        }
        *replaced += old.len();
    }
    Vec::new()
}
