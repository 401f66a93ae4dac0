//! Other numbers of replicas: those that the user or an autoscaler sets, and the most that fit.

mod headroom;
mod minimum;
mod scaling;

use kubefit_model::{PodTemplate, Selector, Workload, WorkloadKind};

pub use headroom::Headroom;
pub(crate) use headroom::headroom;
pub(crate) use minimum::autoscalers_minimum;
pub use scaling::Scaling;
pub(crate) use scaling::{Replicated, Scaler};

use crate::NoteKind::Assumed;
use crate::WorkloadId;
use crate::expand::{Existing, is_live};
use crate::notes::Notes;
use crate::owners::TEMPLATE_HASH_LABEL;

/// The workload as `-c` has it or, if its object is absent, as its newest pod shows it.
/// The error says why its number of replicas cannot be set.
fn scalable(
    existing: &Existing,
    id: &WorkloadId,
    notes: &mut Notes,
) -> Result<Workload, &'static str> {
    let kind = scalable_kind(id)?;
    if let Some(workload) = existing.workloads.get(id) {
        return match workload.owner.as_ref().and_then(|owner| owner.workload_kind()) {
            Some(_) => Err("its Deployment sets its replicas"),
            None => Ok(workload.clone()),
        };
    }
    let pods = existing.members(id).filter(|pod| is_live(pod));
    let newest = pods.max_by_key(|pod| pod.created).filter(|_| kind != WorkloadKind::StatefulSet);
    let pod = newest.ok_or("its object is not in the input")?;
    let labels = pod.shape.labels.iter().filter(|(key, _)| *key != TEMPLATE_HASH_LABEL);
    let labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    let cause = "These are not in the input, so their new pods are like their newest";
    notes.about(Assumed, cause, id.in_full());
    Ok(Workload {
        kind,
        namespace: id.namespace.clone(),
        name: id.name.clone(),
        selector: Some(Selector::from(&labels)),
        template: PodTemplate { labels, spec: pod.spec().clone(), ..PodTemplate::default() },
        ..Workload::default()
    })
}

fn scalable_kind(id: &WorkloadId) -> Result<WorkloadKind, &'static str> {
    use WorkloadKind::{Deployment, ReplicaSet, ReplicationController, StatefulSet};
    let mut kinds = [Deployment, StatefulSet, ReplicaSet, ReplicationController].into_iter();
    kinds.find(|kind| kind.name() == id.kind).ok_or(
        "only a Deployment, StatefulSet, ReplicaSet or ReplicationController has replicas to set",
    )
}
