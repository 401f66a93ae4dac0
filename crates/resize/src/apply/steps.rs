//! From advice to the requests and limits that a pod's containers should have.

use std::collections::BTreeMap;
use std::fmt;

use kubefit_model::{Amounts, Container, DesiredSize, LeftAlone, PodSpec, Resource, Size, Text};

use super::ContainerSize;
use super::waiting::Wait;
use crate::state::{State, Vertical};

/// The change of one resource of one container. Any choice among a pod's steps keeps its QoS class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ResourceChange {
    pub container: Text,
    sidecar: bool,
    pub resource: Resource,
    pub from: Amounts,
    pub to: Amounts,
    /// Made in place, it restarts the container.
    pub restarts: bool,
}

impl ResourceChange {
    pub fn grows(&self) -> bool {
        self.to.request > self.from.request || self.to.limit > self.from.limit
    }

    /// Whether it takes from a container that needs more, only because no eligible node has more.
    /// A pod that has a node is better off as it is.
    pub fn shrinks_to_the_cap(&self, vertical: &Vertical) -> bool {
        let advice = vertical.advice.container(&self.container);
        self.to.request < self.from.request
            && advice.is_some_and(|it| it.is_capped[self.resource as usize])
    }
}

/// All the steps from `spec`, which has its defaults, to the targets. `node` gives what bounds a
/// limit, and is asked only if one may have to rise.
pub(super) fn to_targets(
    state: &State,
    vertical: &Vertical,
    spec: &PodSpec,
    node: impl FnOnce() -> Option<Size>,
) -> Result<Vec<ResourceChange>, Wait> {
    if !spec.requests.is_empty() || !spec.limits.is_empty() {
        return Err(Wait::PodLevelResources);
    }
    let may_rise = |container: &Container| {
        let desired = desired(vertical, container);
        Resource::ALL.into_iter().any(|resource| {
            let needed =
                resource.of(desired.needed_limits).max(desired.request(resource).unwrap_or(0));
            resource.among(&container.limits).is_some_and(|limit| limit < needed)
        })
    };
    let node = spec.running_containers().any(may_rise).then(node).flatten();
    let desired_sizes = spec.running_containers().map(|container| {
        (container.name.clone(), DesiredSize { node, ..desired(vertical, container) })
    });
    let resized =
        state.admission.resize(&vertical.id.namespace, spec, &BTreeMap::from_iter(desired_sizes));
    let resized = resized.map_err(|cause| match cause {
        LeftAlone::BestEffort | LeftAlone::ClassWouldChange => Wait::QosClass,
        LeftAlone::Refused(refusal) => Wait::Forbidden(refusal),
    })?;
    let pairs = spec.running_containers().zip(resized.spec.running_containers());
    Ok(pairs.flat_map(|(old, new)| between(old, new)).collect())
}

pub(super) fn between(
    old: &Container,
    new: &Container,
) -> impl Iterator<Item = ResourceChange> + use<> {
    let steps = Resource::ALL.map(|resource| ResourceChange {
        container: old.name.clone(),
        sidecar: old.sidecar,
        resource,
        from: Amounts::of(&old.requests, &old.limits, resource),
        to: Amounts::of(&new.requests, &new.limits, resource),
        restarts: old.restarts_for(resource.name()),
    });
    steps.into_iter().filter(|step| step.from != step.to)
}

fn desired(vertical: &Vertical, container: &Container) -> DesiredSize {
    let Some(advice) = vertical.advice.container(&container.name) else {
        return DesiredSize::default();
    };
    let [cpu_millis, memory_bytes] = advice.ranges.map(|range| Some(range?.target));
    let [most_cpu_millis, most_memory_bytes] = advice.most.map(|it| it.map(u64::from));
    DesiredSize {
        cpu_millis,
        memory_bytes,
        most_cpu_millis,
        most_memory_bytes,
        needed_limits: advice.needed_limits,
        keeps_limits: advice.keeps_limits,
        is_thin: !advice.may_shrink,
        ..DesiredSize::default()
    }
}

/// All the steps, then those without the growth of CPU, of memory, and of both.
pub(super) fn choices(steps: &[ResourceChange]) -> Vec<Vec<ResourceChange>> {
    let without = |dropped: &[Resource]| {
        steps
            .iter()
            .filter(|change| !(change.grows() && dropped.contains(&change.resource)))
            .cloned()
            .collect()
    };
    let mut choices: Vec<Vec<ResourceChange>> = Vec::new();
    for dropped in [&[][..], &[Resource::Cpu], &[Resource::Memory], &Resource::ALL] {
        let choice: Vec<ResourceChange> = without(dropped);
        if !choice.is_empty() && !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    choices
}

pub(super) fn applied(spec: &PodSpec, steps: &[ResourceChange]) -> PodSpec {
    let mut spec = spec.clone();
    for container in spec.init_containers.iter_mut().chain(&mut spec.containers) {
        for ResourceChange { resource, to, .. } in
            steps.iter().filter(|change| change.container == container.name)
        {
            container.requests.set(resource.name(), resource.quantity(to.request));
            if let Some(limit) = to.limit {
                container.limits.set(resource.name(), resource.quantity(limit));
            }
        }
    }
    spec
}

pub(super) fn sizes(steps: &[ResourceChange]) -> Vec<ContainerSize> {
    let size = |steps: &[ResourceChange]| {
        let amounts = |amount: fn(&ResourceChange) -> Option<u64>| {
            let stated = |change: &ResourceChange| {
                Some((change.resource.name(), change.resource.quantity(amount(change)?)))
            };
            steps.iter().filter_map(stated).collect()
        };
        ContainerSize {
            name: steps[0].container.clone(),
            sidecar: steps[0].sidecar,
            requests: amounts(|change| Some(change.to.request)),
            limits: amounts(|change| {
                change.to.limit.filter(|_| change.to.limit != change.from.limit)
            }),
        }
    };
    steps.chunk_by(|one, other| one.container == other.container).map(size).collect()
}

pub(super) fn summary(steps: &[ResourceChange]) -> String {
    steps.iter().map(ResourceChange::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for ResourceChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { container, resource, from, to, .. } = self;
        let show = |amount| resource.quantity(amount).show(resource.name());
        let (old, new) = (show(from.request), show(to.request));
        write!(f, "{} of {container:?} from {old} to {new}", resource.name())?;
        match to.limit.filter(|_| to.limit != from.limit) {
            Some(limit) => write!(f, " (limit {})", show(limit)),
            None => Ok(()),
        }
    }
}
