//! The order in which a ReplicaSet deletes its pods: those without a node, those that are not
//! ready, then those that share a node with the most pods of the workload. The rest is decided by
//! rounded ages and random UIDs, which is luck.

use std::cmp::Reverse;

use hashbrown::HashMap;
use kubefit_model::{CPU, MEMORY, Size, StableSort, Text};

use crate::api_server;
use crate::control_plane::ControlPlane;
use crate::record::{ControllerId, End, PodId, Revision, State};

/// A larger workload's pods are ranked once, and not at each step.
const RANKED_ANEW: usize = 128;

/// Deletes up to `count` pods of the revision that are not ready, and returns how many.
pub(super) fn delete_unready(
    cp: &mut ControlPlane,
    id: ControllerId,
    revision: Revision,
    count: usize,
) -> usize {
    let states = [State::Planned, State::Rejected, State::Pending, State::Unready].into_iter();
    let pods = Vec::from_iter(
        states.flat_map(|state| cp.members(id).of(revision, state).rev()).take(count),
    );
    pods.iter().for_each(|&(_, pod)| api_server::delete(cp, pod, End::Deleted));
    pods.len()
}

pub(super) fn delete_ready(
    cp: &mut ControlPlane,
    id: ControllerId,
    revision: Revision,
    count: usize,
) {
    let is_large = cp.members(id).count_live() > RANKED_ANEW;
    let mut ranked = cp.work.departures.remove(&id).unwrap_or_default();
    for _ in 0..count.min(cp.members(id).count(revision, State::Ready)) {
        while ranked
            .pop_if(|id| (cp.pod(*id).state, cp.pod(*id).revision) != (State::Ready, revision))
            .is_some()
        {}
        if ranked.is_empty() {
            // Pods that go in one step are ranked once; but timing decides how large the steps are.
            ranked = rank(cp, id, revision, is_large || cp.order.trial % 2 == 1);
        }
        ranked.pop().into_iter().for_each(|pod| api_server::delete(cp, pod, End::Deleted));
    }
    if is_large {
        cp.work.departures.insert(id, ranked);
    }
}

pub(super) fn delete(cp: &mut ControlPlane, id: ControllerId, revision: Revision, count: usize) {
    let left = count - delete_unready(cp, id, revision, count);
    delete_ready(cp, id, revision, left);
}

/// The first to go is last.
fn rank(cp: &ControlPlane, id: ControllerId, revision: Revision, goes_singly: bool) -> Vec<PodId> {
    let mut crowds: HashMap<&Option<Text>, usize> = HashMap::new();
    for (_, pod) in cp.members(id).among(&[State::Unready, State::Ready]) {
        *crowds.entry(&cp.pod(pod).pod.node).or_default() += 1;
    }
    let room = |node: &Option<Text>| {
        let load = cp.cluster.node(node.as_ref()?).filter(|load| !load.node.cordoned)?;
        let free = [CPU, MEMORY]
            .map(|name| (name, load.node.allocatable.amount(name) - load.requested(name)));
        Some(Size::of(&free.into_iter().collect()))
    };
    let mut pods: Vec<PodId> =
        cp.members(id).of(revision, State::Ready).rev().map(|(_, pod)| pod).collect();
    pods.sort_by_cached_key(|&it| {
        cp.order.departure_rank(&cp.pod(it).pod, room(&cp.pod(it).pod.node).unwrap_or_default())
    });
    let mut ranked = Vec::from_iter(pods.into_iter().map(|pod| {
        let crowd = crowds.entry(&cp.pod(pod).pod.node).or_default();
        let rank = Reverse(*crowd);
        *crowd -= usize::from(goes_singly);
        (rank, pod)
    }));
    ranked.stable_sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().rev().map(|(_, pod)| pod).collect()
}
