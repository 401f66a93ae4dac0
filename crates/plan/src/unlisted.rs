//! Kinds that the user was not allowed to list, and the answers that they could change.

use std::sync::Arc;

use kubefit_model::{Kind, Pod, PodVolume};
use kubefit_place::may_need_alignment;

use crate::NoteKind::{Doubt, NotChecked};
use crate::batch::{Batch, Candidate};
use crate::claims::claims_of;
use crate::notes::Notes;
use crate::preemption::{TOP_USER_PRIORITY, could_run};
use crate::queue::Tried;
use crate::world::World;

/// Notes each kind, as a doubt if it matters to one of the pods that the answer is about.
pub(crate) fn note<'a>(
    world: &World,
    pods: impl Iterator<Item = (&'a Candidate, &'a Tried)> + Clone,
    notes: &mut Notes,
) {
    crate::unreadable::note(world, pods.clone(), notes);
    for kind in &world.unlisted {
        let matters = |(candidate, tried)| matters(world, kind, candidate, tried);
        let (note, cause) =
            match matches!(kind, Kind::Pod | Kind::Node) || pods.clone().any(matters) {
                true => (Doubt, "The cluster was read without the right to list these kinds"),
                false => (NotChecked, "These kinds could not be listed, and count as empty"),
            };
        notes.about(note, cause, kind.name());
    }
}

/// A class or a namespace that a pod names and the input lacks is a doubt in any case.
pub(crate) fn matters(world: &World, kind: &Kind, candidate: &Candidate, tried: &Tried) -> bool {
    let pod = &candidate.pod;
    let in_doubt = tried.outcome.as_ref().is_err_and(|obstacle| !obstacle.sure);

    match kind {
        Kind::LimitRange | Kind::Quota => !candidate.exists,
        Kind::PriorityClass => takes_default_priority(candidate) && (in_doubt || tried.preempted),
        Kind::RuntimeClass => !candidate.exists && pod.spec().runtime_class.is_some(),
        Kind::Budget => tried.preempted,
        Kind::NodeTopology => tried.outcome.is_ok() && may_need_alignment(pod.spec()),
        _ => matters_to_volumes(world, kind, pod),
    }
}

fn matters_to_volumes(world: &World, kind: &Kind, pod: &Pod) -> bool {
    let volumes = &pod.spec().volumes;
    match kind {
        Kind::Claim | Kind::Volume => volumes.iter().any(|it| it.claim_name(&pod.name).is_some()),
        Kind::CsiNode | Kind::Attachment => !volumes.is_empty(),
        Kind::StorageClass | Kind::CsiDriver | Kind::StorageCapacity => {
            let is_ephemeral = |it: &PodVolume| matches!(it, PodVolume::Ephemeral { .. });
            volumes.iter().any(is_ephemeral)
                || claims_of(&world.cluster, pod).any(|claim| !claim.bind_completed)
        }
        _ => false,
    }
}

fn takes_default_priority(candidate: &Candidate) -> bool {
    !candidate.exists && candidate.pod.spec().priority_class.is_none()
}

/// A refusal stays sure only if the pod is also refused with all that is unknown in its favour.
pub(crate) fn doubt_refusals(world: &mut World, batch: &Batch, tries: &mut [Tried]) {
    crate::unreadable::doubt_refusals(world, batch, tries);
    if world.unlisted.is_empty() {
        return;
    }
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        if tried.outcome.as_ref().is_err_and(|it| it.sure)
            && (world.is_blind()
                || favoured(world, candidate).is_some_and(|pod| could_run(world, &pod)))
        {
            tried.unsure();
        }
    }
}

fn favoured(world: &World, candidate: &Candidate) -> Option<Pod> {
    let mut pod = candidate.pod.clone();
    let volumes = world.unlisted.iter().any(|kind| matters_to_volumes(world, kind, &pod));
    let priority =
        world.unlisted.contains(&Kind::PriorityClass) && takes_default_priority(candidate);
    if candidate.is_forbidden() || !(volumes || priority) {
        return None;
    }
    let spec = &mut Arc::make_mut(&mut pod.shape).spec;
    if volumes {
        spec.volumes.clear();
    }
    if priority {
        spec.priority = Some(TOP_USER_PRIORITY);
    }
    Some(pod)
}
