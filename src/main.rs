//! The `kubefit` command: arguments, wiring and exit codes.

mod answer;
mod asks;
mod autoscaler;
mod completions;
mod connection;
mod example;
mod explain;
mod failure;
mod flag_values;
mod inert_flags;
mod inputs;
mod node;
mod node_types;
mod operations;
mod plan;
mod pool_flags;
mod progress;
mod prometheus_flags;
mod release_flags;
mod replacement;
mod scheduler;
mod serving_flags;
mod size;
mod snapshot;
mod webhook_flags;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Examples:
  kubefit example
  kubefit plan --live -f app.yaml
  kubefit plan -c cluster.yaml -f app.yaml
  kubefit explain web -c cluster.yaml -f app.yaml
  kubefit size --usage usage.csv --backtest

Exit codes: 0 fits, 1 does not fit, 2 bad input or usage, 3 cannot tell.";

/// Sizes Kubernetes pods, and places them by kube-scheduler's rules, on files or on a live cluster
#[derive(Parser)]
#[command(name = "kubefit", bin_name = "kubefit", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Plan(Box<plan::Arguments>),
    Explain(Box<explain::Arguments>),
    Size(Box<size::Arguments>),
    Snapshot(snapshot::Arguments),
    Scheduler(Box<scheduler::Arguments>),
    Autoscaler(Box<autoscaler::Arguments>),
    Node(Box<node::Arguments>),
    Example(example::Arguments),
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    let outcome = match parse().command {
        Command::Plan(arguments) => plan::run(*arguments),
        Command::Explain(arguments) => explain::run(*arguments),
        Command::Size(arguments) => size::run(*arguments),
        Command::Snapshot(arguments) => snapshot::run(arguments),
        Command::Scheduler(arguments) => scheduler::run(*arguments),
        Command::Autoscaler(arguments) => autoscaler::run(*arguments),
        Command::Node(arguments) => node::run(*arguments),
        Command::Example(arguments) => example::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Arguments::command()),
    };
    outcome.unwrap_or_else(|failure| failure.report())
}

/// kubectl runs a program named `kubectl-fit` for `kubectl fit`.
fn parse() -> Arguments {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let mut command = Arguments::command();
    if program.file_stem().is_some_and(|name| name == "kubectl-fit") {
        command = command.bin_name("kubectl fit");
    }
    Arguments::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}
