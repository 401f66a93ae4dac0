//! Carries out the engine's preemptions: the victims go at once, and the pod takes their room.

use kubefit_model::{Pod, Text};
use kubefit_place::{NoPreemption, Placement};

use crate::world::World;

/// The highest priority that a user's PriorityClass can have.
pub(crate) const TOP_USER_PRIORITY: i32 = 1_000_000_000;

pub(crate) struct Room {
    pub placement: Placement,
    /// Off their nodes already, the most important first.
    pub victims: Vec<Pod>,
}

pub(crate) fn nominated_node(pod: &Pod) -> Option<&Text> {
    pod.attempt.as_ref()?.nominated_node.as_ref().filter(|_| pod.node.is_none())
}

/// For a pod that every node has refused. On failure nothing has changed, and the error is the
/// engine's reason, if it has one.
pub(crate) fn make_room(world: &mut World, pod: &Pod) -> Result<Room, Option<NoPreemption>> {
    let mark = world.cluster.mark();
    let room = evict_until_it_fits(world, pod);
    match room {
        Ok(_) => world.cluster.commit(mark),
        Err(_) => world.cluster.rollback(mark),
    }
    room
}

/// Whether the pod would get a node, by preemption if need be.
pub(crate) fn could_run(world: &mut World, pod: &Pod) -> bool {
    let mark = world.cluster.mark();
    let fits = world.cluster.choose(pod, &world.rules(pod)).is_ok()
        || evict_until_it_fits(world, pod).is_ok();
    world.cluster.rollback(mark);
    fits
}

fn evict_until_it_fits(world: &mut World, pod: &Pod) -> Result<Room, Option<NoPreemption>> {
    let (rules, cluster) = (world.rules(pod), &mut world.cluster);
    if !rules.preempts {
        return Err(None);
    }
    let mut victims = Vec::new();
    loop {
        let leaving = match cluster.preempt(pod, &rules) {
            Ok(preemption) => {
                for key in &preemption.displaced {
                    cluster.remove(key);
                }
                cluster.nominate(pod, Some(&preemption.node));
                preemption.victims
            }
            // The scheduler waits for the victims of an earlier preemption.
            Err(NoPreemption::VictimsLeaving) => {
                let node = cluster.nomination(pod.namespace(), &pod.name);
                let there = node.into_iter().flat_map(|node| cluster.pods_on(node));
                let leaving = there.filter(|it| it.terminating && it.priority() < pod.priority());
                leaving.cloned().collect()
            }
            Err(reason) => return Err(Some(reason)),
        };
        if leaving.is_empty() {
            return Err(None);
        }
        for victim in &leaving {
            cluster.remove(&victim.key());
        }
        victims.extend(leaving);
        if let Ok(placement) = cluster.choose(pod, &rules) {
            return Ok(Room { placement, victims });
        }
    }
}
