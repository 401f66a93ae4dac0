//! What the input shows of the cluster, and lacks. No run changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Admission, Autoscaler, Container, Feature, HorizontalAutoscaler, Kind, Namespace, Node, Pod,
    PodTerm, Pool, PoolSources, Profile, Quantity, SchedulerConfig, Text, Unreadable, Workload,
};

use crate::notes::Acceptance;
use crate::owners::{Owners, WorkloadId};

#[derive(Clone, Default)]
pub struct Facts {
    pub admission: Admission,
    pub config: SchedulerConfig,
    pub(crate) default_profile: Arc<Profile>,
    pub(crate) kubelet_profile: Arc<Profile>,
    pub owners: Owners,
    /// The workloads of `-c`, ReplicaSets too.
    pub stored: BTreeMap<WorkloadId, Arc<Workload>>,
    /// By the workload that they scale.
    pub horizontals: BTreeMap<WorkloadId, Vec<HorizontalAutoscaler>>,
    /// By the workload that it sizes.
    pub(crate) verticals: HashMap<WorkloadId, Autoscaler>,
    pub(crate) namespaces: HashMap<Text, Namespace>,
    /// By namespace, the containers that a webhook seems to give all its pods.
    pub(crate) sidecars: HashMap<Text, Vec<Container>>,
    pub(crate) provider: Option<Provider>,
    /// One of each sort among the nodes that do not run Linux, and among those that do.
    pub(crate) systems: Vec<Node>,
    /// Volumes that no claim had in the input, by class, the smallest first.
    pub(crate) spare_volumes: BTreeMap<Text, BTreeSet<(Quantity, Text)>>,
    /// The volume that is set aside for a claim, by the claim's namespace and name.
    pub(crate) reserved_volumes: HashMap<(Text, Text), Text>,
    pub zones: BTreeSet<(&'static str, Text)>,
    pub(crate) has_storage: bool,
    pub(crate) has_numa_reports: bool,
    /// Some driver keeps its pods off the nodes that lack it.
    pub(crate) needs_csi_drivers: bool,
    /// Of all the pods that the plan will have, in replicas that share their shape.
    pub weight_in_memory: usize,
    /// What Volcano's default queue has that is not modelled.
    pub(crate) default_queue: Option<String>,
    /// The nodes of the pods whose devices no claim tells.
    pub(crate) unclaimed_nodes: BTreeSet<Text>,
    /// The question adds nodes of given types.
    pub buys_nodes: bool,
    pub control_plane_nodes: Vec<Text>,
    /// The objects that could not be understood, each under its name.
    pub(crate) unreadable: Vec<(WorkloadId, Unreadable)>,

    /// Kinds of which the input may lack objects.
    pub unlisted: Vec<Kind>,
    pub has_old_snapshot: bool,
    /// Pods name built-in owners that it lacks, so its want of any other kind says nothing.
    pub is_partial: bool,
    /// Nodes that running pods name, and the input lacks.
    pub missing_nodes: BTreeSet<Text>,
    /// Namespaces that hold pods, and whose labels the input lacks.
    pub(crate) unknown_namespaces: BTreeSet<Text>,
    /// The terms of required anti-affinity that go by the labels of namespaces.
    pub(crate) terms_by_namespace: HashSet<PodTerm>,
    /// The pending pods that a scheduler refused though they fit `-c`, with its words.
    pub(crate) unexplained: HashMap<(Text, Text), String>,
    pub accepted: Vec<Acceptance>,
    pub pool_sources: PoolSources,
    /// Those that node autoscalers grow, in the order in which they are tried.
    pub pools: Arc<[Pool]>,
    pub(crate) has_static_pods: bool,
    /// What a new node is taken to have. The limits are by instance type.
    pub(crate) node_features: Vec<Feature>,
    pub(crate) csi_drivers: Vec<Text>,
    pub(crate) attach_limits: HashMap<Option<Text>, Vec<(Text, u32)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provider {
    Aks,
    Eks,
    Gke,
}

impl Facts {
    /// The profile that decides on a pod. One that names its node meets only the kubelet's rules.
    pub fn profile(&self, pod: &Pod) -> Arc<Profile> {
        Arc::clone(match pod.node {
            Some(_) => &self.kubelet_profile,
            None => self.config.profile(pod.spec().scheduler()).unwrap_or(&self.default_profile),
        })
    }
}

impl Provider {
    pub fn of(node: &Node) -> Option<Self> {
        node.labels.iter().find_map(|(key, _)| match key.split_once('/')? {
            ("kubernetes.azure.com", _) => Some(Self::Aks),
            ("eks.amazonaws.com" | "karpenter.k8s.aws" | "alpha.eksctl.io", _) => Some(Self::Eks),
            ("cloud.google.com", name) if name.starts_with("gke-") => Some(Self::Gke),
            _ => None,
        })
    }

    pub fn name(self) -> &'static str {
        ["AKS", "EKS", "GKE"][self as usize]
    }
}
