//! `kubefit explain`

use std::process::ExitCode;

use kubefit_model::{Kind, Object};
use kubefit_plan::Question;

use crate::answer::Output;
use crate::failure::Failure;
use crate::inputs::{Inputs, Read};
use crate::pool_flags::PoolFlags;
use crate::progress::Progress;

const AFTER_HELP: &str = "\
Examples:
  # Why is this pod pending?
  kubefit explain web-7d4b9c6f5-x2x9k -n shop --live

  # Which node would a pod of this new workload get, and why that one?
  kubefit explain Deployment/web -c cluster.json -f app.yaml

Exit codes: 0 fits, 1 does not fit, 2 bad input or usage, 3 cannot tell.";

/// Tell why a pod fits or not on each node, and what would make it fit
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, next_line_help = true)]
pub struct Arguments {
    /// A pod or a workload, as `web` or `Deployment/web`, in any namespace or that of -n
    pod: String,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pools: PoolFlags,
}

pub fn run(Arguments { pod, inputs, output, pools }: Arguments) -> Result<ExitCode, Failure> {
    let (asks, notes) = pools.read()?;
    let Read { mut question, namespace, .. } = inputs.read_beside(&pools.node_types)?;
    question.asks = asks;
    question.input_notes.extend(notes);
    let is_scoped = inputs.namespace.is_some() || inputs.live && holds(&question, &namespace, &pod);
    let progress = Progress::start("Explaining");
    let explanation = kubefit_plan::explain(question, &pod, is_scoped.then_some(&*namespace))?;
    drop(progress);
    output.deliver(explanation)
}

/// The context's namespace comes first, as in kubectl, but a name that it lacks is sought in all.
fn holds(question: &Question, namespace: &str, target: &str) -> bool {
    let name = target.rsplit('/').next().unwrap_or(target);
    question.cluster.iter().chain(&question.apply).map(Object::key).any(|key| {
        matches!(key.kind, Kind::Pod | Kind::Workload(_))
            && key.namespace == namespace
            && key.name == name
    })
}
