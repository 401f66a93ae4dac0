//! Which CPUs? The kubelet's static CPU policy, its topology manager and its state files.
//!
//! This crate is internal to kubefit and promises no stable API.

mod alignment;
pub mod checkup;
mod cpu_set;
mod policy;
pub mod state;
pub mod store;
mod topology;

pub use alignment::*;
pub use cpu_set::*;
pub use policy::*;
pub use topology::*;
