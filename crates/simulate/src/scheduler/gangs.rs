//! When a member's turn comes, its whole gang is decided, and those that get nodes go next.

use std::sync::Arc;

use kubefit_model::Key;
use kubefit_place::{GangDecision, GangPlacement, Member};

use super::{evict, gaps, stand_in};
use crate::{Cause, ControlPlane, PodId, State};

/// Call for each pod that joins the queue.
pub(super) fn arrive(cp: &mut ControlPlane, id: PodId) {
    if let Some(key) = cp.pod(id).pod.shape.group() {
        let gang = cp.work.gangs.entry(key).or_default();
        gang.members.insert(id);
        gang.refusal = None;
    }
}

/// The gang that the pod is to be placed with, if it has one that is known.
fn gang_of(cp: &ControlPlane, id: PodId) -> Option<Key> {
    let key = cp.cluster.gang_of(&cp.pod(id).pod).filter(|_| !cp.work.options.skips_nodes)?;
    cp.cluster.pod_group(&key).map(|_| key)
}

pub(super) fn refusal(cp: &ControlPlane, id: PodId) -> Option<Arc<Cause>> {
    cp.work.gangs.get(&gang_of(cp, id)?)?.refusal.clone()
}

/// Returns whether members were given nodes, and now go ahead of this pod.
pub(super) fn decide(cp: &mut ControlPlane, id: PodId) -> bool {
    let is_open = |_: &Key| !cp.work.gang_nodes.contains_key(&id) && refusal(cp, id).is_none();
    let Some(key) = gang_of(cp, id).filter(is_open) else { return false };
    let members = cp.work.gangs.get(&key).into_iter().flat_map(|gang| &gang.members).copied();
    let ids = Vec::from_iter(
        members.filter(|&it| cp.pod(it).state == State::Pending && cp.pod(it).pod.node.is_none()),
    );
    let pods = Vec::from_iter(ids.iter().map(|&id| {
        let pod = &cp.pod(id).pod;
        (
            if gaps(cp, id).is_empty() { pod.clone() } else { stand_in(cp, pod) },
            cp.facts.profile(pod),
        )
    }));
    let members =
        Vec::from_iter(pods.iter().map(|(pod, profile)| Member { pod, profile, nodes: None }));
    cp.publish_budgets();
    let GangDecision { placed, refusal } =
        cp.cluster.place_gang(&key, &members, !cp.work.options.forbids_preemption);
    cp.work.gangs.entry(key).or_default().refusal = refusal.map(|refusal| {
        let queueing_hint = refusal.queueing_hint();
        Arc::new(Cause::Unschedulable(refusal, queueing_hint, Arc::default()))
    });
    (cp.effort, cp.work.is_contested) = (cp.effort + ids.len(), true);
    for GangPlacement { member, placement, preemption } in placed {
        cp.work.ahead.push_back(ids[member]);
        cp.work.gang_nodes.insert(ids[member], placement.node);
        if let Some(it) = preemption {
            it.displaced.iter().for_each(|key| _ = cp.cluster.remove(key));
            evict(cp, ids[member], it.victims.into_iter().zip(it.violated_budgets).collect());
        }
    }
    if cp.work.ahead.is_empty() {
        return false;
    }
    let own = (!cp.work.ahead.contains(&id)).then_some(id);
    cp.work.ahead.extend(own);
    true
}
