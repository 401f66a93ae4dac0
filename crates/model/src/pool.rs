//! A set of nodes that an autoscaler can grow, with every node that it could add.

mod discovery;
mod type_labels;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use hashbrown::{HashMap, HashSet};

pub use self::discovery::{PoolSources, is_cluster_autoscaler, is_karpenter};
pub use self::type_labels::GPU_NAME_LABEL;
use self::type_labels::{GPU_LABELS, complete_labels, has_gpu, in_domain_of};
use crate::{
    CAPACITY_TYPE_LABEL, CPU, CollectSorted, EPHEMERAL_STORAGE, HOSTNAME_LABEL, Labels, MEMORY,
    NODE_POOL_LABEL, NODES, Node, NodePool, NodeType, Operator, PriceList, Quantity, REGION_LABEL,
    Requirement, Resources, StableSort, Text, ZONE_ID_LABEL, ZONE_LABEL, Zones,
};

#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// A group has one too, whose only limit is [`NODES`].
    pub spec: NodePool,
    /// It is cluster-autoscaler's, and not Karpenter's.
    pub is_group: bool,
    /// Only its nodes show it, so whether it grows is unknown.
    pub is_inferred: bool,
    /// It may have other types than those of its offers.
    pub is_open: bool,
    /// Its nodes are in several zones, and which of them can get another is not known.
    pub has_random_zone: bool,
    /// cluster-autoscaler has failed to grow it, and waits before it tries again.
    pub is_backed_off: bool,
    pub min_size: usize,
    /// The labels of all its nodes, and of no other.
    pub selector: Labels,
    /// The cheapest first.
    pub offers: Vec<Offer>,
    /// The labels that its catalog tells, if it has one. A type may have others.
    told_labels: Option<HashSet<Text>>,
    /// By label and value, the positions of the offers that have it.
    index: HashMap<Text, BTreeMap<Text, FixedBitSet>>,
}

/// One type in one zone.
#[derive(Clone, Debug)]
pub struct Offer {
    /// Its `capacity` is whole.
    pub base: Arc<Node>,
    /// These go before those of `base`.
    labels: Arc<Labels>,
    pub price: Option<f64>,
}

/// Whether a machine gives the label its value, so that a NodePool need not name it.
pub fn is_well_known(key: &str) -> bool {
    let starts = [
        "kubernetes.io/",
        "beta.kubernetes.io/",
        "node.kubernetes.io/",
        "topology.",
        "failure-domain.",
        "karpenter.",
        "eks.amazonaws.com/instance-",
    ];
    starts.iter().any(|start| key.starts_with(start))
        && ![HOSTNAME_LABEL, NODE_POOL_LABEL].contains(&key)
}

/// The values, or the want of one, that all the requirements on this label accept.
pub fn values_within(requirements: &[Requirement], key: &str) -> Vec<Option<Text>> {
    let own = || requirements.iter().filter(|requirement| requirement.key == key);
    let named = own().flat_map(|Requirement { operator, values, .. }| {
        values.iter().map(move |value| match (operator, value.parse::<i64>()) {
            (Operator::Gt, Ok(bound)) => bound.saturating_add(1).to_string().into(),
            (Operator::Lt, Ok(bound)) => bound.saturating_sub(1).to_string().into(),
            _ => value.clone(),
        })
    });
    let candidates: BTreeSet<Option<Text>> =
        named.chain(["any".into()]).map(Some).chain([None]).collect_sorted();
    candidates
        .into_iter()
        .filter(|value| own().all(|requirement| requirement.accepts(value.as_ref())))
        .collect()
}

impl Offer {
    pub fn label(&self, key: &str) -> Option<&Text> {
        self.labels.get(key).or_else(|| self.base.labels.get(key))
    }
}

impl Pool {
    /// Without a catalog, it offers the types of its `members`.
    pub fn of(spec: &NodePool, members: &[&Node], catalog: &[NodeType], zones: &Zones) -> Self {
        let mut bases = Vec::from_iter(catalog.iter().map(|it| (it.new_node(), Some(it.price))));
        let mut present =
            BTreeMap::from_iter(members.iter().map(|node| (node.instance_type().cloned(), *node)));
        let disk = members.iter().filter_map(|node| node.allocatable.get(EPHEMERAL_STORAGE)).min();
        for (base, _) in &mut bases {
            // What a running node has is surer than what a list says, and its disk is the pool's.
            match present.get(&base.instance_type().cloned()) {
                Some(node) => base.allocatable.clone_from(&node.allocatable),
                None => {
                    disk.into_iter().for_each(|disk| base.allocatable.set(EPHEMERAL_STORAGE, disk))
                }
            }
        }
        while let Some((name, node)) = present.pop_first().filter(|_| catalog.is_empty()) {
            let is_of_type = |key: &Text| {
                is_well_known(key) && !key.contains("zone") && key != CAPACITY_TYPE_LABEL
            };
            let labels = node
                .labels
                .iter()
                .filter(|(key, _)| is_of_type(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
            bases.push((
                Node {
                    labels,
                    taints: Vec::new(),
                    ..node.new_like(&name.unwrap_or_else(|| spec.name.clone()))
                },
                None,
            ));
        }
        bases.iter_mut().for_each(|(base, _)| complete_labels(base, spec));
        let mut pool = Self { spec: spec.clone(), is_open: catalog.is_empty(), ..Self::default() };
        pool.min_size = spec.replicas;
        pool.selector = [(NODE_POOL_LABEL, spec.name.clone())].into_iter().collect();
        let places = places(spec, zones, &bases);
        let labelled = places.iter().map(|it| &**it).chain(bases.iter().map(|it| &it.0.labels));
        let mut told = HashSet::from_iter(labelled.flat_map(Labels::iter).map(|it| it.0.clone()));
        // Types without a GPU surely have no label about one.
        if bases.iter().all(|it| !has_gpu(&it.0)) {
            told.extend(GPU_LABELS.map(|key| in_domain_of(spec, key)));
        }
        let fixed = Vec::from_iter(spec.requirements.iter().filter(|it| told.contains(&it.key)));
        pool.told_labels = Some(told).filter(|_| !catalog.is_empty());
        for (base, price) in bases {
            let base = Arc::new(Node { capacity: base.whole_capacity(), ..base });
            let agrees = |labels: &&Arc<Labels>| {
                labels.iter().all(|(key, value)| {
                    !is_well_known(key) || base.labels.get(key).is_none_or(|own| own == value)
                })
            };
            let offers = places.iter().filter(agrees).map(|labels| Offer {
                base: Arc::clone(&base),
                labels: Arc::clone(labels),
                price,
            });
            pool.offers.extend(
                offers.filter(|offer| fixed.iter().all(|it| it.accepts(offer.label(&it.key)))),
            );
        }
        pool.indexed()
    }

    /// One that adds nodes just like these, up to `max_size` in all.
    pub fn of_nodes(
        name: &str,
        nodes: impl Iterator<Item = (Node, Option<f64>)>,
        max_size: Option<usize>,
    ) -> Self {
        let offer = |(node, price): (Node, _)| Offer {
            base: Arc::new(Node { capacity: node.whole_capacity(), ..node }),
            labels: Arc::default(),
            price,
        };
        let limits =
            max_size.map(|most| (NODES, Quantity::from_units(most as i128))).into_iter().collect();
        let spec = NodePool { name: name.into(), limits, ..NodePool::default() };
        Self { spec, is_group: true, offers: nodes.map(offer).collect(), ..Self::default() }
            .indexed()
    }

    fn indexed(mut self) -> Self {
        let size = |offer: &Offer| [CPU, MEMORY].map(|name| offer.base.allocatable.amount(name));
        self.offers.stable_sort_by(|a, b| {
            a.price.unwrap_or(0.0).total_cmp(&b.price.unwrap_or(0.0)).then(size(a).cmp(&size(b)))
        });
        for (at, offer) in self.offers.iter().enumerate() {
            let inherited =
                offer.base.labels.iter().filter(|(key, _)| offer.labels.get(key).is_none());
            for (key, value) in
                inherited.chain(offer.labels.iter()).filter(|(key, _)| *key != HOSTNAME_LABEL)
            {
                self.index
                    .entry_ref(key)
                    .or_default()
                    .entry(value.clone())
                    .or_default()
                    .grow_and_insert(at);
            }
        }
        self
    }

    pub fn holds(&self, node: &Node) -> bool {
        !self.selector.is_empty() && node.labels.include(&self.selector)
    }

    pub fn is_of_karpenter(&self) -> bool {
        self.selector.get(NODE_POOL_LABEL).is_some()
    }

    /// Whether a pod may choose the label's value, within the pool's requirements.
    pub fn leaves_open(&self, key: &str) -> bool {
        let own = || self.spec.requirements.iter().filter(|it| it.key == key);
        if !is_well_known(key) {
            return !self.index.contains_key(key) && own().next().is_some();
        }
        // The machine settles it, but the catalog does not say how.
        self.told_labels.as_ref().is_some_and(|told| !told.contains(key))
            && (key.contains("/instance-") || own().any(|it| !it.accepts(None)))
    }

    /// Each value of the label, with the offers that have it.
    pub fn values(&self, key: &str) -> impl Iterator<Item = (&Text, &FixedBitSet)> + use<'_> {
        self.index.get(key).into_iter().flatten()
    }

    /// Leaves those of the offers that meet the requirement.
    pub fn narrow(&self, offers: &mut FixedBitSet, requirement: &Requirement) {
        let keeps_unlabelled = requirement.accepts(None);
        let mut others = FixedBitSet::new();
        for (_, with_value) in self
            .values(&requirement.key)
            .filter(|(value, _)| requirement.accepts(Some(value)) != keeps_unlabelled)
        {
            others.union_with(with_value);
        }
        if keeps_unlabelled {
            offers.difference_with(&others)
        } else {
            offers.intersect_with(&others)
        }
    }

    /// What its limits leave beside these nodes, of each limited resource. It may be negative.
    pub fn remaining<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> Resources {
        let mut used = self.spec.used.clone();
        for node in nodes.filter(|node| !self.spec.limits.is_empty() && self.holds(node)) {
            used.add(&charge(node));
        }
        self.spec.limits.iter().map(|(name, limit)| (name, limit - used.amount(name))).collect()
    }

    pub fn node(&self, offer: &Offer, name: &Text) -> Node {
        let mut node = offer.base.new_like(name);
        offer.labels.iter().for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
        node.taints.extend_from_slice(&self.spec.taints);
        node
    }

    /// Of the nodes that its limits still allow, those that no other of their place outdoes.
    pub fn largest_nodes(&self, remaining: &Resources) -> Vec<Node> {
        let mut largest: Vec<&Offer> = Vec::new();
        let covers = |one: &Offer, other: &Offer| {
            [ZONE_LABEL, CAPACITY_TYPE_LABEL, crate::ARCH_LABEL]
                .iter()
                .all(|key| one.label(key) == other.label(key))
                && one.base.taints == other.base.taints
                && other
                    .base
                    .allocatable
                    .beyond(&one.base.allocatable)
                    .iter()
                    .all(|(name, _)| name.starts_with("vpc."))
        };
        for offer in
            self.offers.iter().rev().filter(|offer| exceeded(&offer.base, remaining).is_none())
        {
            if !largest.iter().any(|other| covers(other, offer)) {
                largest.push(offer);
            }
        }
        largest.into_iter().map(|offer| self.node(offer, &offer.base.name)).collect()
    }

    pub(crate) fn priced(mut self, prices: &PriceList) -> Self {
        self.offers.iter_mut().for_each(|offer| offer.price = prices.price(&offer.base));
        self.index.clear();
        self.indexed()
    }
}

/// What a node takes of its pool's limits.
pub fn charge(node: &Node) -> Resources {
    let mut capacity = node.whole_capacity();
    capacity.set(NODES, Quantity::from_units(1));
    capacity
}

/// The limit that one more such node would break. Its `capacity` must be whole.
pub fn exceeded<'a>(node: &Node, remaining: &'a Resources) -> Option<&'a Text> {
    let takes = |name: &str| {
        if name == NODES { Quantity::from_units(1) } else { node.capacity.amount(name) }
    };
    remaining.iter().find(|(name, left)| takes(name) > *left).map(|(name, _)| name)
}

/// The labels of a node of the pool in each zone, as each capacity type.
fn places(spec: &NodePool, zones: &Zones, bases: &[(Node, Option<f64>)]) -> Vec<Arc<Labels>> {
    let listed = |key: &'static str| {
        spec.requirements
            .iter()
            .filter(move |it| it.key == key && it.operator == Operator::In)
            .flat_map(|it| &it.values)
    };
    let (mut zones, example) = (zones.clone(), zones.iter().next());
    for zone in listed(ZONE_LABEL).chain(bases.iter().filter_map(|it| it.0.labels.get(ZONE_LABEL)))
    {
        zones.entry(zone.clone()).or_insert_with(|| {
            let others = example.into_iter().flat_map(|(name, labels)| {
                labels.iter().map(move |(key, value)| {
                    (key.clone(), if value == name { zone } else { value }.clone())
                })
            });
            others
                .filter(|(key, _)| key != ZONE_ID_LABEL)
                .chain([(ZONE_LABEL.into(), zone.clone())])
                .collect()
        });
    }
    let zones = if zones.is_empty() {
        vec![Labels::from_iter(listed(REGION_LABEL).map(|it| (REGION_LABEL, it.clone())))]
    } else {
        zones.into_values().collect()
    };
    // Reserved capacity is never taken for granted.
    let each = ["on-demand", "spot"]
        .into_iter()
        .flat_map(|capacity| zones.iter().map(move |zone| (capacity, zone)));
    let place = |(capacity, zone): (&str, &Labels)| {
        let own = zone
            .iter()
            .chain(spec.labels.iter())
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let labels = Labels::from_iter(
            [(CAPACITY_TYPE_LABEL, capacity), (NODE_POOL_LABEL, &spec.name)].into_iter().chain(own),
        );
        (labels.get(CAPACITY_TYPE_LABEL)? == capacity
            && labels.get(ZONE_LABEL) == zone.get(ZONE_LABEL))
        .then(|| Arc::new(labels))
    };
    each.filter_map(place).collect()
}
