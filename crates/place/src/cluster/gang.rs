//! Finds nodes for the pending members of a PodGroup in one step: for enough of them, or for none.
//!
//! Members are tried as single pods are, the largest first, and all of it is undone. With a topology
//! key that is done domain by domain, where arithmetic on the nodes' room says that it could succeed.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    CPU, CollectSorted, Key, MEMORY, Pod, PodGroup, PodShape, Profile, Quantity, Requirement,
    Resources, StableSort, Text, is_extended_resource,
};

use super::Cluster;
use crate::plugins::{UnqueuedReason, kept_for_gang};
use crate::state::{Kept, countable};
use crate::{Changes, GangShortfall, Placement, Preemption, Reason, Refusal};

/// Each further order puts first the members that the last one left out.
const MOST_ORDERS: usize = 4;
const MOST_FILLED: usize = 16;

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub pod: &'a Pod,
    pub profile: &'a Arc<Profile>,
    /// The only nodes that it may go to, the best first, where extenders have said so.
    pub nodes: Option<&'a [Text]>,
}

#[derive(Debug, Default)]
pub struct GangDecision {
    /// In the order in which they are to be assumed. Empty unless the gang is then whole.
    pub placed: Vec<GangPlacement>,
    /// Why the other members wait, if any does.
    pub refusal: Option<Arc<Refusal>>,
}

#[derive(Debug)]
pub struct GangPlacement {
    /// A position among the members.
    pub member: usize,
    pub placement: Placement,
    /// What must leave first. Its victims may be leaving already.
    pub preemption: Option<Preemption>,
}

struct Gang<'a> {
    group: PodGroup,
    members: &'a [Member<'a>],
    /// The node that each was nominated to.
    hints: Vec<Option<Text>>,
    lacks: Lack,
}

/// How many more members must get a node: in all, and of each task.
#[derive(Clone)]
struct Lack(usize, Vec<(Text, usize)>);

struct Trial {
    placed: Vec<GangPlacement>,
    left: Vec<usize>,
    /// Of the first that is left.
    refusal: Option<Arc<Refusal>>,
    is_whole: bool,
    domain: Option<Text>,
}

impl Lack {
    fn task_of(&self, pod: &Pod) -> Option<usize> {
        let task = &pod.spec().group.as_ref()?.task;
        self.1.iter().position(|(name, lacks)| name == task && *lacks > 0)
    }

    fn count(&mut self, pod: &Pod) {
        self.0 = self.0.saturating_sub(1);
        self.task_of(pod).into_iter().for_each(|task| self.1[task].1 -= 1);
    }

    fn is_met(&self) -> bool {
        self.0 == 0 && self.1.iter().all(|(_, lacks)| *lacks == 0)
    }
}

impl GangDecision {
    /// For a gang that is not tried at all. `why` follows its name.
    pub fn unqueued(group: &Key, why: String) -> Self {
        let blocker = Some(Reason::Unqueued(UnqueuedReason::Gang(group.name.clone(), why.into())));
        let (reasons, queueing_hint) = (Vec::new(), Changes::GANGS);
        let refusal =
            Refusal { nodes: 0, blocker, reasons, queueing_hint, yielding_nodes: 0, gang: None };
        Self { placed: Vec::new(), refusal: Some(Arc::new(refusal)) }
    }
}

impl Cluster {
    pub fn pod_group(&self, key: &Key) -> Option<&PodGroup> {
        self.state.gangs.group(key)
    }

    /// How many of a PodGroup's pods have a node, and are not leaving it.
    pub fn bound_members(&self, key: &Key) -> usize {
        self.state.gangs.members(key).len()
    }

    /// The pod's group, unless that is whole and lets it go anywhere, as a single pod.
    pub fn gang_of(&self, pod: &Pod) -> Option<Key> {
        let key = pod.shape.group().filter(|key| !key.name.is_empty() && pod.node.is_none())?;
        let is_free = |group: &PodGroup| {
            group.topology_key.is_none()
                && group.unsupported.iter().all(|it| !it.1)
                && self.lack(&key, group).is_met()
        };
        (!self.pod_group(&key).is_some_and(is_free)).then_some(key)
    }

    /// Why a gang with so many pending members is not tried, if it is not.
    pub fn gang_obstacle(&self, key: &Key, pending: usize) -> Option<GangDecision> {
        let why = match self.pod_group(key) {
            None => "does not exist".into(),
            Some(group) if pending + self.bound_members(key) >= group.min_members => return None,
            Some(group) => format!("needs {} pods at once, and has fewer", group.min_members),
        };
        Some(GangDecision::unqueued(key, why))
    }

    fn lack(&self, key: &Key, group: &PodGroup) -> Lack {
        let bound = self.state.gangs.members(key);
        let mut tasks = Lack(0, group.min_by_task.clone());
        bound
            .iter()
            .take_while(|_| !group.min_by_task.is_empty())
            .for_each(|&id| tasks.count(self.state.pods.pod(id)));
        Lack(group.min_members.saturating_sub(bound.len()), tasks.1)
    }

    /// It changes nothing. There are victims only if the whole gang then fits.
    pub fn place_gang(
        &mut self,
        key: &Key,
        members: &[Member<'_>],
        may_preempt: bool,
    ) -> GangDecision {
        let group = match (self.gang_obstacle(key, members.len()), self.pod_group(key)) {
            (None, Some(group)) => group.clone(),
            (obstacle, _) => return obstacle.unwrap_or_default(),
        };
        let hints =
            members.iter().map(|it| self.nomination(it.pod.namespace(), &it.pod.name).cloned());
        let gang = Gang { lacks: self.lack(key, &group), group, members, hints: hints.collect() };
        let mark = self.mark();
        members.iter().for_each(|member| _ = self.nominate(member.pod, None));
        let mut best = self.search(&gang, false);
        let outranks = |it: &Member| {
            it.profile.preempts && self.state.pods.lowest_priority() < Some(it.pod.priority())
        };
        if may_preempt && !best.is_whole && members.iter().any(outranks) {
            best = Some(self.search(&gang, true)).filter(|it| it.is_whole).unwrap_or(best);
        }
        self.rollback(mark);
        let Some((refusal, &next)) = best.refusal.zip(best.left.first()) else {
            return match best.is_whole {
                true => GangDecision { placed: best.placed, refusal: None },
                false => {
                    GangDecision::unqueued(key, "lacks pods of a task in its minTaskMember".into())
                }
            };
        };
        let fitting = best
            .placed
            .iter()
            .map(|it| (members[it.member].pod.name.clone(), it.placement.node.clone()));
        let shortfall = GangShortfall {
            group: key.name.clone(),
            needs: gang.group.min_members,
            fit: self.bound_members(key) + best.placed.len(),
            domain: gang
                .group
                .topology_key
                .zip(best.domain)
                .map(|(key, value)| Requirement::equals(key, value)),
            next: members[next].pod.name.clone(),
            fitting: fitting.collect_sorted(),
        };
        // Any of the members could have been kept from a better node by anything.
        let (queueing_hint, gang) =
            (refusal.queueing_hint | !Changes::POD_ADDED, Some(Arc::new(shortfall)));
        let refusal = Some(Arc::new(Refusal { queueing_hint, gang, ..Refusal::clone(&refusal) }));
        GangDecision { placed: if best.is_whole { best.placed } else { Vec::new() }, refusal }
    }

    /// The first trial that is whole, or else the one that came furthest.
    fn search(&mut self, gang: &Gang<'_>, preempts: bool) -> Trial {
        let (mut sizes, mut tasks) = (HashMap::new(), gang.lacks.clone());
        let mut order = Vec::from_iter(0..gang.members.len());
        let keys = Vec::from_iter(gang.members.iter().map(|Member { pod, .. }| {
            let is_optional = tasks.task_of(pod).is_none();
            tasks.count(pod);
            (
                is_optional,
                Reverse(*sizes.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| size(&pod.shape))),
            )
        }));
        order.stable_sort_by_key(|&at| keys[at]);
        let mut best: Option<Trial> = None;
        for domain in self.domains(gang, preempts) {
            let mut order = order.clone();
            for _ in 0..MOST_ORDERS.min(sizes.len().max(1)) {
                let trial = self.try_members(gang, order.clone(), domain.clone(), preempts, 0);
                if trial.is_whole {
                    return trial;
                }
                // Scores that spread unlike members can leave no node with room for the last.
                let packed = (sizes.len() > 1)
                    .then(|| self.try_members(gang, order, domain.clone(), preempts, MOST_FILLED));
                if let Some(packed) = packed.filter(|it| it.is_whole) {
                    return packed;
                }
                order = trial
                    .left
                    .iter()
                    .copied()
                    .chain(trial.placed.iter().map(|it| it.member))
                    .collect();
                best = best.filter(|best| best.placed.len() >= trial.placed.len()).or(Some(trial));
            }
        }
        best.expect("there is always a domain to try")
    }

    /// The values of the topology key that are worth trying, in order; never none.
    fn domains(&self, gang: &Gang<'_>, preempts: bool) -> Vec<Option<Text>> {
        let Some(key) = &gang.group.topology_key else { return vec![None] };
        let domain_of = |node: Option<&Text>| self.node(node?)?.node.labels.get(key);
        let mut bound = self.state.gangs.members(&gang.group.key()).iter();
        if let Some(own) = bound.find_map(|&id| domain_of(self.state.pods.pod(id).node.as_ref())) {
            return vec![Some(own.clone())];
        }
        let mut shapes = Vec::from_iter(gang.members.iter().map(|member| &member.pod.shape));
        shapes.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let least =
            shapes.iter().map(|shape| countable(&shape.requests())).reduce(|least, other| {
                least
                    .iter()
                    .filter_map(|(name, amount)| Some((name, amount.min(other.get(name)?))))
                    .collect()
            });
        let least = least.unwrap_or_default();
        let priority = shapes.iter().filter_map(|it| it.spec.priority).max().unwrap_or(0);
        // By domain, at most how many members it takes as it is, and with all victims gone.
        let mut room: HashMap<&Text, [usize; 2]> = HashMap::new();
        for (id, node) in self.state.nodes.iter() {
            let (Some(domain), slot) = (node.labels.get(key), self.state.nodes.slot(id)) else {
                continue;
            };
            let mut lifted = Resources::default();
            for placed in
                slot.pods.iter().filter(|_| preempts).map(|&pod| self.state.pods.placed(pod))
            {
                if placed.pod.priority() < priority {
                    lifted.add(&self.state.shapes.entry(placed.shape).demand.requests);
                }
            }
            // Devices or an extender may serve a resource that the node does not list.
            let listed = least.iter().map(|(name, asked)| (name, asked, slot.allocatable(name)));
            let listed =
                listed.filter(|&(name, _, all)| all > Quantity::ZERO || !name.contains('/'));
            let most = listed.fold([gang.members.len() as i128; 2], |most, (name, asked, all)| {
                let free = all - slot.requested.amount(name);
                [
                    most[0].min(free.millis() / asked.millis()),
                    most[1].min((free + lifted.amount(name)).millis() / asked.millis()),
                ]
            });
            let sums = room.entry(domain).or_default();
            *sums = [0, 1].map(|at| sums[at] + most[at].max(0) as usize);
        }
        let (hinted, mut room) =
            (gang.hints.iter().find_map(|it| domain_of(it.as_ref())), Vec::from_iter(room));
        // The smallest that takes them all, so that larger gangs find the large ones.
        room.stable_sort_by_key(|&(domain, [now, most])| {
            let spare = now.checked_sub(gang.members.len()).unwrap_or(usize::MAX);
            (most < gang.lacks.0, Some(domain) != hinted, spare, Reverse(now), domain)
        });
        let enough = room.iter().filter(|(_, [_, most])| *most >= gang.lacks.0).count();
        let domains = Vec::from_iter(
            room.iter().take(enough.max(1)).map(|(domain, _)| Some((*domain).clone())),
        );
        // No node has the label, which the refusal will say.
        if domains.is_empty() { vec![Some(Text::default())] } else { domains }
    }

    /// Each first tries the nodes of the last `fills` members before it.
    fn try_members(
        &mut self,
        gang: &Gang<'_>,
        order: Vec<usize>,
        domain: Option<Text>,
        preempts: bool,
        fills: usize,
    ) -> Trial {
        let mut trial =
            Trial { placed: Vec::new(), left: order, refusal: None, is_whole: false, domain };
        let (mut lacks, mut shapes, mark) = (gang.lacks.clone(), HashMap::new(), self.mark());
        let label = gang.group.topology_key.clone().zip(trial.domain.clone());
        let mut confined = |pod: &Pod| {
            let Some((key, value)) = &label else { return pod.clone() };
            let shape = shapes.entry(Arc::as_ptr(&pod.shape)).or_insert_with(|| {
                let mut shape = PodShape::clone(&pod.shape);
                // A member that asks for another domain must go on failing.
                let is_other = shape.spec.node_selector.get(key).is_some_and(|own| own != value);
                shape.spec.node_selector.set(key.clone(), if is_other { "/" } else { value });
                Arc::new(shape)
            });
            Pod { shape: Arc::clone(shape), ..pod.clone() }
        };
        // A member may need another beside it, so the rest are tried once more before any eviction.
        for evicts in [false, false].into_iter().chain(preempts.then_some(true)) {
            trial.refusal = None;
            for member in std::mem::take(&mut trial.left) {
                let (it, hint) = (gang.members[member], gang.hints[member].as_ref());
                let (pod, mut preemption) = (confined(it.pod), None);
                if evicts && it.nodes.is_none() && (lacks.0 > 0 || lacks.task_of(&pod).is_some()) {
                    preemption = self.clear_room(&pod, it.profile, hint);
                }
                let mut used = trial.placed.iter().rev().take(fills).map(|it| &it.placement.node);
                let hint =
                    preemption.as_ref().map(|it| &it.node).or(hint).or_else(|| {
                        used.find(|node| self.try_on(node, &pod, it.profile).is_some())
                    });
                match self.choose_member(&pod, it, hint) {
                    Ok(placement) => {
                        lacks.count(&pod);
                        self.assume(it.pod.clone(), &placement);
                        trial.placed.push(GangPlacement { member, placement, preemption });
                    }
                    Err(refusal) => {
                        trial.refusal.get_or_insert(refusal);
                        trial.left.push(member);
                        // Victims that no member accounts for would never be evicted.
                        lacks.0 = if preemption.is_some() { usize::MAX } else { lacks.0 };
                    }
                }
            }
        }
        self.rollback(mark);
        Trial { is_whole: lacks.is_met(), ..trial }
    }

    /// `pod` is the member, confined to its domain.
    fn choose_member(
        &mut self,
        pod: &Pod,
        member: Member<'_>,
        hint: Option<&Text>,
    ) -> Result<Placement, Arc<Refusal>> {
        let first =
            member.nodes.map_or(hint.map(std::slice::from_ref).unwrap_or_default(), |nodes| nodes);
        let placement = match first.iter().find_map(|node| self.try_on(node, pod, member.profile)) {
            Some(placement) => placement,
            None => self.choose(pod, member.profile)?,
        };
        // A confined pod counts fewer domains for its spread than it does in truth.
        let is_spread = pod.spec().spread.iter().any(|it| it.required);
        let why = if member.nodes.is_some_and(|nodes| !nodes.contains(&placement.node)) {
            "has a pod for which its extenders allow no node with room"
        } else if is_spread && self.try_on(&placement.node, member.pod, member.profile).is_none() {
            "has a pod that must spread beyond the group's topology domain"
        } else {
            return Ok(placement);
        };
        Err(GangDecision::unqueued(&pod.shape.group().unwrap_or_else(|| pod.key()), why.into())
            .refusal
            .expect("it refuses"))
    }

    /// Takes the member's victims off their node. Those that are leaving its nominated node go
    /// first, so that a gang which waits for its victims chooses no others.
    fn clear_room(
        &mut self,
        pod: &Pod,
        profile: &Arc<Profile>,
        hint: Option<&Text>,
    ) -> Option<Preemption> {
        let there = hint.into_iter().flat_map(|node| self.pods_on(node));
        let victims = Vec::from_iter(
            there.filter(|it| it.terminating && it.priority() < pod.priority()).cloned(),
        );
        if let Some(node) = hint.filter(|_| !victims.is_empty()) {
            let mark = self.mark();
            victims.iter().for_each(|victim| _ = self.remove(&victim.key()));
            if self.try_on(node, pod, profile).is_some() {
                self.commit(mark);
                let (node, violated_budgets) = (node.clone(), vec![None; victims.len()]);
                return Some(Preemption {
                    node,
                    victims,
                    budget_violations: 0,
                    violated_budgets,
                    displaced: Vec::new(),
                });
            }
            self.rollback(mark);
        }
        let preemption = profile.preempts.then(|| self.preempt(pod, profile).ok())??;
        if preemption.victims.iter().any(|victim| victim.shape.group() == pod.shape.group()) {
            return None;
        }
        let leaving =
            preemption.victims.iter().map(Pod::key).chain(preemption.displaced.iter().cloned());
        leaving.for_each(|key| _ = self.remove(&key));
        Some(preemption)
    }

    /// Keeps other jobs out of the room in which a refused gang would start once the jobs that run
    /// have ended. False if it would not start even then, and so holds up nobody.
    pub fn keep_room_for_gang(
        &mut self,
        key: &Key,
        members: &[Member<'_>],
        shortfall: &GangShortfall,
    ) -> bool {
        let (mark, was_simulated) =
            (self.mark(), std::mem::replace(&mut self.state.devices.is_simulated, true));
        let pods = self.state.nodes.ids().flat_map(|node| self.state.pods_on(node));
        let ending = pods.filter(|it| {
            (it.terminating || kept_for_gang::ends(it)) && it.shape.group().as_ref() != Some(key)
        });
        Vec::from_iter(ending.map(Pod::key)).iter().for_each(|pod| _ = self.remove(pod));
        members
            .iter()
            .for_each(|it| _ = self.nominate(it.pod, shortfall.fitting.get(&it.pod.name)));
        let mut placed = self.place_gang(key, members, false).placed;
        self.rollback(mark);
        self.state.devices.is_simulated = was_simulated;
        placed.truncate(shortfall.needs.saturating_sub(self.bound_members(key)));
        let mut kept = Kept { group: key.clone(), priority: i32::MIN, nodes: HashMap::new() };
        for GangPlacement { member, placement, .. } in &placed {
            let (pod, node) =
                (members[*member].pod, kept.nodes.entry(placement.node.clone()).or_default());
            node.0.add(&countable(&pod.shape.requests()));
            (node.1, kept.priority) =
                (node.1 || !placement.claims.is_empty(), kept.priority.max(pod.priority()));
        }
        if !placed.is_empty() {
            (self.state.gangs.kept, self.state.epoch) = (Some(kept), self.state.epoch + 1);
        }
        !placed.is_empty()
    }

    /// Asks as if no room were kept, if `overrides`. Room that the question keeps replaces it.
    pub fn overriding_kept_room<T>(
        &mut self,
        overrides: bool,
        question: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let Some(kept) = self.state.gangs.kept.take_if(|_| overrides) else {
            return question(self);
        };
        self.state.epoch += 1;
        let answer = question(self);
        self.state.gangs.kept.get_or_insert(kept);
        self.state.epoch += 1;
        answer
    }

    pub fn keep_no_room(&mut self) -> Changes {
        let Some(_) = self.state.gangs.kept.take() else { return Changes::empty() };
        self.state.epoch += 1;
        Changes::GANGS
    }
}

/// The hardest to place is the largest.
fn size(shape: &PodShape) -> (usize, [Quantity; 3]) {
    let requests = shape.requests();
    let extended = requests.iter().filter(|(name, _)| is_extended_resource(name));
    let extended = extended.fold(Quantity::ZERO, |sum, (_, amount)| sum + amount);
    (shape.spec.resource_claims.len(), [extended, requests.amount(CPU), requests.amount(MEMORY)])
}
