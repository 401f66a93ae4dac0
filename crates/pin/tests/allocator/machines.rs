//! Made-up machines, and short ways to ask things of them.

use kubefit_pin::*;

pub fn set(list: &str) -> CpuSet {
    list.parse().unwrap()
}

/// Cores are numbered through the machine, and the sibling of CPU `n` is `n` plus their number.
pub fn machine(sockets: u32, numa_nodes: u32, caches: u32, cores: u32) -> Topology {
    let cpus = (0..cores * 2).map(|id| {
        let core = id % cores;
        let among = |groups| core * groups / cores;
        Cpu { id, core, socket: among(sockets), numa_node: among(numa_nodes), cache: among(caches) }
    });
    Topology::new(cpus.collect()).unwrap()
}

pub fn manager(policy: TopologyPolicy, scope: TopologyScope) -> TopologyManager {
    TopologyManager { policy, scope }
}

pub fn options(names: &[&str]) -> PolicyOptions {
    PolicyOptions::parse(names.iter().map(|name| (*name, "true"))).unwrap()
}

pub fn app(cpus: usize) -> ContainerRequest {
    ContainerRequest { role: ContainerRole::App, cpus }
}

pub fn init(cpus: usize) -> ContainerRequest {
    ContainerRequest { role: ContainerRole::Init, cpus }
}

pub fn sidecar(cpus: usize) -> ContainerRequest {
    ContainerRequest { role: ContainerRole::Sidecar, cpus }
}
