//! What is not steady state, tried on the finished plan and undone.

use kubefit_model::{Key, Pod};

use crate::batch::Candidate;
use crate::certainty::settle;
use crate::decision::fare_alike;
use crate::expand::Expander;
use crate::notes::Notes;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::world::World;
use crate::{NoteKind, WorkloadId};

/// Says whether one run of each CronJob and Helm hook would fit.
pub(crate) fn occasional_runs(scene: &mut Scene, must_run: &dyn Fn(&WorkloadId) -> bool) {
    let Scene { world, existing, occasional, notes, .. } = scene;
    for applied in occasional.iter() {
        let mark = world.cluster.mark();
        let mut batch = Expander::new(world, existing, &mut Notes::default()).one_run(applied);
        let tries = settle(world, existing, &mut batch);
        world.cluster.rollback(mark);

        let obstacles = tries.iter().filter_map(|tried| tried.outcome.as_ref().err());
        let (kinds, name) = (applied.occasion().unwrap_or_default(), applied.id().in_full());
        match obstacles.min_by_key(|obstacle| !obstacle.sure) {
            None if !batch.evictions.is_empty() => notes.about(
                NoteKind::Finding,
                format!("{kinds} are not counted; one run would have to preempt other pods for"),
                name,
            ),
            None => notes.about(
                NoteKind::Finding,
                format!("{kinds} are not counted; one run would fit for"),
                name,
            ),
            Some(obstacle) => {
                let would = if obstacle.sure { "would" } else { "might" };
                let run = format!("one run of {name} {would} not fit: {}", obstacle.message);
                let kind =
                    if must_run(&applied.id()) { NoteKind::Doubt } else { NoteKind::Finding };
                notes.add(kind, format!("{kinds} are not counted; {run}"));
            }
        }
    }
}

/// Finds the refused pods that only terminating pods keep out.
pub(crate) fn after_termination<'a>(
    world: &mut World,
    pods: impl Iterator<Item = (&'a Candidate, &'a Tried)>,
    notes: &mut Notes,
) {
    let is_refused = |tried: &Tried| tried.outcome.as_ref().is_err_and(|it| it.refusal.is_some());
    let mut refused: Vec<_> = pods.filter(|(_, it)| is_refused(it)).map(|(it, _)| it).collect();
    refused.dedup_by(|a, b| fare_alike(a, b));
    if refused.is_empty() {
        return;
    }
    let leaving: Vec<Key> = world.pods().filter(|pod| pod.terminating).map(Pod::key).collect();
    if leaving.is_empty() {
        return;
    }
    let mark = world.cluster.mark();
    leaving.iter().for_each(|key| _ = world.cluster.remove(key));
    for Candidate { pod, .. } in refused {
        if world.cluster.choose(pod, &world.rules(pod)).is_ok() {
            let cause = "Once the terminating pods are gone, there is room for any one of these";
            notes.about(NoteKind::Finding, cause, format!("Pod {}/{}", pod.namespace(), pod.name));
        }
    }
    world.cluster.rollback(mark);
}
