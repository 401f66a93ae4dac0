//! What becomes of a pod that its controller did not delete: it is made again, or lost.

use std::sync::Arc;

use kubefit_model::{Pod, PodShape, Text, Workload, WorkloadKind, apply_defaults};

use super::pods::{self, only_node};
use super::strategy::Pace;
use super::template::copy_injected;
use super::{daemon_set, job, revision, stateful_set};
use crate::api_server::{self, Source};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};
use crate::record::{ControllerId, End, PodId, PodRecord, Revision};

/// Owners whose pods do one piece of work, and that may give up once one is lost.
const MAY_GIVE_UP: [&str; 7] =
    ["Pod", "SparkApplication", "Workflow", "TaskRun", "PyTorchJob", "TFJob", "MPIJob"];

/// Deletes the pod, and plans its successor. `is_at_once` spares the wait for its kubelet.
pub(crate) fn lose(cp: &mut ControlPlane, id: PodId, end: End, is_at_once: bool) {
    let is_preempted = matches!(end, End::Preempted(..));
    let PodRecord { controller, revision, .. } = *cp.pod(id);
    // It may as well be started elsewhere.
    let is_unborn = !cp.pod(id).was_running()
        && !cp.work.options.has_started_all
        && (is_preempted || controller.is_none());
    let loss = if is_unborn { None } else { why_lost(cp, id) };
    api_server::delete(cp, id, end);
    if is_at_once || is_unborn {
        api_server::remove(cp, id);
    }
    if let Some(cause) = loss {
        return cp.edit(id, |record| record.cause = Some(Arc::new(cause)));
    }
    if revision == Revision::Surplus {
        return;
    }
    let name = cp.pod(id).pod.name.clone();
    let name = match controller.map(|id| (id, cp.controller(id).kind)) {
        Some((_, Some(WorkloadKind::StatefulSet))) => name,
        _ if is_unborn || cp.pod(id).pod.shape.mirror => name,
        Some((controller, _)) if is_preempted => pods::free_names(cp, controller, 1).remove(0),
        // No real name has this sign, and reports go by the old one.
        _ => smol_str::format_smolstr!("{name}+"),
    };
    let mut record =
        controller.and_then(|it| updated(cp, it, id, &name)).unwrap_or_else(|| copy(cp, id, name));
    if let Some(node) = record
        .pod
        .node
        .clone()
        .filter(|it| !is_preempted && Some(it) == cp.pod(id).pod.node.as_ref())
    {
        record.cause = Some(Arc::new(Cause::TiedToNode(node)));
    }
    start(cp, id, record);
}

/// Makes the pod again at once with another shape, as where no template is known.
pub fn replace(cp: &mut ControlPlane, id: PodId, shape: Arc<PodShape>) {
    if !cp.pod(id).state.is_live() {
        return;
    }
    api_server::delete(cp, id, End::Deleted);
    api_server::remove(cp, id);
    let record = admit(cp, id, cp.pod(id).pod.name.clone(), shape, Source::Pod);
    start(cp, id, PodRecord { is_unhealthy: false, ..record });
}

fn start(cp: &mut ControlPlane, old: PodId, record: PodRecord) {
    let new = pods::succeed(cp, old, record);
    if cp.pod(new).controller.is_none() {
        api_server::create(cp, new);
    }
}

fn why_lost(cp: &mut ControlPlane, id: PodId) -> Option<Cause> {
    let (PodRecord { pod, controller, .. }, subject) = (cp.pod(id), cp.workload_of(id));
    let may_give_up =
        pod.shape.owner.as_ref().is_some_and(|it| MAY_GIVE_UP.contains(&it.kind.as_str()));
    match controller.map(|id| (id, cp.controller(id).kind)) {
        _ if pod.shape.mirror => None,
        _ if may_give_up => {
            (!cp.hopes(Unknown::Remade, &subject)).then_some(Cause::Unknown(Unknown::Remade, None))
        }
        None => Some(Cause::NoController),
        Some((job, Some(WorkloadKind::Job))) => {
            (!job::survives_loss(cp, job)).then_some(Cause::JobFails)
        }
        Some((_, Some(_))) => None,
        Some((_, None)) => {
            cp.notes.about(Remark::Remade, subject);
            None
        }
    }
}

/// The successor of an outdated pod, where its controller makes that of the new template.
fn updated(cp: &mut ControlPlane, id: ControllerId, old: PodId, name: &Text) -> Option<PodRecord> {
    let (controller, PodRecord { pod, revision, ordinal, .. }) = (cp.controller(id), cp.pod(old));
    let pace = controller.pace().filter(|_| *revision == Revision::Outdated)?;
    let first = controller.object.as_ref()?.first_ordinal;
    match (controller.kind?, pace) {
        (_, Pace::Ordinals { partition, .. }) if *ordinal < first.saturating_add(partition) => None,
        (WorkloadKind::StatefulSet, _) => Some(stateful_set::make(cp, id, *ordinal)),
        (WorkloadKind::DaemonSet, _) => Some(daemon_set::make(cp, id, only_node(pod)?.clone())),
        (_, Pace::OnDelete) => Some(pods::from_goal(cp, id, name.clone())),
        _ => None,
    }
}

/// A pod like `model`, or like its stored template where that asks for more.
pub(super) fn copy(cp: &mut ControlPlane, model: PodId, name: Text) -> PodRecord {
    let known = cp.work.outgrown.get(&Arc::as_ptr(&cp.pod(model).pod.shape).addr()).map(|it| it.1);
    let record = cp.pod(model);
    let mut shape = Arc::clone(&record.pod.shape);
    if shape.resize.is_some() {
        Arc::make_mut(&mut shape).resize = None;
    }
    let maker = cp.facts.owners.chain(&shape).find_map(|id| cp.facts.stored.get(&id));
    let is_in_force = |workload: &&Arc<Workload>| {
        workload.rollout.paused != Some(true)
            && record.ordinal >= workload.first_ordinal.saturating_add(workload.rollout.partition)
    };
    let maker = maker.filter(|workload| record.is_stored && is_in_force(workload)).cloned();
    let verdict =
        maker.as_ref().map(|maker| known.unwrap_or_else(|| is_outgrown(&record.pod, maker)));
    let own = Arc::clone(&record.pod.shape);
    cp.work.outgrown.extend(verdict.map(|it| (Arc::as_ptr(&own).addr(), (own, it))));
    let Some(maker) = maker.as_deref().filter(|_| verdict == Some(true)) else {
        return admit(cp, model, name, shape, Source::Pod);
    };
    let mut spec = maker.template.spec.clone();
    copy_injected(&mut spec, &shape.spec, None, &|_| false);
    stateful_set::add_claims(&mut spec, maker, &name);
    if maker.kind == WorkloadKind::DaemonSet {
        revision::add_tolerations(&mut spec);
    }
    Arc::make_mut(&mut shape).spec = spec;
    admit(cp, model, name, shape, Source::StoredTemplate)
}

/// As after a change to an `OnDelete` StatefulSet, or after a pod was shrunk in place.
fn is_outgrown(pod: &Pod, maker: &Workload) -> bool {
    let mut next = PodShape { spec: maker.template.spec.clone(), ..PodShape::default() };
    apply_defaults(&mut next);
    let (spec, affinity) = (pod.spec(), &next.spec.node_affinity.required);
    !next.requests().beyond(&pod.shape.requests()).is_empty()
        || !spec.node_selector.include(&next.spec.node_selector)
        || affinity.is_some() && *affinity != spec.node_affinity.required && !pod.is_daemon()
}

fn admit(
    cp: &mut ControlPlane,
    model: PodId,
    name: Text,
    shape: Arc<PodShape>,
    source: Source,
) -> PodRecord {
    let (old, workload) = (cp.pod(model).clone(), cp.workload_of(model));
    let object = old.controller.and_then(|id| cp.controller(id).object.as_ref());
    // A static pod goes on running, whatever happens to its mirror.
    let is_named = shape.mirror || old.names_node;
    let node = if is_named {
        old.pod.node.clone()
    } else {
        object.and_then(|workload| workload.template.node.clone())
    };
    let key = (source == Source::Pod
        && node.is_none()
        && old.controller.is_some()
        && Arc::ptr_eq(&shape, &old.pod.shape))
    .then(|| Arc::as_ptr(&shape).addr());
    let mut template = match key.and_then(|key| cp.work.readmitted.get(&key)) {
        Some((_, known)) => known.clone(),
        None => {
            let admitted = api_server::admit(cp, shape, node, &workload, source);
            cp.work
                .readmitted
                .extend(key.map(|key| (key, (Arc::clone(&old.pod.shape), admitted.clone()))));
            admitted
        }
    };
    template.rejection.take_if(|_| old.pod.shape.mirror);
    let mut record = pods::planned(name, template, old.controller);
    if let Some(node) =
        only_node(&old.pod).filter(|_| old.pod.is_daemon() && only_node(&record.pod).is_none())
    {
        pods::pin(&mut record.pod, node.clone());
    }
    let PodRecord { revision, ordinal, is_unhealthy, .. } = old;
    PodRecord { revision, ordinal, is_unhealthy, ..record }
}
