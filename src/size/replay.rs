//! The flags of a backtest, its sum over containers, and its timeline.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{Span, SpanRelativeTo};
use kubefit_report::{ContainerAdvice, Replay};
use kubefit_size::{Contender, DAY, Outcome, Policy, Score};

use crate::failure::Failure;
use crate::replacement;

#[derive(clap::Args)]
#[command(next_help_heading = "Backtest")]
pub struct ReplayFlags {
    /// Replay the usage, and show how each policy would have gone
    #[arg(long)]
    backtest: bool,

    /// The time between decisions, such as 1h [default: 7d for steady, else 5m]
    #[arg(long, value_name = "TIME", value_parser = seconds, requires = "backtest")]
    every: Option<i64>,

    /// Write the requests that the policy would have set, as CSV
    #[arg(long, value_name = "FILE", requires = "backtest")]
    timeline: Option<PathBuf>,
}

impl ReplayFlags {
    /// The seconds between decisions, if there is a backtest.
    pub fn every(&self, policy: Policy) -> Option<i64> {
        let usual = if policy == Policy::Steady { 7 * DAY } else { 300 };
        self.backtest.then_some(self.every.unwrap_or(usual))
    }

    pub fn write_timeline(
        &self,
        containers: &[ContainerAdvice],
        outcomes: &[Outcome],
    ) -> Result<(), Failure> {
        let Some(path) = &self.timeline else { return Ok(()) };
        let timelines: Vec<_> =
            containers.iter().zip(outcomes.iter().map(|it| it.timeline.as_slice())).collect();
        replacement::save(path, |file| {
            kubefit_report::write_timeline(&timelines, file)
                .map_err(|cause| Failure::File { path: path.clone(), cause })
        })
    }
}

/// Where some containers have current requests, only those count, or the rows would not compare.
pub fn sum(every: i64, outcomes: &[Outcome]) -> Replay {
    let contenders = outcomes.iter().map(|it| it.scores.len()).max().unwrap_or(0).max(1);
    let counted = outcomes.iter().filter(|it| it.scores.len() == contenders);
    let mut scores: BTreeMap<Contender, Score> = BTreeMap::new();
    for &(contender, score) in counted.clone().flat_map(|it| &it.scores) {
        let sum = scores.entry(contender).or_default();
        *sum = [*sum, score].into_iter().sum();
    }
    Replay { every, containers: counted.count(), scores: scores.into_iter().collect() }
}

fn seconds(text: &str) -> Result<i64, &'static str> {
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
    match text.parse().and_then(exact) {
        Ok(time) if time.as_secs() > 0 && time.subsec_nanos() == 0 => Ok(time.as_secs()),
        _ => Err("write a time of a second or more with its unit, such as 5m, 12h or 7d"),
    }
}
