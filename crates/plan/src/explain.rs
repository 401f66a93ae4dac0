//! Why is it pending, why that node, and what is the smallest fix?

use std::sync::Arc;

use kubefit_model::Pod;

use crate::certainty::settle;
use crate::expand::{Expander, is_live, recorded_refusal};
use crate::gaps::{Gap, gaps};
use crate::queue::{Tried, replay};
use crate::review::{Review, verdict};
use crate::scene::{Batch, Candidate, Group, Hindrance, Scene};
use crate::world::no_schedule_toleration;
use crate::{Change, Error, Explanation, NoteKind, Question, Standing, WorkloadId, fixes, target};

pub fn explain(
    question: Question,
    target: &str,
    namespace: Option<&str>,
) -> Result<Explanation, Error> {
    let mut scene = Scene::set(question)?;
    let id = target::resolve(&scene, target, namespace)?;
    let mut batch = std::mem::take(&mut scene.batch);
    let mut members = members(&scene, &batch, &id);
    let mut running_on = None;
    if members.is_empty() {
        if let Some(applied) = scene.occasional.iter().find(|applied| applied.id() == id) {
            settle(&mut scene.world, &batch);
            batch =
                Expander::new(&mut scene.world, &scene.existing, &mut scene.notes).one_run(applied);
            members = (0..batch.pods.len()).collect();
        }
        if members.is_empty() {
            let pod = running_pod(&scene, &id)?.clone();
            running_on = pod.node.clone();
            batch = lift(&mut scene, pod);
            members = vec![0];
        }
    }

    let mark = scene.world.cluster.mark();
    let tries = settle(&mut scene.world, &batch);
    scene.world.cluster.rollback(mark);
    let worst = |&at: &usize| tries[at].outcome.as_ref().err().map_or(2, |it| u8::from(!it.sure));
    let at = members.into_iter().min_by_key(worst).unwrap_or_default();
    replay(&mut scene.world, &batch, tries[at].turn);

    let candidate = &batch.pods[at];
    let standing = match running_on {
        Some(node) => Standing::Running { node },
        None if candidate.exists => {
            Standing::Pending { recorded: recorded_refusal(&candidate.pod).map(str::to_owned) }
        }
        None => Standing::Proposed,
    };
    let group = batch.groups.iter().find(|group| group.pods.contains(&at));
    let workload = group.map_or(id, |group| group.id.clone());
    Ok(examine(scene, workload, candidate, &tries[at], standing))
}

/// The pods of the batch that `id` names.
fn members(scene: &Scene, batch: &Batch, id: &WorkloadId) -> Vec<usize> {
    let is_member = |group: &Group, Candidate { pod, exists, .. }: &Candidate| {
        group.id == *id
            || (id.kind == "Pod" && pod.name == id.name)
            || (*exists && scene.existing.owners.chain(&pod.shape).any(|owner| owner == *id))
    };
    let groups = batch.groups.iter().filter(|group| group.id.namespace == id.namespace);
    groups
        .flat_map(|group| group.pods.clone().filter(move |&at| is_member(group, &batch.pods[at])))
        .collect()
}

fn running_pod<'a>(scene: &'a Scene, id: &WorkloadId) -> Result<&'a Pod, Error> {
    let no_pods = |cause| Error::NoPods { workload: id.in_full(), cause };
    if id.kind != "Pod" {
        let running = scene.existing.members(id).filter(|pod| is_live(pod) && pod.node.is_some());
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
    let group = Group {
        id,
        change: Change::Pending,
        kept: 0,
        removed: 0,
        pods: 0..1,
        ordered: false,
        surge: None,
    };
    Batch { groups: vec![group], pods: vec![Candidate { pod, exists: true, hindrance: None }] }
}

fn examine(
    scene: Scene,
    workload: WorkloadId,
    candidate: &Candidate,
    tried: &Tried,
    standing: Standing,
) -> Explanation {
    let Scene { mut world, inventory, mut notes, .. } = scene;
    let pod = &candidate.pod;
    inventory.note_pod_makers(NoteKind::NotChecked, &mut notes);
    Review::new(&world, &inventory, &mut notes).pod(&workload, candidate, tried);
    let notes = notes.finish();

    let forbidden = matches!(candidate.hindrance.as_deref(), Some(Hindrance::Forbidden(_)));
    let survey = (!forbidden).then(|| world.cluster.survey(pod, &world.rules(pod)));
    let (nodes, refusal) =
        survey.map_or((Vec::new(), None), |survey| (survey.nodes, survey.refusal));
    let feasible = nodes.iter().filter(|node| node.reasons.is_empty()).count();
    let message = match (&tried.outcome, &refusal) {
        (Ok(node), _) => {
            format!("{feasible}/{} nodes are available; {node} is chosen.", nodes.len())
        }
        (Err(_), Some(refusal)) if pod.node.is_none() => refusal.to_string(),
        (Err(obstacle), _) => obstacle.message.clone(),
    };
    // A fix is offered only where the engine can vouch for it.
    let provable =
        gaps(&world, candidate).iter().all(|gap| matches!(gap, Gap::Gates(_) | Gap::Claim(_)));
    let fixes = match refusal.is_some() && provable {
        true => fixes::find(&mut world, pod, &nodes),
        false => Vec::new(),
    };
    Explanation {
        verdict: verdict(std::slice::from_ref(tried), &notes),
        workload,
        pod: pod.name.clone(),
        standing,
        requests: pod.shape.requests(),
        node: tried.outcome.as_ref().ok().cloned(),
        message,
        nodes,
        fixes,
        notes,
    }
}
