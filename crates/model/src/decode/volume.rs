//! PersistentVolumes, and the volumes that a pod names.

use smol_str::format_smolstr;

use super::envelope::envelope;
use super::fault::Read;
use super::pvc::{access_modes, claim_template, is_block};
use super::reader::{Reader, fields};
use super::security::Audit;
use super::selector::node_selector;
use crate::{DiskKind, InlineDisk, PodVolume, PvcRef, STORAGE, Text, Volume, VolumeHandle, masked};

pub(super) fn volume(r: &mut Reader) -> Read<Volume> {
    let (mut it, mut phase) = (Volume::default(), None);
    let metadata = envelope!(r {
        "spec" => it = spec(r)?,
        "status" => phase = r.field("phase", Reader::non_empty_text)?,
    });
    Ok(Volume {
        name: metadata.name,
        version: metadata.version,
        labels: metadata.labels,
        class: metadata.annotations.storage_class.unwrap_or(it.class),
        // One written by hand has no phase, and becomes available as soon as it is applied.
        available: phase.map_or(it.claim.is_none(), |phase| phase == "Available"),
        deleting: metadata.deleting,
        ..it
    })
}

fn spec(r: &mut Reader) -> Read<Volume> {
    let mut it = Volume::default();
    r.fields(|r, key| {
        match key {
            "storageClassName" => it.class = r.text()?,
            "capacity" => it.size = r.resources()?.amount(STORAGE),
            "accessModes" => it.access_modes = access_modes(r)?,
            "volumeMode" => it.block = is_block(r)?,
            "volumeAttributesClassName" => it.attributes_class = r.text()?,
            "nodeAffinity" => it.node_affinity = r.field("required", node_selector)?,
            "claimRef" => it.claim = r.optional(claim_ref)?,
            "csi" => it.handle = r.optional(csi_handle)?.or(it.handle.take()),
            _ => it.handle = disk(r, key)?.and_then(migrated_handle).or(it.handle.take()),
        }
        Ok(())
    })?;
    Ok(it)
}

fn claim_ref(r: &mut Reader) -> Read<PvcRef> {
    let mut it = PvcRef::default();
    fields!(r {
        "namespace" => it.namespace = r.text()?,
        "name" => it.name = r.text()?,
        "uid" => it.uid = r.text()?,
    });
    Ok(it)
}

fn csi_handle(r: &mut Reader) -> Read<VolumeHandle> {
    let (mut driver, mut id) = Default::default();
    fields!(r {
        "driver" => driver = r.text()?,
        "volumeHandle" => id = masked(&r.string()?),
    });
    Ok(VolumeHandle { driver, id })
}

fn migrated_handle(disk: InlineDisk) -> Option<VolumeHandle> {
    let id = match disk.id.rsplit_once('/') {
        // The CSI driver knows `aws://zone/vol-1` as `vol-1`.
        Some((_, id)) if disk.kind == DiskKind::AwsEbs => id.into(),
        _ => disk.id,
    };
    Some(VolumeHandle { driver: disk.kind.csi_driver()?.into(), id: masked(&id) })
}

/// With its name. `None` for one that takes no storage; an image is added to `images`.
pub(super) fn pod_volume(
    r: &mut Reader,
    audit: &mut Audit,
    images: &mut Vec<Text>,
) -> Read<Option<(Text, PodVolume)>> {
    let (mut name, mut found) = ("".into(), None);
    r.fields(|r, key| {
        if r.peek() == b'{' {
            audit.add_volume(key);
        }
        let source = match key {
            "name" => return r.string().map(|read| name = read),
            "image" if r.peek() == b'{' => {
                return r.field("reference", Reader::text).map(|image| images.push(image));
            }
            "persistentVolumeClaim" => r.optional(claim_name)?.map(PodVolume::Pvc),
            "ephemeral" => {
                r.field("volumeClaimTemplate", |r| r.optional(claim_template))?.map(|(_, spec)| {
                    PodVolume::Ephemeral { name: Text::default(), template: spec.into() }
                })
            }
            _ => disk(r, key)?.map(PodVolume::Disk),
        };
        found = source.or(found.take());
        Ok(())
    })?;
    if let Some(PodVolume::Ephemeral { name: unnamed, .. }) = &mut found {
        *unnamed = Text::new(&name);
    }
    Ok(found.map(|volume| (name.into(), volume)))
}

fn claim_name(r: &mut Reader) -> Read<Text> {
    r.field("claimName", Reader::text)
}

/// Reads the value of the field `source`, if that is an in-tree network disk.
fn disk(r: &mut Reader, source: &str) -> Read<Option<InlineDisk>> {
    let kind = match source {
        "awsElasticBlockStore" => DiskKind::AwsEbs,
        "azureDisk" => DiskKind::AzureDisk,
        "cinder" => DiskKind::Cinder,
        "gcePersistentDisk" => DiskKind::GcePd,
        "iscsi" => DiskKind::Iscsi,
        "portworxVolume" => DiskKind::Portworx,
        "rbd" => DiskKind::Rbd,
        _ => return Ok(None),
    };
    r.optional(|r| {
        let mut it = InlineDisk { kind, id: Text::default(), read_only: false, monitors: vec![] };
        let mut pool = None;
        fields!(r {
            "volumeID" | "diskURI" | "pdName" | "iqn" | "image" => it.id = r.text()?,
            "readOnly" => it.read_only = r.boolean()?,
            "monitors" => it.monitors = r.list(|r| Ok(masked(&r.string()?)))?,
            "pool" => pool = r.non_empty_text()?,
        });
        if kind == DiskKind::Rbd {
            it.id = format_smolstr!("{}/{}", pool.as_deref().unwrap_or("rbd"), it.id);
        }
        Ok(it)
    })
}
