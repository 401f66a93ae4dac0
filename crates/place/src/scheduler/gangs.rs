//! Tries the pending members of a PodGroup together, and binds none until all of them are ready.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use kubefit_model::{GroupApi, Key, Kind, Text};

use super::queue::{Place, Rank};
use super::{Advice, Decision, News, Observation, PodId, Scheduler};
use crate::{Changes, GangDecision, GangPlacement, Member, Refusal};

/// Finding where a gang could start costs a pass over all pods.
const KEEP_ROOM_EVERY: Duration = Duration::from_secs(10);
/// Volcano's controllers name no other scheduler.
const VOLCANO: &str = "volcano";

/// The least goes first: a gang that is part-bound, and then as in the queue.
type Precedence = (bool, Rank);
/// The nodes that a member's extenders allow, if it has any.
type Allowed = Option<Vec<Text>>;

#[derive(Default)]
pub(super) struct Gangs {
    by_group: HashMap<Key, Gang>,
    /// To be tried before any pod of the queue.
    urgent: BTreeSet<Key>,
    /// The gang for which room is kept, and when that is looked at again.
    holder: Option<(Key, Precedence, Instant)>,
}

#[derive(Default)]
struct Gang {
    pending: BTreeSet<PodId>,
    /// Of the members that were placed together, those that are yet to get their volumes or their
    /// devices, and those that wait for these.
    unready: HashSet<PodId>,
    ready: Vec<PodId>,
    room_sought: Option<Instant>,
    has_warned: bool,
}

impl Gangs {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.holder.as_ref().map(|(.., review)| *review)
    }
}

impl Scheduler {
    pub(super) fn join_gang(&mut self, id: PodId) {
        let Some(key) = self.pending[id].pod.shape.group() else { return };
        let gang = self.gangs.by_group.entry(key.clone()).or_default();
        gang.pending.insert(id);
        gang.room_sought = None;
        self.review_gang(&key);
    }

    pub(super) fn leave_gang(&mut self, id: PodId) {
        let Some(key) = self.pending[id].pod.shape.group() else { return };
        self.gangs.by_group.entry(key.clone()).and_replace_entry_with(|_, mut gang| {
            gang.pending.remove(&id);
            (!gang.pending.is_empty()).then_some(gang)
        });
        if self.cluster.pod(&key.namespace, &self.pending[id].pod.name).is_none() {
            self.gangs.urgent.insert(key);
        }
    }

    /// Call when a PodGroup has changed, or one of its pods.
    pub(super) fn review_gang(&mut self, key: &Key) {
        if self.gangs.by_group.contains_key(key) && self.is_part_bound(key) {
            self.gangs.urgent.insert(key.clone());
        }
    }

    pub(super) fn group_changed(&mut self, key: &Key) {
        let is_volcano = key.kind == Kind::PodGroup(GroupApi::Volcano)
            && self.profiles.iter().any(|it| it.name == VOLCANO);
        if is_volcano && self.cluster.pod_group(key).is_some_and(|group| group.awaits_admission) {
            self.writes.push_back(Decision::Admit(key.clone()));
        }
        self.review_gang(key);
    }

    fn is_part_bound(&self, key: &Key) -> bool {
        self.cluster
            .pod_group(key)
            .is_some_and(|it| (1..it.min_members).contains(&self.cluster.bound_members(key)))
    }

    fn waiting_members(&self, key: &Key) -> impl Iterator<Item = PodId> {
        let pending =
            self.gangs.by_group.get(key).into_iter().flat_map(|gang| &gang.pending).copied();
        pending.filter(|&id| {
            let it = &self.pending[id];
            it.assumption.is_none() && !it.pod.terminating && !it.is_gated()
        })
    }

    pub(super) fn next_urgent(&mut self, now: Instant) -> Option<PodId> {
        if let Some((key, _, review)) = self.gangs.holder.as_mut().filter(|it| it.2 <= now) {
            *review = now + KEEP_ROOM_EVERY;
            self.gangs.urgent.insert(key.clone());
        }
        while let Some(key) = self.gangs.urgent.pop_first() {
            let first = self.waiting_members(&key).next();
            match first.filter(|&id| self.cluster.gang_of(&self.pending[id].pod).is_some()) {
                Some(id) => return Some(id),
                None => self.give_up_room(&key),
            }
        }
        None
    }

    fn give_up_room(&mut self, key: &Key) {
        if self.gangs.holder.take_if(|holder| holder.0 == *key).is_some() {
            self.queue.wake(self.cluster.keep_no_room());
        }
    }

    /// Names, once, what the pod's group asks for in vain.
    pub(super) fn warn_of_group(&mut self, id: PodId) {
        let Some(key) = self.pending[id].pod.shape.group() else { return };
        let lacks = self.cluster.pod_group(&key).into_iter().flat_map(|group| &group.unsupported);
        let lacks = Vec::from_iter(lacks.filter(|it| !it.1).map(|it| it.0.as_str())).join(" and ");
        if !lacks.is_empty()
            && self
                .gangs
                .by_group
                .get_mut(&key)
                .is_some_and(|it| !std::mem::replace(&mut it.has_warned, true))
        {
            let message = format!(
                "The PodGroup {} asks for {lacks}, which has no effect with kubefit.",
                key.name
            );
            self.announce(id, News::Unsupported { message });
        }
    }

    /// `id` is the member whose turn has come.
    pub(super) fn attempt_gang(&mut self, id: PodId, key: &Key, now: Instant) {
        let lacking =
            self.cluster.pod_group(key).and_then(|it| it.unsupported.iter().find(|it| it.1));
        let obstacle = lacking.map(|(what, _)| {
            GangDecision::unqueued(key, format!("asks for {what}, which kubefit lacks"))
        });
        // Members come one by one, so this much must not cost a pass over them.
        let pending = self.gangs.by_group.get(key).map_or(0, |gang| gang.pending.len());
        if let Some(refusal) =
            obstacle.or_else(|| self.cluster.gang_obstacle(key, pending)).and_then(|it| it.refusal)
        {
            self.pending[id].count_attempt(now);
            self.give_up_room(key);
            return self.refuse_members(&[id], &refusal, None, now);
        }
        let ids = Vec::from_iter(self.waiting_members(key));
        if ids.iter().any(|&id| self.awaits_evictions(id) || self.is_giving_back(id)) {
            let place =
                Place::Waiting { queueing_hint: Changes::all(), until: self.backoff.fail(id, now) };
            return self.queue.put(id, self.pending[id].rank, place);
        }
        let Some((allowed, objection)) = self.advice_for(&ids, now) else { return };
        let entries = Vec::from_iter(
            ids.iter().map(|&id| (self.pending[id].pod.clone(), self.pending[id].profile.clone())),
        );
        let members = entries.iter().zip(&allowed).map(|((pod, profile), nodes)| Member {
            pod,
            profile,
            nodes: nodes.as_deref(),
        });
        let members = Vec::from_iter(members);
        let Some(rank) = ids.iter().map(|&id| self.pending[id].rank).min() else { return };
        let precedence = (!self.is_part_bound(key), rank);
        let is_first = self
            .gangs
            .holder
            .as_ref()
            .is_none_or(|holder| holder.0 == *key || precedence < holder.1);
        let GangDecision { placed, refusal } = self
            .cluster
            .overriding_kept_room(is_first, |cluster| cluster.place_gang(key, &members, true));
        let could_widen = |it: &Member| {
            it.nodes.is_some()
                && (self.cluster.could_preempt(it.pod, it.profile)
                    || !it.pod.spec().affinity.required.is_empty())
        };
        let widens = placed.is_empty()
            && members.iter().any(could_widen)
            && !ids.iter().any(|&id| self.pending[id].asks_widely());
        for &id in &ids {
            self.pending[id].count_attempt(now);
            self.pending[id].ask_widely(widens);
        }
        if widens {
            self.advice_for(&ids, now);
            return;
        }
        if placed.is_empty()
            && is_first
            && let Some(refusal) = &refusal
        {
            self.keep_room_for(key, &members, refusal, precedence, now);
        } else if !placed.is_empty() {
            self.give_up_room(key);
        }
        let taken = HashSet::<usize>::from_iter(placed.iter().map(|it| it.member));
        let left =
            Vec::from_iter((0..ids.len()).filter(|at| !taken.contains(at)).map(|at| ids[at]));
        match placed.iter().any(|it| it.preemption.is_some()) {
            true => self.preempt_for_gang(key, &ids, placed, now),
            false => self.reserve_gang(key, &ids, placed, now),
        }
        refusal.inspect(|refusal| self.refuse_members(&left, refusal, objection, now));
    }

    /// With one of the extenders' reasons against a node; `None` until all have been asked.
    fn advice_for(
        &mut self,
        ids: &[PodId],
        now: Instant,
    ) -> Option<(Vec<Allowed>, Option<String>)> {
        let lacks = |id: &&PodId| {
            let it = &self.pending[**id];
            !it.advisers().is_empty() && it.history.as_ref().is_none_or(|it| it.advice.is_none())
        };
        if let Some(&id) = ids.iter().find(lacks) {
            ids.iter().for_each(|&id| self.queue.remove(id));
            self.pending[id].count_attempt(now);
            self.ask_for_nodes(id);
            return None;
        }
        let mut objection = None;
        let nodes = |&id: &PodId| match self.pending[id].take_advice()? {
            Advice::Nodes(nodes, mut causes) => {
                objection = objection.take().or(causes.pop());
                Some(nodes)
            }
            _ => Some(Vec::new()),
        };
        Some((ids.iter().map(nodes).collect(), objection))
    }

    fn keep_room_for(
        &mut self,
        key: &Key,
        members: &[Member<'_>],
        refusal: &Refusal,
        precedence: Precedence,
        now: Instant,
    ) {
        let (Some(gang), Some(shortfall)) = (self.gangs.by_group.get_mut(key), &refusal.gang)
        else {
            return self.give_up_room(key);
        };
        if gang.room_sought.is_some_and(|then| now < then + KEEP_ROOM_EVERY) {
            return;
        }
        gang.room_sought = Some(now);
        if !self.cluster.overriding_kept_room(true, |cluster| {
            cluster.keep_room_for_gang(key, members, shortfall)
        }) {
            return self.give_up_room(key);
        }
        let before = self.gangs.holder.replace((key.clone(), precedence, now + KEEP_ROOM_EVERY));
        before.inspect(|_| self.queue.wake(Changes::GANGS));
    }

    fn refuse_members(
        &mut self,
        ids: &[PodId],
        refusal: &Refusal,
        objection: Option<String>,
        now: Instant,
    ) {
        let mut message = refusal.to_string();
        if let Some(objection) = &objection {
            message = format!("{}. An extender says: {objection}.", message.trim_end_matches('.'));
        }
        for &id in ids {
            // Once the gang is whole, a further member is tried as a single pod.
            if self.cluster.gang_of(&self.pending[id].pod).is_none() {
                self.queue.put(id, self.pending[id].rank, Place::Active);
                continue;
            }
            self.nominate(id, None);
            self.refuse(id, refusal, message.clone(), refusal.queueing_hint(), now);
            // No watch shows when an extender would change its mind.
            if objection.is_some() {
                self.back_off(id, now);
            }
        }
    }

    fn preempt_for_gang(
        &mut self,
        key: &Key,
        ids: &[PodId],
        placed: Vec<GangPlacement>,
        now: Instant,
    ) {
        let victims = placed.iter().flat_map(|it| &it.preemption).map(|it| it.victims.len()).sum();
        self.observations.push(Observation::Preemption { victims: Some(victims) });
        let message =
            format!("The PodGroup {} waits for the pods that it has preempted to end.", key.name);
        for GangPlacement { member, placement, preemption } in placed {
            let id = ids[member];
            match preemption {
                Some(preemption) => self.evict(id, preemption),
                None => self.nominate(id, Some(placement.node)),
            }
            let place =
                Place::Waiting { queueing_hint: Changes::all(), until: self.backoff.fail(id, now) };
            self.queue.put(id, self.pending[id].rank, place);
            self.report_refusal(id, message.clone());
        }
    }

    fn reserve_gang(&mut self, key: &Key, ids: &[PodId], placed: Vec<GangPlacement>, now: Instant) {
        if let Some(gang) = self.gangs.by_group.get_mut(key) {
            gang.unready.extend(placed.iter().map(|it| ids[it.member]));
        }
        placed.iter().for_each(|it| self.reserve(ids[it.member], &it.placement));
        for GangPlacement { member, placement, .. } in placed {
            // One that fails at once takes the others back with it.
            if self.pending[ids[member]].assumption.is_some() {
                self.pre_bind(ids[member], placement, now);
            }
        }
    }

    fn own_gang(&mut self, id: PodId) -> Option<&mut Gang> {
        self.gangs.by_group.get_mut(&self.pending[id].pod.shape.group()?)
    }

    /// The permit stage, for a pod that has all it needs: it is bound once its whole gang has.
    pub(super) fn permit(&mut self, id: PodId) {
        let Some(gang) = self.own_gang(id).filter(|gang| gang.unready.contains(&id)) else {
            return self.bind_when_due(id);
        };
        gang.unready.remove(&id);
        gang.ready.push(id);
        if gang.unready.is_empty() {
            std::mem::take(&mut gang.ready).into_iter().for_each(|id| self.bind_when_due(id));
        }
    }

    /// The pod is being rolled back. If its gang was not yet permitted, so are the others, whose
    /// next try comes with its own.
    pub(super) fn reject_gang(&mut self, id: PodId) {
        let Some(gang) =
            self.own_gang(id).filter(|it| it.unready.contains(&id) || it.ready.contains(&id))
        else {
            return;
        };
        for other in
            Vec::from_iter(gang.unready.drain().chain(gang.ready.drain(..)).filter(|it| *it != id))
        {
            self.roll_back(other);
            let entry = &self.pending[other];
            if let Some(history) = &entry.history {
                self.queue.put(
                    other,
                    entry.rank,
                    Place::Waiting { queueing_hint: Changes::GANGS, until: history.last_attempt },
                );
            }
        }
    }
}
