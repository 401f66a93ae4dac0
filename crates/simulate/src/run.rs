//! The one loop: controllers, the scheduler and the kubelets, until nothing changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{CollectSorted, StableSort, Text, WorkloadKind};

use crate::cause::{Blocked, Cause};
use crate::control_plane::{ControlPlane, Outlook};
use crate::controllers::{self, disruption, node_pool};
use crate::owners::WorkloadId;
use crate::record::{ApplyResult, ControllerId, End, PodId, Revision, State};
use crate::{api_server, kubelet, scheduler};

/// A pod that does not run, does not leave, or holds up a rollout.
#[derive(Clone, Debug)]
pub struct Failing {
    pub id: PodId,
    pub cause: Arc<Cause>,
    /// Kept here with the name, since a rollback removes the record that `id` points to.
    pub workload: WorkloadId,
    pub name: Text,
    /// It fails without the change too.
    pub is_known: bool,
}

impl Failing {
    pub fn new(cp: &ControlPlane, id: PodId, cause: Arc<Cause>) -> Self {
        Self {
            id,
            cause,
            workload: cp.workload_of(id),
            name: cp.name_of(id).clone(),
            is_known: false,
        }
    }
}

/// Returns what has gone wrong since the innermost mark, by pod.
pub fn run(cp: &mut ControlPlane) -> Vec<Failing> {
    loop {
        while step(cp) {}
        let failing = failures(cp);
        let mut awaited = BTreeSet::new();
        for record in failing
            .iter()
            .map(|it| cp.pod(it.id))
            .filter(|record| record.state == State::Planned || record.is_bound())
        {
            let pdbs = record.pdbs.iter().filter(|_| record.end.is_some()).flat_map(|it| it.iter());
            awaited.extend(
                pdbs.flat_map(|&at| cp.pdbs.all[at].owners.keys()).chain(&record.controller),
            );
        }
        let unready = awaited.into_iter().flat_map(|id| cp.members(id).among(&[State::Unready]));
        let unready: Vec<(u32, PodId)> = unready.collect();
        if unready.into_iter().filter(|&(_, id)| kubelet::recover(cp, id)).count() == 0 {
            return failing;
        }
    }
}

/// Marks the pods of the workloads that fare no worse in this `case` than without the change. The
/// plan itself has no name, and in it a new template has no past.
pub fn mark_known(cp: &mut ControlPlane, case: &str, mut failing: Vec<Failing>) -> Vec<Failing> {
    let mut fates: HashMap<WorkloadId, (usize, bool, bool)> = HashMap::new();
    for Failing { id, workload, .. } in
        failing.iter().filter(|_| cp.known.is_learning || cp.known.is_in_use)
    {
        let controller = cp.pod(*id).controller;
        let is_up =
            controller.is_some_and(|id| cp.members(id).among(&[State::Ready]).next().is_some());
        let is_new = controller.map_or(cp.is_new(*id), |id| {
            cp.controller(id).goal.as_ref().is_some_and(|goal| goal.change != ApplyResult::Kept)
        });
        fates.entry(workload.clone()).or_insert((0, is_up, is_new)).0 += 1;
    }
    // Such a budget blocks whichever node its pods are on.
    let is_held = |it: &Failing| matches!(*it.cause, Cause::Pdbs(_, Blocked::NoneAllowed));
    if cp.known.is_learning && cp.trial() == (0, Outlook::Worst) {
        for (id, &(count, is_up, _)) in &fates {
            let worst =
                cp.known.failures.entry((case.into(), id.clone())).or_insert((count, is_up));
            *worst = (worst.0.max(count), worst.1 && is_up);
        }
        cp.known.held.extend(failing.iter().filter(|it| is_held(it)).map(|it| it.workload.clone()));
    }
    for it in failing.iter_mut().filter(|_| cp.known.is_in_use) {
        let (before, (count, is_up, is_new)) =
            (cp.known.failures.get(&(case.into(), it.workload.clone())), fates[&it.workload]);
        it.is_known = before.is_some_and(|&(known, was_up)| count <= known && is_up >= was_up)
            && !(is_new && case.is_empty())
            || is_held(it) && cp.known.held.contains(&it.workload);
    }
    failing
}

fn step(cp: &mut ControlPlane) -> bool {
    let dirty = &mut cp.work.dirty;
    if let Some(controller) =
        if cp.order.reverses_controllers() { dirty.pop_last() } else { dirty.pop_first() }
    {
        controllers::reconcile(cp, controller);
        return true;
    }
    cp.order.has_prompt_kubelets() && kubelet::step(cp)
        || scheduler::step(cp)
        || kubelet::step(cp)
        || cp.work.options.last_turn != Some(cp.work.turn + 1)
            && (retry_quotas(cp) | scheduler::wake(cp) || disruption::evict_allowed(cp))
        || node_pool::step(cp)
}

fn retry_quotas(cp: &mut ControlPlane) -> bool {
    if !std::mem::take(&mut cp.work.has_freed_quota) {
        return false;
    }
    for id in std::mem::take(&mut cp.work.over_quota) {
        if cp.pod(id).state == State::Rejected {
            api_server::create(cp, id);
        }
    }
    true
}

fn failures(cp: &ControlPlane) -> Vec<Failing> {
    let mut waits: HashMap<ControllerId, Option<Arc<Cause>>> = HashMap::new();
    let mut found = Vec::new();
    for id in cp.touched() {
        let record = cp.pod(id);
        let cause = match (record.state, &record.end) {
            (State::Planned, _) => {
                let leaving = record.predecessor.and_then(|id| never_ends(cp, id));
                leaving.or_else(|| {
                    waits
                        .entry(record.controller?)
                        .or_insert_with_key(|id| awaited(cp, *id))
                        .clone()
                })
            }
            (State::Unready | State::Ready, Some(End::Drained)) => disruption::refusal(cp, id),
            (State::Rejected | State::Pending | State::Unready, _) => record.cause.clone(),
            (State::Terminating, Some(End::Drained)) => {
                record.cause.clone().or_else(|| never_ends(cp, id))
            }
            (State::Terminating | State::Gone, Some(End::Drained | End::Evicted)) => {
                record.cause.clone()
            }
            _ => None,
        };
        let is_excused =
            record.state == State::Unready && matches!(cause.as_deref(), Some(Cause::Unknown(..)));
        found.extend(cause.filter(|_| !is_excused).map(|cause| (id, cause)));
    }
    let troubled: BTreeSet<_> =
        found.iter().filter_map(|(id, _)| cp.pod(*id).controller).collect_sorted();
    found.extend(
        cp.work.rolling.iter().filter(|id| !troubled.contains(id)).filter_map(|&it| stall(cp, it)),
    );
    found.stable_sort_by_key(|(id, _)| *id);
    found.into_iter().map(|(id, cause)| Failing::new(cp, id, cause)).collect()
}

fn never_ends(cp: &ControlPlane, id: PodId) -> Option<Arc<Cause>> {
    let node =
        kubelet::unreachable_node(cp, id).filter(|_| cp.pod(id).state == State::Terminating)?;
    Some(Arc::new(Cause::NeverEnds(cp.pod(id).pod.name.clone(), node.clone())))
}

/// Why a controller does not create the pods that it has planned.
fn awaited(cp: &ControlPlane, id: ControllerId) -> Option<Arc<Cause>> {
    let leaving =
        cp.members(id).among(&[State::Terminating]).find_map(|(_, it)| never_ends(cp, it));
    let first = controllers::first_not_ready(cp, id)?;
    let waits = || Arc::new(Cause::WaitsFor(cp.pod(first).pod.name.clone()));
    Some(
        leaving
            .filter(|_| matches!(cp.pod(first).state, State::Terminating | State::Planned))
            .unwrap_or_else(waits),
    )
}

/// The pod that a rollout waits for, if it has old pods left to replace.
fn stall(cp: &ControlPlane, id: ControllerId) -> Option<(PodId, Arc<Cause>)> {
    let (controller, members) = (cp.controller(id), cp.members(id));
    let (pace, object) = controller.pace().zip(controller.object.as_ref())?;
    let is_due = |pod: PodId| match controller.kind {
        Some(WorkloadKind::StatefulSet) if !object.rollout.on_delete => {
            cp.pod(pod).ordinal >= object.first_ordinal.saturating_add(object.rollout.partition)
        }
        _ => !pace.is_held(),
    };
    let is_short = controller.kind != Some(WorkloadKind::DaemonSet)
        && members.count_live() < controller.replicas;
    if !is_short
        && members.live(Revision::Surplus) == 0
        && !members.live_of(Revision::Outdated).any(is_due)
    {
        return None;
    }
    let leaving =
        members.among(&[State::Terminating]).find_map(|(_, it)| Some((it, never_ends(cp, it)?)));
    leaving.or_else(|| {
        let (_, pod) = members.among(&[State::Rejected, State::Pending, State::Unready]).next()?;
        let dead = kubelet::unreachable_node(cp, pod).map(|node| Cause::Unreachable(node.clone()));
        Some((
            pod,
            cp.pod(pod).cause.clone().unwrap_or_else(|| Arc::new(dead.unwrap_or(Cause::Unready))),
        ))
    })
}
