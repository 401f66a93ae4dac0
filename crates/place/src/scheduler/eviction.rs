//! Carries out a preemption: the pod is nominated to a node, and the victims there are deleted.

use std::time::Instant;

use kubefit_model::{Feature, Pod};

use super::attempt::History;
use super::{
    Advice, Decision, Effect, Eviction, News, Notice, Observation, Pending, PodId, PodRef,
    Scheduler, WriteError,
};
use crate::{Changes, NoPreemption, Preemption};

impl Scheduler {
    /// For a refused pod. Returns what to add to its refusal, and what else should wake it.
    pub(super) fn preempt(
        &mut self,
        id: PodId,
        pod: &Pod,
        advice: Option<Advice>,
    ) -> (String, Changes) {
        let profile = &self.pending[id].profile;
        let outcome = if !profile.preempts {
            Err(NoPreemption::NotTried)
        } else if self.awaits_evictions(id) {
            Err(NoPreemption::VictimsLeaving)
        } else {
            self.cluster.preempt(pod, profile)
        };
        if !matches!(outcome, Err(NoPreemption::NotTried)) {
            let victims = outcome.as_ref().ok().map(|preemption| preemption.victims.len());
            self.observations.push(Observation::Preemption { victims });
        }
        match outcome {
            Ok(preemption) => {
                let Some(preemption) = self.vet(id, pod, preemption, advice) else {
                    return (
                        "preemption: its extenders have accepted no victims.".into(),
                        Changes::all(),
                    );
                };
                let (node, victims) = (&preemption.node, preemption.victims.len());
                let sentence = self.cluster.release().has(Feature::PreemptionMessage).then(|| format!("preemption: found a potential placement for pod on node {node}, preempting {victims} victims"));
                self.evict(id, preemption);
                (sentence.unwrap_or_default(), NoPreemption::VictimsLeaving.queueing_hint())
            }
            Err(cause) => {
                if cause != NoPreemption::VictimsLeaving {
                    self.nominate(id, None);
                }
                (cause.to_string(), cause.queueing_hint())
            }
        }
    }

    /// Until the watch shows the victims leaving, a second search could cost a second set of them.
    pub(super) fn awaits_evictions(&self, id: PodId) -> bool {
        self.pending[id].history.as_ref().is_some_and(|history| {
            history.victims.iter().any(|victim| self.unevicted(history, victim).is_some())
        })
    }

    /// A victim whose own binding failed may have moved to another node, where it does no harm.
    fn unevicted(&self, preemptor: &History, victim: &PodRef) -> Option<&Pod> {
        let pod = self.cluster.pod(&victim.namespace, &victim.name)?;
        let is_in_the_way = pod.uid == victim.uid && pod.node == preemptor.nomination;
        (is_in_the_way && !(pod.terminating && pod.preempted)).then_some(pod)
    }

    pub(super) fn evict(
        &mut self,
        id: PodId,
        Preemption { node, victims, displaced, .. }: Preemption,
    ) {
        for key in displaced {
            if let Some(&loser) = self.ids.get(&(key.namespace, key.name)) {
                self.displace(loser);
            }
        }
        self.nominate(id, Some(node));
        if let Some(history) = &mut self.pending[id].history {
            history.victims = victims.iter().map(PodRef::from).collect();
            self.evictions.extend(history.victims.iter().map(|victim| (id, victim.clone())));
            // The nomination is written together with the refusal that led to it.
            history.told_refusal = None;
        }
    }

    fn displace(&mut self, id: PodId) {
        let entry = &mut self.pending[id];
        match &mut entry.history {
            Some(history) => history.victims.clear(),
            // Its nomination is from before a restart, and its own turn will correct its status.
            None => return self.queue.wake(self.cluster.nominate(&entry.pod, None)),
        }
        self.nominate(id, None);
    }

    /// Skips the victims of a pod that has since gone, found room, or been displaced.
    pub(super) fn next_eviction(&mut self) -> Option<Decision> {
        while let Some((id, victim)) = self.evictions.pop_front() {
            if let Some(Pending { pod, profile, history: Some(history), .. }) = self.pending.get(id)
                && history.victims.contains(&victim)
                && let Some(node) = history.nomination.clone()
                && let Some(placed) = self.unevicted(history, &victim)
            {
                let (preemptor, scheduler) = (pod.into(), profile.name.clone());
                let generation = placed.generation;
                let eviction = Eviction { victim, generation, preemptor, node, scheduler };
                return Some(Decision::Evict(Box::new(eviction)));
            }
        }
        None
    }

    pub(super) fn eviction_answered(
        &mut self,
        eviction: Box<Eviction>,
        result: Result<(), WriteError>,
        now: Instant,
    ) {
        let Err(WriteError { effect, message }) = result else {
            let (pod, scheduler) = (eviction.victim.clone(), eviction.scheduler.clone());
            let news = News::Preempted(eviction);
            return self.notices.push_back(Notice { pod, scheduler, news });
        };
        let Some(id) = self.id_of(&eviction.preemptor) else { return };
        let history = self.pending[id].history.as_mut();
        let Some(history) = history.filter(|it| it.victims.contains(&eviction.victim)) else {
            return;
        };
        history.victims.clear();
        if effect == Effect::Refused {
            self.nominate(id, None);
        }
        let PodRef { namespace, name, .. } = &eviction.victim;
        self.report_error(id, format!("preemption: evicting {namespace}/{name}: {message}"), now);
        self.delay(id, now);
    }
}
