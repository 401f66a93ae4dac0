//! The API server: every new pod passes its admission plugins, whoever makes it.
//!
//! [`admit`] does what depends on the shape alone, once for all replicas. [`create`] and [`delete`]
//! do the rest for one pod.

mod features;
mod namespace_selector;
mod pod_security;
mod provider;
pub mod pvcs;
mod quota;
mod sidecars;
mod vertical;

use std::sync::Arc;

use kubefit_model::{Effect, PodShape, PodVolume, Rejection, Text, Toleration, Workload};
use kubefit_place::Changes;

pub(crate) use self::quota::{admit_devices, count_quotas, grow_claim};
pub(crate) use self::sidecars::{find_sidecars, opts_out};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::Unknown;
use crate::owners::WorkloadId;
use crate::record::{Admitted, End, PodId, PodRecord, State};

/// The highest priority that a user's PriorityClass can have.
pub(crate) const TOP_USER_PRIORITY: i32 = 1_000_000_000;

/// What a plugin is given. One that changes the shape calls `Arc::make_mut`, so that replicas go
/// on sharing a shape that none changes.
struct Request<'a> {
    shape: Arc<PodShape>,
    /// What makes the pod.
    workload: &'a WorkloadId,
    source: Source,
}

/// Where a new pod's shape comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Applied,
    StoredTemplate,
    /// The pod that it replaces, which has been through admission.
    Pod,
}

type Plugin = fn(&mut ControlPlane, &mut Request) -> Result<(), Cause>;

const PLUGINS: [Plugin; 8] = [
    features::admit,
    namespace_selector::admit,
    provider::tolerate_extended_resources,
    sidecars::admit,
    vertical::admit,
    built_in,
    pod_security::admit,
    provider::limit_critical_pods,
];

/// Every plugin runs, even after one has refused, so that the pod can still be tried on the nodes.
pub(crate) fn admit(
    cp: &mut ControlPlane,
    shape: Arc<PodShape>,
    node: Option<Text>,
    workload: &WorkloadId,
    source: Source,
) -> Admitted {
    let mut request = Request { shape, workload, source };
    let refusals = PLUGINS.iter().filter_map(|plugin| plugin(cp, &mut request).err());
    let rejection = refusals.min_by_key(|cause| matches!(cause, Cause::Unknown(..))).map(Arc::new);
    if node.is_some() {
        Arc::make_mut(&mut request.shape).spec.tolerations.push(no_schedule_toleration());
    }
    Admitted { shape: request.shape, node, rejection }
}

/// Stands for the kubelet's indifference to `NoSchedule` taints.
pub fn no_schedule_toleration() -> Toleration {
    Toleration { effect: Some(Effect::NoSchedule), ..Toleration::default() }
}

/// Defaults, LimitRanger, Priority, RuntimeClass and validation.
fn built_in(
    cp: &mut ControlPlane,
    Request { shape, workload, source }: &mut Request,
) -> Result<(), Cause> {
    let (admission, is_copy) = (&cp.facts.admission, *source == Source::Pod);
    let outcome = match is_copy {
        // A LimitRange may be younger than the pod.
        true if admission.has_limit_ranges(&shape.namespace) => {
            let mut limited = (**shape).clone();
            let outcome = admission.apply_limit_ranges(&mut limited);
            if limited != **shape {
                *shape = Arc::new(limited);
            }
            outcome
        }
        true => Ok(()),
        false => admission.admit(Arc::make_mut(shape)),
    };
    let (kind, name) = match outcome {
        Ok(()) => return Ok(()),
        Err(Rejection::Forbidden(words)) => return Err(Cause::Invalid(words)),
        Err(Rejection::MissingRuntimeClass(name)) => ("RuntimeClass", name),
        Err(Rejection::MissingPriorityClass(name)) => ("PriorityClass", name),
    };
    let unknown = Unknown::Missing(kind, name);
    if !cp.hopes(unknown.clone(), workload) {
        return Err(Cause::Unknown(unknown, None));
    }
    let spec = &mut Arc::make_mut(shape).spec;
    // The class could bring any toleration, or any priority.
    spec.tolerations.extend((kind == "RuntimeClass").then(Toleration::default));
    spec.priority.get_or_insert(TOP_USER_PRIORITY);
    Ok(())
}

/// Whether a stored workload's recorded failure to make pods follows from the stored policies.
pub(crate) fn would_refuse(cp: &mut ControlPlane, workload: &Workload) -> bool {
    let (namespace, template) = (workload.namespace.clone(), &workload.template);
    let shape = PodShape { namespace, spec: template.spec.clone(), ..PodShape::default() };
    let admitted =
        admit(cp, Arc::new(shape), None, &WorkloadId::of(workload), Source::StoredTemplate);
    admitted.rejection.is_some() || quota::check_pod(cp, &admitted.shape).is_err()
}

/// Asks for a planned pod, or again for one that a quota refused.
pub(crate) fn create(cp: &mut ControlPlane, id: PodId) {
    let refusal = match cp.pod(id).cause.clone().filter(|_| cp.pod(id).state == State::Planned) {
        Some(rejection) => Some(rejection),
        None => admit_one(cp, id).err().map(|cause| {
            // Replicas that fail alike share one cause.
            let earlier = id.0.checked_sub(1).and_then(|at| cp.pod(PodId(at)).cause.clone());
            earlier.filter(|it| **it == cause).unwrap_or_else(|| Arc::new(cause))
        }),
    };
    let state = if refusal.is_some() { State::Rejected } else { State::Pending };
    match refusal.as_deref() {
        None => cp.work.arrived.push(id),
        Some(Cause::Quota(_)) => {
            cp.work.over_quota.push(id);
            cp.work.is_contested = true;
        }
        Some(_) => {}
    }
    cp.edit(id, |record| (record.state, record.cause) = (state, refusal));
}

fn admit_one(cp: &mut ControlPlane, id: PodId) -> Result<(), Cause> {
    let PodRecord { pod, controller, .. } = cp.pod(id);
    let (shape, name) = (Arc::clone(&pod.shape), pod.name.clone());
    let controller = controller.map(|id| cp.controller(id));
    let object = controller.and_then(|it| it.object.clone());
    if controller.is_some_and(|it| it.has_failed_create)
        && !cp.hopes(Unknown::FailedCreate, &cp.workload_of(id))
    {
        return Err(Cause::Unknown(Unknown::FailedCreate, None));
    }
    if cp.find(&shape.namespace, &name).is_some() {
        return Err(Cause::NameTaken(name));
    }
    for (volume, template) in object.iter().flat_map(|workload| &workload.claim_templates) {
        let claim = smol_str::format_smolstr!("{volume}-{name}");
        if cp.cluster.claim(&shape.namespace, &claim).is_none() {
            pvcs::create_from(cp, &shape.namespace, claim, template, None)?;
        }
    }
    quota::check_pod(cp, &shape)?;
    for volume in &shape.spec.volumes {
        if let PodVolume::Ephemeral { template, .. } = volume
            && let Some(claim) = volume.claim_name(&name)
        {
            let uid = smol_str::format_smolstr!("new-{}", id.0);
            pvcs::create_from(cp, &shape.namespace, claim, template, Some(uid.clone()))?;
            cp.edit(id, |record| record.pod.uid = uid);
        }
    }
    quota::charge_pod(cp, &shape);
    Ok(())
}

/// A pod on a node goes only once its kubelet has ended it.
pub(crate) fn delete(cp: &mut ControlPlane, id: PodId, end: End) {
    let is_bound = cp.pod(id).is_bound();
    if cp.pod(id).state.is_live() {
        cp.edit(id, |record| record.end = Some(end));
    }
    if !is_bound && cp.pod(id).state != State::Terminating {
        return remove(cp, id);
    }
    if is_bound {
        cp.edit(id, |record| {
            (record.state, record.pod.terminating, record.cause) = (State::Terminating, true, None)
        });
        // A quota counts a deleted pod only for its grace period.
        let node = cp.pod(id).pod.node.as_ref().and_then(|name| cp.cluster.node(name));
        if node.is_some_and(|load| load.node.is_unreachable()) {
            quota::release(cp, &cp.pod(id).pod.clone());
            cp.edit(id, |record| record.is_uncounted = true);
        }
    }
    if !cp.order.has_prompt_kubelets() {
        let pod = cp.pod(id).pod.clone();
        cp.work.neighbours.add(&pod.shape);
        cp.work.changes |= cp.cluster.put(pod);
    }
    cp.work.for_kubelets.push(id);
    cp.work.for_kubelets.append(&mut cp.work.attaching);
    cp.work.refused = None;
}

/// Deletes it without waiting, with the claims that it owns.
pub(crate) fn remove(cp: &mut ControlPlane, id: PodId) {
    let PodRecord { pod, state, .. } = cp.pod(id);
    let (pod, exists) = (pod.clone(), state.exists());
    if exists {
        if !cp.pod(id).is_uncounted {
            quota::release(cp, &pod);
        }
        cp.work.neighbours.add(&pod.shape);
        let changes = cp.cluster.remove(&pod.key());
        let node = pod.node.as_ref().and_then(|name| cp.cluster.node(name));
        // Room on a closed node helps no pod, but one neighbour fewer may.
        let is_closed = node.is_some_and(|load| load.node.cordoned || load.node.is_unreachable());
        let has_claims = !pod.spec().volumes.is_empty() || !pod.spec().resource_claims.is_empty();
        cp.work.changes |= match is_closed && !has_claims && !pod.is_daemon() {
            true => Changes::POD_RELABELLED,
            false => changes,
        };
        cp.work.refused = None;
    }
    // A pod that was lost keeps the cause.
    let is_kept = cp.pod(id).state == State::Terminating;
    cp.edit(id, |record| {
        (record.state, record.cause) = (State::Gone, record.cause.take().filter(|_| is_kept))
    });
}
