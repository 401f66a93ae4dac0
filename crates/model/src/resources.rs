//! Lists of resources, such as a container's requests or a node's allocatable.

use crate::{Quantity, Text};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub const PODS: &str = "pods";
/// The resource of a claim or a volume.
pub const STORAGE: &str = "storage";

/// Amounts by resource name, in name order. An amount of zero is not the same as none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(Vec<(Text, Quantity)>);

impl Resources {
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.0.iter().find(|(have, _)| have == name).map(|&(_, amount)| amount)
    }

    /// The amount of `name`, or zero.
    pub fn amount(&self, name: &str) -> Quantity {
        self.get(name).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, amount: Quantity) {
        *self.entry(name) = amount;
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(have, _)| have != name);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, Quantity)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn add(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            *self.entry(name) += amount;
        }
    }

    /// Keeps the larger amount of each resource.
    pub fn raise_to(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            let mine = self.entry(name);
            *mine = amount.max(*mine);
        }
    }

    /// What this has more of than `other`, and by how much.
    pub fn beyond(&self, other: &Self) -> Self {
        let differences = self.iter().map(|(name, amount)| (name, amount - other.amount(name)));
        differences.filter(|(_, amount)| *amount > Quantity::ZERO).collect()
    }

    /// Takes from `other` the resources that are absent here.
    pub fn fill_from(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            if self.get(name).is_none() {
                self.set(name, amount);
            }
        }
    }

    /// As the API takes it.
    pub fn to_json(&self) -> serde_json::Value {
        self.iter().map(|(name, amount)| (name.as_str(), amount.exact(name))).collect()
    }

    fn entry(&mut self, name: &str) -> &mut Quantity {
        let at = self.0.iter().position(|(have, _)| have == name).unwrap_or_else(|| {
            let at = self.0.partition_point(|(have, _)| have.as_str() < name);
            // Most lists have CPU and memory, and millions may be kept.
            self.0.reserve_exact(if self.0.is_empty() { 2 } else { 1 });
            self.0.insert(at, (name.into(), Quantity::ZERO));
            at
        });
        &mut self.0[at].1
    }
}

/// The last of a repeated name wins.
impl<N: AsRef<str>> FromIterator<(N, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (N, Quantity)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name.as_ref(), amount);
        }
        resources
    }
}

/// Whether a device plugin or an administrator defines the resource, rather than Kubernetes.
pub fn is_extended_resource(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

pub fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// Whether `spec.resources` may set the resource for a pod as a whole.
pub fn is_pod_level_resource(name: &str) -> bool {
    name == CPU || name == MEMORY || is_huge_pages(name)
}
