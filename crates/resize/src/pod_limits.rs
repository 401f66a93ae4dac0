//! Memory limits that a pod's status shows, and that are not in force.
//!
//! A kubelet resizes a container that is down by starting it with the new limit, and leaves the pod's
//! own cgroup at the old one (kubernetes#138760). The kernel then kills at the old limit, until the
//! container is resized while it runs.

use std::sync::Arc;

use kubefit_model::{ContainerAllocation, MEMORY, Pod, Quantity, Requirements, Text};

use crate::state::KnownPod;

#[derive(Clone)]
pub(crate) struct OldLimit {
    pub container: Text,
    size: Requirements,
    /// How many runs had ended when it was resized.
    ended: u32,
}

impl OldLimit {
    /// A container that uses more shows that its kubelet has no such fault.
    pub fn is_exceeded_by(&self, bytes: u64) -> bool {
        Quantity::from_units(bytes.into()) > self.size.limits.amount(MEMORY)
    }
}

/// Whether the container is down, and how many of its runs have ended.
fn runs(pod: &Pod, container: &str) -> (bool, u32) {
    let restarts = pod.restarts().iter().find(|it| it.name == container);
    restarts.map_or((false, 0), |it| (it.is_down, it.count.saturating_add(it.is_down.into())))
}

pub(crate) fn old_limits(pod: &Pod, before: &KnownPod) -> Vec<OldLimit> {
    let pairs = pod.spec().running_containers().zip(before.pod.spec().running_containers());
    let old_limit = pairs.filter_map(|(now, then)| {
        let known = before.old_limits.iter().find(|it| it.container == now.name);
        let limit = now.limits.get(MEMORY);
        if limit == then.limits.get(MEMORY) {
            return known.cloned();
        }
        let size =
            known.map_or_else(|| before.pod.shape.allocation(then).in_effect, |it| it.size.clone());
        let (is_down, ended) = runs(pod, &now.name);
        let rises = size.limits.get(MEMORY).is_some_and(|old| Some(old) < limit);
        (is_down && rises).then(|| OldLimit { container: now.name.clone(), size, ended })
    });
    old_limit.collect()
}

/// Shows the old memory as in effect, for each container that has ended again since.
pub(crate) fn show_in_effect(pod: &mut Pod, old_limits: &[OldLimit]) {
    for OldLimit { container, size, ended } in old_limits {
        let own = pod.spec().running_containers().find(|it| it.name == *container);
        let Some(own) = own.filter(|_| runs(pod, container).1 > *ended) else { continue };
        let mut status = pod.shape.allocation(own);
        status.in_effect.requests.set(MEMORY, size.requests.amount(MEMORY));
        status.in_effect.limits.set(MEMORY, size.limits.amount(MEMORY));
        let statuses = &mut Arc::make_mut(&mut pod.shape).resize.get_or_insert_default().containers;
        statuses.retain(|it| it.name != *container);
        let (name, allocated, in_effect) = (container.clone(), status.allocated, status.in_effect);
        statuses.push(ContainerAllocation { name, allocated, in_effect });
    }
}
