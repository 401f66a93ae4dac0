//! Nodes grouped by their labels and taints. Built on demand: domains follow each change
//! of a node, and partitions are made again from them.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use kubefit_model::{Feature, Labels, Node, NodeSelector, Operator, Requirement, Taint, Text};
use smallvec::SmallVec;

use super::ids::NodeId;
use super::nodes::Nodes;

const NOWHERE: u32 = u32::MAX;
const MOST_CACHED: usize = 128;

/// The nodes, by their value of one label.
#[derive(Clone, Default)]
pub(crate) struct Domains {
    of_node: Vec<u32>,
    members: Vec<SmallVec<[NodeId; 4]>>,
    values: Vec<Text>,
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

/// Those that hold some nodes, each with their bits.
type Blocks = SmallVec<[(usize, u64); 1]>;

/// The nodes in classes that agree on some traits, so that one node can answer for its class.
#[derive(Clone, Default)]
pub(crate) struct Partition {
    /// Past the last class for an id that has no node.
    pub class_of: Vec<u32>,
    pub examples: Vec<NodeId>,
    /// By class.
    blocks: OnceLock<Vec<Blocks>>,
}

#[derive(Clone, Default)]
pub(crate) struct Topology {
    domains: HashMap<Text, Arc<Domains>>,
    partitions: HashMap<Vec<Trait>, Arc<Partition>>,
    /// By node, the number of its sort in `taint_sorts`. Empty until a partition needs them.
    taints: Vec<u32>,
    taint_sorts: HashMap<(Vec<Taint>, bool, Vec<Feature>), u32>,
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

    fn add(&mut self, node: NodeId, value: &Text) {
        let domain = *self.by_value.entry(value.clone()).or_insert_with(|| {
            self.members.push(SmallVec::new());
            self.values.push(value.clone());
            self.members.len() as u32 - 1
        });
        self.members[domain as usize].push(node);
        self.of_node.resize(self.of_node.len().max(node.index() + 1), NOWHERE);
        self.of_node[node.index()] = domain;
    }

    /// The last domain takes the number of one that is left empty.
    fn remove(&mut self, node: NodeId) {
        let Some(domain) = self.of(node) else { return };
        let at = domain as usize;
        self.of_node[node.index()] = NOWHERE;
        self.members[at].retain(|member| *member != node);
        if !self.members[at].is_empty() {
            return;
        }
        self.members.swap_remove(at);
        self.by_value.remove(&self.values.swap_remove(at));
        if let Some(moved) = self.values.get(at) {
            self.by_value.insert(moved.clone(), domain);
            self.members[at].iter().for_each(|member| self.of_node[member.index()] = domain);
        }
    }

    fn with_value(&self, value: &Text) -> &[NodeId] {
        self.by_value.get(value).map_or(&[], |&domain| self.members(domain))
    }
}

impl Partition {
    fn whole(nodes: &Nodes) -> Self {
        let mut partition = Self { class_of: vec![NOWHERE; nodes.span()], ..Self::default() };
        nodes.ids().for_each(|id| partition.class_of[id.index()] = 0);
        partition.refine(|_| 0);
        partition
    }

    pub fn class(&self, node: NodeId) -> Option<usize> {
        let class = *self.class_of.get(node.index())? as usize;
        (class < self.examples.len()).then_some(class)
    }

    pub fn blocks(&self, class: usize) -> &[(usize, u64)] {
        let by_class = self.blocks.get_or_init(|| {
            let mut by_class = vec![SmallVec::new(); self.examples.len()];
            for node in (0..self.class_of.len() as u32).map(NodeId) {
                let Some(class) = self.class(node) else { continue };
                match (by_class[class].last_mut(), node.position()) {
                    (Some((last, bits)), (block, bit)) if *last == block => *bits |= bit,
                    (_, position) => by_class[class].push(position),
                }
            }
            by_class
        });
        &by_class[class]
    }

    /// Splits each class by what `read` says of its nodes.
    fn refine(&mut self, read: impl Fn(NodeId) -> u32) {
        let mut classes = HashMap::new();
        self.examples.clear();
        self.blocks.take();
        for (id, class) in
            (0..).map(NodeId).zip(&mut self.class_of).filter(|(_, it)| **it != NOWHERE)
        {
            *class = *classes.entry(u64::from(*class) << 32 | u64::from(read(id))).or_insert_with(
                || {
                    self.examples.push(id);
                    self.examples.len() as u32 - 1
                },
            );
        }
    }
}

impl Topology {
    /// For a node that has come, gone or changed. `had` are its labels, if it existed.
    pub fn update(&mut self, nodes: &Nodes, id: NodeId, had: Option<&Labels>) {
        let node = nodes.exists(id).then(|| nodes.node(id));
        let has = node.map(|node| &node.labels);
        self.partitions.retain(|traits, _| had == has && !traits.contains(&Trait::Taints));
        for (key, domains) in &mut self.domains {
            let [old, new] = [had, has].map(|labels| labels?.get(key));
            if old != new {
                let domains = Arc::make_mut(domains);
                domains.remove(id);
                new.inspect(|value| domains.add(id, value));
            }
        }
        // Taints with a time for their value make ever more sorts.
        if self.taint_sorts.len() > 2 * nodes.span() {
            (self.taints, self.taint_sorts) = Default::default();
        }
        if let Some(node) = node.filter(|_| !self.taints.is_empty()) {
            self.sort_by_taints(id, node);
        }
    }

    fn sort_by_taints(&mut self, id: NodeId, node: &Node) {
        let (sort, next) = (
            (node.taints.clone(), node.cordoned, node.features.clone()),
            self.taint_sorts.len() as u32,
        );
        self.taints.resize(self.taints.len().max(id.index() + 1), NOWHERE);
        self.taints[id.index()] = *self.taint_sorts.entry(sort).or_insert(next);
    }

    pub fn domains(&mut self, nodes: &Nodes, key: &Text) -> Arc<Domains> {
        cached(&mut self.domains, key, || {
            let mut domains = Domains::default();
            for (id, node) in nodes.iter() {
                node.labels.get(key).inspect(|value| domains.add(id, value));
            }
            domains
        })
    }

    pub fn partition(&mut self, nodes: &Nodes, mut traits: Vec<Trait>) -> Arc<Partition> {
        traits.sort_unstable();
        traits.dedup();
        if let Some(known) = self.partitions.get(&traits) {
            return Arc::clone(known);
        }
        // Taints change far more often than labels, so what the labels give is kept apart.
        let (own, shared) =
            traits.split_at(if traits.first() == Some(&Trait::Taints) { 1 } else { traits.len() });
        let mut partition = match own {
            [] => Partition::whole(nodes),
            _ => Arc::unwrap_or_clone(self.partition(nodes, shared.to_vec())),
        };
        own.iter().for_each(|by| self.refine(nodes, &mut partition, by));
        cached(&mut self.partitions, &traits, || partition)
    }

    fn refine(&mut self, nodes: &Nodes, partition: &mut Partition, by: &Trait) {
        match by {
            Trait::Taints => {
                if self.taints.is_empty() {
                    nodes.iter().for_each(|(id, node)| self.sort_by_taints(id, node));
                }
                partition.refine(|id| self.taints[id.index()]);
            }
            Trait::Label(key) => {
                let domains = self.domains(nodes, key);
                partition.refine(|id| domains.of(id).unwrap_or(NOWHERE));
            }
            Trait::HasLabel(key) => {
                let domains = self.domains(nodes, key);
                partition.refine(|id| domains.of(id).is_some().into());
            }
            Trait::Name => partition.refine(|id| id.0),
        }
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
