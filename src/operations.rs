//! The flags that long-running commands share with Kubernetes' own components.

use std::process::ExitCode;
use std::time::Duration;

use clap::ArgAction;
use kubefit_live::{Logging, Operations};
use kubefit_model::LeaderElection;

use crate::failure::Failure;
use crate::flag_values::{boolean, duration, path};
use crate::serving_flags::{Component, ServingFlags};

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
pub struct ElectionFlags {
    /// Work only while holding a Lease [default: true]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1,
        require_equals = true, default_missing_value = "true", value_parser = boolean)]
    leader_elect: Option<bool>,

    /// How long a standby waits for a silent leader [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_lease_duration: Option<Duration>,

    /// How long a leader works on without a renewal [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_renew_deadline: Option<Duration>,

    /// The pause between tries [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    leader_elect_retry_period: Option<Duration>,

    /// The Lease's name
    #[arg(long, value_name = "NAME")]
    leader_elect_resource_name: Option<String>,

    /// The Lease's namespace [default: kube-system]
    #[arg(long, value_name = "NAME")]
    leader_elect_resource_namespace: Option<String>,

    #[arg(long = "leader-elect-resource-lock", hide = true, value_parser = ["leases"])]
    _resource_lock: Option<String>,
}

#[derive(clap::Args)]
pub struct OperationFlags {
    /// The kubeconfig to connect with [default: the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    kubeconfig: Option<String>,

    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME", help_heading = "Connection")]
    context: Option<String>,

    /// The API server's address, in place of the kubeconfig's
    #[arg(long, value_name = "URL", help_heading = "Connection")]
    master: Option<String>,

    /// The format of the log on standard error
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text",
        help_heading = "Log")]
    logging_format: String,

    /// From 2, each write is logged
    #[arg(short, long = "v", value_name = "LEVEL", default_value_t = 0, help_heading = "Log")]
    verbosity: u8,

    #[command(flatten)]
    serving: ServingFlags,
}

impl OperationFlags {
    /// Runs `command`. A failure is told in the log's format.
    pub fn run(
        self,
        component: Component,
        command: impl FnOnce(Operations) -> Result<(), Failure>,
    ) -> Result<ExitCode, Failure> {
        let logging = Logging { is_json: self.logging_format == "json", verbosity: self.verbosity };
        logging.start();
        match self.settle(component).and_then(command) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(failure) if logging.is_json => {
                tracing::error!("{failure}");
                Ok(failure.exit_code())
            }
            Err(failure) => Err(failure),
        }
    }

    fn settle(self, component: Component) -> Result<Operations, Failure> {
        Ok(Operations {
            kubeconfig: path(self.kubeconfig),
            context: self.context,
            master: self.master.filter(|address| !address.is_empty()),
            serving: self.serving.settle(component)?,
            ..Operations::default()
        })
    }
}

impl ElectionFlags {
    pub fn apply_to(self, it: &mut LeaderElection) {
        it.enabled = self.leader_elect.unwrap_or(it.enabled);
        it.lease_duration = self.leader_elect_lease_duration.unwrap_or(it.lease_duration);
        it.renew_deadline = self.leader_elect_renew_deadline.unwrap_or(it.renew_deadline);
        it.retry_period = self.leader_elect_retry_period.unwrap_or(it.retry_period);
        if let Some(name) = self.leader_elect_resource_name {
            it.lease_name = Some(name.into());
        }
        if let Some(namespace) = self.leader_elect_resource_namespace {
            it.lease_namespace = namespace.into();
        }
    }
}
