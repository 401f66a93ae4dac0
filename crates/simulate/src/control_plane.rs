//! All that a run changes, under one journal: pods, controllers, quotas, and the engine's cluster.
//!
//! Indexes follow each change of a pod, and each undoing of one, so they need no journal.

mod neighbours;
mod pdbs;
mod work;

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use kubefit_model::{
    CollectSorted, Node, Object, Pod, Quota, Requirement, Resources, ShapePool, Text,
};
use kubefit_place::Cluster;

pub(crate) use self::neighbours::NEIGHBOUR_CHANGES;
pub(crate) use self::pdbs::Pdbs;
pub use self::work::Options;
pub(crate) use self::work::{Ticket, Work};
use crate::candidates::Candidates;
use crate::facts::Facts;
use crate::known::Known;
use crate::notes::{NoteKind, Notes, Unknown};
use crate::order::Order;
use crate::owners::WorkloadId;
use crate::record::{Controller, ControllerId, End, Members, PodId, PodRecord};

#[derive(Clone)]
pub struct ControlPlane {
    /// The scheduler's view. A search may mark and roll it back by itself.
    pub cluster: Cluster,
    pub facts: Facts,
    /// Of the run that is under way. A rollback leaves them.
    pub notes: Notes,
    pub outlook: Outlook,
    /// The turn and the node that a packing gives a pod, by its namespace and name.
    pub planned: HashMap<(Text, Text), (usize, Text)>,

    /// What fails without the change too. A rollback leaves it.
    pub known: Known,
    pub(crate) order: Order,
    /// The work done so far, in pods placed on a small cluster. A rollback leaves it.
    pub(crate) effort: usize,
    pub(crate) is_copy: bool,
    pub(crate) candidates: Candidates,
    pub(crate) shapes: ShapePool,
    pub(crate) work: Work,
    pub(crate) pdbs: Pdbs,
    pub(crate) quotas: HashMap<Text, Vec<Quota>>,
    added: Vec<AddedNode>,
    unavailable: Vec<Requirement>,
    pods: Vec<PodRecord>,
    controllers: Vec<Controller>,
    journal: Vec<Undo>,
    /// For each open mark, the lengths of the journal and of the pods.
    marks: Vec<(usize, usize)>,

    members: Vec<Members>,
    controller_ids: HashMap<WorkloadId, ControllerId>,
    names: HashTable<PodId>,
    hasher: DefaultHashBuilder,
    /// The pods on nodes that use each claim, by its namespace and name.
    pub(crate) claim_users: HashMap<(Text, Text), BTreeSet<PodId>>,
}

#[derive(Clone)]
enum Undo {
    Pod(PodId, Box<PodRecord>),
    Controller(ControllerId, Box<Controller>),
    NewController,
    NewNode,
    Unavailable,
    Quota(Text, usize, Box<Resources>),
}

/// By a node autoscaler.
#[derive(Clone, Debug)]
pub struct AddedNode {
    pub node: Node,
    pub pool: Text,
    pub price: Option<f64>,
}

/// A moment to return to. Marks nest, and each must be rolled back or committed, innermost first.
#[must_use]
#[derive(Clone, Debug)]
pub struct Mark(kubefit_place::Mark);

/// How the unknowns of a run turn out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    #[default]
    Worst,
    Best,
}

impl ControlPlane {
    pub(crate) fn new(seed: u64, facts: Facts) -> Self {
        let (notes, outlook, planned, order, work, pdbs, quotas) = Default::default();
        let (pods, controllers, journal, marks, members, controller_ids) = Default::default();
        let (names, hasher, effort, claim_users, candidates, shapes) = Default::default();
        Self {
            cluster: Cluster::new(seed),
            facts,
            notes,
            outlook,
            planned,
            order,
            work,
            pdbs,
            quotas,
            pods,
            controllers,
            journal,
            marks,
            members,
            controller_ids,
            names,
            hasher,
            effort,
            claim_users,
            candidates,
            shapes,
            is_copy: false,
            added: Vec::new(),
            unavailable: Vec::new(),
            known: Known::default(),
        }
    }

    /// Tells the runs of one question apart.
    pub fn trial(&self) -> (usize, Outlook) {
        (self.order.trial, self.outlook)
    }

    /// The controllers that have begun to replace their pods in this run.
    pub fn rolling(&self) -> &[ControllerId] {
        &self.work.rolling
    }

    /// For the run that is about to start.
    pub fn options(&mut self) -> &mut Options {
        &mut self.work.options
    }

    /// Whether this run takes the unknown at its best. The caller goes on accordingly.
    pub fn hopes(&mut self, unknown: Unknown, subject: &WorkloadId) -> bool {
        self.consult(NoteKind::Finding, unknown, subject) || self.outlook == Outlook::Best
    }

    /// For an unknown whose worst case cannot be simulated, and counts as a failure.
    pub fn doubt(&mut self, unknown: Unknown, subject: &WorkloadId) {
        let kind = if self.known.has_doubt(&unknown, subject) {
            NoteKind::Finding
        } else {
            NoteKind::Doubt
        };
        self.consult(kind, unknown, subject);
    }

    pub fn is_accepted(&self, unknown: &Unknown, subject: &WorkloadId) -> bool {
        self.facts.accepted.iter().any(|it| it.covers(unknown, subject))
    }

    fn consult(&mut self, kind: NoteKind, unknown: Unknown, subject: &WorkloadId) -> bool {
        let is_accepted = self.is_accepted(&unknown, subject);
        self.notes.unknown(
            if is_accepted { NoteKind::Assumed } else { kind },
            unknown,
            subject.clone(),
        );
        is_accepted
    }

    /// Begins a run: no work is left over from the one before.
    pub fn mark(&mut self) -> Mark {
        self.publish_budgets();
        self.work = Work::default();
        self.marks.push((self.journal.len(), self.pods.len()));
        Mark(self.cluster.mark())
    }

    /// Undoes all that happened since the mark, at a cost in proportion to it.
    pub fn rollback(&mut self, mark: Mark) {
        let (journal, pods) = self.marks.pop().expect("a mark is open");
        while self.pods.len() > pods {
            let id = PodId(self.pods.len() as u32 - 1);
            self.index(id, false);
            let hash = self.hash(&self.pods[id.0 as usize].pod);
            self.names.find_entry(hash, |it| *it == id).expect("every pod is indexed").remove();
            self.pods.pop();
        }
        for undo in self.journal.split_off(journal).into_iter().rev() {
            match undo {
                Undo::Pod(id, _) if id.0 as usize >= pods => {}
                Undo::Pod(id, record) => self.change(id, |it| *it = *record),
                Undo::Controller(id, controller) => self.controllers[id.0 as usize] = *controller,
                Undo::NewController => {
                    let controller = self.controllers.pop().expect("it was added");
                    self.controller_ids.remove(&controller.id);
                    self.members.pop();
                }
                Undo::NewNode => _ = self.added.pop(),
                Undo::Unavailable => _ = self.unavailable.pop(),
                Undo::Quota(namespace, at, used) => {
                    self.quotas.entry(namespace).or_default()[at].used = *used;
                }
            }
        }
        self.cluster.rollback(mark.0);
        self.pdbs.changed.clear();
        self.work = Work::default();
    }

    /// Keeps all that happened since the mark; an outer mark can still undo it.
    pub fn commit(&mut self, mark: Mark) {
        self.cluster.commit(mark.0);
        self.marks.pop();
        if self.marks.is_empty() {
            self.journal = Vec::new();
        }
        self.work = Work::default();
    }

    /// The pods that were changed or made since the innermost mark, the oldest first.
    pub fn touched(&self) -> Vec<PodId> {
        let (journal, pods) = self.marks.last().copied().unwrap_or((0, self.pods.len()));
        let changed = self.journal[journal..].iter().filter_map(|undo| match undo {
            Undo::Pod(id, _) if (id.0 as usize) < pods => Some(*id),
            _ => None,
        });
        let changed: BTreeSet<PodId> = changed.collect_sorted();
        changed.into_iter().chain((pods..self.pods.len()).map(|at| PodId(at as u32))).collect()
    }

    /// Whether the pod was planned since the innermost mark.
    pub fn is_new(&self, id: PodId) -> bool {
        self.marks.last().is_some_and(|&(_, pods)| id.0 as usize >= pods)
    }

    pub fn pod(&self, id: PodId) -> &PodRecord {
        &self.pods[id.0 as usize]
    }

    pub fn pods(
        &self,
    ) -> impl ExactSizeIterator<Item = (PodId, &PodRecord)> + DoubleEndedIterator + Clone {
        self.pods.iter().enumerate().map(|(at, record)| (PodId(at as u32), record))
    }

    /// All that have or had the name. A StatefulSet's pods take it over from each other.
    pub fn named<'a>(&'a self, namespace: &'a str, name: &'a str) -> impl Iterator<Item = PodId> {
        let near = self.names.iter_hash(self.hasher.hash_one((namespace, name))).copied();
        near.filter(move |&id| {
            self.pod(id).pod.name == name && self.pod(id).pod.namespace() == namespace
        })
    }

    /// The one of that name that the API server has.
    pub fn find(&self, namespace: &str, name: &str) -> Option<PodId> {
        self.named(namespace, name).find(|&id| self.pod(id).state.exists())
    }

    /// A pod that stands in for one which had to leave its node goes by that one's name.
    pub fn name_of(&self, id: PodId) -> &Text {
        let has_left = |id: &PodId| matches!(self.pod(*id).end, Some(End::Drained | End::Evicted));
        let line = std::iter::successors(Some(id), |&id| self.pod(id).predecessor.filter(has_left));
        &self.pod(line.last().unwrap_or(id)).pod.name
    }

    /// The last of its successors, or itself.
    pub fn latest(&self, id: PodId) -> PodId {
        std::iter::successors(Some(id), |&id| self.pod(id).successor).last().unwrap_or(id)
    }

    pub fn workload_of(&self, id: PodId) -> WorkloadId {
        let PodRecord { pod, controller, .. } = self.pod(id);
        controller.map_or_else(|| WorkloadId::of_pod(pod), |id| self.controller(id).root.clone())
    }

    /// What a note about the pod names: the pod if it exists, and else what makes it.
    pub fn subject(&self, id: PodId) -> WorkloadId {
        let record = self.pod(id);
        if record.is_stored { WorkloadId::of_pod(&record.pod) } else { self.workload_of(id) }
    }

    pub(crate) fn add_pod(&mut self, mut record: PodRecord) -> PodId {
        let id = PodId(self.pods.len() as u32);
        record.pdbs = self.pdbs.selecting(&record.pod);
        self.work.dirty.extend(record.controller);
        let hash = self.hash(&record.pod);
        self.pods.push(record);
        let Self { names, pods, hasher, .. } = self;
        names.insert_unique(hash, id, |id| {
            let pod = &pods[id.0 as usize].pod;
            hasher.hash_one((pod.namespace().as_str(), pod.name.as_str()))
        });
        self.index(id, true);
        id
    }

    /// Its controller then has another look. The pod's name must stay.
    pub(crate) fn edit(&mut self, id: PodId, edit: impl FnOnce(&mut PodRecord)) {
        if self.marks.last().is_some_and(|&(_, pods)| (id.0 as usize) < pods) {
            self.journal.push(Undo::Pod(id, Box::new(self.pod(id).clone())));
        }
        self.change(id, edit);
        self.work.dirty.extend(self.pods[id.0 as usize].controller);
    }

    fn change(&mut self, id: PodId, edit: impl FnOnce(&mut PodRecord)) {
        self.index(id, false);
        edit(&mut self.pods[id.0 as usize]);
        self.index(id, true);
    }

    fn index(&mut self, id: PodId, is_added: bool) {
        let record = &self.pods[id.0 as usize];
        if let Some(controller) = record.controller {
            self.members[controller.0 as usize].enter(id, record, is_added);
        }
        self.pdbs.enter(record, is_added);
        let Pod { name, shape, .. } = &record.pod;
        let volumes = shape.spec.volumes.iter().filter(|_| record.is_bound());
        for claim in volumes.filter_map(|volume| volume.claim_name(name)) {
            let users = self.claim_users.entry((shape.namespace.clone(), claim)).or_default();
            _ = if is_added { users.insert(id) } else { users.remove(&id) };
        }
    }

    fn hash(&self, pod: &Pod) -> u64 {
        self.hasher.hash_one((pod.namespace().as_str(), pod.name.as_str()))
    }

    pub fn controller(&self, id: ControllerId) -> &Controller {
        &self.controllers[id.0 as usize]
    }

    pub fn controllers(&self) -> impl Iterator<Item = (ControllerId, &Controller)> + Clone {
        self.controllers.iter().enumerate().map(|(at, it)| (ControllerId(at as u32), it))
    }

    pub fn find_controller(&self, id: &WorkloadId) -> Option<ControllerId> {
        self.controller_ids.get(id).copied()
    }

    pub fn members(&self, id: ControllerId) -> &Members {
        &self.members[id.0 as usize]
    }

    /// Finds it, or adds it without an object.
    pub(crate) fn controller_for(&mut self, id: &WorkloadId) -> ControllerId {
        if let Some(known) = self.find_controller(id) {
            return known;
        }
        let added = ControllerId(self.controllers.len() as u32);
        self.controller_ids.insert(id.clone(), added);
        self.members.push(Members::default());
        self.controllers.push(Controller {
            id: id.clone(),
            root: id.clone(),
            kind: id.workload_kind(),
            object: None,
            goal: None,
            replicas: 0,
            next_name: 0,
            failures: 0,
            succeeded: Arc::default(),
            has_failed_create: false,
        });
        self.journal.extend(self.marks.last().map(|_| Undo::NewController));
        added
    }

    pub(crate) fn controller_mut(&mut self, id: ControllerId) -> &mut Controller {
        let controller = &mut self.controllers[id.0 as usize];
        self.journal
            .extend(self.marks.last().map(|_| Undo::Controller(id, Box::new(controller.clone()))));
        controller
    }

    /// In the order of their adding.
    pub fn added(&self) -> &[AddedNode] {
        &self.added
    }

    pub(crate) fn note_added(&mut self, node: AddedNode) {
        self.added.push(node);
        self.journal.extend(self.marks.last().map(|_| Undo::NewNode));
    }

    /// What a new node must meet, since zones have failed.
    pub(crate) fn unavailable(&self) -> &[Requirement] {
        &self.unavailable
    }

    pub(crate) fn make_unavailable(&mut self, requirement: Requirement) {
        self.unavailable.push(requirement);
        self.journal.extend(self.marks.last().map(|_| Undo::Unavailable));
    }

    /// Changes what each quota of the namespace has in use.
    pub(crate) fn book(&mut self, namespace: &Text, change: impl Fn(&Quota) -> Resources) {
        for (at, quota) in self.quotas.get_mut(namespace).into_iter().flatten().enumerate() {
            let used = change(quota);
            let before = Box::new(std::mem::replace(&mut quota.used, used));
            self.journal
                .extend(self.marks.last().map(|_| Undo::Quota(namespace.clone(), at, before)));
        }
    }

    /// Tells the engine what the budgets allow now, which preemption goes by.
    pub(crate) fn publish_budgets(&mut self) {
        for at in std::mem::take(&mut self.pdbs.changed) {
            let mut pdb = self.pdbs.all[at].pdb.clone();
            let allowed = self.pdbs.all[at].allowance(&self.controllers).unwrap_or(0);
            pdb.allowed = Some(allowed.clamp(0, i32::MAX.into()) as i32);
            self.cluster.put(Object::Pdb(Box::new(pdb)));
        }
    }

    /// The budget of the pod that has fewer healthy pods than it wants, if any has.
    pub fn broken_budget(&self, id: PodId) -> Option<&Text> {
        let mut all =
            self.pod(id).pdbs.iter().flat_map(|all| all.iter()).map(|&at| &self.pdbs.all[at]);
        all.find(|it| it.allowance(&self.controllers).is_some_and(|spare| spare < it.offset))
            .map(|it| &it.pdb.name)
    }

    pub(crate) fn allowance(&self, pdb: usize) -> Option<i64> {
        self.pdbs.all[pdb].allowance(&self.controllers)
    }

    pub(crate) fn desired_healthy(&self, pdb: usize) -> Option<u32> {
        self.pdbs.all[pdb].desired_healthy(&self.controllers)
    }
}
