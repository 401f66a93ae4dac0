//! cAdvisor's machine info, which is what the kubelet itself goes by.

use serde::Deserialize;

use super::{Cpu, NodeMemory, Topology, TopologyError};
use kubefit_model::CollectSorted;

// Go writes an empty list as null, hence the options.
#[derive(Deserialize)]
struct MachineInfo {
    topology: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    node_id: u32,
    memory: Option<u64>,
    hugepages: Option<Vec<HugePages>>,
    cores: Option<Vec<Core>>,
}

#[derive(Deserialize)]
struct HugePages {
    #[serde(rename = "page_size")]
    kibibytes: u64,
    num_pages: u64,
}

#[derive(Deserialize)]
struct Core {
    thread_ids: Option<Vec<u32>>,
    socket_id: Option<i32>,
    uncore_caches: Option<Vec<Cache>>,
}

#[derive(Deserialize)]
struct Cache {
    id: Option<u32>,
}

pub(super) fn parse(text: &str) -> Result<Topology, TopologyError> {
    let nodes = serde_json::from_str::<MachineInfo>(text)?.topology;
    let mut topology = Topology::new(nodes.iter().flat_map(Node::cpus).collect())?;
    if nodes.iter().any(|node| node.memory.is_some_and(|bytes| bytes > 0)) {
        topology.memory = nodes.iter().map(|node| (node.node_id, node.memory())).collect_sorted();
    }
    Ok(topology)
}

impl Node {
    fn cpus(&self) -> impl Iterator<Item = Cpu> {
        let numa_node = self.node_id;
        self.cores.iter().flatten().zip(0..).flat_map(move |(entry, core)| {
            // Old versions have no socket ids, and their nodes are sockets. Some firmware says -1.
            let socket = entry.socket_id.map_or(numa_node, |id| id.try_into().unwrap_or(0));
            let uncore = entry.uncore_caches.iter().flatten().next();
            let cache = uncore.and_then(|cache| cache.id).unwrap_or(socket);
            entry.thread_ids.iter().flatten().map(move |&id| Cpu {
                id,
                core,
                socket,
                numa_node,
                cache,
            })
        })
    }

    fn memory(&self) -> NodeMemory {
        let pools = self.hugepages.iter().flatten();
        NodeMemory {
            total: self.memory.unwrap_or(0),
            huge_pages: pools
                .map(|pool| (pool.kibibytes.saturating_mul(1024), pool.num_pages))
                .collect_sorted(),
        }
    }
}
