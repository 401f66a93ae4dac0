//! What new sizes would change, as plain data.

use std::collections::BTreeMap;

use kubefit_model::{Bytes, ContainerId, Millicores, Resources, Text};

use super::Patch;
use crate::{Note, Plan, WorkloadId};

/// The container that some usage belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Current {
    pub workload: WorkloadId,
    pub container: Text,
    /// As its pods get them, with the defaults of the API server and of LimitRanges.
    pub requests: Resources,
    pub limits: Resources,
    pub replicas: usize,
    /// How many containers and sidecars each pod has.
    pub containers: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resizing {
    pub current: Current,
    /// What the patch gives it. Where that is not what was wished for, a note says why.
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug)]
pub struct Sizing {
    /// The usage that matched a container.
    pub containers: BTreeMap<ContainerId, Resizing>,
    /// In what pods hold on their nodes, over all replicas. Negative if they grow.
    pub saved_cpu: Millicores,
    pub saved_memory: Bytes,
    /// The plan with the new sizes, which has notes of its own. `None` without nodes.
    pub fit: Option<Plan>,
    /// One for each workload that changes, by namespace and name.
    pub patches: Vec<Patch>,
    pub notes: Vec<Note>,
}
