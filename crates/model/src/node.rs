//! Nodes, their taints, and the tolerations that answer them.

use std::cmp::Ordering;
use std::fmt;

use crate::{
    DisruptionMark, Feature, HOSTNAME_LABEL, Labels, OLD_ZONE_LABEL, Resources, Text, Version,
    ZONE_LABEL,
};

/// The taint that a pod must tolerate to land on a cordoned node.
pub const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
pub const UNREACHABLE_TAINT: &str = "node.kubernetes.io/unreachable";
pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const OS_LABEL: &str = "kubernetes.io/os";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Text,
    pub version: u64,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// `status.allocatable`, or `status.capacity` where that is absent.
    pub allocatable: Resources,
    /// Empty where it is the same. Read it with [`Node::whole_capacity`].
    pub capacity: Resources,
    pub mark: Option<DisruptionMark>,
    /// One entry for each name of each image.
    pub images: Vec<Image>,
    /// The `Ready` condition, if recorded. Scheduling goes by taints, not by this.
    pub ready: Option<bool>,
    /// That condition is `Unknown`: its kubelet has stopped reporting.
    pub readiness_unknown: bool,
    pub kubelet_version: Option<Version>,
    /// Those of `status.declaredFeatures` that are known, in order.
    pub features: Vec<Feature>,
    /// It has a `podPreemptionPolicy`.
    pub has_preemption_policy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub name: Text,
    pub bytes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Effect,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// Empty for every key.
    pub key: Text,
    /// `None` for the operator `Exists`.
    pub value: Option<Text>,
    /// For `Gt` and `Lt`: how the taint's number must compare with `value`.
    pub comparison: Option<Ordering>,
    /// `None` for every effect.
    pub effect: Option<Effect>,
    /// It has `tolerationSeconds`, after which a `NoExecute` taint evicts the pod.
    pub expires: bool,
}

/// Whether a taint of this key tells of a node's state, such as a cordon, and goes with it.
pub fn is_passing_taint(key: &str) -> bool {
    key.starts_with("node.kubernetes.io/")
        || key.ends_with("ClusterAutoscaler")
        || key == "karpenter.sh/disrupted"
}

impl Node {
    /// With the label that holds it.
    pub fn zone(&self) -> Option<(&'static str, &Text)> {
        self.first_label([ZONE_LABEL, OLD_ZONE_LABEL])
    }

    pub fn instance_type(&self) -> Option<&Text> {
        Some(self.first_label([INSTANCE_TYPE_LABEL, "beta.kubernetes.io/instance-type"])?.1)
    }

    /// By the labels of the providers and of the node autoscalers, and else by a customary one.
    pub fn pool(&self) -> Option<&Text> {
        Some(self.pool_label()?.1)
    }

    pub fn pool_label(&self) -> Option<(&'static str, &Text)> {
        let keys = [
            "karpenter.sh/nodepool",
            "eks.amazonaws.com/nodegroup",
            "alpha.eksctl.io/nodegroup-name",
            "cloud.google.com/gke-nodepool",
            "kubernetes.azure.com/agentpool",
            "agentpool",
            "doks.digitalocean.com/node-pool",
            "kops.k8s.io/instancegroup",
            "nodepool",
            "pool",
        ];
        self.first_label(keys)
    }

    pub fn is_control_plane(&self) -> bool {
        let keys = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
        self.first_label(keys).is_some()
    }

    fn first_label(
        &self,
        keys: impl IntoIterator<Item = &'static str>,
    ) -> Option<(&'static str, &Text)> {
        keys.into_iter().find_map(|key| Some((key, self.labels.get(key)?)))
    }

    pub fn is_unreachable(&self) -> bool {
        self.readiness_unknown || self.taints.iter().any(|taint| taint.key == UNREACHABLE_TAINT)
    }

    /// A hypothetical node of the same type, without this one's state.
    pub fn new_like(&self, name: &Text) -> Node {
        let mut labels = self.labels.clone();
        labels.set(HOSTNAME_LABEL, name.clone());
        let taints = self.taints.iter().filter(|it| !is_passing_taint(&it.key)).cloned().collect();
        let allocatable = self.allocatable.clone();
        let (features, capacity) = (self.features.clone(), self.capacity.clone());
        Node {
            name: name.clone(),
            labels,
            taints,
            allocatable,
            capacity,
            features,
            ..Node::default()
        }
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.value.as_ref().is_none_or(|value| match self.comparison {
                None => *value == taint.value,
                wanted => {
                    decimal(&taint.value).zip(decimal(value)).map(|(a, b)| a.cmp(&b)) == wanted
                }
            })
    }
}

/// Kubernetes takes no plus sign and no leading zero here.
fn decimal(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

/// As `kubectl taint` takes it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}
