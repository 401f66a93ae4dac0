//! The flags of a backtest, the reading that it needs, its sum over containers, and its timeline.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{Span, SpanRelativeTo};
use kubefit_input::Usage;
use kubefit_model::{Amounts, Constraints, ContainerId, Resource, Size, Tuning};
use kubefit_plan::{Current, Remark, Workloads};
use kubefit_report::text::{duration, names};
use kubefit_report::{Advice, Replay};
use kubefit_size::{Backtest, Contender, DAY, Intervals, Outcome, Policy, Score, Subject};

use super::advise::{Siblings, tuning_of};
use super::usage::{Sources, Track};
use crate::failure::Failure;
use crate::replacement;

const PIPED: &str = "A pipe can be read only once, so the backtest of vpa may not share VPA's least \
    request among a pod's containers as VPA does. Pass a file.";

#[derive(clap::Args)]
pub struct ReplayFlags {
    /// Replay the usage, and show how each policy would have gone
    #[arg(long, requires = "samples")]
    backtest: bool,

    /// The time between decisions, such as 1h [default: 7d for steady and krr, else 5m]
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "backtest")]
    every: Option<i64>,

    /// Write the requests that the policy would have set, as CSV
    #[arg(long, value_name = "FILE", requires = "backtest")]
    pub timeline: Option<PathBuf>,
}

impl ReplayFlags {
    /// With the intervals, if there is a backtest.
    pub fn read(
        &self,
        sources: &Sources,
        workloads: &Workloads,
        policy: Policy,
        flags: Tuning,
    ) -> Result<(Usage<Track>, Option<Intervals>), Failure> {
        if !self.backtest {
            return Ok((sources.read(workloads, |_, _| None)?, None));
        }
        let read = |intervals, containers: &dyn Fn(&ContainerId) -> usize| {
            sources.read(workloads, |id, current| {
                // A bad annotation is refused later, where it is read again.
                let tuning = tuning_of(current, flags).unwrap_or(flags);
                let subject =
                    Subject { containers: containers(id), tuning, current: current.and_then(size) };
                Some(Backtest::new(intervals, policy, subject))
            })
        };
        let suited_to = |is_long: bool| {
            let usual = Intervals { manifest: if is_long { 7 * DAY } else { DAY }, live: 300 };
            self.every.map_or(usual, Intervals::all)
        };
        let expected =
            |id: &ContainerId| workloads.find(id).ok().flatten().map_or(1, |it| it.containers);
        let intervals = suited_to(sources.can_be_read_again() || policy == Policy::Steady);
        let mut usage = read(intervals, &expected)?;

        // Samples are not kept, so what only the whole input can tell costs a second reading.
        let siblings = Siblings::count(&usage.containers);
        let miscounted = usage.containers.keys().any(|id| siblings.of(id) != expected(id));
        let replays = usage.containers.values().filter_map(|it| it.replay.as_deref());
        let longest = replays.map(|(_, history)| history.basis().seconds()).max().unwrap_or(0);
        let suited = suited_to(longest >= 8 * DAY);
        if sources.can_be_read_again() && (miscounted || suited != intervals) {
            drop(usage);
            return Ok((read(suited, &|id| siblings.of(id))?, Some(suited)));
        }
        if miscounted {
            usage.notes.push(PIPED.into());
        }
        Ok((usage, Some(intervals)))
    }

    /// Adds the backtest to the advice, which is for the same containers, and writes the timeline.
    pub fn finish(
        &self,
        usage: Usage<Track>,
        intervals: Intervals,
        advice: &mut Advice,
    ) -> Result<(), Failure> {
        let finish = |track: Track| track.replay.map(|it| it.0.finish()).unwrap_or_default();
        let outcomes: Vec<Outcome> = usage.containers.into_values().map(finish).collect();
        let paired = || advice.containers.iter().zip(&outcomes);
        if let Some(path) = &self.timeline {
            let timelines: Vec<_> =
                paired().map(|(it, outcome)| (it, &*outcome.timeline)).collect();
            replacement::save(path, |file| {
                kubefit_report::write_timeline(&timelines, file)
                    .map_err(|cause| Failure::File { path: path.clone(), cause })
            })?;
        }

        // Where some containers have current requests, only those count, or rows would not compare.
        let contenders = outcomes.iter().map(|it| it.scores.len()).max().unwrap_or(0).max(1);
        let start = duration(intervals.warm_up());
        for (scores, cause) in [
            (0..1, format!("as scoring begins after {start} of samples (see --every)")),
            (1..contenders, "for want of current requests to compare".into()),
        ] {
            let left_out = paired().filter(|(_, outcome)| scores.contains(&outcome.scores.len()));
            let ids: Vec<_> = left_out.map(|(container, _)| &container.id).collect();
            if !ids.is_empty() {
                let message = format!("Left out of the backtest, {cause}: {}.", names(&ids));
                advice.notes.push(Remark::Backtest(message).into());
            }
        }
        advice.replay =
            Some(sum(intervals, outcomes.iter().filter(|it| it.scores.len() == contenders)));
        Ok(())
    }
}

/// `None` for a container that requests neither resource.
fn size(current: &Current) -> Option<[(Amounts, Constraints); 2]> {
    let size = Resource::ALL.map(|it| (current.amounts(it), current.constraints[it as usize]));
    (Size::of(&current.requests) != Size::default()).then_some(size)
}

fn sum<'a>(intervals: Intervals, outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> Replay {
    let mut scores: BTreeMap<Contender, Score> = BTreeMap::new();
    for &(contender, score) in outcomes.clone().flat_map(|it| &it.scores) {
        let sum = scores.entry(contender).or_default();
        *sum = [*sum, score].into_iter().sum();
    }
    Replay { intervals, containers: outcomes.count(), scores: scores.into_iter().collect() }
}

fn seconds(text: &str) -> Result<i64, &'static str> {
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
    match text.parse().and_then(exact) {
        Ok(time) if time.as_secs() > 0 && time.subsec_nanos() == 0 => Ok(time.as_secs()),
        _ => Err("write a time of a second or more with its unit, such as 5m, 12h or 7d"),
    }
}
