//! What the watches show goes into the state.

use std::mem;
use std::time::Duration;

use kubefit_model::{self as model, Key, Kind, Object, Pod};
use kubefit_place::Changes;
use kubefit_size::AutoscalerId;

use crate::listed::Listed;
use crate::state::Load;
use crate::state::{KnownPod, Vertical};
use crate::tracked::Tracked;
use crate::usage::kills_of;
use crate::{Autoscaler, pod_limits};

impl Autoscaler {
    pub(crate) fn changed(&mut self, object: Object, now: Duration) {
        self.applier.changed(&self.state, &object, now);
        let state = &mut self.state;
        match object {
            Object::Pod(pod) => self.pod_changed(pod, now),
            Object::Autoscaler(it) => self.vertical_changed(*it, now),
            Object::Checkpoint(it) => self.checkpoint_changed(&it),
            Object::HorizontalAutoscaler(it) => {
                state.horizontals.insert((it.namespace.clone(), it.name.clone()), it.into());
            }
            Object::Quota(it) => {
                state.quotas.entry(it.namespace.clone()).or_default().insert(it.name.clone(), *it);
            }
            // The engine would use its selector only to prefer one node to another.
            Object::Workload(it) => state.workload_changed(&it),
            other => {
                state.admission.learn(&other);
                self.pools.learn(&other, false);
                let changes = state.cluster.put(other);
                self.nodes_changed(changes);
            }
        }
    }

    pub(crate) fn deleted(&mut self, key: &Key, now: Duration) {
        self.applier.deleted(&self.state, key);
        let (state, name) = (&mut self.state, (key.namespace.clone(), key.name.clone()));
        match key.kind {
            Kind::Pod => {
                if let Some(at) = state.pod_ids.remove(&name) {
                    state.ledger.remove(&state.pods.remove(at).pod.uid);
                }
            }
            Kind::Autoscaler => return self.vertical_deleted(&id_of(key), now),
            Kind::NodePool => _ = self.pools.node_pools.remove(&key.name),
            Kind::Checkpoint => return self.checkpoint_deleted(key),
            Kind::HorizontalAutoscaler => _ = state.horizontals.remove(&name),
            Kind::Quota => _ = state.quotas.get_mut(&name.0).map(|it| it.remove(&name.1)),
            Kind::Workload(kind) => state.workload_deleted(kind, &name.0, &name.1),
            _ => state.admission.forget(key),
        }
        let changes = state.cluster.remove(key);
        self.nodes_changed(changes);
    }

    /// A VPA that cannot be read may have become another recommender's.
    pub(crate) fn unreadable(&mut self, key: &Key) {
        if let Some(at) = self.state.find(&id_of(key)).filter(|_| key.kind == Kind::Autoscaler) {
            self.hand_over(at);
        }
    }

    fn nodes_changed(&mut self, changes: Changes) {
        if changes.intersects(Changes::NODE_TRAITS | Changes::NODE_ROOM | Changes::STORAGE) {
            self.caps.forget();
        }
    }

    fn pod_changed(&mut self, mut pod: Pod, now: Duration) {
        let state = &mut self.state;
        state.shapes.share(&mut pod.shape);
        let name = (pod.namespace().clone(), pod.name.clone());
        let before = state.pod_ids.get(&name).map(|&at| state.pods.remove(at));
        if let Some(replaced) = before.as_ref().filter(|known| known.pod.uid != pod.uid) {
            state.ledger.remove(&replaced.pod.uid);
        }
        let before = before.filter(|known| known.pod.uid == pod.uid);
        let old_limits =
            before.as_ref().map(|known| pod_limits::old_limits(&pod, known)).unwrap_or_default();
        pod_limits::show_in_effect(&mut pod, &old_limits);
        let (kills, sized_by) =
            (kills_of(&pod, before.as_ref(), now), before.and_then(|known| known.sized_by));
        state.ledger.observe(&pod);
        state.cluster.put(pod.clone());
        // The slot that was freed last is taken first, so a pod keeps its place.
        let at = state.pods.insert(KnownPod { pod, kills, old_limits, sized_by, matching: None });
        state.pod_ids.insert(name, at);
        // The pod may be gone by the next pass.
        if !state.pods[at].kills.is_empty() {
            for vertical in state.matching(&state.pods[at].pod) {
                self.count_kills_of(vertical, at, now);
            }
        }
    }

    fn vertical_changed(&mut self, mut object: model::Autoscaler, now: Duration) {
        let id = AutoscalerId { namespace: object.namespace.clone(), name: object.name.clone() };
        let is_ours = object.is_served_by(&self.settings.recommender);
        let listed = Listed::take_from(&mut object.status);
        let Some(at) = self.state.find(&id) else {
            let at = self.state.verticals.insert(Vertical {
                histories: self.checkpoints.claim(&id),
                id: id.clone(),
                object,
                listed,
                is_ours: false,
                aim: Default::default(),
                advice: Default::default(),
                load: Load::Done,
                unstored: Default::default(),
                delivery: Default::default(),
                matched: None,
            });
            self.state.vertical_ids.insert(id, at);
            self.state.aim(at);
            return self.assign(at, is_ours, now);
        };
        let is_retargeted = self.state.verticals[at].object.target != object.target;
        if is_retargeted {
            self.state.unaim(at);
        }
        let vertical = &mut self.state.verticals[at];
        let known = &mut vertical.object;
        if is_ours && vertical.delivery.is_owed() {
            // Without a status subresource, our own writes move the generation on.
            let observed_generation = object.status.observed_generation;
            object.status = mem::take(&mut known.status);
            object.status.observed_generation = observed_generation;
        } else {
            vertical.listed = listed;
        }
        let is_edited = (known.generation, &known.annotations, &known.containers)
            != (object.generation, &object.annotations, &object.containers);
        *known = object;
        if is_retargeted {
            vertical.advice = Default::default();
            self.state.aim(at);
        }
        self.assign(at, is_ours, now);
        // The webhook must not go on with bounds that no longer hold.
        if is_ours && is_edited {
            self.publish(at, now);
        }
    }

    fn assign(&mut self, at: usize, is_ours: bool, now: Duration) {
        let was_ours = mem::replace(&mut self.state.verticals[at].is_ours, is_ours);
        if was_ours != is_ours {
            self.state.targets.revise(&self.state.verticals[at].id.namespace);
        }
        if was_ours && !is_ours {
            self.hand_over(at);
        } else if is_ours && !was_ours {
            self.look_up_scale(at, now);
            if self.is_deciding() {
                self.take_over(at);
            }
        }
    }

    /// It goes on from the latest checkpoints, and from the status as it stands.
    pub(crate) fn take_over(&mut self, at: usize) {
        let vertical = &mut self.state.verticals[at];
        vertical.histories.iter_mut().for_each(Tracked::forget_estimates);
        if self.settings.loads_history
            && vertical.histories.iter().all(|tracked| tracked.history.basis().span.is_none())
        {
            vertical.load = Load::Wanted;
        } else {
            self.checkpoints.writer.loaded(&vertical.id);
        }
    }

    /// Its histories stay, and follow the other recommender's checkpoints from here on.
    fn hand_over(&mut self, at: usize) {
        let vertical = &mut self.state.verticals[at];
        (vertical.is_ours, vertical.load, vertical.matched) = (false, Load::Done, None);
        vertical.advice = Default::default();
        vertical.unstored.clear();
        self.checkpoints.writer.suspend(&vertical.id);
    }

    fn vertical_deleted(&mut self, id: &AutoscalerId, now: Duration) {
        let Some(at) = self.state.vertical_ids.remove(id) else { return };
        self.state.unaim(at);
        let Vertical { histories, is_ours, .. } = self.state.verticals.remove(at);
        self.checkpoints.orphan(id, histories, is_ours.then_some(now));
    }
}

fn id_of(key: &Key) -> AutoscalerId {
    AutoscalerId { namespace: key.namespace.clone(), name: key.name.clone() }
}
