//! Deployments, ReplicaSets, ReplicationControllers and Jobs: a number of like pods.

use std::cmp::Reverse;

use hashbrown::HashMap;
use kubefit_model::{Phase, Pod, Workload, WorkloadKind};

use super::template::{Pattern, same_template};
use super::update::Revision;
use super::{Expander, daemon};
use crate::{NoteKind, WorkloadId};

impl Expander<'_> {
    /// How many pods the workload runs at once.
    pub fn wanted(&self, workload: &Workload) -> usize {
        let id = WorkloadId::of(workload);
        let old = self.existing.workloads.get(&id);
        let replicas = workload.replicas.or_else(|| old?.replicas).map(|count| count as usize);
        let job = workload.job.clone().unwrap_or_default();
        let completions = job.completions.map(|count| count as usize);
        let at_once = replicas.unwrap_or(1).min(completions.unwrap_or(usize::MAX));
        match workload.kind {
            WorkloadKind::DaemonSet => {
                daemon::nodes_served(workload, self.world.cluster.nodes().map(|it| it.node))
            }
            WorkloadKind::CronJob => at_once,
            WorkloadKind::Job if workload.hook.is_some() => at_once,
            WorkloadKind::Job if job.suspended || job.finished => 0,
            WorkloadKind::Job => {
                let same = old.map(|old| same_template(old, workload));
                if same == Some(true)
                    && old.and_then(|old| old.job.as_ref()).is_some_and(|it| it.finished)
                {
                    return 0;
                }
                let pattern =
                    Pattern::new(&workload.template, &workload.template.spec, Some(workload));
                let succeeded =
                    self.existing.members(&id).filter(|pod| pod.phase == Phase::Succeeded);
                match succeeded
                    .filter(|pod| same.unwrap_or_else(|| pattern.made(&pod.shape)))
                    .count()
                {
                    0 => at_once,
                    done => at_once.min(completions.map_or_else(
                        || self.existing.count_live(&id),
                        |all| all.saturating_sub(done),
                    )),
                }
            }
            _ => self.existing.replicas(workload),
        }
    }

    pub(super) fn replicas(&mut self, workload: &Workload, revision: Revision, replaced: bool) {
        let Revision { mut current, mould, .. } = revision;
        let wanted = self.wanted(workload);
        if workload.kind == WorkloadKind::Job
            && workload.job.as_ref().is_some_and(|it| it.suspended)
        {
            self.notes.about(
                NoteKind::Assumed,
                "Suspended Jobs make no pods",
                WorkloadId::of(workload).in_full(),
            );
        }
        // In the middle of a rollout there are more pods than replicas; applying again removes none.
        let old = self.existing.workloads.get(&WorkloadId::of(workload));
        let shrinks = old.and_then(|old| old.replicas).is_none_or(|had| wanted < had as usize);
        if current.len() > wanted && shrinks {
            sort_by_worth(&mut current);
            current.drain(wanted..).for_each(|pod| self.remove(pod));
            current.sort_by_key(|pod| &pod.name);
        }
        current.iter().for_each(|pod| self.keep(pod));
        for name in self.names(workload, wanted.saturating_sub(current.len())) {
            self.create(name, mould.clone());
        }
        if replaced && workload.kind == WorkloadKind::Job {
            let cause =
                "A Job's template cannot be changed, so these are deleted and created again";
            self.notes.about(NoteKind::Assumed, cause, WorkloadId::of(workload).in_full());
        }
    }
}

/// A controller scales down by removing pods without a node, then those not running, then those
/// that share a node, then the youngest.
fn sort_by_worth(pods: &mut Vec<&Pod>) {
    pods.sort_by_key(|pod| (pod.node.is_none(), pod.phase != Phase::Running, pod.created));
    let mut on_node = HashMap::new();
    let mut ranked: Vec<_> = pods
        .drain(..)
        .map(|pod| {
            let elders = on_node.entry(&pod.node).and_modify(|count| *count += 1).or_insert(0);
            ((pod.node.is_none(), Reverse(pod.phase == Phase::Running), *elders), pod)
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    pods.extend(ranked.into_iter().map(|(_, pod)| pod));
}
