//! Controllers that make pods.

use crate::{
    Feature, Labels, OwnAnnotations, Owner, PodSpec, PvcSpec, Selector, Text, WorkloadKind,
};

/// When a Helm or Argo CD hook runs, beside the release's other objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hook {
    Before,
    After,
    /// Not on an install or an upgrade: on a test, a deletion, a rollback or a failure, or never.
    Unrelated,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub namespace: Text,
    /// Its manifest names no namespace.
    pub namespace_assumed: bool,
    pub name: Text,
    pub version: u64,
    pub owner: Option<Owner>,
    pub hook: Option<Hook>,
    /// Its `ReplicaFailure` condition says that a pod could not be created.
    pub has_failed_create: bool,
    pub annotations: OwnAnnotations,
    /// `replicas`, or a Job's `parallelism`; `None` when omitted.
    pub replicas: Option<u32>,
    /// Taken from the template's labels where the API version defaults it so.
    pub selector: Option<Selector>,
    /// Its manifest has no selector.
    pub selector_assumed: bool,
    pub template: PodTemplate,
    /// Of the whole template, with the fields that are not decoded and without the API server's
    /// defaults. `None` for a ReplicaSet that has a controller: no one applies those.
    pub template_hash: Option<u64>,
    /// A StatefulSet's `volumeClaimTemplates`, by name.
    pub claim_templates: Vec<(Text, PvcSpec)>,
    /// A StatefulSet's `ordinals.start`.
    pub first_ordinal: u32,
    /// A StatefulSet's `podManagementPolicy` is `Parallel`.
    pub parallel: bool,
    /// `podManagementPolicy` is not left to its default.
    pub states_pod_management: bool,
    /// A StatefulSet's `serviceName`.
    pub service_name: Option<Text>,
    pub rollout: Rollout,
    /// For a Job, or a CronJob's Job.
    pub job: Option<JobSettings>,
}

/// A Deployment's or Rollout's `strategy`, or a StatefulSet's or DaemonSet's `updateStrategy`.
///
/// A bound is `None` where the default of the workload's kind applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rollout {
    pub recreate: bool,
    pub max_surge: Option<Share>,
    pub max_unavailable: Option<Share>,
    /// `spec.paused`; `None` when omitted.
    pub paused: Option<bool>,
    pub on_delete: bool,
    pub partition: u32,
}

/// Some of a workload's pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Count(u32),
    Percent(u32),
}

/// As written, before the API server's defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodTemplate {
    pub labels: Labels,
    /// `spec.nodeName`.
    pub node: Option<Text>,
    pub spec: PodSpec,
    /// The annotation that `kubectl rollout restart` sets.
    pub restarted_at: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobSettings {
    pub completions: Option<u32>,
    /// The Job, or its CronJob, is suspended.
    pub suspended: bool,
    /// Its status says `Complete` or `Failed`.
    pub finished: bool,
    /// `completionMode: Indexed`.
    pub indexed: bool,
    /// With the API server's default, which is `i32::MAX` beside a limit for each index.
    pub backoff_limit: u32,
    pub backoff_limit_per_index: Option<u32>,
    /// `status.failed`.
    pub failed: u32,
    pub on_disruption: OnDisruption,
}

/// What a Job's `podFailurePolicy` does to a pod with the `DisruptionTarget` condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnDisruption {
    /// It counts towards the backoff limit.
    #[default]
    Count,
    Ignore,
    Fail,
    DependsOnExitCode,
}

impl Default for JobSettings {
    fn default() -> Self {
        Self {
            completions: None,
            suspended: false,
            finished: false,
            indexed: false,
            backoff_limit: 6,
            backoff_limit_per_index: None,
            failed: 0,
            on_disruption: OnDisruption::Count,
        }
    }
}

impl Workload {
    /// Those of its strategy that a release may lack. Releases that had `maxUnavailable` for a while
    /// have left its default behind.
    pub fn features(&self) -> impl Iterator<Item = Feature> {
        let has_maximum =
            self.rollout.max_unavailable.is_some_and(|share| share != Share::Count(1));
        let all = [
            (Feature::StatefulSetRecreate, self.rollout.recreate),
            (Feature::StatefulSetMaxUnavailable, has_maximum),
        ];
        all.into_iter().filter(|it| it.1 && self.kind == WorkloadKind::StatefulSet).map(|it| it.0)
    }

    /// Whether a pod of an old template stays until someone deletes it.
    pub fn replaces_on_delete(&self) -> bool {
        use WorkloadKind::{ReplicaSet, ReplicationController};
        self.rollout.on_delete || matches!(self.kind, ReplicaSet | ReplicationController)
    }
}

impl Rollout {
    /// Whether it replaces pods that `before` has held at an older template.
    pub fn releases(&self, before: &Self) -> bool {
        (before.paused, self.paused) == (Some(true), Some(false))
            || !self.on_delete && (before.on_delete || self.partition < before.partition)
    }
}

impl Owner {
    pub fn built_in_kind(&self) -> Option<WorkloadKind> {
        self.workload_kind().filter(|kind| *kind != WorkloadKind::Rollout)
    }

    /// Which workload the owner is, if it is one.
    pub fn workload_kind(&self) -> Option<WorkloadKind> {
        let group = if self.group == "extensions" { "apps" } else { &self.group };
        WorkloadKind::ALL.into_iter().find(|kind| kind.name() == self.kind && kind.group() == group)
    }
}
