//! The kubelet's state files: read as it reads them, verified, and encoded. No I/O.

mod allocation;
mod checksum;
mod cpu;
mod devices;
mod envelope;
mod fields;
mod memory;

pub use allocation::{AllocationLayout, AllocationState};
pub use checksum::Checksum;
pub use cpu::{CpuEntries, CpuState};
pub use devices::{ClaimState, DeviceState};
pub use envelope::{Form, Layout};
pub use fields::Fields;
pub use memory::{MemoryBlock, MemoryEntries, MemoryNode, MemoryState, MemoryTable};

/// All that could be read of a file, sound or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed<T> {
    /// Of two halves, the newer.
    pub state: T,
    pub checksum: Checksum,
    /// A kubelet refuses a file with any of these.
    pub flaws: Vec<Flaw>,
    /// In [`Layout::TwoHalves`], what a kubelet before 1.37 reads.
    pub older_half: Option<Box<Parsed<T>>>,
}

impl<T> Parsed<T> {
    /// Whether every checksum in the file holds, if that can be told.
    pub fn verdict(&self) -> Option<bool> {
        match self.older_half.as_ref().and_then(|half| half.verdict()) {
            Some(false) => Some(false),
            _ => self.checksum.verdict(),
        }
    }
}

/// Damage that leaves the rest of a file readable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it begins with a byte order mark")]
    ByteOrderMark,
    #[error("stray bytes follow its JSON, from byte {0}")]
    TrailingBytes(usize),
    /// The state holds the older half instead.
    #[error("its \"data\" half cannot be read")]
    UnreadableData,
    /// The state holds an empty default set instead.
    #[error("its default set, {0:?}, is not a list of CPUs")]
    UnreadableDefaultSet(String),
    /// The state lacks this entry.
    #[error("the set of {:?}, {text:?}, is not a list of CPUs", cpu::holder(pod, container))]
    UnreadableEntry { pod: String, container: String, text: String },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateError {
    #[error("it is empty")]
    Empty,
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// A newer kubelet or a fork may have written it, so it must be left alone.
    #[error("kubefit does not know its layout: {0}")]
    UnknownLayout(String),
    #[error("it lists containers by id, and cannot also list them by pod and name")]
    MixedEntries,
}
