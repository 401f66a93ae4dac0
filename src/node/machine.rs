//! The flags that say which machine, and which kubelet, to read.

use std::path::{Path, PathBuf};

use kubefit_pin::Topology;
use kubefit_pin::checkup::{Kubelet, KubeletVersion, Root};
use kubefit_pin::pinning::Record;

use crate::failure::Failure;

pub const DEFAULT_ROOT: &str = "/var/lib/kubelet";
pub const DEFAULT_STATE_DIR: &str = "/var/lib/kubefit/pin";
const THIS_MACHINE: &str = "host";
const TOPOLOGY_HELP: &str =
    "give --topology host for this machine, or a file saved from `lscpu -p` on the node";

#[derive(clap::Args)]
pub struct MachineFlags {
    /// The kubelet's root folder, or a copy of it
    #[arg(long, value_name = "DIR", default_value = DEFAULT_ROOT)]
    pub root_dir: PathBuf,
    /// The kubelet's KubeletConfiguration
    #[arg(long, value_name = "FILE")]
    kubelet_config: Option<PathBuf>,
    /// Saved `lscpu -p`, `lscpu -e` or cAdvisor machine info, or `host`
    #[arg(long, value_name = "FILE|host")]
    topology: Option<PathBuf>,
    /// The state folder of `node pin` [default: /var/lib/kubefit/pin, with the default root]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl MachineFlags {
    pub fn root(&self) -> Result<Root, Failure> {
        let usual =
            (self.root_dir == Path::new(DEFAULT_ROOT)).then_some(Path::new(DEFAULT_STATE_DIR));
        let pinned = self.state_dir.as_deref().or(usual).and_then(Record::read);
        Ok(Root { pinned, ..kubefit_pin::root_folder::read(&self.root_dir)? })
    }

    pub fn kubelet(&self, version: Option<KubeletVersion>) -> Result<Kubelet, Failure> {
        let config = self.kubelet_config.as_deref().map(kubefit_input::read_kubelet_config);
        let is_default_root = self.root_dir == Path::new(DEFAULT_ROOT);
        let source =
            self.topology.as_deref().or(is_default_root.then_some(Path::new(THIS_MACHINE)));
        Ok(Kubelet {
            config: config.transpose()?,
            version,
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

pub fn require_topology(kubelet: &Kubelet) -> Result<(), Failure> {
    if kubelet.topology.is_some() {
        return Ok(());
    }
    let cause = format!("outside {DEFAULT_ROOT}, the files may be from another machine");
    Err(Failure::Usage { cause, help: TOPOLOGY_HELP })
}
