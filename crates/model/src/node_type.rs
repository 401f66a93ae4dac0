//! The kinds of node that a cloud sells, and what they cost.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};

use crate::{
    CAPACITY_TYPE_LABEL, CPU, EPHEMERAL_STORAGE, INSTANCE_TYPE_LABEL, Labels, MEMORY, Node,
    OLD_REGION_LABEL, OS_LABEL, PODS, Quantity, REGION_LABEL, Resources, Text, ZONE_LABEL,
};

pub const ARCH_LABEL: &str = "kubernetes.io/arch";
/// AWS names a zone differently in each account, and gives it this one identity in all.
pub const ZONE_ID_LABEL: &str = "topology.k8s.aws/zone-id";
const MIB: i128 = 1 << 20;
/// What pods can use of EKS's root volume, the smallest that the clouds give by default.
const USUAL_DISK: Quantity = Quantity::from_units(17 << 30);

#[derive(Clone, Debug)]
pub struct NodeType {
    /// Its name is the type's.
    pub node: Node,
    pub price: f64,
}

/// By zone, the labels that place a node in it, with those that storage drivers add.
pub type Zones = BTreeMap<Text, Labels>;

/// The prices of nodes, by their instance type.
#[derive(Default)]
pub struct PriceList(HashMap<Text, Vec<(Labels, f64)>>);

impl NodeType {
    /// Those on sale where these nodes are. Without a region among them, the file's first counts.
    pub fn local<'a>(types: &[Self], nodes: impl Iterator<Item = &'a Node>) -> Vec<Self> {
        let (mut regions, mut zones) = (BTreeSet::new(), HashMap::new());
        for node in nodes {
            regions.extend(node.labels.get(REGION_LABEL));
            zones.extend(node.labels.get(ZONE_ID_LABEL).zip(node.zone().map(|it| it.1)));
        }
        let listed = || types.iter().filter_map(|it| it.node.labels.get(REGION_LABEL));
        let first = listed().next().filter(|_| regions.is_empty());
        let mut seen = HashSet::new();
        let localize = |given: &Self| {
            let region = given.node.labels.get(REGION_LABEL);
            let mut local = region
                .is_none_or(|it| regions.contains(it) || first == region)
                .then(|| given.clone())?;
            match given.node.labels.get(ZONE_ID_LABEL).map(|id| zones.get(id)) {
                Some(Some(&zone)) => local.node.labels.set(ZONE_LABEL, zone.clone()),
                Some(None) if zones.is_empty() => local.node.labels.remove(ZONE_ID_LABEL),
                Some(None) => return None,
                None => {}
            }
            seen.insert((local.node.name.clone(), local.node.labels.clone())).then_some(local)
        };
        types.iter().filter_map(localize).collect()
    }

    /// With the labels that every kubelet sets. One copied from a live node loses that one's state.
    pub fn new_node(&self) -> Node {
        let mut node = self.node.new_like(&self.node.name);
        for (key, value) in
            [(INSTANCE_TYPE_LABEL, &*self.node.name), (OS_LABEL, "linux"), (ARCH_LABEL, "amd64")]
        {
            if node.labels.get(key).is_none() {
                node.labels.set(key, value);
            }
        }
        node
    }
}

pub fn zones_of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Zones {
    let mut zones = Zones::new();
    for node in nodes {
        let Some((_, zone)) = node.zone() else { continue };
        let labels = zones.entry(zone.clone()).or_default();
        for (key, value) in node.labels.iter() {
            if value == zone && key.contains("zone")
                || [REGION_LABEL, OLD_REGION_LABEL, ZONE_ID_LABEL].contains(&key.as_str())
            {
                labels.set(key.clone(), value.clone());
            }
        }
    }
    zones
}

impl PriceList {
    pub fn of(types: &[NodeType]) -> Self {
        let mut list = Self::default();
        for NodeType { node, price } in types {
            let name = node.instance_type().unwrap_or(&node.name).clone();
            list.0.entry(name).or_default().push((node.labels.clone(), *price));
        }
        list
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// That of its capacity type and zone, where the list tells them apart.
    pub fn price(&self, node: &Node) -> Option<f64> {
        self.row(node).map(|(_, price)| *price)
    }

    /// Whether it is a spot node, and the list has no such price.
    pub fn overstates(&self, node: &Node) -> bool {
        node.is_spot() && self.row(node).is_some_and(|(labels, _)| !is_spot(labels))
    }

    fn row(&self, node: &Node) -> Option<&(Labels, f64)> {
        let distance = |(labels, _): &&(Labels, f64)| {
            (
                is_spot(labels) != node.is_spot(),
                labels.get(ZONE_LABEL) != node.labels.get(ZONE_LABEL),
            )
        };
        self.0.get(node.instance_type()?)?.iter().min_by_key(distance)
    }
}

fn is_spot(labels: &Labels) -> bool {
    let keys = [
        CAPACITY_TYPE_LABEL,
        "eks.amazonaws.com/capacityType",
        "kubernetes.azure.com/scalesetpriority",
        "cloud.google.com/gke-provisioning",
    ];
    keys.iter().any(|key| labels.get(key).is_some_and(|it| it.eq_ignore_ascii_case("spot")))
}

impl Node {
    pub fn is_spot(&self) -> bool {
        is_spot(&self.labels)
    }

    /// `status.capacity`, or else what its labels and its allocatable tell of that.
    pub fn whole_capacity(&self) -> Resources {
        let mut whole = self.allocatable.clone();
        whole.set(CPU, Quantity::from_units(whole.amount(CPU).units()));
        let stated = self.labels.iter().find(|(key, _)| key.ends_with("/instance-memory"));
        let bytes = |text: &Text| {
            text.parse()
                .map(|mebibytes: u32| Quantity::from_units(i128::from(mebibytes) * MIB))
                .or_else(|_| text.parse())
                .ok()
        };
        whole.raise_to(
            &stated
                .and_then(|(_, text)| bytes(text))
                .map(|bytes| (MEMORY, bytes))
                .into_iter()
                .collect(),
        );
        whole.raise_to(&self.capacity);
        whole
    }

    /// Takes `allocatable` as a machine's size, and keeps back what EKS does of an AWS type, and
    /// what GKE, which keeps most, does of any other.
    pub fn reserve_for_system(&mut self) {
        let disk = self.allocatable.get(EPHEMERAL_STORAGE).unwrap_or(USUAL_DISK);
        self.allocatable.set(EPHEMERAL_STORAGE, disk);
        self.capacity = self.allocatable.clone();
        let (millis, mebibytes) =
            (self.capacity.amount(CPU).millis(), self.capacity.amount(MEMORY).units() / MIB);
        let cpu = tiered(millis, &[(1000, 600), (1000, 100), (2000, 50), (i128::MAX, 25)]);
        let memory = match aws_labels(&self.name) {
            None => {
                100 + tiered(
                    mebibytes,
                    &[(4096, 2500), (4096, 2000), (8192, 1000), (114_688, 600), (i128::MAX, 200)],
                )
            }
            Some(_) => {
                // By the addresses that a type of this size usually has.
                let pods = match (millis / 1000, mebibytes) {
                    (_, ..=1024) => 4,
                    (..=1, _) | (_, ..=2048) => 8,
                    (..=2, ..=4096) => 17,
                    (..=2, _) => 29,
                    (..=15, _) => 58,
                    _ => 234,
                };
                let pods = self.allocatable.get(PODS).map_or(pods, Quantity::units);
                self.allocatable.set(PODS, Quantity::from_units(pods));
                mebibytes * 75 / 1000 + 355 + 11 * pods
            }
        };
        self.allocatable.set(CPU, Quantity::from_millis(millis - cpu));
        self.allocatable.set(MEMORY, Quantity::from_units((mebibytes - memory) * MIB));
    }
}

/// Each tier has a size, and the ten-thousandths of it that are taken.
fn tiered(mut amount: i128, tiers: &[(i128, i128)]) -> i128 {
    let taken = tiers.iter().map(|&(size, share)| {
        let part = amount.min(size);
        amount -= part;
        part * share / 10_000
    });
    taken.sum()
}

/// What a name such as `m6i.xlarge` tells, as Karpenter labels it.
pub(crate) fn aws_labels(name: &str) -> Option<Labels> {
    let (family, size) = name.split_once('.')?;
    let (category, rest) = family.split_at(family.find(|it: char| it.is_ascii_digit())?);
    let generation = rest.split(|it: char| !it.is_ascii_digit()).next()?;
    let is_size = ["nano", "micro", "small", "medium", "large"].iter().any(|it| size.ends_with(it))
        || size.starts_with("metal");
    let all =
        [("category", category), ("family", family), ("generation", generation), ("size", size)];
    is_size.then(|| {
        all.into_iter()
            .map(|(key, value)| (format!("karpenter.k8s.aws/instance-{key}"), value))
            .collect()
    })
}
