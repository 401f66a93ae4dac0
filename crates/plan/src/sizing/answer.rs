//! What new sizes would change, as plain data.

use std::collections::BTreeMap;

use kubefit_model::{
    Amounts, Bytes, Constraints, ContainerId, Millicores, OwnAnnotations, Resource, Resources,
    Size, Text,
};

use kubefit_simulate::WorkloadId;

use super::patch::Patch;
use crate::answer::{Note, Plan};

/// The container that some usage belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Current {
    pub workload: WorkloadId,
    pub container: Text,
    /// As its pods get them, with the defaults of the API server and of LimitRanges.
    pub requests: Resources,
    pub limits: Resources,
    /// Those of its newest pod, or else its own; the pod's where it has none. Zero is none.
    pub limits_in_force: Size,
    /// Those are the ones that its template gives.
    pub is_in_force: bool,
    pub replicas: usize,
    /// How many containers and sidecars each pod has.
    pub containers: usize,
    /// By resource.
    pub constraints: [Constraints; 2],
    /// The highest memory limit under which one of its pods shows an OOM kill.
    pub killed_under: Option<u64>,
    /// Those of its workload.
    pub annotations: OwnAnnotations,
}

/// In what pods hold on their nodes, over all replicas. Negative if they grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saving {
    pub cpu: Millicores,
    pub memory: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resizing {
    pub current: Current,
    /// What the patch gives it. Where that is not the recommended size, a note says why.
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug)]
pub struct Sizing {
    /// The usage that matched a container.
    pub containers: BTreeMap<ContainerId, Resizing>,
    pub saved: Saving,
    pub saved_by_namespace: BTreeMap<Text, Saving>,
    /// The plan with the new sizes, which has notes of its own. `None` without nodes.
    pub fit: Option<Plan>,
    /// One for each workload that changes, by namespace and name.
    pub patches: Vec<Patch>,
    /// The whole size of each workload that is sized now, or was by an earlier overlay.
    pub overlay: Vec<Patch>,
    pub notes: Vec<Note>,
}

impl Current {
    pub fn amounts(&self, resource: Resource) -> Amounts {
        Amounts::of(&self.requests, &self.limits, resource)
    }
}

impl Saving {
    pub(super) fn add(&mut self, other: Self) {
        self.cpu.0 = self.cpu.0.saturating_add(other.cpu.0);
        self.memory.0 = self.memory.0.saturating_add(other.memory.0);
    }
}
