//! Where each kind is served.

use kubefit_model::{Kind, WorkloadKind};

pub struct Resource {
    pub kind: Kind,
    /// As RBAC rules spell it.
    pub plural: &'static str,
    group_path: &'static str,
}

const CORE: &str = "/api/v1";
const APPS: &str = "/apis/apps/v1";
const STORAGE: &str = "/apis/storage.k8s.io/v1";

/// All that the placement engine reads.
pub static PLACEMENT: [Resource; 15] = [
    Resource::new(Kind::Pod, CORE, "pods"),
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

impl Resource {
    const fn new(kind: Kind, group_path: &'static str, plural: &'static str) -> Self {
        Self { kind, plural, group_path }
    }

    /// The path of the whole collection. Values in `query` are escaped here.
    pub fn path(&self, query: &[(&str, &str)]) -> String {
        let mut path = form_urlencoded::Serializer::new(String::new());
        path.extend_pairs(query);
        if self.kind == Kind::Pod {
            // A pod that finishes then arrives as a deletion.
            path.append_pair("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
        }
        format!("{}/{}?{}", self.group_path, self.plural, path.finish())
    }
}
