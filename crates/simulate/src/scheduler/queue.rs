//! The order in which pods reach the scheduler, and when a refused one is tried again.

use std::cmp::Reverse;
use std::sync::Arc;

use kubefit_model::{Pod, Text};
use kubefit_place::Changes;

use super::gangs;
use crate::cause::Cause;
use crate::control_plane::{ControlPlane, NEIGHBOUR_CHANGES, Ticket};
use crate::record::{End, PodId, PodRecord, Revision, State};

/// Lets the pods that are pending in `-c` take part in the next run.
pub fn admit_pending(cp: &mut ControlPlane) {
    let pending = Vec::from_iter(
        cp.pods().filter(|(_, it)| it.is_stored && it.state == State::Pending).map(|(id, _)| id),
    );
    cp.work.arrived.extend(pending);
}

pub(super) fn planned<'a>(cp: &'a ControlPlane, pod: &Pod) -> Option<&'a (usize, Text)> {
    Some(&cp.planned).filter(|it| !it.is_empty())?.get(&(pod.namespace().clone(), pod.name.clone()))
}

pub(super) fn next(cp: &mut ControlPlane) -> Option<PodId> {
    let arrived = std::mem::take(&mut cp.work.arrived);
    arrived.iter().for_each(|&id| gangs::arrive(cp, id));
    let is_singly = !cp.planned.is_empty() || cp.order.ranks_each_pod();
    let is_alike = |a: &PodRecord, b: &PodRecord| {
        !is_singly
            && Arc::ptr_eq(&a.pod.shape, &b.pod.shape)
            && a.controller.is_some()
            && (a.controller, a.is_stored, a.predecessor)
                == (b.controller, b.is_stored, b.predecessor)
    };
    let batches = arrived.chunk_by(|a, b| is_alike(cp.pod(*a), cp.pod(*b)));
    for (ticket, pods) in Vec::from_iter(batches.map(|pods| (ticket(cp, pods[0]), pods))) {
        cp.work.queue.entry(ticket).or_default().extend(pods);
    }
    while cp.work.options.last_turn != Some(cp.work.turn + 1) {
        let id = cp.work.ahead.pop_front().or_else(|| {
            let mut first = cp.work.queue.first_entry()?;
            let id = first.get_mut().pop_front();
            if first.get().is_empty() {
                first.remove();
            }
            id
        })?;
        if cp.pod(id).state == State::Pending && !gangs::decide(cp, id) {
            cp.work.turn += 1;
            return Some(id);
        }
    }
    None
}

fn ticket(cp: &ControlPlane, id: PodId) -> Ticket {
    let PodRecord { pod, is_stored, predecessor, revision, .. } = cp.pod(id);
    let workload = cp.workload_of(id);
    let is_late = cp.order.trial == 0
        && predecessor.is_some_and(|id| matches!(cp.pod(id).end, Some(End::Preempted(..))));
    // A packing leaves room for the daemons of its nodes.
    let unplanned = if pod.is_daemon() && !cp.planned.is_empty() { 0 } else { usize::MAX };
    Ticket {
        planned_turn: planned(cp, pod).map_or(unplanned, |it| it.0),
        needs_scheduler: pod.node.is_none(),
        priority: Reverse(pod.priority()),
        is_new: !is_stored && *revision == Revision::Current,
        rank: if is_late { u64::MAX } else { cp.order.rank(pod, &workload) },
        name: workload.name,
        namespace: workload.namespace,
    }
}

/// Queues the refused pods that what has changed could help, and returns whether there are any.
pub(crate) fn wake(cp: &mut ControlPlane) -> bool {
    let (changes, near) =
        (std::mem::take(&mut cp.work.changes), std::mem::take(&mut cp.work.neighbours));
    if changes.is_empty() {
        return false;
    }
    for id in std::mem::take(&mut cp.work.unschedulable) {
        let queueing_hint = match cp.pod(id).cause.as_deref() {
            _ if cp.pod(id).state != State::Pending => continue,
            Some(Cause::Unschedulable(_, queueing_hint, _)) => *queueing_hint,
            Some(Cause::NamedNode(_, refusal)) => refusal.queueing_hint(),
            _ => Changes::empty(),
        };
        let (pod, relevant) = (&cp.pod(id).pod, queueing_hint & changes);
        let is_by_selectors = NEIGHBOUR_CHANGES.contains(relevant) && !queueing_hint.is_all();
        if !relevant.is_empty()
            && (!is_by_selectors || near.may_help(&pod.shape, &cp.facts.profile(pod)))
        {
            &mut cp.work.arrived
        } else {
            &mut cp.work.unschedulable
        }
        .push(id);
    }
    !cp.work.arrived.is_empty()
}
