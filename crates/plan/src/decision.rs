//! One try of one pod: its node and its victims, or what stands in its way.

use std::sync::Arc;

use kubefit_model::{Pod, PodVolume};
use kubefit_place::{Changes, NoPreemption, Placement, Reason, Refusal};

use crate::Obstacle;
use crate::batch::{Candidate, Hindrance};
use crate::claims::{confine, may_be_in, provision_shared, unzoned_volumes};
use crate::gaps::{Gap, gaps, stand_in};
use crate::preemption::{Room, make_room};
use crate::queue::Caveat;
use crate::world::{World, zone_of};

#[derive(Clone)]
pub(crate) struct Refused {
    pub obstacle: Arc<Obstacle>,
    /// The changes after which the pod might get a node.
    pub woken_by: Changes,
    /// Preemption was tried and cannot help, so no room is held for the pod any more.
    pub ends_nomination: bool,
}

pub(crate) fn fare_alike(a: &Candidate, b: &Candidate) -> bool {
    let hindrance = |candidate: &Candidate| candidate.hindrance.as_ref().map(Arc::as_ptr);
    Arc::ptr_eq(&a.pod.shape, &b.pod.shape)
        && (&a.pod.node, hindrance(a)) == (&b.pod.node, hindrance(b))
        && !a.pod.spec().volumes.iter().any(|it| matches!(it, PodVolume::Ephemeral { .. }))
}

/// The victims are off their node on return; the pod is not on it yet.
pub(crate) fn decide(
    world: &mut World,
    candidate: &Candidate,
    hopeful: bool,
) -> Result<(Pod, Placement, Vec<Pod>), Refused> {
    let plain = |message: String, sure: bool| Refused {
        obstacle: Arc::new(Obstacle { message, refusal: None, sure }),
        woken_by: Changes::empty(),
        ends_nomination: false,
    };
    if let Some(Hindrance::Forbidden(message)) = candidate.hindrance.as_deref() {
        return Err(plain(message.clone(), true));
    }
    let gaps = gaps(world, candidate);
    let pod = match gaps.first() {
        None => candidate.pod.clone(),
        Some(_) if hopeful && !gaps.iter().any(|gap| matches!(gap, Gap::Node(_))) => {
            stand_in(world, &candidate.pod, &gaps)
        }
        Some(gap @ (Gap::Gates(_) | Gap::Claim(_) | Gap::Volume(_) | Gap::StorageClass(_)))
            if !hopeful =>
        {
            let refusal = world.cluster.choose(&candidate.pod, &world.rules(&candidate.pod)).err();
            let message = refusal.map_or_else(|| format!("{}.", gap.cause()), |it| it.to_string());
            return Err(plain(message, false));
        }
        Some(gap) => return Err(plain(format!("{}.", gap.cause()), false)),
    };
    let (rules, planned) = (world.rules(&pod), world.plan_for(&pod).cloned());
    let as_planned = planned.and_then(|(_, node)| world.cluster.try_on(&node, &pod, &rules));
    match as_planned.map_or_else(|| world.cluster.choose(&pod, &rules), Ok) {
        Ok(placement) => match placement.volumes.first().filter(|_| pod.node.is_some()) {
            Some(choice) => {
                let claim = choice.claim();
                let message =
                    format!("The claim {claim} waits for a scheduler, which nodeName bypasses.");
                Err(plain(message, true))
            }
            None => Ok((pod, placement, Vec::new())),
        },
        Err(refusal) => match make_room(world, &pod) {
            Ok(Room { placement, victims }) => Ok((pod, placement, victims)),
            Err(reason) => {
                let message = refusal_message(&pod, &refusal);
                let by_preemption = reason.as_ref().map(NoPreemption::woken_by);
                Err(Refused {
                    woken_by: refusal.woken_by() | by_preemption.unwrap_or_default(),
                    ends_nomination: matches!(reason, Some(NoPreemption::NoCandidate { .. })),
                    obstacle: Arc::new(Obstacle { message, refusal: Some(refusal), sure: true }),
                })
            }
        },
    }
}

/// Puts the pod on its node, and makes its volumes.
pub(crate) fn commit(
    world: &mut World,
    pod: Pod,
    placement: &Placement,
) -> (Option<Caveat>, Changes) {
    if pod.spec().volumes.is_empty() {
        return (None, world.cluster.assume(pod, placement));
    }
    let caveat = settle_zone(world, &pod, &placement.node);
    let changes = world.cluster.assume(pod.clone(), placement);
    provision_shared(&mut world.cluster, &pod, placement);
    (caveat, changes)
}

fn refusal_message(pod: &Pod, refusal: &Refusal) -> String {
    let Some(node) = &pod.node else { return refusal.to_string() };
    let reasons = refusal.blocker.iter().chain(refusal.reasons.iter().map(|(reason, _)| reason));
    let own = reasons
        .filter(|reason| !matches!(reason, Reason::OtherNodeNamed(_) | Reason::NotANamedNode));
    let details: Vec<String> = own.map(Reason::detail).collect();
    format!("It names the node {node}, whose kubelet would not run it: {}.", details.join("; "))
}

/// A provisioner that does not wait for the pod picks any zone. This supposes the zone of `node`,
/// and tells whether another would have done as well.
pub(crate) fn settle_zone(world: &mut World, pod: &Pod, node: &str) -> Option<Caveat> {
    let volumes = unzoned_volumes(&world.cluster, pod);
    let first = volumes.first()?;
    let (rules, cluster) = (world.rules(pod), &mut world.cluster);
    let (mut zones, mut fitting) = (0, 0);
    for (key, zone) in &world.volumes.zones {
        if may_be_in(cluster, first, zone) {
            let mark = cluster.mark();
            confine(cluster, &volumes, key, zone);
            zones += 1;
            fitting += usize::from(cluster.choose(pod, &rules).is_ok());
            cluster.rollback(mark);
        }
    }
    if let Some((key, zone)) = cluster.node(node).and_then(|load| zone_of(load.node)) {
        let zone = zone.clone();
        confine(cluster, &volumes, key, &zone);
    }
    // Two volumes of one pod can also land apart.
    let safe = zones <= 1 || (fitting == zones && volumes.len() == 1);
    Some(if safe { Caveat::AnyZone } else { Caveat::SomeZones })
}
