//! What the outcome of an outage rests on, told without a look at the pods that stay.

use hashbrown::HashMap;
use kubefit_model::{Effect, Kind, Pod, PodShape, PodTerm, Text, WorkloadKind, apply_defaults};

use super::closure::Closure;
use crate::NoteKind::{Assumed, Doubt, Finding, NotChecked};
use crate::batch::Batch;
use crate::claims::{claims_of, is_shared};
use crate::expand::Existing;
use crate::namespaces::repellents;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::review::Review;
use crate::scene::Scene;
use crate::world::{World, is_control_plane};
use crate::{WorkloadId, unlisted};

/// What a review needs to know of all pods, gathered once.
pub(super) struct Background {
    repellents: Vec<PodTerm>,
    /// The pods of each ReadWriteOnce claim, by its namespace and name.
    users: HashMap<(Text, Text), Vec<Text>>,
    control_plane: Vec<Text>,
}

impl Background {
    pub fn of(world: &World) -> Self {
        let mut users: HashMap<_, Vec<_>> = HashMap::new();
        for pod in world.pods().filter(|pod| !pod.terminating) {
            for claim in claims_of(&world.cluster, pod).filter(|claim| !is_shared(claim)) {
                let key = (claim.namespace.clone(), claim.name.clone());
                users.entry(key).or_default().push(pod.name.clone());
            }
        }
        let nodes = world.cluster.nodes().map(|load| load.node);
        let control_plane =
            nodes.filter(|it| is_control_plane(it)).map(|it| it.name.clone()).collect();
        Self { repellents: repellents(world).into_iter().cloned().collect(), users, control_plane }
    }

    /// `failed` is in order of name.
    pub fn on_failure(&self, failed: &[Text], must_move: bool, notes: &mut Notes) {
        let down = self.control_plane.iter().filter(|it| failed.binary_search(it).is_ok());
        if down.clone().count() * 2 >= self.control_plane.len() {
            let cause = "Half of the control plane or more is down, so that perhaps no pod is replaced, without";
            down.for_each(|node| {
                notes.about(if must_move { Doubt } else { Finding }, cause, node.as_str())
            });
        }
    }

    pub fn review(&self, scene: &Scene, batch: &Batch, tries: &[Tried], notes: &mut Notes) {
        let Scene { world, inventory, .. } = scene;
        unlisted::note(world, batch.pods.iter().zip(tries), notes);
        let claims = batch.pods.iter().flat_map(|it| claims_of(&world.cluster, &it.pod));
        let crowded = claims.map(|it| (&it.namespace, &it.name)).filter(|&(namespace, name)| {
            let users = self.users.get(&(namespace.clone(), name.clone())).into_iter().flatten();
            let mut nodes =
                users.filter_map(|pod| world.cluster.pod(namespace, pod)?.node.as_ref());
            nodes.next().is_some_and(|first| nodes.any(|node| node != first))
        });
        let repellents = self.repellents.iter().collect();
        let mut review = Review::knowing(world, inventory, notes, repellents, crowded.collect());
        for group in &batch.groups {
            review.pods(&group.id, batch, tries, group.pods.clone());
        }
        batch.evictions.iter().for_each(|eviction| review.eviction(eviction));
    }
}

pub(super) fn on_closure(world: &World, closure: Closure, notes: &mut Notes) {
    match closure {
        Closure::Drain => {
            notes.add(Assumed, "A drain may delete emptyDir data, and each replacement gets ready");
            if world.unlisted.contains(&Kind::Budget) {
                notes.add(Doubt, "Budgets could not be listed, and one might block the drain");
            }
        }
        Closure::Failure => notes.add(
            Assumed,
            "A failed node stays in the cluster, tainted as unreachable, and its pods are replaced \
             once their toleration of that ends (5 minutes by default)",
        ),
    }
    notes.add(NotChecked, "A node autoscaler may add nodes for pods that are stuck");
}

/// Of a pod that has a controller.
pub(super) fn on_departure(
    existing: &Existing,
    pod: &Pod,
    id: &WorkloadId,
    closure: Closure,
    notes: &mut Notes,
) {
    let kind = pod.shape.owner.as_ref().and_then(|owner| owner.workload_kind());
    if kind.is_none_or(|kind| kind == WorkloadKind::Job) {
        notes.about(Assumed, "These make the pods that they lose again", id.in_full());
    }
    if closure == Closure::Failure && kind == Some(WorkloadKind::StatefulSet) {
        let cause = "Someone deletes the failed Node or marks it out of service, without which \
                     these do not replace their pods";
        notes.about(Assumed, cause, id.in_full());
    }
    if existing.is_untouched(pod) && is_outgrown(existing, pod) {
        let cause = "These make their next pods from a template that asks for more, or for other \
                     nodes, than the pods that were moved";
        notes.about(Doubt, cause, id.in_full());
    }
    let evicting = closure.taint(Effect::NoExecute);
    let toleration = pod.spec().tolerations.iter().find(|it| it.tolerates(&evicting));
    let never_leaves = closure == Closure::Failure && toleration.is_some_and(|it| !it.expires);
    if never_leaves || pod.spec().tolerates(&closure.taint(Effect::NoSchedule)) {
        let (kind, cause) = match closure {
            Closure::Drain => (Finding, "These tolerate a cordon, and may return to the node"),
            Closure::Failure => (
                Doubt,
                "These tolerate an unreachable node, and may be on it until the Node is deleted",
            ),
        };
        notes.about(kind, cause, id.in_full());
    }
}

/// As after a change to an `OnDelete` StatefulSet, or after a pod was shrunk in place.
fn is_outgrown(existing: &Existing, pod: &Pod) -> bool {
    let maker = existing.owners.chain(&pod.shape).find_map(|id| existing.workloads.get(&id));
    maker.is_some_and(|maker| {
        let mut next = PodShape { spec: maker.template.spec.clone(), ..PodShape::default() };
        apply_defaults(&mut next);
        let (held, spec) = (pod.shape.requests(), pod.spec());
        !next.requests().beyond(&held).is_empty()
            || !spec.node_selector.include(&next.spec.node_selector)
            || (next.spec.node_affinity.required.is_some()
                && next.spec.node_affinity.required != spec.node_affinity.required)
    })
}
