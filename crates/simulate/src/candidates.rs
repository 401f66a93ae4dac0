//! The nodes that pods select, the emptiest first, so that a few are enough to show their room.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap};
use kubefit_model::{CPU, MEMORY, PodSpec, Text};
use kubefit_place::{Cluster, NodeLoad};

const MOST_LISTS: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Candidates {
    node_count: usize,
    hasher: DefaultHashBuilder,
    /// By the hash of a node selector, a node affinity and tolerations.
    lists: HashMap<u64, Arc<[Text]>>,
}

impl Candidates {
    /// The order may be stale, and a few of the nodes gone, which only costs time.
    pub fn of(&mut self, spec: &PodSpec, cluster: &Cluster) -> Arc<[Text]> {
        let is_current = (self.node_count - self.node_count / 16..=self.node_count)
            .contains(&cluster.node_count());
        if !is_current || self.lists.len() > MOST_LISTS {
            (self.node_count, self.lists) = (cluster.node_count(), HashMap::new());
        }
        let fullness = |load: &NodeLoad| {
            let permille = |name| {
                1000 * load.requested(name).millis()
                    / load.node.allocatable.amount(name).millis().max(1)
            };
            permille(CPU).max(permille(MEMORY))
        };
        let key = self.hasher.hash_one((
            &spec.node_selector,
            &spec.node_affinity.required,
            &spec.tolerations,
        ));
        Arc::clone(self.lists.entry(key).or_insert_with(|| {
            let mut nodes = Vec::from_iter(cluster.nodes().filter(|load| spec.may_use(load.node)));
            nodes.sort_by_cached_key(fullness);
            nodes.iter().map(|load| load.node.name.clone()).collect()
        }))
    }
}
