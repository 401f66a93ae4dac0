//! Will it fit, and where?

use hashbrown::HashMap;
use kubefit_model::{CPU, Effect, MEMORY, PODS, Text};
use kubefit_place::{Cluster, NodeLoad};

use crate::certainty::settle;
use crate::queue::Tried;
use crate::review::{Review, verdict};
use crate::scene::{Batch, Scene};
use crate::world::{instance_type_of, zone_of};
use crate::{Error, NodeUse, NoteKind, Plan, PodPlan, Question, WorkloadPlan, trials};

pub fn plan(question: Question) -> Result<Plan, Error> {
    let mut scene = Scene::set(question)?;
    let tries = settle(&mut scene.world, &scene.batch);
    trials::rollouts(&mut scene, &tries);
    trials::occasional_runs(&mut scene);

    let Scene { world, batch, inventory, mut notes, .. } = scene;
    inventory.note_pod_makers(NoteKind::Doubt, &mut notes);
    let mut review = Review::new(&world, &inventory, &mut notes);
    for group in &batch.groups {
        review.pods(&group.id, &batch, &tries, group.pods.clone());
    }
    drop(review);
    let notes = notes.finish();
    Ok(Plan {
        verdict: verdict(&tries, &notes),
        nodes: node_uses(&world.cluster, &tries),
        workloads: workload_plans(batch, tries),
        notes,
    })
}

fn workload_plans(batch: Batch, tries: Vec<Tried>) -> Vec<WorkloadPlan> {
    let pods = batch.pods.into_iter().zip(tries);
    let mut pods = pods.map(|(it, tried)| PodPlan { name: it.pod.name, outcome: tried.outcome });
    let plans = batch.groups.into_iter().map(|group| WorkloadPlan {
        pods: pods.by_ref().take(group.pods.len()).collect(),
        id: group.id,
        change: group.change,
        kept: group.kept,
        removed: group.removed,
    });
    let mut plans: Vec<_> = plans.collect();
    plans.sort_by(|a, b| a.id.cmp(&b.id));
    plans
}

fn node_uses(cluster: &Cluster, tries: &[Tried]) -> Vec<NodeUse> {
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
