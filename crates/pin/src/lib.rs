//! Which CPUs? The kubelet's static CPU policy, its topology manager and its state files.
//!
//! This crate is internal to kubefit and promises no stable API.

mod alignment;
pub mod checkup;
mod cpu_set;
mod error;
pub mod nri;
pub mod pinning;
mod policy;
pub mod root_folder;
#[cfg(target_os = "linux")]
pub mod runs;
pub mod state;
pub mod store;
mod topology;

pub use alignment::*;
pub use cpu_set::*;
pub use error::Error;
pub use policy::*;
pub use topology::*;
