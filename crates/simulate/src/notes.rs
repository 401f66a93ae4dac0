//! What an answer rests on, as data. `report` words it. A code never changes its meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kubefit_model::{CollectSorted, ContainerId, Departure, LeftAlone, Resource, Text, Version};

use crate::owners::WorkloadId;

/// Declares an enum whose variants each have a code, in groups by the kind of their note.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($kind:ident {
        $($(#[$own:meta])* $variant:ident $(($($field:ty),*))? = $code:literal,)*
    })* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($($(#[$own])* $variant $(($($field),*))?,)*)*
        }

        impl $name {
            pub const CODES: &[&str] = &[$($($code,)*)*];

            pub fn code(&self) -> &'static str {
                match self { $($(Self::$variant { .. } => $code,)*)* }
            }

            pub fn kind(&self) -> NoteKind {
                match self { $($(Self::$variant { .. })|* => NoteKind::$kind,)* }
            }
        }
    };
}

coded! {
    /// What the input cannot settle. Each has a best case, which `--accept` makes an assumption.
    Unknown {
        Doubt {
            /// The kind and the name of an object that a pod needs.
            Missing(&'static str, Text) = "missing-object",
            /// The first few, and how many there are.
            MissingNodes(Vec<Text>, usize) = "missing-nodes",
            NoNodes = "no-nodes",
            NamespaceLabels(Text) = "namespace-labels",
            Unlisted = "unlisted-kind",
            Unreadable = "unreadable-object",
            AbsentBudgets = "absent-budgets",
            AbsentDaemonSets = "absent-daemon-sets",
            AbsentStrategy = "absent-strategy",
            /// What a snapshot of version 1 left out.
            OldSnapshot(&'static str) = "old-snapshot",
            Gates(Vec<Text>) = "scheduling-gates",
            ResourceClaims(DeviceDoubt) = "resource-claims",
            /// What it asks for.
            SchedulingGroup(String) = "scheduling-group",
            FeatureGate(&'static str) = "feature-gate",
            DeferredResize = "deferred-resize",
            Scheduler(Text) = "other-scheduler",
            Profile(Text, Vec<Text>) = "unsupported-profile",
            DefaultProfile = "no-default-profile",
            RecordedRefusal(String) = "recorded-refusal",
            FailedCreate = "failed-create",
            Misspelt(String) = "misspelt-field",
            ChangedPod = "changed-pod",
            CustomResource = "custom-resource",
            NamespaceSelector(Text) = "namespace-node-selector",
            CriticalQuota = "critical-quota",
            EmptyResources = "empty-resources",
            Sidecar(Text) = "sidecar",
            VerticalAutoscaler = "vertical-autoscaler",
            UnscaledTarget(Unscalable) = "unscaled-target",
            NoMaximum = "no-max-replicas",
            VolumeZone = "volume-zone",
            SharedClaim(Text) = "shared-claim",
            KubeletEvicts = "kubelet-evicts",
            Numa = "numa",
            OtherSystem = "operating-system",
            Sysctl(Text) = "unsafe-sysctl",
            Readiness = "readiness",
            VictimPriority(Text) = "victim-priority",
            Remade = "pod-remade",
            JobFailure = "job-failure",
            BudgetScale = "budget-scale",
            ToleratesUnreachable = "tolerates-unreachable",
            ControlPlane = "control-plane-down",
            Resumed = "resumed-rollout",
            TooManyReplicas = "too-many-replicas",
            /// In how many orders it went well, of how many.
            Luck(usize, usize) = "luck",
            PoolGrows = "absent-pool",
            NodeTypes(Text) = "node-types",
            PoolLabel(Text) = "pool-label",
            GroupZone(Text) = "group-zone",
            GroupBackoff = "group-backoff",
            Architecture(Text) = "architecture",
            HostPath = "host-path",
            NoPacking = "no-packing",
            ResizedRun = "resized-run",
            PartialUsage = "partial-usage",
        }
    }
}

coded! {
    /// What is worth saying, and cannot change a verdict.
    Remark {
        Finding {
            Immutable(&'static str) = "immutable-field",
            GateOff(&'static str) = "gate-off",
            RefusedClaim = "refused-claim",
            NoNodes = "empty-cluster",
            NodeAutoscaler = "node-autoscaler",
            NoNodeSuits = "no-node-suits",
            /// Whether the input has any StorageClass or PersistentVolume.
            NoDefaultClass(bool) = "no-default-class",
            RoomAfterTermination = "room-after-termination",
            UnreachableNode = "unreachable-node",
            RunFits = "run-fits",
            RunPreempts = "run-preempts",
            /// Whether that is sure.
            RunDoesNotFit(bool) = "run-does-not-fit",
            /// Whether it is of `-f`, whether that is sure, and the change of strategy that helps.
            RolloutStalls(bool, bool, Option<StrategyFix>) = "rollout-stalls",
            RolloutPreempts = "rollout-preempts",
            ToleratesCordon = "tolerates-cordon",
            ControlPlaneDown = "control-plane-idle",
            NoHorizontalAutoscalers = "no-horizontal-autoscalers",
            PreemptedAndLost = "preempted-and-lost",
            StaticPodsGo = "static-pods-go",
            NoPrice = "no-price",
            TypeTooSmall = "type-too-small",
            OtherArchitecture = "other-architecture",
            NoRequests = "no-requests",
            NotSafeToEvict = "not-safe-to-evict",
            DoNotDisrupt = "do-not-disrupt",
            Sizing(SizingRemark) = "sizing",
            Usage(HistoryRemark, Vec<ContainerId>) = "usage",
        }
        Assumed {
            Release(Version, VersionSource) = "release",
            DefaultScheduler = "default-scheduler",
            GkeScheduler = "gke-scheduler",
            IgnoredConfig = "ignored-config",
            Provider(&'static str) = "provider",
            EmptyNodes = "no-running-pods",
            AbsentNodes = "absent-nodes",
            AbsentNamespaces = "absent-namespaces",
            NoLimitRanges = "no-limit-ranges",
            UntaintedNodes = "untainted-nodes",
            KeptTaints = "kept-taints",
            Terminating(usize) = "terminating-pods",
            FinishedPods = "finished-pods",
            SuspendedJobs = "suspended-jobs",
            UnchangedPods = "unchanged-pods",
            LikeNewest = "like-newest-pod",
            Injected(Vec<Text>) = "injected-containers",
            Recommended = "recommended-size",
            Autoscaled = "autoscaled-replicas",
            MakesNoPods = "makes-no-pods",
            OperatorPods = "operator-pods",
            Remade = "pods-remade",
            VolumeInReach = "volume-in-reach",
            ScaledUp = "scaled-up",
            SpotPrice = "spot-price",
            LikePresentNodes = "like-present-nodes",
            PromptPreemption = "prompt-preemption",
            Drain = "drain",
            Failure = "failure",
            NodeDeleted = "node-deleted",
            Rollout = "rollout",
            HooksFit = "hooks-fit",
            Headroom = "headroom",
            ShrinkStart = "shrink-start",
            Platform = "node-type-platform",
            Lifted = "pod-lifted",
            Resized = "resized",
            OnlyPods = "template-like-pods",
            OneRun = "saving-of-one-run",
            OnePod = "saving-of-one-pod",
            /// The reader of usage words its own.
            UsageRead(String) = "usage-read",
            NodeAssumed(String) = "node-assumed",
        }
        NotChecked {
            Webhooks = "webhooks",
            Unlisted = "unlisted-as-empty",
            UnsupportedPlugins(Text) = "unsupported-plugins",
            WholeCores = "whole-cores",
            Autoscalers = "autoscalers",
            Definitions = "custom-definitions",
            OtherQuotas = "other-quotas",
            /// How many orders were tried, of how many.
            FewOrders(usize, usize) = "few-orders",
            FewLandings(usize) = "few-landings",
            EndOfRollout = "end-of-rollout",
            DaemonSetRollouts = "daemon-set-rollouts",
            Unlabelled(String) = "unlabelled-nodes",
            ShrinkNeeds = "shrink-needs",
            AttachLimits = "attach-limits",
            BarePodsKeepSize = "bare-pods-keep-size",
            Fit = "fit",
            /// The reader of files words its own.
            Input(String) = "input",
            Backtest(HistoryRemark, Vec<ContainerId>) = "backtest",
            NodeUnchecked(String) = "node-unchecked",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceDoubt {
    /// Pods on this node have devices, and the input lacks their claims.
    Unclaimed(Text),
    NoSlices,
    NewNodes,
    /// A new taint may evict pods.
    Evicts,
    /// Why the engine refuses, where kube-scheduler might not.
    Unsettled(String),
}

/// What tells the cluster's version of Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VersionSource {
    Flag,
    Server,
    Kubelet,
    Nothing,
}

/// A bolder strategy for a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StrategyFix {
    Unavailable(u32),
    UnavailableWithoutSurge(u32),
    Recreate,
    DeleteAll,
}

/// Why a workload's number of replicas cannot be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unscalable {
    Kind,
    Owned,
    Absent,
}

impl fmt::Display for Unscalable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kind => "only a Deployment, StatefulSet, ReplicaSet, ReplicationController or Rollout has replicas to set",
            Self::Owned => "its Deployment sets its replicas",
            Self::Absent => "its object is not in the input",
        })
    }
}

/// What is wrong with the history of some containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HistoryRemark {
    /// The policy, and the seconds that it needs.
    Short(&'static str, i64),
    Sparse(&'static str, i64),
    NoCpu,
    NoMemory,
    OlderThanCheckpoint,
    CheckpointEndsLater,
    EndsEarly,
    /// A backtest scores only after so many seconds.
    WithinWarmUp(i64),
    NoCurrentRequests,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SizingRemark {
    LimitsChange,
    HeldByNode,
    NoWorkload,
    NoNamespace,
    NoContainerNamed,
    NoSuchContainer,
    InjectedContainer,
    InitContainer,
    SeveralNames,
    NoUsage,
    StaticPod,
    Steered(Resource),
    Departure(Departure),
    HeapUnknown,
    LeftAlone(LeftAlone),
    NoPatch,
    Operated,
    BeforeCreation,
    UnfitBefore,
    Preempted,
    ExplainLacksUsage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Unknown(Unknown),
    Remark(Remark),
}

/// An unknown is a doubt if the answer depends on it, a finding if not, and assumed if accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteKind {
    Doubt,
    Finding,
    Assumed,
    NotChecked,
}

/// One cause is told once, however many objects it is about.
#[derive(Clone, Debug, Default)]
pub struct Notes(BTreeMap<(NoteKind, Topic), BTreeSet<WorkloadId>>);

/// The user vouches for the best case of the unknowns of a code, for one object or for all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acceptance {
    pub code: &'static str,
    pub object: Option<String>,
}

impl Acceptance {
    /// The object is the note's subject as `web`, `shop/web` or `Deployment/web`, or what is missing.
    pub(crate) fn covers(&self, unknown: &Unknown, subject: &WorkloadId) -> bool {
        let names = |given: &str| {
            let (prefixes, name) = given.rsplit_once('/').unwrap_or(("", given));
            let is_of =
                |it: &str| it == subject.namespace || it.eq_ignore_ascii_case(&subject.kind);
            name == subject.name && prefixes.split_terminator('/').all(is_of)
                || matches!(unknown, Unknown::Missing(_, missing) if missing == name)
        };
        self.code == unknown.code() && self.object.as_deref().is_none_or(names)
    }
}

impl Topic {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unknown(unknown) => unknown.code(),
            Self::Remark(remark) => remark.code(),
        }
    }
}

impl Notes {
    pub fn add(&mut self, remark: Remark) {
        self.0.entry((remark.kind(), Topic::Remark(remark))).or_default();
    }

    pub fn about(&mut self, remark: Remark, subject: WorkloadId) {
        self.0.entry((remark.kind(), Topic::Remark(remark))).or_default().insert(subject);
    }

    /// An empty subject is none.
    pub fn unknown(&mut self, kind: NoteKind, unknown: Unknown, subject: WorkloadId) {
        let subjects = self.0.entry((kind, Topic::Unknown(unknown))).or_default();
        subjects.extend(Some(subject).filter(|id| !id.name.is_empty()));
    }

    pub fn absorb(&mut self, other: Self) {
        for (key, subjects) in other.0 {
            self.0.entry(key).or_default().extend(subjects);
        }
    }

    pub(crate) fn unknowns(&self) -> Self {
        let unknowns = self.0.iter().filter(|((_, topic), _)| matches!(topic, Topic::Unknown(_)));
        Self(unknowns.map(|(key, subjects)| (key.clone(), subjects.clone())).collect_sorted())
    }

    pub(crate) fn absorb_doubts(&mut self, mut other: Self) {
        other.0.retain(|(kind, _), _| *kind == NoteKind::Doubt);
        self.absorb(other);
    }

    pub fn has_unknowns(&self, kind: NoteKind) -> bool {
        self.0.keys().any(|key| matches!(key, (have, Topic::Unknown(_)) if *have == kind))
    }

    pub fn move_unknowns(&mut self, from: NoteKind, to: NoteKind) {
        let moved =
            self.0.extract_if(.., |key, _| matches!(key, (it, Topic::Unknown(_)) if *it == from));
        let moved = moved.map(|((_, topic), subjects)| ((to, topic), subjects)).collect_sorted();
        self.absorb(Self(moved));
    }

    pub fn withdraw(&mut self, remark: Remark) {
        self.0.remove(&(remark.kind(), Topic::Remark(remark)));
    }

    /// Of the unknowns of that kind, keeps those that are about no object, or about one of these.
    pub fn narrow_unknowns(&mut self, of: NoteKind, is_kept: impl Fn(&WorkloadId) -> bool) {
        self.0.retain(|(kind, topic), subjects| {
            *kind != of || matches!(topic, Topic::Remark(_)) || subjects.is_empty() || {
                subjects.retain(&is_kept);
                !subjects.is_empty()
            }
        });
    }

    /// In the order of their kinds. An unknown that is a doubt is not told as a finding too.
    pub fn finish(mut self) -> impl Iterator<Item = ((NoteKind, Topic), BTreeSet<WorkloadId>)> {
        let doubts = self.0.iter().filter(|((kind, _), _)| *kind == NoteKind::Doubt);
        for (topic, told) in
            Vec::from_iter(doubts.map(|((_, topic), it)| (topic.clone(), it.clone())))
        {
            let key = (NoteKind::Finding, topic);
            if self.0.get(&key).is_some_and(|subjects| subjects.is_subset(&told)) {
                self.0.remove(&key);
            }
        }
        self.0.into_iter()
    }
}
