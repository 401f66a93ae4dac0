//! Objects of the cluster that could not be understood, and the answers that they could change.

use std::collections::BTreeSet;

use kubefit_model::{Effect, Kind, Object, Other, Pod, Taint, Unreadable};

use crate::NoteKind::Doubt;
use crate::batch::{Batch, Candidate};
use crate::notes::Notes;
use crate::queue::Tried;
use crate::world::World;
use crate::{Question, unlisted};

const CAUSE: &str = "These objects cannot be understood, and could change the answer";

/// Those that `-f` does not replace.
pub(crate) fn take(question: &Question, notes: &mut Notes) -> Vec<(Other, Unreadable)> {
    let mut found = Vec::new();
    for object in &question.cluster {
        let Object::Other(other) = object else { continue };
        let Some(it) = other.unreadable.clone().filter(|it| !it.is_finished) else { continue };
        let mut applied = question.apply.iter().map(Object::key);
        if applied.any(|key| key.kind == it.kind && names(other, &key.namespace, &key.name)) {
            continue;
        }
        let is_moved =
            question.asks.outages.moves_pods() && matches!(it.kind, Kind::Pod | Kind::Budget);
        if is_moved || it.kind == Kind::Pod && it.node.is_none() {
            notes.about(Doubt, CAUSE, other.to_string());
        }
        found.push(((**other).clone(), it));
    }
    found
}

/// A node whose room is unknown comes last, so that it is a doubt only if it is needed.
pub(crate) fn avoid_nodes(world: &mut World) {
    let pods = world.unreadable.iter().filter(|(_, it)| it.kind == Kind::Pod);
    for name in pods.filter_map(|(_, it)| it.node.as_ref()).collect::<BTreeSet<_>>() {
        let Some(mut node) = world.cluster.node(name).map(|it| it.node.clone()) else { continue };
        let key = "kubefit/unreadable-pod".into();
        node.taints.push(Taint { key, value: "".into(), effect: Effect::PreferNoSchedule });
        world.cluster.put(node);
    }
}

pub(crate) fn note<'a>(
    world: &World,
    pods: impl Iterator<Item = (&'a Candidate, &'a Tried)> + Clone,
    notes: &mut Notes,
) {
    for (other, it) in &world.unreadable {
        if pods.clone().any(|(candidate, tried)| matters(world, other, it, candidate, tried)) {
            notes.about(Doubt, CAUSE, other.to_string());
        }
    }
}

pub(crate) fn doubt_refusals(world: &World, batch: &Batch, tries: &mut [Tried]) {
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        let could_help = |(_, it): &(Other, Unreadable)| match it.kind {
            Kind::Node => true,
            Kind::Pod => counts_pods(&candidate.pod),
            _ => !candidate.pod.spec().volumes.is_empty() && it.kind == Kind::Volume,
        };
        if !candidate.is_forbidden() && world.unreadable.iter().any(could_help) {
            tried.unsure();
        }
    }
}

fn matters(
    world: &World,
    other: &Other,
    it: &Unreadable,
    candidate: &Candidate,
    tried: &Tried,
) -> bool {
    let pod = &candidate.pod;
    let is_on_its_node = || tried.outcome.as_ref().is_ok_and(|node| it.node.as_ref() == Some(node));
    let as_its_kind = || unlisted::matters(world, &it.kind, candidate, tried);
    match &it.kind {
        Kind::Pod => is_on_its_node() || counts_pods(pod),
        Kind::Node => tried.outcome.is_err() || counts_pods(pod),
        Kind::NodeTopology => is_on_its_node() && as_its_kind(),
        Kind::Workload(kind) => pod.shape.owner.as_ref().is_some_and(|owner| {
            let is_its_own =
                owner.kind == kind.name() && names(other, pod.namespace(), &owner.name);
            is_its_own && !candidate.exists
        }),
        // A pod that names one of these finds it missing, which is a doubt already.
        Kind::Claim | Kind::Volume | Kind::RuntimeClass => false,
        // A victim may be of any namespace.
        Kind::Budget => as_its_kind(),
        _ => is_in(other, pod.namespace()) && as_its_kind(),
    }
}

/// Whether pods on other nodes can decide where it may go.
fn counts_pods(pod: &Pod) -> bool {
    let spec = pod.spec();
    !spec.affinity.required.is_empty()
        || !spec.anti_affinity.required.is_empty()
        || spec.spread.iter().any(|it| it.required)
}

fn names(other: &Other, namespace: &str, name: &str) -> bool {
    other.name == name && is_in(other, namespace)
}

fn is_in(other: &Other, namespace: &str) -> bool {
    other.namespace.is_empty() || other.namespace == namespace
}
