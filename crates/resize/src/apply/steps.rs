//! From advice to the requests and limits that a pod's containers should have.

use std::collections::BTreeMap;
use std::fmt;

use kubefit_model::{Admission, Container, LeftAlone, PodSpec, Text, Wish};

use super::ContainerSize;
use super::waiting::Wait;
use crate::advice::Resource;
use crate::state::Vertical;

/// The change of one resource of one container. Any choice among a pod's steps keeps its QoS class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub container: Text,
    sidecar: bool,
    pub resource: Resource,
    pub from: Amounts,
    pub to: Amounts,
    /// Made in place, it restarts the container.
    pub restarts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Amounts {
    pub request: u64,
    pub limit: Option<u64>,
}

impl Amounts {
    pub fn of(container: &Container, resource: Resource) -> Self {
        let request = resource.among(&container.requests).unwrap_or(0);
        Self { request, limit: resource.among(&container.limits) }
    }
}

impl Step {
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

    fn lowers_limit(&self) -> bool {
        self.to.limit < self.from.limit
    }
}

/// All the steps from `spec`, which has its defaults, to the targets.
pub(super) fn to_targets(
    admission: &Admission,
    vertical: &Vertical,
    spec: &PodSpec,
) -> Result<Vec<Step>, Wait> {
    if !spec.requests.is_empty() || !spec.limits.is_empty() {
        return Err(Wait::PodLevelResources);
    }
    let wishes = spec.running_containers().map(|it| (it.name.clone(), wish(vertical, it)));
    let resized = admission.resize(&vertical.id.namespace, spec, &BTreeMap::from_iter(wishes));
    let resized = resized.map_err(|cause| match cause {
        LeftAlone::BestEffort | LeftAlone::ClassWouldChange => Wait::QosClass,
        LeftAlone::Refused(refusal) => Wait::Forbidden(refusal),
    })?;
    let pairs = spec.running_containers().zip(resized.spec.running_containers());
    Ok(pairs.flat_map(|(old, new)| between(old, new)).filter(|it| is_safe(vertical, it)).collect())
}

pub(super) fn between(old: &Container, new: &Container) -> impl Iterator<Item = Step> + use<> {
    let steps = Resource::ALL.map(|resource| Step {
        container: old.name.clone(),
        sidecar: old.sidecar,
        resource,
        from: Amounts::of(old, resource),
        to: Amounts::of(new, resource),
        restarts: old.restarts_for(resource.name()),
    });
    steps.into_iter().filter(|step| step.from != step.to)
}

fn wish(vertical: &Vertical, container: &Container) -> Wish {
    let Some(advice) = vertical.advice.container(&container.name) else { return Wish::default() };
    let [cpu_millis, memory_bytes] = Resource::ALL.map(|resource| {
        let held = Amounts::of(container, resource).request;
        let target = advice.ranges[resource as usize]?.target;
        Some(if advice.may_shrink { target } else { target.max(held) })
    });
    let [most_cpu_millis, most_memory_bytes] = advice.most.map(|it| it.map(u64::from));
    Wish {
        cpu_millis,
        memory_bytes,
        most_cpu_millis,
        most_memory_bytes,
        least_memory_limit: Some(advice.least_memory_limit),
        keeps_limits: vertical
            .object
            .container_policy(&container.name)
            .is_some_and(|it| it.requests_only),
    }
}

/// A LimitRange's maximum can push a size below what was wished.
fn is_safe(vertical: &Vertical, step: &Step) -> bool {
    vertical.advice.container(&step.container).is_some_and(|advice| {
        let shrinks = step.to.request < step.from.request || step.lowers_limit();
        let starves = step.resource == Resource::Memory
            && step.lowers_limit()
            && step.to.limit < Some(advice.least_memory_limit);
        !starves && (advice.may_shrink || !shrinks)
    })
}

/// All the steps, then those without the growth of CPU, of memory, and of both.
pub(super) fn choices(steps: &[Step]) -> Vec<Vec<Step>> {
    let without = |dropped: &[Resource]| {
        steps.iter().filter(|it| !(it.grows() && dropped.contains(&it.resource))).cloned().collect()
    };
    let mut choices: Vec<Vec<Step>> = Vec::new();
    for dropped in [&[][..], &[Resource::Cpu], &[Resource::Memory], &Resource::ALL] {
        let choice: Vec<Step> = without(dropped);
        if !choice.is_empty() && !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    choices
}

pub(super) fn applied(spec: &PodSpec, steps: &[Step]) -> PodSpec {
    let mut spec = spec.clone();
    for container in spec.init_containers.iter_mut().chain(&mut spec.containers) {
        for Step { resource, to, .. } in steps.iter().filter(|it| it.container == container.name) {
            container.requests.set(resource.name(), resource.quantity(to.request));
            if let Some(limit) = to.limit {
                container.limits.set(resource.name(), resource.quantity(limit));
            }
        }
    }
    spec
}

pub(super) fn sizes(steps: &[Step]) -> Vec<ContainerSize> {
    let size = |steps: &[Step]| {
        let amounts = |amount: fn(&Step) -> Option<u64>| {
            let stated = |it: &Step| Some((it.resource.name(), it.resource.quantity(amount(it)?)));
            steps.iter().filter_map(stated).collect()
        };
        ContainerSize {
            name: steps[0].container.clone(),
            sidecar: steps[0].sidecar,
            requests: amounts(|it| Some(it.to.request)),
            limits: amounts(|it| it.to.limit.filter(|_| it.to.limit != it.from.limit)),
        }
    };
    steps.chunk_by(|one, other| one.container == other.container).map(size).collect()
}

pub(super) fn summary(steps: &[Step]) -> String {
    steps.iter().map(Step::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Step {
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
