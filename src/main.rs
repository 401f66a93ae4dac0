//! The `kubefit` command: arguments, wiring and exit codes.

mod failure;
mod scheduler;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Places Kubernetes pods by kube-scheduler's rules, on files or on a live cluster
#[derive(Parser)]
#[command(name = "kubefit", bin_name = "kubefit", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Scheduler(scheduler::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Scheduler(arguments) => scheduler::run(arguments),
    };
    outcome.unwrap_or_else(|failure| failure.report())
}
