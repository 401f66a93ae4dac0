//! Follows the real scheduler: which events show its decisions, and what it holds after each.

use std::sync::Arc;
use std::time::Instant;

use kubefit_model::{GroupApi, Key, Kind, Object, Pod, Profile, Pvc, Text};

use super::waiting::{Moment, Waiter};
use super::{Cause, Decision, Event, Finding, Shadow};

impl Shadow {
    /// A pod that we never saw waiting was bound before we came, or was created with its node.
    pub(super) fn decision_in(&self, event: &Event) -> Option<(Key, Decision)> {
        let Event::Changed(object) = event else { return None };
        let key = object.key();
        match object {
            Object::Pod(pod) => {
                let waiter = self.waiting.get(&key).filter(|waiter| waiter.pod.uid == pod.uid)?;
                Some((key, waiter.decision_in(pod, self.history.cluster.release())?))
            }
            // The binding may follow minutes later, on a cluster that has changed.
            Object::Pvc(claim) if self.selected_node(&key).is_none() => {
                let (user, node) = self.waiting.placed_by(&key, claim)?;
                self.history.object(&key)?;
                Some((user.pod.key(), Decision::Placed { node: node.clone() }))
            }
            // Its devices are written before the binding, and tie the pod to their node.
            Object::ResourceClaim(claim)
                if self.history.cluster.stored_claim(&key)?.allocation.is_none() =>
            {
                let (node, (name, uid)) =
                    (claim.allocation.as_ref()?.only_node()?, claim.reserved_for.first()?);
                let pod = Key::new(Kind::Pod, claim.namespace.clone(), name.clone());
                self.waiting
                    .get(&pod)
                    .filter(|waiter| waiter.pod.uid == *uid && waiter.held_on.is_none())?;
                Some((pod, Decision::Placed { node: node.clone() }))
            }
            _ => None,
        }
    }

    /// Returns the finding for a new pod that kubefit could not have handled.
    pub(super) fn replay(
        &mut self,
        event: Event,
        time: Instant,
        decision: Option<(Key, Decision)>,
    ) -> Option<Finding> {
        self.replayed += 1;
        let moment = Moment { number: self.replayed, time };
        match event {
            Event::Changed(Object::Pod(pod)) => {
                return self.pod_changed(pod, moment, decision.is_some());
            }
            Event::Changed(object) => {
                let key = object.key();
                if let Some((pod, Decision::Placed { node })) = decision {
                    self.hold(pod, Some(node), moment);
                } else if let Object::Pvc(claim) = &object {
                    self.release_if_given_up(&key, claim, moment);
                }
                self.history.set(key, Some(object), moment, false);
            }
            Event::Deleted(key) => {
                self.waiting.remove(&key);
                self.history.set(key, None, moment, false);
            }
            Event::Release(release) => _ = self.history.cluster.set_release(release),
            Event::Synced => self.start(moment),
            Event::Interrupted => self.broken_watches += 1,
            Event::Resumed => self.broken_watches = self.broken_watches.saturating_sub(1),
        }
        None
    }

    fn start(&mut self, moment: Moment) {
        let held = self.history.objects().filter_map(|(key, object)| {
            let Object::Pvc(claim) = object else { return None };
            let (user, node) = self.waiting.placed_by(key, claim)?;
            Some((user.pod.key(), node.clone()))
        });
        for (pod, node) in held.collect::<Vec<_>>() {
            self.hold(pod, Some(node), moment);
        }
        // The first lists are not changes.
        self.history.changes.clear();
        self.history.overflowed = None;
        self.synced = Some(moment.time);
    }

    fn pod_changed(&mut self, pod: Pod, moment: Moment, is_decided: bool) -> Option<Finding> {
        let key = pod.key();
        let known = self.waiting.get_mut(&key).filter(|waiter| waiter.pod.uid == pod.uid);
        if pod.node.is_some() || pod.is_finished() {
            let is_placement = is_decided && self.profile_named_by(&pod).is_some();
            self.waiting.remove(&key);
            self.history.set(key, (!pod.is_finished()).then(|| pod.into()), moment, is_placement);
            return None;
        }
        let mut finding = None;
        if let Some(waiter) = known {
            waiter.update(pod, moment.time);
            if is_decided {
                (waiter.held_on, waiter.since, waiter.is_inherited) = (None, moment, false);
            }
        } else {
            let profile = self.profile_for(&pod);
            finding =
                profile.clone().err().map(|cause| Finding::Unhandled { pod: key.clone(), cause });
            self.waiting.remove(&key);
            self.waiting.insert(Waiter {
                pod,
                profile: profile.ok(),
                since: moment,
                is_inherited: self.synced.is_none(),
                earlier: None,
                held_on: None,
            });
        }
        self.show_waiter(key, moment, false);
        finding
    }

    fn profile_named_by(&self, pod: &Pod) -> Option<&Arc<Profile>> {
        self.profiles.iter().find(|profile| profile.name == pod.spec().scheduler())
    }

    fn profile_for(&self, pod: &Pod) -> Result<Arc<Profile>, Cause> {
        match self.profile_named_by(pod) {
            None => Err(Cause::OtherScheduler),
            Some(profile) if !profile.unsupported.is_empty() => Err(Cause::UnsupportedProfile),
            Some(profile) if profile.extenders.iter().any(|it| it.manages(pod.spec())) => {
                Err(Cause::UnsupportedProfile)
            }
            // What a scheduler decided for a gang does not show pod by pod. kube-scheduler ignores the other APIs.
            Some(_)
                if pod.spec().group.as_ref().is_some_and(|it| it.api == GroupApi::Kubernetes) =>
            {
                Err(Cause::UnsupportedProfile)
            }
            Some(_)
                if !pod.spec().resource_claims.is_empty()
                    && self.synced.is_some()
                    && !self.history.cluster.has_resource_slices() =>
            {
                Err(Cause::ResourceClaims)
            }
            Some(profile) => Ok(Arc::clone(profile)),
        }
    }

    fn selected_node(&self, claim: &Key) -> Option<&Text> {
        self.history.cluster.claim(&claim.namespace, &claim.name)?.selected_node.as_ref()
    }

    /// A provisioner gives up by taking the node off the claim.
    fn release_if_given_up(&mut self, key: &Key, claim: &Pvc, moment: Moment) {
        let is_open = claim.selected_node.is_none() && claim.spec.volume.is_none();
        if is_open && self.selected_node(key).is_some() {
            for pod in self.waiting.users(key).map(|waiter| waiter.pod.key()).collect::<Vec<_>>() {
                self.hold(pod, None, moment);
            }
        }
    }

    fn hold(&mut self, pod: Key, node: Option<Text>, moment: Moment) {
        let Some(waiter) = self.waiting.get_mut(&pod) else { return };
        let is_placement = node.is_some();
        waiter.held_on = node;
        self.show_waiter(pod, moment, is_placement);
    }

    /// A scheduler knows nothing of the room that another holds for its waiting pods.
    fn show_waiter(&mut self, pod: Key, moment: Moment, is_placement: bool) {
        let waiter =
            self.waiting.get(&pod).filter(|waiter| self.profile_named_by(&waiter.pod).is_some());
        let presence = waiter.and_then(Waiter::presence).map(Object::Pod);
        self.history.set(pod, presence, moment, is_placement);
    }
}
