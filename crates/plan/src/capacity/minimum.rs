//! A HorizontalPodAutoscaler takes its workload to `minReplicas`, whatever the manifest says.

use super::headroom::fill;
use crate::NoteKind::{Doubt, Finding};
use crate::WorkloadId;
use crate::scene::Scene;

/// Notes the workloads that have fewer replicas than that, and whether the rest fit.
pub(crate) fn autoscalers_minimum(scene: &mut Scene) {
    let short = std::mem::take(&mut scene.replicated.short);
    let mut quotas = scene.world.quotas.within(short.iter().map(|(it, _)| &it.namespace));
    let mark = scene.world.cluster.mark();
    for (workload, least) in &short {
        let replicas = scene.existing.replicas(workload);
        let missing = *least as usize - replicas;
        let (placed, _) = fill(scene, &mut quotas, workload, replicas, missing);
        let (kind, outcome) = match placed == missing {
            true => (Finding, "which fit, and are not shown"),
            false => (Doubt, "which may not all fit (try --scale)"),
        };
        let cause = format!("Autoscalers add replicas up to their minReplicas, {outcome}");
        scene.notes.about(kind, cause, WorkloadId::of(workload).in_full());
    }
    scene.world.cluster.rollback(mark);
}
