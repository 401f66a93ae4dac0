//! What becomes of preempted pods: their controllers make them again, or they are lost.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Pod, PodShape, Rejection, Text, WorkloadKind};

use crate::batch::{Batch, Candidate, Group};
use crate::budgets::spend;
use crate::expand::{Existing, create_ephemeral_claims, pin};
use crate::gaps::only_node;
use crate::queue::Tried;
use crate::world::{World, no_schedule_toleration};
use crate::{Change, Replacement, Victim, WorkloadId};

/// A pod of `-c` that a pod of the batch preempted.
pub(crate) struct Eviction {
    pub victim: Pod,
    pub workload: WorkloadId,
    /// This and `successor` are in [`Batch::pods`].
    pub preemptor: usize,
    pub successor: Option<usize>,
    pub violated_budget: Option<Text>,
}

/// The controllers that answer the preemptions of one run.
pub(crate) struct Controllers<'a> {
    existing: &'a Existing,
    /// The batch's pods by namespace and name; empty until the first preemption.
    positions: HashMap<(Text, Text), usize>,
    /// The next `<n>` for each workload.
    counters: HashMap<WorkloadId, u64>,
}

impl<'a> Controllers<'a> {
    pub fn start(existing: &'a Existing) -> Self {
        Self { existing, positions: HashMap::new(), counters: HashMap::new() }
    }

    /// Where in the batch the pod is, if this run placed it.
    pub fn position(&mut self, batch: &Batch, pod: &Pod) -> Option<usize> {
        if self.positions.is_empty() {
            let names = batch.pods.iter().map(|candidate| full_name(&candidate.pod));
            self.positions = names.zip(0..).collect();
        }
        self.positions.get(&full_name(pod)).copied()
    }

    /// Records the eviction, and returns where in the batch the victim's successor is.
    pub fn evicted(
        &mut self,
        world: &mut World,
        batch: &mut Batch,
        victim: Pod,
        preemptor: usize,
    ) -> Option<usize> {
        let workload = self.existing.owners.root(&victim);
        let violated_budget = spend(&mut world.cluster, &victim);
        let name = self.free_name(world, &workload);
        let successor =
            successor(world, self.existing, &victim, &workload, name).map(|candidate| {
                let at = batch.pods.len();
                self.positions.insert(full_name(&candidate.pod), at);
                batch.pods.push(candidate);
                let group = Group::new(workload.clone(), Change::Preempted, at..at + 1);
                batch.groups.push(group);
                at
            });
        batch.evictions.push(Eviction { victim, workload, preemptor, successor, violated_budget });
        successor
    }

    fn free_name(&mut self, world: &World, id: &WorkloadId) -> Text {
        let next = self.counters.entry(id.clone()).or_default();
        loop {
            let name = smol_str::format_smolstr!("{}-{next}", id.name);
            *next += 1;
            if self.existing.pod(&id.namespace, &name).is_none()
                && world.cluster.pod(&id.namespace, &name).is_none()
                && !self.positions.contains_key(&(id.namespace.clone(), name.clone()))
            {
                return name;
            }
        }
    }
}

/// The pod that a controller makes in the stead of `victim`, named `name` unless its name is fixed.
pub(crate) fn successor(
    world: &mut World,
    existing: &Existing,
    victim: &Pod,
    id: &WorkloadId,
    name: Text,
) -> Option<Candidate> {
    let mut shape = Arc::clone(&victim.shape);
    if id.kind == "Pod" && !shape.mirror {
        return None;
    }
    let kind = shape.owner.as_ref().and_then(|owner| owner.workload_kind());
    let name = match shape.mirror || kind == Some(WorkloadKind::StatefulSet) {
        true => victim.name.clone(),
        false => name,
    };
    // A static pod goes on running, whatever happens to its mirror.
    let node = match shape.mirror {
        true => victim.node.clone(),
        false => existing.workloads.get(id).and_then(|it| it.template.node.clone()),
    };
    if node.is_some() {
        Arc::make_mut(&mut shape).spec.tolerations.push(no_schedule_toleration());
    }
    if shape.resize.is_some() {
        Arc::make_mut(&mut shape).resize = None;
    }
    let rejection = apply_limit_ranges(world, &mut shape).err();
    let mut pod = Pod { name, node, shape, ..Pod::default() };
    if let (Some(WorkloadKind::DaemonSet), Some(node)) = (kind, &victim.node)
        && only_node(&pod).is_none()
    {
        pin(&mut Arc::make_mut(&mut pod.shape).spec, node.clone());
    }
    let hindrance = create_ephemeral_claims(world, &mut pod).err();
    let hindrance = rejection.map(|it| Arc::new(it.into())).or(hindrance);
    let denial = world.quotas.bars_return(victim).filter(|_| !victim.shape.mirror);
    let hindrance = denial.map(|it| Arc::new(it.hindrance())).or(hindrance);
    Some(Candidate { pod, exists: false, hindrance })
}

/// A LimitRange may be younger than the pod. A shape that it leaves alone stays shared.
fn apply_limit_ranges(world: &World, shape: &mut Arc<PodShape>) -> Result<(), Rejection> {
    if shape.mirror || !world.admission.has_limit_ranges(&shape.namespace) {
        return Ok(());
    }
    let mut limited = (**shape).clone();
    world.admission.apply_limit_ranges(&mut limited)?;
    if limited != **shape {
        *shape = Arc::new(limited);
    }
    Ok(())
}

fn full_name(pod: &Pod) -> (Text, Text) {
    (pod.namespace().clone(), pod.name.clone())
}

impl Eviction {
    pub fn told(&self, batch: &Batch, tries: &[Tried]) -> Victim {
        Victim {
            workload: self.workload.clone(),
            name: self.victim.name.clone(),
            violated_budget: self.violated_budget.clone(),
            replacement: self.successor.map(|at| Replacement {
                name: batch.pods[at].pod.name.clone(),
                node: tries[at].outcome.as_ref().ok().cloned(),
            }),
        }
    }
}
