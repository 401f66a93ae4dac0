//! What every kind of controller does first: tell its current pods from the outdated, and make the
//! template of its new ones.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Effect, Feature, Object, Owner, Pod, PodShape, PodSpec, Requirement, Selector, Share,
    Toleration, Workload, WorkloadKind,
};

use super::pods::in_states;
use super::template::{Pattern, copy_injected, differs_only_by_restart, same_template};
use crate::api_server::{self, Source};
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::owners::{TEMPLATE_HASH_LABEL, WorkloadId};
use crate::record::{ApplyResult, ControllerId, Goal, PodId, Revision, State};

pub(super) fn revise(cp: &mut ControlPlane, id: ControllerId, mut workload: Arc<Workload>) {
    let (name, old) = (WorkloadId::of(&workload), cp.controller(id).object.clone());
    let exists =
        old.is_some() || cp.members(id).count_live() > 0 || !cp.controller(id).succeeded.is_empty();
    let (current, outdated) = sort_pods(cp, id, &workload, old.as_deref());
    let is_replaced =
        !outdated.is_empty() || old.as_ref().is_some_and(|old| !same_template(old, &workload));
    if !is_replaced
        && !current.is_empty()
        && old.as_ref().is_none_or(|workload| workload.template_hash.is_none())
    {
        cp.notes.about(Remark::UnchangedPods, name.clone());
    }
    let newest = |pods: &[PodId]| {
        pods.iter().map(|&it| &cp.pod(it).pod).max_by_key(|pod| pod.created).cloned()
    };
    let (sibling, elder) = (newest(&current), newest(&outdated));
    let mut shape = shape_of(&workload);
    if let Some(pod) = sibling.as_ref().or(elder.as_ref()) {
        let opted_out = |it: &str| api_server::opts_out(cp, &shape_of(&workload), it);
        let injected = copy_injected(
            &mut shape.spec,
            pod.spec(),
            old.as_ref().map(|workload| &workload.template.spec),
            &opted_out,
        );
        if !injected.is_empty() {
            cp.notes.about(Remark::Injected(injected), name.clone());
        }
    }
    adopt(cp, &workload, &mut shape, sibling.as_ref());
    let is_stored = cp.facts.stored.get(&name).is_some_and(|it| {
        it.template.spec == workload.template.spec && it.template_hash == workload.template_hash
    });
    let source = if is_stored { Source::StoredTemplate } else { Source::Applied };
    let template =
        api_server::admit(cp, Arc::new(shape), workload.template.node.clone(), &name, source);
    let is_restart = old.as_ref().is_some_and(|old| {
        old.template.restarted_at != workload.template.restarted_at
            && differs_only_by_restart(old, &workload)
    });
    let is_unhealthy = is_restart && outdated.iter().any(|&it| cp.pod(it).is_unhealthy);
    if is_unhealthy {
        // Even where no pod waits for them, the rollout ends only once its last pods are ready.
        cp.doubt(Unknown::Readiness, &name);
    }
    if !outdated.is_empty() {
        cp.work.rolling.push(id);
        for pod in
            in_states(cp, id, &[State::Terminating]).into_iter().chain(outdated.iter().copied())
        {
            cp.edit(pod, |record| record.revision = Revision::Outdated);
        }
    }
    if let Some(paused) = old
        .and_then(|workload| workload.rollout.paused)
        .filter(|_| workload.rollout.paused.is_none())
    {
        Arc::make_mut(&mut workload).rollout.paused = Some(paused);
    }
    if workload.kind == WorkloadKind::StatefulSet {
        let given = workload.rollout.max_unavailable.unwrap_or(Share::Count(1));
        let is_read = cp.cluster.release().has(Feature::StatefulSetMaxUnavailable);
        Arc::make_mut(&mut workload).rollout.max_unavailable = is_read.then_some(given);
    }
    let change = match (exists, is_replaced) {
        (false, _) => ApplyResult::Created,
        (_, true) => ApplyResult::Replaced,
        _ => ApplyResult::Kept,
    };
    let controller = cp.controller_mut(id);
    controller.goal =
        Some(Arc::new(Goal { template, change, is_rollout: !outdated.is_empty(), is_unhealthy }));
    if let Some(owner) = &workload.owner {
        controller.root = WorkloadId::of_owner(owner, &workload.namespace);
    }
    controller.object = Some(workload);
}

fn shape_of(Workload { namespace, template, .. }: &Workload) -> PodShape {
    let (namespace, labels, spec) =
        (namespace.clone(), template.labels.clone(), template.spec.clone());
    PodShape { namespace, labels, spec, ..PodShape::default() }
}

/// The live pods: those of this template, and the others.
fn sort_pods(
    cp: &ControlPlane,
    id: ControllerId,
    workload: &Workload,
    old: Option<&Workload>,
) -> (Vec<PodId>, Vec<PodId>) {
    let live: Vec<PodId> = cp.members(id).all_live().collect();
    match old {
        _ if live.is_empty() => (Vec::new(), live),
        Some(old) if !same_template(old, workload) => (Vec::new(), live),
        Some(old) if !workload.rollout.releases(&old.rollout) => {
            live.into_iter().partition(|&it| cp.pod(it).revision == Revision::Current)
        }
        // No object tells which template the pods have.
        _ => {
            let mut admitted = shape_of(workload);
            _ = cp.facts.admission.admit(&mut admitted);
            let pattern = Pattern::new(&workload.template, &admitted.spec, Some(workload));
            let (named, mut verdicts) = (&workload.template.node, HashMap::new());
            live.into_iter().partition(|&it| {
                let pod = &cp.pod(it).pod;
                *verdicts.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| pattern.made(&pod.shape))
                    && (named.is_none() || *named == pod.node)
            })
        }
    }
}

/// Those that a DaemonSet gives its pods.
pub(super) fn add_tolerations(spec: &mut PodSpec) {
    let evicting = ["not-ready", "unreachable"].map(|state| (state, Effect::NoExecute));
    let barring = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
        .into_iter()
        .chain(spec.host_network.then_some("network-unavailable"));
    for (state, effect) in
        evicting.into_iter().chain(barring.map(|state| (state, Effect::NoSchedule)))
    {
        let key = format!("node.kubernetes.io/{state}").into();
        spec.tolerations.push(Toleration { key, effect: Some(effect), ..Toleration::default() });
    }
}

/// Gives the shape its controller's owner reference and labels, and the engine that owner.
fn adopt(cp: &mut ControlPlane, workload: &Workload, shape: &mut PodShape, sibling: Option<&Pod>) {
    let mut owner = Workload {
        kind: workload.kind,
        namespace: workload.namespace.clone(),
        name: workload.name.clone(),
        selector: workload.selector.clone(),
        ..Workload::default()
    };
    let revision = |key: &str| match sibling {
        Some(pod) => pod.shape.labels.get(key).cloned(),
        None => Some(template_hash(workload).into()),
    };
    match workload.kind {
        WorkloadKind::Deployment | WorkloadKind::Rollout => {
            let hash = revision(TEMPLATE_HASH_LABEL);
            let selector = owner.selector.get_or_insert_with(|| Selector::from(&shape.labels));
            if let Some(hash) = &hash {
                selector.requirements.push(Requirement::equals(TEMPLATE_HASH_LABEL, hash.clone()));
                shape.labels.set(TEMPLATE_HASH_LABEL, hash.clone());
            }
            owner.kind = WorkloadKind::ReplicaSet;
            owner.name = match sibling.and_then(|pod| pod.shape.owner.as_ref()) {
                Some(set) => set.name.clone(),
                None => format!("{}-{}", workload.name, hash.unwrap_or_default()).into(),
            };
        }
        WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => {
            if let Some(hash) = revision("controller-revision-hash") {
                shape.labels.set("controller-revision-hash", hash);
            }
            if workload.kind == WorkloadKind::DaemonSet {
                add_tolerations(&mut shape.spec);
            }
        }
        WorkloadKind::Job | WorkloadKind::CronJob => {
            owner.kind = WorkloadKind::Job;
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                shape.labels.set(key, workload.name.clone());
            }
            for key in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
                let uid = revision(key).unwrap_or_else(|| template_hash(workload).into());
                shape.labels.set(key, uid);
            }
        }
        WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {}
    }
    let (group, kind) = (owner.kind.group().into(), owner.kind.name().into());
    shape.owner = Some(Owner { group, kind, name: owner.name.clone() });
    cp.cluster.put(Object::Workload(Box::new(owner)));
}

/// Only its being unlike other revisions' matters.
fn template_hash(workload: &Workload) -> String {
    let identity = (&workload.name, &workload.template.labels, &workload.template.spec);
    format!("{:010x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(identity) >> 24)
}
