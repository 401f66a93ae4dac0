//! `kubefit plan`

use std::process::ExitCode;

use crate::answer::Output;
use crate::failure::Failure;
use crate::inputs::Inputs;

const AFTER_HELP: &str = "\
Examples:
  # Save a cluster, or pass --live in place of -c
  kubefit snapshot cluster.json

  # Would this application fit?
  kubefit plan -c cluster.json -f app.yaml
  helm template shop ./chart | kubefit plan -c cluster.json -f - -n shop

  # How full is each node, and would the pending pods fit?
  kubefit plan -c cluster.json

Exit codes: 0 fits, 1 does not fit, 2 bad input or usage, 3 cannot tell.";

/// Tell whether workloads fit on a cluster, and where they land
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { inputs, output }: Arguments) -> Result<ExitCode, Failure> {
    output.deliver(kubefit_plan::plan(inputs.read()?.0)?)
}
