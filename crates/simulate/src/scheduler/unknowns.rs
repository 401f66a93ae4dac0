//! What the input lacks that could overturn a placement or a refusal.

use std::sync::Arc;

use kubefit_model::{
    DEFAULT_SCHEDULER, HOSTNAME_LABEL, Kind, NAMESPACE_NAME_LABEL, Pod, PodTerm, PodVolume,
    Profile, Text,
};
use kubefit_place::plugins::{
    Insufficient, NodeAffinityReason, UnqueuedReason, VolumeBindingReason,
};
use kubefit_place::{Reason, may_need_alignment};

use super::devices;
use super::gaps::GKE_SCHEDULERS;
use super::preemption::could_run;
use crate::api_server::TOP_USER_PRIORITY;
use crate::api_server::pvcs::claims_of;
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::controllers::only_node;
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;
use crate::record::PodId;

/// From this priority on, a kubelet evicts other pods to admit a pod.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;
const NODES_NAMED: usize = 5;

pub fn recorded_refusal(pod: &Pod) -> Option<&str> {
    let attempt = pod.attempt.as_ref().filter(|attempt| attempt.reason == "Unschedulable")?;
    // What follows the first sentence is about preemption and devices.
    Some(attempt.message.split_inclusive(". ").next().unwrap_or_default().trim_end())
}

/// What casts doubt on a pod wherever it lands. Replicas share it.
pub(super) fn review(cp: &mut ControlPlane, id: PodId) {
    let (pod, is_new) = (&cp.pod(id).pod, !cp.pod(id).is_stored);
    if is_new && cp.work.reviewed.as_ref().is_some_and(|shape| Arc::ptr_eq(shape, &pod.shape)) {
        return;
    }
    let (pod, subject) = (pod.clone(), cp.subject(id));
    cp.work.reviewed = Some(Arc::clone(&pod.shape));
    let (spec, name) = (pod.spec(), pod.spec().scheduler());
    let lacks = |profile: &Arc<Profile>| {
        let extenders =
            profile.extenders.iter().filter(|it| it.manages(spec)).map(|it| it.to_string().into());
        Vec::from_iter(profile.unsupported.iter().map(Text::from).chain(extenders))
    };
    match cp.facts.config.profile(name).map(lacks) {
        _ if pod.node.is_some() => {}
        Some(parts) if parts.is_empty() => {}
        Some(parts) => cp.doubt(Unknown::Profile(name.into(), parts), &subject),
        None if name == DEFAULT_SCHEDULER => cp.doubt(Unknown::DefaultProfile, &subject),
        None if GKE_SCHEDULERS.contains(&name) => {
            cp.notes.about(Remark::GkeScheduler, subject.clone())
        }
        None => {}
    }
    // A missing node could hold pods that count against this one.
    let is_wide = spec.spread.iter().any(|it| it.required)
        || spec.anti_affinity.required.iter().any(|term| term.topology_key != HOSTNAME_LABEL);
    if let Some(unknown) = missing_nodes(cp).filter(|_| is_wide || pod.is_daemon()) {
        cp.doubt(unknown, &subject);
    }
    if let Some(namespace) = unknown_namespace(cp, &pod) {
        cp.doubt(Unknown::NamespaceLabels(namespace), &subject);
    }
    if is_new
        && !cp.facts.namespaces.is_empty()
        && pod.namespace() != "default"
        && !cp.facts.namespaces.contains_key(pod.namespace())
    {
        cp.notes.about(Remark::AbsentNamespaces, WorkloadId::named(pod.namespace().clone()));
    }
    let workload = cp.workload_of(id);
    doubt_lacking(cp, &|cp, kind, object| match kind {
        Kind::Pod | Kind::Node => object.is_none() || counts_pods(&pod),
        Kind::LimitRange | Kind::Quota => is_new && is_in(object, &pod),
        Kind::RuntimeClass => object.is_none() && is_new && spec.runtime_class.is_some(),
        Kind::NodeTopology => object.is_none() && may_need_alignment(spec),
        Kind::Workload(_) => {
            is_new
                && object.is_some_and(|id| (&id.kind, &id.name) == (&workload.kind, &workload.name))
                && is_in(object, &pod)
        }
        // A pod that names one of these finds it missing, which is an unknown already.
        Kind::Pvc | Kind::Volume if object.is_some() => false,
        _ => is_in(object, &pod) && matters_to_volumes(cp, kind, &pod),
    });
}

pub(super) fn review_placement(cp: &mut ControlPlane, id: PodId, node: &Text) {
    let aligns = || may_need_alignment(cp.pod(id).pod.spec());
    let there = cp
        .facts
        .unreadable
        .iter()
        .filter(|(_, it)| it.node.as_ref() == Some(node) && (it.kind == Kind::Pod || aligns()));
    let (objects, is_contested) =
        (Vec::from_iter(there.map(|it| it.0.clone())), cp.facts.has_numa_reports && aligns());
    cp.work.is_contested |= is_contested;
    objects.iter().for_each(|object| cp.doubt(Unknown::Unreadable, object));
}

pub(super) fn review_preemption(cp: &mut ControlPlane, id: PodId) {
    let takes_default = takes_default_priority(cp, id);
    doubt_lacking(cp, &|_, kind, _| {
        *kind == Kind::Pdb || *kind == Kind::PriorityClass && takes_default
    });
}

/// Whether a kind that could not be listed, or one object that could not be read, matters.
pub(super) type Matters<'a> = &'a dyn Fn(&ControlPlane, &Kind, Option<&WorkloadId>) -> bool;

pub(super) fn lacking(cp: &ControlPlane, matters: Matters) -> Vec<(Unknown, WorkloadId)> {
    let kinds = cp.facts.unlisted.iter().filter(|kind| matters(cp, kind, None));
    let objects =
        cp.facts.unreadable.iter().filter(|(object, it)| matters(cp, &it.kind, Some(object)));
    let kinds = kinds.map(|kind| (Unknown::Unlisted, WorkloadId::named(kind.name())));
    kinds.chain(objects.map(|(object, _)| (Unknown::Unreadable, object.clone()))).collect()
}

fn doubt_lacking(cp: &mut ControlPlane, matters: Matters) {
    lacking(cp, matters).into_iter().for_each(|(unknown, subject)| cp.doubt(unknown, &subject));
}

/// Whether the refused pod runs all the same, in the best case of what could help it.
pub(super) fn excuse_refusal(cp: &mut ControlPlane, id: PodId, pod: &Pod, cause: &Cause) -> bool {
    let Some(refusal) = cause.refusal() else { return false };
    let mut reasons = refusal.reasons.iter().map(|(reason, _)| reason);
    let mut own = Vec::new();
    if matches!(refusal.blocker, None | Some(Reason::Unqueued(UnqueuedReason::NoNodes)))
        && only_node(pod).is_none()
    {
        own.extend(missing_nodes(cp));
    }
    let is_only_full = |reason: &Reason| match reason {
        Reason::Insufficient(Insufficient { needs, allocatable, .. }) => needs <= allocatable,
        _ => matches!(
            reason,
            Reason::OtherNodeNamed(_) | Reason::NodeAffinity(NodeAffinityReason::NotANamedNode)
        ),
    };
    if cp.cluster.node_count() == 0 {
        own.extend(
            recorded_refusal(pod).filter(|it| it.starts_with("0/")).map(|_| Unknown::NoNodes),
        );
    } else if pod.node.is_some()
        && pod.priority() >= CRITICAL_PRIORITY
        && refusal.blocker.is_none()
        && reasons.clone().all(is_only_full)
    {
        own.push(Unknown::KubeletEvicts);
    } else if reasons.any(|reason| matches!(reason, Reason::Misaligned(reason) if !reason.is_sure))
    {
        own.push(Unknown::Numa);
    }
    let mut favoured = pod.clone();
    if let Some(namespace) = unknown_namespace(cp, pod) {
        let spec = &mut Arc::make_mut(&mut favoured.shape).spec;
        for affinity in [&mut spec.affinity, &mut spec.anti_affinity] {
            affinity.required.retain(|term| !needs_namespace_labels(term));
        }
        own.extend(could_run(cp, &favoured).then_some(Unknown::NamespaceLabels(namespace)));
    }
    let takes_default = takes_default_priority(cp, id);
    let mut hidden = lacking(cp, &|cp, kind, object| match kind {
        Kind::PriorityClass => takes_default,
        _ => matters_to_volumes(cp, kind, pod) && is_in(object, pod),
    });
    if !hidden.is_empty() {
        let spec = &mut Arc::make_mut(&mut favoured.shape).spec;
        spec.volumes.clear();
        if takes_default && cp.facts.unlisted.contains(&Kind::PriorityClass) {
            spec.priority = Some(TOP_USER_PRIORITY);
        }
        let helps = could_run(cp, &favoured);
        hidden.retain(|_| helps);
    }
    hidden.extend(lacking(cp, &|_, kind, object| {
        *kind == Kind::Node || *kind == Kind::Pod && (object.is_none() || counts_pods(pod))
    }));
    hidden.extend(devices::excuses(cp, id, pod, refusal));
    hidden.extend(own.into_iter().map(|unknown| (unknown, cp.subject(id))));
    if let Some(Reason::VolumeBinding(VolumeBindingReason::PvcUnbound(name))) = &refusal.blocker
        && cp.cluster.claim(pod.namespace(), name).is_some_and(|pvc| pvc.spec.class.is_none())
    {
        cp.notes.about(Remark::NoDefaultClass(cp.facts.has_storage), cp.subject(id));
    }
    hidden.into_iter().filter(|(unknown, subject)| cp.hopes(unknown.clone(), subject)).count() > 0
}

fn missing_nodes(cp: &ControlPlane) -> Option<Unknown> {
    let all = Some(&cp.facts.missing_nodes).filter(|it| !it.is_empty())?;
    Some(Unknown::MissingNodes(all.iter().take(NODES_NAMED).cloned().collect(), all.len()))
}

fn is_in(object: Option<&WorkloadId>, pod: &Pod) -> bool {
    object.is_none_or(|id| id.namespace.is_empty() || id.namespace == *pod.namespace())
}

fn takes_default_priority(cp: &ControlPlane, id: PodId) -> bool {
    !cp.pod(id).is_stored && cp.pod(id).pod.spec().priority_class.is_none()
}

/// Whether pods on other nodes can decide where it may go.
fn counts_pods(pod: &Pod) -> bool {
    let spec = pod.spec();
    !spec.affinity.required.is_empty()
        || !spec.anti_affinity.required.is_empty()
        || spec.spread.iter().any(|it| it.required)
}

fn matters_to_volumes(cp: &ControlPlane, kind: &Kind, pod: &Pod) -> bool {
    let volumes = &pod.spec().volumes;
    match kind {
        Kind::Pvc | Kind::Volume => volumes.iter().any(|it| it.claim_name(&pod.name).is_some()),
        Kind::CsiNode | Kind::Attachment => !volumes.is_empty(),
        Kind::StorageClass | Kind::CsiDriver | Kind::StorageCapacity => {
            volumes.iter().any(|it| matches!(it, PodVolume::Ephemeral { .. }))
                || claims_of(&cp.cluster, pod).any(|claim| !claim.bind_completed)
        }
        _ => false,
    }
}

pub(crate) fn needs_namespace_labels(term: &PodTerm) -> bool {
    let mut requirements = term.namespace_selector.iter().flat_map(|it| &it.requirements);
    requirements.any(|requirement| requirement.key != NAMESPACE_NAME_LABEL)
}

/// A namespace that the input lacks, whose labels decide whether a required term applies.
fn unknown_namespace(cp: &ControlPlane, pod: &Pod) -> Option<Text> {
    let unknown = Some(&cp.facts.unknown_namespaces).filter(|it| !it.is_empty())?;
    let selects = |term: &PodTerm, pod: &Pod| {
        term.selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels))
            && unknown.contains(pod.namespace())
    };
    let own = pod.spec().affinity.required.iter().chain(&pod.spec().anti_affinity.required);
    let bound = || cp.pods().filter(|(_, it)| it.is_bound()).map(|(_, it)| &it.pod);
    let own = own.filter(|term| needs_namespace_labels(term));
    let neighbours =
        own.flat_map(|term| bound().chain([pod]).filter(move |pod| selects(term, pod)));
    let itself = cp.facts.terms_by_namespace.iter().any(|term| selects(term, pod)).then_some(pod);
    neighbours.chain(itself).map(Pod::namespace).min().cloned()
}
