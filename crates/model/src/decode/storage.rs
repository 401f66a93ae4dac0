//! The kinds of `storage.k8s.io`.

use super::Options;
use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields};
use super::selector::selector;
use crate::{
    Attachment, CsiDriver, CsiNode, NodeSelector, NodeTerm, Operator, Requirement, StorageCapacity,
    StorageClass, Text,
};

pub(super) fn class(r: &mut Reader) -> Read<StorageClass> {
    const MODES: &[(&str, bool)] = &[("Immediate", false), ("WaitForFirstConsumer", true)];
    let (mut provisioner, mut waits, mut terms) = (Text::default(), None, Vec::new());
    let metadata = envelope!(r {
        "provisioner" => provisioner = r.text()?,
        "volumeBindingMode" => waits = r.choice(MODES)?,
        "allowedTopologies" => terms = r.list(topology)?,
    });
    Ok(StorageClass {
        name: metadata.name,
        version: metadata.version,
        created: metadata.created,
        provisioner,
        waits_for_consumer: waits == Some(true),
        states_binding_mode: waits.is_some(),
        topologies: (!terms.is_empty()).then_some(NodeSelector { terms }),
        is_default: metadata.annotations.is_default_class,
    })
}

fn topology(r: &mut Reader) -> Read<NodeTerm> {
    let requirement = |r: &mut Reader| {
        let (mut key, mut values) = Default::default();
        fields!(r {
            "key" => key = r.text()?,
            "values" => values = r.texts()?,
        });
        Ok(Requirement { key, operator: Operator::In, values })
    };
    let labels = r.field("matchLabelExpressions", |r| r.list(requirement))?;
    Ok(NodeTerm { labels, names: Vec::new() })
}

pub(super) fn csi_node(r: &mut Reader) -> Read<CsiNode> {
    let mut all = Vec::new();
    let metadata = envelope!(r { "spec" => all = r.field("drivers", |r| r.list(attach_limit))? });
    let limits =
        all.iter().filter_map(|(driver, limit)| Some((driver.clone(), (*limit)?))).collect();
    let drivers = all.into_iter().map(|(driver, _)| driver).collect();
    Ok(CsiNode { name: metadata.name, version: metadata.version, limits, drivers })
}

fn attach_limit(r: &mut Reader) -> Read<(Text, Option<u32>)> {
    let (mut driver, mut limit) = (Text::default(), None);
    fields!(r {
        "name" => driver = r.text()?,
        "allocatable" => limit = r.field("count", Reader::count)?,
    });
    Ok((driver, limit))
}

pub(super) fn csi_driver(r: &mut Reader) -> Read<CsiDriver> {
    let mut it = CsiDriver::default();
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "storageCapacity" => it.reports_capacity = r.boolean()?,
            "preventPodSchedulingIfMissing" => it.must_be_installed = r.boolean()?,
        }),
    });
    Ok(CsiDriver { name: metadata.name, version: metadata.version, ..it })
}

pub(super) fn capacity(r: &mut Reader, options: &Options) -> Read<StorageCapacity> {
    let mut it = StorageCapacity::default();
    let metadata = envelope!(r {
        "storageClassName" => it.class = r.text()?,
        "nodeTopology" => it.nodes = selector(r)?,
        "capacity" => it.capacity = r.optional(Reader::quantity)?,
        "maximumVolumeSize" => it.largest_volume = r.optional(Reader::signed_quantity)?,
    });
    let namespace = metadata.namespace(options);
    Ok(StorageCapacity { namespace, name: metadata.name, version: metadata.version, ..it })
}

pub(super) fn attachment(r: &mut Reader) -> Read<Attachment> {
    let mut it = Attachment::default();
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "nodeName" => it.node = r.text()?,
            "attacher" => it.driver = r.text()?,
            "source" => it.volume = r.field("persistentVolumeName", Reader::non_empty_text)?,
        }),
    });
    Ok(Attachment { name: metadata.name, version: metadata.version, ..it })
}
