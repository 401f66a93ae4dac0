//! More or fewer CPUs for a container that keeps running, which the kubelet's policy cannot give.

use super::{Rejection, StaticPolicy};
use crate::CpuSet;

impl StaticPolicy {
    /// `held`, and more from the `shared` pool up to `count`.
    pub fn grow(&self, held: &CpuSet, shared: &CpuSet, count: usize) -> Result<CpuSet, Rejection> {
        let free = self.candidates(shared, &CpuSet::new());
        let may_span = !self.manager.policy.can_refuse();
        self.extend(held, &free, count, may_span)
    }

    /// `count` of those `held`, with as many as possible of the `first` among them.
    pub fn shrink(&self, held: &CpuSet, first: &CpuSet, count: usize) -> Result<CpuSet, Rejection> {
        let first = first.intersection(held);
        let kept = self.pick(&first, count).unwrap_or(first);
        self.extend(&kept, held, count, true)
    }

    /// The nearest come first: on the same cores, then on the same NUMA nodes.
    fn extend(
        &self,
        held: &CpuSet,
        free: &CpuSet,
        count: usize,
        may_span: bool,
    ) -> Result<CpuSet, Rejection> {
        let topology = &self.topology;
        let nodes = topology.numa_nodes().iter().filter(|node| !node.cpus.is_disjoint(held));
        let nodes: CpuSet = nodes.flat_map(|node| node.cpus.iter()).collect();
        let mut cpus = held.clone();
        for near in
            [&topology.whole_cores(held), &nodes].into_iter().chain(may_span.then_some(free))
        {
            let near = near.intersection(free).difference(&cpus);
            let more = self.pick(&near, near.len().min(count.saturating_sub(cpus.len())));
            cpus.extend(more.iter().flat_map(CpuSet::iter));
        }
        if cpus.len() != count {
            return Err(Rejection::NotEnoughCpus { needed: count, free: cpus.len() });
        }
        if self.options.full_pcpus_only && topology.whole_cores(&cpus) != cpus {
            return Err(Rejection::PartOfACore {
                needed: count,
                threads_per_core: topology.threads_per_core(),
            });
        }
        Ok(cpus)
    }
}
