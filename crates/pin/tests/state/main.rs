//! The kubelet's state files, and the store that keeps one.

mod formats;
#[cfg(unix)]
mod interruptions;
mod samples;
mod store;

use kubefit_pin::CpuSet;

fn cpus(list: &str) -> CpuSet {
    list.parse().unwrap()
}
