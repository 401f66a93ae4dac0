//! Nodes grouped by their labels and taints. Built on demand, and dropped when any of those change.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Node, NodeSelector, Operator, Requirement, Text};

use super::ids::NodeId;
use super::nodes::Nodes;

const NOWHERE: u32 = u32::MAX;
const MOST_CACHED: usize = 64;

/// The nodes, by their value of one label.
pub(crate) struct Domains {
    of_node: Vec<u32>,
    members: Vec<Vec<NodeId>>,
    by_value: HashMap<Text, u32>,
}

/// Something of a node that a plugin reads, and that pods do not change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Trait {
    /// The cordon and the declared features too.
    Taints,
    Label(Text),
    HasLabel(Text),
    Name,
}

/// The nodes in classes that agree on some traits, so that one node can answer for its class.
#[derive(Clone)]
pub(crate) struct Partition {
    /// Past the last class for an id that has no node.
    pub class_of: Vec<u32>,
    pub examples: Vec<NodeId>,
}

#[derive(Default)]
pub(crate) struct Topology {
    domains: HashMap<Text, Arc<Domains>>,
    partitions: HashMap<Vec<Trait>, Arc<Partition>>,
}

impl Domains {
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// `None` for a node without the label.
    pub fn of(&self, node: NodeId) -> Option<u32> {
        self.of_node.get(node.index()).copied().filter(|&domain| domain != NOWHERE)
    }

    /// The domain whose value is empty.
    pub fn blank(&self) -> Option<u32> {
        self.by_value.get("").copied()
    }

    pub fn members(&self, domain: u32) -> &[NodeId] {
        &self.members[domain as usize]
    }

    fn with_value(&self, value: &Text) -> &[NodeId] {
        self.by_value.get(value).map_or(&[], |&domain| self.members(domain))
    }
}

impl Partition {
    fn whole(nodes: &Nodes) -> Self {
        let mut partition = Self { class_of: vec![NOWHERE; nodes.span()], examples: Vec::new() };
        partition.refine(nodes, |_, _| ());
        partition
    }

    pub fn class(&self, node: NodeId) -> Option<usize> {
        let class = *self.class_of.get(node.index())? as usize;
        (class < self.examples.len()).then_some(class)
    }

    /// Splits each class by what `read` says of its nodes.
    fn refine<'a, T: Eq + Hash>(&mut self, nodes: &'a Nodes, read: impl Fn(NodeId, &'a Node) -> T) {
        let mut classes = HashMap::new();
        self.examples.clear();
        for (id, node) in nodes.iter() {
            let class = &mut self.class_of[id.index()];
            *class = *classes.entry((*class, read(id, node))).or_insert_with(|| {
                self.examples.push(id);
                self.examples.len() as u32 - 1
            });
        }
    }
}

impl Topology {
    pub fn forget_taints(&mut self) {
        self.partitions.retain(|traits, _| !traits.contains(&Trait::Taints));
    }

    pub fn domains(&mut self, nodes: &Nodes, key: &Text) -> Arc<Domains> {
        cached(&mut self.domains, key, || {
            let (mut members, mut by_value) = (Vec::new(), HashMap::new());
            let mut of_node = vec![NOWHERE; nodes.span()];
            for (id, node) in nodes.iter() {
                let Some(value) = node.labels.get(key) else { continue };
                let domain = *by_value.entry(value.clone()).or_insert_with(|| {
                    members.push(Vec::new());
                    members.len() as u32 - 1
                });
                members[domain as usize].push(id);
                of_node[id.index()] = domain;
            }
            Domains { of_node, members, by_value }
        })
    }

    pub fn partition(&mut self, nodes: &Nodes, mut traits: Vec<Trait>) -> Arc<Partition> {
        traits.sort_unstable();
        traits.dedup();
        // Taints change far more often than labels, so what the labels give is kept apart.
        let by_labels = match traits.split_first() {
            Some((Trait::Taints, others)) if !self.partitions.contains_key(&traits) => {
                Some(self.partition(nodes, others.to_vec()))
            }
            _ => None,
        };
        cached(&mut self.partitions, &traits, || {
            let unread = if by_labels.is_some() { &traits[..1] } else { &traits[..] };
            let mut partition =
                by_labels.map_or_else(|| Partition::whole(nodes), Arc::unwrap_or_clone);
            for read in unread {
                match read {
                    Trait::Taints => partition
                        .refine(nodes, |_, node| (&node.taints, node.cordoned, &node.features)),
                    Trait::Label(key) => partition.refine(nodes, |_, node| node.labels.get(key)),
                    Trait::HasLabel(key) => {
                        partition.refine(nodes, |_, node| node.labels.get(key).is_some())
                    }
                    Trait::Name => partition.refine(nodes, |id, _| id),
                }
            }
            partition
        })
    }

    /// The nodes that a volume's affinity or a class's topologies allow. Only labels are read there.
    pub fn within(&mut self, nodes: &Nodes, selector: &NodeSelector) -> Vec<NodeId> {
        let terms =
            selector.terms.iter().filter(|term| !(term.labels.is_empty() && term.names.is_empty()));
        let mut within: Vec<NodeId> =
            terms.flat_map(|term| self.select(nodes, &term.labels)).collect();
        within.sort_unstable();
        within.dedup();
        within
    }

    /// The nodes whose labels meet all the requirements, in no particular order.
    pub fn select(&mut self, nodes: &Nodes, requirements: &[Requirement]) -> Vec<NodeId> {
        let meets =
            |id: &NodeId| requirements.iter().all(|wanted| wanted.matches(&nodes.node(*id).labels));
        let Some(listed) = requirements.iter().find(|wanted| wanted.operator == Operator::In)
        else {
            return nodes.ids().filter(meets).collect();
        };
        let domains = self.domains(nodes, &listed.key);
        let nearby = listed.values.iter().flat_map(|value| domains.with_value(value)).copied();
        nearby.filter(|id| requirements.len() == 1 || meets(id)).collect()
    }
}

fn cached<K: Clone + Eq + Hash, V>(
    cache: &mut HashMap<K, Arc<V>>,
    key: &K,
    build: impl FnOnce() -> V,
) -> Arc<V> {
    if let Some(known) = cache.get(key) {
        return Arc::clone(known);
    }
    if cache.len() >= MOST_CACHED {
        cache.clear();
    }
    Arc::clone(cache.entry(key.clone()).or_insert(Arc::new(build())))
}
