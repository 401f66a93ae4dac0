//! What is not steady state, tried on the finished plan and undone.

use crate::certainty::settle;
use crate::expand::Expander;
use crate::notes::Notes;
use crate::queue::{Tried, decide};
use crate::scene::{Candidate, Scene};
use crate::{Change, NoteKind};

/// Says whether one run of each CronJob and Helm hook would fit.
pub(crate) fn occasional_runs(scene: &mut Scene) {
    let Scene { world, existing, occasional, notes, .. } = scene;
    for applied in occasional.iter() {
        let mark = world.cluster.mark();
        let batch = Expander::new(world, existing, &mut Notes::default()).one_run(applied);
        let tries = settle(world, &batch);
        world.cluster.rollback(mark);

        let obstacles = tries.iter().filter_map(|tried| tried.outcome.as_ref().err());
        let (kinds, name) = (applied.occasion().unwrap_or_default(), applied.id().in_full());
        match obstacles.min_by_key(|obstacle| !obstacle.sure) {
            None => notes.about(
                NoteKind::Finding,
                format!("{kinds} are not counted; one run would fit for"),
                name,
            ),
            Some(obstacle) => {
                let would = if obstacle.sure { "would" } else { "might" };
                let run = format!("one run of {name} {would} not fit: {}", obstacle.message);
                notes.add(NoteKind::Finding, format!("{kinds} are not counted; {run}"));
            }
        }
    }
}

/// Finds the Deployments that fit, but have no room for the extra pod that a rollout starts with.
pub(crate) fn rollouts(scene: &mut Scene, tries: &[Tried]) {
    let Scene { world, batch, notes, .. } = scene;
    // Beside pods that do not fit at all, every rollout would stall.
    let is_full =
        tries.iter().any(|tried| tried.outcome.as_ref().is_err_and(|it| it.refusal.is_some()));
    for group in &mut batch.groups {
        if group.change == Change::Replaced && group.removed > 0 {
            let cause = "Only the end of a rollout is planned; on the way, old and new pods may need more room";
            notes.about(NoteKind::NotChecked, cause, group.id.in_full());
        }
        let Some(pod) = group.surge.take() else { continue };
        if !is_full
            && tries[group.pods.clone()].iter().all(|tried| tried.outcome.is_ok())
            && let Err(obstacle) =
                decide(world, &Candidate { pod: *pod, exists: false, hindrance: None }, false)
            && obstacle.sure
        {
            let cause = "The next rollout would stall, as it must add a pod before it removes one and \
                         no node takes that pod (raise maxUnavailable)";
            notes.about(NoteKind::Finding, cause, group.id.in_full());
        }
    }
}
