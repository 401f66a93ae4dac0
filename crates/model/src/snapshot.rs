//! The names that the writer and the reader of snapshots agree on.

use ring::digest::{SHA256, digest};

use crate::Text;

/// The start of the `apiVersion` of a snapshot's own records, in every version of the format.
pub const SNAPSHOT_GROUP: &str = "kubefit/";
pub const SNAPSHOT_VERSION: &str = "kubefit/v2";
/// It lacks fields that later versions have, so their absence says nothing.
pub const SNAPSHOT_VERSION_1: &str = "kubefit/v1";

/// The kind of the first item.
pub const SNAPSHOT_START: &str = "Snapshot";
/// The kind of the last item, which lists the kinds that are `unlisted`.
pub const SNAPSHOT_END: &str = "SnapshotEnd";

/// On a workload: the hash of its template, or of an unmodelled spec, before redaction, in hexadecimal.
pub const TEMPLATE_HASH_ANNOTATION: &str = "kubefit/template-hash";

/// The `hostIP` that stands for all of a node's addresses.
pub const EVERY_ADDRESS: &str = "0.0.0.0";
const MASK_PREFIX: &str = "kubefit-hash-";

/// What stands for an address or a volume handle, which are only ever compared. The decoder masks
/// them too, so that a manifest's equal a snapshot's. Masking twice changes nothing.
pub fn masked(text: &str) -> Text {
    if matches!(text, "" | EVERY_ADDRESS) || text.starts_with(MASK_PREFIX) {
        return text.into();
    }
    smol_str::format_smolstr!("{MASK_PREFIX}{:016x}", stable_hash(text))
}

/// Snapshots record it, so it must never change.
pub(crate) fn stable_hash(text: &str) -> u64 {
    let hash = digest(&SHA256, text.as_bytes());
    hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
}
