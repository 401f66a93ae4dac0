//! `kubefit node`: the commands that work on one machine.

mod agent;
mod checkup;
mod machine;
mod pin;
mod run;

use std::process::ExitCode;

use crate::failure::Failure;

/// Pins CPUs on one machine, and checks and repairs the kubelet's record of them
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Inspect(checkup::Inspect),
    Repair(checkup::Repair),
    Pin(pin::Arguments),
    Run(run::Arguments),
    Agent(Box<agent::Arguments>),
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    match arguments.command {
        Command::Inspect(arguments) => checkup::inspect(&arguments),
        Command::Repair(arguments) => checkup::repair(&arguments),
        Command::Pin(arguments) => pin::run(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Agent(arguments) => agent::run(*arguments),
    }
}
