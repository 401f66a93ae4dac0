//! Why is it pending, why that node, and what is the smallest fix?

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::Pod;
use kubefit_place::{Reason, Refusal};

use crate::batch::{Batch, Candidate, Group};
use crate::certainty::settle;
use crate::expand::{Expander, recorded_refusal};
use crate::gaps::{Gap, gaps};
use crate::preemption::make_room;
use crate::queue::{Tried, replay};
use crate::review::{Review, verdict};
use crate::scene::Scene;
use crate::victims::Eviction;
use crate::world::{World, no_schedule_toleration};
use crate::{
    Change, Error, Explanation, NoteKind, Question, Standing, WorkloadId, asides, fixes, target,
    unlisted,
};

pub fn explain(
    question: Question,
    target: &str,
    namespace: Option<&str>,
) -> Result<Explanation, Error> {
    let mut scene = Scene::set(question)?;
    // The successors of victims can be named too, so the plan comes first.
    let mut tries = rehearse(&mut scene);
    let id = target::resolve(&scene, target, namespace)?;
    let mut members = members(&scene, &id);
    let mut running_on = None;
    if members.is_empty() {
        let Scene { world, existing, batch, notes, occasional, .. } = &mut scene;
        if let Some(applied) = occasional.iter().find(|applied| applied.id() == id) {
            settle(world, existing, batch);
            *batch = Expander::new(world, existing, notes).one_run(applied);
            members = (0..batch.pods.len()).collect();
        }
        if members.is_empty() {
            let pod = running_pod(&scene, &id)?.clone();
            running_on = pod.node.clone();
            scene.batch = lift(&mut scene, pod);
            members = vec![0];
        }
        tries = rehearse(&mut scene);
    }

    let at = worst(&scene.batch, &tries, members);
    let candidate = &scene.batch.pods[at];
    let standing = match running_on {
        Some(node) => Standing::Running { node },
        None if candidate.exists => {
            Standing::Pending { recorded: recorded_refusal(&candidate.pod).map(str::to_owned) }
        }
        None => Standing::Proposed,
    };
    let group = scene.batch.groups.iter().find(|group| group.pods.contains(&at));
    let workload = group.map_or(id, |group| group.id.clone());
    Ok(examine(scene, workload, at, &tries, standing))
}

/// Settles the batch, and leaves the cluster as it was.
fn rehearse(Scene { world, existing, batch, .. }: &mut Scene) -> Vec<Tried> {
    let mark = world.cluster.mark();
    let tries = settle(world, existing, batch);
    world.cluster.rollback(mark);
    tries
}

/// A pod without a node; failing that, the one whose preemption does most harm.
fn worst(batch: &Batch, tries: &[Tried], members: Vec<usize>) -> usize {
    let trouble =
        |at: usize| tries[at].outcome.as_ref().err().map_or(0, |it| 1 + u8::from(it.sure));
    // A successor preempts after it is made, so its own harm is known by the time that it is met.
    let mut harm = vec![0; tries.len()];
    for eviction in batch.evictions.iter().rev() {
        let done = eviction.successor.map_or(2, |at| match trouble(at) {
            0 => harm[at].max(1),
            trouble => 2 + trouble,
        });
        harm[eviction.preemptor] = done.max(harm[eviction.preemptor]);
    }
    members.into_iter().min_by_key(|&at| Reverse((trouble(at), harm[at]))).unwrap_or_default()
}

/// The pod's own evictions, then those of its victims' successors.
fn evictions_from(batch: &Batch, at: usize) -> Vec<&Eviction> {
    let mut preemptors = BTreeSet::from([at]);
    let mut evictions = Vec::new();
    for eviction in &batch.evictions {
        if preemptors.contains(&eviction.preemptor) {
            preemptors.extend(eviction.successor);
            evictions.push(eviction);
        }
    }
    evictions
}

/// The pods of the batch that `id` names. A victim's name stands for its successor.
fn members(scene: &Scene, id: &WorkloadId) -> Vec<usize> {
    let batch = &scene.batch;
    let victims = batch.evictions.iter().filter(|it| WorkloadId::of_pod(&it.victim) == *id);
    let is_member = |group: &Group, Candidate { pod, exists, .. }: &Candidate| {
        group.id == *id
            || (id.kind == "Pod" && pod.name == id.name)
            || (*exists && scene.existing.owners.chain(&pod.shape).any(|owner| owner == *id))
    };
    let groups = batch.groups.iter().filter(|group| group.id.namespace == id.namespace);
    groups
        .flat_map(|group| group.pods.clone().filter(move |&at| is_member(group, &batch.pods[at])))
        .chain(victims.filter_map(|eviction| eviction.successor))
        .collect()
}

fn running_pod<'a>(scene: &'a Scene, id: &WorkloadId) -> Result<&'a Pod, Error> {
    let no_pods = |cause| Error::NoPods { workload: id.in_full(), cause };
    if id.kind != "Pod" {
        let running = scene.existing.running(id);
        let mut staying =
            running.filter(|pod| scene.world.cluster.pod(&id.namespace, &pod.name).is_some());
        return staying.next().ok_or(no_pods("none is running, pending or proposed"));
    }
    match scene.existing.pod(&id.namespace, &id.name) {
        Some(pod) if pod.is_finished() => Err(no_pods("it has finished")),
        Some(pod) if pod.node.is_some() => Ok(pod),
        _ => Err(no_pods("it is being deleted, or -f replaces it")),
    }
}

/// Takes a pod off its node, to be placed again. A static pod can only go back.
fn lift(scene: &mut Scene, mut pod: Pod) -> Batch {
    if scene.batch.evictions.iter().any(|eviction| eviction.victim.key() == pod.key()) {
        let lost = "The plan preempts this pod, and it has no controller to make it again";
        scene.notes.add(NoteKind::Finding, lost);
    }
    scene.world.cluster.remove(&pod.key());
    let id = scene.existing.owners.root(&pod);
    let shape = Arc::make_mut(&mut pod.shape);
    shape.resize = None;
    match shape.mirror {
        true => shape.spec.tolerations.push(no_schedule_toleration()),
        false => pod.node = None,
    }
    pod.terminating = false;
    let lifted = "The pod was lifted off its node and asked again; the cluster may have changed since it was placed";
    scene.notes.add(NoteKind::Assumed, lifted);
    Batch {
        groups: vec![Group::new(id, Change::Pending, 0..1)],
        pods: vec![Candidate { pod, exists: true, hindrance: None }],
        evictions: Vec::new(),
    }
}

fn examine(
    scene: Scene,
    workload: WorkloadId,
    at: usize,
    tries: &[Tried],
    standing: Standing,
) -> Explanation {
    let Scene { mut world, existing, batch, inventory, mut notes, .. } = scene;
    let (candidate, tried) = (&batch.pods[at], &tries[at]);
    let pod = &candidate.pod;
    let mut rerun =
        Batch { groups: batch.groups.clone(), pods: batch.pods.clone(), evictions: Vec::new() };
    replay(&mut world, &existing, &mut rerun, tried.turn);

    let evictions = evictions_from(&batch, at);
    let concerned = evictions.iter().filter_map(|eviction| eviction.successor).chain([at]);
    inventory.note_pod_makers(NoteKind::NotChecked, &mut notes);
    unlisted::note(&world, concerned.clone().map(|at| (&batch.pods[at], &tries[at])), &mut notes);
    asides::after_termination(&mut world, [(candidate, tried)].into_iter(), &mut notes);
    let mut review = Review::new(&world, &inventory, &mut notes);
    review.pod(&workload, candidate, tried);
    for eviction in &evictions {
        review.eviction(eviction);
        if let Some(at) = eviction.successor {
            review.pod(&eviction.workload, &batch.pods[at], &tries[at]);
        }
    }
    drop(review);
    let notes = notes.finish();

    let survey = (!candidate.is_forbidden()).then(|| world.cluster.survey(pod, &world.rules(pod)));
    let (nodes, refusal) =
        survey.map_or((Vec::new(), None), |survey| (survey.nodes, survey.refusal));
    let gaps = gaps(&world, candidate);
    let quotes_scheduler = pod.node.is_none()
        && !gaps.iter().any(|gap| matches!(gap, Gap::Scheduler(_)))
        && refusal.as_ref().is_some_and(is_schedulers_own);
    let feasible = nodes.iter().filter(|node| node.reasons.is_empty()).count();
    let message = match (&tried.outcome, &refusal) {
        (Ok(_), Some(refusal)) => refusal.to_string(),
        (Ok(node), None) => {
            format!("{feasible}/{} nodes are available; {node} is chosen.", nodes.len())
        }
        (Err(_), Some(refusal)) if pod.node.is_none() => with_preemption(&mut world, pod, refusal),
        (Err(obstacle), _) => obstacle.message.clone(),
    };
    // A fix is offered only where the engine can vouch for it.
    let provable = gaps.iter().all(|gap| matches!(gap, Gap::Gates(_) | Gap::Claim(_)));
    let fixes = match refusal.is_some() && provable {
        true => fixes::find(&mut world, pod, &nodes),
        false => Vec::new(),
    };
    Explanation {
        verdict: verdict(concerned.map(|at| &tries[at]), &notes),
        workload,
        pod: pod.name.clone(),
        standing,
        requests: pod.shape.requests(),
        node: tried.outcome.as_ref().ok().cloned(),
        victims: evictions.iter().map(|eviction| eviction.told(&batch, tries)).collect(),
        message,
        quotes_scheduler,
        nodes,
        fixes,
        notes,
    }
}

/// kube-scheduler never tries a gated pod, and has its own way with resource claims.
fn is_schedulers_own(refusal: &Refusal) -> bool {
    !matches!(refusal.blocker, Some(Reason::Gated(_) | Reason::ResourceClaims(_)))
}

/// The refusal, and why preemption does not help either.
fn with_preemption(world: &mut World, pod: &Pod, refusal: &Refusal) -> String {
    let mark = world.cluster.mark();
    let was_filtered = refusal.blocker.as_ref().is_none_or(|blocker| blocker.plugin().is_some());
    let reason = was_filtered.then(|| make_room(world, pod).err()).flatten().flatten();
    world.cluster.rollback(mark);
    reason.map_or_else(|| refusal.to_string(), |reason| format!("{refusal} {reason}"))
}
