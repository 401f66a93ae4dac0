//! `kubefit node run`: becomes a command, on CPUs that no other run holds.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::failure::Failure;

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

/// With no parent left in between, signals, the terminal and the exit status are the command's own.
#[cfg(target_os = "linux")]
pub fn run(
    Arguments { cpus, wait, state_dir, root_dir, command }: Arguments,
) -> Result<ExitCode, Failure> {
    use std::io::{self, ErrorKind, Write};
    use std::os::unix::process::CommandExt;

    use kubefit_pin::runs::{Outcome, take_cpus};

    let tell = |shortage: &str| _ = writeln!(io::stderr(), "waiting: {shortage}");
    let (message, code) = match take_cpus(cpus.into(), state_dir, &root_dir, wait.then_some(&tell))?
    {
        Outcome::TooFewFree(shortage) => (format!("{shortage}\n  help: add --wait to queue"), 1),
        Outcome::Pinned(_lock) => {
            let cause = std::process::Command::new(&command[0]).args(&command[1..]).exec();
            let code = if cause.kind() == ErrorKind::NotFound { 127 } else { 126 };
            (format!("cannot run {:?}: {cause}", command[0]), code)
        }
    };
    let _ = anstream::stderr().write_all(kubefit_report::text::error(&message).as_bytes());
    Ok(ExitCode::from(code))
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Arguments) -> Result<ExitCode, Failure> {
    let cause = "only Linux can pin a command".to_owned();
    Err(Failure::Usage { cause, help: "run this on a Linux host" })
}
