//! `kubefit size`

mod replay;
mod usage;

use std::process::ExitCode;

use kubefit_plan::{Note, NoteKind};
use kubefit_report::{Advice, ContainerAdvice};
use kubefit_size::Backtest;

use crate::answer::Output;
use crate::failure::Failure;
use replay::ReplayFlags;
use usage::UsageFlags;

/// Recommend requests from usage, and show how they would have gone
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    usage: UsageFlags,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    replay: ReplayFlags,
}

pub fn run(Arguments { usage, output, replay }: Arguments) -> Result<ExitCode, Failure> {
    let policy = usage.policy();
    let every = replay.every(policy);
    let (tracks, notes) = usage.read(|_| Some(Backtest::new(every?, policy, 1, None)))?;
    let (mut containers, mut outcomes) = (Vec::new(), Vec::new());
    for (id, track) in tracks {
        let recommendation = policy.recommend(&track.history, 1);
        containers.push(ContainerAdvice {
            id,
            recommendation,
            grounds: policy.grounds(&track.history),
        });
        outcomes.extend(track.backtest.map(|it| it.finish()));
    }
    replay.write_timeline(&containers, &outcomes)?;
    let notes =
        notes.into_iter().map(|message| Note { kind: NoteKind::Assumed, message }).collect();
    let replay = every.map(|every| replay::sum(every, &outcomes));
    output.deliver(Advice { policy, containers, replay, notes })
}
