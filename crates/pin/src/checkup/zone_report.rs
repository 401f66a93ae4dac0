//! A machine as a NodeResourceTopology, if its state files can be trusted.

use kubefit_model::{NodeTopology, TopologyScope};

use super::managed::{self, Managed};
use super::occupancy::Occupancy;
use super::settings::Settings;
use super::{Findings, Holder, Kubelet, Root, Severity, pinned};
use crate::state::{CpuState, MemoryState};

/// The report, less its name, or why its counts might be wrong.
pub fn zone_report(root: &Root, kubelet: &Kubelet) -> Result<NodeTopology, String> {
    let (Some(config), Some(topology)) = (&kubelet.config, &kubelet.topology) else {
        return Err("the kubelet's configuration and the machine's topology must be known".into());
    };
    let mut findings = Findings::default();
    let settings = Settings::of(root, kubelet, &mut findings);
    require_nothing_fatal("the kubelet's configuration", &findings)?;

    let is_gone =
        |pod: &str| root.is_gone(&Holder { pod: Some(pod.into()), container: String::new() });
    let mut occupancy = Occupancy::new(topology, &is_gone);
    if let Some(state) = sound_state::<CpuState>(&settings)? {
        let unknown = "the reserved CPUs cannot be told under these cpuManagerPolicyOptions";
        occupancy.add_cpus(&state, settings.reserved.as_ref().ok_or(unknown)?);
    }
    if let Some(state) = sound_state::<MemoryState>(&settings)? {
        if state.nodes.is_empty() {
            return Err(format!("{}: it lists no NUMA node yet.", MemoryState::FILE));
        }
        occupancy.add_memory(&state);
    }
    // A name that the kubelet would refuse has been found fatal by now.
    let mut manager = (
        config.topology_policy.parse().unwrap_or_default(),
        config.topology_scope.parse().unwrap_or_default(),
    );
    let pinned = pinned::store(&settings).cloned().transpose()?;
    if let Some((record, plugin)) = &pinned {
        occupancy.add_cpus(&record.state(), &plugin.reserved);
        manager = (plugin.topology_policy, TopologyScope::Container);
    }
    Ok(NodeTopology {
        policy: manager.0,
        scope: manager.1,
        is_pinned_by_plugin: pinned.is_some(),
        lists_holders: true,
        zones: occupancy.into_zones(),
        ..NodeTopology::default()
    })
}

/// `None` where the policy is not the static one. An allocation takes the kubelet two writes, and
/// its own checks at start refuse what lies between them.
fn sound_state<T: Managed>(settings: &Settings) -> Result<Option<T>, String> {
    let file = T::FILE;
    let (name, is_static) = (file.name(), T::configured(settings) == Some(T::STATIC));
    let Some(bytes) = settings.root.files.get(&T::FILE) else {
        return if is_static { Err(format!("{name}: it is missing.")) } else { Ok(None) };
    };
    require_nothing_fatal(name, &managed::inspect::<T>(bytes, settings).findings)?;
    let parsed = T::parse(bytes).map_err(|error| format!("{name}: {error}."))?;
    let is_verified = parsed.verdict() == Some(true) && parsed.flaws.is_empty();
    if is_static && (!is_verified || parsed.state.form().has_pod_entries()) {
        return Err(format!("{name}: its content cannot be verified."));
    }
    Ok(is_static.then_some(parsed.state))
}

fn require_nothing_fatal(subject: &str, findings: &Findings) -> Result<(), String> {
    match findings.iter().find(|(severity, _)| *severity == Severity::Fatal) {
        Some((_, message)) => Err(format!("{subject}: {message}")),
        None => Ok(()),
    }
}
