//! The nodes that node autoscalers could add, which count as room.

use kubefit_model::{Node, NodeType, PoolSources};
use kubefit_place::Cluster;

/// Without NodePools to say which types are in use, all of the catalog counts.
pub(crate) fn addable_nodes(
    sources: &PoolSources,
    cluster: &Cluster,
    catalog: &[NodeType],
) -> Vec<Node> {
    let nodes = || cluster.nodes().map(|load| load.node);
    let catalog = NodeType::local(catalog, nodes());
    let mut addable = Vec::from_iter(
        catalog.iter().filter(|_| sources.node_pools.is_empty()).map(NodeType::new_node),
    );
    if sources.names_pools() {
        let pools = sources.pools(&Vec::from_iter(nodes()), &catalog);
        for pool in pools.iter().filter(|pool| !pool.is_inferred && !pool.spec.is_idle) {
            addable.extend(pool.largest_nodes(&pool.remaining(nodes())));
        }
    }
    addable
}
