//! Finds the pools of a cluster: in its objects, in the user's flags, and in its nodes' labels.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::{Pool, charge, is_well_known};
use crate::node_type::aws_labels;
use crate::{
    ARCH_LABEL, CAPACITY_TYPE_LABEL, CPU, CollectSorted, DeclaredGroup, HOSTNAME_LABEL, Labels,
    MEMORY, NODE_POOL_LABEL, NODES, Node, NodeGroup, NodePool, NodeType, OS_LABEL, Object,
    Operator, Pod, PriceList, Quantity, Requirement, Resources, StableSort, Text, ZONE_LABEL,
    Zones, zones_of,
};

#[derive(Clone, Debug, Default)]
pub struct PoolSources {
    pub node_pools: BTreeMap<Text, NodePool>,
    pub groups: Vec<NodeGroup>,
    pub declared: Vec<DeclaredGroup>,
    /// A pod of cluster-autoscaler runs.
    pub has_cluster_autoscaler: bool,
    /// The labels by which storage drivers name a zone.
    pub zone_keys: BTreeSet<Text>,
}

pub fn is_cluster_autoscaler(pod: &Pod) -> bool {
    pod.name.contains("cluster-autoscaler") && !pod.name.contains("operator") && !pod.is_finished()
}

pub fn is_karpenter(pod: &Pod) -> bool {
    let names = ["app.kubernetes.io/name", "app"].map(|key| pod.shape.labels.get(key));
    names.into_iter().flatten().any(|name| name == "karpenter") && !pod.is_finished()
}

impl PoolSources {
    /// A NodePool that is applied again keeps its status.
    pub fn learn(&mut self, object: &Object, is_applied: bool) {
        let selector = match object {
            Object::NodePool(pool) => {
                let old = self.node_pools.get(&pool.name).filter(|_| is_applied).unwrap_or(pool);
                let is_changed = (&old.labels, &old.taints) != (&pool.labels, &pool.taints);
                let pool = NodePool { used: old.used.clone(), is_changed, ..(**pool).clone() };
                self.node_pools.insert(pool.name.clone(), pool);
                return;
            }
            Object::Other(other) if !other.node_groups.is_empty() => {
                return self.groups.clone_from(&other.node_groups);
            }
            Object::Volume(volume) => &volume.node_affinity,
            Object::StorageClass(class) => &class.topologies,
            _ => return,
        };
        let keys = selector
            .iter()
            .flat_map(|it| &it.terms)
            .flat_map(|term| &term.labels)
            .map(|it| &it.key);
        self.zone_keys.extend(keys.filter(|key| key.ends_with("/zone")).cloned());
    }

    /// Whether some pool is known, and not only inferred.
    pub fn names_pools(&self) -> bool {
        !(self.node_pools.is_empty() && self.groups.is_empty() && self.declared.is_empty())
    }

    /// In the order in which they are tried.
    pub fn pools(&self, nodes: &[&Node], catalog: &[NodeType]) -> Vec<Pool> {
        let (prices, mut left) = (PriceList::of(catalog), nodes.to_vec());
        let mut take = |selector: &Labels| {
            Vec::from_iter(left.extract_if(.., |node| node.labels.include(selector)))
        };
        let (mut pools, mut unjoined) = (Vec::new(), self.groups.clone());
        for DeclaredGroup { label, max_size } in &self.declared {
            let selector = Labels::from_iter([label.clone()]);
            let members = take(&selector);
            let is_own = |group: &mut NodeGroup| {
                pool_of(group, nodes)
                    .is_some_and(|name| members.iter().any(|it| it.pool() == Some(name)))
            };
            let min_size =
                unjoined.extract_if(.., is_own).fold(0, |sum, it| it.min_size.saturating_add(sum));
            pools.push(Pool { min_size, ..group(&label.1, &members, selector, Some(*max_size)) });
        }
        for (name, spec) in &self.node_pools {
            let members = take(&Labels::from_iter([(NODE_POOL_LABEL, name.clone())]));
            let is_declared = self
                .declared
                .iter()
                .any(|it| (it.label.0.as_str(), &it.label.1) == (NODE_POOL_LABEL, name));
            pools.extend(
                (!is_declared).then(|| Pool::of(spec, &members, catalog, &self.zones(nodes))),
            );
        }
        for (selector, members) in by_pool(&left) {
            let Some((key, name)) = selector.iter().next() else { continue };
            if key == NODE_POOL_LABEL && self.node_pools.is_empty() {
                let spec = NodePool::like(&members);
                pools.push(
                    Pool {
                        is_inferred: true,
                        ..Pool::of(&spec, &members, &[], &self.zones(nodes))
                    }
                    .priced(&prices),
                );
            } else if key != NODE_POOL_LABEL
                && self.groups.is_empty()
                && self.has_cluster_autoscaler
            {
                pools.push(Pool {
                    is_inferred: true,
                    ..group(name, &members, selector.clone(), None)
                });
            } else if key != NODE_POOL_LABEL {
                let own = Vec::from_iter(
                    unjoined.extract_if(.., |group| pool_of(group, &left) == Some(name)),
                );
                pools.extend(joined(&own, name, &selector, &members));
            }
        }
        // What an empty group would add is written only in its cloud.
        for NodeGroup { name, .. } in unjoined.iter().filter(|group| group.size < group.max_size) {
            pools.push(Pool { is_open: true, ..Pool::of_nodes(name, [].into_iter(), None) });
        }
        let mut pools = Vec::from_iter(
            pools.into_iter().map(|pool| if pool.is_group { pool.priced(&prices) } else { pool }),
        );
        for pool in &mut pools {
            let mut present = Resources::default();
            nodes
                .iter()
                .filter(|node| pool.holds(node))
                .for_each(|node| present.add(&charge(node)));
            pool.spec.used = pool.spec.used.beyond(&present);
        }
        // Of groups, that of the smallest nodes wastes least.
        let size = |pool: &Pool| {
            pool.offers
                .first()
                .filter(|_| pool.is_group)
                .map(|offer| offer.base.allocatable.amount(CPU))
        };
        pools.stable_sort_by_key(|pool| {
            (
                pool.is_inferred || pool.is_backed_off,
                Reverse(pool.spec.weight),
                size(pool),
                Reverse(pool.spec.name.clone()),
            )
        });
        pools
    }

    pub fn zones(&self, nodes: &[&Node]) -> Zones {
        let mut zones = zones_of(nodes.iter().copied());
        for (zone, labels) in &mut zones {
            self.zone_keys.iter().for_each(|key| labels.set(key.clone(), zone.clone()));
        }
        zones
    }
}

/// By the label that names their pool.
fn by_pool<'a>(nodes: &[&'a Node]) -> BTreeMap<Labels, Vec<&'a Node>> {
    let mut pools: BTreeMap<Labels, Vec<&Node>> = BTreeMap::new();
    for node in nodes {
        pools
            .entry(node.pool_label().map(|(key, name)| (key, name.clone())).into_iter().collect())
            .or_default()
            .push(node);
    }
    pools
}

/// On GKE and AKS, a node's name starts with that of its group.
fn is_named_for(group: &NodeGroup, node: &Node) -> bool {
    node.name.starts_with(group.name.rsplit('/').next().unwrap_or_default().trim_end_matches("grp"))
}

/// A cloud's name for a group holds that of its pool between hyphens, after that of the cluster.
fn pool_of<'a>(group: &NodeGroup, nodes: &[&'a Node]) -> Option<&'a Text> {
    let named = nodes.iter().find(|node| is_named_for(group, node)).and_then(|node| node.pool());
    let name = format!("-{}-", group.name.replace(['/', '.'], "-"));
    let within = nodes.iter().filter_map(|node| node.pool()).filter_map(|pool| {
        Some((name.rfind(&format!("-{pool}-"))? + pool.len(), pool.len(), pool))
    });
    named.or_else(|| Some(within.filter(|_| group.size > 0).max()?.2))
}

/// A pool has one group in each zone, or one for all.
fn joined(groups: &[NodeGroup], name: &str, selector: &Labels, members: &[&Node]) -> Vec<Pool> {
    let zone_of = |group: &NodeGroup| {
        let named = members.iter().find(|node| is_named_for(group, node));
        let mut zones = members.iter().filter_map(|node| node.zone());
        named
            .and_then(|node| node.zone())
            .or_else(|| {
                zones.find(|(_, zone)| zone.len() > 2 && group.name.contains(zone.as_str()))
            })
            .filter(|_| groups.len() > 1)
    };
    let mut by_zone: BTreeMap<_, Vec<&NodeGroup>> = BTreeMap::new();
    groups.iter().for_each(|group| by_zone.entry(zone_of(group)).or_default().push(group));
    let pool = |(zone, groups): (Option<(&str, &Text)>, Vec<&NodeGroup>)| {
        let mut selector = selector.clone();
        zone.into_iter().for_each(|(key, zone)| selector.set(key, zone.clone()));
        let mut members =
            Vec::from_iter(members.iter().copied().filter(|node| node.labels.include(&selector)));
        // Which of several types it gets is the cloud's choice.
        members.stable_sort_by_key(|node| {
            (node.zone(), [CPU, MEMORY].map(|it| node.allocatable.amount(it)))
        });
        members.dedup_by_key(|node| node.zone());
        let sum = |of: fn(&NodeGroup) -> usize| {
            groups.iter().map(|it| of(it)).fold(0, usize::saturating_add)
        };
        let mut pool = group(name, &members, selector, Some(sum(|it| it.max_size)));
        pool.spec.used.set(NODES, Quantity::from_units(sum(|it| it.size) as i128));
        Pool {
            min_size: sum(|it| it.min_size),
            has_random_zone: members.len() > 1,
            is_backed_off: groups.iter().any(|it| it.is_backed_off),
            ..pool
        }
    };
    by_zone.into_iter().map(pool).collect()
}

fn group(name: &str, members: &[&Node], selector: Labels, max_size: Option<usize>) -> Pool {
    let mut sorts = HashSet::new();
    let new =
        members.iter().map(|node| node.new_like(node.instance_type().unwrap_or(&name.into())));
    let distinct = new.filter(|node| {
        sorts.insert((
            node.name.clone(),
            node.zone().map(|it| it.1.clone()),
            node.taints.clone(),
            node.is_spot(),
            node.allocatable.amount(CPU),
        ))
    });
    Pool { selector, ..Pool::of_nodes(name, distinct.map(|node| (node, None)), max_size) }
}

impl NodePool {
    /// One that could have made these nodes, and asks for nothing older, burstable or of another
    /// architecture or GPU.
    pub fn like(members: &[&Node]) -> Self {
        let Some(first) = members.first() else { return Self::default() };
        let is_shared = |(key, value): &(&Text, &Text)| {
            !is_well_known(key)
                && *key != HOSTNAME_LABEL
                && members.iter().all(|node| node.labels.get(key) == Some(value))
        };
        let labels = first
            .labels
            .iter()
            .filter(is_shared)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let told =
            Vec::from_iter(members.iter().filter_map(|node| aws_labels(node.instance_type()?)));
        let values = |key: &str| -> BTreeSet<Text> {
            members
                .iter()
                .map(|node| &node.labels)
                .chain(&told)
                .filter_map(|it| it.get(key))
                .cloned()
                .collect_sorted()
        };
        let require = |key: &str, operator, values: Vec<Text>| {
            (!values.is_empty()).then(|| Requirement { key: key.into(), operator, values })
        };
        let same = [ARCH_LABEL, OS_LABEL, ZONE_LABEL, CAPACITY_TYPE_LABEL]
            .map(|key| require(key, Operator::In, Vec::from_iter(values(key))));
        let [category, generation, family] = ["category", "generation", "family"]
            .map(|key| format!("karpenter.k8s.aws/instance-{key}"));
        let oldest = values(&generation).iter().filter_map(|it| it.parse::<i64>().ok()).min();
        let is_general = values(&category).iter().all(|it| ["c", "m", "r"].contains(&it.as_str()));
        let of_aws = match oldest.filter(|_| is_general) {
            Some(oldest) => [
                require(&generation, Operator::Gt, vec![(oldest - 1).to_string().into()]),
                require(&category, Operator::In, ["c", "m", "r"].map(Text::from).into()),
            ],
            None => [require(&family, Operator::In, Vec::from_iter(values(&family))), None],
        };
        let (name, taints) =
            (first.pool().cloned().unwrap_or_default(), first.new_like(&first.name).taints);
        Self {
            name,
            labels,
            taints,
            requirements: same.into_iter().chain(of_aws).flatten().collect(),
            ..Self::default()
        }
    }
}
