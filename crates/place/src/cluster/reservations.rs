//! The reserve stage: what a pod takes beside room is assumed until the API server shows it.

use std::sync::Arc;

use kubefit_model::{
    ClaimSpec, Key, Kind, Object, Pod, PodShape, Pvc, PvcRef, ResourceClaim, ResourceSlice, Text,
};

use super::Cluster;
use crate::plugins::DeviceReason;
use crate::plugins::dynamic_resources::{
    Need, claims_of, existing, extended_claim_name, served_resources,
};
use crate::{Changes, ClaimChoice, Placement, Reason, Refusal, VolumeChoice};

impl Cluster {
    /// Puts the pod on its node and reserves its volumes and its devices, ahead of any write.
    pub fn assume(&mut self, mut pod: Pod, placement: &Placement) -> Changes {
        let mut changes = Changes::empty();
        for choice in &placement.volumes {
            changes |= self.reserve_volume(&pod, choice, &placement.node);
        }
        for choice in &placement.claims {
            changes |= self.reserve_claim(&pod, choice);
        }
        pod.node = Some(placement.node.clone());
        changes | self.store(pod.into())
    }

    /// Drops what was assumed of a volume or a claim, whoever uses it.
    pub fn unreserve(&mut self, key: &Key) -> Changes {
        self.save(key);
        self.state.restore(key)
    }

    fn reserve_volume(&mut self, pod: &Pod, choice: &VolumeChoice, node: &Text) -> Changes {
        let Some(claim) = self.claim(pod.namespace(), choice.claim()).cloned() else {
            return Changes::empty();
        };
        match choice {
            VolumeChoice::Bind { volume, .. } => {
                self.save(&Key::global(Kind::Volume, volume.clone()));
                let Pvc { namespace, name, uid, .. } = claim;
                self.state.storage.reserve_volume(volume, PvcRef { namespace, name, uid })
            }
            VolumeChoice::Provision { .. } => {
                self.save(&Key::new(Kind::Pvc, claim.namespace.clone(), claim.name.clone()));
                self.state.storage.select_node(claim, node)
            }
        }
    }

    fn reserve_claim(&mut self, pod: &Pod, choice: &ClaimChoice) -> Changes {
        let known = self.state.devices.claim(pod.namespace(), &choice.claim).cloned();
        let mut claim = known.unwrap_or_else(|| ResourceClaim {
            namespace: pod.namespace().clone(),
            name: choice.claim.clone(),
            spec: Arc::clone(&choice.spec),
            ..ResourceClaim::default()
        });
        claim.allocation = Some(Arc::clone(&choice.allocation));
        if !claim.is_reserved_for(pod) {
            claim.reserved_for.push((pod.name.clone(), pod.uid.clone()));
        }
        self.save(&claim.key());
        // A new claim wakes no pod: it is this one's alone.
        self.state.assume_claim(claim) & Changes::DEVICES
    }

    /// From now on it does the claim controller's work too: a template stands for the claim that
    /// would be made of it, and a pod that is removed gives back its devices.
    pub fn simulate_claims(&mut self) {
        self.state.devices.is_simulated = true;
    }

    pub(super) fn release_claims(&mut self, pod: &Key) -> Changes {
        let is_simulated = self.state.devices.is_simulated && self.state.devices.has_slices();
        let Some(pod) = is_simulated.then(|| self.pod(&pod.namespace, &pod.name)).flatten() else {
            return Changes::empty();
        };
        let mut claims = Vec::from_iter(
            existing(&self.state, pod).into_iter().filter(|it| it.is_reserved_for(pod)).cloned(),
        );
        for claim in &mut claims {
            claim.reserved_for.retain(|(name, uid)| (name, uid) != (&pod.name, &pod.uid));
            claim.allocation.take_if(|_| claim.reserved_for.is_empty());
        }
        claims.into_iter().map(|claim| self.replace_claim(claim)).collect()
    }

    /// As the API server would have it after a write.
    pub fn replace_claim(&mut self, claim: ResourceClaim) -> Changes {
        self.remove(&claim.key()) | self.put(Object::ResourceClaim(claim.into()))
    }

    /// As the API server has it.
    pub fn stored_claim(&self, key: &Key) -> Option<&ResourceClaim> {
        self.state.devices.claims.stored(key)
    }

    /// The claims whose devices keep a refused pod from other nodes, and that no other pod uses. A member
    /// of a gang that waits keeps no device at all, or two gangs could each hold what the other lacks.
    pub fn stranded_claims(&self, pod: &Pod, refusal: &Refusal) -> Vec<&ResourceClaim> {
        if self.gang_of(pod).is_some() {
            let stored = existing(&self.state, pod)
                .into_iter()
                .filter_map(|it| self.stored_claim(&it.key()));
            return stored
                .filter(|it| it.reserved_for.len() == 1 && it.is_reserved_for(pod))
                .collect();
        }
        let mut reasons = refusal.blocker.iter().chain(refusal.reasons.iter().map(|it| &it.0));
        if !reasons.any(|it| matches!(it, Reason::Devices(it) if matches!(**it, DeviceReason::Elsewhere | DeviceReason::BindingFailed(..)))) {
            return Vec::new();
        }
        let is_own = |claim: &&ResourceClaim| {
            claim.reserved_for.len() == usize::from(claim.is_reserved_for(pod))
        };
        let stored = existing(&self.state, pod)
            .into_iter()
            .filter(is_own)
            .filter_map(|it| self.stored_claim(&it.key()));
        let confines =
            |claim: &&ResourceClaim| claim.allocation.as_ref().is_some_and(|it| it.nodes.is_some());
        stored.filter(|claim| confines(claim) || claim.binding_failure().is_some()).collect()
    }

    /// The kind and the name of an object that the pod's claims need, and that is not known.
    pub fn missing_for_claims(&self, pod: &Pod) -> Option<(&'static str, Text)> {
        match claims_of(&self.state, pod) {
            Err(DeviceReason::Missing(kind, name)) => Some((kind, name)),
            claims => claims.ok()?.into_iter().find_map(|(_, need)| {
                let Need::Open(spec) = need else { return None };
                let mut classes = spec.requests.iter().flatten().map(|request| &request.class);
                Some((
                    "DeviceClass",
                    classes.find(|it| !self.state.devices.classes.contains_key(*it))?.clone(),
                ))
            }),
        }
    }

    /// Whether a pod on a node has devices, and no claim says which.
    pub fn holds_unknown_devices(&self, pod: &Pod) -> bool {
        let node = pod.node.as_ref().and_then(|name| self.node(name));
        let mut served = served_resources(&self.state, pod).into_iter();
        let is_served = served
            .any(|it| node.is_some_and(|load| load.node.allocatable.amount(&it.0).millis() == 0));
        (is_served || !pod.spec().resource_claims.is_empty())
            && !claims_of(&self.state, pod).is_ok_and(|claims| {
                claims.iter().all(|it| matches!(it.1, Need::Allocated(_)))
                    && (!is_served || claims.iter().any(|it| it.0 == extended_claim_name(pod)))
            })
    }

    /// Those that the pod's templates make for it.
    pub fn own_claims(&self, shape: &PodShape) -> Vec<Arc<ClaimSpec>> {
        let entries = shape.spec.resource_claims.iter().filter(|it| it.is_template);
        let templates =
            entries.filter_map(|it| self.state.devices.template(&shape.namespace, &it.source));
        templates.map(|it| Arc::clone(&it.spec)).collect()
    }

    pub fn has_resource_slices(&self) -> bool {
        self.state.devices.has_slices()
    }

    pub fn resource_slices(&self) -> impl Iterator<Item = &ResourceSlice> {
        self.state.devices.slices()
    }
}
