//! `kubefit plan`

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_plan::{Question, Source, Workloads, plan_as_advised};
use kubefit_size::{Checkpoints, Policy};

use crate::answer::ReportOutput;
use crate::asks::AskFlags;
use crate::failure::Failure;
use crate::inputs::{Inputs, Read};
use crate::progress::Progress;
use crate::prometheus_flags::PrometheusFlags;
use crate::size::tuning::{TuningFlags, policy_name};
use crate::size::usage::UsageReader;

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
#[command(
    after_help = AFTER_HELP,
    next_line_help = true,
    mut_group("existing", |group| group.required(false)),
    group = clap::ArgGroup::new("nodes").args(["cluster", "live", "node_types"]).multiple(true).required(true),
    group = clap::ArgGroup::new("samples").args(["usage", "prometheus"]),
)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,

    /// Plan with the sizes that `kubefit size` recommends for this usage
    #[arg(long, value_name = "PATH")]
    usage: Vec<PathBuf>,

    /// With usage: `steady`, `follow` or `vpa` [default: steady]
    #[arg(long, value_name = "NAME", requires = "samples", hide_possible_values = true)]
    #[arg(value_parser = policy_name())]
    policy: Option<Policy>,

    #[command(flatten)]
    output: ReportOutput,

    #[command(flatten)]
    asks: AskFlags,

    #[command(flatten, next_help_heading = "Usage from Prometheus, in place of --usage")]
    prometheus: PrometheusFlags,

    #[command(flatten)]
    tuning: TuningFlags,
}

pub fn run(
    Arguments { inputs, usage, policy, output, asks, prometheus, tuning }: Arguments,
) -> Result<ExitCode, Failure> {
    let others: Vec<PathBuf> = usage.iter().chain(&asks.pools.node_types).cloned().collect();
    output.page.check(inputs.paths().chain(&others))?;
    let (asks, notes) = asks.read(inputs.namespace.clone())?;
    let prometheus = prometheus.source(inputs.namespace.as_deref())?;
    let tuning = tuning.read(policy)?;
    let Read { question, cluster, .. } = inputs.read_beside(&others)?;
    let mut question = Question { asks, ..question };
    question.input_notes.extend(notes);
    let plan = if usage.is_empty() && prometheus.is_none() {
        let _progress = Progress::start("Planning");
        kubefit_plan::plan(question)?
    } else {
        let mut workloads = Workloads::of(&question, inputs.namespace.as_deref());
        let reader = UsageReader { files: &usage, prometheus };
        let source = Source {
            read: &|workloads, open| reader.read(workloads, open),
            can_be_read_again: reader.can_be_read_again(),
            stored: &Checkpoints::default(),
            is_traced: false,
        };
        let usage = source.tracks(&workloads, |_, _| None)?;
        let _progress = Progress::start("Planning");
        plan_as_advised(&usage, policy.unwrap_or_default(), tuning, &mut workloads, question)?
    };
    output.page.save(&plan, cluster)?;
    output.deliver(plan)
}
