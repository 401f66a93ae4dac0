//! The reading of usage that a backtest needs, and its sum over containers.

use std::collections::BTreeMap;

use kubefit_model::{Amounts, Constraints, ContainerId, Resource, Size, StableSort, Tuning, Usage};
use kubefit_simulate::{HistoryRemark, Remark};
use kubefit_size::{Backtest, Contender, DAY, Intervals, Outcome, Policy, Score, Subject};

use super::advice::{Advice, Replay};
use super::answer::Current;
use super::recommend::{Siblings, tuning_of};
use super::tracks::{Source, Track};
use super::workloads::Workloads;
use crate::error::Error;

const PIPED: &str = "A pipe can be read only once, so the backtest of vpa may not share VPA's least \
    request among a pod's containers as VPA does. Pass a file.";

/// Each change of a container's requests, with its time.
pub type Timeline = Vec<(i64, Size)>;

/// `every` is the time between decisions, if the user chose one.
pub fn read_for_backtest<E: From<Error>>(
    source: &Source<E>,
    workloads: &Workloads,
    policy: Policy,
    flags: Tuning,
    every: Option<i64>,
) -> Result<(Usage<Track>, Intervals), E> {
    let read = |intervals, containers: &dyn Fn(&ContainerId) -> usize| {
        source.tracks(workloads, |id, current| {
            // A bad annotation is refused later, where it is read again.
            let tuning = tuning_of(current, flags).unwrap_or(flags);
            let subject =
                Subject { containers: containers(id), tuning, current: current.and_then(size) };
            Some(Backtest::new(intervals, policy, subject))
        })
    };
    let suited_to = |is_long: bool| {
        let usual = Intervals { manifest: if is_long { 7 * DAY } else { DAY }, live: 300 };
        every.map_or(usual, Intervals::all)
    };
    let expected = |id: &ContainerId| {
        workloads.find(id).ok().flatten().map_or(1, |current| current.containers)
    };
    let intervals = suited_to(source.can_be_read_again || policy == Policy::Steady);
    let mut usage = read(intervals, &expected)?;

    // Samples are not kept, so what only the whole input can tell costs a second reading.
    let siblings = Siblings::count(&usage.containers);
    let miscounted = usage.containers.keys().any(|id| siblings.of(id) != expected(id));
    let replays = usage.containers.values().filter_map(|it| it.replay.as_deref());
    let longest = replays.map(|(_, history)| history.basis().seconds()).max().unwrap_or(0);
    let suited = suited_to(longest >= 8 * DAY);
    if source.can_be_read_again && (miscounted || suited != intervals) {
        drop(usage);
        return Ok((read(suited, &|id| siblings.of(id))?, suited));
    }
    if miscounted {
        usage.notes.push(PIPED.into());
    }
    Ok((usage, intervals))
}

/// The advice is for the same containers. Returns the timeline of each.
pub fn add_backtest(
    advice: &mut Advice,
    usage: Usage<Track>,
    intervals: Intervals,
) -> Vec<Timeline> {
    let finish = |track: Track| track.replay.map(|replay| replay.0.finish()).unwrap_or_default();
    let outcomes: Vec<Outcome> = usage.containers.into_values().map(finish).collect();
    // Where some containers have current requests, only those count, or rows would not compare.
    let contenders = outcomes.iter().map(|outcome| outcome.scores.len()).max().unwrap_or(0).max(1);
    for (scores, remark) in [
        (0..1, HistoryRemark::WithinWarmUp(intervals.warm_up())),
        (1..contenders, HistoryRemark::NoCurrentRequests),
    ] {
        let paired = advice.containers.iter().zip(&outcomes);
        let left_out = paired.filter(|(_, outcome)| scores.contains(&outcome.scores.len()));
        let ids = Vec::from_iter(left_out.map(|(container, _)| container.id.clone()));
        advice.notes.extend((!ids.is_empty()).then(|| Remark::Backtest(remark, ids).into()));
    }
    advice.notes.stable_sort_by_key(|note| note.kind);
    advice.replay =
        Some(sum(intervals, outcomes.iter().filter(|outcome| outcome.scores.len() == contenders)));
    outcomes.into_iter().map(|outcome| outcome.timeline).collect()
}

/// `None` for a container that requests neither resource.
fn size(current: &Current) -> Option<[(Amounts, Constraints); 2]> {
    let size = Resource::ALL
        .map(|resource| (current.amounts(resource), current.constraints[resource as usize]));
    (Size::of(&current.requests) != Size::default()).then_some(size)
}

fn sum<'a>(intervals: Intervals, outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> Replay {
    let mut scores: BTreeMap<Contender, Score> = BTreeMap::new();
    for &(contender, score) in outcomes.clone().flat_map(|outcome| &outcome.scores) {
        let sum = scores.entry(contender).or_default();
        *sum = [*sum, score].into_iter().sum();
    }
    Replay { intervals, containers: outcomes.count(), scores: scores.into_iter().collect() }
}
