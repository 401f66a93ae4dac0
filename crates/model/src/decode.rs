//! The one decoder from JSON to the slim types, for files and for watches alike.
//!
//! It makes one pass and skips what it does not need. It refuses a value only if the API server
//! would, and the value could change where a pod goes. In what a server has stored, it reads an
//! invalid value as Kubernetes' own programs do, wherever they give it a meaning.

mod affinity;
mod autoscaler;
mod checkpoint;
mod config;
mod container;
mod container_status;
mod device;
mod envelope;
mod fault;
mod field_path;
mod horizontal;
mod job;
mod kubelet;
mod list;
mod node;
mod node_pool;
mod node_topology;
mod operands;
mod other;
mod pdb;
mod pod;
mod pod_group;
mod pod_spec;
mod podless;
mod policy;
mod pvc;
mod quota;
mod reader;
mod repeats;
mod resource_claim;
mod rollout;
mod security;
mod selector;
mod storage;
mod template_hash;
mod values;
mod volume;
mod workload;

use std::borrow::Cow;

pub use envelope::describe;
pub use fault::Error;
pub use list::{ListMetadata, list};
pub use operands::has_assumed_size;

use crate::{
    AUTOSCALING_GROUP, ApiKind, Kind, Object, SchedulerConfig, WorkloadKind, is_custom_group,
};
use fault::Read;
use reader::Reader;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub default_namespace: &'a str,
    /// For an object that does not state its own, such as an item of a typed list.
    pub api_version: Option<&'a str>,
    /// It is yet to be applied, so today's validation holds for it.
    pub is_manifest: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { default_namespace: "default", api_version: None, is_manifest: false }
    }
}

/// A custom resource that borrows a built-in kind's name is [`Kind::Other`]. So is a VPA's
/// checkpoint: whoever needs one names its [`Kind`].
pub fn kind_of(api_version: Option<&str>, kind: &str) -> Kind {
    let group = group_of(api_version.unwrap_or_default());
    let is_meant = |api: &&ApiKind| match api.kind {
        Kind::Checkpoint => false,
        Kind::NodeTopology => group.is_empty() || group == api.group,
        _ if is_custom_group(api.group) => group == api.group,
        // A custom resource's group has a dot, so `v1 Deployment` is a slip, not another kind.
        _ => !is_custom_group(group),
    };
    let modelled = ApiKind::named(kind).find(is_meant).map(|api| api.kind.clone());
    modelled.unwrap_or_else(|| Kind::Other { group: group.into(), kind: kind.into() })
}

/// For whoever asks for VPA's kinds, and so takes them even without an `apiVersion`.
pub fn autoscaling_kind(api_version: Option<&str>, kind: &str) -> Option<Kind> {
    let is_in_group = api_version.is_none_or(|it| group_of(it).ends_with(AUTOSCALING_GROUP));
    [Kind::Autoscaler, Kind::Checkpoint].into_iter().find(|it| is_in_group && it.name() == kind)
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Decodes one object, which needs no `kind` field.
pub fn object(kind: &Kind, json: &[u8], options: &Options) -> Result<Object, Error> {
    let json = as_text(json);
    read_object(kind, &json, options).or_else(|fault| {
        without_repeated_keys(&json)
            .and_then(|json| read_object(kind, &json, options).ok())
            .ok_or_else(|| field_path::explain(fault, &json, describe(kind, &json, options)))
    })
}

/// Decodes a KubeSchedulerConfiguration. The beta versions are read with the meaning of `v1`.
pub fn scheduler_config(json: &[u8]) -> Result<SchedulerConfig, Error> {
    let json = as_text(json);
    config::config(&json)
        .map_err(|fault| field_path::explain(fault, &json, config::KIND.to_owned()))
}

/// Decodes a KubeletConfiguration, which needs no `kind` field.
pub fn kubelet_config(json: &[u8]) -> Result<crate::KubeletConfig, Error> {
    let json = as_text(json);
    kubelet::config(&json)
        .map_err(|fault| field_path::explain(fault, &json, kubelet::KIND.to_owned()))
}

/// Like Go, reads bytes that are not UTF-8 as a placeholder; one byte long, so offsets hold.
fn as_text(json: &[u8]) -> Cow<'_, str> {
    let patch =
        |chunk: std::str::Utf8Chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len());
    simdutf8::basic::from_utf8(json)
        .map_or_else(|_| json.utf8_chunks().map(patch).collect(), Cow::Borrowed)
}

/// A bad value does no harm if a later one for the same key replaces it.
fn without_repeated_keys(json: &str) -> Option<String> {
    serde_json::from_str::<serde_json::Value>(json).ok().map(|value| value.to_string())
}

fn read_object(kind: &Kind, json: &str, options: &Options) -> Read<Object> {
    let r = &mut Reader::new(json);
    r.is_manifest = options.is_manifest;
    let object = read_value(r, kind, options)?;
    r.finish().map(|()| object)
}

fn read_value(r: &mut Reader, kind: &Kind, options: &Options) -> Read<Object> {
    Ok(match kind {
        Kind::Pod => pod::pod(r, options)?.into(),
        Kind::Node => node::node(r)?.into(),
        Kind::NodeTopology => Object::NodeTopology(node_topology::node_topology(r)?.into()),
        Kind::Namespace => Object::Namespace(policy::namespace(r)?),
        Kind::Service => Object::Service(policy::service(r, options)?),
        Kind::Workload(WorkloadKind::Rollout) => rollout::rollout(r, options)?,
        Kind::Workload(kind) => Object::Workload(workload::workload(r, *kind, options)?.into()),
        Kind::Pvc => pvc::claim(r, options)?.into(),
        Kind::Volume => volume::volume(r)?.into(),
        Kind::StorageClass => Object::StorageClass(storage::class(r)?),
        Kind::CsiNode => Object::CsiNode(storage::csi_node(r)?),
        Kind::CsiDriver => Object::CsiDriver(storage::csi_driver(r)?),
        Kind::StorageCapacity => Object::StorageCapacity(storage::capacity(r, options)?.into()),
        Kind::Attachment => Object::Attachment(storage::attachment(r)?),
        Kind::DeviceClass => Object::DeviceClass(device::class(r)?.into()),
        Kind::ResourceSlice => Object::ResourceSlice(device::slice(r)?.into()),
        Kind::DeviceTaintRule => Object::DeviceTaintRule(device::taint_rule(r)?.into()),
        Kind::ResourceClaim => Object::ResourceClaim(resource_claim::claim(r, options)?.into()),
        Kind::ClaimTemplate => Object::ClaimTemplate(resource_claim::template(r, options)?),
        Kind::PodGroup(api) => Object::PodGroup(pod_group::pod_group(r, *api, options)?.into()),
        Kind::NodePool => Object::NodePool(node_pool::node_pool(r)?.into()),
        Kind::LimitRange => Object::LimitRange(policy::limit_range(r, options)?),
        Kind::RuntimeClass => Object::RuntimeClass(policy::runtime_class(r)?),
        Kind::PriorityClass => Object::PriorityClass(policy::priority_class(r)?),
        Kind::Pdb => Object::Pdb(pdb::pdb(r, options)?.into()),
        Kind::Autoscaler => Object::Autoscaler(autoscaler::autoscaler(r, options)?.into()),
        Kind::Checkpoint => Object::Checkpoint(checkpoint::checkpoint(r, options)?.into()),
        Kind::HorizontalAutoscaler => {
            Object::HorizontalAutoscaler(horizontal::horizontal(r, options)?.into())
        }
        Kind::Quota => Object::Quota(quota::quota(r, options)?.into()),
        Kind::Other { group, kind } => Object::Other(other::other(r, group, kind, options)?.into()),
    })
}
