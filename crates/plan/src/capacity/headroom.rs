//! How many more replicas fit on the finished plan, without preempting anything.

use std::cmp::Reverse;
use std::sync::Arc;

use kubefit_model::{PODS, Workload};
use kubefit_place::Reason;

use super::scalable;
use crate::certainty::settle;
use crate::expand::Expander;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::quotas::Quotas;
use crate::review::Review;
use crate::scene::Scene;
use crate::{Error, MAX_PODS, NoteKind, Obstacle, WorkloadId, target, unlisted};

const FIRST_BATCH: usize = 16;
const LARGEST_BATCH: usize = 16_384;

#[derive(Clone, Debug)]
pub struct Headroom {
    pub id: WorkloadId,
    /// Those that it has in the plan.
    pub replicas: usize,
    pub more: usize,
    /// A resource's name, or a few words for another limit.
    pub runs_out: String,
    /// Why the next replica gets no node; `None` if the count stopped at the limit of pods.
    pub obstacle: Option<Arc<Obstacle>>,
}

/// Each workload is counted alone. `tries` are those of the scene's batch.
pub(crate) fn headroom(
    scene: &mut Scene,
    tries: &[Tried],
    names: &[String],
    namespace: Option<&str>,
) -> Result<Vec<Headroom>, Error> {
    let mut all = Vec::new();
    for name in names {
        let id = target::resolve(scene, name, namespace)?;
        let workload = match scene.replicated.workloads.get(&id) {
            Some(workload) => workload.clone(),
            None => scalable(&scene.existing, &id, &mut scene.notes)
                .map_err(|cause| Error::NotScalable { workload: id.in_full(), cause })?,
        };
        let own = scene.batch.groups.iter().filter(|group| group.id == id);
        let mut outcomes = own.flat_map(|group| &tries[group.pods.clone()]);
        let behind = outcomes.find_map(|tried| tried.outcome.clone().err());
        let wanted = scene.existing.replicas(&workload);
        // A workload of `-c` is not expanded, so pods that it lacks are part of its headroom.
        let is_expanded = scene.replicated.workloads.contains_key(&id);
        let replicas = if is_expanded { wanted } else { scene.existing.count_live(&id) };
        let (more, obstacle) = match behind {
            Some(obstacle) => (0, Some(obstacle)),
            None => {
                let mark = scene.world.cluster.mark();
                let mut quotas = scene.world.quotas.within([&workload.namespace]);
                let found = fill(scene, &mut quotas, &workload, wanted, usize::MAX);
                scene.world.cluster.rollback(mark);
                found
            }
        };
        let runs_out = obstacle.as_deref().map_or("kubefit's limit of pods".into(), runs_out);
        all.push(Headroom { id, replicas, more, runs_out, obstacle });
    }
    if !all.is_empty() {
        scene.notes.add(NoteKind::Assumed, "Replicas counted as headroom preempt no pod");
    }
    Ok(all)
}

/// Places up to `most` pods beyond `replicas`, and leaves them there.
pub(super) fn fill(
    scene: &mut Scene,
    quotas: &mut Quotas,
    workload: &Workload,
    replicas: usize,
    most: usize,
) -> (usize, Option<Arc<Obstacle>>) {
    let Scene { world, existing, inventory, notes, batch: planned, .. } = scene;
    let most =
        (MAX_PODS as usize).saturating_sub(existing.pods.len() + planned.pods.len()).min(most);
    let mut more = 0;
    while more < most {
        let count = more.clamp(FIRST_BATCH, LARGEST_BATCH).min(most - more);
        let ordinals = replicas + more..replicas + more + count;
        let mut batch =
            Expander::new(world, existing, &mut Notes::default()).further(workload, ordinals);
        quotas.admit_all(&world.cluster, &mut batch.pods);
        let tries = settle(world, existing, &mut batch);
        let placed = tries.iter().filter(|tried| tried.outcome.is_ok()).count();
        let obstacle = tries.iter().find_map(|tried| tried.outcome.clone().err());
        // Replicas share their doubts, and a review looks at every pod of the cluster.
        if more == 0 || obstacle.is_some() {
            unlisted::note(world, batch.pods.iter().zip(&tries), notes);
            Review::new(world, inventory, notes).pods(
                &batch.groups[0].id,
                &batch,
                &tries,
                0..count,
            );
        }
        more += placed;
        if obstacle.is_some() {
            return (more, obstacle);
        }
    }
    (more, None)
}

/// Nodes that never could take a replica have not run out, and a spread rule refuses some nodes
/// only because others have.
fn runs_out(obstacle: &Obstacle) -> String {
    let Some(refusal) = &obstacle.refusal else {
        let is_quota = obstacle.message.contains("exceeded quota");
        return if is_quota { "quota" } else { "something other than room" }.into();
    };
    let rank = |(reason, nodes): &&(Reason, usize)| {
        let is_too_small = matches!(reason, Reason::Insufficient { resource, needs, allocatable, .. }
            if resource != PODS && needs > allocatable);
        let is_skew = matches!(reason, Reason::Skew { .. });
        (is_too_small || scarce(reason).is_none(), is_skew, Reverse(*nodes))
    };
    let first = refusal.reasons.iter().min_by_key(rank).map(|(reason, _)| reason);
    refusal.blocker.as_ref().or(first).and_then(scarce).unwrap_or("nodes that suit it").into()
}

fn scarce(reason: &Reason) -> Option<&str> {
    Some(match reason {
        Reason::Insufficient { resource, .. } => resource,
        Reason::PortInUse(_) => "host ports",
        Reason::DiskInUse(_) | Reason::ClaimInUse(_) | Reason::NoVolume(_) => "volumes",
        Reason::AttachLimit { .. } => "volume attachments",
        Reason::NoCapacity { .. } => "storage capacity",
        Reason::Skew { .. } => "topology spread",
        Reason::PodAntiAffinity(_) | Reason::Repelled(_) => "anti-affinity domains",
        Reason::Misaligned(_) => "room on a NUMA node",
        _ => return None,
    })
}
