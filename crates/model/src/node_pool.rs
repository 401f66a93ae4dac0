//! What node autoscalers are told: Karpenter's NodePools, and cluster-autoscaler's groups.

use crate::{Labels, Requirement, Resources, Taint, Text};

pub const NODE_POOL_LABEL: &str = "karpenter.sh/nodepool";
pub const CAPACITY_TYPE_LABEL: &str = "karpenter.sh/capacity-type";
/// What a limit on the number of nodes goes by.
pub const NODES: &str = "nodes";
/// The ConfigMap in `kube-system` in which cluster-autoscaler lists its groups.
pub const GROUP_STATUS: &str = "cluster-autoscaler-status";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodePool {
    pub name: Text,
    pub version: u64,
    pub weight: i32,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub requirements: Vec<Requirement>,
    /// How many values of a label the types left for a node must have.
    pub min_values: Vec<(Text, usize)>,
    /// Of capacity, not of requests.
    pub limits: Resources,
    /// `status.resources`.
    pub used: Resources,
    /// `-f` changes the labels or the taints of its nodes.
    pub is_changed: bool,
    /// Of a static pool.
    pub replicas: usize,
    /// It is not ready, is being deleted, or has a fixed number of replicas.
    pub is_idle: bool,
}

/// Under the name that its cloud gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGroup {
    pub name: Text,
    pub min_size: usize,
    pub max_size: usize,
    /// With the nodes that are still starting.
    pub size: usize,
    /// Adding a node has failed lately.
    pub is_backed_off: bool,
}

/// The user's word that there can be so many nodes like those with this label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredGroup {
    pub label: (Text, Text),
    pub max_size: usize,
}

/// An annotation that tells node autoscalers whether they may remove a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DisruptionMark {
    SafeToEvict,
    NotSafeToEvict,
    ScaleDownDisabled,
    DoNotDisrupt,
}

impl DisruptionMark {
    pub fn annotation(self) -> &'static str {
        match self {
            Self::SafeToEvict => "cluster-autoscaler.kubernetes.io/safe-to-evict=true",
            Self::NotSafeToEvict => "cluster-autoscaler.kubernetes.io/safe-to-evict=false",
            Self::ScaleDownDisabled => "cluster-autoscaler.kubernetes.io/scale-down-disabled",
            Self::DoNotDisrupt => "karpenter.sh/do-not-disrupt",
        }
    }
}

impl NodeGroup {
    /// Of a status in YAML, or in the text of older releases. Only groups have these words.
    pub fn all_in(status: &str) -> Vec<Self> {
        let words = status.split(|it: char| it.is_whitespace() || "=(),{}".contains(it));
        let words = Vec::from_iter(
            words.map(|it| it.trim_matches(['"', '\'', ':'])).filter(|it| !it.is_empty()),
        );
        let after = |key: &'static str| {
            words
                .windows(2)
                .filter(move |pair| pair[0].eq_ignore_ascii_case(key))
                .map(|pair| pair[1])
        };
        let [mut least, mut most, mut sizes] = ["minSize", "maxSize", "cloudProviderTarget"]
            .map(|key| after(key).map(|it| it.parse().unwrap_or(0)));
        let group = |own: &[&str]| {
            Some(Self {
                name: own.first().copied()?.into(),
                is_backed_off: own.iter().any(|it| ["Backoff", "Unhealthy"].contains(it)),
                max_size: most.next()?,
                min_size: least.next().unwrap_or(0),
                size: sizes.next().unwrap_or(0),
            })
        };
        words.split(|it| it.eq_ignore_ascii_case("name")).skip(1).map_while(group).collect()
    }
}
