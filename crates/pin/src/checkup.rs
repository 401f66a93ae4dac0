//! Would a kubelet start on its state files, and what makes them fit? No I/O.

mod aligned_room;
mod allocation;
mod cpu;
mod cpu_repair;
mod devices;
mod findings;
mod held;
mod managed;
mod memory;
mod memory_repair;
mod memory_tables;
mod mending;
mod occupancy;
mod options;
mod oversights;
mod pinned;
mod repair;
mod requests;
mod settings;
mod user_namespaces;
mod version;
mod zone_report;

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::KubeletConfig;

pub use findings::{FileReport, Findings, Holder, Holdings, Inspection, Severity, Start};
pub use repair::{FileChange, Repair, repair};
pub use version::KubeletVersion;
pub use zone_report::zone_report;

use crate::Topology;
use crate::pinning::{self, Record};
use crate::state::{AllocationState, ClaimState, CpuState, DeviceState, MemoryState};
use settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateFile {
    Cpu,
    Memory,
    PodStatus,
    Allocated,
    Actuated,
    Claims,
    DevicePlugins,
    /// These two have their path in the root.
    UserNamespace(String),
    /// It may stop a kubelet, and kubefit cannot judge it.
    Unknown(String),
}

impl StateFile {
    /// Those with a fixed name.
    pub const KNOWN: [Self; 7] = [
        Self::Cpu,
        Self::Memory,
        Self::PodStatus,
        Self::Allocated,
        Self::Actuated,
        Self::Claims,
        Self::DevicePlugins,
    ];

    pub fn name(&self) -> &str {
        let [pod_status, allocated, actuated] = AllocationState::FILES;
        match self {
            Self::Cpu => CpuState::FILE,
            Self::Memory => MemoryState::FILE,
            Self::PodStatus => pod_status,
            Self::Allocated => allocated,
            Self::Actuated => actuated,
            Self::Claims => ClaimState::FILE,
            Self::DevicePlugins => DeviceState::FILE,
            Self::UserNamespace(path) | Self::Unknown(path) => path,
        }
    }
}

/// What a kubelet's root folder holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Root {
    pub files: BTreeMap<StateFile, Vec<u8>>,
    /// The names in its `pods` folder, if it has one.
    pub pods: Option<BTreeSet<String>>,
    /// Those that have a folder in their pod's.
    pub containers: BTreeSet<Holder>,
    /// What `node pin` has stored, or why that cannot be read.
    pub pinned: Option<Result<(Record, pinning::Settings), String>>,
}

impl Root {
    fn is_gone(&self, holder: &Holder) -> bool {
        self.pods.as_ref().zip(holder.pod.as_ref()).is_some_and(|(all, pod)| !all.contains(pod))
    }

    fn may_run_pods(&self) -> bool {
        self.pods.as_ref().is_none_or(|pods| !pods.is_empty())
    }
}

/// The kubelet that is to start, as far as it is known.
#[derive(Clone, Debug, Default)]
pub struct Kubelet {
    pub config: Option<KubeletConfig>,
    pub version: Option<KubeletVersion>,
    pub topology: Option<Topology>,
}

pub fn inspect(root: &Root, kubelet: &Kubelet) -> Inspection {
    let mut config = Findings::default();
    let settings = Settings::of(root, kubelet, &mut config);
    let report = |(file, bytes): (&StateFile, &Vec<u8>)| match file {
        StateFile::Cpu => managed::inspect::<CpuState>(bytes, &settings),
        StateFile::Memory => managed::inspect::<MemoryState>(bytes, &settings),
        StateFile::Claims => devices::inspect_claims(bytes, &settings),
        StateFile::DevicePlugins => devices::inspect_plugins(bytes),
        StateFile::UserNamespace(_) => user_namespaces::inspect(file, bytes, &settings),
        StateFile::Unknown(_) => {
            let mut findings = Findings::default();
            let state = if bytes.is_empty() { "it is empty, and " } else { "" };
            findings.doubt(format!("{state}kubefit does not know what the kubelet makes of it."));
            FileReport { file: file.clone(), checksum_ok: None, findings }
        }
        StateFile::PodStatus | StateFile::Allocated | StateFile::Actuated => {
            allocation::inspect(file, bytes, &settings)
        }
    };
    let files = root.files.iter().map(report).collect();
    let cpu_state = root.files.get(&StateFile::Cpu).and_then(|it| CpuState::parse(it).ok());
    let (pinning, pinned) = pinned::inspect(&settings);
    let holdings = pinned.or_else(|| cpu::holdings(&cpu_state?.state, &settings));
    let has_holders = holdings.as_ref().is_some_and(|it| !it.held.is_empty());

    let config_has = |has: fn(&KubeletConfig) -> bool| kubelet.config.as_ref().is_some_and(has);
    let assumed = [
        (kubelet.config.is_none(), "The kubelet's configuration is valid."),
        (kubelet.config.is_some(), "No flag or drop-in file overrides the configuration."),
        (
            kubelet.version.is_none(),
            "The kubelet is 1.18 or later, and new enough for its files and its options.",
        ),
        (
            kubelet.topology.is_none()
                && config_has(|config| {
                    !config.reserved_cpus.is_empty() || config.topology_policy != "none"
                }),
            "The machine has the reserved CPUs, and few enough NUMA nodes for the topology manager.",
        ),
    ];
    let unchecked = [
        (true, "Anything else that can stop a kubelet, such as its other settings."),
        (
            has_holders && root.pods.is_none(),
            "Whether the pods still exist: there is no pods folder.",
        ),
        (
            config_has(|config| config.memory_policy == "Static"),
            "The next boot: memory totals often shift in one, so inspect again after it.",
        ),
    ];
    let (assumed, unchecked) = (applicable(&assumed), applicable(&unchecked));
    Inspection { files, config, pinning, holdings, assumed, unchecked }
}

fn applicable(notes: &[(bool, &str)]) -> Vec<String> {
    notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| (*note).to_owned()).collect()
}
