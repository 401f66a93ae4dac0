//! The limits that new sizes change, and the node that bounds them.

use kubefit_model::{DesiredSize, PodSpec, QosClass, Quantity, Resource, Size, Text};

/// Of a spec that has been admitted.
pub(super) struct LimitChange {
    /// `None` for the pod's own.
    pub container: Option<Text>,
    pub resource: Resource,
    pub from: Quantity,
    pub to: Quantity,
}

pub(super) fn changes(old: &PodSpec, new: &PodSpec) -> Vec<LimitChange> {
    let containers = old.running_containers().zip(new.running_containers());
    let containers = containers.map(|(old, new)| (Some(&old.name), [&old.limits, &new.limits]));
    let mut changes = Vec::new();
    for (container, limits) in containers.chain([(None, [&old.limits, &new.limits])]) {
        for resource in Resource::ALL {
            if let [Some(from), Some(to)] = limits.map(|resources| resources.get(resource.name()))
                && from != to
            {
                changes.push(LimitChange { container: container.cloned(), resource, from, to });
            }
        }
    }
    changes
}

/// Keeps a request from taking its limit past the node, and returns whether it had to. A request of
/// over twice the limit is more than margins on usage under that limit: it stays, and does not fit.
pub(super) fn keep_within(
    node: Size,
    desired: &mut DesiredSize,
    spec: &PodSpec,
    limits: Size,
) -> bool {
    let mut is_held = false;
    for resource in Resource::ALL {
        let (node, limit) = (resource.of(node), resource.of(limits));
        let Some(request) = desired.request(resource).filter(|it| limit <= node && it / 2 < limit)
        else {
            continue;
        };
        // A Burstable pod's request stays below its limit.
        let gap = if spec.qos_class() == QosClass::Guaranteed { 0 } else { resource.step() };
        let most = node.saturating_sub(gap);
        is_held |= request > most;
        *desired.request_mut(resource) = Some(request.min(most));
        if resource == Resource::Cpu && gap == 0 {
            desired.most_cpu_millis = Some(node);
        }
    }
    is_held
}
