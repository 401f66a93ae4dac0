//! Whether a kubelet hands out this machine's CPUs or memory itself.
//!
//! The files decide, not the process: a stopped kubelet's containers keep what they have.

use std::path::Path;

use super::read_file;
use crate::Error;
use crate::state::{CpuState, MemoryState, StateError};

/// The policy in a state file, unless the file is missing or its policy is none.
fn active_policy(
    path: &Path,
    parse: fn(&[u8]) -> Result<String, StateError>,
) -> Result<Option<String>, String> {
    match read_file(path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(cause.to_string()),
        Ok(bytes) => {
            let policy = parse(&bytes).map_err(|cause| cause.to_string())?;
            Ok(Some(policy).filter(|it| !it.eq_ignore_ascii_case("none")))
        }
    }
}

fn cpu_policy(bytes: &[u8]) -> Result<String, StateError> {
    Ok(CpuState::parse(bytes)?.state.policy)
}

/// It also refuses where that cannot be told.
pub fn refuse_beside_a_kubelet(root: &Path, help: &'static str) -> Result<(), Error> {
    let path = root.join(CpuState::FILE);
    let (policy, path) = (active_policy(&path, cpu_policy), path.display());
    let (cause, help) = match policy {
        Ok(None) => return Ok(()),
        Ok(Some(policy)) => (
            format!("a kubelet hands out this machine's CPUs: {path} has the policy {policy:?}"),
            help,
        ),
        Err(cause) => (
            format!("cannot tell whether a kubelet's static policy is active: {path}: {cause}"),
            "`kubefit node inspect`, run as root, shows the kubelet's state",
        ),
    };
    Err(Error::Refused { cause, help })
}

/// Which file is sure to show a static policy, for CPUs or for memory.
pub fn static_policy_in(root: &Path) -> Option<String> {
    let memory_policy = |bytes: &[u8]| Ok(MemoryState::parse(bytes)?.state.policy);
    let parsers: [fn(&[u8]) -> _; 2] = [cpu_policy, memory_policy];
    [CpuState::FILE, MemoryState::FILE].into_iter().zip(parsers).find_map(|(file, parse)| {
        let path = root.join(file);
        Some(format!("{} has the policy {:?}", path.display(), active_policy(&path, parse).ok()??))
    })
}
