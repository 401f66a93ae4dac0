//! The release of a kubelet.

use std::fmt;
use std::str::FromStr;

use kubefit_model::{NotAVersion, Version};

/// The minor number of 1.x: nothing that is checked depends on the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeletVersion(pub u32);

impl KubeletVersion {
    pub(super) const ENTRIES_BY_POD: Self = Self(18);
    /// Also the first to compare memory by group of NUMA nodes.
    pub(super) const WRAPPED_ALLOCATIONS: Self = Self(32);
    pub(super) const TWO_ALLOCATION_FILES: Self = Self(33);
    pub(super) const USER_NAMESPACES: Self = Self(33);
    pub(super) const DEVICE_CLAIMS: Self = Self(34);
    pub(super) const POD_ENTRIES: Self = Self(36);
    /// The newest that is known.
    pub(super) const TWO_HALVES: Self = Self(37);
}

impl FromStr for KubeletVersion {
    type Err = NotAVersion;

    fn from_str(text: &str) -> Result<Self, NotAVersion> {
        text.parse().map(|version: Version| Self(version.minor))
    }
}

impl fmt::Display for KubeletVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
