//! A HorizontalPodAutoscaler takes its workload to `minReplicas`, whatever the manifest says.

use super::headroom::fill;
use crate::NoteKind::{Doubt, Finding};
use crate::expand::Expander;
use crate::scene::Scene;

/// Notes the workloads of `-f` that have fewer replicas than that, and whether the rest fit.
pub(crate) fn autoscalers_minimum(scene: &mut Scene) {
    let mark = scene.world.cluster.mark();
    for (id, least) in std::mem::take(&mut scene.replicated.minima) {
        let Some(workload) = scene.replicated.workloads.get(&id).cloned() else { continue };
        let replicas =
            Expander::new(&mut scene.world, &scene.existing, &mut scene.notes).wanted(&workload);
        // An autoscaler leaves a workload alone that has been scaled to zero.
        if (1..least as usize).contains(&replicas) {
            let missing = least as usize - replicas;
            let (kind, outcome) = match fill(scene, &workload, replicas, missing).0 == missing {
                true => (Finding, "which fit, and are not shown"),
                false => (Doubt, "which may not all fit (try --scale)"),
            };
            let cause = format!("Autoscalers add replicas up to their minReplicas, {outcome}");
            scene.notes.about(kind, cause, id.in_full());
        }
    }
    scene.world.cluster.rollback(mark);
}
