//! Which refusals are sure, and which could be overturned by what the input does not tell.

use std::sync::Arc;

use kubefit_place::Reason;

use crate::gaps::{gaps, only_node};
use crate::namespaces::{needs_namespace_labels, unknown_namespace};
use crate::queue::{Caveat, Tried, run};
use crate::scene::Batch;
use crate::world::World;
use crate::{Obstacle, preemption};

/// Places the batch, and decides which refusals are sure.
pub(crate) fn settle(world: &mut World, batch: &Batch) -> Vec<Tried> {
    let has_gaps = batch.pods.iter().any(|candidate| !gaps(world, candidate).is_empty());
    let hopes = has_gaps.then(|| {
        let mark = world.cluster.mark();
        let mut hopes = run(world, batch, true, usize::MAX);
        preemption::doubt_refusals(world, batch, &mut hopes);
        world.cluster.rollback(mark);
        hopes
    });
    let mut tries = run(world, batch, false, usize::MAX);
    preemption::doubt_refusals(world, batch, &mut tries);
    for (tried, hope) in tries.iter_mut().zip(hopes.into_iter().flatten()) {
        temper(tried, hope);
    }
    doubt_for_want_of_labels(world, batch, &mut tries);
    if !world.missing_nodes.is_empty() {
        doubt_for_want_of_nodes(batch, &mut tries);
    }
    tries
}

/// An affinity term may have missed its pods only because their namespace's labels are unknown.
fn doubt_for_want_of_labels(world: &mut World, batch: &Batch, tries: &mut [Tried]) {
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        if tried.outcome.as_ref().is_err_and(|it| it.sure && it.refusal.is_some())
            && unknown_namespace(world, &candidate.pod, &[]).is_some()
        {
            let mut pod = candidate.pod.clone();
            let spec = &mut Arc::make_mut(&mut pod.shape).spec;
            for affinity in [&mut spec.affinity, &mut spec.anti_affinity] {
                affinity.required.retain(|term| !needs_namespace_labels(term));
            }
            if world.cluster.choose(&pod, &world.rules(&pod)).is_ok() {
                tried.unsure();
            }
        }
    }
}

/// A refusal is sure if, and only if, it also stands when every gap turns out well.
fn temper(tried: &mut Tried, hope: Tried) {
    let Err(obstacle) = &mut tried.outcome else { return };
    match hope.outcome {
        Err(even_so) if even_so.sure && !obstacle.sure && tried.caveat.is_none() => {
            let message = format!("{} That aside: {}", obstacle.message, even_so.message);
            *obstacle = Arc::new(Obstacle { message, ..(*even_so).clone() });
        }
        Err(even_so) if even_so.sure => {}
        _ if obstacle.sure => {
            tried.caveat.get_or_insert(Caveat::Depends);
            tried.unsure();
        }
        _ => {}
    }
}

fn doubt_for_want_of_nodes(batch: &Batch, tries: &mut [Tried]) {
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        let refusal = tried.outcome.as_ref().err().and_then(|it| it.refusal.as_ref());
        if refusal.is_some_and(|it| matches!(it.blocker, None | Some(Reason::NoNodes)))
            && only_node(&candidate.pod).is_none()
        {
            tried.unsure();
        }
    }
}
