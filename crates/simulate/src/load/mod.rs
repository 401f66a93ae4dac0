//! From the objects of `-c` to a control plane, and those of `-f` that make no pods on top of it.

mod applied;
mod inventory;
mod node_autoscalers;
mod stored;

use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{
    DEFAULT_SCHEDULER, DeclaredGroup, Hook, Key, Kind, Object, Plugin, Pod, PoolSources, Profile,
    Release, SchedulerConfig, Text, Workload, WorkloadKind,
};

use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::facts::Facts;
use crate::notes::Acceptance;
use crate::owners::WorkloadId;

/// Each list of objects is in the order of their keys, without duplicates.
pub struct Input {
    pub cluster: Vec<Object>,
    pub apply: Vec<Object>,
    pub unlisted: Vec<Kind>,
    pub has_old_snapshot: bool,
    pub misspelt: Vec<(Key, String)>,
    pub config: Option<SchedulerConfig>,
    pub accepted: Vec<Acceptance>,
    pub seed: u64,
    pub release: Release,
    pub declared_groups: Vec<DeclaredGroup>,
}

/// What is left of `-f` for a run to act on.
#[derive(Default)]
pub struct Applied {
    pub makers: Vec<Maker>,
    /// The pods of custom resources, each set with its resource.
    pub operated: Vec<(WorkloadId, Workload)>,
    /// Those that are new, have new labels, or have lost a taint.
    pub new_nodes: BTreeSet<Text>,
    /// Those that are unreachable, or have a new `NoExecute` taint.
    pub evicting_nodes: BTreeSet<Text>,
    /// The targets of its autoscalers.
    pub autoscaled: BTreeSet<WorkloadId>,
    /// The API server would refuse one of its objects. A note says which.
    pub is_refused: bool,
    pub refused_claims: Vec<(WorkloadId, Arc<Cause>)>,
}

/// Something that makes pods.
#[derive(Clone)]
pub enum Maker {
    Workload(Arc<Workload>),
    Pod(Pod),
}

impl Maker {
    pub fn id(&self) -> WorkloadId {
        match self {
            Self::Workload(workload) => WorkloadId::of(workload),
            Self::Pod(pod) => WorkloadId::of_pod(pod),
        }
    }

    /// When it runs, if it is not steady state. A CronJob is unrelated to the release.
    pub fn occasion(&self) -> Option<Hook> {
        match self {
            Self::Workload(it) if it.kind == WorkloadKind::CronJob => Some(Hook::Unrelated),
            Self::Workload(it) => it.hook,
            Self::Pod(pod) => pod.shape.hook,
        }
    }
}

/// The notes on the input as a whole are left in the control plane.
pub fn load(input: Input) -> (ControlPlane, Applied) {
    let pre_filters = vec![Plugin::NodePorts, Plugin::NodeResourcesFit, Plugin::VolumeBinding];
    let filters =
        [&[Plugin::NodeName, Plugin::TaintToleration, Plugin::NodeAffinity], &pre_filters[..]]
            .concat();
    let kubelet =
        Profile { pre_filters, filters, scores: Vec::new(), preempts: false, ..Profile::default() };
    let config = input.config.clone().unwrap_or_default();
    let facts = Facts {
        default_profile: config.profile(DEFAULT_SCHEDULER).cloned().unwrap_or_default(),
        kubelet_profile: Arc::new(kubelet),
        config,
        unlisted: input.unlisted.clone(),
        has_old_snapshot: input.has_old_snapshot,
        accepted: input.accepted.clone(),
        pool_sources: PoolSources {
            declared: input.declared_groups.clone(),
            ..PoolSources::default()
        },
        ..Facts::default()
    };
    let mut cp = ControlPlane::new(input.seed, facts);
    cp.cluster.set_release(input.release);
    cp.cluster.simulate_claims();
    cp.facts.admission.release = input.release;
    inventory::take(&mut cp, &input);
    let mut rest = Applied::default();
    let apply = applied::validate(&mut cp, &input.cluster, input.apply, &mut rest);
    let unbound = stored::load(&mut cp, input.cluster, &apply);
    applied::apply(&mut cp, apply, unbound, &mut rest);
    inventory::survey_nodes(&mut cp, &mut rest);
    (cp, rest)
}
