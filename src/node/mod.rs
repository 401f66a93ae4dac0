//! `kubefit node`: the commands that work on one machine.

use std::process::ExitCode;

use crate::failure::Failure;

/// Pins CPUs on one machine, and checks and repairs the kubelet's record of them
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    match arguments.command {}
}
