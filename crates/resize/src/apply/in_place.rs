//! Resizing a running pod, and following what the kubelet makes of it.

use std::time::Duration;

use kubefit_model::{Pod, PodSpec, QosClass, ResizePending, Resource, Resources, Unpromised};

use super::candidate::{Candidate, in_effect};
use super::commitments::{Charges, Commitment, Kind};
use super::need::{self, Cause};
use super::steps::{self, ResourceChange};
use super::waiting::Wait;
use super::{Pass, PodChange, quotas};

/// How long the kubelet is given before the pod is moved instead, as in VPA.
pub(super) const DEFERRED_TIME: Duration = Duration::from_secs(5 * 60);
const IN_PROGRESS_TIME: Duration = Duration::from_secs(60 * 60);

impl Wait {
    /// Whether a new pod could have what a resize cannot give.
    pub(super) fn calls_for_a_move(&self) -> bool {
        use Wait::*;
        matches!(
            self,
            NodeLacks(..)
                | Deferred
                | Infeasible
                | Stuck
                | OldPodLimit
                | PinnedCpus(..)
                | Refused(_)
                | NewDefaults
        )
    }
}

impl Pass<'_> {
    pub(super) fn resize_in_place(&mut self, candidate: &Candidate) -> Result<(), Wait> {
        let Candidate { pod, needs, .. } = candidate;
        // A container is not restarted for a change that it does not need.
        let is_wanted = |step: &&ResourceChange| {
            (!step.restarts || need::met(needs, std::slice::from_ref(*step)).is_some())
                && self.may_lower_limit(pod, step)
        };
        let steps: Vec<ResourceChange> =
            candidate.steps.iter().filter(is_wanted).cloned().collect();
        if self.take_back(candidate)? {
            return Ok(());
        }
        if pod.shape.is_resizing() && !supersedes(candidate) {
            return Err(self.follow_kubelet(pod));
        }
        if steps != candidate.steps && need::met(needs, &steps).is_none() {
            return Err(Wait::Retry);
        }
        self.is_resizable(pod, candidate.cause == Some(Cause::Killed))?;

        let Err(why) = self.try_resize(candidate, &steps) else { return Ok(()) };
        if let Wait::NodeLacks(_, lacks) = &why
            && self.make_room(pod, lacks)
        {
            return Err(Wait::Neighbours);
        }
        // What can be had here is taken meanwhile; a move is then left to a later pass.
        let mut parts = steps::choices(&steps);
        parts.push(steps.iter().filter(|change| !change.restarts).cloned().collect());
        let is_urgent = candidate.cause == Some(Cause::Killed) && candidate.update.mode.evicts();
        let helps = |cause| !is_urgent || cause == Cause::Killed;
        parts.retain(|part| *part != steps && need::met(needs, part).is_some_and(helps));
        match parts.iter().any(|part| self.try_resize(candidate, part).is_ok()) {
            true => Ok(()),
            false => Err(why),
        }
    }

    /// A kubelet refuses to lower a memory limit below what is in use, page cache included, and makes
    /// no other change to the pod until it can. Returns whether such a limit is being put back.
    fn take_back(&mut self, Candidate { pod, autoscaler, .. }: &Candidate) -> Result<bool, Wait> {
        let is_overdue = pod.shape.resize_in_progress()
            && self.applier.time_resizing(&pod.uid, self.now) >= IN_PROGRESS_TIME;
        if !pod.shape.resize_has_failed() && !is_overdue {
            return Ok(false);
        }
        let (running, is_guaranteed) =
            (in_effect(pod), pod.spec().qos_class() == QosClass::Guaranteed);
        let pairs = pod.spec().running_containers().zip(running.running_containers());
        let mut back = Vec::from_iter(pairs.flat_map(|(asked, has)| steps::between(asked, has)));
        back.retain(|step| {
            step.resource == Resource::Memory
                && step.from.limit.is_some()
                && step.to.limit > step.from.limit
        });
        if back.is_empty() {
            return Ok(false);
        }
        back.iter_mut()
            .filter(|_| !is_guaranteed)
            .for_each(|step| step.to.request = step.from.request);
        self.is_resizable(pod, false)?;
        let charges = self.promise_resize(pod, &back)?;
        self.applier
            .records
            .entry(pod.uid.clone())
            .or_default()
            .lower_limits
            .start(Wait::Stuck, self.now);
        let (pod, autoscaler, kind) =
            (pod.clone(), autoscaler.clone(), Kind::Resize { restarts: false });
        self.commit(
            Commitment { pod, autoscaler, kind, charges, answered: None },
            PodChange::Resize(steps::sizes(&back)),
            steps::summary(&back) + ", since the kubelet cannot lower its limit",
        );
        Ok(true)
    }

    pub(super) fn may_lower_limit(&self, pod: &Pod, step: &ResourceChange) -> bool {
        let is_paused = || {
            self.applier
                .records
                .get(&pod.uid)
                .is_some_and(|it| it.lower_limits.check(self.now, false).is_err())
        };
        step.resource != Resource::Memory || step.to.limit >= step.from.limit || !is_paused()
    }

    pub(super) fn is_resizable(&self, pod: &Pod, is_killed: bool) -> Result<(), Wait> {
        let (admitted, _) = self.state.admission.admitted(pod.namespace(), pod.spec());
        let sizes = |spec: &PodSpec| {
            Vec::from_iter(
                spec.init_containers
                    .iter()
                    .chain(&spec.containers)
                    .map(|container| container.size()),
            )
        };
        if pod.shape.mirror {
            return Err(Wait::Static);
        } else if sizes(&admitted) != sizes(pod.spec()) {
            return Err(Wait::NewDefaults);
        }
        let record = self.applier.records.get(&pod.uid);
        record.map_or(Ok(()), |record| record.resize.check(self.now, is_killed))
    }

    fn try_resize(&mut self, candidate: &Candidate, steps: &[ResourceChange]) -> Result<(), Wait> {
        let Candidate { pod, autoscaler, cause, .. } = candidate;
        let is_down = *cause == Some(Cause::Killed) && !pod.ready;
        let restarts = steps.iter().any(|change| change.restarts) && !is_down;
        if restarts {
            self.may_disrupt(candidate)?;
        }
        let charges = self.promise_resize(pod, steps)?;
        let (pod, autoscaler, kind) = (pod.clone(), autoscaler.clone(), Kind::Resize { restarts });
        let note = if *cause == Some(Cause::Killed) { ", after an OOM kill" } else { "" };
        self.commit(
            Commitment { pod, autoscaler, kind, charges, answered: None },
            PodChange::Resize(steps::sizes(steps)),
            steps::summary(steps) + note,
        );
        Ok(())
    }

    pub(super) fn promise_resize(
        &mut self,
        pod: &Pod,
        steps: &[ResourceChange],
    ) -> Result<Charges, Wait> {
        let spec = steps::applied(pod.spec(), steps);
        let charges = quotas::admit_change(self.state, &self.promised, pod, &spec)?;
        let room = self.room_on_node_of(pod).ok_or(Wait::Kubelet)?;
        let ledger = &self.state.ledger;
        if let lacks @ 1.. =
            self.state.cluster.pinned_cpus_lacking(pod, &spec, |it| ledger.shape(&it.uid))
        {
            return Err(Wait::PinnedCpus(pod.node.clone().unwrap_or_default(), lacks));
        }
        match self.state.ledger.promise(&pod.uid, &spec, &room) {
            Ok(()) => Ok(charges),
            Err(Unpromised::UnknownPod) => Err(Wait::Kubelet),
            Err(Unpromised::Lacks(lacks)) => {
                Err(Wait::NodeLacks(pod.node.clone().unwrap_or_default(), lacks))
            }
        }
    }

    /// What is allocatable, and not kept for replacements.
    fn room_on_node_of(&self, pod: &Pod) -> Option<Resources> {
        let node = self.state.cluster.node(pod.node.as_ref()?)?.node;
        let kept = self.promised.room.get(&node.name);
        Some(node.allocatable.beyond(kept.unwrap_or(&Resources::default())))
    }

    fn follow_kubelet(&mut self, pod: &Pod) -> Wait {
        let waited = self.applier.time_resizing(&pod.uid, self.now);
        match pod.shape.resize_pending() {
            Some(ResizePending::Infeasible) => Wait::Infeasible,
            Some(ResizePending::Deferred) => {
                let room = self.room_on_node_of(pod).unwrap_or_default();
                let lacks = self.state.ledger.lacks(&pod.uid, pod.spec(), &room);
                if lacks.is_some_and(|lacks| self.make_room(pod, &lacks)) {
                    Wait::Neighbours
                } else if waited < DEFERRED_TIME {
                    Wait::Kubelet
                } else {
                    Wait::Deferred
                }
            }
            None if !pod.ready
                && self
                    .state
                    .find_pod(pod.namespace(), &pod.name)
                    .is_some_and(|at| !self.state.pods[at].old_limits.is_empty()) =>
            {
                Wait::OldPodLimit
            }
            None if waited < IN_PROGRESS_TIME => Wait::Kubelet,
            None => Wait::Stuck,
        }
    }
}

/// Whether a new resize should replace an unfinished one. One that the kubelet would not take is
/// replaced only by one that asks for less.
fn supersedes(candidate: &Candidate) -> bool {
    match (candidate.cause, candidate.pod.shape.resize_pending()) {
        (None, _) => false,
        (Some(_), Some(_)) => {
            candidate.steps.iter().any(|change| change.to.request < change.from.request)
        }
        (Some(cause), None) => cause != Cause::TooLarge && cause != Cause::Drifted,
    }
}
