//! StatefulSets: pods with fixed names, each with its own claims.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{Feature, PodSpec, PodVolume, StableSort, Workload};

use super::pods;
use super::strategy::Pace;
use crate::api_server;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;
use crate::record::Revision::{Current, Outdated, Surplus};
use crate::record::{ControllerId, End, PodId, PodRecord, State};

/// Of one ordinal, a pod that is leaving comes before the one that waits for its name.
const NOT_READY: [State; 5] =
    [State::Terminating, State::Unready, State::Pending, State::Rejected, State::Planned];

fn object(cp: &ControlPlane, id: ControllerId) -> Arc<Workload> {
    cp.controller(id).object.clone().expect("it has been applied")
}

pub(super) fn begin(cp: &mut ControlPlane, id: ControllerId) {
    let (first, replicas) = (object(cp, id).first_ordinal as usize, cp.controller(id).replicas);
    let mut filled = HashSet::new();
    for (ordinal, pod) in Vec::from_iter(
        cp.members(id).among(&State::LIVE).chain(cp.members(id).among(&[State::Terminating])),
    ) {
        match (ordinal as usize).checked_sub(first).filter(|place| *place < replicas) {
            Some(place) => filled.extend(cp.pod(pod).state.is_live().then_some(place)),
            None => cp.edit(pod, |record| record.revision = Surplus),
        }
    }
    for place in (0..replicas).filter(|place| !filled.contains(place)) {
        add(cp, id, place..place + 1);
    }
}

/// `places` count from the first ordinal.
pub(super) fn add(cp: &mut ControlPlane, id: ControllerId, places: Range<usize>) {
    let set = object(cp, id);
    for place in places {
        let record = make(cp, id, set.first_ordinal.saturating_add(place as u32));
        if let Some(namesake) = cp.find(&set.namespace, &record.pod.name) {
            let PodRecord { pod, state, controller, .. } = cp.pod(namesake);
            let is_orphan = pod.shape.owner.is_none()
                && set.selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels));
            // The controller adopts an orphan, and outlasts another's pod that is leaving.
            if is_orphan || *state == State::Terminating && *controller != Some(id) {
                api_server::remove(cp, namesake);
            }
        }
        cp.add_pod(record);
    }
}

/// Of the template that was applied.
pub(super) fn make(cp: &ControlPlane, id: ControllerId, ordinal: u32) -> PodRecord {
    let set = object(cp, id);
    let name = smol_str::format_smolstr!("{}-{ordinal}", set.name);
    let mut record = PodRecord { ordinal, ..pods::from_goal(cp, id, name.clone()) };
    let shape = Arc::make_mut(&mut record.pod.shape);
    shape.labels.set("apps.kubernetes.io/pod-index", ordinal.to_string());
    add_claims(&mut shape.spec, &set, &name);
    shape.labels.set("statefulset.kubernetes.io/pod-name", name);
    record
}

pub(super) fn add_claims(spec: &mut PodSpec, set: &Workload, pod: &str) {
    let claims =
        set.claim_templates.iter().map(|(volume, _)| smol_str::format_smolstr!("{volume}-{pod}"));
    spec.volumes.extend(claims.map(PodVolume::Pvc));
}

/// The pod of the lowest ordinal that is not ready, for which an ordered set waits.
pub(crate) fn first_not_ready(cp: &ControlPlane, id: ControllerId) -> Option<PodId> {
    let firsts = NOT_READY
        .into_iter()
        .flat_map(|state| [Current, Outdated].map(|it| cp.members(id).of(it, state).next()));
    firsts.flatten().min_by_key(|(ordinal, _)| *ordinal).map(|(_, pod)| pod)
}

/// Missing pods are made and surplus ones deleted; only then are the others replaced.
pub(super) fn reconcile(cp: &mut ControlPlane, id: ControllerId) {
    let (set, pace) = (cp.controller(id).object.clone(), cp.controller(id).pace());
    if pace == Some(Pace::Recreate) {
        for pod in Vec::from_iter(cp.members(id).live_of(Outdated)) {
            update(cp, id, pod);
        }
        for pod in Vec::from_iter(cp.members(id).live_of(Surplus)) {
            api_server::delete(cp, pod, End::Deleted);
        }
        let leaving = pods::in_states(cp, id, &[State::Terminating]);
        if leaving.iter().any(|&pod| cp.pod(pod).revision != Current) {
            return cp.work.for_kubelets.extend(leaving);
        }
    }
    let waits = first_not_ready(cp, id);
    let is_parallel = match &set {
        Some(set) => set.parallel,
        None => {
            let is_held_up =
                waits.is_some_and(|id| cp.pod(id).state == State::Unready && cp.pod(id).is_stored);
            is_held_up
                && cp.members(id).count(Current, State::Planned) > 0
                && cp.hopes(Unknown::AbsentStrategy, &cp.controller(id).id.clone())
        }
    };
    let due = if is_parallel {
        pods::in_states(cp, id, &[State::Planned])
    } else {
        Vec::from_iter(waits)
    };
    for pod in due {
        let PodRecord { pod: wanted, state, .. } = cp.pod(pod);
        let leaving = cp
            .find(wanted.namespace(), &wanted.name)
            .filter(|&it| cp.pod(it).state == State::Terminating);
        match leaving {
            Some(leaving) => cp.work.for_kubelets.push(leaving),
            None if *state == State::Planned => api_server::create(cp, pod),
            None => {}
        }
    }
    let Some((set, pace)) = set.zip(pace).filter(|_| is_parallel || waits.is_none()) else {
        return;
    };
    let members = cp.members(id);
    let mut surplus = Vec::from_iter(members.live_of(Surplus));
    if !is_parallel && (!surplus.is_empty() || members.count(Surplus, State::Terminating) > 0) {
        // The last goes first; one that is not ready, only if none before it is unready too.
        surplus.stable_sort_by_key(|&it| cp.pod(it).ordinal);
        let leaving = Vec::from_iter(members.of(Surplus, State::Terminating).map(|(_, pod)| pod));
        let is_ready = |pod: &PodId| cp.pod(*pod).state == State::Ready;
        let next = surplus
            .pop()
            .filter(|last| leaving.is_empty() && (is_ready(last) || surplus.iter().all(is_ready)));
        cp.work.for_kubelets.extend(leaving);
        return next.into_iter().for_each(|pod| api_server::delete(cp, pod, End::Deleted));
    }
    surplus.into_iter().for_each(|pod| api_server::delete(cp, pod, End::Deleted));
    if let Pace::Ordinals { partition, unavailable } = pace {
        roll(cp, id, set.first_ordinal.saturating_add(partition), unavailable);
    }
}

/// Replaces the pods from the last down to the ordinal `lowest`, as many as may be unavailable.
fn roll(cp: &mut ControlPlane, id: ControllerId, lowest: u32, unavailable: Option<usize>) {
    let last = |cp: &ControlPlane, revision, states: &[State]| {
        let lasts =
            states.iter().filter_map(|&state| cp.members(id).of(revision, state).next_back());
        lasts.max().filter(|(ordinal, _)| *ordinal >= lowest)
    };
    if unavailable.is_some() && cp.cluster.release().has(Feature::StatefulSetUnreadyFirst) {
        while let Some((_, pod)) = last(cp, Outdated, &NOT_READY[1..]) {
            update(cp, id, pod);
        }
    }
    let ready =
        cp.members(id).count(Current, State::Ready) + cp.members(id).count(Outdated, State::Ready);
    let allowed = match unavailable {
        Some(most) => (most + ready).saturating_sub(cp.controller(id).replicas),
        None => usize::from(
            last(cp, Current, &NOT_READY).map(|it| it.0)
                < last(cp, Outdated, &State::LIVE).map(|it| it.0),
        ),
    };
    for _ in 0..allowed {
        let Some((_, pod)) = last(cp, Outdated, &State::LIVE) else { break };
        update(cp, id, pod);
    }
}

fn update(cp: &mut ControlPlane, id: ControllerId, old: PodId) {
    api_server::delete(cp, old, End::Deleted);
    pods::succeed(cp, old, make(cp, id, cp.pod(old).ordinal));
}
