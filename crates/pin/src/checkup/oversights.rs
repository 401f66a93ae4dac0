//! What is wrong with CPU entries that a kubelet starts on.

use std::collections::BTreeMap;

use super::KubeletVersion;
use super::findings::{Findings, Holder, Severity, named};
use super::held::Held;
use super::settings::Settings;
use crate::{CpuId, CpuSet, Topology};

/// The first release taken to honour an existing entry under `full-pcpus-only`.
const SPARES_RUNNING_PODS: KubeletVersion = KubeletVersion(33);

pub(super) fn report(
    shared: &CpuSet,
    held: &Held,
    settings: &Settings,
    release: KubeletVersion,
    findings: &mut Findings,
) {
    for (rivals, cpus) in contested(held) {
        let rivals: Vec<_> = rivals.iter().map(ToString::to_string).collect();
        findings.overlooked(format!(
            "different pods hold {}: {}.",
            named(&cpus),
            rivals.join(", ")
        ));
    }
    let pods: Vec<_> = held.iter().filter(|(it, _)| !settings.root.is_gone(it)).collect();
    for pod in pods.chunk_by(|(a, _), (b, _)| a.is_of_same_pod(b)) {
        stranded(pod, findings);
    }
    for (holder, cpus) in pods {
        if let Some(asked) = settings.requests.get(holder).filter(|&&it| it != cpus.len()) {
            findings
                .overlooked(format!("{holder} asks for {asked} cpu, but holds {}.", named(cpus)));
        }
        let Some(topology) = &settings.kubelet.topology else { continue };
        let nodes =
            topology.numa_nodes().iter().filter(|group| !group.cpus.is_disjoint(cpus)).count();
        if nodes > 1 && settings.is_single_numa_node() {
            findings.overlooked(format!(
                "{holder} spans {nodes} NUMA nodes, despite single-numa-node."
            ));
        }
        if !settings.wants_whole_cores {
            continue;
        }
        if cores_within(cpus, topology) != cpus.intersection(topology.online()) {
            findings.overlooked(format!("{holder} holds part of a core, despite full-pcpus-only."));
        }
        let reserved = settings.reserved.clone().unwrap_or_default();
        let free =
            shared.intersection(&cores_within(&topology.online().difference(&reserved), topology));
        if release < SPARES_RUNNING_PODS && cpus.len() > free.len() {
            findings.add(
                Severity::Caution,
                format!(
                    "before 1.33, a restart of the kubelet can reject the running {holder}: \
                 full-pcpus-only wants {} CPUs free besides its own, and finds {}.",
                    cpus.len(),
                    free.len()
                ),
            );
        }
    }
}

/// The CPUs that more than one pod holds, by who holds them.
pub(super) fn contested(held: &Held) -> BTreeMap<Vec<&Holder>, CpuSet> {
    let mut by_cpu: BTreeMap<CpuId, Vec<&Holder>> = BTreeMap::new();
    for (holder, cpus) in held {
        cpus.iter().for_each(|cpu| by_cpu.entry(cpu).or_default().push(holder));
    }
    let mut contested: BTreeMap<_, CpuSet> = BTreeMap::new();
    for (cpu, holders) in by_cpu {
        if holders.iter().any(|it| !it.is_of_same_pod(holders[0])) {
            contested.entry(holders).or_default().insert(cpu);
        }
    }
    contested
}

/// The file does not say which containers are init containers. A name hints at one, and so does
/// a CPU that passed from one container to another.
fn stranded(pod: &[(&Holder, &CpuSet)], findings: &mut Findings) {
    let is_named_init = |holder: &Holder| {
        let mut words = holder.container.split(|it: char| !it.is_ascii_alphabetic());
        words.any(|word| word.starts_with("init"))
    };
    let names_tell = pod.iter().any(|(holder, _)| is_named_init(holder));
    for &(holder, cpus) in pod {
        let others = pod.iter().filter(|(it, _)| *it != holder && !is_named_init(it));
        let alone = others.fold(cpus.clone(), |rest, (_, theirs)| rest.difference(theirs));
        let may_be_init = if names_tell { is_named_init(holder) } else { alone != *cpus };
        if may_be_init && !alone.is_empty() {
            findings.add(
                Severity::Caution,
                format!(
                    "if {holder} is an init container, it leaves {} stranded: in use until the pod \
                 goes, though the scheduler sees room.",
                    named(&alone)
                ),
            );
        }
    }
}

/// Each core is judged by its own threads, which differ on hybrid machines.
fn cores_within(cpus: &CpuSet, topology: &Topology) -> CpuSet {
    let whole = topology.cores().iter().filter(|core| core.cpus.is_subset(cpus));
    whole.flat_map(|core| core.cpus.iter()).collect()
}
