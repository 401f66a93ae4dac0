//! The pods and workloads of `-c`, found by name and by owner.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{Pod, Text, Workload};

use crate::WorkloadId;
use crate::owners::Owners;
use crate::preemption::{could_run, nominated_node};
use crate::world::World;

pub(crate) struct Existing {
    /// By namespace and name, finished ones included.
    pub pods: Vec<Pod>,
    pub workloads: BTreeMap<WorkloadId, Workload>,
    pub owners: Owners,
    members: HashMap<WorkloadId, Vec<usize>>,
    unexplained: HashSet<(Text, Text)>,
    /// Pods written by hand have no status, and count as ready.
    knows_readiness: bool,
}

pub(crate) fn is_live(pod: &Pod) -> bool {
    !pod.is_finished() && !pod.terminating
}

impl Existing {
    pub fn new(
        mut pods: Vec<Pod>,
        workloads: BTreeMap<WorkloadId, Workload>,
        owners: Owners,
    ) -> Self {
        pods.sort_by(|a, b| (a.namespace(), &a.name).cmp(&(b.namespace(), &b.name)));
        let mut members: HashMap<_, Vec<_>> = HashMap::new();
        for (at, pod) in pods.iter().enumerate() {
            owners.chain(&pod.shape).for_each(|id| members.entry(id).or_default().push(at));
        }
        let knows_readiness = pods.iter().any(|pod| pod.ready && is_live(pod));
        Self { pods, workloads, owners, members, knows_readiness, unexplained: HashSet::new() }
    }

    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        let order =
            |pod: &Pod| (pod.namespace().as_str(), pod.name.as_str()).cmp(&(namespace, name));
        self.pods.binary_search_by(order).ok().map(|at| &self.pods[at])
    }

    /// Whether it is a pod of `-c`, on the node that it has there.
    pub fn is_untouched(&self, pod: &Pod) -> bool {
        let known = self.pod(pod.namespace(), &pod.name);
        known.is_some_and(|it| (&it.node, &it.uid) == (&pod.node, &pod.uid))
    }

    pub fn is_unready(&self, pod: &Pod) -> bool {
        self.knows_readiness && !pod.ready && self.is_untouched(pod)
    }

    pub fn members(&self, id: &WorkloadId) -> impl Iterator<Item = &Pod> + use<'_> {
        self.members.get(id).into_iter().flatten().map(|&at| &self.pods[at])
    }

    pub fn running(&self, id: &WorkloadId) -> impl Iterator<Item = &Pod> + use<'_> {
        self.members(id).filter(|pod| pod.node.is_some() && is_live(pod))
    }

    pub fn count_live(&self, id: &WorkloadId) -> usize {
        self.members(id).filter(|pod| is_live(pod)).count()
    }

    /// Of a workload that can be scaled, once it is applied.
    pub fn replicas(&self, workload: &Workload) -> usize {
        let id = WorkloadId::of(workload);
        let stated = workload.replicas.or_else(|| self.workloads.get(&id)?.replicas);
        stated.map_or_else(|| self.count_live(&id).max(1), |count| count as usize)
    }

    pub fn controllers(&self) -> impl Iterator<Item = &WorkloadId> {
        self.members.keys().chain(self.workloads.keys())
    }

    /// Finds the pods that a scheduler refused though they fit `-c`: the input lacks the cause.
    /// It is asked before `-f` is applied, which may be the cure.
    pub fn find_unexplained(&mut self, world: &mut World) {
        for pod in self.pods.iter().filter(|pod| pod.node.is_none() && is_live(pod)) {
            // A nomination means that the refusal has been acted on.
            if recorded_refusal(pod).is_none() || nominated_node(pod).is_some() {
                continue;
            }
            let could_not_preempt =
                pod.attempt.as_ref().is_some_and(|it| it.message.contains("preemption: 0/"));
            let fits = match could_not_preempt {
                true => could_run(world, pod),
                false => world.cluster.choose(pod, &world.rules(pod)).is_ok(),
            };
            if fits {
                self.unexplained.insert((pod.namespace().clone(), pod.name.clone()));
            }
        }
    }

    pub fn is_unexplained(&self, pod: &Pod) -> bool {
        self.unexplained.contains(&(pod.namespace().clone(), pod.name.clone()))
    }
}

pub(crate) fn recorded_refusal(pod: &Pod) -> Option<&str> {
    let attempt = pod.attempt.as_ref().filter(|attempt| attempt.reason == "Unschedulable")?;
    // What follows the first sentence is about preemption and devices.
    Some(attempt.message.split_inclusive(". ").next().unwrap_or_default().trim_end())
}
