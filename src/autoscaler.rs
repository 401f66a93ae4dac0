//! `kubefit autoscaler`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use kubefit_live::{AutoscalerOptions, HistorySource};
use kubefit_model::{DEFAULT_RECOMMENDER, DeclaredGroup, NodeType, SchedulerConfig};
use kubefit_resize::Settings;
use kubefit_size::Policy;

use crate::answer::deliver_text;
use crate::failure::Failure;
use crate::flag_values::interval;
use crate::operations::{ElectionFlags, OperationFlags};
use crate::prometheus_flags::PrometheusFlags;
use crate::release_flags::ReleaseFlags;
use crate::serving_flags::Component;
use crate::size::tuning::{TuningFlags, policy_name};
use crate::webhook_flags::WebhookFlags;

const COMPONENT: Component = Component { name: "kubefit-autoscaler", port: 10260 };

const AFTER_HELP: &str = "\
The port is 10260. The Lease is kubefit-autoscaler, with any other recommender's name added.

Examples:
  kubefit autoscaler --print-crds | kubectl apply -f -
  kubefit autoscaler --kubeconfig ~/.kube/config --dry-run --secure-port=0
  kubefit autoscaler --recommender-name kubefit --prometheus http://prometheus:9090

Exit codes: 0 stopped by a signal, 1 lost the lease, 2 cannot start.";

/// Size the pods of a live cluster, as the Vertical Pod Autoscaler does
#[derive(clap::Args)]
#[command(next_line_help = true, after_help = AFTER_HELP, args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    autoscaler: AutoscalerFlags,
    #[command(flatten)]
    operations: OperationFlags,
}

#[derive(clap::Args)]
struct AutoscalerFlags {
    /// How often to read usage and act on it
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = interval)]
    interval: Duration,

    /// vpa, steady or follow [default: follow where it resizes in place, else steady]
    #[arg(long, value_parser = policy_name(), hide_possible_values = true)]
    policy: Option<Policy>,

    /// Serve the VPAs that list this name in spec.recommenders
    #[arg(long, value_name = "NAME", default_value = DEFAULT_RECOMMENDER)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    recommender_name: String,

    /// The types that NodePools choose from; without any, all count as room
    #[arg(long, value_name = "FILE")]
    node_types: Option<PathBuf>,
    /// More nodes like those with this label can be added, up to MAX in all. Repeatable
    #[arg(long, value_name = "LABEL=VALUE:MAX", value_parser = crate::pool_flags::group)]
    pool: Vec<DeclaredGroup>,

    /// Write nothing: log what would be done
    #[arg(long)]
    dry_run: bool,

    /// Print the CustomResourceDefinitions, for a cluster that lacks VPA's
    #[arg(long)]
    print_crds: bool,

    #[command(flatten)]
    tuning: TuningFlags,
    #[command(flatten, next_help_heading = "History")]
    prometheus: PrometheusFlags,
    #[command(flatten)]
    webhook: WebhookFlags,
    #[command(flatten, next_help_heading = "Release")]
    release: ReleaseFlags,

    #[command(flatten)]
    election: ElectionFlags,
}

pub fn run(Arguments { autoscaler, operations }: Arguments) -> Result<ExitCode, Failure> {
    if autoscaler.print_crds {
        return deliver_text(include_str!("../charts/kubefit/definitions/autoscaler.json"));
    }
    operations.run(COMPONENT, |mut operations| {
        (operations.overrides, operations.without_effect) = autoscaler.release.read();
        Ok(kubefit_live::run_autoscaler(autoscaler.options()?, operations)?)
    })
}

impl AutoscalerFlags {
    fn options(self) -> Result<AutoscalerOptions, Failure> {
        let node_types = self.node_types.as_deref().map(kubefit_input::read_node_types);
        let node_types = node_types.transpose()?.unwrap_or_default();
        node_types.notes.iter().for_each(|note| tracing::warn!("{note}"));
        let history = history(self.prometheus)?;
        let mut election = SchedulerConfig::default().leader_election;
        self.election.apply_to(&mut election);
        let settings = Settings {
            recommender: self.recommender_name.into(),
            policy: self.policy,
            tuning: self.tuning.read(self.policy)?,
            interval: self.interval,
            node_types: node_types
                .types
                .into_iter()
                .map(|it| NodeType { node: it.node, price: it.price.unwrap_or(0.0) })
                .collect(),
            groups: self.pool,
            loads_history: history.is_some(),
            ..Settings::default()
        };
        let (webhook, is_dry_run) = (self.webhook.options(), self.dry_run);
        Ok(AutoscalerOptions { settings, election, webhook, history, is_dry_run })
    }
}

fn history(flags: PrometheusFlags) -> Result<Option<HistorySource>, Failure> {
    let Some(first) = flags.source(None)? else { return Ok(None) };
    first.check()?;
    Ok(Some(Arc::new(move |namespace| {
        let source = flags.source(Some(namespace)).map_err(|failure| failure.to_string())?;
        Ok(source.unwrap_or_else(|| first.clone()))
    })))
}
