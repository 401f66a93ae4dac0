//! `kubefit completions`

use std::process::ExitCode;

use clap_complete::Shell;

use crate::answer::deliver_text;
use crate::failure::Failure;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(
    Arguments { shell }: Arguments,
    mut command: clap::Command,
) -> Result<ExitCode, Failure> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "kubefit", &mut script);
    deliver_text(script)
}
