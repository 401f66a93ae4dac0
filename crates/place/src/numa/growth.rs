//! Whether `node pin` has the CPUs for a running pod to grow. Without them it would lose its own.

use kubefit_model::{CPU, Pod, PodSpec};

use super::NumaAccount;

impl NumaAccount {
    /// How many it lacks for `spec`. `others` are the node's other pods, with what they are promised.
    pub fn cpus_lacking<'a>(
        &self,
        pod: &Pod,
        spec: &PodSpec,
        others: impl Iterator<Item = (&'a Pod, &'a PodSpec)>,
    ) -> u64 {
        let machine = &self.machine;
        if !self.report.is_pinned_by_plugin || machine.resources.first().is_none_or(|it| it != CPU)
        {
            return 0;
        }
        let wanted = |spec: &PodSpec| machine.needs(spec).map_or(0, |needs| needs.lasting(0));
        let unreported =
            |pod: &Pod, spec: &PodSpec| wanted(spec).saturating_sub(self.listed(&pod.uid, 0).sum());
        let (free, held) = (&machine.counts[0].free, self.listed(&pod.uid, 0));
        let near = free.iter().zip(held).filter(|(_, held)| *held > 0).map(|(free, _)| *free).min();
        // One that is in the shared pool has nothing to lose.
        let Some(near) = near.filter(|_| wanted(spec) > wanted(pod.spec())) else { return 0 };
        let promised = others.map(|(pod, spec)| unreported(pod, spec)).fold(0, u64::saturating_add);
        unreported(pod, spec).saturating_sub(near.saturating_sub(promised))
    }
}
