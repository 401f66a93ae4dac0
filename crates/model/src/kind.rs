//! The kinds that kubefit models, and the one table of how the API names and serves them.

use crate::{GroupApi, Text};

pub const AUTOSCALING_GROUP: &str = "autoscaling.k8s.io";
pub const TOPOLOGY_GROUP: &str = "topology.node.k8s.io";
const STORAGE: &str = "storage.k8s.io";
const RESOURCE: &str = "resource.k8s.io";
const NAMESPACED: bool = true;
const CLUSTER_SCOPED: bool = false;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Node,
    NodeTopology,
    Namespace,
    Service,
    Workload(WorkloadKind),
    Pvc,
    Volume,
    StorageClass,
    CsiNode,
    CsiDriver,
    StorageCapacity,
    Attachment,
    DeviceClass,
    ResourceSlice,
    ResourceClaim,
    ClaimTemplate,
    DeviceTaintRule,
    PodGroup(GroupApi),
    NodePool,
    LimitRange,
    RuntimeClass,
    PriorityClass,
    Pdb,
    Autoscaler,
    Checkpoint,
    HorizontalAutoscaler,
    Quota,
    Other { group: Text, kind: Text },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkloadKind {
    #[default]
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    /// Of Argo Rollouts.
    Rollout,
}

/// A kind as an API server's discovery describes it.
#[derive(Debug)]
pub struct ApiKind {
    pub kind: Kind,
    pub name: &'static str,
    /// Empty for the core group.
    pub group: &'static str,
    /// The current one is first.
    pub versions: &'static [&'static str],
    /// As paths and RBAC rules spell it.
    pub plural: &'static str,
    /// As dump tools name its files. Empty if a file's name is never enough to tell the kind.
    pub short_name: &'static str,
    pub is_namespaced: bool,
}

/// Where two rows share a [`Kind`], the first is the one that it stands for.
#[rustfmt::skip]
pub static API_KINDS: [ApiKind; 38] = [
    row(Kind::Pod, "Pod", "", &["v1"], ["pods", "po"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::ReplicaSet), "ReplicaSet", "apps", &["v1"], ["replicasets", "rs"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::Deployment), "Deployment", "apps", &["v1"], ["deployments", "deploy"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::StatefulSet), "StatefulSet", "apps", &["v1"], ["statefulsets", "sts"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::DaemonSet), "DaemonSet", "apps", &["v1"], ["daemonsets", "ds"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::Job), "Job", "batch", &["v1"], ["jobs", "job"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::CronJob), "CronJob", "batch", &["v1", "v1beta1"], ["cronjobs", "cj"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::ReplicationController), "ReplicationController", "", &["v1"], ["replicationcontrollers", "rc"], NAMESPACED),
    row(Kind::Workload(WorkloadKind::Rollout), "Rollout", "argoproj.io", &["v1alpha1"], ["rollouts", ""], NAMESPACED),
    row(Kind::Node, "Node", "", &["v1"], ["nodes", "no"], CLUSTER_SCOPED),
    row(Kind::Namespace, "Namespace", "", &["v1"], ["namespaces", "ns"], CLUSTER_SCOPED),
    row(Kind::Service, "Service", "", &["v1"], ["services", "svc"], NAMESPACED),
    row(Kind::Pvc, "PersistentVolumeClaim", "", &["v1"], ["persistentvolumeclaims", "pvc"], NAMESPACED),
    row(Kind::Volume, "PersistentVolume", "", &["v1"], ["persistentvolumes", "pv"], CLUSTER_SCOPED),
    row(Kind::StorageClass, "StorageClass", STORAGE, &["v1", "v1beta1"], ["storageclasses", "sc"], CLUSTER_SCOPED),
    row(Kind::CsiNode, "CSINode", STORAGE, &["v1", "v1beta1"], ["csinodes", "csinode"], CLUSTER_SCOPED),
    row(Kind::CsiDriver, "CSIDriver", STORAGE, &["v1", "v1beta1"], ["csidrivers", "csidriver"], CLUSTER_SCOPED),
    row(Kind::StorageCapacity, "CSIStorageCapacity", STORAGE, &["v1", "v1beta1"], ["csistoragecapacities", "csistoragecapacity"], NAMESPACED),
    row(Kind::Attachment, "VolumeAttachment", STORAGE, &["v1", "v1beta1"], ["volumeattachments", "volumeattachment"], CLUSTER_SCOPED),
    row(Kind::DeviceClass, "DeviceClass", RESOURCE, &["v1", "v1beta2", "v1beta1"], ["deviceclasses", "deviceclass"], CLUSTER_SCOPED),
    row(Kind::ResourceSlice, "ResourceSlice", RESOURCE, &["v1", "v1beta2", "v1beta1"], ["resourceslices", "resourceslice"], CLUSTER_SCOPED),
    row(Kind::ResourceClaim, "ResourceClaim", RESOURCE, &["v1", "v1beta2", "v1beta1"], ["resourceclaims", "resourceclaim"], NAMESPACED),
    row(Kind::ClaimTemplate, "ResourceClaimTemplate", RESOURCE, &["v1", "v1beta2", "v1beta1"], ["resourceclaimtemplates", "resourceclaimtemplate"], NAMESPACED),
    row(Kind::DeviceTaintRule, "DeviceTaintRule", RESOURCE, &["v1", "v1beta2", "v1alpha3"], ["devicetaintrules", "devicetaintrule"], CLUSTER_SCOPED),
    row(Kind::PodGroup(GroupApi::Kubernetes), "PodGroup", "scheduling.k8s.io", &["v1beta1", "v1alpha2"], ["podgroups", ""], NAMESPACED),
    row(Kind::PodGroup(GroupApi::SchedulerPlugins), "PodGroup", "scheduling.x-k8s.io", &["v1alpha1"], ["podgroups", ""], NAMESPACED),
    row(Kind::PodGroup(GroupApi::Volcano), "PodGroup", "scheduling.volcano.sh", &["v1beta1"], ["podgroups", ""], NAMESPACED),
    row(Kind::LimitRange, "LimitRange", "", &["v1"], ["limitranges", "limits"], NAMESPACED),
    row(Kind::Quota, "ResourceQuota", "", &["v1"], ["resourcequotas", "quota"], NAMESPACED),
    row(Kind::RuntimeClass, "RuntimeClass", "node.k8s.io", &["v1", "v1beta1"], ["runtimeclasses", "runtimeclass"], CLUSTER_SCOPED),
    row(Kind::PriorityClass, "PriorityClass", "scheduling.k8s.io", &["v1"], ["priorityclasses", "pc"], CLUSTER_SCOPED),
    row(Kind::Pdb, "PodDisruptionBudget", "policy", &["v1", "v1beta1"], ["poddisruptionbudgets", "pdb"], NAMESPACED),
    row(Kind::HorizontalAutoscaler, "HorizontalPodAutoscaler", "autoscaling", &["v2", "v2beta2"], ["horizontalpodautoscalers", "hpa"], NAMESPACED),
    row(Kind::HorizontalAutoscaler, "ScaledObject", "keda.sh", &["v1alpha1"], ["scaledobjects", ""], NAMESPACED),
    row(Kind::Autoscaler, "VerticalPodAutoscaler", AUTOSCALING_GROUP, &["v1", "v1beta2"], ["verticalpodautoscalers", ""], NAMESPACED),
    row(Kind::Checkpoint, "VerticalPodAutoscalerCheckpoint", AUTOSCALING_GROUP, &["v1"], ["verticalpodautoscalercheckpoints", ""], NAMESPACED),
    row(Kind::NodePool, "NodePool", "karpenter.sh", &["v1", "v1beta1"], ["nodepools", ""], CLUSTER_SCOPED),
    row(Kind::NodeTopology, "NodeResourceTopology", TOPOLOGY_GROUP, &["v1alpha2", "v1alpha1"], ["noderesourcetopologies", "nrt"], CLUSTER_SCOPED),
];

const fn row(
    kind: Kind,
    name: &'static str,
    group: &'static str,
    versions: &'static [&'static str],
    [plural, short_name]: [&'static str; 2],
    is_namespaced: bool,
) -> ApiKind {
    ApiKind { kind, name, group, versions, plural, short_name, is_namespaced }
}

impl ApiKind {
    /// Several groups may have a kind of one name.
    pub fn named(name: &str) -> impl Iterator<Item = &'static Self> {
        API_KINDS.iter().filter(move |api| api.name == name)
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.into() } else { format!("{}/{version}", self.group) }
    }

    /// Such as `/apis/apps/v1`.
    pub fn group_path(&self, version: &str) -> String {
        format!(
            "/{}/{}",
            if self.group.is_empty() { "api" } else { "apis" },
            self.api_version(version)
        )
    }
}

/// Its kinds are served only where their CustomResourceDefinitions are installed.
pub fn is_custom_group(group: &str) -> bool {
    group.contains('.')
        && !matches!(group, STORAGE | RESOURCE | "node.k8s.io" | "scheduling.k8s.io")
}

impl Kind {
    /// `None` for a kind that is not modelled.
    pub fn api(&self) -> Option<&'static ApiKind> {
        API_KINDS.iter().find(|api| api.kind == *self)
    }

    /// As the API spells it.
    pub fn name(&self) -> &str {
        match self {
            Self::Other { kind, .. } => kind,
            _ => self.api().map_or("", |api| api.name),
        }
    }
}

impl WorkloadKind {
    pub const ALL: [Self; 8] = {
        let [a, b, c, d, e, f, g] = Self::BUILT_IN;
        [a, b, c, d, e, f, g, Self::Rollout]
    };
    /// Those that every API server has.
    pub const BUILT_IN: [Self; 7] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
    ];

    pub fn name(self) -> &'static str {
        self.api().name
    }

    /// The API group that serves the kind today.
    pub fn group(self) -> &'static str {
        self.api().group
    }

    fn api(self) -> &'static ApiKind {
        Kind::Workload(self).api().expect("every workload is in the table")
    }
}
