//! The order in which a ReplicaSet deletes its pods: those without a node, those that are not
//! ready, then those that share a node with the most pods of the Deployment. The rest is decided
//! by rounded ages and random UIDs, which is luck.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hashbrown::HashMap;
use kubefit_model::{CPU, MEMORY, Pod, Text};
use kubefit_place::Cluster;

/// To rank nodes by both resources.
const BYTES_LIKE_A_MILLICORE: i128 = 4 << 20;

pub(super) struct Departures {
    luck: usize,
    left: usize,
    unplaced: Vec<Pod>,
    unready: Vec<Pod>,
    nodes: HashMap<Text, Crowd>,
    /// The nodes that have ready old pods, the next to lose one first.
    ranked: BTreeSet<(Reverse<usize>, i128, Text)>,
}

struct Crowd {
    /// Old and new.
    pods: usize,
    ready_old: Vec<Pod>,
    tie: i128,
}

impl Departures {
    pub fn new(luck: usize) -> Self {
        let (nodes, ranked) = Default::default();
        Self { luck, left: 0, unplaced: Vec::new(), unready: Vec::new(), nodes, ranked }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    pub fn add_old(&mut self, cluster: &Cluster, pod: Pod) {
        self.left += 1;
        let Some(node) = pod.node.clone() else { return self.unplaced.push(pod) };
        self.add_new(cluster, &node);
        match pod.started.is_some() && !pod.ready {
            true => self.unready.push(pod),
            false => self.change(&node, |crowd| crowd.ready_old.push(pod)),
        }
    }

    pub fn add_new(&mut self, cluster: &Cluster, node: &Text) {
        let luck = self.luck;
        let empty = || Crowd { pods: 0, ready_old: Vec::new(), tie: tie(cluster, node, luck) };
        self.nodes.entry(node.clone()).or_insert_with(empty);
        self.change(node, |crowd| crowd.pods += 1);
    }

    /// A ready old pod, if they are all on one node.
    pub fn on_sole_node(&self) -> Option<&Pod> {
        let (_, _, node) = self.ranked.first().filter(|_| self.ranked.len() == 1)?;
        self.nodes[node].ready_old.first()
    }

    /// Pods that go in one step are ranked once; but timing decides how large the steps are.
    pub fn take(&mut self, count: usize) -> Vec<Pod> {
        let mut leaving: Vec<Pod> = Vec::new();
        while leaving.len() < count {
            let same_node = leaving.last().filter(|_| self.luck.is_multiple_of(2));
            let same_node = same_node.and_then(|pod| pod.node.clone());
            let Some(pod) = self.next(same_node) else { break };
            if let Some(node) = &pod.node {
                self.change(node, |crowd| crowd.pods -= 1);
            }
            leaving.push(pod);
        }
        self.left -= leaving.len();
        leaving
    }

    fn next(&mut self, preferred: Option<Text>) -> Option<Pod> {
        if let Some(pod) = self.unplaced.pop().or_else(|| self.unready.pop()) {
            return Some(pod);
        }
        let preferred = preferred.filter(|node| !self.nodes[node].ready_old.is_empty());
        let node = preferred.or_else(|| Some(self.ranked.first()?.2.clone()))?;
        let mut pod = None;
        self.change(&node, |crowd| pod = crowd.ready_old.pop());
        pod
    }

    fn change(&mut self, node: &Text, change: impl FnOnce(&mut Crowd)) {
        let Some(crowd) = self.nodes.get_mut(node) else { return };
        self.ranked.remove(&(Reverse(crowd.pods), crowd.tie, node.clone()));
        change(crowd);
        if !crowd.ready_old.is_empty() {
            self.ranked.insert((Reverse(crowd.pods), crowd.tie, node.clone()));
        }
    }
}

/// The first two orders are the likeliest to be the worst and the best: the fullest node first,
/// where a departure helps least, and the emptiest first.
fn tie(cluster: &Cluster, node: &Text, luck: usize) -> i128 {
    let room =
        cluster.node(node).filter(|load| !load.node.cordoned).map_or(i128::MIN + 1, |load| {
            let (all, used) =
                (|name| load.node.allocatable.amount(name), |name| load.requested(name));
            all(CPU).millis() - used(CPU).millis()
                + (all(MEMORY).units() - used(MEMORY).units()) / BYTES_LIKE_A_MILLICORE
        });
    match luck {
        0 => room,
        1 => -room,
        _ => BuildHasherDefault::<DefaultHasher>::default().hash_one((luck, node)).into(),
    }
}
