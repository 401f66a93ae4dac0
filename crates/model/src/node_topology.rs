//! A node's report of what each of its NUMA nodes has free.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use xxhash_rust::xxh64::xxh64;

use crate::{Kind, Quantity, Resources, TOPOLOGY_GROUP, Text, TopologyPolicy, TopologyScope};

pub(crate) const POLICY_ATTRIBUTE: &str = "topologyManagerPolicy";
pub(crate) const SCOPE_ATTRIBUTE: &str = "topologyManagerScope";
pub(crate) const FINGERPRINT_ATTRIBUTE: &str = "nodeTopologyPodsFingerprint";
/// Its value is the version of the format of the holders.
pub(crate) const HOLDERS_ATTRIBUTE: (&str, &str) = ("kubefit/holders", "v1");
/// Says that `node pin`, and not the kubelet, hands out the CPUs.
pub(crate) const PLUGIN_ATTRIBUTE: (&str, &str) = ("kubefit/pinned-by", "plugin");
/// A zone's attribute: the pod's UID follows, and the value is like `cpu=4,memory=1Gi`.
pub(crate) const HOLDER_PREFIX: &str = "kubefit/pod/";

/// A NodeResourceTopology, named after its node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeTopology {
    pub name: Text,
    pub version: u64,
    pub policy: TopologyPolicy,
    pub scope: TopologyScope,
    /// The [`pods_fingerprint`] of the pods that the counts include.
    pub fingerprint: Option<Text>,
    /// The zones name every pod that the counts include, as only kubefit's agent does.
    pub lists_holders: bool,
    /// Its containers then keep their CPUs as they are resized, and none is ever rejected.
    pub is_pinned_by_plugin: bool,
    /// Only those of the type `Node`, in the order of their ids.
    pub zones: Vec<NumaZone>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NumaZone {
    pub id: u32,
    /// The distance to each zone, by its id.
    pub costs: BTreeMap<u32, i64>,
    pub resources: BTreeMap<Text, ZoneResource>,
    /// What each pod holds here, by its UID.
    pub holders: BTreeMap<Text, Resources>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ZoneResource {
    pub capacity: Quantity,
    /// The capacity, less what is reserved for the system.
    pub allocatable: Quantity,
    /// What is allocatable, less what pods hold for themselves alone.
    pub available: Quantity,
}

impl NodeTopology {
    /// Gives back what these holders have, by their UIDs.
    pub fn release(&mut self, is_finished: impl Fn(&str) -> bool) {
        for zone in &mut self.zones {
            for (_, held) in zone.holders.extract_if(.., |uid, _| is_finished(uid)) {
                for (name, counts) in &mut zone.resources {
                    counts.available = counts.allocatable.min(counts.available + held.amount(name));
                }
            }
        }
    }

    /// As a machine with one NUMA node, that refuses what it cannot hold.
    pub fn into_one_zone(self) -> Self {
        let mut whole = NumaZone::default();
        for zone in &self.zones {
            for (name, counts) in &zone.resources {
                let sum = whole.resources.entry(name.clone()).or_default();
                sum.capacity += counts.capacity;
                sum.allocatable += counts.allocatable;
                sum.available += counts.available;
            }
            zone.holders
                .iter()
                .for_each(|(uid, held)| whole.holders.entry(uid.clone()).or_default().add(held));
        }
        Self { policy: TopologyPolicy::SingleNumaNode, zones: vec![whole], ..self }
    }

    /// As `v1alpha2` takes it. A zero version is left out.
    pub fn to_json(&self) -> Value {
        let attributes = [
            (POLICY_ATTRIBUTE, Some(self.policy.name())),
            (SCOPE_ATTRIBUTE, Some(self.scope.name())),
            (FINGERPRINT_ATTRIBUTE, self.fingerprint.as_deref()),
            (HOLDERS_ATTRIBUTE.0, self.lists_holders.then_some(HOLDERS_ATTRIBUTE.1)),
            (PLUGIN_ATTRIBUTE.0, self.is_pinned_by_plugin.then_some(PLUGIN_ATTRIBUTE.1)),
        ];
        let attributes = attributes.into_iter().filter_map(|(name, it)| Some(pair(name, it?)));
        let mut metadata = json!({"name": self.name.as_str()});
        if self.version != 0 {
            metadata["resourceVersion"] = self.version.to_string().into();
        }
        json!({
            "apiVersion": format!("{TOPOLOGY_GROUP}/v1alpha2"),
            "kind": Kind::NodeTopology.name(),
            "metadata": metadata,
            "attributes": Value::from_iter(attributes),
            "zones": Value::from_iter(self.zones.iter().map(NumaZone::to_json)),
        })
    }
}

impl NumaZone {
    fn to_json(&self) -> Value {
        let costs = self.costs.iter().map(|(id, cost)| pair(&format!("node-{id}"), *cost));
        let resources = self.resources.iter().map(|(name, it)| {
            json!({
                "name": name.as_str(),
                "capacity": it.capacity.exact(name),
                "allocatable": it.allocatable.exact(name),
                "available": it.available.exact(name),
            })
        });
        let holders = self.holders.iter().map(|(uid, held)| {
            let amounts = held.iter().map(|(name, it)| format!("{name}={}", it.exact(name)));
            pair(&format!("{HOLDER_PREFIX}{uid}"), amounts.collect::<Vec<_>>().join(","))
        });
        json!({
            "name": format!("node-{}", self.id),
            "type": "Node",
            "costs": Value::from_iter(costs),
            "resources": Value::from_iter(resources),
            "attributes": Value::from_iter(holders),
        })
    }
}

fn pair(name: &str, value: impl Into<Value>) -> Value {
    json!({"name": name, "value": value.into()})
}

/// How other exporters sum up a set of pods, given by namespace and name.
pub fn pods_fingerprint<'a>(pods: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let hash =
        |(namespace, name): (&str, &str)| xxh64(name.as_bytes(), xxh64(namespace.as_bytes(), 0));
    let mut hashes: Vec<u64> = pods.into_iter().map(hash).collect();
    hashes.sort_unstable();
    let bytes: Vec<u8> = hashes.into_iter().flat_map(u64::to_le_bytes).collect();
    format!("pfp0v001{:016x}", xxh64(&bytes, 0))
}
