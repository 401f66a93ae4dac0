//! What the control plane keeps of each pod and each controller.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{Pod, PodShape, Text, Workload, WorkloadKind};

use crate::cause::Cause;
use crate::owners::WorkloadId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ControllerId(pub(crate) u32);

/// A pod goes through these in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Its controller wants it, and has not asked the API server yet.
    Planned,
    /// The API server refused it.
    Rejected,
    Pending,
    Unready,
    Ready,
    Terminating,
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    Current,
    Outdated,
    /// It is to go without a further successor, once its controller may delete it.
    Surplus,
}

/// What took a pod from its node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// Its own controller.
    Deleted,
    /// A drain wants it gone, and it may not have gone yet.
    Drained,
    /// A failure of its node, or a taint.
    Evicted,
    /// By this pod, against that PodDisruptionBudget.
    Preempted(PodId, Option<Box<Text>>),
}

#[derive(Clone, Debug)]
pub struct PodRecord {
    pub pod: Pod,
    pub controller: Option<ControllerId>,
    pub state: State,
    pub revision: Revision,
    /// In a StatefulSet.
    pub ordinal: u32,
    /// It was made with its `nodeName`.
    pub(crate) names_node: bool,
    /// It is in `-c`.
    pub is_stored: bool,
    /// It, or the like pod before it, failed to be ready on a sound node.
    pub is_unhealthy: bool,
    /// It will never end, and quotas have stopped counting it.
    pub(crate) is_uncounted: bool,
    /// Why it does not run. One that is `Ready` all the same owes that to an unknown's best case.
    pub cause: Option<Arc<Cause>>,
    pub end: Option<End>,
    pub predecessor: Option<PodId>,
    pub successor: Option<PodId>,
    /// The scheduler's turn of its last try; zero if it had none.
    pub turn: u32,
    /// The PodDisruptionBudgets that select it, by position.
    pub(crate) pdbs: Option<Arc<Vec<usize>>>,
}

/// A workload, or the unknown owner of some pods.
#[derive(Clone, Debug)]
pub struct Controller {
    pub id: WorkloadId,
    /// What a user calls its pods' workload: its own owner, if it has one.
    pub root: WorkloadId,
    /// `None` for a custom kind.
    pub kind: Option<WorkloadKind>,
    pub object: Option<Arc<Workload>>,
    /// `None` until a question applies it. Until then it only replaces the pods that it loses.
    pub goal: Option<Arc<Goal>>,
    /// How many pods it wants.
    pub replicas: usize,
    pub(crate) next_name: u32,
    /// The pods that a Job has lost.
    pub(crate) failures: u32,
    pub(crate) succeeded: Arc<Vec<PodId>>,
    pub(crate) has_failed_create: bool,
}

/// What applying a workload asks of its controller.
#[derive(Clone, Debug)]
pub struct Goal {
    pub(crate) template: Admitted,
    pub change: ApplyResult,
    /// It had pods of another template.
    pub is_rollout: bool,
    /// It only restarts pods, of which some are not ready.
    pub(crate) is_unhealthy: bool,
}

/// What applying does to a workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplyResult {
    Created,
    /// It has the same template, and perhaps another number of pods.
    Kept,
    Replaced,
}

/// A shape that has been through admission, from which pods are made.
#[derive(Clone, Debug)]
pub(crate) struct Admitted {
    pub shape: Arc<PodShape>,
    pub node: Option<Text>,
    pub rejection: Option<Arc<Cause>>,
}

/// The pods of one controller that are not gone.
#[derive(Clone, Default)]
pub struct Members {
    all: BTreeSet<(Revision, State, u32, PodId)>,
    counts: [[u32; 6]; 3],
}

impl State {
    pub const LIVE: [Self; 5] =
        [Self::Planned, Self::Rejected, Self::Pending, Self::Unready, Self::Ready];

    pub fn is_live(self) -> bool {
        self <= Self::Ready
    }

    /// Whether the API server has the pod.
    pub fn exists(self) -> bool {
        (Self::Pending..=Self::Terminating).contains(&self)
    }
}

impl Revision {
    pub const ALL: [Self; 3] = [Self::Current, Self::Outdated, Self::Surplus];
}

impl PodRecord {
    pub(crate) fn new(pod: Pod, controller: Option<ControllerId>, state: State) -> Self {
        Self {
            pod,
            controller,
            state,
            revision: Revision::Current,
            ordinal: 0,
            names_node: false,
            is_stored: false,
            is_unhealthy: false,
            is_uncounted: false,
            cause: None,
            end: None,
            predecessor: None,
            successor: None,
            turn: 0,
            pdbs: None,
        }
    }

    /// Whether the input shows it on its node.
    pub fn was_running(&self) -> bool {
        self.is_stored && self.turn == 0 && self.pod.node.is_some()
    }

    /// Whether it is on a node, and staying.
    pub fn is_bound(&self) -> bool {
        matches!(self.state, State::Unready | State::Ready) && self.pod.node.is_some()
    }
}

impl Members {
    pub(crate) fn enter(&mut self, id: PodId, record: &PodRecord, is_added: bool) {
        let (key, counts) = ((record.revision, record.state, record.ordinal, id), &mut self.counts);
        let Some(count) = counts[record.revision as usize].get_mut(record.state as usize) else {
            return;
        };
        *count = if is_added { *count + 1 } else { *count - 1 };
        _ = if is_added { self.all.insert(key) } else { self.all.remove(&key) };
    }

    pub fn count(&self, revision: Revision, state: State) -> usize {
        self.counts[revision as usize][state as usize] as usize
    }

    pub fn live(&self, revision: Revision) -> usize {
        State::LIVE.map(|state| self.count(revision, state)).iter().sum()
    }

    pub fn count_live(&self) -> usize {
        Revision::ALL.map(|revision| self.live(revision)).iter().sum()
    }

    /// By ordinal, and then by age.
    pub fn of(
        &self,
        revision: Revision,
        state: State,
    ) -> impl DoubleEndedIterator<Item = (u32, PodId)> + use<'_> {
        let (first, last) =
            ((revision, state, 0, PodId(0)), (revision, state, u32::MAX, PodId(u32::MAX)));
        let range = (self.count(revision, state) > 0).then(|| self.all.range(first..=last));
        range.into_iter().flatten().map(|&(.., ordinal, id)| (ordinal, id))
    }

    pub fn live_of(&self, revision: Revision) -> impl Iterator<Item = PodId> + use<'_> {
        State::LIVE.into_iter().flat_map(move |state| self.of(revision, state)).map(|(_, id)| id)
    }

    /// In these states, of any revision.
    pub fn among<'a>(&'a self, states: &'a [State]) -> impl Iterator<Item = (u32, PodId)> {
        Revision::ALL.into_iter().flat_map(move |revision| {
            states.iter().flat_map(move |&state| self.of(revision, state))
        })
    }

    pub fn all_live(&self) -> impl Iterator<Item = PodId> + use<'_> {
        Revision::ALL.into_iter().flat_map(|revision| self.live_of(revision))
    }
}
