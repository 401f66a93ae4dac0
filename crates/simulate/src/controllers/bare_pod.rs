//! Pods that a user creates, and no controller makes.

use std::sync::Arc;

use kubefit_model::{Pod, PodShape, PodTemplate};

use super::pods;
use super::template::Pattern;
use crate::api_server::{self, Source};
use crate::control_plane::ControlPlane;
use crate::owners::WorkloadId;
use crate::record::{End, PodId, State};

/// One of that name stays if it is the same.
pub fn apply(cp: &mut ControlPlane, given: &Pod) {
    let old = cp.find(given.namespace(), &given.name);
    if let Some(old) = old {
        if cp.pod(old).state.is_live() && !changes(cp, given) {
            return;
        }
        api_server::delete(cp, old, End::Deleted);
        api_server::remove(cp, old);
    }
    let shape = Arc::new(PodShape { resize: None, ..(*given.shape).clone() });
    let mut template = api_server::admit(
        cp,
        shape,
        given.node.clone(),
        &WorkloadId::of_pod(given),
        Source::Applied,
    );
    // The engine reuses its work only for pods that share a shape.
    cp.shapes.share(&mut template.shape);
    let record = pods::planned(given.name.clone(), template, None);
    let id = match old {
        Some(old) => pods::succeed(cp, old, record),
        None => cp.add_pod(record),
    };
    api_server::create(cp, id);
}

/// Whether a live pod has its name, and differs in more than an update may change.
pub(crate) fn changes(cp: &ControlPlane, given: &Pod) -> bool {
    let found = cp.find(given.namespace(), &given.name).map(|id| cp.pod(id));
    let Some(old) = found.filter(|record| record.state.is_live()).map(|record| &record.pod) else {
        return false;
    };
    let mut shape = (*given.shape).clone();
    for (new, old) in shape.spec.containers.iter_mut().zip(&old.spec().containers) {
        new.image = old.image.clone();
    }
    let template = PodTemplate { spec: shape.spec.clone(), ..PodTemplate::default() };
    _ = cp.facts.admission.admit(&mut shape);
    !Pattern::new(&template, &shape.spec, None).made(&old.shape)
        || !old.shape.labels.include(&given.shape.labels)
        || given.node.is_some() && given.node != old.node
}

/// Takes a pod off its node, to be placed again. A static pod can only go back.
pub fn lift(cp: &mut ControlPlane, id: PodId) {
    cp.cluster.remove(&cp.pod(id).pod.key());
    cp.edit(id, |record| {
        let shape = Arc::make_mut(&mut record.pod.shape);
        shape.resize = None;
        match shape.mirror {
            true => shape.spec.tolerations.push(api_server::no_schedule_toleration()),
            false => record.pod.node = None,
        }
        (record.state, record.pod.terminating) = (State::Pending, false);
    });
    cp.work.arrived.push(id);
}
