//! The writes to pods that a pass asks for, and how they ended.

use kubefit_model::{Resources, Text};

/// Each one must get an [`Answer`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub namespace: Text,
    pub name: Text,
    /// A precondition of the write, as a name may be used again.
    pub uid: Text,
    pub change: PodChange,
    /// What changes and why, for the log.
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodChange {
    /// A strategic merge patch of the `resize` subresource.
    Resize(Vec<ContainerSize>),
    /// Through the Eviction API.
    Evict,
}

/// Only the amounts that change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerSize {
    pub name: Text,
    /// It is among `initContainers`.
    pub sidecar: bool,
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub uid: Text,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The pod no longer exists.
    Gone,
    /// 429: a disruption budget forbids it for now, or the server is busy.
    Held(String),
    /// 400, 403, 405 or 422: the same write would be refused again.
    Refused(String),
    /// Anything else. The write may have been made.
    Failed(String),
    /// `--dry-run`.
    NotSent,
}
