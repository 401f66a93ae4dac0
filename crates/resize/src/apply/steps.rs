//! From advice to the requests and limits that a pod's containers should have.

use std::collections::BTreeMap;
use std::fmt;

use kubefit_model::{Amounts, Container, LeftAlone, PodSpec, Resource, Size, Text, Wish};

use super::ContainerSize;
use super::waiting::Wait;
use crate::state::{State, Vertical};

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
}

/// All the steps from `spec`, which has its defaults, to the targets. `node` gives what bounds a
/// limit, and is asked only if one may have to rise.
pub(super) fn to_targets(
    state: &State,
    vertical: &Vertical,
    spec: &PodSpec,
    node: impl FnOnce() -> Option<Size>,
) -> Result<Vec<Step>, Wait> {
    if !spec.requests.is_empty() || !spec.limits.is_empty() {
        return Err(Wait::PodLevelResources);
    }
    let may_rise = |container: &Container| {
        let wish = wish(vertical, container);
        Resource::ALL.into_iter().any(|it| {
            let needed = it.of(wish.needed_limits).max(wish.request(it).unwrap_or(0));
            it.among(&container.limits).is_some_and(|limit| limit < needed)
        })
    };
    let node = spec.running_containers().any(may_rise).then(node).flatten();
    let wishes =
        spec.running_containers().map(|it| (it.name.clone(), Wish { node, ..wish(vertical, it) }));
    let resized =
        state.admission.resize(&vertical.id.namespace, spec, &BTreeMap::from_iter(wishes));
    let resized = resized.map_err(|cause| match cause {
        LeftAlone::BestEffort | LeftAlone::ClassWouldChange => Wait::QosClass,
        LeftAlone::Refused(refusal) => Wait::Forbidden(refusal),
    })?;
    let pairs = spec.running_containers().zip(resized.spec.running_containers());
    Ok(pairs.flat_map(|(old, new)| between(old, new)).collect())
}

pub(super) fn between(old: &Container, new: &Container) -> impl Iterator<Item = Step> + use<> {
    let steps = Resource::ALL.map(|resource| Step {
        container: old.name.clone(),
        sidecar: old.sidecar,
        resource,
        from: Amounts::of(&old.requests, &old.limits, resource),
        to: Amounts::of(&new.requests, &new.limits, resource),
        restarts: old.restarts_for(resource.name()),
    });
    steps.into_iter().filter(|step| step.from != step.to)
}

fn wish(vertical: &Vertical, container: &Container) -> Wish {
    let Some(advice) = vertical.advice.container(&container.name) else { return Wish::default() };
    let [cpu_millis, memory_bytes] = advice.ranges.map(|range| Some(range?.target));
    let [most_cpu_millis, most_memory_bytes] = advice.most.map(|it| it.map(u64::from));
    Wish {
        cpu_millis,
        memory_bytes,
        most_cpu_millis,
        most_memory_bytes,
        needed_limits: advice.needed_limits,
        keeps_limits: advice.keeps_limits,
        is_thin: !advice.may_shrink,
        ..Wish::default()
    }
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
