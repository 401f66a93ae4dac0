//! Between the choice of a node and the binding, a pod's unbound claims get their volumes.
//!
//! The pod keeps its room but no place in the queue, and moves on only when the watch shows a
//! change. Every write is guarded by a version, so of two that want one volume only one can land.

mod pvc_binding;
mod waits;

use std::time::Instant;

use kubefit_model::{Key, Kind, StableSort};

use self::pvc_binding::{Fault, Progress, PvcBinding};
use self::waits::Phase;
pub(super) use self::waits::Waits;
use super::{Decision, Effect, PodId, Scheduler, VolumeWrite, WriteError};
use crate::Placement;

impl Scheduler {
    pub(super) fn await_volumes(&mut self, id: PodId, placement: Placement, now: Instant) {
        let (Placement { node, volumes }, namespace) =
            (placement, self.pending[id].pod.namespace());
        let step = |choice| PvcBinding::new(&self.cluster, namespace, choice, &node);
        let mut steps: Vec<PvcBinding> = volumes.iter().map(step).collect();
        // One at a time, and provisioning last: no volume is made on a node that is then lost.
        steps.stable_sort_by_key(PvcBinding::provisions);
        // A volume made there is of no use elsewhere, so the room must outlast a restart.
        if steps.iter().any(PvcBinding::provisions) {
            self.nominate(id, Some(node.clone()));
            self.conditions.review(id);
        }
        let mut keys = vec![Key::global(Kind::Node, node.clone())];
        keys.extend(steps.iter().flat_map(|step| [step.claim_key(), step.written_key()]));
        self.waits.insert(id, node, steps);
        keys.into_iter().for_each(|key| self.waits.follow(id, key));
        self.review_volumes(id, now);
    }

    /// Call once the cluster has taken in a change to the object.
    pub(super) fn review_followers(&mut self, key: &Key, now: Instant) {
        for id in self.waits.followers(key).collect::<Vec<_>>() {
            self.review_volumes(id, now);
        }
    }

    /// A write that the lists do not show is made again.
    pub(super) fn doubt_volume_writes(&mut self, id: PodId, now: Instant) {
        let Some(wait) = self.waits.of_pod.get_mut(&id) else { return };
        wait.steps.iter_mut().for_each(|step| step.is_written = false);
        self.review_volumes(id, now);
    }

    fn review_volumes(&mut self, id: PodId, now: Instant) {
        let Some(wait) = self.waits.of_pod.get_mut(&id) else { return };
        let least = match self.cluster.node(&wait.node) {
            None => Err(Fault::Other(format!("node \"{}\" was deleted", wait.node))),
            Some(load) => {
                let mut steps = wait.steps.iter_mut().enumerate();
                steps.try_fold((Progress::Bound, 0), |least, (at, step)| {
                    Ok(least.min((step.progress(&self.cluster, load.node)?, at)))
                })
            }
        };
        // A claim may be seen bound before its volume is seen at all.
        let bound = wait.steps.iter().filter_map(|it| it.claim(&self.cluster)?.bound_volume());
        let bound: Vec<Key> = bound.map(|name| Key::global(Kind::Volume, name.clone())).collect();
        match (least, &wait.phase) {
            (Err(fault), _) => self.give_up_volumes(id, fault, now),
            (Ok((Progress::Bound, _)), _) => {
                self.end_wait(id, |step| !step.is_written);
                self.bind_when_due(id);
            }
            (Ok((Progress::Written, _)), Phase::Written) => {}
            (Ok((Progress::Written, _)), _) => {
                let deadline = now.checked_add(self.pending[id].profile.volume_bind_timeout);
                self.waits.enter(id, Phase::Written, deadline);
            }
            (Ok((_, next)), Phase::Due(at) | Phase::Sent(at) | Phase::Doubtful(at, _))
                if next == *at => {}
            (Ok((_, next)), _) => self.waits.enter(id, Phase::Due(next), None),
        }
        bound.into_iter().for_each(|key| self.waits.follow(id, key));
    }

    pub(super) fn next_volume_write(&mut self) -> Option<Decision> {
        while let Some(id) = self.waits.due.pop_front() {
            if let Some(wait) = self.waits.of_pod.get(&id)
                && let Phase::Due(at) = wait.phase
            {
                let write = Box::new(wait.steps[at].write.clone());
                self.waits.enter(id, Phase::Sent(at), None);
                return Some(Decision::WriteVolume((&self.pending[id].pod).into(), write));
            }
        }
        None
    }

    pub(super) fn volume_write_answered(
        &mut self,
        id: PodId,
        write: &VolumeWrite,
        result: Result<(), WriteError>,
        now: Instant,
    ) {
        let Some(wait) = self.waits.of_pod.get_mut(&id) else { return };
        let Phase::Sent(at) = wait.phase else { return };
        match result {
            _ if wait.steps[at].write != *write => {}
            Ok(()) => {
                wait.steps[at].is_written = true;
                self.review_volumes(id, now);
            }
            Err(WriteError { effect: Effect::Refused | Effect::Deferred, message }) => {
                self.give_up_volumes(id, Fault::Other(message), now);
            }
            // It may have landed, or a pod that shares the claim may have written the same.
            Err(WriteError { message, .. }) => {
                let deadline = self.backoff.fail(id, now);
                self.waits.enter(id, Phase::Doubtful(at, message), Some(deadline));
            }
        }
    }

    pub(super) fn expire_volume_waits(&mut self, now: Instant) {
        while let Some(id) = self.waits.overdue(now) {
            let message = match &self.waits.of_pod[&id].phase {
                Phase::Doubtful(_, message) => message.clone(),
                _ => "context deadline exceeded".into(),
            };
            self.give_up_volumes(id, Fault::Other(message), now);
        }
    }

    fn give_up_volumes(&mut self, id: PodId, fault: Fault, now: Instant) {
        let wait = &self.waits.of_pod[&id];
        let mut claims = wait.steps.iter().filter_map(|step| step.claim(&self.cluster));
        let is_tied = claims.any(|claim| claim.selected_node.as_ref() == Some(&wait.node));
        let cause = match fault {
            Fault::GaveUp(claim) => {
                if let Some(history) = &mut self.pending[id].history {
                    history.shunned.push(wait.node.clone());
                }
                format!("provisioning failed for PVC \"{claim}\"")
            }
            Fault::Other(message) => message,
        };
        if !is_tied {
            self.nominate(id, None);
        }
        self.roll_back(id);
        let message = format!("running PreBind plugin \"VolumeBinding\": binding volumes: {cause}");
        self.report_error(id, message, now);
        self.delay(id, now);
    }

    pub(super) fn abandon_volumes(&mut self, id: PodId) {
        self.end_wait(id, |_| true);
    }

    /// A reservation stays while a pod that shares the claim still counts on it.
    fn end_wait(&mut self, id: PodId, is_released: impl Fn(&PvcBinding) -> bool) {
        let Some(wait) = self.waits.remove(id) else { return };
        for key in wait.steps.iter().filter(|step| is_released(step)).map(PvcBinding::written_key) {
            if self.waits.followers(&key).next().is_none() {
                self.queue.wake(self.cluster.unreserve(&key));
            }
        }
    }
}
