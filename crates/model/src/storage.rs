//! Volumes, claims, and what limits them.

use crate::{Labels, NodeSelector, Quantity, Selector, Text};

/// The provisioner of a class whose volumes are made by hand.
pub const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

/// An entry of `spec.volumes` that can affect placement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodVolume {
    Pvc(Text),
    /// A generic ephemeral volume, whose claim is named `<pod>-<name>`.
    Ephemeral {
        name: Text,
        template: Box<PvcSpec>,
    },
    Disk(InlineDisk),
}

/// A network disk named in the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineDisk {
    pub kind: DiskKind,
    /// What tells it from others of its kind: `pdName`, `volumeID`, `iqn`, `pool/image`, `diskURI`.
    pub id: Text,
    pub read_only: bool,
    /// Ceph monitors, for RBD, each [`crate::masked`].
    pub monitors: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiskKind {
    AwsEbs,
    AzureDisk,
    Cinder,
    GcePd,
    Iscsi,
    Portworx,
    Rbd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PvcSpec {
    /// From the old annotation first. `None` takes the default class on admission; empty is none.
    pub class: Option<Text>,
    pub size: Quantity,
    pub access_modes: Vec<AccessMode>,
    /// `volumeMode: Block`.
    pub block: bool,
    pub selector: Option<Selector>,
    pub attributes_class: Text,
    /// `volumeName`.
    pub volume: Option<Text>,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pvc {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub version: u64,
    pub spec: PvcSpec,
    /// It has the `bind-completed` annotation, or the phase `Bound`.
    pub bind_completed: bool,
    /// The `selected-node` annotation.
    pub selected_node: Option<Text>,
    /// Its phase is `Lost`.
    pub lost: bool,
    pub deleting: bool,
    /// The UID of the owner that controls it.
    pub owner_uid: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PvcRef {
    pub namespace: Text,
    pub name: Text,
    /// Empty for any claim of that name.
    pub uid: Text,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub name: Text,
    pub version: u64,
    pub labels: Labels,
    /// From the old annotation first.
    pub class: Text,
    pub size: Quantity,
    pub access_modes: Vec<AccessMode>,
    pub block: bool,
    pub attributes_class: Text,
    pub node_affinity: Option<NodeSelector>,
    pub claim: Option<PvcRef>,
    /// Its phase is `Available`, or it has neither a phase nor a claim.
    pub available: bool,
    pub deleting: bool,
    /// For a CSI volume, or an in-tree one that a CSI driver has taken over.
    pub handle: Option<VolumeHandle>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VolumeHandle {
    pub driver: Text,
    /// It is [`crate::masked`].
    pub id: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageClass {
    pub name: Text,
    pub version: u64,
    pub created: i64,
    pub provisioner: Text,
    /// `volumeBindingMode: WaitForFirstConsumer`.
    pub waits_for_consumer: bool,
    /// `volumeBindingMode` is not left to its default.
    pub states_binding_mode: bool,
    /// `allowedTopologies`; `None` allows every node.
    pub topologies: Option<NodeSelector>,
    pub is_default: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsiNode {
    pub name: Text,
    pub version: u64,
    /// The most volumes that each driver can attach, for drivers that say.
    pub limits: Vec<(Text, u32)>,
    pub drivers: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CsiDriver {
    pub name: Text,
    pub version: u64,
    /// `spec.storageCapacity`.
    pub reports_capacity: bool,
    /// `spec.preventPodSchedulingIfMissing`.
    pub must_be_installed: bool,
}

/// A CSIStorageCapacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageCapacity {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub class: Text,
    pub nodes: Option<Selector>,
    pub capacity: Option<Quantity>,
    pub largest_volume: Option<Quantity>,
}

/// A VolumeAttachment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub name: Text,
    pub version: u64,
    pub node: Text,
    pub driver: Text,
    pub volume: Option<Text>,
}

impl DiskKind {
    /// The CSI driver that has taken over from the in-tree plugin.
    pub fn csi_driver(self) -> Option<&'static str> {
        match self {
            Self::AwsEbs => Some("ebs.csi.aws.com"),
            Self::AzureDisk => Some("disk.csi.azure.com"),
            Self::Cinder => Some("cinder.csi.openstack.org"),
            Self::GcePd => Some("pd.csi.storage.gke.io"),
            Self::Portworx => Some("pxd.portworx.com"),
            Self::Iscsi | Self::Rbd => None,
        }
    }
}

impl StorageClass {
    pub fn can_provision(&self) -> bool {
        !self.provisioner.is_empty() && self.provisioner != NO_PROVISIONER
    }

    /// The CSI driver that attaches this class's volumes.
    pub fn driver(&self) -> &str {
        let in_tree = match self.provisioner.strip_prefix("kubernetes.io/") {
            Some("aws-ebs") => Some(DiskKind::AwsEbs),
            Some("azure-disk") => Some(DiskKind::AzureDisk),
            Some("cinder") => Some(DiskKind::Cinder),
            Some("gce-pd") => Some(DiskKind::GcePd),
            Some("portworx-volume") => Some(DiskKind::Portworx),
            _ => None,
        };
        in_tree.and_then(DiskKind::csi_driver).unwrap_or(&self.provisioner)
    }
}

impl Pvc {
    /// The name of its class, empty for none.
    pub fn class(&self) -> &str {
        self.spec.class.as_deref().unwrap_or_default()
    }

    /// The volume that it is bound to, once the volume controller has finished.
    pub fn bound_volume(&self) -> Option<&Text> {
        self.spec.volume.as_ref().filter(|_| self.bind_completed)
    }
}

impl PvcRef {
    pub fn names(&self, claim: &Pvc) -> bool {
        self.name == claim.name
            && self.namespace == claim.namespace
            && (self.uid.is_empty() || self.uid == claim.uid)
    }
}

impl PodVolume {
    /// The name of the claim behind this volume, in the pod named `pod`.
    pub fn claim_name(&self, pod: &str) -> Option<Text> {
        match self {
            Self::Pvc(name) => Some(name.clone()),
            Self::Ephemeral { name, .. } => Some(smol_str::format_smolstr!("{pod}-{name}")),
            Self::Disk(_) => None,
        }
    }
}
