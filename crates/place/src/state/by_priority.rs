//! Each node's pods as preemption weighs them: plain numbers, the most important first.

use std::cmp::Reverse;

use kubefit_model::{Pod, Quantity, StableSort, Text};

use super::State;
use super::ids::NodeId;
use super::nodes::hash_of;

/// Made when preemption first asks, and again for the nodes that were touched since.
#[derive(Clone, Default)]
pub(crate) struct PodsByPriority {
    by_node: Vec<NodePods>,
    /// The nodes' clock and the budgets' epoch when they were made.
    made_at: Option<(u64, u64)>,
}

#[derive(Clone, Default)]
pub(crate) struct NodePods {
    /// Each pod's priority and start time.
    pub pods: Vec<(i32, i64)>,
    /// The last of them.
    pub least_important: Option<(i32, i64)>,
    /// By resource, each pod's request, and the largest among the pods of the lowest priority.
    requests: Vec<(Text, Vec<Quantity>, Quantity)>,
    /// The lowest priority among the pods that a disruption budget selects.
    pub lowest_protected: Option<i32>,
}

/// A pod that has not started counts as the newest.
pub(crate) fn start_time(pod: &Pod) -> i64 {
    pod.started.unwrap_or(i64::MAX)
}

/// The most important sorts first. Equals go by name, or are shuffled by `seed`.
pub(crate) fn importance(pod: &Pod, seed: Option<u64>) -> impl Ord + use<'_> {
    let rank = seed.map(|seed| hash_of(seed, &pod.name));
    (Reverse(pod.priority()), start_time(pod), rank, pod.namespace(), &pod.name)
}

impl PodsByPriority {
    pub fn of(&self, node: NodeId) -> &NodePods {
        &self.by_node[node.index()]
    }
}

impl NodePods {
    /// `None` if no pod asks for it.
    pub fn requests(&self, resource: &Text) -> Option<&[Quantity]> {
        self.requests.iter().find(|(name, ..)| name == resource).map(|(_, amounts, _)| &amounts[..])
    }

    pub fn largest_of_lowest(&self, resource: &Text) -> Quantity {
        self.requests.iter().find(|(name, ..)| name == resource).map_or(Quantity::ZERO, |it| it.2)
    }

    pub fn resources(&self) -> impl Iterator<Item = (&Text, &[Quantity])> {
        self.requests.iter().map(|(name, amounts, _)| (name, &amounts[..]))
    }

    /// Where the pods of lower priority start.
    pub fn first_below(&self, priority: i32) -> usize {
        self.pods.partition_point(|&(own, _)| own >= priority)
    }
}

impl State {
    /// The nodes whose pod lists may differ from those at this clock and epoch of the budgets.
    pub fn nodes_changed_since(&self, moment: Option<(u64, u64)>) -> Vec<NodeId> {
        let moment = moment.filter(|&(_, epoch)| epoch == self.pdbs.epoch);
        let mut nodes = match moment.and_then(|(clock, _)| self.nodes.touched_since(clock)) {
            Some(touched) => touched.to_vec(),
            None => (0..self.nodes.span() as u32).map(NodeId).collect(),
        };
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    pub fn update_by_priority(&mut self) {
        self.by_priority.by_node.resize_with(self.nodes.span(), NodePods::default);
        for node in self.nodes_changed_since(self.by_priority.made_at) {
            let node_pods = self.nodes.exists(node).then(|| self.node_pods(node));
            self.by_priority.by_node[node.index()] = node_pods.unwrap_or_default();
        }
        self.by_priority.made_at = Some((self.nodes.clock(), self.pdbs.epoch));
    }

    fn node_pods(&self, node: NodeId) -> NodePods {
        let slot = self.nodes.slot(node);
        let mut placed: Vec<_> = slot.pods.iter().map(|&id| self.pods.placed(id)).collect();
        placed.stable_sort_by_key(|it| importance(&it.pod, self.victim_seed));
        let pods = Vec::from_iter(placed.iter().map(|it| (it.pod.priority(), start_time(&it.pod))));
        let least_important = pods.last().copied();
        let lowest = pods.partition_point(|pod| Some(pod.0) > least_important.map(|it| it.0));
        let column = |resource: &Text| {
            let demands = placed.iter().map(|it| &self.shapes.entry(it.shape).demand);
            let amounts = Vec::from_iter(demands.map(|it| it.requests.amount(resource)));
            let largest = amounts[lowest..].iter().copied().max().unwrap_or_default();
            (resource.clone(), amounts, largest)
        };
        let is_protected =
            |pod: &&Pod| self.pdbs.within(pod.namespace()).any(|pdb| pdb.selects(pod));
        NodePods {
            pods,
            least_important,
            requests: slot.requested.iter().map(|(resource, _)| column(resource)).collect(),
            lowest_protected: placed
                .iter()
                .rev()
                .map(|placed| &placed.pod)
                .find(is_protected)
                .map(Pod::priority),
        }
    }
}
