//! Would a rolling update finish? The changes of `-f` are stepped together before the plan places
//! anything, and each workload's next update alone on the finished plan. All of it is undone.

mod answer;
mod controller;
mod departures;
mod pace;
mod stage;
mod study;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;
use kubefit_model::{Pod, Text, Workload, WorkloadKind};

pub use answer::{RolloutOutcome, RolloutPlan};
use controller::Roll;
use pace::Pace;
use study::Study;

use crate::NoteKind::{Assumed, Doubt, Finding, NotChecked};
use crate::batch::{Candidate, Group};
use crate::expand::{Existing, Expander, is_live};
use crate::notes::Notes;
use crate::queue::Tried;
use crate::quotas::Quotas;
use crate::scene::Scene;
use crate::world::World;
use crate::{Change, Verdict, WorkloadId};

/// Pods stepped in all orders together, beyond which only the two extreme orders are tried.
const STEPS: usize = 40_000;
const MOST_ORDERS: usize = 16;
/// Pods stepped for notes that nobody asked for, beyond which only a rollout's first pod is tried.
const UNASKED_STEPS: usize = 2_000;

fn orders_for(pods: usize) -> usize {
    (STEPS / pods.max(1)).clamp(2, MOST_ORDERS)
}

fn has_strategy(id: &WorkloadId) -> bool {
    matches!(id.kind.as_str(), "Deployment" | "StatefulSet")
}

/// The rollouts that `-f` sets off. The batch must not have been placed yet. `counts_room` says
/// that a later question depends on where every pod is.
pub(crate) fn of_changes(
    scene: &mut Scene,
    is_resized: &dyn Fn(&WorkloadId) -> bool,
    counts_room: bool,
) -> Vec<RolloutPlan> {
    let Scene { world, existing, batch, notes, .. } = scene;
    let (mut rolls, mut resting) = (Vec::new(), Vec::new());
    for group in &batch.groups {
        let new = &batch.pods[group.pods.clone()];
        match &group.workload {
            Some(workload) if group.change == Change::Replaced => {
                let old = outgoing(world, existing, group, new);
                if !old.is_empty() && group.kept + new.len() > 0 {
                    let replicas = group.kept + new.len();
                    rolls.push(Roll { workload, replicas, old, kept: group.kept, new });
                    continue;
                }
            }
            None if (group.change == Change::Replaced && group.removed > 0)
                || (has_strategy(&group.id) && is_resized(&group.id)) =>
            {
                let cause = "Only the end of a rollout is planned; on the way, old and new pods may need more room";
                notes.about(NotChecked, cause, group.id.in_full());
            }
            _ => {}
        }
        resting.push(new);
    }
    if rolls.is_empty() {
        return Vec::new();
    }
    let mut others = resting.concat();
    others.sort_by_key(|it| (it.pod.node.is_none(), Reverse(it.pod.priority()), !it.exists));

    let mark = world.cluster.mark();
    let is_held = |roll: &Roll| Pace::of(roll.workload, roll.replicas).hold().is_some();
    for pod in rolls.iter().flat_map(|roll| &roll.old).filter(|pod| pod.node.is_some()) {
        world.cluster.put(pod.clone());
    }
    let orders = orders_for(batch.pods.len());
    let quotas = quotas_before(world, &rolls);
    let held: Vec<_> = rolls.iter().filter(|roll| is_held(roll)).collect();
    let crowded: HashSet<_> = held.iter().map(|roll| &roll.workload.namespace).collect();
    let charged = others.iter().filter(|it| it.is_to_be_made()).map(|it| &it.pod);
    for pod in charged.filter(|pod| crowded.contains(pod.namespace())) {
        if quotas.bars_return(pod).is_some() {
            let cause = "While a rollout is held and its old pods stay, a quota may refuse pods of";
            notes.about(Doubt, cause, existing.owners.root(pod).in_full());
        }
    }
    for roll in held.iter().filter(|roll| counts_room && !is_covered(roll)) {
        let cause = "The answer takes every pod of these as replaced, but their rollouts are held";
        notes.about(Doubt, cause, WorkloadId::of(roll.workload).in_full());
    }
    let mut study = Study { world, existing, quotas, rolls: &rolls, others: &others, orders };
    let plans = study.conclude(true);
    if !held.is_empty() {
        for Candidate { pod, .. } in study.left_waiting() {
            let cause = "While a rollout is held and its old pods stay, pods of these get no node";
            notes.about(Doubt, cause, existing.owners.root(&pod).in_full());
        }
    }
    world.cluster.rollback(mark);
    plans
}

/// Whether each old pod's successor takes its place, and no less room.
fn is_covered(roll: &Roll) -> bool {
    let daemon = roll.new.first().filter(|_| roll.workload.kind == WorkloadKind::DaemonSet);
    let Some(room) = daemon.map(|it| it.pod.shape.requests()) else { return false };
    roll.old.iter().all(|old| old.shape.requests().beyond(&room).is_empty())
}

/// The world's quotas stand as the rollouts leave them.
fn quotas_before(world: &World, rolls: &[Roll]) -> Quotas {
    let mut quotas = world.quotas.within(rolls.iter().map(|roll| &roll.workload.namespace));
    for roll in rolls {
        let charged = roll.new.iter().filter(|it| it.is_to_be_made());
        charged.for_each(|it| quotas.release(&it.pod));
        roll.old.iter().for_each(|pod| quotas.charge(pod));
    }
    quotas
}

/// The live pods that expanding the group did away with.
fn outgoing(world: &World, existing: &Existing, group: &Group, new: &[Candidate]) -> Vec<Pod> {
    let waiting: HashSet<&Text> =
        new.iter().filter(|it| it.exists).map(|it| &it.pod.name).collect();
    let is_gone = |pod: &&Pod| {
        world.cluster.pod(pod.namespace(), &pod.name).is_none() && !waiting.contains(&pod.name)
    };
    existing.members(&group.id).filter(|pod| is_live(pod)).filter(is_gone).cloned().collect()
}

/// Adds the next rollouts if they are `asked` for, and otherwise notes those of `-f` that would
/// stall. Returns all, the worst first.
pub(crate) fn with_next(
    scene: &mut Scene,
    tries: &[Tried],
    mut plans: Vec<RolloutPlan>,
    asked: bool,
) -> Vec<RolloutPlan> {
    let Scene { world, existing, batch, notes, .. } = scene;
    // Beside pods that do not fit at all, every rollout would stall.
    let is_full =
        tries.iter().any(|tried| tried.outcome.as_ref().is_err_and(|it| it.refusal.is_some()));
    let mut subjects: BTreeMap<&WorkloadId, (&Workload, Vec<&Group>)> = BTreeMap::new();
    if asked {
        let rolling = existing.workloads.iter().filter(|(id, _)| has_strategy(id));
        subjects.extend(rolling.map(|(id, workload)| (id, (workload, Vec::new()))));
    }
    for group in batch.groups.iter().filter(|_| asked || !is_full) {
        if let Some(workload) = group.workload.as_ref().filter(|_| has_strategy(&group.id)) {
            subjects.insert(&group.id, (workload, Vec::new()));
        }
        subjects.entry(&group.id).and_modify(|(_, groups)| groups.push(group));
    }
    for id in existing.controllers().filter(|id| asked && !subjects.contains_key(id)) {
        if has_strategy(id) {
            let cause = "The rollout of a workload whose own object is not in the input is unknown";
            notes.about(Doubt, cause, id.in_full());
        } else if id.kind == "DaemonSet" {
            notes.add(NotChecked, "The rollouts of DaemonSets");
        }
    }
    for plan in plans.iter().filter(|plan| plan.outcome != RolloutOutcome::Finishes) {
        subjects.remove(&plan.id);
    }

    let orders = orders_for(existing.pods.len() * usize::from(asked) + batch.pods.len());
    let mut unasked_steps = UNASKED_STEPS;
    for (id, (workload, groups)) in subjects {
        let replicas = Expander::new(world, existing, notes).wanted(workload);
        let must_surge =
            matches!(Pace::of(workload, replicas), Pace::Rolling { unavailable: 0, .. });
        if replicas == 0 || !(asked || must_surge) {
            continue;
        }
        // The API server sets no limit, and a workload of `-c` has not been held to ours.
        if replicas as u64 > crate::MAX_PODS {
            notes.about(Doubt, "These have too many replicas to step a rollout", id.in_full());
            continue;
        }
        let placed = groups.iter().flat_map(|group| group.pods.clone());
        // An outage may have moved them since, under their names.
        let now = |pod: &Pod| world.cluster.pod(pod.namespace(), &pod.name).cloned();
        let planned = placed.map(|at| &batch.pods[at].pod);
        let mut old: Vec<Pod> = planned
            .map(|pod| now(pod).unwrap_or_else(|| Pod { node: None, ..pod.clone() }))
            .collect();
        old.extend(existing.running(id).filter_map(now));
        old.sort_by(|a, b| a.name.cmp(&b.name));
        old.dedup_by(|a, b| a.name == b.name);

        let horizon = if asked || replicas <= unasked_steps { replicas } else { 1 };
        unasked_steps = unasked_steps.saturating_sub(horizon);
        let mark = world.cluster.mark();
        let new =
            Expander::new(world, existing, &mut Notes::default()).next_revision(workload, horizon);
        let rolls = &[Roll { workload, replicas, old, kept: 0, new: &new }];
        let quotas = world.quotas.within([&id.namespace]);
        let mut study = Study { world, existing, quotas, rolls, others: &[], orders };
        if asked {
            plans.extend(study.conclude(false));
        } else if !study.seems_smooth() {
            study.conclude(false).iter().for_each(|plan| note(plan, notes));
            // Running pods do not show a change in what placement does not read.
            if existing.workloads.get(id).is_some_and(|it| workload.rollout.releases(&it.rollout)) {
                let cause = "These are resumed, and if they hold a change, its rollout may stall";
                notes.about(Doubt, cause, id.in_full());
            }
        }
        world.cluster.rollback(mark);
    }
    if !plans.is_empty() {
        notes.add(Assumed, "In a rollout, a pod with a node becomes ready, and a deleted pod goes");
    }
    plans.sort_by(|a, b| (a.outcome, &a.id, !a.is_change).cmp(&(b.outcome, &b.id, !b.is_change)));
    for plan in &plans {
        if plan.outcome == RolloutOutcome::CannotTell {
            notes.about(Doubt, "The rollouts of these may stall", plan.id.in_full());
        } else if plan.outcome == RolloutOutcome::Stalls {
            note(plan, notes);
        } else if plan.outcome == RolloutOutcome::Held && plan.is_change {
            let cause =
                "These rollouts are held, but their pods are planned as if all were replaced";
            notes.about(Assumed, cause, plan.id.in_full());
        }
        if plan.preempted > 0 {
            notes.about(Finding, "The rollouts of these preempt other pods", plan.id.in_full());
        }
    }
    plans
}

fn note(plan: &RolloutPlan, notes: &mut Notes) {
    let which = if plan.is_change { "This" } else { "The next" };
    let would = if plan.outcome == RolloutOutcome::Stalls { "would" } else { "might" };
    let fix = plan.fix.as_ref().map(|fix| format!(" (to let it finish, {fix})"));
    let cause = format!("{which} rollout {would} stall{}", fix.unwrap_or_default());
    notes.about(Finding, cause, plan.id.in_full());
}

/// A rollout that was asked about and surely stalls does not fit. Doubts count through their notes.
pub(crate) fn verdict(plans: &[RolloutPlan], otherwise: Verdict) -> Verdict {
    match plans.iter().any(|plan| plan.outcome == RolloutOutcome::Stalls) {
        true => Verdict::DoesNotFit,
        false => otherwise,
    }
}
