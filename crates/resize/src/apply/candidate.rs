//! The pods that need another size, and what is known of their workloads.

use std::borrow::Cow;

use hashbrown::HashMap;
use kubefit_model::{Phase, Pod, PodSpec, QosClass, Size, UpdatePolicy};
use kubefit_size::AutoscalerId;

use super::need::{self, Cause, Need};
use super::new_pod;
use super::steps::{self, ResourceChange};
use super::waiting::Wait;
use crate::state::{State, Vertical};

pub(super) struct Candidate {
    pub pod: Pod,
    pub autoscaler: AutoscalerId,
    pub update: UpdatePolicy,
    /// From its spec to the targets. There may be none while a resize is unfinished.
    pub steps: Vec<ResourceChange>,
    pub needs: Vec<Need>,
    pub cause: Option<Cause>,
    pub replicas: Replicas,
}

/// A candidate without its steps, which would take much memory when every pod needs a change.
pub(super) struct Ticket {
    pub pod: Pod,
    autoscaler: AutoscalerId,
    pub cause: Option<Cause>,
    grows: bool,
    replicas: Replicas,
}

/// The pods of one controller.
#[derive(Clone, Copy, Default)]
pub(super) struct Replicas {
    pub live: usize,
    pub unready: usize,
}

/// Whether it is running, or stuck for want of a node.
pub(super) fn is_settled(pod: &Pod) -> bool {
    let is_refused = pod.node.is_none() && pod.attempt.is_some() && !pod.is_finished();
    !pod.terminating && (pod.phase == Phase::Running || is_refused)
}

/// The spec with the sizes that the containers run with.
pub(super) fn in_effect(pod: &Pod) -> Cow<'_, PodSpec> {
    let mut spec = Cow::Borrowed(pod.spec());
    if pod.shape.is_resizing() {
        let PodSpec { init_containers, containers, .. } = spec.to_mut();
        for container in init_containers.iter_mut().chain(containers) {
            let size = pod.shape.allocation(container).in_effect;
            (container.requests, container.limits) = (size.requests, size.limits);
        }
    }
    spec
}

/// The steps for the containers whose advice can be trusted now.
pub(super) fn current_steps(
    state: &State,
    vertical: &Vertical,
    pod: &Pod,
    needs: &[Need],
) -> Result<Vec<ResourceChange>, Wait> {
    let (spec, _) = state.admission.admitted(pod.namespace(), pod.spec());
    let node = || match pod.node.as_ref().and_then(|name| state.cluster.node(name)) {
        // A Guaranteed pod that needs more than its node has can move to a larger one.
        Some(load) if spec.qos_class() != QosClass::Guaranteed => {
            Some(Size::of(&load.node.allocatable))
        }
        _ => new_pod::largest_node(state, &[], &spec)(),
    };
    let mut steps = steps::to_targets(state, vertical, &spec, node)?;
    steps.retain(|step| pod.node.is_none() || !step.shrinks_to_the_cap(vertical));
    steps.retain(|step| {
        vertical.advice.container(&step.container).is_some_and(|advice| advice.is_current)
            || need::met(needs, std::slice::from_ref(step)).is_some()
    });
    Ok(steps)
}

/// Adds a VPA's candidates to `found`, and the pods that cannot be given what they need to `hopeless`.
pub(super) fn gather(
    state: &State,
    vertical: &Vertical,
    now: i64,
    found: &mut Vec<Ticket>,
    hopeless: &mut Vec<(Pod, Wait)>,
) {
    let first = found.len();
    for pod in state.pods_of(vertical).filter(|pod| is_settled(pod)) {
        let needs = need::needs(vertical, pod, pod.spec(), now);
        let is_resizing = pod.shape.is_resizing();
        if needs.is_empty() && !is_resizing {
            continue;
        }
        match current_steps(state, vertical, pod, &needs) {
            Ok(steps) => {
                let cause = need::met(&needs, &steps);
                if cause.is_none() && needs.iter().any(|it| it.cause <= Cause::TooSmall) {
                    hopeless.push((pod.clone(), Wait::Bounded));
                }
                found.extend((cause.is_some() || is_resizing).then(|| Ticket {
                    pod: pod.clone(),
                    autoscaler: vertical.id.clone(),
                    grows: steps.iter().any(ResourceChange::grows),
                    cause,
                    replicas: Replicas::default(),
                }));
            }
            Err(why) => hopeless.push((pod.clone(), why)),
        }
    }
    if found.len() > first {
        let mut by_owner: HashMap<_, Replicas> = HashMap::new();
        for pod in state.pods_of(vertical).filter(|pod| !pod.terminating && !pod.is_finished()) {
            let replicas = by_owner.entry(&pod.shape.owner).or_default();
            replicas.live += 1;
            replicas.unready += usize::from(!pod.ready);
        }
        for candidate in &mut found[first..] {
            candidate.replicas =
                by_owner.get(&&candidate.pod.shape.owner).copied().unwrap_or_default();
        }
    }
}

impl Ticket {
    pub fn candidate(&self, state: &State, now: i64) -> Option<Candidate> {
        let Self { pod, autoscaler, cause, replicas, .. } = self;
        let vertical = &state.verticals[state.find(autoscaler)?];
        let needs = need::needs(vertical, pod, pod.spec(), now);
        Some(Candidate {
            pod: pod.clone(),
            autoscaler: autoscaler.clone(),
            update: vertical.object.update.clone(),
            steps: current_steps(state, vertical, pod, &needs).ok()?,
            needs,
            cause: *cause,
            replicas: *replicas,
        })
    }

    /// Kills come first, then shrinks, as they make room, and pods that are down before others.
    pub fn rank(&self) -> impl Ord + use<> {
        let Pod { ready, name, shape, .. } = &self.pod;
        let is_killed = self.cause == Some(Cause::Killed);
        (!is_killed, self.grows, *ready, self.cause, shape.namespace.clone(), name.clone())
    }
}
