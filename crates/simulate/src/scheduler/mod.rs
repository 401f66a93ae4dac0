//! The scheduler: it takes pods from its queue, and asks the engine for a node.

mod devices;
mod gangs;
mod gaps;
mod preemption;
mod queue;
mod unknowns;
mod zones;

use std::sync::Arc;

use kubefit_model::{Pod, PodVolume, ResourceClaim, Text};
use kubefit_place::{Changes, NoPreemption, Placement, VolumeChoice};

pub use self::gaps::{gaps, stand_in};
pub(crate) use self::preemption::could_run;
pub use self::preemption::{nominated_node, why_not_preempt};
pub use self::queue::admit_pending;
pub(crate) use self::queue::wake;
pub(crate) use self::unknowns::needs_namespace_labels;
pub use self::unknowns::recorded_refusal;
pub use self::zones::assume;
use crate::api_server;
use crate::cause::Cause;
use crate::control_plane::{ControlPlane, Outlook};
use crate::controllers::{lose, only_node};
use crate::notes::{Remark, Unknown};
use crate::record::{End, PodId, State};

/// A pass over so many nodes costs as much as placing a pod. Preemption looks at each by itself.
const NODES_A_UNIT: usize = 500;
const NODES_A_UNIT_OF_PREEMPTION: usize = 10;

/// Tries one pod, and returns whether there was one.
pub(crate) fn step(cp: &mut ControlPlane) -> bool {
    let Some(id) = queue::next(cp) else { return false };
    cp.effort += 1 + cp.cluster.node_count() / NODES_A_UNIT;
    let turn = cp.work.turn;
    match try_pod(cp, id) {
        Ok((node, cause)) => {
            let state = if node.is_some() { State::Unready } else { State::Ready };
            cp.work.for_kubelets.extend(node.as_ref().map(|_| id));
            cp.edit(id, |record| {
                (record.state, record.pod.node, record.cause, record.turn) =
                    (state, node, cause, turn)
            });
        }
        Err(cause) => {
            cp.work.unschedulable.push(id);
            cp.edit(id, |record| (record.cause, record.turn) = (Some(cause), turn));
        }
    }
    true
}

/// Its node, and the unknown to whose best case it owes that. With such a one it may have no node.
type Placed = (Option<Text>, Option<Arc<Cause>>);

fn try_pod(cp: &mut ControlPlane, id: PodId) -> Result<Placed, Arc<Cause>> {
    let (mut pod, mut excuse) = (cp.pod(id).pod.clone(), None);
    let gaps = gaps(cp, id);
    for gap in &gaps {
        let subject = cp.subject(id);
        if cp.is_accepted(gap, &subject) & cp.hopes(gap.clone(), &subject) || excuse.is_some() {
            continue;
        }
        let is_told = matches!(
            gap,
            Unknown::Gates(_)
                | Unknown::Missing(
                    "PersistentVolumeClaim" | "PersistentVolume" | "StorageClass",
                    _
                )
        );
        let refusal =
            is_told.then(|| cp.cluster.choose(&pod, &cp.facts.profile(&pod)).err()).flatten();
        excuse = Some(Arc::new(Cause::Unknown(gap.clone(), refusal)));
    }
    unknowns::review(cp, id);
    if let Some(cause) = excuse.as_ref().filter(|_| cp.outlook == Outlook::Worst) {
        return Err(Arc::clone(cause));
    }
    if cp.work.options.skips_nodes
        || only_node(&pod).is_some_and(|it| cp.cluster.node(it).is_none())
    {
        return Ok((pod.node, excuse));
    }
    if !gaps.is_empty() {
        pod = stand_in(cp, &pod);
    }
    match find_node(cp, id, &pod) {
        Ok(placement) => {
            unknowns::review_placement(cp, id, &placement.node);
            devices::review_placement(cp, id, &placement);
            cp.work.is_contested |=
                placement.volumes.iter().any(|it| !matches!(it, VolumeChoice::Provision { .. }));
            match assume(cp, pod, &placement) {
                Some(true) => cp.notes.about(Remark::VolumeInReach, cp.subject(id)),
                Some(false) => cp.doubt(Unknown::VolumeZone, &cp.subject(id)),
                None => {}
            }
            Ok((Some(placement.node), excuse))
        }
        Err(cause) if unknowns::excuse_refusal(cp, id, &pod, &cause) => Ok((None, Some(cause))),
        Err(cause) => Err(cause),
    }
}

/// The victims are gone on return; the pod is not on its node yet.
fn find_node(cp: &mut ControlPlane, id: PodId, pod: &Pod) -> Result<Placement, Arc<Cause>> {
    let (node, profile) = (cp.work.gang_nodes.remove(&id), cp.facts.profile(pod));
    if let Some(placement) = node.and_then(|node| cp.cluster.try_on(&node, pod, &profile)) {
        cp.work.refused = None;
        return Ok(placement);
    }
    if let Some(cause) = gangs::refusal(cp, id) {
        return Err(cause);
    }
    if let Some(entry) = pod.spec().resource_claims.first().filter(|_| pod.node.is_some()) {
        return Err(Arc::new(Cause::ClaimBypassed(entry.name.clone())));
    }
    let is_nominated =
        cp.pod(id).is_stored && cp.cluster.nomination(pod.namespace(), &pod.name).is_some();
    let is_replica = !is_nominated
        && pod.made_claims.is_none()
        && pod.node.is_none()
        && !pod.spec().volumes.iter().any(|it| matches!(it, PodVolume::Ephemeral { .. }));
    if let Some((_, cause)) =
        cp.work.refused.as_ref().filter(|it| is_replica && Arc::ptr_eq(&it.0, &pod.shape))
    {
        return Err(Arc::clone(cause));
    }
    cp.work.refused = None;
    let planned = queue::planned(cp, pod)
        .cloned()
        .and_then(|(_, node)| cp.cluster.try_on(&node, pod, &profile));
    let refusal = match planned.map_or_else(|| cp.cluster.choose(pod, &profile), Ok) {
        Ok(placement) => {
            return match placement.volumes.first().filter(|_| pod.node.is_some()) {
                Some(choice) => Err(Arc::new(Cause::ClaimBypassed(choice.claim().clone()))),
                None => Ok(placement),
            };
        }
        Err(refusal) => refusal,
    };
    let stranded = Vec::from_iter(cp.cluster.stranded_claims(pod, &refusal).into_iter().cloned());
    if !stranded.is_empty() {
        for claim in stranded {
            let claim = ResourceClaim { allocation: None, reserved_for: Vec::new(), ..claim };
            cp.work.changes |= cp.cluster.replace_claim(claim);
        }
        return find_node(cp, id, pod);
    }
    let reason = match preemption::make_room(cp, pod) {
        Ok((placement, victims)) => {
            cp.effort += cp.cluster.node_count().div_ceil(NODES_A_UNIT_OF_PREEMPTION);
            evict(cp, id, victims);
            return Ok(placement);
        }
        Err(reason) => reason,
    };
    // Preemption cannot help, so no room is held for the pod any more.
    if is_nominated && matches!(reason, Some(NoPreemption::NoCandidate { .. })) {
        cp.work.changes |= cp.cluster.nominate(pod, None);
    }
    let queueing_hint = refusal.queueing_hint()
        | reason.as_ref().map(NoPreemption::queueing_hint).unwrap_or_default();
    let cause = Arc::new(match &pod.node {
        Some(node) => Cause::NamedNode(node.clone(), refusal),
        None => Cause::Unschedulable(refusal, queueing_hint, Arc::default()),
    });
    cp.work.refused = is_replica.then(|| (Arc::clone(&pod.shape), Arc::clone(&cause)));
    Err(cause)
}

fn evict(cp: &mut ControlPlane, preemptor: PodId, victims: Vec<preemption::Victim>) {
    cp.work.is_contested = true;
    cp.work.changes |= Changes::POD_REMOVED;
    cp.notes.about(Remark::PromptPreemption, cp.subject(preemptor));
    unknowns::review_preemption(cp, preemptor);
    for (victim, budget) in victims {
        let Some(id) = cp.find(victim.namespace(), &victim.name) else { continue };
        if victim.terminating {
            api_server::remove(cp, id);
            continue;
        }
        if let (Some(class), None) = (&victim.spec().priority_class, victim.spec().priority) {
            cp.doubt(Unknown::VictimPriority(class.clone()), &cp.subject(id));
        }
        lose(cp, id, End::Preempted(preemptor, budget.map(Box::new)), true);
    }
}
