//! `kubefit node inspect` and `kubefit node repair`.

use std::process::ExitCode;

use kubefit_pin::checkup::{self, KubeletVersion};
use kubefit_pin::root_folder;
use kubefit_report::RepairOutcome;

use super::machine::{MachineFlags, require_topology};
use crate::answer::Output;
use crate::failure::Failure;

/// Checks the kubelet's state files, shows who holds which CPU, and says if it would start
#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 would start, 1 would not, 2 bad input or usage, 3 cannot tell."
)]
pub struct Inspect {
    #[command(flatten)]
    machine: MachineFlags,
    /// The release that is to start, such as 1.34
    #[arg(long, value_name = "VERSION")]
    kubelet_version: Option<KubeletVersion>,
    #[command(flatten)]
    output: Output,
}

/// Mends the kubelet's state files, keeping every assignment that can stay
#[derive(clap::Args)]
pub struct Repair {
    #[command(flatten)]
    target: Inspect,
    /// Make the change, after a backup. The kubelet must be stopped
    #[arg(long)]
    write: bool,
}

pub fn inspect(arguments: &Inspect) -> Result<ExitCode, Failure> {
    let kubelet = arguments.machine.kubelet(arguments.kubelet_version)?;
    arguments.output.deliver(checkup::inspect(&arguments.machine.root()?, &kubelet))
}

pub fn repair(Repair { target, write }: &Repair) -> Result<ExitCode, Failure> {
    let kubelet = target.machine.kubelet(target.kubelet_version)?;
    let before = root_folder::read(&target.machine.root_dir)?;
    require_topology(&kubelet)?;
    let repair = checkup::repair(&before, &kubelet);
    let backups =
        write.then(|| root_folder::write(&target.machine.root_dir, &before, &repair.changes));
    target.output.deliver(RepairOutcome { backups: backups.transpose()?, repair })
}
