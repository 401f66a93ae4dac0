//! Which refusals are sure, and which could be overturned by what the input does not tell.

use std::sync::Arc;

use kubefit_place::Reason;

use crate::batch::Batch;
use crate::expand::{Existing, recorded_refusal};
use crate::gaps::{gaps, only_node};
use crate::namespaces::{needs_namespace_labels, unknown_namespace};
use crate::preemption::could_run;
use crate::queue::{Caveat, Tried, run};
use crate::world::World;
use crate::{Obstacle, unlisted};

/// From this priority on, a kubelet evicts other pods to admit a pod.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// Places the batch and the successors of its victims, and decides which refusals are sure.
pub(crate) fn settle(world: &mut World, existing: &Existing, batch: &mut Batch) -> Vec<Tried> {
    batch.reset();
    let given = batch.pods.len();
    let has_gaps = batch.pods.iter().any(|candidate| !gaps(world, candidate).is_empty());
    let hopes = has_gaps.then(|| {
        let mark = world.cluster.mark();
        let hopes = run(world, existing, batch, true, usize::MAX);
        world.cluster.rollback(mark);
        hopes
    });
    let mut tries = run(world, existing, batch, false, usize::MAX);
    if let Some(hopes) = hopes {
        // The two runs may have other victims, so successors cannot be paired.
        if !hopes[given..].iter().any(is_surely_refused) {
            for tried in tries[given..].iter_mut().filter(|tried| is_surely_refused(tried)) {
                doubt(tried, Caveat::Depends);
            }
        }
        tries[..given].iter_mut().zip(hopes).for_each(|(tried, hope)| temper(tried, hope));
    }
    doubt_for_want_of_labels(world, batch, &mut tries);
    if !world.missing_nodes.is_empty() {
        doubt_for_want_of_nodes(batch, &mut tries);
    }
    doubt_what_others_decide(world, batch, &mut tries);
    unlisted::doubt_refusals(world, batch, &mut tries);
    tries
}

fn is_surely_refused(tried: &Tried) -> bool {
    tried.outcome.as_ref().is_err_and(|obstacle| obstacle.sure)
}

fn doubt(tried: &mut Tried, caveat: Caveat) {
    tried.caveat.get_or_insert(caveat);
    tried.unsure();
}

/// A kubelet may make room for a critical pod, and a scheduler that counted nodes had some.
fn doubt_what_others_decide(world: &World, batch: &Batch, tries: &mut [Tried]) {
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        let pod = &candidate.pod;
        let refusal = tried.outcome.as_ref().err().and_then(|it| it.refusal.as_ref());
        let Some(refusal) = refusal else { continue };
        let is_only_full = |(reason, _): &(Reason, usize)| match reason {
            Reason::Insufficient { needs, allocatable, .. } => needs <= allocatable,
            _ => matches!(reason, Reason::OtherNodeNamed(_) | Reason::NotANamedNode),
        };
        if world.cluster.node_count() == 0 {
            if candidate.exists && recorded_refusal(pod).is_some_and(|it| it.starts_with("0/")) {
                doubt(tried, Caveat::NodesAbsent);
            }
        } else if pod.node.is_some()
            && pod.priority() >= CRITICAL_PRIORITY
            && refusal.blocker.is_none()
            && refusal.reasons.iter().all(is_only_full)
        {
            doubt(tried, Caveat::KubeletEvicts);
        } else if refusal
            .reasons
            .iter()
            .any(|it| matches!(&it.0, Reason::Misaligned(it) if !it.is_sure))
        {
            doubt(tried, Caveat::NumaUnknown);
        }
    }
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
            if could_run(world, &pod) {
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
        _ if obstacle.sure => doubt(tried, Caveat::Depends),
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
