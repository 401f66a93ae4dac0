//! Keeping the records and the commitments in step with the watches, and with the answers.

use std::time::Duration;

use kubefit_model::{Key, Kind, Object, Owner, Pod, Text, WorkloadKind};
use kubefit_size::AutoscalerId;

use super::candidate::in_effect;
use super::records::{Controller, Pause};
use super::waiting::Wait;
use super::{Answer, Applier, Outcome};
use crate::state::State;

impl Applier {
    /// Before the state is told.
    pub fn changed(&mut self, state: &State, object: &Object, now: Duration) {
        match object {
            Object::Pod(pod) => self.pod_changed(state, pod, now),
            Object::Workload(it) => {
                let replicas = it.replicas.unwrap_or(0) as usize;
                let controller = Controller { replicas, names_node: it.template.node.is_some() };
                match controller == Controller::default() {
                    true => self.controllers.remove(&object.key()),
                    false => self.controllers.insert(object.key(), controller),
                };
            }
            _ => {}
        }
    }

    /// Before the state is told.
    pub fn deleted(&mut self, state: &State, key: &Key) {
        let Key { kind, namespace, name } = key.clone();
        match kind {
            Kind::Pod => {
                _ = state.pod(&namespace, &name).and_then(|it| self.records.remove(&it.uid))
            }
            Kind::Autoscaler => _ = self.futile.remove(&AutoscalerId { namespace, name }),
            _ => _ = self.controllers.remove(key),
        }
    }

    fn pod_changed(&mut self, state: &State, pod: &Pod, now: Duration) {
        let mut known = state.pod(pod.namespace(), &pod.name);
        if let Some(replaced) = known.take_if(|it| it.uid != pod.uid) {
            self.records.remove(&replaced.uid);
        }
        if pod.node.is_some() && known.is_none_or(|pod| pod.node.is_none()) {
            self.arrived(state, pod, now);
        }
        if pod.shape.is_resizing() {
            let since = &mut self.records.entry(pod.uid.clone()).or_default().resizing_since;
            if since.is_none() || known.is_some_and(|it| it.spec() != pod.spec()) {
                *since = Some(now);
            }
        } else if let Some(record) = self.records.get_mut(&pod.uid) {
            record.resizing_since = None;
        }
    }

    /// A pod that has just got a node is taken for the replacement of one that was evicted.
    fn arrived(&mut self, state: &State, pod: &Pod, now: Duration) {
        let mut evictions = self.commitments.values().filter(|it| it.is_eviction()).peekable();
        let Some(vertical) = evictions.peek().and_then(|_| state.vertical_of(pod)) else { return };
        let own = evictions.filter(|commitment| {
            commitment.autoscaler == vertical.id && commitment.pod.uid != pod.uid
        });
        let Some(evicted) = own.min_by_key(|commitment| commitment.pod.name != pod.name) else {
            return;
        };
        let (old, uid) = (in_effect(&evicted.pod), evicted.pod.uid.clone());
        let sizes = old.running_containers().map(|it| it.size());
        if sizes.eq(pod.spec().running_containers().map(|it| it.size())) {
            self.futile.entry(vertical.id.clone()).or_default().start(Wait::FutileEviction, now);
        } else {
            self.futile.remove(&vertical.id);
        }
        self.commitments.remove(&uid);
    }

    pub fn answered(&mut self, state: &mut State, Answer { uid, outcome }: Answer, now: Duration) {
        let Some(commitment) = self.commitments.get_mut(&uid) else { return };
        commitment.answered = Some(now);
        let is_eviction = commitment.is_eviction();
        let known = state.pod(commitment.pod.namespace(), &commitment.pod.name);
        let exists = known.is_some_and(|pod| pod.uid == uid);
        let may_be_made = matches!(outcome, Outcome::Done | Outcome::Failed(_));
        // An evicted pod that is gone already is replaced all the same.
        if !(may_be_made || is_eviction && outcome == Outcome::Gone) {
            self.commitments.remove(&uid);
            state.ledger.withdraw(&uid);
        }
        let setback = match outcome {
            Outcome::Done | Outcome::Gone => None,
            Outcome::Held(_) | Outcome::Failed(_) => Some(Wait::Retry),
            Outcome::Refused(why) => Some(Wait::Refused(why)),
            Outcome::NotSent => Some(Wait::DryRun),
        };
        if exists && (setback.is_some() || self.records.contains_key(&uid)) {
            let record = self.records.entry(uid).or_default();
            let pause = if is_eviction { &mut record.eviction } else { &mut record.resize };
            match setback {
                Some(why) => pause.start(why, now),
                None => *pause = Pause::default(),
            }
        }
    }

    pub(super) fn time_resizing(&self, uid: &Text, now: Duration) -> Duration {
        let since = self.records.get(uid).and_then(|record| record.resizing_since);
        now.saturating_sub(since.unwrap_or(now))
    }

    pub(super) fn controller_of(&self, pod: &Pod) -> Controller {
        let key = |owner: &Owner| {
            let kind: WorkloadKind = owner.built_in_kind()?;
            Some(Key::new(Kind::Workload(kind), pod.namespace().clone(), owner.name.clone()))
        };
        let key = pod.shape.owner.as_ref().and_then(key);
        key.and_then(|key| self.controllers.get(&key).copied()).unwrap_or_default()
    }
}
