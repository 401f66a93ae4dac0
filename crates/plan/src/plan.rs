//! Will it fit, and where?

use hashbrown::HashMap;
use kubefit_model::{CPU, Effect, MEMORY, PODS, Text};
use kubefit_place::{Cluster, NodeLoad};

use crate::batch::Batch;
use crate::capacity::{autoscalers_minimum, headroom};
use crate::expand::Existing;
use crate::luck::{Lottery, Luck};
use crate::purchase::{Bought, Order};
use crate::queue::Tried;
use crate::review::{Review, verdict};
use crate::rollout;
use crate::scene::Scene;
use crate::world::{instance_type_of, zone_of};
use crate::{
    Change, Error, NodeUse, NoteKind, Plan, PodPlan, Question, WorkloadId, WorkloadPlan, asides,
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
    let (asks, order) = (question.asks.clone(), Order::of(&question));
    let lottery = Lottery::new(question.seed, asks.trials);
    let mut scene = Scene::set(question)?;
    let Scene { world, batch, replicated, .. } = &mut scene;
    world.quotas.readmit(batch, is_resized);
    let is_as_given = !replicated.is_scaled && !batch.groups.iter().any(|it| is_resized(&it.id));
    let delivery = order.map(|order| order.buy(&mut scene));
    let rollouts = rollout::of_changes(&mut scene, is_resized, asks.counts_room());
    let (tries, bought, luck, outage_luck) = match delivery {
        Some(delivery) => {
            let (tries, bought) = delivery.settle(&mut scene);
            (tries, Some(bought), None, Luck::default())
        }
        None => {
            let outage_luck = asks.outages.luck(&mut scene, lottery);
            let (tries, luck) = lottery.settle(&mut scene);
            (tries, None, Some(luck), outage_luck)
        }
    };
    asides::occasional_runs(&mut scene, is_resized);
    let refused = scene.batch.pods.iter().zip(&tries);
    asides::after_termination(&mut scene.world, refused, &mut scene.notes);
    review(&mut scene, &tries);
    autoscalers_minimum(&mut scene);

    let mut aftermath = asks.outages.strike(&mut scene, &tries, &asks.node_types, lottery)?;
    if outage_luck.at_risk.is_some() {
        aftermath.doubt();
    }
    let rollouts = rollout::with_next(&mut scene, &tries, rollouts, asks.rollout);
    let headroom = headroom(&mut scene, &tries, &asks.headroom, asks.namespace.as_deref())?;
    if bought.is_some() && (asks.outages.takes_nodes_down() || !rollouts.is_empty()) {
        let cause = "Nodes are bought for the pods at rest, and none to spare for a drain, a \
                     failure or a rollout's surge; add room with --scale";
        scene.notes.add(NoteKind::Finding, cause);
    }

    let Scene { world, existing, batch, notes, .. } = scene;
    let notes = notes.finish();
    let mut plan = Plan {
        is_as_given,
        outage: None,
        failures: None,
        shrink: None,
        headroom,
        luck,
        verdict: rollout::verdict(&rollouts, verdict(tries.iter(), &notes)),
        rollouts,
        nodes: node_uses(&world.cluster, bought.as_ref()),
        purchase: bought.map(|it| it.purchase),
        workloads: workload_plans(&existing, batch, tries),
        notes,
    };
    aftermath.add_to(&mut plan, &existing);
    count_new_pods(&mut plan);
    Ok(plan)
}

fn review(scene: &mut Scene, tries: &[Tried]) {
    let Scene { world, batch, inventory, notes, .. } = scene;
    inventory.note_pod_makers(NoteKind::Doubt, notes);
    unlisted::note(world, batch.pods.iter().zip(tries), notes);
    let mut review = Review::new(world, inventory, notes);
    for group in &batch.groups {
        review.pods(&group.id, batch, tries, group.pods.clone());
    }
    batch.evictions.iter().for_each(|eviction| review.eviction(eviction));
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
            Err(_) => others
                .entry(id.clone())
                .or_insert_with(|| untouched(existing, id, Change::Preempted)),
        };
        plan.kept = plan.kept.saturating_sub(1);
        plan.preempted += 1;
        plan.pods.extend(eviction.successor.and_then(|_| pods.next()));
    }
    plans.extend(others.into_values());
    plans.sort_by(|a, b| a.id.cmp(&b.id));
    plans
}

/// A workload that is only in `-c`, before it loses any pod.
pub(crate) fn untouched(existing: &Existing, id: &WorkloadId, change: Change) -> WorkloadPlan {
    WorkloadPlan {
        id: id.clone(),
        change,
        kept: existing.running(id).count(),
        removed: 0,
        preempted: 0,
        pods: Vec::new(),
    }
}

fn count_new_pods(plan: &mut Plan) {
    let mut nodes = std::mem::take(&mut plan.nodes);
    let mut arrivals: HashMap<&Text, usize> = HashMap::new();
    for node in plan.pods().filter_map(|(_, pod)| pod.outcome.as_ref().ok()) {
        *arrivals.entry(node).or_default() += 1;
    }
    for node in &mut nodes {
        node.new_pods = arrivals.get(&node.name).map_or(0, |&pods| pods.min(node.pods));
    }
    drop(arrivals);
    plan.nodes = nodes;
}

fn node_uses(cluster: &Cluster, bought: Option<&Bought>) -> Vec<NodeUse> {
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
            new_pods: 0,
            requested: resources.map(|name| (name, load.requested(name))).collect(),
            allocatable: node.allocatable.clone(),
        }
    };
    let mut uses: Vec<_> = cluster.nodes().map(node_use).collect();
    uses.sort_by(|a, b| a.name.cmp(&b.name));
    uses
}
