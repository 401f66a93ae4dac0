//! Asks extenders about the pods that they manage.
//!
//! An extender is asked about one pod at a time, as kube-scheduler does, since many keep a count of
//! their own. Its other pods wait for it, and no pod besides.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use hashbrown::HashMap;
use kubefit_model::{Extender, Node, StableSort, Text};

use super::queue::Rank;
use super::{Advice, Decision, ExtenderCall, Pending, PodId, PodRef, Scheduler, Verb};
use crate::{Placement, Preemption};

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
        self.busy.values().flatten().all(|it| !extenders.contains(it))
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
            let Pending { pod, profile, .. } = &scheduler.pending[id];
            let survey = scheduler.cluster.survey(pod, profile);
            let feasible = survey.nodes.into_iter().filter(|node| node.reasons.is_empty());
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
        let Pending { pod, profile, history, .. } = &self.pending[id];
        match advice {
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
                let is_shunned =
                    |node: &Text| history.as_ref().is_some_and(|it| it.shunned.contains(node));
                let nominated = self.cluster.nomination(pod.namespace(), &pod.name);
                nodes.stable_sort_by_key(|node| (is_shunned(node), Some(node) != nominated));
                if let Some(placement) =
                    nodes.iter().find_map(|it| self.cluster.try_on(it, pod, profile))
                {
                    return Some(placement);
                }
            }
            _ => {}
        }
        self.ask_for_nodes(id);
        None
    }

    /// What the extenders make of the engine's choice of victims; `None` until they accept one.
    pub(super) fn vet(
        &mut self,
        id: PodId,
        own: Preemption,
        advice: Option<Advice>,
    ) -> Option<Preemption> {
        let extenders = self.pending[id].extenders(|it| it.preempt.is_some());
        match advice {
            _ if extenders.is_empty() => return Some(own),
            Some(Advice::Victims(accepted)) => {
                let (Pending { pod, profile, .. }, (node, uids)) = (&self.pending[id], accepted?);
                let is_victim = |it: &&kubefit_model::Pod| {
                    uids.contains(&it.uid) && it.priority() < pod.priority()
                };
                let victims =
                    Vec::from_iter(self.cluster.pods_on(&node).filter(is_victim).cloned());
                let mark = self.cluster.mark();
                victims.iter().for_each(|victim| _ = self.cluster.remove(&victim.key()));
                let is_enough = self.cluster.try_on(&node, pod, profile).is_some();
                self.cluster.rollback(mark);
                let displaced = if node == own.node { own.displaced } else { Vec::new() };
                return is_enough.then_some(Preemption { node, victims, displaced, ..own });
            }
            _ => self.ask(id, extenders, |scheduler| Verb::Preempt(scheduler.candidates(id, own))),
        }
        None
    }

    /// The next best is the best once the nodes before it are cordoned.
    fn candidates(&mut self, id: PodId, best: Preemption) -> Vec<Preemption> {
        let (Pending { pod, profile, .. }, mark) = (&self.pending[id], self.cluster.mark());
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
