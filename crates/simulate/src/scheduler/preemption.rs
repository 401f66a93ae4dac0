//! Carries out the engine's preemptions: the victims go at once, and the pod takes their room.

use kubefit_model::{Pod, Text};
use kubefit_place::{NoPreemption, Placement};

use crate::control_plane::ControlPlane;

/// With a budget that does not allow its eviction.
pub(super) type Victim = (Pod, Option<Text>);

/// The victims are off their nodes already, the most important first.
type Room = (Placement, Vec<Victim>);

pub fn nominated_node(pod: &Pod) -> Option<&Text> {
    pod.attempt.as_ref()?.nominated_node.as_ref().filter(|_| pod.node.is_none())
}

/// For a pod that every node has refused. On failure nothing has changed, and the error is the
/// engine's reason, if it has one.
pub(super) fn make_room(cp: &mut ControlPlane, pod: &Pod) -> Result<Room, Option<NoPreemption>> {
    if cp.work.options.forbids_preemption {
        return Err(None);
    }
    cp.publish_budgets();
    let mark = cp.cluster.mark();
    let room = evict_until_it_fits(cp, pod);
    match room {
        Ok(_) => cp.cluster.commit(mark),
        Err(_) => cp.cluster.rollback(mark),
    }
    room
}

pub fn why_not_preempt(cp: &mut ControlPlane, pod: &Pod) -> Option<NoPreemption> {
    let mark = cp.cluster.mark();
    let reason = evict_until_it_fits(cp, pod).err().flatten();
    cp.cluster.rollback(mark);
    reason
}

/// Whether the pod would get a node, by preemption if need be.
pub(crate) fn could_run(cp: &mut ControlPlane, pod: &Pod) -> bool {
    let mark = cp.cluster.mark();
    let fits = cp.cluster.choose(pod, &cp.facts.profile(pod)).is_ok()
        || evict_until_it_fits(cp, pod).is_ok();
    cp.cluster.rollback(mark);
    fits
}

fn evict_until_it_fits(cp: &mut ControlPlane, pod: &Pod) -> Result<Room, Option<NoPreemption>> {
    let (rules, cluster) = (cp.facts.profile(pod), &mut cp.cluster);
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
                Vec::from_iter(preemption.victims.into_iter().zip(preemption.violated_budgets))
            }
            // The scheduler waits for the victims of an earlier preemption.
            Err(NoPreemption::VictimsLeaving) => {
                let node = cluster.nomination(pod.namespace(), &pod.name);
                let there = node.into_iter().flat_map(|node| cluster.pods_on(node));
                let leaving = there.filter(|it| it.terminating && it.priority() < pod.priority());
                leaving.map(|pod| (pod.clone(), None)).collect()
            }
            Err(reason) => return Err(Some(reason)),
        };
        if leaving.is_empty() {
            return Err(None);
        }
        for (victim, _) in &leaving {
            cluster.remove(&victim.key());
        }
        victims.extend(leaving);
        if let Ok(placement) = cluster.choose(pod, &rules) {
            return Ok((placement, victims));
        }
    }
}
