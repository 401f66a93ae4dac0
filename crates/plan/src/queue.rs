//! Places a batch in order, and retries the pods that later placements could have helped.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use kubefit_model::{Pod, Text};
use kubefit_place::{Changes, Placement};

use crate::Obstacle;
use crate::arrival::Arrival;
use crate::batch::{Batch, Candidate};
use crate::decision::{Refused, commit, decide, fare_alike};
use crate::expand::Existing;
use crate::victims::Controllers;
use crate::world::World;

/// The last try of one pod.
#[derive(Clone)]
pub(crate) struct Tried {
    pub outcome: Result<Text, Arc<Obstacle>>,
    /// How many tries of any pod came before it.
    pub turn: usize,
    pub caveat: Option<Caveat>,
    /// It got its node only once pods of lower priority had left.
    pub preempted: bool,
    /// What makes another try worth it.
    woken_by: Changes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caveat {
    /// It fits wherever its new volume is made.
    AnyZone,
    /// It fits only if its new volume is made in some zones.
    SomeZones,
    /// It is critical and names its node, whose kubelet may evict others for it.
    KubeletEvicts,
    /// A scheduler has refused it on nodes, and the input has none.
    NodesAbsent,
    /// A NUMA node may have room for it, but none is sure to.
    NumaUnknown,
    /// It fits if the pods that have gaps are placed.
    Depends,
    /// The pod before it in an ordered group has no node.
    Follows,
}

/// A pod's place in the queue. Pods that name their node need no scheduler, and so come first. At
/// equal priority, pods that are already pending are ahead of new ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    /// A packing's order goes before all else.
    planned_turn: usize,
    needs_scheduler: bool,
    priority: Reverse<i32>,
    is_new: bool,
    arrival: usize,
    at: usize,
    /// It is made only once the pod before it runs.
    follows: bool,
}

struct Run<'a> {
    world: &'a mut World,
    batch: &'a mut Batch,
    controllers: Controllers<'a>,
    /// Pods with gaps are placed as their stand-ins.
    hopeful: bool,
    /// Those that this pass has yet to visit, the next one last. Sorting them once is cheaper than
    /// a heap, which only the successors of victims need.
    queue: Vec<Reverse<Ticket>>,
    successors: BinaryHeap<Reverse<Ticket>>,
    tries: Vec<Option<Tried>>,
    turn: usize,
    last_turn: usize,
    /// The latest refusal, while nothing has changed since: the next replica would get the same.
    refused: Option<(usize, Refused)>,
}

/// Brings the cluster to the state in which `settle` made the try of that turn.
pub(crate) fn replay(world: &mut World, existing: &Existing, batch: &mut Batch, turn: usize) {
    run(world, existing, batch, false, turn);
}

impl Tried {
    pub fn unsure(&mut self) {
        if let Err(obstacle) = &mut self.outcome
            && obstacle.sure
        {
            Arc::make_mut(obstacle).sure = false;
        }
    }
}

impl Ticket {
    fn new(batch: &Batch, at: usize, arrival: usize, follows: bool) -> Self {
        let Candidate { pod, exists, .. } = &batch.pods[at];
        let (needs_scheduler, priority) = (pod.node.is_none(), Reverse(pod.priority()));
        Self {
            planned_turn: usize::MAX,
            needs_scheduler,
            priority,
            is_new: !exists,
            arrival,
            at,
            follows,
        }
    }
}

/// Returns a try for each pod of the batch, which by then holds the successors of victims too.
pub(crate) fn run(
    world: &mut World,
    existing: &Existing,
    batch: &mut Batch,
    hopeful: bool,
    last_turn: usize,
) -> Vec<Tried> {
    batch.reset();
    let as_planned = |Reverse(ticket): Reverse<Ticket>| {
        let planned = world.plan_for(&batch.pods[ticket.at].pod);
        Reverse(Ticket { planned_turn: planned.map_or(usize::MAX, |it| it.0), ..ticket })
    };
    let queue = tickets(batch, world.arrival).map(as_planned).collect();
    let mut run = Run {
        controllers: Controllers::start(existing),
        queue,
        successors: BinaryHeap::new(),
        tries: vec![None; batch.pods.len()],
        world,
        batch,
        hopeful,
        turn: 0,
        last_turn,
        refused: None,
    };
    let mut changes = Changes::all();
    while !run.queue.is_empty() && !changes.is_empty() {
        let before = std::mem::replace(&mut changes, Changes::empty());
        let mut waiting = Vec::new();
        run.queue.sort_unstable();
        while let Some(Reverse(ticket)) = run.next() {
            if !run.visit(ticket, before, &mut changes) {
                waiting.push(Reverse(ticket));
            }
        }
        run.queue = waiting;
    }
    run.tries.into_iter().flatten().collect()
}

/// The positions of the batch's pods, in the order in which the scheduler first tries them.
pub(crate) fn usual_order(batch: &Batch) -> impl Iterator<Item = usize> + use<> {
    let mut tickets: Vec<Ticket> =
        tickets(batch, Arrival::ByName).map(|Reverse(ticket)| ticket).collect();
    tickets.sort_unstable();
    tickets.into_iter().map(|ticket| ticket.at)
}

fn tickets(batch: &Batch, order: Arrival) -> impl Iterator<Item = Reverse<Ticket>> {
    order.order(batch).into_iter().enumerate().map(|(arrival, (group, at))| {
        let follows = group.ordered && at > group.pods.start && !batch.pods[at].exists;
        Reverse(Ticket::new(batch, at, arrival, follows))
    })
}

impl Run<'_> {
    fn next(&mut self) -> Option<Reverse<Ticket>> {
        match self.successors.peek() > self.queue.last() {
            true => self.successors.pop(),
            false => self.queue.pop(),
        }
    }

    /// Tries the pod if the changes of the last pass or of this one make it worth it, and returns
    /// whether it was placed.
    fn visit(&mut self, ticket: Ticket, before: Changes, changes: &mut Changes) -> bool {
        let (at, turn) = (ticket.at, self.turn);
        let last = self.tries[at].as_ref();
        let worth_it = last.is_none_or(|last| last.woken_by.intersects(before | *changes));
        if !worth_it || turn == self.last_turn {
            return false;
        }
        self.turn += 1;
        let tried =
            |outcome, caveat, woken_by| Tried { outcome, turn, caveat, preempted: false, woken_by };
        if ticket.follows
            && let Some(obstacle) = self.held_up_by(at - 1)
        {
            self.tries[at] = Some(tried(Err(obstacle), Some(Caveat::Follows), Changes::all()));
            return false;
        }
        match self.decide(at, changes) {
            Ok((pod, placement, victims)) => {
                let preempted = !victims.is_empty();
                self.refused = None;
                let (caveat, changed) = commit(self.world, pod, &placement);
                *changes |= changed | Changes::POD_ADDED;
                if preempted {
                    *changes |= Changes::POD_REMOVED;
                }
                let placed = tried(Ok(placement.node), caveat, Changes::empty());
                self.tries[at] = Some(Tried { preempted, ..placed });
                victims.into_iter().for_each(|victim| self.requeue(victim, at));
                true
            }
            Err(Refused { obstacle, woken_by, .. }) => {
                self.tries[at] = Some(tried(Err(obstacle), None, woken_by));
                false
            }
        }
    }

    /// Queues a victim's successor. A victim that only this run had placed just queues again, and
    /// one that was leaving anyway is no loss.
    fn requeue(&mut self, victim: Pod, preemptor: usize) {
        let is_placed = |&at: &usize| self.tries[at].as_ref().is_some_and(|it| it.outcome.is_ok());
        let at = match self.controllers.position(self.batch, &victim).filter(is_placed) {
            None if victim.terminating => None,
            None => self.controllers.evicted(self.world, self.batch, victim, preemptor),
            placed => placed,
        };
        let Some(at) = at else { return };
        self.tries.resize(self.batch.pods.len(), None);
        self.tries[at] = None;
        self.successors.push(Reverse(Ticket::new(self.batch, at, self.tries.len(), false)));
    }

    /// Never sure by itself: the pod that it waits for settles the verdict.
    fn held_up_by(&self, earlier: usize) -> Option<Arc<Obstacle>> {
        match &self.tries[earlier] {
            Some(Tried { outcome: Ok(_), .. }) => None,
            Some(Tried { outcome: Err(obstacle), caveat: Some(Caveat::Follows), .. }) => {
                Some(Arc::clone(obstacle))
            }
            _ => {
                let name = &self.batch.pods[earlier].pod.name;
                let message = format!("It is not created until {name} runs (OrderedReady).");
                Some(Arc::new(Obstacle { message, refusal: None, sure: false }))
            }
        }
    }

    fn decide(
        &mut self,
        at: usize,
        changes: &mut Changes,
    ) -> Result<(Pod, Placement, Vec<Pod>), Refused> {
        let candidate = &self.batch.pods[at];
        let pod = &candidate.pod;
        let is_nominated = self.world.cluster.nomination(pod.namespace(), &pod.name).is_some();
        if let Some((earlier, refused)) = &self.refused
            && !is_nominated
            && fare_alike(&self.batch.pods[*earlier], candidate)
        {
            return Err(refused.clone());
        }
        decide(self.world, candidate, self.hopeful).inspect_err(|refused| {
            self.refused = (!is_nominated).then(|| (at, refused.clone()));
            if is_nominated && refused.ends_nomination {
                *changes |= self.world.cluster.nominate(pod, None);
            }
        })
    }
}
