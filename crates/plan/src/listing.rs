//! Reads the pods and the nodes of a run into an answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{CPU, Effect, MEMORY, PODS, StableSort, Text};
use kubefit_place::NodeLoad;
use kubefit_simulate::controllers::only_node;
use kubefit_simulate::load::Maker;
use kubefit_simulate::{Cause, ControlPlane, End, Failing, PodId, WorkloadId};

use crate::answer::{
    NodeUse, Obstacle, PodPlan, Replacement, Victim, WorkloadChange, WorkloadPlan,
};

/// The pods of the run under the innermost mark.
pub(crate) struct Listing<'a> {
    cp: &'a ControlPlane,
    failing: &'a [Failing],
    is_refused: bool,
    pub touched: Vec<PodId>,
    /// By preemptor.
    victims: HashMap<PodId, Vec<PodId>>,
    last: Option<Arc<Obstacle>>,
}

impl<'a> Listing<'a> {
    pub fn new(cp: &'a ControlPlane, failing: &'a [Failing], is_refused: bool) -> Self {
        let (touched, mut victims) = (cp.touched(), HashMap::<_, Vec<_>>::new());
        // A pod that the same run placed only queues again, and is no victim.
        for &id in touched.iter().filter(|&&it| {
            !cp.is_new(it) && !cp.pod(it).successor.is_some_and(|next| is_retry(cp, it, next))
        }) {
            if let Some(End::Preempted(by, _)) = cp.pod(id).end {
                victims.entry(cp.latest(by)).or_default().push(id);
            }
        }
        victims.values_mut().for_each(|all| {
            all.stable_sort_by_key(|&it| std::cmp::Reverse(cp.pod(it).pod.priority()))
        });
        Self { cp, failing, is_refused, touched, victims, last: None }
    }

    pub fn failure(&self, id: PodId) -> Option<&'a Arc<Cause>> {
        self.failing
            .binary_search_by_key(&id, |failing| failing.id)
            .ok()
            .map(|at| &self.failing[at].cause)
    }

    pub fn victims_of(&self, id: PodId) -> &[PodId] {
        self.victims.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Replicas that fail alike share one obstacle.
    pub fn outcome(&mut self, id: PodId) -> Result<Text, Arc<Obstacle>> {
        let (record, failure) = (self.cp.pod(id), self.failure(id));
        let Some(cause) = failure.or(record.cause.as_ref()) else {
            return Ok(only_node(&record.pod).cloned().unwrap_or_default());
        };
        let sure = self.is_refused && failure.is_some();
        let is_known = self
            .failing
            .binary_search_by_key(&id, |it| it.id)
            .is_ok_and(|at| self.failing[at].is_known);
        self.last.take_if(|obstacle| {
            (obstacle.sure, obstacle.is_known) != (sure, is_known)
                || !Arc::ptr_eq(&obstacle.cause, cause)
        });
        Err(Arc::clone(self.last.get_or_insert_with(|| {
            Arc::new(Obstacle { cause: Arc::clone(cause), sure, is_known, objections: None })
        })))
    }

    pub fn victim(&mut self, id: PodId) -> Victim {
        let (cp, record) = (self.cp, self.cp.pod(id));
        let successor = record.successor.map(|_| cp.latest(id));
        Victim {
            workload: cp.workload_of(id),
            name: cp.name_of(id).clone(),
            violated_budget: if let Some(End::Preempted(_, budget)) = &record.end {
                budget.as_deref().cloned()
            } else {
                None
            },
            replacement: successor.map(|id| Replacement {
                name: cp.pod(id).pod.name.clone(),
                node: self.outcome(id).ok(),
            }),
        }
    }

    pub fn pod(&mut self, id: PodId) -> PodPlan {
        let victims = self.victims_of(id).to_vec().into_iter().map(|id| self.victim(id)).collect();
        PodPlan { name: self.cp.name_of(id).clone(), outcome: self.outcome(id), victims }
    }

    /// Whether it had to be placed, and is still wanted.
    pub fn is_listed(&self, id: PodId) -> bool {
        let record = self.cp.pod(id);
        match record.state.is_live() {
            true => !record.was_running(),
            false => record.end == Some(End::Evicted) && self.failure(id).is_some(),
        }
    }

    /// Those of `makers`, and all whose pods have changed; by namespace and name.
    pub fn workloads(&mut self, makers: &[Maker]) -> Vec<WorkloadPlan> {
        let cp = self.cp;
        let mut plans: BTreeMap<WorkloadId, WorkloadPlan> = BTreeMap::new();
        let applied = makers.iter().map(|maker| {
            cp.find_controller(&maker.id()).map_or(maker.id(), |id| cp.controller(id).root.clone())
        });
        plans.extend(applied.map(|id| (id.clone(), unchanged(id, WorkloadChange::Unchanged))));
        let mut pods = self.touched.clone();
        let is_late = |id: PodId| {
            cp.pod(id)
                .predecessor
                .is_some_and(|id| matches!(cp.pod(id).end, Some(End::Preempted(..))))
        };
        pods.stable_sort_by_key(|&it| (cp.pod(it).controller, is_late(it), cp.pod(it).ordinal));
        for pods in pods.chunk_by(|a, b| {
            cp.pod(*a).controller.is_some() && cp.pod(*a).controller == cp.pod(*b).controller
        }) {
            let id = cp.workload_of(pods[0]);
            let plan = plans
                .entry(id)
                .or_insert_with_key(|id| unchanged(id.clone(), WorkloadChange::Pending));
            for &id in pods {
                match cp.pod(id).end.as_ref().filter(|_| cp.pod(id).was_running()) {
                    Some(End::Preempted(..)) => plan.preempted += 1,
                    Some(End::Deleted) => plan.removed += 1,
                    _ => {}
                }
                if self.is_listed(id) {
                    plan.pods.push(self.pod(id));
                }
            }
            plan.change = change(cp, plan, pods);
        }
        let mut plans = Vec::from_iter(plans.into_values());
        plans.retain(|plan| plan.change != WorkloadChange::Pending || !plan.pods.is_empty());
        count_kept(cp, &mut plans);
        plans
    }
}

fn is_retry(cp: &ControlPlane, old: PodId, new: PodId) -> bool {
    !cp.pod(old).was_running()
        && cp.pod(old).is_stored
        && cp.pod(old).pod.name == cp.pod(new).pod.name
}

pub(crate) fn unchanged(id: WorkloadId, change: WorkloadChange) -> WorkloadPlan {
    WorkloadPlan { id, change, kept: 0, removed: 0, preempted: 0, pods: Vec::new() }
}

/// `pods` are those of one controller that the run touched, or one bare pod.
fn change(cp: &ControlPlane, plan: &WorkloadPlan, pods: &[PodId]) -> WorkloadChange {
    use kubefit_simulate::ApplyResult::{Created, Kept, Replaced};
    let first = cp.pod(pods[0]);
    let is_added = |&it: &PodId| cp.is_new(it) && cp.pod(it).predecessor.is_none();
    let has =
        |end: fn(&End) -> bool| pods.iter().any(|&it| cp.pod(it).end.as_ref().is_some_and(end));
    match first.controller.and_then(|id| cp.controller(id).goal.as_ref()).map(|goal| goal.change) {
        Some(Created) => WorkloadChange::Created,
        Some(Replaced) => WorkloadChange::Replaced,
        Some(Kept) if plan.removed > 0 || pods.iter().any(is_added) => WorkloadChange::Scaled,
        None if has(|it| *it == End::Deleted) => WorkloadChange::Replaced,
        None if pods.iter().any(is_added) => WorkloadChange::Created,
        _ if plan.change != WorkloadChange::Pending => plan.change,
        _ if has(|it| *it == End::Evicted) => WorkloadChange::Moved,
        _ if plan.preempted > 0
            && !pods.iter().any(|&it| cp.pod(it).is_stored && cp.pod(it).turn > 0) =>
        {
            WorkloadChange::Preempted
        }
        _ => WorkloadChange::Pending,
    }
}

/// `plans` are in order. One that the run did not touch is new if nothing was stored of it.
pub(crate) fn count_kept(cp: &ControlPlane, plans: &mut [WorkloadPlan]) {
    let stays = |id: &PodId| {
        cp.pod(*id).was_running() && cp.pod(*id).is_bound() && cp.pod(*id).end.is_none()
    };
    for plan in plans.iter_mut() {
        let bare = cp
            .named(&plan.id.namespace, &plan.id.name)
            .filter(|&it| plan.id.kind == "Pod" && cp.pod(it).controller.is_none());
        plan.kept = bare.filter(stays).count();
    }
    for (id, controller) in cp.controllers() {
        let Ok(at) = plans.binary_search_by(|it| it.id.cmp(&controller.root)) else { continue };
        plans[at].kept += cp.members(id).all_live().filter(stays).count();
        match controller
            .goal
            .as_ref()
            .map(|it| it.change)
            .filter(|_| plans[at].change == WorkloadChange::Unchanged)
        {
            Some(kubefit_simulate::ApplyResult::Created) => {
                plans[at].change = WorkloadChange::Created
            }
            Some(kubefit_simulate::ApplyResult::Replaced) => {
                plans[at].change = WorkloadChange::Replaced
            }
            _ => {}
        }
    }
}

/// `types` are those of the nodes that were bought.
pub(crate) fn nodes(
    cp: &ControlPlane,
    workloads: &[WorkloadPlan],
    types: &HashMap<Text, Text>,
) -> Vec<NodeUse> {
    let mut arrivals: HashMap<&Text, usize> = HashMap::new();
    for node in
        workloads.iter().flat_map(|plan| &plan.pods).filter_map(|pod| pod.outcome.as_ref().ok())
    {
        *arrivals.entry(node).or_default() += 1;
    }
    let node_use = |load: NodeLoad| {
        let node = load.node;
        let offered = node.allocatable.iter().map(|(name, _)| name.as_str());
        let resources = offered.filter(|name| *name != PODS).chain([CPU, MEMORY]);
        NodeUse {
            name: node.name.clone(),
            zone: node.zone().map(|(_, zone)| zone.clone()),
            pool: node.pool().cloned(),
            instance_type: node.instance_type().cloned(),
            bought_as: types.get(&node.name).cloned(),
            cordoned: node.cordoned,
            tainted: node.taints.iter().any(|taint| taint.effect != Effect::PreferNoSchedule),
            pods: load.pods,
            new_pods: arrivals.get(&node.name).map_or(0, |&pods| pods.min(load.pods)),
            requested: resources.map(|name| (name, load.requested(name))).collect(),
            allocatable: node.allocatable.clone(),
        }
    };
    let mut uses: Vec<_> = cp.cluster.nodes().map(node_use).collect();
    uses.stable_sort_by(|a, b| a.name.cmp(&b.name));
    uses
}
