//! `kubefit size`

pub mod advise;
mod replay;
pub mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_model::{CPU, ContainerId, MEMORY, Size};
use kubefit_plan::{Current, Workloads};
use kubefit_report::Advice;
use kubefit_size::Policy;

use crate::answer::{self, Format, PageFlag};
use crate::checkpoints;
use crate::failure::Failure;
use crate::inputs::Inputs;
use crate::prometheus_flags::PrometheusFlags;
use crate::replacement;
use replay::ReplayFlags;
use usage::Sources;

const AFTER_HELP: &str = "\
Examples:
  # What should each container request, and how would that have gone?
  kubefit size --usage usage.csv --backtest
  kubefit size --prometheus http://localhost:9090 -n shop

  # What would it save, and would it still fit? Then the patches
  kubefit size --usage usage.csv -c cluster.json
  kubefit size --usage usage.csv -f app.yaml -o patch

Exit codes: 0 fits or no cluster given, 1 does not fit, 2 bad input or usage, 3 cannot tell.";

/// Recommend requests from usage, and show how they would have gone
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP,
    next_line_help = true,
    group = clap::ArgGroup::new("samples").args(["usage", "prometheus"]),
    group = clap::ArgGroup::new("history")
        .args(["usage", "prometheus", "checkpoints"]).multiple(true).required(true),
    mut_group("existing", |group| group.required(false)),
    mut_arg("namespace", |flag| flag.help("Size only this namespace; also for objects that name none")),
)]
pub struct Arguments {
    /// Usage as CSV, Grafana's export or saved Prometheus replies. Repeatable
    #[arg(long, value_name = "PATH")]
    usage: Vec<PathBuf>,

    /// `steady` for a manifest, `follow` for resizing in place, or `vpa`
    #[arg(long, value_name = "NAME", default_value = "steady", hide_possible_values = true)]
    #[arg(value_parser = advise::policy_name())]
    policy: Policy,

    /// `text` or `markdown` for a summary, `json` for all, `patch` for kubectl
    #[arg(short, long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
    output: Output,

    #[command(flatten)]
    page: PageFlag,

    /// VPA's checkpoints, to size from or to go on from. Repeatable
    #[arg(long, value_name = "PATH")]
    checkpoints: Vec<PathBuf>,

    /// Save the history as VPA's checkpoints. The file is replaced atomically
    #[arg(long, value_name = "FILE")]
    write_checkpoints: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Backtest")]
    replay: ReplayFlags,

    #[command(flatten, next_help_heading = "Current requests, and the check that new ones fit")]
    inputs: Inputs,

    #[command(flatten, next_help_heading = "Prometheus")]
    prometheus: PrometheusFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
    Markdown,
    Patch,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    arguments.check()?;
    let advice = arguments.advice()?;
    arguments.page.save(&advice)?;
    match arguments.output {
        Output::Markdown => answer::deliver_markdown(advice),
        Output::Text => Format::Text.deliver(advice),
        Output::Json => Format::Json.deliver(advice),
        Output::Patch => answer::deliver_patches(&advice),
    }
}

impl Arguments {
    fn advice(&self) -> Result<Advice, Failure> {
        let namespace = self.inputs.namespace.as_deref();
        let prometheus = self.prometheus.source(namespace)?;
        let (question, _) = self.inputs.read_beside(self.usage.iter().chain(&self.checkpoints))?;
        let workloads = Workloads::of(&question, namespace);
        let stored = checkpoints::read(&self.checkpoints)?;
        let rewritten = self.write_checkpoints.as_deref();
        if let Some(path) = rewritten.filter(|it| replacement::is_among(it, &self.checkpoints)) {
            stored.check_rewrite(path)?;
        }
        let sources =
            Sources { files: self.usage.clone(), prometheus, stored, traced: self.page.is_given() };

        // An ambiguous name is refused below, where it is looked up again.
        let today = |id: &ContainerId| match workloads.find(id) {
            Ok(Some(current)) => (current.containers, requests(&current)),
            _ => (1, None),
        };
        let (mut usage, every) = self.replay.read(&sources, self.policy, today)?;
        // Before -n narrows the answer, so that no history is lost.
        if let Some(path) = &self.write_checkpoints {
            sources
                .stored
                .write(path, usage.containers.iter().map(|(id, it)| (id, &it.history)))?;
        }
        if let Some(namespace) = namespace {
            usage::keep_to(namespace, &mut usage)?;
        }

        let (containers, notes) = advise::advise(&usage, self.policy);
        let tracks = usage.containers.iter_mut();
        let traces = tracks.filter_map(|(id, it)| Some((id.clone(), it.trace.take()?))).collect();
        let mut advice =
            Advice { policy: self.policy, containers, sizing: None, replay: None, traces, notes };
        if self.inputs.is_given() {
            let sizing = workloads.size(question, &advise::wishes(&advice.containers, &usage))?;
            advice.notes.extend_from_slice(&sizing.notes);
            advice.notes.extend(sizing.fit.iter().flat_map(|plan| plan.notes.clone()));
            advice.sizing = Some(sizing);
        }
        if let Some(every) = every {
            self.replay.finish(usage, every, &mut advice)?;
        }
        advice.notes.sort_by_key(|note| note.kind);
        Ok(advice)
    }

    fn check(&self) -> Result<(), Failure> {
        let refuse = |cause, help| Err(Failure::Usage { cause, help });
        if self.output == Output::Patch && !self.inputs.is_given() {
            return refuse("-o patch needs the workloads to patch".into(), "pass -f, -c or --live");
        }
        let read: Vec<_> = self.usage.iter().chain(self.inputs.paths()).collect();
        // Checkpoints may be written back to where they came from.
        let beside_timeline = self.checkpoints.iter().chain(&self.write_checkpoints).collect();
        for (flag, path, others) in [
            ("--timeline", &self.replay.timeline, beside_timeline),
            ("--write-checkpoints", &self.write_checkpoints, Vec::new()),
        ] {
            replacement::check(flag, path.as_deref(), read.iter().copied().chain(others))?;
        }
        let written = self.replay.timeline.iter().chain(&self.write_checkpoints);
        self.page.check(read.into_iter().chain(&self.checkpoints).chain(written))
    }
}

/// `None` for a container that requests neither resource.
fn requests(Current { requests, .. }: &Current) -> Option<Size> {
    let [cpu, memory] = [requests.amount(CPU).millis(), requests.amount(MEMORY).units()]
        .map(|amount| u64::try_from(amount).unwrap_or(u64::MAX));
    Some(Size::new(cpu, memory)).filter(|size| *size != Size::default())
}
