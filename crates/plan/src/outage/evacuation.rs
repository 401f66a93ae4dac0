//! Clears nodes of their pods, at a cost in proportion to those pods.

use kubefit_model::{StableSort, Text};
use kubefit_simulate::controllers::disruption;
use kubefit_simulate::{Cause, ControlPlane, End, Failing, Outcome, PodId, mark_known, run};

use super::selection::Domain;
use crate::answer::{Fate, Move};
use crate::listing::Listing;

/// Drains and fails the nodes, and runs the control plane until it settles. `case` names the question.
pub(crate) fn clear(
    cp: &mut ControlPlane,
    case: &str,
    drained: &[Text],
    failed: &Domain,
) -> Vec<Failing> {
    let failing = evacuate(cp, drained, failed);
    mark_known(cp, case, failing)
}

pub(super) fn evacuate(cp: &mut ControlPlane, drained: &[Text], failed: &Domain) -> Vec<Failing> {
    drained.iter().for_each(|node| disruption::drain(cp, node));
    disruption::fail(cp, &failed.nodes, &failed.labels);
    let mut failing = run(cp);
    // A pod that is lost to make room counts as much as one that is lost with its node.
    for id in
        cp.touched().into_iter().filter(|&it| matches!(cp.pod(it).end, Some(End::Preempted(..))))
    {
        let Some(cause) = cp.pod(id).cause.clone() else { continue };
        failing.push(Failing::new(cp, id, cause));
    }
    failing.stable_sort_by_key(|it| it.id);
    failing
}

/// By workload and name.
pub(crate) fn moves(cp: &ControlPlane, outcome: &Outcome, is_refused: bool) -> Vec<Move> {
    let mut listing = Listing::new(cp, &outcome.failing, is_refused);
    let leavers = listing.touched.iter().copied().filter(|&it| {
        !cp.is_new(it) && cp.pod(it).end.as_ref().is_some_and(|end| *end != End::Deleted)
    });
    let mut moves = Vec::new();
    for id in Vec::<PodId>::from_iter(leavers) {
        let held = listing
            .failure(id)
            .filter(|cause| matches!(***cause, Cause::Pdbs(..) | Cause::NeverEnds(..)));
        let last = if held.is_some() { id } else { cp.latest(id) };
        let mut pod = listing.pod(last);
        let fate = match (&pod.outcome, cp.pod(last).state.is_live()) {
            _ if held.is_some() => Fate::Blocked,
            (Ok(_), true) => Fate::Moved,
            (Err(_), true) => Fate::Stuck,
            (Err(_), false) => Fate::Lost,
            // It was leaving anyway.
            (Ok(_), false) => continue,
        };
        pod.name = cp.name_of(id).clone();
        pod.victims.iter_mut().for_each(|victim| {
            victim.replacement.iter_mut().for_each(|next| next.name = victim.name.clone())
        });
        let pdbs = if let Some(Cause::Pdbs(names, _)) = held.map(|cause| &**cause) {
            names.clone()
        } else {
            Vec::new()
        };
        moves.push(Move {
            workload: cp.workload_of(id),
            pod,
            from: cp.pod(id).pod.node.clone().unwrap_or_default(),
            fate,
            pdbs,
        });
    }
    join_repeated(&mut moves);
    moves
}

/// Sorts the moves. A pod that moves again keeps its first node and its last fate.
pub(super) fn join_repeated(moves: &mut Vec<Move>) {
    moves.stable_sort_by(|a, b| (&a.workload, &a.pod.name).cmp(&(&b.workload, &b.pod.name)));
    moves.dedup_by(|later, first| {
        let is_same = (&later.workload, &later.pod.name) == (&first.workload, &first.pod.name);
        if is_same {
            (first.fate, first.pod.outcome) = (later.fate, later.pod.outcome.clone());
            first.pod.victims.append(&mut later.pod.victims);
        }
        is_same
    });
}
