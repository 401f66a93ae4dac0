//! `kubefit plan`

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_plan::{Note, NoteKind, Question, Verdict, Workloads};
use kubefit_size::Policy;

use crate::answer::ReportOutput;
use crate::asks::AskFlags;
use crate::failure::Failure;
use crate::inputs::Inputs;
use crate::size::advise;
use crate::size::usage::Sources;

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
    mut_group("existing", |group| group.required(false)),
    group = clap::ArgGroup::new("nodes").args(["cluster", "live", "node_types"]).multiple(true).required(true),
)]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,

    /// Plan with the sizes that `kubefit size` recommends for this usage
    #[arg(long, value_name = "PATH")]
    usage: Vec<PathBuf>,

    /// With --usage: `steady`, `follow` or `vpa` [default: steady]
    #[arg(long, value_name = "NAME", requires = "usage", hide_possible_values = true)]
    #[arg(value_parser = advise::policy_name())]
    policy: Option<Policy>,

    #[command(flatten)]
    output: ReportOutput,

    #[command(flatten)]
    asks: AskFlags,
}

pub fn run(
    Arguments { inputs, usage, policy, output, asks }: Arguments,
) -> Result<ExitCode, Failure> {
    let others: Vec<PathBuf> = usage.iter().chain(&asks.node_types).cloned().collect();
    output.page.check(inputs.paths().chain(&others))?;
    let (asks, notes) = asks.read(inputs.namespace.clone())?;
    let mut question = Question { asks, ..inputs.read_beside(&others)?.0 };
    question.input_notes.extend(notes);
    if usage.is_empty() {
        return output.deliver(kubefit_plan::plan(question)?);
    }
    let usage = Sources { files: usage, ..Sources::default() }.read(|_| None)?;
    let (containers, notes) = advise::advise(&usage, policy.unwrap_or_default());
    let workloads = Workloads::of(&question, inputs.namespace.as_deref());
    let mut plan = workloads.plan(question, &advise::wishes(&containers, &usage))?;
    plan.notes.extend(notes);
    if plan.verdict != Verdict::Fits {
        let message =
            "`explain` takes no usage: apply the patches of `size -o patch` first.".into();
        plan.notes.push(Note { kind: NoteKind::Finding, message });
    }
    plan.notes.sort_by_key(|note| note.kind);
    output.deliver(plan)
}
