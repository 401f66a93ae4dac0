//! Places a batch in order, and retries the pods that later placements could have helped.

use std::cmp::Reverse;
use std::sync::Arc;

use kubefit_model::{Pod, PodVolume, Text};
use kubefit_place::{Changes, Placement, Reason, Refusal};

use crate::Obstacle;
use crate::claims::{confine, may_be_in, provision_shared, unzoned_volumes};
use crate::gaps::{Gap, gaps, stand_in};
use crate::scene::{Batch, Candidate, Hindrance};
use crate::world::{World, zone_of};

/// The last try of one pod.
#[derive(Clone)]
pub(crate) struct Tried {
    pub outcome: Result<Text, Arc<Obstacle>>,
    /// How many tries of any pod came before it.
    pub turn: usize,
    pub caveat: Option<Caveat>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caveat {
    /// It fits wherever its new volume is made.
    AnyZone,
    /// It fits only if its new volume is made in some zones.
    SomeZones,
    /// It fits once pods of lower priority are gone.
    Preempts,
    /// It fits if the pods that have gaps are placed.
    Depends,
    /// The pod before it in an ordered group has no node.
    Follows,
}

struct Run<'a> {
    world: &'a mut World,
    batch: &'a Batch,
    /// Pods with gaps are placed as their stand-ins.
    hopeful: bool,
    tries: Vec<Option<Tried>>,
    turn: usize,
    last_turn: usize,
    /// The latest refusal, while nothing has changed since: the next replica would get the same.
    refused: Option<(usize, Arc<Obstacle>)>,
}

/// Brings the cluster to the state in which `settle` made the try of that turn.
pub(crate) fn replay(world: &mut World, batch: &Batch, turn: usize) {
    run(world, batch, false, turn);
}

impl Tried {
    pub fn unsure(&mut self) {
        if let Err(obstacle) = &mut self.outcome
            && obstacle.sure
        {
            Arc::make_mut(obstacle).sure = false;
        }
    }
}

pub(crate) fn run(world: &mut World, batch: &Batch, hopeful: bool, last_turn: usize) -> Vec<Tried> {
    let tries = vec![None; batch.pods.len()];
    let mut run = Run { world, batch, hopeful, tries, turn: 0, last_turn, refused: None };
    let mut waiting = order(batch);
    let mut changes = Changes::all();
    while !waiting.is_empty() && !changes.is_empty() {
        let before = std::mem::replace(&mut changes, Changes::empty());
        waiting.retain(|&(at, follows)| match run.visit(at, follows, before | changes) {
            Some(change) => {
                changes |= change | Changes::POD_ADDED;
                false
            }
            None => true,
        });
    }
    run.tries.into_iter().flatten().collect()
}

/// Pods that name their node need no scheduler, and so come first. At equal priority, pods that
/// are already pending are ahead of new ones. Each is paired with whether it follows another.
fn order(batch: &Batch) -> Vec<(usize, bool)> {
    let mut groups: Vec<_> = batch.groups.iter().filter(|group| !group.pods.is_empty()).collect();
    groups.sort_by_key(|group| (&batch.pods[group.pods.start].pod.name, &group.id));
    let mut order = Vec::with_capacity(batch.pods.len());
    for group in groups {
        let follows = |at: usize| group.ordered && at > group.pods.start && !batch.pods[at].exists;
        order.extend(group.pods.clone().map(|at| (at, follows(at))));
    }
    order.sort_by_key(|&(at, _)| {
        let Candidate { pod, exists, .. } = &batch.pods[at];
        (pod.node.is_none(), Reverse(pod.priority()), !exists)
    });
    order
}

impl Run<'_> {
    /// Tries the pod if it is worth it, and returns what its placement changed.
    fn visit(&mut self, at: usize, follows: bool, changes: Changes) -> Option<Changes> {
        let worth_it = self.tries[at].as_ref().is_none_or(|last| {
            let refusal = last.outcome.as_ref().err().and_then(|it| it.refusal.as_ref());
            last.caveat == Some(Caveat::Follows)
                || refusal.is_some_and(|it| changes.intersects(it.woken_by()))
        });
        if !worth_it || self.turn == self.last_turn {
            return None;
        }
        let turn = self.turn;
        self.turn += 1;
        if follows && let Some(obstacle) = self.held_up_by(at - 1) {
            self.tries[at] =
                Some(Tried { outcome: Err(obstacle), turn, caveat: Some(Caveat::Follows) });
            return None;
        }
        match self.decide(at) {
            Ok((pod, placement)) => {
                let (caveat, changes) = self.commit(pod, &placement);
                self.tries[at] = Some(Tried { outcome: Ok(placement.node), turn, caveat });
                Some(changes)
            }
            Err(obstacle) => {
                self.tries[at] = Some(Tried { outcome: Err(obstacle), turn, caveat: None });
                None
            }
        }
    }

    /// Never sure by itself: the pod that it waits for settles the verdict.
    fn held_up_by(&self, earlier: usize) -> Option<Arc<Obstacle>> {
        match &self.tries[earlier] {
            Some(Tried { outcome: Ok(_), .. }) => None,
            Some(Tried { outcome: Err(obstacle), caveat: Some(Caveat::Follows), .. }) => {
                Some(Arc::clone(obstacle))
            }
            _ => {
                let name = &self.batch.pods[earlier].pod.name;
                let message = format!("It is not created until {name} runs (OrderedReady).");
                Some(Arc::new(Obstacle { message, refusal: None, sure: false }))
            }
        }
    }

    fn decide(&mut self, at: usize) -> Result<(Pod, Placement), Arc<Obstacle>> {
        let candidate = &self.batch.pods[at];
        if let Some((earlier, obstacle)) = &self.refused
            && fare_alike(&self.batch.pods[*earlier], candidate)
        {
            return Err(Arc::clone(obstacle));
        }
        decide(self.world, candidate, self.hopeful).map_err(|obstacle| {
            let obstacle = Arc::new(obstacle);
            self.refused = Some((at, Arc::clone(&obstacle)));
            obstacle
        })
    }

    fn commit(&mut self, pod: Pod, placement: &Placement) -> (Option<Caveat>, Changes) {
        self.refused = None;
        if pod.spec().volumes.is_empty() {
            return (None, self.world.cluster.assume(pod, placement));
        }
        let caveat = settle_zone(self.world, &pod, &placement.node);
        let changes = self.world.cluster.assume(pod.clone(), placement);
        provision_shared(&mut self.world.cluster, &pod, placement);
        (caveat, changes)
    }
}

pub(crate) fn fare_alike(a: &Candidate, b: &Candidate) -> bool {
    let hindrance = |candidate: &Candidate| candidate.hindrance.as_ref().map(Arc::as_ptr);
    Arc::ptr_eq(&a.pod.shape, &b.pod.shape)
        && (&a.pod.node, hindrance(a)) == (&b.pod.node, hindrance(b))
        && !a.pod.spec().volumes.iter().any(|it| matches!(it, PodVolume::Ephemeral { .. }))
}

pub(crate) fn decide(
    world: &mut World,
    candidate: &Candidate,
    hopeful: bool,
) -> Result<(Pod, Placement), Obstacle> {
    let plain = |message: String, sure: bool| Obstacle { message, refusal: None, sure };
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
    match world.cluster.choose(&pod, &world.rules(&pod)) {
        Ok(placement) => match placement.volumes.first().filter(|_| pod.node.is_some()) {
            Some(choice) => {
                let claim = choice.claim();
                let message =
                    format!("The claim {claim} waits for a scheduler, which nodeName bypasses.");
                Err(plain(message, true))
            }
            None => Ok((pod, placement)),
        },
        Err(refusal) => Err(Obstacle {
            message: refusal_message(&pod, &refusal),
            refusal: Some(refusal),
            sure: true,
        }),
    }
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
fn settle_zone(world: &mut World, pod: &Pod, node: &str) -> Option<Caveat> {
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
