//! `kubefit node pin`

use std::path::PathBuf;
use std::process::ExitCode;

use kubefit_live::{Logging, PinOptions};
use kubefit_pin::{CpuSet, PolicyOptions, TopologyManager, TopologyPolicy};

use super::machine::{DEFAULT_ROOT, DEFAULT_STATE_DIR};
use crate::failure::Failure;

const AFTER_HELP: &str = "\
The runtime must have NRI switched on, and the kubelet's CPU policy must be none.

Example:
  kubefit node pin --reserved-cpus 0-1

Exit codes: 0 stopped by a signal, 2 cannot start, or the kubelet now pins containers itself.";

/// Gives containers CPUs of their own, as a plugin of containerd or CRI-O
#[derive(clap::Args)]
#[command(next_line_help = true, after_help = AFTER_HELP, args_override_self = true)]
pub struct Arguments {
    /// The CPUs that no container gets for itself, such as 0-1 [default: the first]
    #[arg(long, value_name = "CPUS")]
    reserved_cpus: Option<CpuSet>,
    /// Where the pins are recorded
    #[arg(long, value_name = "DIR", default_value = DEFAULT_STATE_DIR)]
    state_dir: PathBuf,
    /// The runtime's NRI socket
    #[arg(long, value_name = "FILE", default_value = "/var/run/nri/nri.sock")]
    socket: PathBuf,
    /// As the kubelet's: none, best-effort, restricted or single-numa-node
    #[arg(long, value_name = "POLICY", default_value = "none")]
    topology_policy: TopologyPolicy,
    /// As the kubelet's cpuManagerPolicyOptions, such as full-pcpus-only=true
    #[arg(long, value_name = "NAME=BOOL,...", value_parser = policy_options)]
    policy_options: Option<PolicyOptions>,
    /// The kubelet's root folder, to see whether it pins containers here
    #[arg(long, value_name = "DIR", default_value = DEFAULT_ROOT)]
    root_dir: PathBuf,
    /// Where the machine's sysfs is mounted
    #[arg(long, value_name = "DIR", default_value = "/sys")]
    sysfs: PathBuf,
    /// The format of the log on standard error
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    logging_format: String,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    Logging { is_json: arguments.logging_format == "json", verbosity: 0 }.start();
    kubefit_live::run_pin(PinOptions {
        socket: arguments.socket,
        state_dir: arguments.state_dir,
        kubelet_root: arguments.root_dir,
        sysfs: arguments.sysfs,
        reserved: arguments.reserved_cpus.unwrap_or_default(),
        policy: arguments.policy_options.unwrap_or_default(),
        manager: TopologyManager {
            policy: arguments.topology_policy,
            ..TopologyManager::default()
        },
    })?;
    Ok(ExitCode::SUCCESS)
}

fn policy_options(text: &str) -> Result<PolicyOptions, kubefit_pin::OptionError> {
    let pairs =
        text.split_terminator(',').map(|pair| pair.split_once('=').unwrap_or((pair, "true")));
    PolicyOptions::parse(pairs)
}
