//! `kubefit scheduler`

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_live::SchedulerOptions;

use crate::failure::Failure;

const AFTER_HELP: &str = "\
Example:
  kubefit scheduler --config scheduler.yaml --secure-port=0";

/// Schedule the pods of a live cluster, as kube-scheduler does
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// A KubeSchedulerConfiguration; its profiles say which pods to schedule
    #[arg(long, value_name = "FILE")]
    config: PathBuf,

    /// The port for HTTPS endpoints. There are none yet, so it must be 0
    #[arg(long, value_name = "PORT")]
    secure_port: u16,

    /// The kubeconfig to connect with
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let Arguments { config, secure_port, kubeconfig, context } = arguments;
    if secure_port != 0 {
        return Err(Failure::Usage {
            cause: format!("cannot serve on port {secure_port}: there are no HTTPS endpoints yet"),
            help: "pass --secure-port=0",
        });
    }
    let config = kubefit_input::read_config(&config)?;
    kubefit_live::run_scheduler(config, SchedulerOptions { kubeconfig, context, seed: 0 })?;
    Ok(ExitCode::SUCCESS)
}
