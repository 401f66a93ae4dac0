//! `kubefit size`

mod checkpoints;
mod prices;
mod replay;
pub mod tuning;
pub mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_plan::{Advice, Source, Workloads, add_backtest, advise, keep_to, read_for_backtest};
use kubefit_size::Policy;

use crate::answer::{self, Format, PageFlag};
use crate::failure::Failure;
use crate::inputs::{Inputs, Read};
use crate::progress::Progress;
use crate::prometheus_flags::PrometheusFlags;
use crate::replacement;
use prices::PriceFlags;
use replay::ReplayFlags;
use tuning::TuningFlags;
use usage::UsageReader;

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
    #[arg(value_parser = tuning::policy_name())]
    policy: Policy,

    /// `text` or `markdown`, `json` for all, `patch` or `kustomize` to apply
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

    #[command(flatten)]
    tuning: TuningFlags,

    #[command(flatten)]
    prices: PriceFlags,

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
    Kustomize,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    arguments.check()?;
    let (advice, cluster) = arguments.advice()?;
    arguments.page.save(&advice, cluster)?;
    match arguments.output {
        Output::Markdown => answer::deliver_markdown(advice),
        Output::Text => Format::Text.deliver(advice),
        Output::Json => Format::Json.deliver(advice),
        Output::Patch => answer::deliver_patches(&advice, |sizing| &sizing.patches),
        Output::Kustomize => answer::deliver_patches(&advice, |sizing| &sizing.overlay),
    }
}

impl Arguments {
    /// With the name of the cluster.
    fn advice(&self) -> Result<(Advice, String), Failure> {
        let namespace = self.inputs.namespace.as_deref();
        let prometheus = self.prometheus.source(namespace)?;
        let tuning = self.tuning.read(Some(self.policy))?;
        let others = self.usage.iter().chain(&self.checkpoints).chain(&self.prices.node_types);
        let Read { mut question, cluster, .. } = self.inputs.read_beside(others)?;
        let prices = self.prices.read(&mut question)?;
        let mut workloads = Workloads::of(&question, namespace);
        let stored = checkpoints::read(&self.checkpoints)?;
        let rewritten = self.write_checkpoints.as_deref();
        if let Some(path) = rewritten.filter(|path| replacement::is_among(path, &self.checkpoints))
        {
            checkpoints::check_rewrite(&stored, path)?;
        }
        let reader = UsageReader { files: &self.usage, prometheus };
        let source = Source {
            read: &|workloads, open| reader.read(workloads, open),
            can_be_read_again: reader.can_be_read_again(),
            stored: &stored,
            is_traced: self.page.is_given(),
        };
        let (mut usage, intervals) = if self.replay.backtest {
            let (usage, intervals) =
                read_for_backtest(&source, &workloads, self.policy, tuning, self.replay.every)?;
            (usage, Some(intervals))
        } else {
            (source.tracks(&workloads, |_, _| None)?, None)
        };
        // Before -n narrows the answer, so that no history is lost.
        rewritten.map(|path| checkpoints::write(&stored, path, &usage)).transpose()?;
        namespace.map(|namespace| keep_to(namespace, &mut usage)).transpose()?;

        let _progress = Progress::start("Sizing");
        let question = self.inputs.is_given().then_some(question);
        let mut advice =
            Advice { prices, ..advise(&mut usage, self.policy, tuning, &mut workloads, question)? };
        let timelines = intervals.map(|intervals| add_backtest(&mut advice, usage, intervals));
        if let Some((path, timelines)) = self.replay.timeline.as_ref().zip(timelines) {
            let paired =
                Vec::from_iter(advice.containers.iter().zip(timelines.iter().map(Vec::as_slice)));
            replacement::write(path, |file| kubefit_report::write_timeline(&paired, file))?;
        }
        Ok((advice, cluster))
    }

    fn check(&self) -> Result<(), Failure> {
        let refuse = |cause, help| Err(Failure::Usage { cause, help });
        for (is_given, cause) in [
            (self.output == Output::Patch, "-o patch needs the workloads to patch"),
            (self.output == Output::Kustomize, "-o kustomize needs the workloads to patch"),
            (self.prices.is_given(), "a saving needs the current sizes"),
        ] {
            if is_given && !self.inputs.is_given() {
                return refuse(cause.into(), "pass -f, -c or --live");
            }
        }
        let read = self.usage.iter().chain(self.inputs.paths()).chain(&self.prices.node_types);
        let read: Vec<_> = read.collect();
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
