//! The three sizes of a running container, and the one rule for what it holds on its node.

use crate::{Container, PodShape, PodSpec, Resources, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// What the spec asks for.
    pub desired: Requirements,
    /// What the kubelet has agreed to.
    pub allocated: Requirements,
    /// What the container runs with.
    pub in_effect: Requirements,
}

/// An in-place resize that the kubelet has not finished.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resize {
    /// `PodResizePending`, unless it speaks of an earlier spec.
    pub pending: Option<ResizePending>,
    /// `PodResizeInProgress`. An earlier resize can be, while a later one is pending.
    pub in_progress: bool,
    /// Containers and sidecars whose status has `resources`.
    pub containers: Vec<ContainerAllocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResizePending {
    /// The node lacks the room now.
    Deferred,
    /// The node will never grant it.
    Infeasible,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContainerAllocation {
    pub name: Text,
    pub allocated: Requirements,
    pub in_effect: Requirements,
}

impl Container {
    pub fn size(&self) -> Requirements {
        Requirements { requests: self.requests.clone(), limits: self.limits.clone() }
    }
}

impl PodShape {
    pub fn resize_pending(&self) -> Option<ResizePending> {
        self.resize.as_ref()?.pending
    }

    pub fn resize_in_progress(&self) -> bool {
        self.resize.as_ref().is_some_and(|resize| resize.in_progress)
    }

    /// Of one of its own containers.
    pub fn allocation(&self, container: &Container) -> Allocation {
        let (desired, status) = (container.size(), self.status_of(container));
        Allocation {
            allocated: status.map_or(&desired, |it| &it.allocated).clone(),
            in_effect: status.map_or(&desired, |it| &it.in_effect).clone(),
            desired,
        }
    }

    /// As it is once `spec` is asked for, and before the kubelet has answered.
    pub fn resizing_to(&self, spec: PodSpec) -> Self {
        let containers = self.spec.running_containers().map(|container| {
            let Allocation { allocated, in_effect, .. } = self.allocation(container);
            ContainerAllocation { name: container.name.clone(), allocated, in_effect }
        });
        let in_progress = self.resize_in_progress();
        let resize = Resize { pending: None, in_progress, containers: containers.collect() };
        Self { spec, resize: Some(Box::new(resize)), ..self.clone() }
    }

    /// Room is held from when it is asked for, unless it can never be granted, until it is given up.
    pub(crate) fn held_by(&self, container: &Container) -> Resources {
        let Some(status) = self.status_of(container) else { return container.requests.clone() };
        let mut held = status.in_effect.requests.clone();
        held.raise_to(&status.allocated.requests);
        if self.resize_pending() != Some(ResizePending::Infeasible) {
            held.raise_to(&container.requests);
        }
        held
    }

    fn status_of(&self, container: &Container) -> Option<&ContainerAllocation> {
        self.resize.as_ref()?.containers.iter().find(|status| status.name == container.name)
    }
}
