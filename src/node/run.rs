//! `kubefit node run`: becomes a command, on CPUs that no other run holds.

#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod ledger;
#[cfg(target_os = "linux")]
mod process;

use std::ffi::OsString;
use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use launch::run;

const AFTER_HELP: &str = "\
Examples:
  kubefit node run --cpus 2 -- ./benchmark
  kubefit node run --cpus 4 --wait -- make -j4

Exit codes: the command's own; or 1 too few CPUs are free, 2 refused or bad usage,
126 the command cannot be run, 127 it was not found.";

/// Runs a command on CPUs that no other run holds (Linux)
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub struct Arguments {
    /// How many CPUs (hardware threads) to take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    cpus: u16,
    /// Queue until enough CPUs are free
    #[arg(long)]
    wait: bool,
    /// Where runs record their CPUs [default: /run/kubefit for root, else /tmp/kubefit-UID]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The kubelet's root folder, to see whether it pins CPUs here
    #[arg(long, value_name = "DIR", default_value = "/var/lib/kubelet")]
    root_dir: PathBuf,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Arguments) -> Result<std::process::ExitCode, crate::failure::Failure> {
    let cause = "only Linux can pin a command".to_owned();
    Err(crate::failure::Failure::Usage { cause, help: "run this on a Linux host" })
}
