//! The pods that have no node yet, and the decisions that an update to one of them reveals.

use std::sync::Arc;
use std::time::Instant;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{Feature, Key, Kind, Pod, PodShape, Profile, Pvc, Release, Text};

use super::Decision;

const UNSCHEDULABLE: &str = "Unschedulable";

/// A place in the stream of events.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub number: u64,
    pub time: Instant,
}

pub(super) struct Waiter {
    pub pod: Pod,
    /// `None` if kubefit could not have handled it.
    pub profile: Option<Arc<Profile>>,
    /// No decision that is still to show was made before this.
    pub since: Moment,
    /// It was there when we started, so what led up to its first decision is unknown.
    pub is_inherited: bool,
    /// The shape that it had until then, on which a decision may have been made.
    pub earlier: Option<(Arc<PodShape>, Instant)>,
    /// Where the real scheduler holds room for it while its volumes are made.
    pub held_on: Option<Text>,
}

#[derive(Default)]
pub(super) struct Waiting {
    pods: HashMap<Key, Waiter>,
    by_claim: HashMap<Key, HashSet<Key>>,
}

impl Waiter {
    /// The pod as it counts in the cluster: on a node, nominated to one, or not at all.
    pub fn presence(&self) -> Option<Pod> {
        (self.held_on.is_some() || nomination(&self.pod).is_some())
            .then(|| Pod { node: self.held_on.clone(), ..self.pod.clone() })
    }

    pub fn decision_in(&self, update: &Pod, release: Release) -> Option<Decision> {
        if let Some(node) = &update.node {
            let is_news = self.held_on.as_ref() != Some(node);
            return is_news.then(|| Decision::Placed { node: node.clone() });
        }
        let attempt = update.attempt.as_ref().filter(|it| it.reason == UNSCHEDULABLE)?;
        let is_reworded = self.pod.attempt.as_ref().is_none_or(|it| it.message != attempt.message);
        let preempts_on = nomination(update).filter(|&it| nomination(&self.pod) != Some(it));
        // Beside an old refusal, a nomination may be that of a pod which waits for its volumes.
        let may_be_placed =
            release.has(Feature::NominationForBinding) && claims_of(update).next().is_some();
        (is_reworded || preempts_on.is_some() && !may_be_placed).then(|| Decision::Refused {
            message: attempt.message.clone(),
            preempts_on: preempts_on.cloned(),
        })
    }

    pub fn update(&mut self, pod: Pod, now: Instant) {
        // No decision is made on a gated pod.
        if self.pod.shape != pod.shape && self.pod.spec().scheduling_gates.is_empty() {
            self.earlier = Some((Arc::clone(&self.pod.shape), now));
        }
        self.pod = pod;
    }
}

impl Waiting {
    pub fn get(&self, pod: &Key) -> Option<&Waiter> {
        self.pods.get(pod)
    }

    pub fn get_mut(&mut self, pod: &Key) -> Option<&mut Waiter> {
        self.pods.get_mut(pod)
    }

    pub fn insert(&mut self, waiter: Waiter) {
        for claim in claims_of(&waiter.pod) {
            self.by_claim.entry(claim).or_default().insert(waiter.pod.key());
        }
        self.pods.insert(waiter.pod.key(), waiter);
    }

    pub fn remove(&mut self, pod: &Key) {
        let Some(waiter) = self.pods.remove(pod) else { return };
        for claim in claims_of(&waiter.pod) {
            self.by_claim.entry(claim).and_replace_entry_with(|_, mut users| {
                users.remove(pod);
                (!users.is_empty()).then_some(users)
            });
        }
    }

    pub fn users(&self, claim: &Key) -> impl Iterator<Item = &Waiter> + use<'_> {
        self.by_claim.get(claim).into_iter().flatten().filter_map(|pod| self.pods.get(pod))
    }

    /// The pod that this claim's volume is being made for, and where, if that is plain and news.
    pub fn placed_by<'a>(&self, key: &Key, claim: &'a Pvc) -> Option<(&Waiter, &'a Text)> {
        let node = claim.selected_node.as_ref().filter(|_| claim.spec.volume.is_none())?;
        let mut users = self.users(key);
        let user = users.next().filter(|user| user.held_on.is_none())?;
        users.next().is_none().then_some((user, node))
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.by_claim.is_empty()
    }
}

pub(super) fn nomination(pod: &Pod) -> Option<&Text> {
    pod.attempt.as_ref()?.nominated_node.as_ref()
}

fn claims_of(pod: &Pod) -> impl Iterator<Item = Key> {
    let names = pod.spec().volumes.iter().filter_map(|volume| volume.claim_name(&pod.name));
    names.map(|name| Key::new(Kind::Pvc, pod.namespace().clone(), name))
}
