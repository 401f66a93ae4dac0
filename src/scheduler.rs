//! `kubefit scheduler`

use std::process::ExitCode;

use kubefit_live::Operations;
use kubefit_model::{NotAVersion, SchedulerConfig, Version};

use crate::failure::Failure;
use crate::flag_values::path;
use crate::inert_flags::InertFlags;
use crate::operations::{ElectionFlags, OperationFlags};
use crate::release_flags::ReleaseFlags;
use crate::serving_flags::Component;

const COMPONENT: Component = Component { name: "kube-scheduler", port: 10259 };

const AFTER_HELP: &str = "\
The port is 10259 and the Lease kube-scheduler, or kubefit-scheduler if no profile is named
default-scheduler. kube-scheduler's other flags are accepted; any without effect is logged.

Examples:
  kubefit scheduler --config scheduler.yaml
  kubefit scheduler --kubeconfig ~/.kube/config --shadow --secure-port=0

Exit codes: 0 stopped by a signal, 1 lost the lease, 2 cannot start.";

/// Schedule the pods of a live cluster, as kube-scheduler does
#[derive(clap::Args)]
#[command(next_line_help = true, after_help = AFTER_HELP, args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    scheduler: SchedulerFlags,
    #[command(flatten)]
    operations: OperationFlags,
}

#[derive(clap::Args)]
struct SchedulerFlags {
    /// A KubeSchedulerConfiguration [default: one profile, default-scheduler]
    #[arg(long, value_name = "FILE")]
    config: Option<String>,

    /// Write nothing: compare the running scheduler's decisions with kubefit's
    #[arg(long)]
    shadow: bool,

    #[arg(long, hide = true)]
    ignore_resource_claims: bool,

    /// Writes a second, without --config; negative for no limit [default: 50]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true, help_heading = "Connection")]
    kube_api_qps: Option<f32>,

    /// Writes in a burst, without --config [default: 100]
    #[arg(long, value_name = "COUNT", help_heading = "Connection")]
    kube_api_burst: Option<u32>,

    #[arg(long, hide = true)]
    write_config_to: Option<String>,

    #[arg(long, hide = true, value_parser = emulated_version)]
    emulated_version: Option<Version>,

    #[command(flatten, next_help_heading = "Release")]
    release: ReleaseFlags,

    #[command(flatten)]
    election: ElectionFlags,
    #[command(flatten)]
    inert: InertFlags,
}

pub fn run(Arguments { scheduler, operations }: Arguments) -> Result<ExitCode, Failure> {
    operations.run(COMPONENT, |operations| scheduler.run(operations))
}

impl SchedulerFlags {
    fn run(self, mut operations: Operations) -> Result<(), Failure> {
        if path(self.write_config_to.clone()).is_some() {
            return Err(Failure::Usage {
                cause: "kubefit cannot honour --write-config-to".into(),
                help: "have kube-scheduler write the file; kubefit reads it as it is",
            });
        }
        let mut config = self.config(&mut operations)?;
        self.election.apply_to(&mut config.leader_election);
        let (mut overrides, other_gates) = self.release.read();
        overrides.version = overrides.version.or(self.emulated_version);
        operations.overrides = overrides;
        operations.without_effect.extend(self.inert.0.into_iter().chain(other_gates));
        operations.without_effect.append(&mut config.ignored);
        if self.shadow {
            return Ok(kubefit_live::run_shadow(&config, operations)?);
        }
        operations
            .without_effect
            .extend(self.ignore_resource_claims.then(|| "--ignore-resource-claims".into()));
        Ok(kubefit_live::run_scheduler(&config, operations)?)
    }

    /// As in kube-scheduler, a file goes before the flags for the connection.
    fn config(&self, operations: &mut Operations) -> Result<SchedulerConfig, Failure> {
        let Some(file) = path(self.config.clone()) else {
            let mut config = SchedulerConfig::default();
            let it = &mut config.connection;
            it.qps = self.kube_api_qps.filter(|qps| qps.is_normal()).unwrap_or(it.qps);
            it.burst = self.kube_api_burst.filter(|&burst| burst != 0).unwrap_or(it.burst);
            return Ok(config);
        };
        let config = kubefit_input::read_config(&file)?;
        let displaced = path(config.connection.kubeconfig.clone()).and_then(|named| {
            operations.kubeconfig.replace(named.clone()).filter(|path| *path != named)
        });
        let overruled = [
            displaced.map(|_| "--kubeconfig"),
            self.kube_api_qps.map(|_| "--kube-api-qps"),
            self.kube_api_burst.map(|_| "--kube-api-burst"),
        ];
        let names = overruled.into_iter().flatten().map(|flag| format!("{flag} beside --config"));
        operations.without_effect.extend(names);
        Ok(config)
    }
}

fn emulated_version(text: &str) -> Result<Version, NotAVersion> {
    text.trim_start_matches("kube=").parse()
}
