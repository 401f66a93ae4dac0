//! Preemption is not modelled, so a refusal that it could overturn is not sure.

use kubefit_model::Key;

use crate::gaps::Gap;
use crate::queue::{Caveat, Tried, decide, fare_alike};
use crate::scene::{Batch, Candidate, Hindrance};
use crate::world::World;

/// Tries each refused pod with every pod of lower priority gone.
pub(crate) fn doubt_refusals(world: &mut World, batch: &Batch, tries: &mut [Tried]) {
    let mut refused: Vec<usize> = (0..tries.len())
        .filter(|&at| tries[at].outcome.as_ref().is_err_and(|it| it.refusal.is_some()))
        .filter(|&at| {
            let pod = &batch.pods[at].pod;
            !pod.spec().never_preempts && world.rules(pod).preempts
        })
        .collect();
    refused.sort_by_key(|&at| rank(&batch.pods[at]));
    let Some(highest) = refused.last().map(|&at| rank(&batch.pods[at])) else { return };

    let outranked = world.pods().filter(|pod| pod.priority() < highest && !pod.shape.mirror);
    let mut victims: Vec<(i32, Key)> = outranked.map(|pod| (pod.priority(), pod.key())).collect();
    victims.sort();

    let mark = world.cluster.mark();
    let (mut gone, mut last) = (0, None);
    for at in refused {
        let candidate = &batch.pods[at];
        while victims.get(gone).is_some_and(|(priority, _)| *priority < rank(candidate)) {
            world.cluster.remove(&victims[gone].1);
            gone += 1;
        }
        let fits = match last {
            Some((earlier, fits)) if fare_alike(earlier, candidate) => fits,
            _ => gone > 0 && decide(world, candidate, true).is_ok(),
        };
        last = Some((candidate, fits));
        if fits {
            tries[at].caveat = Some(Caveat::Preempts);
            tries[at].unsure();
        }
    }
    world.cluster.rollback(mark);
}

/// A missing PriorityClass could have any value.
fn rank(candidate: &Candidate) -> i32 {
    match candidate.hindrance.as_deref() {
        Some(Hindrance::Gap(Gap::PriorityClass(_))) => i32::MAX,
        _ => candidate.pod.priority(),
    }
}
