//! The objects of `-c`: its pods with their controllers, and what they use of budgets and quotas.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Feature, Object, Pdb, Phase, Pod, PodShape, Pvc, Quota, ResizePending, ResourceClaim, Text,
    Workload, WorkloadKind, apply_defaults,
};

use crate::api_server::{self, pvcs};
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;
use crate::owners::WorkloadId;
use crate::record::{ControllerId, PodRecord, State};
use crate::scheduler::{could_run, nominated_node, recorded_refusal};

/// Why a container waits that is on its way to running.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// The policies of `apply` are in force afterwards. Returns the claims that are not bound.
pub(super) fn load(cp: &mut ControlPlane, objects: Vec<Object>, apply: &[Object]) -> Vec<Pvc> {
    add_budgets(cp, &objects, apply);
    let (mut pods, mut claims, mut quotas, mut reports) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut device_claims = Vec::new();
    apply
        .iter()
        .filter(|object| matches!(object, Object::PriorityClass(_)))
        .for_each(|object| cp.facts.admission.learn(object));
    for object in objects {
        cp.facts.admission.learn(&object);
        match &object {
            Object::Pvc(claim) => claims.push((**claim).clone()),
            Object::Volume(volume) => pvcs::learn_volume(&mut cp.facts, volume),
            Object::Quota(quota) => quotas.push((**quota).clone()),
            // One that has an owner is counted with its pod.
            Object::ResourceClaim(claim) if claim.owner_uid.is_none() => {
                device_claims.push(ResourceClaim::clone(claim))
            }
            _ => {}
        }
        match object {
            Object::Pod(pod) => pods.push(pod),
            Object::NodeTopology(report) => reports.push(report),
            Object::Workload(it) => {
                // The engine needs only the selector, and templates are costly to copy.
                let (namespace, name, selector) =
                    (it.namespace.clone(), it.name.clone(), it.selector.clone());
                cp.cluster.put(Object::Workload(Box::new(Workload {
                    kind: it.kind,
                    namespace,
                    name,
                    selector,
                    ..Workload::default()
                })));
                cp.facts.stored.insert(WorkloadId::of(&it), it.into());
            }
            Object::Pdb(_) => {}
            object => _ = cp.cluster.put(object),
        }
    }
    // A report can outlast a pod, but the kubelet takes back what that held before it admits another.
    let finished = pods.iter().filter(|pod| !reports.is_empty() && pod.is_finished());
    let finished: HashSet<Text> = finished.map(|pod| pod.uid.clone()).collect();
    for report in &mut reports {
        report.release(|uid| finished.contains(uid));
    }
    let failed = add_controllers(cp);
    let shapes = complete_shapes(cp, &mut pods);
    if !failed.is_empty() {
        api_server::count_quotas(cp, quotas.clone(), &pods, &claims, &device_claims);
    }
    // Where the stored policies explain a recorded failure, a run finds it by itself.
    for (id, workload) in failed {
        let notes = std::mem::take(&mut cp.notes);
        cp.controller_mut(id).has_failed_create |= !api_server::would_refuse(cp, &workload);
        cp.notes = notes;
    }
    for object in apply {
        cp.facts.admission.learn(object);
        let Object::Quota(it) = object else { continue };
        let old = quotas
            .extract_if(.., |old| (&old.namespace, &old.name) == (&it.namespace, &it.name))
            .next();
        let used = old.filter(|old| old.scopes == it.scopes).unwrap_or_default().used;
        quotas.push(Quota { hard: it.declared.clone(), used, ..(**it).clone() });
    }
    api_server::count_quotas(cp, quotas, &pods, &claims, &device_claims);
    add_pods(cp, pods, shapes);
    // After the pods, so that a report can include those that were written by hand.
    reports.into_iter().for_each(|report| _ = cp.cluster.put(Object::NodeTopology(report)));
    for at in 0..cp.pdbs.all.len() {
        // A status stops at zero, however many pods are wanting.
        let (Some(recorded), Some(counted)) = (cp.pdbs.all[at].pdb.allowed, cp.allowance(at))
        else {
            continue;
        };
        cp.pdbs.all[at].offset =
            if recorded == 0 { -counted.max(0) } else { i64::from(recorded) - counted };
    }
    cp.publish_budgets();
    cp.facts.sidecars = api_server::find_sidecars(cp);
    find_unexplained(cp);
    claims.retain(|claim| !claim.bind_completed);
    claims
}

/// Applying sets no status: the one that exists lasts only if the spec is the same.
fn add_budgets(cp: &mut ControlPlane, stored: &[Object], apply: &[Object]) {
    let mut all: BTreeMap<(&Text, &Text), Pdb> = BTreeMap::new();
    for (at, object) in stored.iter().chain(apply).enumerate() {
        let Object::Pdb(new) = object else { continue };
        let pdb = match all.get(&(&new.namespace, &new.name)) {
            _ if at < stored.len() => (**new).clone(),
            Some(old) if (&old.selector, &old.limit) == (&new.selector, &new.limit) => {
                Pdb { lets_unready_go: new.lets_unready_go, ..old.clone() }
            }
            _ => Pdb { allowed: None, disrupted_pods: Vec::new(), ..(**new).clone() },
        };
        all.insert((&new.namespace, &new.name), pdb);
    }
    all.into_values().for_each(|pdb| cp.pdbs.add(pdb));
}

/// Returns those that record a failure to create pods, each with the object that does.
fn add_controllers(cp: &mut ControlPlane) -> Vec<(ControllerId, Arc<Workload>)> {
    let mut failed = Vec::new();
    for (name, workload) in cp.facts.stored.clone() {
        let owner = workload.owner.as_ref().map(|it| WorkloadId::of_owner(it, &name.namespace));
        let is_revision =
            matches!(workload.kind, WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController)
                && owner.is_some();
        let has_failed = workload.has_failed_create && workload.replicas != Some(0);
        if is_revision && !has_failed {
            continue;
        }
        let id = cp.controller_for(owner.as_ref().filter(|_| is_revision).unwrap_or(&name));
        failed.extend(has_failed.then(|| (id, Arc::clone(&workload))));
        if !is_revision {
            let controller = cp.controller_mut(id);
            (controller.root, controller.object) = (owner.unwrap_or(name), Some(workload));
        }
    }
    failed
}

/// Pods written by hand lack the defaults. Returns the controller of each pod.
fn complete_shapes(cp: &mut ControlPlane, pods: &mut [Pod]) -> Vec<Option<ControllerId>> {
    let kinds: HashSet<WorkloadKind> =
        cp.facts.stored.values().map(|workload| workload.kind).collect();
    // The old shape is kept so that its address stays its own.
    let mut known: HashMap<*const PodShape, ([Arc<PodShape>; 2], Option<ControllerId>)> =
        HashMap::new();
    let complete = |pod: &mut Pod| {
        let ([_, shape], controller) = known.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| {
            let mut shape = (*pod.shape).clone();
            apply_defaults(&mut shape);
            if shape.spec.priority.is_none() && shape.spec.priority_class.is_some() {
                // Only the priority is wanted, and it is set whatever else admission refuses.
                let mut admitted = shape.clone();
                _ = cp.facts.admission.admit(&mut admitted);
                (shape.spec.priority, shape.spec.never_preempts) =
                    (admitted.spec.priority, admitted.spec.never_preempts);
            }
            let kind = shape.owner.as_ref().and_then(|it| it.built_in_kind());
            cp.facts.is_partial |= kind.is_some_and(|it| !kinds.contains(&it));
            let controller = cp.facts.owners.controller(&shape).map(|id| cp.controller_for(&id));
            let shape = if shape == *pod.shape { Arc::clone(&pod.shape) } else { Arc::new(shape) };
            ([Arc::clone(&pod.shape), shape], controller)
        });
        pod.shape = Arc::clone(shape);
        *controller
    };
    pods.iter_mut().map(complete).collect()
}

fn add_pods(cp: &mut ControlPlane, pods: Vec<Pod>, controllers: Vec<Option<ControllerId>>) {
    // Pods written by hand have no status, and count as ready.
    let knows_readiness = pods.iter().any(|pod| pod.ready);
    for (pod, controller) in pods.into_iter().zip(controllers) {
        let node = pod
            .node
            .as_ref()
            .map(|name| cp.cluster.node(name).map(|load| load.node.is_unreachable()));
        let is_unready = !pod.ready && (knows_readiness || pod.unready || pod.waiting().is_some());
        let state = match node {
            _ if pod.is_finished() || pod.terminating && node.is_none() => State::Gone,
            _ if pod.terminating => State::Terminating,
            None => State::Pending,
            Some(is_dead) if is_unready || is_dead == Some(true) => State::Unready,
            Some(_) => State::Ready,
        };
        if node == Some(None) && state.is_live() {
            cp.facts.missing_nodes.extend(pod.node.clone());
        }
        if node.is_some() {
            cp.cluster.put(pod.clone());
            if !pod.is_finished() && cp.cluster.holds_unknown_devices(&pod) {
                cp.facts.unclaimed_nodes.extend(pod.node.clone());
            }
        }
        let feature = Feature::ResizePreemption;
        if pod.shape.resize_pending() == Some(ResizePending::Deferred)
            && cp.cluster.release().has(feature)
            && state.is_live()
        {
            cp.doubt(Unknown::DeferredResize, &WorkloadId::of_pod(&pod));
        }
        let is_starting = pod.phase == Phase::Pending
            && pod.waiting().is_none_or(|(_, reason)| STARTING.contains(&reason.as_str()));
        let is_unhealthy = state == State::Unready && !is_starting && node != Some(Some(true));
        let is_ordinal =
            controller.is_some_and(|id| cp.controller(id).kind == Some(WorkloadKind::StatefulSet));
        let ordinal =
            is_ordinal.then(|| pod.name.rsplit('-').next()?.parse().ok()).flatten().unwrap_or(0);
        let has_succeeded = pod.phase == Phase::Succeeded;
        let id = cp.add_pod(PodRecord {
            is_stored: true,
            is_unhealthy,
            ordinal,
            ..PodRecord::new(pod, controller, state)
        });
        if let Some(controller) = controller.filter(|_| has_succeeded) {
            Arc::make_mut(&mut cp.controller_mut(controller).succeeded).push(id);
        }
    }
    for id in Vec::from_iter(cp.controllers().map(|(id, _)| id)) {
        let stated = cp.controller(id).object.as_ref().and_then(|workload| workload.replicas);
        cp.controller_mut(id).replicas =
            stated.map_or(cp.members(id).count_live(), |count| count as usize);
    }
    cp.work.dirty.clear();
}

/// Finds the pods that a scheduler refused though they fit `-c`: the input lacks the cause. It is
/// asked before `-f` is applied, which may be the cure.
fn find_unexplained(cp: &mut ControlPlane) {
    let pending = Vec::from_iter(
        cp.pods().filter(|(_, it)| it.state == State::Pending).map(|(_, it)| it.pod.clone()),
    );
    for pod in &pending {
        if let Some(node) = nominated_node(pod).filter(|node| cp.cluster.node(node).is_some()) {
            cp.cluster.nominate(pod, Some(node));
        }
    }
    // A nomination means that the refusal has been acted on.
    for pod in pending.iter().filter(|pod| nominated_node(pod).is_none()) {
        let Some(words) = recorded_refusal(pod) else { continue };
        let fits =
            match pod.attempt.as_ref().is_some_and(|it| it.message.contains("preemption: 0/")) {
                // It may fit by itself, and its gang not.
                _ if cp.cluster.gang_of(pod).is_some() => false,
                true => could_run(cp, pod),
                false => cp.cluster.choose(pod, &cp.facts.profile(pod)).is_ok(),
            };
        if fits {
            cp.facts.unexplained.insert((pod.namespace().clone(), pod.name.clone()), words.into());
        }
    }
}
