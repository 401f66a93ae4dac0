//! Slim Kubernetes objects, and the one decoder that makes them.
//!
//! Only the fields that can change an answer are kept. This crate is internal to kubefit and
//! promises no stable API.

mod admission;
mod affinity;
mod budget;
mod checkpoint;
pub mod decode;
mod defaults;
mod demand;
mod labels;
mod node;
mod object;
mod pod;
mod policy;
mod profile;
mod quantity;
mod resizing;
mod resources;
mod selector;
mod shape_pool;
mod snapshot;
mod storage;
mod usage;
mod workload;

pub use admission::*;
pub use affinity::*;
pub use budget::*;
pub use checkpoint::*;
pub use defaults::*;
pub use labels::*;
pub use node::*;
pub use object::*;
pub use pod::*;
pub use policy::*;
pub use profile::*;
pub use quantity::*;
pub use resizing::*;
pub use resources::*;
pub use selector::*;
pub use shape_pool::*;
pub use snapshot::*;
pub use storage::*;
pub use usage::*;
pub use workload::*;

/// A name or a label: stored inline when short, and cheap to clone at any length.
pub type Text = smol_str::SmolStr;
