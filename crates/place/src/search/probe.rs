//! One counter of the pod counts, summed over the domains of one topology key.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::state::{CounterId, Domains, NodeId, Partition, State};

/// With more domains than this, nodes are grouped by their domain's count, not by their domain.
const MOST_COARSE_DOMAINS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ProbeId(pub(super) usize);

/// What a plugin needs to know of the domains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grain {
    /// The count in each.
    Counts,
    /// That, and the least count in any.
    CountsAndLeast,
    /// That, and which domain a node is in.
    Identities,
    /// Each node that has the label is a domain of its own.
    EachNode,
}

/// The nodes whose pods are counted.
#[derive(Clone)]
pub(crate) struct Eligible {
    pub(super) partition: Arc<Partition>,
    pub(super) classes: Arc<[bool]>,
}

pub(crate) struct Probe {
    counter: CounterId,
    domains: Arc<Domains>,
    grain: Grain,
    eligible: Option<Eligible>,
    /// What each node has contributed to `sums`.
    seen: HashMap<NodeId, u32>,
    /// By domain, without zeros.
    sums: HashMap<u32, u32>,
    /// For [`Grain::CountsAndLeast`]: how many domains have each sum, and how many have an
    /// eligible node.
    levels: BTreeMap<u32, usize>,
    eligible_domains: usize,
}

impl Eligible {
    fn includes(&self, node: NodeId) -> bool {
        self.partition.class(node).is_some_and(|class| self.classes[class])
    }
}

impl Probe {
    pub(super) fn new(
        state: &State,
        counter: CounterId,
        domains: Arc<Domains>,
        grain: Grain,
        eligible: Option<Eligible>,
    ) -> Self {
        let eligible_domains = match &eligible {
            Some(eligible) if grain == Grain::CountsAndLeast => (0..domains.count() as u32)
                .filter(|&domain| domains.members(domain).iter().any(|&it| eligible.includes(it)))
                .count(),
            _ => domains.count(),
        };
        let (seen, sums, levels) = Default::default();
        let mut probe =
            Self { counter, domains, grain, eligible, seen, sums, levels, eligible_domains };
        let mut seen = state.pod_counts.by_node(counter).cloned().unwrap_or_default();
        probe.sums.reserve(seen.len().min(probe.domains.count()));
        seen.retain(|&node, count| {
            let domain = probe.summed_in(state, node);
            domain.map(|it| *probe.sums.entry(it).or_default() += *count).is_some()
        });
        for sum in probe.sums.values().filter(|_| grain == Grain::CountsAndLeast) {
            *probe.levels.entry(*sum).or_default() += 1;
        }
        probe.seen = seen;
        probe
    }

    /// `None` for a node without the label.
    pub fn domain(&self, node: NodeId) -> Option<u32> {
        let domain = self.domains.of(node)?;
        Some(if self.grain == Grain::EachNode { node.0 } else { domain })
    }

    /// Where the node's pods are counted. Spread scores read a missing label as an empty one.
    pub fn counted_in(&self, node: NodeId) -> Option<u32> {
        self.domain(node)
            .or_else(|| self.domains.blank().filter(|_| self.grain == Grain::Identities))
    }

    /// The count in the node's domain; `None` for a node without the label.
    pub fn count(&self, node: NodeId) -> Option<u32> {
        Some(self.sums.get(&self.domain(node)?).map_or(0, |&sum| sum))
    }

    pub fn counts_nothing(&self) -> bool {
        self.sums.is_empty()
    }

    pub fn eligible_domains(&self) -> usize {
        self.eligible_domains
    }

    /// The least count in any domain that has an eligible node.
    pub fn least(&self) -> u32 {
        let all_occupied = self.sums.len() >= self.eligible_domains;
        self.levels.keys().next().copied().filter(|_| all_occupied).unwrap_or(0)
    }

    pub(super) fn counter(&self) -> CounterId {
        self.counter
    }

    /// Whether a ranking tells nodes apart by their count here, rather than by their domain.
    pub(super) fn is_fine(&self) -> bool {
        match self.grain {
            Grain::EachNode => true,
            Grain::Identities => false,
            Grain::Counts | Grain::CountsAndLeast => self.domains.count() > MOST_COARSE_DOMAINS,
        }
    }

    /// Adds the nodes of a domain to `nodes`.
    pub(super) fn list_members(&self, domain: u32, nodes: &mut Vec<NodeId>) {
        match self.grain {
            Grain::EachNode => nodes.push(NodeId(domain)),
            _ => nodes.extend_from_slice(self.domains.members(domain)),
        }
    }

    pub(super) fn occupied_domains(&self) -> impl Iterator<Item = u32> {
        self.sums.keys().copied()
    }

    fn summed_in(&self, state: &State, node: NodeId) -> Option<u32> {
        let is_eligible =
            self.eligible.as_ref().map_or_else(|| state.nodes.exists(node), |it| it.includes(node));
        self.counted_in(node).filter(|_| is_eligible)
    }

    /// Takes in a node's present count. Returns the domain whose sum that changed.
    pub(super) fn recount(&mut self, state: &State, node: NodeId) -> Option<u32> {
        let now = state.pod_counts.on_node(self.counter, node);
        let before = self.seen.get(&node).map_or(0, |&count| count);
        if now == before {
            return None;
        }
        let domain = self.summed_in(state, node)?;
        set_or_remove(&mut self.seen, node, now);
        let old_sum = self.sums.get(&domain).map_or(0, |&sum| sum);
        let new_sum = old_sum + now - before;
        set_or_remove(&mut self.sums, domain, new_sum);
        if self.grain == Grain::CountsAndLeast {
            match self.levels.get_mut(&old_sum) {
                Some(domains) if *domains > 1 => *domains -= 1,
                _ => _ = self.levels.remove(&old_sum),
            }
            if new_sum > 0 {
                *self.levels.entry(new_sum).or_default() += 1;
            }
        }
        Some(domain)
    }
}

fn set_or_remove<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, u32>, key: K, count: u32) {
    if count == 0 {
        counts.remove(&key);
    } else {
        counts.insert(key, count);
    }
}
