//! Will it fit, and where?

use hashbrown::HashMap;
use kubefit_model::{CPU, Effect, MEMORY, PODS, Text};
use kubefit_place::{Cluster, NodeLoad};

use crate::certainty::settle;
use crate::expand::Existing;
use crate::purchase::{Bought, Order};
use crate::queue::Tried;
use crate::review::{Review, verdict};
use crate::rollout;
use crate::scene::{Batch, Scene};
use crate::world::{instance_type_of, zone_of};
use crate::{
    Change, Error, NodeUse, NoteKind, Plan, PodPlan, Question, WorkloadId, WorkloadPlan, trials,
    unlisted,
};

pub fn plan(question: Question) -> Result<Plan, Error> {
    plan_resized(question, &|_| false)
}

/// A resized CronJob or hook that could not run keeps the verdict from being "fits".
pub(crate) fn plan_resized(
    question: Question,
    is_resized: &dyn Fn(&WorkloadId) -> bool,
) -> Result<Plan, Error> {
    let (outages, asks_rollouts) = (question.asks.outages.clone(), question.asks.rollout);
    let order = Order::of(&question);
    let mut scene = Scene::set(question)?;
    let rollouts = rollout::of_changes(&mut scene, is_resized);
    let (tries, bought) = order.map(|order| order.fill(&mut scene)).unzip();
    let tries =
        tries.unwrap_or_else(|| settle(&mut scene.world, &scene.existing, &mut scene.batch));
    let rollouts = rollout::with_next(&mut scene, &tries, rollouts, asks_rollouts);
    trials::occasional_runs(&mut scene, is_resized);
    let refused = scene.batch.pods.iter().zip(&tries);
    trials::after_termination(&mut scene.world, refused, &mut scene.notes);
    let aftermath = outages.strike(&mut scene, &tries)?;

    let Scene { world, existing, batch, inventory, mut notes, .. } = scene;
    inventory.note_pod_makers(NoteKind::Doubt, &mut notes);
    unlisted::note(&world, batch.pods.iter().zip(&tries), &mut notes);
    let mut review = Review::new(&world, &inventory, &mut notes);
    for group in &batch.groups {
        review.pods(&group.id, &batch, &tries, group.pods.clone());
    }
    batch.evictions.iter().for_each(|eviction| review.eviction(eviction));
    drop(review);
    let notes = notes.finish();
    let mut plan = Plan {
        outage: None,
        failures: None,
        verdict: rollout::verdict(&rollouts, verdict(tries.iter(), &notes)),
        rollouts,
        nodes: node_uses(&world.cluster, &tries, bought.as_ref()),
        purchase: bought.map(|it| it.purchase),
        workloads: workload_plans(&existing, batch, tries),
        notes,
    };
    aftermath.add_to(&mut plan);
    Ok(plan)
}

fn workload_plans(existing: &Existing, batch: Batch, tries: Vec<Tried>) -> Vec<WorkloadPlan> {
    let mut victims: HashMap<usize, Vec<_>> = HashMap::new();
    for eviction in &batch.evictions {
        victims.entry(eviction.preemptor).or_default().push(eviction.told(&batch, &tries));
    }
    let pods = batch.pods.into_iter().zip(tries).enumerate();
    let mut pods = pods.map(|(at, (candidate, tried))| PodPlan {
        name: candidate.pod.name,
        outcome: tried.outcome,
        victims: victims.remove(&at).unwrap_or_default(),
    });
    let given = batch.groups.into_iter().take_while(|group| group.change != Change::Preempted);
    let plans = given.map(|group| WorkloadPlan {
        pods: pods.by_ref().take(group.pods.len()).collect(),
        id: group.id,
        change: group.change,
        kept: group.kept,
        removed: group.removed,
        preempted: 0,
    });
    let mut plans: Vec<_> = plans.collect();
    plans.sort_by(|a, b| a.id.cmp(&b.id));

    // Successors follow the given pods, in the order of the evictions.
    let mut others: HashMap<WorkloadId, WorkloadPlan> = HashMap::new();
    for eviction in batch.evictions {
        let id = &eviction.workload;
        let plan = match plans.binary_search_by(|plan| plan.id.cmp(id)) {
            Ok(at) => &mut plans[at],
            Err(_) => others.entry(id.clone()).or_insert_with(|| untouched(existing, id)),
        };
        plan.kept = plan.kept.saturating_sub(1);
        plan.preempted += 1;
        plan.pods.extend(eviction.successor.and_then(|_| pods.next()));
    }
    plans.extend(others.into_values());
    plans.sort_by(|a, b| a.id.cmp(&b.id));
    plans
}

fn untouched(existing: &Existing, id: &WorkloadId) -> WorkloadPlan {
    WorkloadPlan {
        id: id.clone(),
        change: Change::Preempted,
        kept: existing.running(id).count(),
        removed: 0,
        preempted: 0,
        pods: Vec::new(),
    }
}

fn node_uses(cluster: &Cluster, tries: &[Tried], bought: Option<&Bought>) -> Vec<NodeUse> {
    let mut new_pods: HashMap<&Text, usize> = HashMap::new();
    for node in tries.iter().filter_map(|tried| tried.outcome.as_ref().ok()) {
        *new_pods.entry(node).or_default() += 1;
    }
    let node_use = |load: NodeLoad| {
        let node = load.node;
        let offered = node.allocatable.iter().map(|(name, _)| name.as_str());
        let resources = offered.filter(|name| *name != PODS).chain([CPU, MEMORY]);
        NodeUse {
            name: node.name.clone(),
            zone: zone_of(node).map(|(_, zone)| zone.clone()),
            instance_type: instance_type_of(node).cloned(),
            bought_as: bought.and_then(|it| it.types.get(&node.name)).cloned(),
            cordoned: node.cordoned,
            tainted: node.taints.iter().any(|taint| taint.effect != Effect::PreferNoSchedule),
            pods: load.pods,
            new_pods: new_pods.get(&node.name).copied().unwrap_or(0),
            requested: resources.map(|name| (name, load.requested(name))).collect(),
            allocatable: node.allocatable.clone(),
        }
    };
    let mut uses: Vec<_> = cluster.nodes().map(node_use).collect();
    uses.sort_by(|a, b| a.name.cmp(&b.name));
    uses
}
