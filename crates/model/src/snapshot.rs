//! The names that the writer and the reader of snapshots agree on.

/// The start of the `apiVersion` of a snapshot's own records, in every version of the format.
pub const SNAPSHOT_GROUP: &str = "kubefit/";
pub const SNAPSHOT_VERSION: &str = "kubefit/v2";
/// It lacks fields that later versions have, so their absence says nothing.
pub const SNAPSHOT_VERSION_1: &str = "kubefit/v1";

/// The kind of the first item.
pub const SNAPSHOT_START: &str = "Snapshot";
/// The kind of the last item, which lists the kinds that are `unlisted`.
pub const SNAPSHOT_END: &str = "SnapshotEnd";

/// On a workload: the hash of its template before redaction, in hexadecimal.
pub const TEMPLATE_HASH_ANNOTATION: &str = "kubefit/template-hash";
