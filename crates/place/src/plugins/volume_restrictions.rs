//! Disks that two pods on one node cannot share, and claims that only one pod may use.

use std::borrow::Cow;

use kubefit_model::{AccessMode, DiskKind, InlineDisk, Plugin, PodVolume, Text};

use crate::plugins::VolumeBindingReason;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, Objections, Scope, Setup, View};
use crate::state::NodeId;
use crate::{Changes, Reason};

struct DisksFree(Vec<InlineDisk>);

struct PvcsFree {
    namespace: Text,
    exclusive: Vec<Text>,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let namespace = setup.pod.namespace();
    let (mut disks, mut exclusive) = (Vec::new(), Vec::new());
    for volume in &setup.pod.spec().volumes {
        match volume {
            PodVolume::Disk(disk) => disks.push(disk.clone()),
            PodVolume::Pvc(name) => match setup.state.storage.claim(namespace, name) {
                None => setup.block(
                    Reason::VolumeBinding(VolumeBindingReason::PvcMissing(name.clone())),
                    Changes::STORAGE,
                ),
                Some(claim) if claim.spec.access_modes.contains(&AccessMode::ReadWriteOncePod) => {
                    exclusive.push(name.clone());
                }
                Some(_) => {}
            },
            PodVolume::Ephemeral { .. } => {}
        }
    }
    if setup.filters() && !disks.is_empty() {
        setup.add_filter(DisksFree(disks));
    }
    if setup.filters() && !exclusive.is_empty() {
        setup.add_filter(PvcsFree { namespace: namespace.clone(), exclusive });
    }
}

fn clash(one: &InlineDisk, other: &InlineDisk) -> bool {
    let written = !(one.read_only && other.read_only);
    (one.kind, &one.id) == (other.kind, &other.id)
        && match one.kind {
            DiskKind::AwsEbs => true,
            DiskKind::GcePd | DiskKind::Iscsi => written,
            DiskKind::Rbd => written && one.monitors.iter().any(|it| other.monitors.contains(it)),
            DiskKind::AzureDisk | DiskKind::Cinder | DiskKind::Portworx => false,
        }
}

impl Filter for DisksFree {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::POD_REMOVED
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if view.state.nodes.volumes(node) == 0 {
            return;
        }
        for disk in &self.0 {
            let mut mounted = view.state.pods_on(node).flat_map(|pod| &pod.spec().volumes);
            if mounted.any(|volume| matches!(volume, PodVolume::Disk(held) if clash(disk, held))) {
                objections.raise(|| Reason::VolumeRestrictions(VolumeInUse::Disk(disk.id.clone())));
            }
        }
    }
}

impl Filter for PvcsFree {
    fn scope(&self) -> Scope {
        Scope::Neighbours
    }

    fn queueing_hint(&self) -> Changes {
        Changes::POD_REMOVED | Changes::STORAGE
    }

    fn check(&self, view: View<'_>, _: NodeId, objections: &mut Objections<'_>) {
        for claim in &self.exclusive {
            if view.state.pods.is_claim_used(&self.namespace, claim) {
                objections.raise(|| Reason::VolumeRestrictions(VolumeInUse::Pvc(claim.clone())));
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VolumeInUse {
    Disk(Text),
    /// It is `ReadWriteOncePod`.
    Pvc(Text),
}

impl PluginReason for VolumeInUse {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::VolumeRestrictions)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::OtherPod
    }

    fn message(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Disk(_) => "node(s) had no available disk",
            Self::Pvc(_) => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access \
                 mode already in-use by another pod"
            }
        })
    }

    fn detail(&self) -> String {
        match self {
            Self::Disk(disk) => format!("another pod here uses the disk {disk}"),
            Self::Pvc(claim) => format!("another pod uses the ReadWriteOncePod claim {claim}"),
        }
    }

    fn scarce(&self) -> Option<&str> {
        Some("volumes")
    }
}
