//! `kubefit node inspect` and `kubefit node repair`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use kubefit_pin::Topology;
use kubefit_pin::checkup::{self, Kubelet, KubeletVersion};
use kubefit_report::RepairOutcome;

use super::root;
use crate::answer::Output;
use crate::failure::Failure;

const DEFAULT_ROOT: &str = "/var/lib/kubelet";
const THIS_MACHINE: &str = "host";
const TOPOLOGY_HELP: &str =
    "give --topology host for this machine, or a file saved from `lscpu -p` on the node";

/// Checks the kubelet's state files, shows who holds which CPU, and says if it would start
#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 would start, 1 would not, 2 bad input or usage, 3 cannot tell."
)]
pub struct Inspect {
    /// The kubelet's root folder, or a copy of it
    #[arg(long, value_name = "DIR", default_value = DEFAULT_ROOT)]
    root_dir: PathBuf,
    /// The KubeletConfiguration that it is to start with
    #[arg(long, value_name = "FILE")]
    kubelet_config: Option<PathBuf>,
    /// The release that is to start, such as 1.34
    #[arg(long, value_name = "VERSION")]
    kubelet_version: Option<KubeletVersion>,
    /// Saved `lscpu -p`, `lscpu -e` or cAdvisor machine info, or `host`
    #[arg(long, value_name = "FILE|host")]
    topology: Option<PathBuf>,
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
    let kubelet = arguments.kubelet()?;
    arguments.output.deliver(checkup::inspect(&root::read(&arguments.root_dir)?, &kubelet))
}

pub fn repair(Repair { target, write }: &Repair) -> Result<ExitCode, Failure> {
    let kubelet = target.kubelet()?;
    let before = root::read(&target.root_dir)?;
    if kubelet.topology.is_none() {
        let cause = format!("outside {DEFAULT_ROOT}, the files may be from another machine");
        return Err(Failure::Usage { cause, help: TOPOLOGY_HELP });
    }
    let repair = checkup::repair(&before, &kubelet);
    let backups = write.then(|| root::write(&target.root_dir, &before, &repair.changes));
    target.output.deliver(RepairOutcome { backups: backups.transpose()?, repair })
}

impl Inspect {
    fn kubelet(&self) -> Result<Kubelet, Failure> {
        let config = self.kubelet_config.as_deref().map(kubefit_input::read_kubelet_config);
        let is_default_root = self.root_dir == Path::new(DEFAULT_ROOT);
        let source =
            self.topology.as_deref().or(is_default_root.then_some(Path::new(THIS_MACHINE)));
        Ok(Kubelet {
            config: config.transpose()?,
            version: self.kubelet_version,
            topology: source.map(topology).transpose()?,
        })
    }
}

fn topology(source: &Path) -> Result<Topology, Failure> {
    let topology = if source.as_os_str() == THIS_MACHINE {
        Topology::from_sysfs("/sys")
    } else {
        Topology::parse(&kubefit_input::read_small_text(source)?)
    };
    topology.map_err(|cause| Failure::Usage {
        cause: format!("{}: {cause}", source.display()),
        help: TOPOLOGY_HELP,
    })
}
