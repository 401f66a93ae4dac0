//! What the driver tells the autoscaler, and what it is told to do.

use std::time::Duration;

use kubefit_model::{
    AutoscalerStatus, Checkpoint, ContainerId, DEFAULT_RECOMMENDER, DeclaredGroup, Key, NodeGroup,
    NodeType, Object, Release, Sample, Selector, Size, Target, Text, Tuning,
};
use kubefit_size::{AutoscalerId, Policy, Write};

use crate::apply::{Action, Answer};

#[derive(Clone, Debug)]
pub struct Settings {
    pub recommender: Text,
    /// For the VPAs that name none. Without it, their update modes decide.
    pub policy: Option<Policy>,
    /// For the VPAs and workloads whose annotations say nothing else.
    pub tuning: Tuning,
    /// How often the driver reads the metrics and sends [`Event::Pass`].
    pub interval: Duration,
    /// One node of each type that the cluster's node autoscaler could add.
    pub node_types: Vec<NodeType>,
    pub groups: Vec<DeclaredGroup>,
    /// The driver can answer [`Decision::LoadHistory`].
    pub loads_history: bool,
    /// The webhook never sees these, so nothing is evicted there.
    pub skipped_namespaces: Vec<Text>,
}

/// A failure is given in words, which may go into a condition.
#[derive(Debug)]
pub enum Event {
    Changed(Object),
    /// The object is known to be gone.
    Deleted(Key),
    /// A VPA or a checkpoint is there, and cannot be decoded.
    Unreadable(Key, String),
    /// What the cluster runs, at first and after each change.
    Release(Release),
    /// Every kind has been listed, checkpoints too. Nothing is recommended before.
    Synced,
    /// Until then it is a standby, which only answers the webhook.
    Leading,
    /// Whether stock VPA's updater or webhook is installed.
    StockVpa(bool),
    /// Whether new pods get their size.
    WebhookServing(bool),
    Usage(PodUsage),
    /// Those that cluster-autoscaler's status lists now.
    NodeGroups(Vec<NodeGroup>),
    /// Once an interval, after that interval's usage or the failure to read it. On a standby too.
    Pass,
    /// From now on, only the checkpoints that have changed are written.
    Stopping,
    StatusWritten(AutoscalerId, Result<(), String>),
    /// With its new `resourceVersion`, or zero if that is not known.
    CheckpointWritten(Write, Result<u64, String>),
    /// Finding it gone already is no failure.
    CheckpointDeleted(Key, Result<(), String>),
    /// The `status.selector` of the target's scale subresource.
    Scale(AutoscalerId, Target, Result<Selector, String>),
    /// Each replica's samples must come in the order of time.
    History(ContainerId, Vec<Sample>),
    /// All of that namespace's [`Event::History`] has been sent.
    HistoryLoaded(Text, Result<(), String>),
    Applied(Answer),
}

/// One item of `metrics.k8s.io`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodUsage {
    pub namespace: Text,
    pub name: Text,
    /// Its `timestamp`, in Unix seconds.
    pub time: i64,
    /// A container without memory has not been measured.
    pub containers: Vec<(Text, Size)>,
}

/// Each but a warning must be answered once, by its [`Event`], also when it fails or is only logged.
#[derive(Debug)]
pub enum Decision {
    /// Replaces the whole status.
    WriteStatus(AutoscalerId, AutoscalerStatus),
    /// An update if [`Write::exists`], from the version in the checkpoint; else a creation.
    WriteCheckpoint(Write, Box<Checkpoint>),
    /// Only if it still has this `resourceVersion`.
    DeleteCheckpoint(Key, u64),
    /// Reads the scale subresource of an object in the VPA's namespace.
    LookUpScale(AutoscalerId, Target),
    /// Reads the past usage of a namespace.
    LoadHistory(Text),
    /// Resizes or evicts a pod.
    Apply(Action),
    Warn(String),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            recommender: DEFAULT_RECOMMENDER.into(),
            policy: None,
            tuning: Tuning::default(),
            interval: Duration::from_secs(60),
            node_types: Vec::new(),
            groups: Vec::new(),
            loads_history: false,
            skipped_namespaces: Vec::new(),
        }
    }
}
