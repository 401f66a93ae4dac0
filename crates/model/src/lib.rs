//! Slim Kubernetes objects, and the one decoder that makes them.
//!
//! Only the fields that can change an answer are kept. This crate is internal to kubefit and
//! promises no stable API.

mod admission;
mod affinity;
mod allocation;
mod autoscaler;
mod checkpoint;
pub mod decode;
mod defaults;
mod demand;
mod device;
mod heap;
mod horizontal;
mod immutable;
pub mod json;
mod kind;
mod kubelet;
mod labels;
mod ledger;
mod node;
mod node_topology;
mod object;
mod pdb;
mod plugin;
mod pod;
mod policy;
mod printable;
mod profile;
mod quantity;
mod quota;
mod release;
mod resizing;
mod resources;
mod security;
mod selector;
mod shape_pool;
mod snapshot;
mod sorting;
mod storage;
mod topology_manager;
mod tuning;
mod usage;
mod workload;

pub use admission::*;
pub use affinity::*;
pub use allocation::*;
pub use autoscaler::*;
pub use checkpoint::*;
pub use defaults::*;
pub use device::*;
pub use heap::*;
pub use horizontal::*;
pub use kind::*;
pub use kubelet::*;
pub use labels::*;
pub use ledger::*;
pub use node::*;
pub use node_topology::*;
pub use object::*;
pub use pdb::*;
pub use plugin::*;
pub use pod::*;
pub use policy::*;
pub use printable::*;
pub use profile::*;
pub use quantity::*;
pub use quota::*;
pub use release::*;
pub use resizing::*;
pub use resources::*;
pub use security::*;
pub use selector::*;
pub use shape_pool::*;
pub use snapshot::*;
pub use sorting::{CollectSorted, StableSort};
pub use storage::*;
pub use topology_manager::*;
pub use tuning::*;
pub use usage::*;
pub use workload::*;

/// A name or a label: stored inline when short, and cheap to clone at any length.
pub type Text = smol_str::SmolStr;
