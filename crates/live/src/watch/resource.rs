//! Where each kind is served.

use kubefit_model::{Kind, WorkloadKind};

pub struct Resource {
    pub kind: Kind,
    /// As RBAC rules spell it.
    pub plural: &'static str,
    group_path: &'static str,
    /// Where pods are left out once they finish, that arrives as a deletion.
    only_unfinished: bool,
}

const CORE: &str = "/api/v1";
const APPS: &str = "/apis/apps/v1";
const STORAGE: &str = "/apis/storage.k8s.io/v1";
const BATCH: &str = "/apis/batch/v1";
pub const VERTICAL_AUTOSCALING: &str = "/apis/autoscaling.k8s.io/v1";

/// All that the placement engine reads.
pub static PLACEMENT: [Resource; 15] = [
    Resource { kind: Kind::Pod, plural: "pods", group_path: CORE, only_unfinished: true },
    Resource::new(Kind::Node, CORE, "nodes"),
    Resource::new(Kind::Namespace, CORE, "namespaces"),
    Resource::new(Kind::Service, CORE, "services"),
    Resource::new(
        Kind::Workload(WorkloadKind::ReplicationController),
        CORE,
        "replicationcontrollers",
    ),
    Resource::new(Kind::Workload(WorkloadKind::ReplicaSet), APPS, "replicasets"),
    Resource::new(Kind::Workload(WorkloadKind::StatefulSet), APPS, "statefulsets"),
    Resource::new(Kind::Budget, "/apis/policy/v1", "poddisruptionbudgets"),
    Resource::new(Kind::Claim, CORE, "persistentvolumeclaims"),
    Resource::new(Kind::Volume, CORE, "persistentvolumes"),
    Resource::new(Kind::StorageClass, STORAGE, "storageclasses"),
    Resource::new(Kind::CsiNode, STORAGE, "csinodes"),
    Resource::new(Kind::CsiDriver, STORAGE, "csidrivers"),
    Resource::new(Kind::StorageCapacity, STORAGE, "csistoragecapacities"),
    Resource::new(Kind::Attachment, STORAGE, "volumeattachments"),
];

/// The current version, and the one that older definitions have alone.
pub(super) static NODE_TOPOLOGIES: [Resource; 2] = [
    Resource::new(
        Kind::NodeTopology,
        "/apis/topology.node.k8s.io/v1alpha2",
        "noderesourcetopologies",
    ),
    Resource::new(
        Kind::NodeTopology,
        "/apis/topology.node.k8s.io/v1alpha1",
        "noderesourcetopologies",
    ),
];

static RESIZING: [Resource; 12] = [
    Resource::new(Kind::Autoscaler, VERTICAL_AUTOSCALING, "verticalpodautoscalers"),
    Resource::new(Kind::Checkpoint, VERTICAL_AUTOSCALING, "verticalpodautoscalercheckpoints"),
    // Finished pods too, since an OOM kill may be what finished them.
    Resource::new(Kind::Pod, CORE, "pods"),
    Resource::new(Kind::Workload(WorkloadKind::Deployment), APPS, "deployments"),
    Resource::new(Kind::Workload(WorkloadKind::DaemonSet), APPS, "daemonsets"),
    Resource::new(Kind::Workload(WorkloadKind::Job), BATCH, "jobs"),
    Resource::new(Kind::Workload(WorkloadKind::CronJob), BATCH, "cronjobs"),
    Resource::new(Kind::LimitRange, CORE, "limitranges"),
    Resource::new(Kind::Quota, CORE, "resourcequotas"),
    Resource::new(Kind::HorizontalAutoscaler, "/apis/autoscaling/v2", "horizontalpodautoscalers"),
    Resource::new(Kind::PriorityClass, "/apis/scheduling.k8s.io/v1", "priorityclasses"),
    Resource::new(Kind::RuntimeClass, "/apis/node.k8s.io/v1", "runtimeclasses"),
];

/// All that the autoscaler reads.
pub fn autoscaling() -> impl Iterator<Item = &'static Resource> {
    RESIZING.iter().chain(PLACEMENT.iter().filter(|it| it.kind != Kind::Pod))
}

impl Resource {
    /// It is served only where its CRD is installed.
    pub fn is_custom(&self) -> bool {
        self.group_path == VERTICAL_AUTOSCALING
    }

    const fn new(kind: Kind, group_path: &'static str, plural: &'static str) -> Self {
        Self { kind, plural, group_path, only_unfinished: false }
    }

    /// The path of the whole collection. Values in `query` are escaped here.
    pub fn path(&self, query: &[(&str, &str)]) -> String {
        let mut path = form_urlencoded::Serializer::new(String::new());
        path.extend_pairs(query);
        if self.only_unfinished {
            path.append_pair("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
        }
        format!("{}/{}?{}", self.group_path, self.plural, path.finish())
    }
}
