//! What a plan is given, and what it is asked besides whether the pods fit.

use kubefit_model::{
    DeclaredGroup, Key, Kind, NodeType, Object, Release, ReleaseOverrides, SchedulerConfig, Version,
};
use kubefit_simulate::{Acceptance, Remark, VersionSource};

pub const MAX_NODES: usize = 100_000;
pub const MAX_PODS: u64 = 3_000_000;

/// Each list of objects is in the order of their keys, without duplicates.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// What exists.
    pub cluster: Vec<Object>,
    /// What would be applied.
    pub apply: Vec<Object>,
    /// What the reader skipped or assumed.
    pub input_notes: Vec<String>,
    /// Kinds that the user was not allowed to list, so that `cluster` may lack their objects.
    pub unlisted: Vec<Kind>,
    /// Some of `cluster` is a snapshot of version 1, which left out fields that matter.
    pub has_old_snapshot: bool,
    /// Objects of `apply`, each with the path of a field that the API server would refuse.
    pub misspelt: Vec<(Key, String)>,

    /// That of the API server, where a snapshot tells it.
    pub server_version: Option<Version>,
    pub overrides: ReleaseOverrides,
    pub config: Option<SchedulerConfig>,
    /// The unknowns to take at their best.
    pub accepted: Vec<Acceptance>,
    pub seed: u64,
    pub asks: Asks,
}

#[derive(Clone, Debug, Default)]
pub struct Asks {
    pub outages: Outages,
    /// Step the next rollout of every Deployment and StatefulSet.
    pub rollout: bool,
    pub scaling: Scaling,
    /// The workloads, as the user wrote them, of which to count how many more replicas fit.
    pub headroom: Vec<String>,
    /// The only one in which to look for the workloads that the user names.
    pub namespace: Option<String>,
    /// How many orders to try; `None` for as many as the budget of work allows.
    pub trials: Option<usize>,
    /// What node autoscalers choose from. Where there are none, what may be bought.
    pub node_types: Vec<NodeType>,
    pub groups: Vec<DeclaredGroup>,
    pub no_scale_up: bool,
    pub bill: bool,
    /// Judge only what fares worse than without `apply` and any scaling.
    pub changes_only: bool,
}

/// As the user wrote them.
#[derive(Clone, Debug, Default)]
pub struct Outages {
    /// In these three, each is a node's name, or `label=value`.
    pub drain: Vec<String>,
    pub fail: Vec<String>,
    pub replace: Vec<String>,
    /// How many nodes more than now there may be while they are replaced.
    pub surge: usize,
    pub drain_each: bool,
    /// `node`, `zone` or a label.
    pub fail_each: Option<String>,
    /// Remove every node that the pods can do without.
    pub shrink: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Scaling {
    /// Each workload as the user wrote it, with its replicas.
    pub replicas: Vec<(String, u32)>,
    /// Take every HorizontalPodAutoscaler to its maximum.
    pub to_maximum: bool,
}

impl Question {
    /// The rules that the answer follows, and the remark that says so.
    pub(crate) fn release(&self) -> (Release, Remark) {
        let kubelets = self.cluster.iter().chain(&self.apply).filter_map(|object| match object {
            Object::Node(node) => node.kubelet_version,
            _ => None,
        });
        let (shown, source) = match (self.server_version, kubelets.max()) {
            (Some(version), _) => (version, VersionSource::Server),
            (None, Some(version)) => (version, VersionSource::Kubelet),
            (None, None) => (Version::NEWEST, VersionSource::Nothing),
        };
        let remark = match self.overrides.version {
            Some(version) => Remark::Release(version, VersionSource::Flag),
            None => Remark::Release(shown, source),
        };
        (self.overrides.release(shown, self.cluster.iter().flat_map(Object::features)), remark)
    }
}

impl Outages {
    pub(crate) fn takes_nodes_down(&self) -> bool {
        !self.drain.is_empty()
            || !self.fail.is_empty()
            || self.fail_each.is_some()
            || self.drain_each
            || !self.replace.is_empty()
    }
}
