//! The kernel's own description of the machine.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use super::{Cpu, NodeMemory, Topology, TopologyError};
use crate::{CpuId, CpuSet};

type Result<T> = std::result::Result<T, TopologyError>;

pub(super) fn read(root: &Path) -> Result<Topology> {
    let system = root.join("devices/system");
    let online: CpuSet = required(&system.join("cpu/online"))?;
    // A kernel built without NUMA has no such folder, and all is then in node 0.
    let mut node_of_cpu = BTreeMap::new();
    let mut memory = BTreeMap::new();
    for (node, folder) in numbered(&system.join("node"), "node", "")? {
        let cpus: CpuSet = required(&folder.join("cpulist"))?;
        node_of_cpu.extend(cpus.iter().map(|cpu| (cpu, node)));
        memory.extend(read_memory(&folder)?.map(|found| (node, found)));
    }
    let cpus = online.iter().map(|id| {
        let numa_node = node_of_cpu.get(&id).copied().unwrap_or(0);
        read_cpu(&system.join(format!("cpu/cpu{id}")), id, numa_node)
    });
    Ok(Topology { memory, ..Topology::new(cpus.collect::<Result<_>>()?)? })
}

fn read_cpu(folder: &Path, id: CpuId, numa_node: u32) -> Result<Cpu> {
    // Some firmware says -1.
    let package: i64 = required(&folder.join("topology/physical_package_id"))?;
    let socket = package.try_into().unwrap_or(0);
    // Core ids can repeat within a socket, so the siblings are the better witness.
    let core = match first_listed(&folder.join("topology/thread_siblings_list"))? {
        Some(first_thread) => first_thread,
        None => required(&folder.join("topology/core_id"))?,
    };
    let cache = third_level_cache(folder)?.unwrap_or(socket);
    Ok(Cpu { id, core, socket, numa_node, cache })
}

fn third_level_cache(cpu_folder: &Path) -> Result<Option<u32>> {
    for folder in numbered(&cpu_folder.join("cache"), "index", "")?.into_values() {
        if optional(&folder.join("level"))? == Some(3) {
            return match optional(&folder.join("id"))? {
                None => first_listed(&folder.join("shared_cpu_list")),
                id => Ok(id),
            };
        }
    }
    Ok(None)
}

fn read_memory(node_folder: &Path) -> Result<Option<NodeMemory>> {
    let path = node_folder.join("meminfo");
    let Some(meminfo) = optional::<String>(&path)? else { return Ok(None) };
    let total = meminfo.split_whitespace().skip_while(|word| *word != "MemTotal:").nth(1);
    let total = total.and_then(|kibibytes| kibibytes.parse::<u64>().ok());
    let total = total.ok_or_else(|| fault(&path, "it gives no MemTotal"))?.saturating_mul(1024);
    let mut huge_pages = BTreeMap::new();
    for (kibibytes, folder) in numbered(&node_folder.join("hugepages"), "hugepages-", "kB")? {
        huge_pages.insert(u64::from(kibibytes) * 1024, required(&folder.join("nr_hugepages"))?);
    }
    Ok(Some(NodeMemory { total, huge_pages }))
}

/// The entries of `folder` that are named by a number between `prefix` and `suffix`.
fn numbered(folder: &Path, prefix: &str, suffix: &str) -> Result<BTreeMap<u32, PathBuf>> {
    let number = |name: &str| name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse::<u32>().ok();
    let mut found = BTreeMap::new();
    for entry in unless_missing(folder, fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry.map_err(|cause| fault(folder, cause))?;
        found.extend(
            entry.file_name().to_str().and_then(number).map(|number| (number, entry.path())),
        );
    }
    Ok(found)
}

fn first_listed(path: &Path) -> Result<Option<CpuId>> {
    Ok(optional::<CpuSet>(path)?.and_then(|cpus| cpus.first()))
}

fn required<T: FromStr<Err: Display>>(path: &Path) -> Result<T> {
    optional(path)?.ok_or_else(|| fault(path, "there is no such file"))
}

fn optional<T: FromStr<Err: Display>>(path: &Path) -> Result<Option<T>> {
    let text = unless_missing(path, fs::read_to_string(path))?;
    text.map(|text| text.trim().parse().map_err(|cause| fault(path, cause))).transpose()
}

fn unless_missing<T>(path: &Path, outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(|cause| fault(path, cause)),
    }
}

fn fault(path: &Path, cause: impl Display) -> TopologyError {
    TopologyError::Sysfs { path: path.to_owned(), cause: cause.to_string() }
}
