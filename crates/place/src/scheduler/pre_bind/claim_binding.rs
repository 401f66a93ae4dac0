//! How far a ResourceClaim is from being allocated, reserved for its pod, and ready.

use std::time::Duration;

use kubefit_model::{Key, Kind, Node, Pod, Profile, ResourceClaim, Text};

use super::step::{Fault, Progress, Step, Write};
use crate::scheduler::{ClaimWrite, Decision};
use crate::{ClaimChoice, Cluster};

pub(super) struct ClaimBinding {
    key: Key,
    choice: ClaimChoice,
    /// The pod's name and UID.
    consumer: (Text, Text),
    /// `None` until the watch shows a claim that we make.
    uid: Option<Text>,
    /// Devices that it has been seen with are not ours to write again: others may have them by now.
    was_allocated: bool,
    is_written: bool,
}

impl ClaimBinding {
    pub fn new(cluster: &Cluster, pod: &Pod, choice: ClaimChoice) -> Self {
        let key = Key::new(Kind::ResourceClaim, pod.namespace().clone(), choice.claim.clone());
        let uid = cluster.stored_claim(&key).map(|claim| claim.uid.clone());
        let consumer = (pod.name.clone(), pod.uid.clone());
        Self { key, choice, consumer, uid, was_allocated: false, is_written: false }
    }
}

impl Step for ClaimBinding {
    fn heading(&self) -> &'static str {
        "\"DynamicResources\": allocating devices"
    }

    fn timeout(&self, profile: &Profile) -> Duration {
        profile.device_bind_timeout
    }

    fn write(&self, cluster: &Cluster) -> Write {
        let (stored, allocates) = (cluster.stored_claim(&self.key), !self.was_allocated);
        // Pods that share a claim add themselves to it in any order, so they name no version.
        let version = stored.filter(|_| allocates).map(|claim| claim.version);
        let (key, uid, choice) = (self.key.clone(), self.uid.clone(), self.choice.clone());
        Write::Claim(Box::new(ClaimWrite { key, uid, version, allocates, choice }))
    }

    fn set_written(&mut self, is_written: bool) {
        self.is_written = is_written;
    }

    fn progress(&mut self, cluster: &Cluster, node: &Node) -> Result<Progress, Fault> {
        let fault =
            |what: &str| Err(Fault::Other(format!("resourceclaim \"{}\" {what}", self.key.name)));
        let so_far = if self.is_written { Progress::Written } else { Progress::Unwritten };
        let claim: &ResourceClaim = match cluster.stored_claim(&self.key) {
            None if self.uid.is_none() => return Ok(so_far),
            Some(claim)
                if !claim.deleting
                    && *self.uid.get_or_insert_with(|| claim.uid.clone()) == claim.uid =>
            {
                claim
            }
            _ => return fault("was deleted"),
        };
        let Some(allocation) = &claim.allocation else {
            return if self.was_allocated { fault("lost its devices") } else { Ok(so_far) };
        };
        self.was_allocated = true;
        // The pod's own status must name a claim for extended resources.
        let is_told = self.is_written || self.choice.mappings.is_empty();
        match claim.binding_failure() {
            _ if !allocation.reaches(node) => fault("has devices on another node"),
            Some(condition) => fault(&format!("has a device that reports {condition}")),
            None if !is_told || !claim.reserved_for.contains(&self.consumer) => Ok(so_far),
            None => Ok(if claim.is_ready() { Progress::Bound } else { Progress::Written }),
        }
    }

    fn written_key(&self) -> Key {
        self.key.clone()
    }

    fn undoing(&self, cluster: &Cluster) -> Option<Decision> {
        let claim = cluster.stored_claim(&self.key)?;
        let is_own = claim.reserved_for.iter().all(|it| *it == self.consumer);
        (is_own && !claim.is_ready()).then(|| Decision::Deallocate(claim.key(), claim.version))
    }
}
