//! What goes into the scheduler, and what comes out.

use kubefit_model::{Key, Object, Pod, Release, Text};

use crate::{ClaimChoice, Preemption};

/// One incarnation of a pod: another pod may take its name later, but never its UID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRef {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    /// The `resourceVersion` on which the decision was made.
    pub version: u64,
}

impl From<&Pod> for PodRef {
    fn from(pod: &Pod) -> Self {
        Self {
            namespace: pod.namespace().clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            version: pod.version,
        }
    }
}

#[derive(Debug)]
pub enum Event {
    /// An object was added or updated. It counts whatever its version.
    Changed(Object),
    Deleted(Key),
    /// The API server's, at the start and after an upgrade.
    Release(Release),
    /// The watches were lost, and new lists are complete. Any earlier write may have been undone.
    Relisted,
    /// The answer to [`Decision::Bind`].
    Bound(PodRef, Result<(), WriteError>),
    /// The answer to [`Decision::Verify`].
    Verified(PodRef, Finding),
    /// The answer to [`Decision::WriteVolume`].
    VolumeWritten(PodRef, Box<VolumeWrite>, Result<(), WriteError>),
    /// The answer to [`Decision::WriteClaim`].
    ClaimWritten(PodRef, Box<ClaimWrite>, Result<(), WriteError>),
    /// The answer to [`Decision::Extend`], but for a binding, whose answer is [`Self::Bound`].
    Advised(PodRef, Advice),
    /// The answer to [`Decision::Evict`]. A victim that had gone needs none: the watch shows it.
    Evicted(Box<Eviction>, Result<(), WriteError>),
    /// A [`Decision::Record`] failed. Success needs no answer: the watch shows it.
    NotRecorded(Record, WriteError),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// Bind the pod, on condition that its UID is the same. Its room is already taken.
    Bind { pod: PodRef, node: Text },
    /// Read the pod, to learn what became of a binding.
    Verify(PodRef),
    /// Give one of the pod's claims a volume, or a node to make one on.
    WriteVolume(PodRef, Box<VolumeWrite>),
    /// Reserve one of the pod's ResourceClaims for it, and give that its devices.
    WriteClaim(PodRef, Box<ClaimWrite>),
    /// Take a claim's devices back, on condition that it has this version. Needs no answer.
    Deallocate(Key, u64),
    /// Let Volcano's controller make the pods of a PodGroup. Needs no answer.
    Admit(Key),
    /// Ask the pod's extenders.
    Extend(PodRef, Box<ExtenderCall>),
    /// Mark the victim as preempted and delete it, on condition that its UID is the same.
    Evict(Box<Eviction>),
    /// Write the pod's status, on condition that its version is the same.
    Record(Record),
    /// Tell the user. Needs no answer, and may be late or lost.
    Announce(Notice),
}

/// It is guarded by the version of the object that it changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeWrite {
    pub pvc: PvcVersion,
    pub target: PvcTarget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PvcVersion {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub version: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PvcTarget {
    /// Set this volume's `claimRef`.
    Volume { name: Text, version: u64 },
    /// Set the claim's `selected-node` annotation.
    Node(Text),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub victim: PodRef,
    /// The victim's `metadata.generation`.
    pub generation: i64,
    pub preemptor: PodRef,
    pub node: Text,
    /// The name of the preemptor's profile.
    pub scheduler: Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WriteError {
    pub effect: Effect,
    pub message: String,
}

/// What is known of a write that was not acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It was refused, and changed nothing.
    Refused,
    /// It changed nothing, and may succeed later: the server is busy or out of reach.
    Deferred,
    /// The object is not as we last saw it: changed, replaced or gone.
    Outdated,
    /// It has ended, and may have been applied.
    Unknown,
    /// It may still be running.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The same pod, with no node.
    Unbound,
    /// It is bound, replaced or gone, as the watch will show.
    Settled,
    /// The read failed.
    Unreadable,
}

/// A `PodScheduled` condition whose status is `False`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub pod: PodRef,
    pub condition: Option<Condition>,
    /// A new `nominatedNodeName`, empty to clear it.
    pub nomination: Option<Text>,
    pub generation: i64,
    /// The pod has no such condition yet, so `lastTransitionTime` is due.
    pub is_transition: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub pod: PodRef,
    /// The name of the pod's profile.
    pub scheduler: Text,
    pub news: News,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Scheduled {
        node: Text,
    },
    Failed {
        message: String,
    },
    Preempted(Box<Eviction>),
    /// Its PodGroup asks for something that has no effect here.
    Unsupported {
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimWrite {
    pub key: Key,
    /// `None` for a claim that is to be made.
    pub uid: Option<Text>,
    /// Guards an allocation.
    pub version: Option<u64>,
    /// Otherwise it has its devices.
    pub allocates: bool,
    pub choice: ClaimChoice,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ExtenderCall {
    /// Their positions in the configuration, in order.
    pub extenders: Vec<usize>,
    pub verb: Verb,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verb {
    /// Filter and prioritize these nodes, each with its score so far.
    Rank(Vec<(Text, i64)>),
    /// Choose among these, of which the first does the least harm.
    Preempt(Vec<Preemption>),
    Bind(Text),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    /// The nodes that are left, the best first, and why each of the others is not.
    Nodes(Vec<Text>, Vec<String>),
    /// A node and the UIDs of its victims, if any is accepted.
    Victims(Option<(Text, Vec<Text>)>),
    /// An extender that is not ignorable failed.
    Failed(String),
}
