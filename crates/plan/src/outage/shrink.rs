//! The nodes that can go: each is drained in turn, the emptiest first, and kept if that fails.

use hashbrown::HashMap;
use kubefit_model::{CPU, MEMORY, Node, StableSort, Text};
use kubefit_place::{Cluster, NodeLoad};
use kubefit_simulate::controllers::disruption;
use kubefit_simulate::{ControlPlane, NoteKind, Remark, Trials, Verdict, WorkloadId};

use super::evacuation::{clear, join_repeated, moves};
use crate::answer::{Move, Note, Removal, Shrink, Stay};
use crate::question::NodeType;

/// Leaves the cluster without the nodes that go, and also returns the pods that moved.
pub(super) fn shrink(
    cp: &mut ControlPlane,
    trials: &Trials,
    types: &[NodeType],
) -> (Shrink, Vec<Move>) {
    let candidates = candidates(&cp.cluster, types);
    let (mut trials, mut shrink, mut all) =
        (trials.shared(candidates.len()).until_failure(), Shrink::default(), Vec::new());
    for (mut removal, is_control_plane) in candidates {
        if is_control_plane {
            shrink.kept.push((removal.node, Stay::ControlPlane));
            continue;
        }
        let outcome = trials.ask(cp, &mut |cp| clear(cp, std::slice::from_ref(&removal.node), &[]));
        let mut moves = moves(cp, &outcome, outcome.is_refused);
        let preempts = moves.iter().any(|moved| !moved.pod.victims.is_empty());
        if preempts || outcome.verdict() != Verdict::Fits {
            cp.rollback(outcome.mark);
            let doubt = Note::list(outcome.notes)
                .into_iter()
                .find(|note| note.kind == NoteKind::Doubt && !outcome.is_refused);
            let stuck = || {
                Some(Stay::Pod(Box::new(
                    moves.into_iter().find(|moved| moved.pod.outcome.is_err())?,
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
        if removal.price.is_none() && !types.is_empty() {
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

/// The emptiest first, then the dearest; each with whether it is part of the control plane.
fn candidates(cluster: &Cluster, types: &[NodeType]) -> Vec<(Removal, bool)> {
    let prices: HashMap<&Text, f64> = types
        .iter()
        .map(|node_type| {
            (node_type.node.instance_type().unwrap_or(&node_type.node.name), node_type.price)
        })
        .collect();
    let price = |node: &Node| prices.get(node.instance_type()?).copied();
    let mut loads: Vec<_> = cluster.nodes().map(|load| (fullness(load), load.node)).collect();
    loads.stable_sort_by(|(a_share, a), (b_share, b)| {
        let dearer = price(b).unwrap_or(0.0).total_cmp(&price(a).unwrap_or(0.0));
        a_share.total_cmp(b_share).then(dearer).then(a.name.cmp(&b.name))
    });
    let candidate = |(_, node): (f64, &Node)| {
        let removal = Removal {
            node: node.name.clone(),
            zone: node.zone().map(|(_, zone)| zone.clone()),
            instance_type: node.instance_type().cloned(),
            allocatable: node.allocatable.clone(),
            price: price(node),
            moved: 0,
        };
        (removal, node.is_control_plane())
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
