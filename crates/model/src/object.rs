//! Any object that kubefit reads, and its identity.

use std::sync::Arc;

use crate::{
    Attachment, Autoscaler, Checkpoint, ClaimTemplate, CsiDriver, CsiNode, Device, DeviceClass,
    DeviceTaintRule, Feature, GroupApi, HorizontalAutoscaler, Kind, LimitRange, Namespace, Node,
    NodeGroup, NodePool, NodeTopology, Pdb, Pod, PodGroup, PriorityClass, Pvc, Quota,
    ResourceClaim, ResourceSlice, RuntimeClass, Service, StorageCapacity, StorageClass, Text,
    Volume, Workload,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    Pod(Pod),
    Node(Box<Node>),
    NodeTopology(Box<NodeTopology>),
    Namespace(Namespace),
    Service(Service),
    Workload(Box<Workload>),
    Pvc(Box<Pvc>),
    Volume(Box<Volume>),
    StorageClass(StorageClass),
    CsiNode(CsiNode),
    CsiDriver(CsiDriver),
    StorageCapacity(Box<StorageCapacity>),
    Attachment(Attachment),
    DeviceClass(Box<DeviceClass>),
    ResourceSlice(Arc<ResourceSlice>),
    ResourceClaim(Box<ResourceClaim>),
    ClaimTemplate(ClaimTemplate),
    DeviceTaintRule(Box<DeviceTaintRule>),
    PodGroup(Box<PodGroup>),
    NodePool(Box<NodePool>),
    LimitRange(LimitRange),
    RuntimeClass(RuntimeClass),
    PriorityClass(PriorityClass),
    Pdb(Box<Pdb>),
    Autoscaler(Box<Autoscaler>),
    Checkpoint(Box<Checkpoint>),
    HorizontalAutoscaler(Box<HorizontalAutoscaler>),
    Quota(Box<Quota>),
    Other(Box<Other>),
}

/// An object of a kind that is not modelled. It is kept so that an answer can say so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Other {
    /// The API group, empty for the core group.
    pub group: Text,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    /// It is of a custom kind that is not known to make none.
    pub may_make_pods: bool,
    /// Of all but its metadata and status, whatever the order of keys. Zero if it makes no pods.
    pub spec_hash: u64,
    /// The pods that its operator makes, each set as a StatefulSet. Empty where they are unknown.
    pub pods: Vec<Workload>,
    /// What it asks of the gangs of its pods, or of a queue's, that is not modelled.
    pub unsupported: Option<String>,
    /// Of the ConfigMap in which cluster-autoscaler tells its status.
    pub node_groups: Vec<NodeGroup>,
    /// Its kind is modelled, but it could not be understood.
    pub unreadable: Option<Unreadable>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub kind: Kind,
    /// The only node that it bears on.
    pub node: Option<Text>,
    /// A pod that holds nothing any more.
    pub is_finished: bool,
    pub cause: String,
}

/// `Kafka shop/events`
impl std::fmt::Display for Other {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    /// Empty for an object that is not namespaced.
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: impl Into<Text>, name: impl Into<Text>) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    pub fn global(kind: Kind, name: impl Into<Text>) -> Self {
        Self::new(kind, Text::default(), name)
    }
}

impl Pod {
    pub fn key(&self) -> Key {
        Key::new(Kind::Pod, self.namespace().clone(), self.name.clone())
    }
}

impl Object {
    /// Those that it uses or declares. In a stored object, each shows that its gate is on.
    pub fn features(&self) -> Vec<Feature> {
        let only = |feature, is_used: bool| is_used.then_some(feature);
        match self {
            Self::Pod(pod) => pod.spec().features().collect(),
            Self::Workload(workload) => {
                workload.features().chain(workload.template.spec.features()).collect()
            }
            Self::Node(node) => {
                let implied = [
                    only(Feature::DeclaredFeatures, !node.features.is_empty()),
                    only(Feature::ResizePreemption, node.has_preemption_policy),
                ];
                node.features.iter().copied().chain(implied.into_iter().flatten()).collect()
            }
            Self::DeviceClass(class) => Vec::from_iter(only(
                Feature::DeviceClassResources,
                class.extended_resource.is_some(),
            )),
            Self::DeviceTaintRule(_) => vec![Feature::DeviceTaints],
            Self::PodGroup(group) => {
                Vec::from_iter(only(Feature::PodGroups, group.api == GroupApi::Kubernetes))
            }
            Self::ResourceSlice(slice) => {
                let any = |test: fn(&Device) -> bool| slice.devices.iter().any(test);
                let used = [
                    only(Feature::DeviceTaints, any(|it| !it.taints.is_empty())),
                    only(Feature::DevicePartitions, any(|it| !it.consumes.is_empty())),
                    only(Feature::ConsumableCapacity, any(|it| it.is_shareable)),
                    only(
                        Feature::DeviceBindingConditions,
                        any(|it| !it.binding_conditions.is_empty()),
                    ),
                ];
                used.into_iter().flatten().collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn key(&self) -> Key {
        let (kind, namespace, name, _) = self.identity();
        Key::new(kind, namespace.cloned().unwrap_or_default(), name.clone())
    }

    /// Its `resourceVersion`, or zero.
    pub fn version(&self) -> u64 {
        self.identity().3
    }

    fn identity(&self) -> (Kind, Option<&Text>, &Text, u64) {
        match self {
            Self::Pod(it) => (Kind::Pod, Some(it.namespace()), &it.name, it.version),
            Self::Node(it) => (Kind::Node, None, &it.name, it.version),
            Self::NodeTopology(it) => (Kind::NodeTopology, None, &it.name, it.version),
            Self::Namespace(it) => (Kind::Namespace, None, &it.name, it.version),
            Self::Service(it) => (Kind::Service, Some(&it.namespace), &it.name, it.version),
            Self::Workload(it) => {
                (Kind::Workload(it.kind), Some(&it.namespace), &it.name, it.version)
            }
            Self::Pvc(it) => (Kind::Pvc, Some(&it.namespace), &it.name, it.version),
            Self::Volume(it) => (Kind::Volume, None, &it.name, it.version),
            Self::StorageClass(it) => (Kind::StorageClass, None, &it.name, it.version),
            Self::CsiNode(it) => (Kind::CsiNode, None, &it.name, it.version),
            Self::CsiDriver(it) => (Kind::CsiDriver, None, &it.name, it.version),
            Self::StorageCapacity(it) => {
                (Kind::StorageCapacity, Some(&it.namespace), &it.name, it.version)
            }
            Self::Attachment(it) => (Kind::Attachment, None, &it.name, it.version),
            Self::DeviceClass(it) => (Kind::DeviceClass, None, &it.name, it.version),
            Self::ResourceSlice(it) => (Kind::ResourceSlice, None, &it.name, it.version),
            Self::DeviceTaintRule(it) => (Kind::DeviceTaintRule, None, &it.name, it.version),
            Self::ResourceClaim(it) => {
                (Kind::ResourceClaim, Some(&it.namespace), &it.name, it.version)
            }
            Self::ClaimTemplate(it) => {
                (Kind::ClaimTemplate, Some(&it.namespace), &it.name, it.version)
            }
            Self::PodGroup(it) => {
                (Kind::PodGroup(it.api), Some(&it.namespace), &it.name, it.version)
            }
            Self::NodePool(it) => (Kind::NodePool, None, &it.name, it.version),
            Self::LimitRange(it) => (Kind::LimitRange, Some(&it.namespace), &it.name, it.version),
            Self::RuntimeClass(it) => (Kind::RuntimeClass, None, &it.name, it.version),
            Self::PriorityClass(it) => (Kind::PriorityClass, None, &it.name, it.version),
            Self::Pdb(it) => (Kind::Pdb, Some(&it.namespace), &it.name, it.version),
            Self::Autoscaler(it) => (Kind::Autoscaler, Some(&it.namespace), &it.name, it.version),
            Self::Checkpoint(it) => (Kind::Checkpoint, Some(&it.namespace), &it.name, it.version),
            Self::HorizontalAutoscaler(it) => {
                (Kind::HorizontalAutoscaler, Some(&it.namespace), &it.name, it.version)
            }
            Self::Quota(it) => (Kind::Quota, Some(&it.namespace), &it.name, it.version),
            Self::Other(it) => {
                let kind = Kind::Other { group: it.group.clone(), kind: it.kind.clone() };
                (kind, Some(&it.namespace), &it.name, it.version)
            }
        }
    }
}

impl From<Pod> for Object {
    fn from(pod: Pod) -> Self {
        Self::Pod(pod)
    }
}

impl From<Node> for Object {
    fn from(node: Node) -> Self {
        Self::Node(Box::new(node))
    }
}

impl From<Pvc> for Object {
    fn from(claim: Pvc) -> Self {
        Self::Pvc(Box::new(claim))
    }
}

impl From<Volume> for Object {
    fn from(volume: Volume) -> Self {
        Self::Volume(Box::new(volume))
    }
}
