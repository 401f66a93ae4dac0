//! What is left to do in the run that is under way. Closing a mark clears it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Key, PodShape, Text};
use kubefit_place::Changes;

use super::neighbours::Neighbours;
use crate::cause::Cause;
use crate::record::{Admitted, ControllerId, PodId};

#[derive(Clone, Default)]
pub(crate) struct Work {
    /// The controllers whose pods have changed.
    pub dirty: BTreeSet<ControllerId>,
    /// The pods that have become pending, and those in the scheduler's queue.
    pub arrived: Vec<PodId>,
    pub queue: BTreeMap<Ticket, VecDeque<PodId>>,
    /// The members of the gang that was just decided, which go before those, and their nodes.
    pub ahead: VecDeque<PodId>,
    pub gang_nodes: HashMap<PodId, Text>,
    pub gangs: HashMap<Key, Gang>,
    /// The pods that a kubelet has yet to start or to end.
    pub for_kubelets: Vec<PodId>,
    /// The pods that a drain has yet to evict.
    pub draining: Vec<PodId>,
    /// What has changed since the refused pods were last woken.
    pub changes: Changes,
    pub neighbours: Neighbours,
    /// Replicas share a shape, and so what becomes of it when one is made again. Each entry holds on
    /// to the shape whose address is its key.
    pub outgrown: HashMap<usize, (Arc<PodShape>, bool)>,
    pub readmitted: HashMap<usize, (Arc<PodShape>, Admitted)>,
    pub has_freed_quota: bool,
    /// The pods that the scheduler refused, those that a quota did, and those whose volumes are
    /// attached elsewhere.
    pub unschedulable: Vec<PodId>,
    pub over_quota: Vec<PodId>,
    pub attaching: Vec<PodId>,
    /// The latest refusal, while nothing has changed since: the next replica would get the same.
    pub refused: Option<(Arc<PodShape>, Arc<Cause>)>,
    pub reviewed: Option<Arc<PodShape>>,
    /// The controllers that have begun to replace their pods.
    pub rolling: Vec<ControllerId>,
    /// By controller, the pods to delete next, the first one last.
    pub departures: HashMap<ControllerId, Vec<PodId>>,
    /// The budgets that have let a pod go.
    pub spent: BTreeSet<usize>,

    /// The pods for which nodes were last added, with the node meant for each, and those that such
    /// nodes did not help.
    pub last_batch: Vec<PodId>,
    pub unserved: BTreeSet<PodId>,
    pub turn: u32,
    /// A pod took something other than room that others could have wanted.
    pub is_contested: bool,
    pub options: Options,
}

#[derive(Clone, Default)]
pub(crate) struct Gang {
    /// Those that have been in the queue.
    pub members: BTreeSet<PodId>,
    /// It holds until one of them comes there again.
    pub refusal: Option<Arc<Cause>>,
}

/// How a question departs from what a cluster does.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The scheduler stops before this turn. The first is 1.
    pub last_turn: Option<u32>,
    pub forbids_preemption: bool,
    pub forbids_scale_up: bool,
    /// The scheduler takes every pod as running, without a node.
    pub skips_nodes: bool,
    /// Bare pods that the plan placed have started, and so can be lost.
    pub has_started_all: bool,
}

/// A place in the scheduler's queue. Pods that name their node need no scheduler, and so come
/// first. At equal priority, pods that are pending already, or of an old template, are ahead of new ones.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket {
    /// A packing's order goes before all else.
    pub planned_turn: usize,
    pub needs_scheduler: bool,
    pub priority: Reverse<i32>,
    pub is_new: bool,
    pub rank: u64,
    pub name: Text,
    pub namespace: Text,
}
