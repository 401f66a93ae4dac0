//! PersistentVolumeClaims, and templates for them.

use super::Options;
use super::envelope::{Metadata, envelope, metadata};
use super::fault::Read;
use super::reader::{Reader, fields};
use super::selector::selector;
use crate::{AccessMode, Pvc, PvcSpec, STORAGE, Text};

pub(super) fn claim(r: &mut Reader, options: &Options) -> Read<Pvc> {
    let (mut claim_spec, mut phase) = (PvcSpec::default(), Text::default());
    let metadata = envelope!(r {
        "spec" => claim_spec = spec(r)?,
        "status" => phase = r.field("phase", Reader::text)?,
    });
    Ok(Pvc {
        namespace: metadata.namespace(options),
        spec: with_annotated_class(claim_spec, &metadata),
        name: metadata.name,
        uid: metadata.uid,
        version: metadata.version,
        // The phase follows the annotation, and survives in dumps that drop annotations.
        bind_completed: metadata.annotations.bind_completed || phase == "Bound",
        selected_node: metadata.annotations.selected_node,
        lost: phase == "Lost",
        deleting: metadata.deleting,
        owner_uid: metadata.controller.map(|(_, uid)| uid),
    })
}

/// The template's name, and its spec.
pub(super) fn claim_template(r: &mut Reader) -> Read<(Text, PvcSpec)> {
    let (mut about, mut claim_spec) = (Metadata::default(), PvcSpec::default());
    fields!(r {
        "metadata" => about = metadata(r)?,
        "spec" => claim_spec = spec(r)?,
    });
    let claim_spec = with_annotated_class(claim_spec, &about);
    Ok((about.name, claim_spec))
}

fn with_annotated_class(spec: PvcSpec, metadata: &Metadata) -> PvcSpec {
    PvcSpec { class: metadata.annotations.storage_class.clone().or(spec.class), ..spec }
}

fn spec(r: &mut Reader) -> Read<PvcSpec> {
    let mut it = PvcSpec::default();
    fields!(r {
        "storageClassName" => it.class = r.optional(Reader::text)?,
        "resources" => it.size = r.field("requests", |r| r.field(STORAGE, Reader::quantity))?,
        "accessModes" => it.access_modes = access_modes(r)?,
        "volumeMode" => it.block = is_block(r)?,
        "selector" => it.selector = selector(r)?,
        "volumeAttributesClassName" => it.attributes_class = r.text()?,
        "volumeName" => it.volume = r.non_empty_text()?,
    });
    Ok(it)
}

pub(super) fn access_modes(r: &mut Reader) -> Read<Vec<AccessMode>> {
    r.filtered_list(|r| {
        r.choice(&[
            ("ReadWriteOnce", AccessMode::ReadWriteOnce),
            ("ReadOnlyMany", AccessMode::ReadOnlyMany),
            ("ReadWriteMany", AccessMode::ReadWriteMany),
            ("ReadWriteOncePod", AccessMode::ReadWriteOncePod),
        ])
    })
}

pub(super) fn is_block(r: &mut Reader) -> Read<bool> {
    Ok(r.choice(&[("Filesystem", false), ("Block", true)])? == Some(true))
}
