//! The nodes that can go: each is drained in turn, the emptiest first, and kept if that fails.

use kubefit_model::{
    CPU, DisruptionMark, MEMORY, NODE_POOL_LABEL, Node, Pool, PriceList, StableSort, Text,
};
use kubefit_place::{Cluster, NodeLoad};
use kubefit_simulate::controllers::disruption;
use kubefit_simulate::{
    Blocked, Cause, ControlPlane, Failing, NoteKind, PodId, Remark, Trials, Unknown, Verdict,
    WorkloadId,
};

use super::evacuation::{clear, join_repeated, moves};
use super::selection::Domain;
use crate::answer::{Fate, Move, Note, Removal, Shrink, Stay};
use crate::purchase::architecture::{architecture, loses_architecture};

/// Leaves the cluster without the nodes that go, and also returns the pods that moved.
pub(crate) fn shrink(
    cp: &mut ControlPlane,
    trials: &Trials,
    prices: &PriceList,
) -> (Shrink, Vec<Move>) {
    let candidates = candidates(&cp.cluster, prices);
    let (mut trials, mut shrink, mut all) =
        (trials.shared(candidates.len()).until_failure(), Shrink::default(), Vec::new());
    for mut removal in candidates {
        if let Some(stay) = protection(cp, &removal.node) {
            shrink.kept.push((removal.node, stay));
            continue;
        }
        let outcome = trials.ask(cp, &|cp| vacate(cp, std::slice::from_ref(&removal.node)));
        let mut moves = moves(cp, &outcome, outcome.is_refused);
        let preempts = moves.iter().any(|moved| !moved.pod.victims.is_empty());
        if preempts || outcome.verdict() != Verdict::Fits {
            cp.rollback(outcome.mark);
            let doubt = Note::list(outcome.notes)
                .into_iter()
                .find(|note| note.kind == NoteKind::Doubt && !outcome.is_refused);
            let stuck = || {
                Some(Stay::Pod(Box::new(
                    moves
                        .into_iter()
                        .filter(|moved| moved.pod.outcome.is_err())
                        .min_by_key(|moved| !is_immovable(moved))?,
                )))
            };
            let stay = if preempts { None } else { doubt.map(Stay::Doubt).or_else(stuck) };
            shrink.kept.push((removal.node, stay.unwrap_or(Stay::Preempts)));
            continue;
        }
        disruption::delete_node(cp, &removal.node);
        cp.commit(outcome.mark);
        cp.notes.absorb(outcome.notes);
        cp.notes.add(Remark::ShrinkNeeds);
        if removal.price.is_none() && !prices.is_empty() {
            cp.notes.about(Remark::NoPrice, WorkloadId::named(removal.node.clone()));
        }
        removal.moved = moves.len();
        all.append(&mut moves);
        shrink.removed.push(removal);
    }
    shrink.kept.stable_sort_by(|a, b| a.0.cmp(&b.0));
    join_repeated(&mut all);
    (shrink, all)
}

/// A drain for which no node is added. A bare pod that is marked as safe to evict may be lost.
pub(crate) fn vacate(cp: &mut ControlPlane, nodes: &[Text]) -> Vec<Failing> {
    cp.options().forbids_scale_up = true;
    let mut failing = clear(cp, "shrink", nodes, &Domain::default());
    failing.retain(|it| {
        *it.cause != Cause::NoController
            || cp.pod(it.id).pod.spec().mark != Some(DisruptionMark::SafeToEvict)
    });
    doubt_moves(cp);
    failing
}

/// The scheduler would let these pods move, and they might not survive it.
fn doubt_moves(cp: &mut ControlPlane) {
    for id in cp.touched() {
        let record = cp.pod(id);
        let node_of = |id: PodId| Some(cp.cluster.node(cp.pod(id).pod.node.as_ref()?)?.node);
        let moved = record.predecessor.filter(|_| cp.is_new(id) && !record.pod.is_daemon());
        let Some((from, to)) = moved.and_then(node_of).zip(node_of(id)) else { continue };
        let spec = record.pod.spec();
        // Karpenter removes such a node by itself, so no data could last there.
        let keeps_data = spec.security.has_host_path
            && spec.mark != Some(DisruptionMark::SafeToEvict)
            && from.labels.get(NODE_POOL_LABEL).is_none();
        let doubts = [
            loses_architecture(cp, spec, from, to).then(|| Unknown::Architecture(architecture(to))),
            keeps_data.then_some(Unknown::HostPath),
        ];
        let subject = cp.workload_of(id);
        doubts.into_iter().flatten().for_each(|unknown| cp.doubt(unknown, &subject));
    }
}

/// No room elsewhere would help it.
pub(crate) fn is_immovable(moved: &Move) -> bool {
    let awaits_room = matches!(
        moved.pod.outcome.as_ref().err().map(|it| &*it.cause),
        Some(Cause::Pdbs(_, Blocked::EarlierPodsDown))
    );
    moved.fate != Fate::Stuck && !awaits_room
}

/// Those of the node and of its pods.
pub(super) fn marks_on(cp: &ControlPlane, name: &Text) -> Vec<(WorkloadId, DisruptionMark)> {
    let own = cp
        .cluster
        .node(name)
        .and_then(|load| Some((WorkloadId::new("Node", &Text::default(), name), load.node.mark?)));
    // Karpenter heeds its mark on a daemon too.
    let pods = cp.cluster.pods_on(name).filter(|pod| {
        !pod.terminating
            && (!pod.is_daemon() || pod.spec().mark == Some(DisruptionMark::DoNotDisrupt))
    });
    let mut marks =
        Vec::from_iter(pods.filter_map(|pod| Some((WorkloadId::of_pod(pod), pod.spec().mark?))));
    marks.sort_unstable();
    own.into_iter().chain(marks).collect()
}

fn protection(cp: &ControlPlane, name: &Text) -> Option<Stay> {
    let node = cp.cluster.node(name)?.node;
    let mark =
        marks_on(cp, name).into_iter().find(|(_, mark)| *mark != DisruptionMark::SafeToEvict);
    node.is_control_plane()
        .then_some(Stay::ControlPlane)
        .or(mark.map(|(holder, mark)| Stay::Mark(holder, mark)))
        .or_else(|| group_at_minimum(cp, node, 1))
}

/// If the node's group cannot do with so many fewer nodes.
pub(crate) fn group_at_minimum(cp: &ControlPlane, node: &Node, fewer: usize) -> Option<Stay> {
    let size = |pool: &Pool| cp.cluster.nodes().filter(|load| pool.holds(load.node)).count();
    let is_least = |pool: &&Pool| {
        pool.min_size > 0 && pool.holds(node) && size(pool).saturating_sub(fewer) < pool.min_size
    };
    cp.facts
        .pools
        .iter()
        .find(is_least)
        .map(|pool| Stay::MinSize(pool.spec.name.clone(), pool.min_size))
}

/// The emptiest first, then the dearest.
fn candidates(cluster: &Cluster, prices: &PriceList) -> Vec<Removal> {
    let price = |node: &Node| prices.price(node);
    let mut loads: Vec<_> = cluster.nodes().map(|load| (fullness(load), load.node)).collect();
    loads.stable_sort_by(|(a_share, a), (b_share, b)| {
        let dearer = price(b).unwrap_or(0.0).total_cmp(&price(a).unwrap_or(0.0));
        a_share.total_cmp(b_share).then(dearer).then(a.name.cmp(&b.name))
    });
    let candidate = |(_, node): (f64, &Node)| Removal {
        node: node.name.clone(),
        zone: node.zone().map(|(_, zone)| zone.clone()),
        instance_type: node.instance_type().cloned(),
        allocatable: node.allocatable.clone(),
        price: price(node),
        moved: 0,
    };
    loads.into_iter().map(candidate).collect()
}

fn fullness(load: NodeLoad) -> f64 {
    let share = |name| {
        load.requested(name).millis() as f64
            / load.node.allocatable.amount(name).millis().max(1) as f64
    };
    share(CPU).max(share(MEMORY))
}
