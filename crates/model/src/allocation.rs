//! The three sizes of a running container.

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

/// What a pod's status says of its size, where that is not just its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resize {
    /// `PodResizePending`, unless it speaks of an earlier spec.
    pub pending: Option<ResizePending>,
    /// `PodResizeInProgress`. An earlier resize can be, while a later one is pending.
    pub in_progress: bool,
    /// The kubelet tried the one in progress, and could not make it.
    pub has_failed: bool,
    /// Containers and sidecars whose status has `resources`.
    pub containers: Vec<ContainerAllocation>,
    /// Plain init containers, and those whose status has only `allocatedResources`.
    pub others: Vec<ContainerAllocation>,
    /// The pod's own `status.allocatedResources` and `status.resources.requests`.
    pub pod_allocated: Option<Resources>,
    pub pod_in_effect: Option<Resources>,
    /// What its device claims take of the node's own resources.
    pub claimed: Resources,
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
    /// Whether the kubelet has yet to finish a resize of its running containers.
    pub fn is_resizing(&self) -> bool {
        self.resize.as_ref().is_some_and(|resize| {
            resize.pending.is_some() || resize.in_progress || !resize.containers.is_empty()
        })
    }

    pub fn resize_pending(&self) -> Option<ResizePending> {
        self.resize.as_ref()?.pending
    }

    pub fn resize_has_failed(&self) -> bool {
        self.resize.as_ref().is_some_and(|resize| resize.has_failed)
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
        let before = self.resize.as_deref().cloned().unwrap_or_default();
        let resize = Resize { pending: None, containers: containers.collect(), ..before };
        Self { spec, resize: Some(Box::new(resize)), ..self.clone() }
    }

    pub(crate) fn status_of(&self, container: &Container) -> Option<&ContainerAllocation> {
        self.resize.as_ref()?.containers.iter().find(|status| status.name == container.name)
    }
}
