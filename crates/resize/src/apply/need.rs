//! Whether a running container's size is wrong enough to be changed.

use kubefit_model::{Amounts, Container, Pod, PodSpec, Resource, Text, is_far};
use kubefit_size::{HOUR, Policy};

use super::steps::ResourceChange;
use crate::advice::Range;
use crate::state::Vertical;

/// VPA's default for `evictAfterOOMSeconds`.
const QUICK_KILL: u32 = 600;
/// Twice the kubelet's longest wait before it restarts a container.
const RECENT_KILL: i64 = 600;
/// From this age, VPA also changes a pod that is within its bounds.
const OLD_POD: i64 = 12 * HOUR;

#[derive(Clone, Debug)]
pub(super) struct Need {
    container: Text,
    resource: Resource,
    range: Range,
    pub cause: Cause,
}

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Killed,
    LimitBelowPeak,
    TooSmall,
    TooLarge,
    Drifted,
}

/// Of the pod, were its containers those of `spec`. It allocates nothing where there is none.
pub(super) fn needs(vertical: &Vertical, pod: &Pod, spec: &PodSpec, now: i64) -> Vec<Need> {
    let pairs =
        spec.running_containers().flat_map(|it| Resource::ALL.map(|resource| (it, resource)));
    pairs
        .filter_map(|(container, resource)| need(vertical, pod, container, resource, now))
        .collect()
}

fn need(
    vertical: &Vertical,
    pod: &Pod,
    container: &Container,
    resource: Resource,
    now: i64,
) -> Option<Need> {
    let advice = vertical.advice.container(&container.name)?;
    let range = advice.ranges[resource as usize]?;
    let Amounts { request, limit } = Amounts::of(&container.requests, &container.limits, resource);
    let is_memory = resource == Resource::Memory;
    let needed = resource.of(advice.needed_limits);
    let is_limit_low = !advice.keeps_limits && limit.is_some_and(|it| (1..needed).contains(&it));
    let drifts = vertical.advice.policy == Policy::Vpa
        && now - pod.started.unwrap_or(now) >= OLD_POD
        && (advice.may_shrink || range.target > request);
    // A container that keeps being killed has no metrics, and needs none.
    let cause = if is_memory
        && (range.target > request || is_limit_low)
        && was_killed_quickly(vertical, pod, container, now)
    {
        Cause::Killed
    } else if !advice.is_current {
        return None;
    } else if request < range.lower {
        Cause::TooSmall
    } else if is_limit_low && limit.is_some_and(|it| is_far(it, needed)) {
        Cause::LimitBelowPeak
    } else if request > range.upper && advice.may_shrink {
        Cause::TooLarge
    } else if drifts && is_far(request, range.target) {
        Cause::Drifted
    } else {
        return None;
    };
    Some(Need { container: container.name.clone(), resource, range, cause })
}

fn was_killed_quickly(vertical: &Vertical, pod: &Pod, container: &Container, now: i64) -> bool {
    let quick = vertical.object.update.evict_after_oom_seconds.unwrap_or(QUICK_KILL);
    let own = pod.restarts().iter().filter(|it| it.name == container.name);
    own.filter_map(|restarts| restarts.oom_kill).any(|kill| {
        kill.finished.is_some_and(|end| {
            now - end <= RECENT_KILL && end - kill.started.unwrap_or(end) < quick.into()
        })
    })
}

impl Need {
    /// A step that other rules keep short of the bounds must at least be a long one.
    fn is_met_by(&self, step: &ResourceChange) -> bool {
        let (from, to) = (step.from.request, step.to.request);
        (&step.container, step.resource) == (&self.container, self.resource)
            && match self.cause {
                Cause::Killed => step.grows(),
                Cause::LimitBelowPeak => step.to.limit > step.from.limit,
                Cause::TooSmall => to > from && (to >= self.range.lower || is_far(from, to)),
                Cause::TooLarge => to < from && (to <= self.range.upper || is_far(from, to)),
                Cause::Drifted => is_far(from, to),
            }
    }
}

/// The most pressing of the needs that the steps meet.
pub(super) fn met(needs: &[Need], steps: &[ResourceChange]) -> Option<Cause> {
    let met = needs.iter().filter(|need| steps.iter().any(|step| need.is_met_by(step)));
    met.map(|need| need.cause).min()
}
