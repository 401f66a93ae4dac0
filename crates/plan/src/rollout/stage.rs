//! The cluster while rollouts run on it: pods start and go, and others wait for their room.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{Key, Pod, Text};
use kubefit_place::Reason;

use crate::Obstacle;
use crate::batch::{Batch, Candidate, Group};
use crate::certainty::settle;
use crate::claims::{claims_of, is_shared, provision_shared};
use crate::decision::{decide, fare_alike, settle_zone};
use crate::expand::Existing;
use crate::namespaces::unknown_namespace;
use crate::quotas::Quotas;
use crate::world::World;
use crate::{Change, WorkloadId};

pub(super) struct Stage<'a> {
    pub world: &'a mut World,
    existing: &'a Existing,
    pub quotas: Quotas,
    /// Pods of other workloads that want a node: new ones, and the successors of victims.
    pub waiting: VecDeque<Candidate>,
    /// Deleted by their rollouts, so that they have no successor if they were victims.
    retired: HashSet<Key>,
    pub preempted: usize,
}

/// Why a rollout goes no further.
#[derive(Clone)]
pub(super) struct Stuck {
    /// Such as "The next pod gets no node".
    pub what: String,
    pub obstacle: Arc<Obstacle>,
}

impl<'a> Stage<'a> {
    pub fn new(
        world: &'a mut World,
        existing: &'a Existing,
        quotas: Quotas,
        waiting: &[Candidate],
    ) -> Self {
        let waiting = waiting.iter().cloned().collect();
        Self { world, existing, quotas, waiting, retired: HashSet::new(), preempted: 0 }
    }

    /// Gives the pod a node, supposing that all which the input does not tell goes well.
    pub fn start(&mut self, candidate: &Candidate) -> Result<Text, Arc<Obstacle>> {
        let (pod, placement, victims) =
            decide(self.world, candidate, true).map_err(|refused| refused.obstacle)?;
        settle_zone(self.world, &pod, &placement.node);
        self.world.cluster.assume(pod.clone(), &placement);
        provision_shared(&mut self.world.cluster, &pod, &placement);
        for victim in victims.into_iter().filter(|victim| !victim.terminating) {
            self.preempted += 1;
            if victim.shape.owner.is_some() && !victim.shape.mirror {
                let pod = Pod { node: None, ..victim };
                self.waiting.push_back(Candidate { pod, exists: true, hindrance: None });
            }
        }
        Ok(placement.node)
    }

    /// As [`Self::start`], for a pod that a rollout depends on. `what` names it.
    pub fn start_own(&mut self, candidate: &Candidate, what: &str) -> Result<Text, Stuck> {
        let is_new = candidate.is_to_be_made();
        if is_new && let Err(denial) = self.quotas.admit(&self.world.cluster, &candidate.pod) {
            let obstacle = Obstacle { message: denial.sentence(), refusal: None, sure: true };
            return Err(Stuck {
                what: format!("{what} cannot start"),
                obstacle: Arc::new(obstacle),
            });
        }
        self.start(candidate).map_err(|mut obstacle| {
            // The next try charges it again.
            if is_new {
                self.quotas.release(&candidate.pod);
            }
            let fate = match obstacle.refusal {
                Some(_) => "gets no node",
                None => "cannot start",
            };
            if obstacle.sure && !self.is_sure(candidate, &obstacle) {
                Arc::make_mut(&mut obstacle).sure = false;
            }
            Stuck { what: format!("{what} {fate}"), obstacle }
        })
    }

    /// Where the input is incomplete, the plan's own rules decide whether that matters.
    fn is_sure(&mut self, candidate: &Candidate, obstacle: &Obstacle) -> bool {
        let world = &mut *self.world;
        let mut reasons = obstacle.refusal.iter().flat_map(|refusal| &refusal.reasons);
        if world.unlisted.is_empty()
            && world.missing_nodes.is_empty()
            && candidate.pod.node.is_none()
            && unknown_namespace(world, &candidate.pod, &[]).is_none()
            && !reasons.any(|(reason, _)| matches!(reason, Reason::Misaligned(_)))
        {
            return true;
        }
        let mut batch = Batch::default();
        batch.groups.push(Group::new(WorkloadId::of_pod(&candidate.pod), Change::Created, 0..1));
        batch.pods.push(candidate.clone());
        let mark = world.cluster.mark();
        let tries = settle(world, self.existing, &mut batch);
        world.cluster.rollback(mark);
        tries.first().is_some_and(|tried| tried.outcome.as_ref().is_err_and(|it| it.sure))
    }

    /// The scheduler lets a pod go to another node than the one to which its ReadWriteOnce volume
    /// is attached for `old`. It then never becomes ready.
    pub fn check_attachment(&mut self, new: &Pod, old: &Pod) -> Result<(), Stuck> {
        let (rules, cluster) = (self.world.rules(new), &mut self.world.cluster);
        let held = claims_of(cluster, new).find(|claim| {
            !is_shared(claim) && claims_of(cluster, old).any(|it| it.name == claim.name)
        });
        let (Some(claim), Some(home)) = (held, &old.node) else { return Ok(()) };
        let volume = claim.bound_volume().and_then(|name| cluster.volume(name));
        let (claim, attaches) = (claim.name.clone(), volume.is_some_and(|it| it.handle.is_some()));
        let Ok(best) = cluster.choose(new, &rules) else { return Ok(()) };
        let may_stray = best.node != *home || {
            let nodes = cluster.survey(new, &rules).nodes;
            nodes.iter().any(|node| node.reasons.is_empty() && node.name != *home)
        };
        if !may_stray {
            return Ok(());
        }
        let may_stay =
            cluster.choose(&Pod { node: old.node.clone(), ..new.clone() }, &rules).is_ok();
        let what =
            format!("The next pod {} to another node", if may_stay { "may go" } else { "goes" });
        let message = format!("an old pod holds the ReadWriteOnce claim {claim} on {home}.");
        let obstacle = Arc::new(Obstacle { message, refusal: None, sure: attaches && !may_stay });
        Err(Stuck { what: format!("{what}, where its volume cannot attach"), obstacle })
    }

    pub fn retire(&mut self, pod: &Pod) {
        self.world.cluster.remove(&pod.key());
        self.quotas.release(pod);
        self.retired.insert(pod.key());
    }

    /// Waiting pods are ahead of a rollout's next pod for the room that an old one leaves. Only
    /// one is refused each time, which keeps the cost linear.
    pub fn offer_room(&mut self) {
        while let Some(next) = self.waiting.pop_front() {
            if self.retired.contains(&next.pod.key()) {
                continue;
            }
            let rules = self.world.rules(&next.pod);
            if self.world.cluster.choose(&next.pod, &rules).is_err() || self.start(&next).is_err() {
                return self.waiting.push_back(next);
            }
        }
    }

    /// Tries each waiting pod, and returns whether any started.
    pub fn serve_waiting(&mut self) -> bool {
        let (mut refused, mut started) = (Vec::new(), false);
        while let Some(next) = self.waiting.pop_front() {
            if self.retired.contains(&next.pod.key()) {
                continue;
            }
            if refused.last().is_some_and(|it| fare_alike(it, &next)) || self.start(&next).is_err()
            {
                refused.push(next);
            } else {
                started = true;
            }
        }
        self.waiting = refused.into();
        started
    }
}
