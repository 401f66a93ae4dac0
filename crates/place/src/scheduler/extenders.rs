//! Asks extenders about the pods that they manage.
//!
//! Pods with the same extenders are asked about one at a time, as by kube-scheduler, since many keep
//! a count of their own. They wait for each other, and no pod besides does.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Extender, Node, Pod, StableSort, Text};

use super::queue::Rank;
use super::{Advice, Decision, ExtenderCall, Pending, PodId, PodRef, Scheduler, Verb};
use crate::cluster::gang::held_to;
use crate::{Placement, Preemption, Reason, ReasonKind};

/// How many nodes an extender may choose victims among.
const MOST_CANDIDATES: usize = 10;

#[derive(Default)]
pub(super) struct Extenders {
    /// Those that are being asked, by the UID of the pod in question.
    busy: HashMap<Text, Vec<usize>>,
    /// By the extenders that they wait for.
    waiting: BTreeMap<Vec<usize>, BTreeSet<(Rank, PodId)>>,
    /// They go first, while their advice is fresh.
    advised: VecDeque<PodId>,
}

impl Extenders {
    fn are_free(&self, extenders: &[usize]) -> bool {
        self.busy.values().all(|it| it != extenders)
    }

    /// How many pods could be tried now.
    pub fn ready(&self) -> usize {
        let free = self.waiting.iter().filter(|(extenders, _)| self.are_free(extenders));
        self.advised.len() + free.map(|(_, pods)| pods.len()).sum::<usize>()
    }

    pub fn next(&mut self) -> Option<PodId> {
        self.advised.pop_front().or_else(|| {
            let free = self.waiting.iter().filter(|(extenders, _)| self.are_free(extenders));
            let (_, extenders) =
                free.filter_map(|(extenders, pods)| Some((pods.first()?, extenders))).min()?;
            Some(self.waiting.get_mut(&extenders.clone())?.pop_first()?.1)
        })
    }

    pub fn forget(&mut self, id: PodId, rank: Rank) {
        self.advised.retain(|it| *it != id);
        self.waiting.values_mut().for_each(|pods| _ = pods.remove(&(rank, id)));
    }
}

impl Pending {
    fn extenders(&self, has_verb: fn(&Extender) -> bool) -> Vec<usize> {
        let all = self.profile.extenders.iter().enumerate();
        all.filter(|(_, it)| has_verb(it) && it.manages(self.pod.spec()))
            .map(|(at, _)| at)
            .collect()
    }

    pub(super) fn advisers(&self) -> Vec<usize> {
        self.extenders(|it| it.filter.is_some() || it.prioritize.is_some())
    }

    pub(super) fn asks_widely(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.asks_widely)
    }

    pub(super) fn ask_widely(&mut self, is_wide: bool) {
        self.history.iter_mut().for_each(|history| history.asks_widely = is_wide);
    }

    pub(super) fn take_advice(&mut self) -> Option<Advice> {
        self.history.as_mut()?.advice.take()
    }

    pub(super) fn binding(&self, node: Text) -> Decision {
        let (pod, extenders) = ((&self.pod).into(), self.extenders(|it| it.bind.is_some()));
        match extenders.is_empty() {
            true => Decision::Bind { pod, node },
            false => {
                Decision::Extend(pod, Box::new(ExtenderCall { extenders, verb: Verb::Bind(node) }))
            }
        }
    }
}

impl Scheduler {
    /// Asks now, or once the extenders are free. The pod is tried again after that.
    fn ask(&mut self, id: PodId, extenders: Vec<usize>, verb: impl FnOnce(&mut Self) -> Verb) {
        let Pending { pod, rank, history, .. } = &mut self.pending[id];
        // It is an attempt only once it has a result.
        history
            .iter_mut()
            .for_each(|history| history.attempts = history.attempts.saturating_sub(1));
        if self.extenders.busy.contains_key(&pod.uid) {
            return;
        }
        if self.extenders.are_free(&extenders) {
            let pod = PodRef::from(&*pod);
            self.extenders.busy.insert(pod.uid.clone(), extenders.clone());
            let call = ExtenderCall { extenders, verb: verb(self) };
            self.writes.push_back(Decision::Extend(pod, Box::new(call)));
        } else {
            self.extenders.waiting.entry(extenders).or_default().insert((*rank, id));
        }
    }

    pub(super) fn ask_for_nodes(&mut self, id: PodId) {
        self.ask(id, self.pending[id].advisers(), |scheduler| {
            let (Pending { pod, profile, .. }, is_wide) =
                (&scheduler.pending[id], scheduler.pending[id].asks_widely());
            let survey = scheduler.cluster.survey(pod, profile);
            let may_pass = |it: &Reason| {
                is_wide && (it.may_yield_to_preemption() || it.kind() == ReasonKind::AbsentPods)
            };
            let feasible =
                survey.nodes.into_iter().filter(|node| node.reasons.iter().all(may_pass));
            let mut nodes =
                Vec::from_iter(feasible.map(|it| (it.name, it.scores.iter().map(|it| it.1).sum())));
            // Of equal scores the first wins, and that should be the engine's choice.
            nodes.stable_sort_by_key(|(name, _)| Some(name) != survey.best.as_ref());
            Verb::Rank(nodes)
        });
    }

    pub(super) fn advised(&mut self, pod: &PodRef, advice: Advice, now: Instant) {
        self.extenders.busy.remove(&pod.uid);
        let Some(id) = self.id_of(pod).filter(|&id| self.pending[id].assumption.is_none()) else {
            return;
        };
        match (advice, &mut self.pending[id].history) {
            (Advice::Failed(message), _) => {
                self.report_error(id, message, now);
                self.delay(id, now);
            }
            (_, None) => {}
            (advice, Some(history)) => {
                history.advice = Some(advice);
                self.extenders.advised.push_back(id);
            }
        }
    }

    /// For a pod that some node takes. Without a placement, its next try has been seen to.
    pub(super) fn follow_advice(
        &mut self,
        id: PodId,
        advice: Option<Advice>,
        now: Instant,
    ) -> Option<Placement> {
        let was_wide = self.pending[id].asks_widely();
        self.pending[id].ask_widely(was_wide && advice.is_none());
        let Pending { pod, profile, history, .. } = &mut self.pending[id];
        let history = history.as_mut()?;
        match advice {
            Some(Advice::Nodes(nodes, _))
                if nodes.is_empty() && !was_wide && self.cluster.could_preempt(pod, profile) =>
            {
                history.asks_widely = true
            }
            Some(Advice::Nodes(nodes, mut causes)) if nodes.is_empty() => {
                let (all, offered) = (self.cluster.node_count(), causes.len());
                causes.stable_sort();
                let counts = causes
                    .chunk_by(|a, b| a == b)
                    .map(|same| format!("{} {}", same.len(), same[0]));
                let others = (all > offered)
                    .then(|| format!("{} did not reach the extenders", all - offered));
                let causes = Vec::from_iter(counts.chain(others)).join(", ");
                self.report_refusal(id, format!("0/{all} nodes are available: {causes}."));
                // No watch shows when an extender would change its mind.
                self.delay(id, now);
                return None;
            }
            Some(Advice::Nodes(mut nodes, _)) => {
                let nominated = self.cluster.nomination(pod.namespace(), &pod.name);
                nodes.stable_sort_by_key(|node| {
                    (history.shunned.contains(node), Some(node) != nominated)
                });
                if let Some(placement) =
                    nodes.iter().find_map(|it| self.cluster.try_on(it, pod, profile))
                {
                    return Some(placement);
                } else if was_wide {
                    history.passed = nodes;
                    self.preempt_where_passed(id, None, now);
                    return None;
                }
            }
            Some(Advice::Victims(_)) if !history.passed.is_empty() => {
                self.preempt_where_passed(id, advice, now);
                return None;
            }
            _ => {}
        }
        self.ask_for_nodes(id);
        None
    }

    /// For a pod whose extenders refuse every node that has room.
    fn preempt_where_passed(&mut self, id: PodId, advice: Option<Advice>, now: Instant) {
        let Pending { pod, history: Some(history), .. } = &self.pending[id] else { return };
        let (sentence, _) = self.preempt(id, &held_to(pod, &history.passed), advice);
        self.report_refusal(
            id,
            format!("Its extenders refuse the nodes that have room. {sentence}").trim_end().into(),
        );
        self.delay(id, now);
    }

    /// What the extenders make of the engine's choice of victims; `None` until they accept one.
    pub(super) fn vet(
        &mut self,
        id: PodId,
        preemptor: &Pod,
        own: Preemption,
        advice: Option<Advice>,
    ) -> Option<Preemption> {
        let extenders = self.pending[id].extenders(|it| it.preempt.is_some());
        match advice {
            _ if extenders.is_empty() => return Some(own),
            Some(Advice::Victims(accepted)) => {
                let (Pending { pod, profile, .. }, (node, uids)) = (&self.pending[id], accepted?);
                let is_victim =
                    |it: &&Pod| uids.contains(&it.uid) && it.priority() < pod.priority();
                let victims =
                    Vec::from_iter(self.cluster.pods_on(&node).filter(is_victim).cloned());
                let mark = self.cluster.mark();
                victims.iter().for_each(|victim| _ = self.cluster.remove(&victim.key()));
                let is_enough = self.cluster.try_on(&node, pod, profile).is_some();
                self.cluster.rollback(mark);
                let displaced = if node == own.node { own.displaced } else { Vec::new() };
                return is_enough.then_some(Preemption { node, victims, displaced, ..own });
            }
            _ => self.ask(id, extenders, |scheduler| {
                Verb::Preempt(scheduler.candidates(id, preemptor, own))
            }),
        }
        None
    }

    /// The next best is the best once the nodes before it are cordoned.
    fn candidates(&mut self, id: PodId, pod: &Pod, best: Preemption) -> Vec<Preemption> {
        let (Pending { profile, .. }, mark) = (&self.pending[id], self.cluster.mark());
        let next = |last: &Preemption| {
            let node = Node { cordoned: true, ..self.cluster.node(&last.node)?.node.clone() };
            self.cluster.put(node);
            self.cluster.preempt(pod, profile).ok().filter(|next| next.node != last.node)
        };
        let candidates = std::iter::successors(Some(best), next).take(MOST_CANDIDATES).collect();
        self.cluster.rollback(mark);
        candidates
    }
}
