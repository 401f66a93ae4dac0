//! The controllers. Each looks only at its own pods, and only once one of them has changed.
//!
//! One that no question has applied wants nothing but to replace the pods that it loses.

pub mod bare_pod;
pub mod custom;
pub mod daemon_set;
mod departures;
mod deployment;
pub mod disruption;
pub mod horizontal;
mod job;
pub mod new_node;
pub(crate) mod node_pool;
mod pods;
mod revision;
mod stateful_set;
pub mod strategy;
mod successor;
mod template;

use std::sync::Arc;

use kubefit_model::{Workload, WorkloadKind};

pub use self::pods::only_node;
pub(crate) use self::stateful_set::first_not_ready;
pub(crate) use self::successor::lose;
pub use self::successor::replace;
pub use self::template::same_template;
use crate::control_plane::ControlPlane;
use crate::owners::WorkloadId;
use crate::record::ControllerId;

/// Gives a workload to its controller, which acts on it in the next run.
pub fn apply(cp: &mut ControlPlane, workload: Arc<Workload>) -> ControllerId {
    let (id, replicas) = (cp.controller_for(&WorkloadId::of(&workload)), wanted(cp, &workload));
    let had = cp.controller(id).object.as_ref().and_then(|workload| workload.replicas);
    revision::revise(cp, id, Arc::clone(&workload));
    cp.controller_mut(id).replicas = replicas;
    match workload.kind {
        WorkloadKind::StatefulSet => stateful_set::begin(cp, id),
        WorkloadKind::DaemonSet => daemon_set::begin(cp, id),
        WorkloadKind::Job | WorkloadKind::CronJob => job::begin(cp, id),
        // In the middle of a rollout there are more pods than replicas; applying again removes none.
        _ => deployment::begin(cp, id, had.is_none_or(|had| replicas < had as usize)),
    }
    cp.work.dirty.insert(id);
    id
}

/// Asks a controller that has been applied for more replicas.
pub fn scale_up(cp: &mut ControlPlane, id: ControllerId, more: usize) {
    let had = cp.controller(id).replicas;
    cp.controller_mut(id).replicas += more;
    match cp.controller(id).kind {
        Some(WorkloadKind::StatefulSet) => stateful_set::add(cp, id, had..had + more),
        _ => pods::add(cp, id, more),
    }
}

/// How many pods the workload runs at once, when it is applied.
pub fn wanted(cp: &ControlPlane, workload: &Workload) -> usize {
    let known = cp.find_controller(&WorkloadId::of(workload));
    match workload.kind {
        WorkloadKind::DaemonSet => {
            daemon_set::nodes_served(workload, cp.cluster.nodes().map(|load| load.node))
        }
        WorkloadKind::Job | WorkloadKind::CronJob => job::wanted(cp, known, workload),
        _ => {
            let stored = known.and_then(|id| cp.controller(id).object.as_ref()?.replicas);
            let live = || known.map_or(0, |id| cp.members(id).count_live()).max(1);
            workload.replicas.or(stored).map_or_else(live, |count| count as usize)
        }
    }
}

pub(crate) fn reconcile(cp: &mut ControlPlane, id: ControllerId) {
    match cp.controller(id).kind {
        Some(WorkloadKind::StatefulSet) => stateful_set::reconcile(cp, id),
        Some(WorkloadKind::DaemonSet) => daemon_set::reconcile(cp, id),
        Some(WorkloadKind::Job | WorkloadKind::CronJob) | None => pods::create_planned(cp, id),
        Some(_) => deployment::reconcile(cp, id),
    }
}
