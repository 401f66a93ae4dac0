//! The kinds that each command watches.

use kubefit_model::{ApiKind, Kind, WorkloadKind};

pub struct Resource {
    pub kind: Kind,
    /// A position among the kind's versions.
    version: usize,
    /// Where pods are left out once they finish, that arrives as a deletion.
    only_unfinished: bool,
}

/// All that the placement engine reads.
pub static PLACEMENT: [Resource; 15] = [
    Resource { kind: Kind::Pod, version: 0, only_unfinished: true },
    Resource::new(Kind::Node),
    Resource::new(Kind::Namespace),
    Resource::new(Kind::Service),
    Resource::new(Kind::Workload(WorkloadKind::ReplicationController)),
    Resource::new(Kind::Workload(WorkloadKind::ReplicaSet)),
    Resource::new(Kind::Workload(WorkloadKind::StatefulSet)),
    Resource::new(Kind::Pdb),
    Resource::new(Kind::Pvc),
    Resource::new(Kind::Volume),
    Resource::new(Kind::StorageClass),
    Resource::new(Kind::CsiNode),
    Resource::new(Kind::CsiDriver),
    Resource::new(Kind::StorageCapacity),
    Resource::new(Kind::Attachment),
];

static RESIZING: [Resource; 12] = [
    Resource::new(Kind::Autoscaler),
    Resource::new(Kind::Checkpoint),
    // Finished pods too, since an OOM kill may be what finished them.
    Resource::new(Kind::Pod),
    Resource::new(Kind::Workload(WorkloadKind::Deployment)),
    Resource::new(Kind::Workload(WorkloadKind::DaemonSet)),
    Resource::new(Kind::Workload(WorkloadKind::Job)),
    Resource::new(Kind::Workload(WorkloadKind::CronJob)),
    Resource::new(Kind::LimitRange),
    Resource::new(Kind::Quota),
    Resource::new(Kind::HorizontalAutoscaler),
    Resource::new(Kind::PriorityClass),
    Resource::new(Kind::RuntimeClass),
];

/// All that the autoscaler reads.
pub fn autoscaling() -> impl Iterator<Item = &'static Resource> {
    RESIZING.iter().chain(PLACEMENT.iter().filter(|resource| resource.kind != Kind::Pod))
}

impl Resource {
    const fn new(kind: Kind) -> Self {
        Self::at(kind, 0)
    }

    pub(super) const fn at(kind: Kind, version: usize) -> Self {
        Self { kind, version, only_unfinished: false }
    }

    pub fn api(&self) -> &'static ApiKind {
        self.kind.api().expect("only modelled kinds are watched")
    }

    pub fn group_path(&self) -> String {
        self.api().group_path(self.api().versions[self.version])
    }

    /// The path of the whole collection. Values in `query` are escaped here.
    pub fn path(&self, query: &[(&str, &str)]) -> String {
        let mut path = form_urlencoded::Serializer::new(String::new());
        path.extend_pairs(query);
        if self.only_unfinished {
            path.append_pair("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
        }
        format!("{}/{}?{}", self.group_path(), self.api().plural, path.finish())
    }
}
