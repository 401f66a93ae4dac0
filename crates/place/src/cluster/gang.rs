//! Finds nodes for the pending members of a PodGroup in one step: for enough of them, or for none.
//!
//! Members are tried as single pods are, the largest first, and all of it is undone. With a topology
//! key that is done domain by domain, where arithmetic on the nodes' room says that it could succeed.

use std::cmp::Reverse;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    CPU, CollectSorted, Key, MEMORY, NODE_NAME_FIELD, NodeSelector, NodeTerm, Operator, Pod,
    PodGroup, PodShape, Profile, Quantity, Requirement, Resources, StableSort, Text,
    is_extended_resource,
};

use super::Cluster;
use crate::plugins::UnqueuedReason;
use crate::state::countable;
use crate::{Changes, GangShortfall, Placement, Preemption, Reason, Refusal};

/// Each further order puts first the members that the last one left out.
const MOST_ORDERS: usize = 4;
/// How many nodes a [`Bias`] tries.
const MOST_TRIED: usize = 16;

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

/// Which node a member tries before the one that scores best.
#[derive(Clone, Copy)]
enum Bias<'a> {
    None,
    /// One that has members already.
    Fill,
    /// For the first member alone.
    StartAt(&'a Text),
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

    pub(crate) fn could_preempt(&self, pod: &Pod, profile: &Profile) -> bool {
        profile.preempts
            && self.state.pods.lowest_priority().is_some_and(|lowest| lowest < pod.priority())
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
        if may_preempt
            && !best.is_whole
            && members.iter().any(|it| self.could_preempt(it.pod, it.profile))
        {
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
                let trial =
                    self.try_members(gang, order.clone(), domain.clone(), preempts, Bias::None);
                if trial.is_whole {
                    return trial;
                }
                // Scores that spread unlike members can leave no node with room for the last.
                let packed = (sizes.len() > 1)
                    .then(|| self.try_members(gang, order, domain.clone(), preempts, Bias::Fill));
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
        let best = best.expect("there is always a domain to try");
        self.start_elsewhere(gang, &order, &best).unwrap_or(best)
    }

    /// Members that need each other, or share a claim, follow the first to its rack or zone.
    fn start_elsewhere(
        &mut self,
        gang: &Gang<'_>,
        order: &[usize],
        failed: &Trial,
    ) -> Option<Trial> {
        let follows = |Member { pod, .. }: &Member| {
            !pod.spec().affinity.required.is_empty()
                || pod.spec().resource_claims.iter().any(|it| !it.is_template)
        };
        let first = failed
            .placed
            .first()
            .filter(|_| gang.group.topology_key.is_none() && gang.members.iter().any(follows))?;
        let Member { pod, profile, .. } = gang.members[first.member];
        let mut starts = self.survey(pod, profile).nodes;
        starts.retain(|node| node.reasons.is_empty());
        starts.stable_sort_by_key(|node| node.scores.iter().map(|it| it.1).sum::<i64>());
        for _ in 0..MOST_TRIED {
            let start = starts.pop()?.name;
            let trial = self.try_members(gang, order.to_vec(), None, false, Bias::StartAt(&start));
            if trial.is_whole {
                return Some(trial);
            }
            let used =
                HashSet::<&Text>::from_iter(trial.placed.iter().map(|it| &it.placement.node));
            starts.retain(|node| !used.contains(&node.name));
        }
        None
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

    fn try_members(
        &mut self,
        gang: &Gang<'_>,
        order: Vec<usize>,
        domain: Option<Text>,
        preempts: bool,
        bias: Bias<'_>,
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
                if evicts && (lacks.0 > 0 || lacks.task_of(&pod).is_some()) {
                    let allowed = it.nodes.map(|nodes| held_to(&pod, nodes));
                    preemption =
                        self.clear_room(allowed.as_ref().unwrap_or(&pod), it.profile, hint);
                }
                let mut used =
                    trial.placed.iter().rev().take(MOST_TRIED).map(|it| &it.placement.node);
                let hint = preemption.as_ref().map(|it| &it.node).or(hint).or_else(|| match bias {
                    Bias::None => None,
                    Bias::Fill => used.find(|node| self.try_on(node, &pod, it.profile).is_some()),
                    Bias::StartAt(node) => trial.placed.is_empty().then_some(node),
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
        let hint = hint.filter(|node| member.nodes.is_none_or(|allowed| allowed.contains(node)));
        let mut first = hint.into_iter().chain(member.nodes.into_iter().flatten());
        let placement = match first.find_map(|node| self.try_on(node, pod, member.profile)) {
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
}

/// The pod, if it also required its node to be among these.
pub(crate) fn held_to(pod: &Pod, nodes: &[Text]) -> Pod {
    let (mut pod, any) = (pod.clone(), NodeSelector { terms: vec![NodeTerm::default()] });
    let names =
        Requirement { key: NODE_NAME_FIELD.into(), operator: Operator::In, values: nodes.to_vec() };
    let required = Arc::make_mut(&mut pod.shape).spec.node_affinity.required.get_or_insert(any);
    required.terms.iter_mut().for_each(|term| term.names.push(names.clone()));
    pod
}

/// The hardest to place is the largest.
fn size(shape: &PodShape) -> (usize, [Quantity; 3]) {
    let requests = shape.requests();
    let extended = requests.iter().filter(|(name, _)| is_extended_resource(name));
    let extended = extended.fold(Quantity::ZERO, |sum, (_, amount)| sum + amount);
    (shape.spec.resource_claims.len(), [extended, requests.amount(CPU), requests.amount(MEMORY)])
}
