//! How many pods this process has the memory for, so that too many get an error and no abort.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// For a replica that shares its shape: about twice what it takes, since tables double as they grow.
const BYTES_A_POD: u64 = 2048;

/// The least of those on its address space, on its data and on its control groups.
static LIMIT: LazyLock<u64> = LazyLock::new(|| {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let of_group = |group: &Path| {
        let file = Path::new("/sys/fs/cgroup").join(group).join("memory.max");
        read_to_string(file).ok()?.trim().parse().ok()
    };
    let of_process = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    Path::new(own).ancestors().map(of_group).chain(of_process).flatten().min().unwrap_or(u64::MAX)
});

pub fn pods_within_limit() -> usize {
    (*LIMIT / BYTES_A_POD).try_into().unwrap_or(usize::MAX)
}

pub fn describe_limit() -> String {
    format!("this process's limit of {} MiB of memory", *LIMIT >> 20)
}
