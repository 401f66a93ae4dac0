//! The devices of Dynamic Resource Allocation: what drivers publish, and how it is classed.

use crate::{NodeSelector, Quantity, Resources, Taint, Text};

const IMPLICIT_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClass {
    pub name: Text,
    pub version: u64,
    pub created: i64,
    /// `spec.extendedResourceName`.
    pub extended_resource: Option<Text>,
    /// In CEL.
    pub selectors: Vec<Text>,
    pub config: Vec<DeviceConfig>,
}

/// Settings for a driver, which a scheduler only passes on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceConfig {
    /// Empty for all.
    pub requests: Vec<Text>,
    /// As JSON.
    pub opaque: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceSlice {
    pub name: Text,
    pub version: u64,
    pub driver: Text,
    pub pool: Text,
    pub generation: i64,
    /// How many slices that generation of the pool has.
    pub pool_size: usize,
    pub reach: Reach,
    pub devices: Vec<Device>,
    /// By the name of their set.
    pub counters: Vec<(Text, Resources)>,
}

/// The nodes from which a device can be used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// Of a slice, each device says; of a device, its slice does.
    #[default]
    Unstated,
    Node(Text),
    Selected(Box<NodeSelector>),
    AllNodes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    pub name: Text,
    pub reach: Reach,
    /// A name without a domain belongs to the driver's, here and in `capacity`.
    pub attributes: Vec<(Text, Attribute)>,
    pub capacity: Vec<(Text, DeviceCapacity)>,
    pub taints: Vec<Taint>,
    /// What it takes from each set of counters in its pool.
    pub consumes: Vec<(Text, Resources)>,
    /// `allowMultipleAllocations`.
    pub is_shareable: bool,
    pub binds_to_node: bool,
    pub binding_conditions: Vec<Text>,
    pub failure_conditions: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attribute {
    Bool(bool),
    Int(i64),
    String(Text),
    Version(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceCapacity {
    pub value: Quantity,
    pub policy: Option<Box<RequestPolicy>>,
}

/// The amounts in which a shareable device gives out a capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RequestPolicy {
    pub default: Option<Quantity>,
    /// Rising. Where there are none, the range counts.
    pub values: Vec<Quantity>,
    pub min: Quantity,
    pub max: Option<Quantity>,
    pub step: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceTaintRule {
    pub name: Text,
    pub version: u64,
    /// The driver, the pool and the device, each `None` for any. Without it, it selects none.
    pub selector: Option<[Option<Text>; 3]>,
    /// `None` if its effect keeps no claim off.
    pub taint: Option<Taint>,
}

impl DeviceClass {
    /// Whether a container can ask for its devices as that resource.
    pub fn serves(&self, resource: &str) -> bool {
        self.extended_resource.as_deref() == Some(resource)
            || resource.strip_prefix(IMPLICIT_RESOURCE_PREFIX) == Some(&self.name)
    }
}

impl Device {
    /// By its name with the domain.
    pub fn attribute(&self, driver: &str, name: &str) -> Option<&Attribute> {
        let own = name.strip_prefix(driver).and_then(|rest| rest.strip_prefix('/'));
        let found = self.attributes.iter().find(|(it, _)| it == name || Some(it.as_str()) == own);
        found.map(|(_, value)| value)
    }
}

impl DeviceCapacity {
    /// What a request for that much takes of it; `None` if no amount that it gives out will do.
    pub fn share(&self, asked: Option<Quantity>) -> Option<Quantity> {
        let (Some(asked), Some(policy)) = (asked, &self.policy) else {
            return asked.or_else(|| self.policy.as_ref()?.default).or(Some(self.value));
        };
        if !policy.values.is_empty() {
            return policy.values.iter().copied().find(|value| *value >= asked);
        }
        let above = (asked - policy.min).millis().max(0);
        let step = policy.step.map_or(1, |step| step.millis().max(1));
        let share = policy.min + Quantity::from_millis((above + step - 1) / step * step);
        policy.max.is_none_or(|max| share <= max).then_some(share)
    }
}

impl DeviceTaintRule {
    pub fn selects(&self, slice: &ResourceSlice, device: &Device) -> bool {
        self.selector.as_ref().is_some_and(|selector| {
            let mut pairs = selector.iter().zip([&slice.driver, &slice.pool, &device.name]);
            pairs.all(|(wanted, name)| wanted.as_ref().is_none_or(|wanted| wanted == name))
        })
    }
}
