//! ResourceClaims: the devices that a pod asks for, and those that it was given.

use std::sync::Arc;

use crate::{DeviceConfig, Key, Kind, Node, NodeSelector, Pod, Resources, Text, Toleration};

pub const CLAIM_FINALIZER: &str = "resource.kubernetes.io/delete-protection";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceClaim {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub version: u64,
    pub deleting: bool,
    /// Of the owner that controls it.
    pub owner_uid: Option<Text>,
    pub spec: Arc<ClaimSpec>,
    pub allocation: Option<Arc<DeviceAllocation>>,
    /// Each consumer's name and UID.
    pub reserved_for: Vec<(Text, Text)>,
    /// The conditions that hold, as the drivers tell them.
    pub conditions: Vec<(DeviceName, Text)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimTemplate {
    pub namespace: Text,
    pub name: Text,
    pub version: u64,
    pub spec: Arc<ClaimSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimSpec {
    /// For each request, the ways to meet it, the preferred one first.
    pub requests: Vec<Vec<DeviceRequest>>,
    pub constraints: Vec<DeviceConstraint>,
    pub config: Vec<DeviceConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceRequest {
    /// `request`, or `request/subrequest`.
    pub name: Text,
    pub class: Text,
    /// In CEL.
    pub selectors: Vec<Text>,
    /// `None` for all.
    pub count: Option<u32>,
    pub admin_access: bool,
    pub tolerations: Vec<Toleration>,
    /// As they were written, for the allocation to repeat.
    pub tolerations_json: Text,
    pub capacity: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceConstraint {
    /// Empty for all.
    pub requests: Vec<Text>,
    pub attribute: Text,
    /// The devices must all differ in it. Otherwise they must agree.
    pub is_distinct: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceAllocation {
    pub devices: Vec<AllocatedDevice>,
    /// `None` for every node.
    pub nodes: Option<NodeSelector>,
    /// From the classes. Only an allocation that is yet to be written has it.
    pub class_config: Vec<DeviceConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceName {
    pub driver: Text,
    pub pool: Text,
    pub device: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllocatedDevice {
    pub request: Text,
    pub name: DeviceName,
    pub admin_access: bool,
    /// What it takes of a shareable device.
    pub share: Option<Resources>,
    pub binding_conditions: Vec<Text>,
    pub failure_conditions: Vec<Text>,
}

/// An entry of `spec.resourceClaims`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodClaim {
    pub name: Text,
    /// The name of a claim, or of a template for one.
    pub source: Text,
    pub is_template: bool,
}

/// The claims that were made for one pod, as its status names them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MadeClaims {
    /// By the name of their entry in the spec. `None` where none was needed.
    pub from_templates: Vec<(Text, Option<Text>)>,
    pub for_extended_resources: Option<Text>,
}

impl ResourceClaim {
    pub fn key(&self) -> Key {
        Key::new(Kind::ResourceClaim, self.namespace.clone(), self.name.clone())
    }

    pub fn is_reserved_for(&self, pod: &Pod) -> bool {
        self.reserved_for.iter().any(|(name, uid)| (name, uid) == (&pod.name, &pod.uid))
    }

    /// A condition by which a driver says that a device cannot be bound.
    pub fn binding_failure(&self) -> Option<&Text> {
        self.devices().find_map(|it| it.failure_conditions.iter().find(|name| self.holds(it, name)))
    }

    /// Whether every device is ready for its pod to be bound.
    pub fn is_ready(&self) -> bool {
        self.devices().all(|it| it.binding_conditions.iter().all(|name| self.holds(it, name)))
    }

    pub fn devices(&self) -> impl Iterator<Item = &AllocatedDevice> {
        self.allocation.iter().flat_map(|allocation| &allocation.devices)
    }

    fn holds(&self, device: &AllocatedDevice, condition: &Text) -> bool {
        self.conditions.iter().any(|(name, kind)| (name, kind) == (&device.name, condition))
    }
}

impl DeviceRequest {
    /// Whether a list that is empty for all requests includes this one.
    pub fn is_among(&self, requests: &[Text]) -> bool {
        let parent = self.name.split('/').next();
        requests.is_empty() || requests.iter().any(|it| *it == self.name || Some(&**it) == parent)
    }
}

impl DeviceAllocation {
    pub fn reaches(&self, node: &Node) -> bool {
        self.nodes.as_ref().is_none_or(|selector| selector.matches(node))
    }

    /// The node that it is tied to by name, if it is.
    pub fn only_node(&self) -> Option<&Text> {
        let [term] = &self.nodes.as_ref()?.terms[..] else { return None };
        term.names.iter().find(|it| it.operator == crate::Operator::In)?.values.first()
    }
}

impl Pod {
    /// The name of the claim for an entry. `None` until it is made, and `Some(None)` if none will be.
    pub fn claim_name<'a>(&'a self, entry: &'a PodClaim) -> Option<Option<&'a Text>> {
        if !entry.is_template {
            return Some(Some(&entry.source));
        }
        let mut made = self.made_claims.as_ref()?.from_templates.iter();
        made.find(|(name, _)| *name == entry.name).map(|(_, claim)| claim.as_ref())
    }
}
