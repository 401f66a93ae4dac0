//! HorizontalPodAutoscalers, and KEDA's ScaledObjects: the replicas that they hold a workload at.

use crate::control_plane::ControlPlane;
use crate::owners::WorkloadId;

/// Where the workload's autoscalers take it from the `stated` replicas. The load that brought it
/// to its present count will do so again.
pub fn replicas(cp: &ControlPlane, id: &WorkloadId, stated: usize) -> usize {
    // An autoscaler leaves a workload alone that has been scaled to zero.
    let Some(autoscalers) = cp.facts.horizontals.get(id).filter(|_| stated > 0) else {
        return stated;
    };
    let present = cp.find_controller(id).map_or(0, |id| cp.controller(id).replicas);
    let each = autoscalers.iter().map(|hpa| {
        let most = Some(hpa.max_replicas as usize).filter(|most| *most > 0).unwrap_or(usize::MAX);
        stated
            .max(present)
            .max(hpa.current_replicas.unwrap_or(0) as usize)
            .min(most)
            .max(hpa.min_replicas as usize)
    });
    each.max().unwrap_or(stated)
}
