//! Between the choice of a node and the binding, a pod's claims get their volumes and their devices.
//!
//! The pod keeps its room but no place in the queue, and moves on only when the watch shows a
//! change. Every write is guarded by a version, so of two that want one volume only one can land.

mod claim_binding;
mod pvc_binding;
mod step;
mod waits;

use std::time::Instant;

use kubefit_model::{Key, Kind, StableSort};

use self::claim_binding::ClaimBinding;
use self::pvc_binding::PvcBinding;
pub(super) use self::step::Write;
use self::step::{Fault, Progress, Step};
use self::waits::Phase;
pub(super) use self::waits::Waits;
use super::binding::WRITE_LIFETIME;
use super::{Decision, Effect, PodId, Scheduler, WriteError};
use crate::Placement;

impl Scheduler {
    pub(super) fn pre_bind(&mut self, id: PodId, placement: Placement, now: Instant) {
        let (Placement { node, volumes, claims }, pod) = (placement, &self.pending[id].pod);
        let volumes = volumes
            .iter()
            .map(|choice| PvcBinding::new(&self.cluster, pod.namespace(), choice, &node));
        let claims = claims.into_iter().map(|choice| ClaimBinding::new(&self.cluster, pod, choice));
        let mut steps: Vec<Box<dyn Step>> =
            volumes.map(|it| Box::new(it) as _).chain(claims.map(|it| Box::new(it) as _)).collect();
        // One at a time, and provisioning last: no volume is made on a node that is then lost.
        steps.stable_sort_by_key(|step| step.provisions());
        // A volume made there is of no use elsewhere, so the room must outlast a restart.
        if steps.iter().any(|step| step.provisions()) {
            self.nominate(id, Some(node.clone()));
            self.conditions.review(id);
        }
        let node_key = Key::global(Kind::Node, node.clone());
        self.waits.insert(id, node, steps);
        self.waits.follow(id, node_key);
        self.review_steps(id, now);
    }

    /// Call once the cluster has taken in a change to the object.
    pub(super) fn review_followers(&mut self, key: &Key, now: Instant) {
        for id in self.waits.followers(key).collect::<Vec<_>>() {
            self.review_steps(id, now);
        }
    }

    /// A write that the lists do not show is made again.
    pub(super) fn doubt_writes(&mut self, id: PodId, now: Instant) {
        let Some(wait) = self.waits.of_pod.get_mut(&id) else { return };
        wait.steps.iter_mut().for_each(|step| step.set_written(false));
        self.review_steps(id, now);
    }

    fn review_steps(&mut self, id: PodId, now: Instant) {
        let Some(wait) = self.waits.of_pod.get_mut(&id) else { return };
        let least = match self.cluster.node(&wait.node) {
            None => Err((0, Fault::Other(format!("node \"{}\" was deleted", wait.node)))),
            Some(load) => wait.steps.iter_mut().enumerate().try_fold(
                (Progress::Bound, 0),
                |least, (at, step)| {
                    Ok(least.min((
                        step.progress(&self.cluster, load.node).map_err(|fault| (at, fault))?,
                        at,
                    )))
                },
            ),
        };
        let keys = Vec::from_iter(wait.steps.iter().flat_map(|step| step.followed(&self.cluster)));
        match (least, &wait.phase) {
            (Err((at, fault)), _) => self.give_up(id, at, fault, now),
            (Ok((Progress::Bound, _)), _) => {
                self.end_wait(id, |step| !step.keeps_reservation());
                self.permit(id);
            }
            (Ok((Progress::Written, _)), Phase::Written(_)) => {}
            (Ok((Progress::Written, at)), _) => {
                let deadline = now.checked_add(wait.steps[at].timeout(&self.pending[id].profile));
                self.waits.enter(id, Phase::Written(at), deadline);
            }
            (Ok((_, next)), Phase::Due(at) | Phase::Sent(at, _)) if next == *at => {}
            (Ok((_, next)), Phase::Doubtful(at, sent, _))
                if next == *at && wait.steps[next].write(&self.cluster) == *sent => {}
            (Ok((_, next)), _) => self.waits.enter(id, Phase::Due(next), None),
        }
        keys.into_iter().for_each(|key| self.waits.follow(id, key));
    }

    pub(super) fn next_pre_bind_write(&mut self) -> Option<Decision> {
        while let Some(id) = self.waits.due.pop_front() {
            if let Some(wait) = self.waits.of_pod.get(&id)
                && let Phase::Due(at) = wait.phase
            {
                let (pod, write) =
                    ((&self.pending[id].pod).into(), wait.steps[at].write(&self.cluster));
                self.waits.enter(id, Phase::Sent(at, write.clone()), None);
                return Some(match write {
                    Write::Volume(write) => Decision::WriteVolume(pod, write),
                    Write::Claim(write) => {
                        self.waits.unanswered.push(write.key.clone());
                        Decision::WriteClaim(pod, write)
                    }
                });
            }
        }
        None
    }

    /// `id` is `None` if the pod has gone meanwhile.
    pub(super) fn write_answered(
        &mut self,
        id: Option<PodId>,
        write: Write,
        result: Result<(), WriteError>,
        now: Instant,
    ) {
        if let Write::Claim(write) = &write {
            // Its devices are no other claim's until the watch has had time to show what became of it.
            let may_land = !result.as_ref().is_err_and(|it| {
                matches!(it.effect, Effect::Refused | Effect::Deferred | Effect::Outdated)
            });
            self.waits.answered(
                &write.key,
                (may_land && write.allocates).then_some(now + WRITE_LIFETIME),
            );
            self.release(&write.key);
        }
        let Some((id, wait)) = id.and_then(|id| Some((id, self.waits.of_pod.get_mut(&id)?))) else {
            return;
        };
        let at = match &wait.phase {
            Phase::Sent(at, sent) if *sent == write => *at,
            _ => return,
        };
        match result {
            Ok(()) => wait.steps[at].set_written(true),
            Err(WriteError { effect: Effect::Refused | Effect::Deferred, message }) => {
                return self.give_up(id, at, Fault::Other(message), now);
            }
            // It may have landed, or a pod that shares the claim may have written the same.
            Err(WriteError { message, .. }) => {
                let deadline = self.backoff.fail(id, now);
                self.waits.enter(id, Phase::Doubtful(at, write, message), Some(deadline));
            }
        }
        self.review_steps(id, now);
    }

    pub(super) fn expire_waits(&mut self, now: Instant) {
        while let Some(key) = self.waits.next_landed(now) {
            self.release(&key);
        }
        while let Some(id) = self.waits.overdue(now) {
            let (at, message) = match &self.waits.of_pod[&id].phase {
                Phase::Doubtful(at, _, message) => (*at, message.clone()),
                Phase::Due(at) | Phase::Sent(at, _) | Phase::Written(at) => {
                    (*at, "context deadline exceeded".into())
                }
                Phase::New => (0, String::new()),
            };
            self.give_up(id, at, Fault::Other(message), now);
        }
    }

    fn give_up(&mut self, id: PodId, at: usize, fault: Fault, now: Instant) {
        let wait = &self.waits.of_pod[&id];
        let is_tied = wait.steps.iter().any(|step| step.ties_to(&self.cluster, &wait.node));
        let cause = match fault {
            Fault::GaveUp(claim) => {
                if let Some(history) = &mut self.pending[id].history {
                    history.shunned.push(wait.node.clone());
                }
                format!("provisioning failed for PVC \"{claim}\"")
            }
            Fault::Other(message) => message,
        };
        let message = format!("running PreBind plugin {}: {cause}", wait.steps[at].heading());
        self.writes.extend(wait.steps[at].undoing(&self.cluster));
        if !is_tied {
            self.nominate(id, None);
        }
        self.roll_back(id);
        self.report_error(id, message, now);
        self.delay(id, now);
    }

    pub(super) fn unreserve(&mut self, id: PodId) {
        self.end_wait(id, |_| true);
    }

    fn end_wait(&mut self, id: PodId, is_released: impl Fn(&dyn Step) -> bool) {
        let Some(wait) = self.waits.remove(id) else { return };
        for step in wait.steps.iter().filter(|step| is_released(&***step)) {
            self.release(&step.written_key());
        }
    }

    /// A reservation stays while a pod that shares the claim counts on it, or a write of it may land.
    fn release(&mut self, key: &Key) {
        if !self.waits.counts_on(key) {
            self.queue.wake(self.cluster.unreserve(key));
        }
    }
}
