//! How far one claim is from being bound, judged only by what the API server has shown.

use std::time::Duration;

use kubefit_model::{Key, Kind, Node, Profile, Pvc, Text, Volume};

use super::step::{Fault, Progress, Step, Write};
use crate::scheduler::{PvcTarget, PvcVersion, VolumeWrite};
use crate::{Cluster, VolumeChoice};

pub(super) struct PvcBinding {
    write: VolumeWrite,
    /// The write was acknowledged, or the watch has shown its effect.
    is_written: bool,
}

impl PvcBinding {
    pub fn new(cluster: &Cluster, namespace: &str, choice: &VolumeChoice, node: &Text) -> Self {
        // The engine has just read both objects. Were one missing, `progress` would say so.
        let claim = cluster.stored_pvc(namespace, choice.claim());
        let target = match choice {
            VolumeChoice::Bind { volume, .. } => {
                let version = cluster.stored_volume(volume).map_or(0, |volume| volume.version);
                PvcTarget::Volume { name: volume.clone(), version }
            }
            VolumeChoice::Provision { .. } => PvcTarget::Node(node.clone()),
        };
        let (uid, version) = claim.map(|pvc| (pvc.uid.clone(), pvc.version)).unwrap_or_default();
        let pvc =
            PvcVersion { namespace: namespace.into(), name: choice.claim().clone(), uid, version };
        Self { write: VolumeWrite { pvc, target }, is_written: false }
    }

    fn claim<'a>(&self, cluster: &'a Cluster) -> Option<&'a Pvc> {
        let PvcVersion { namespace, name, uid, .. } = &self.write.pvc;
        cluster.stored_pvc(namespace, name).filter(|claim| claim.uid == *uid)
    }

    fn claim_key(&self) -> Key {
        Key::new(Kind::Pvc, self.write.pvc.namespace.clone(), self.write.pvc.name.clone())
    }
}

impl Step for PvcBinding {
    fn heading(&self) -> &'static str {
        "\"VolumeBinding\": binding volumes"
    }

    fn timeout(&self, profile: &Profile) -> Duration {
        profile.volume_bind_timeout
    }

    fn write(&self, _: &Cluster) -> Write {
        Write::Volume(Box::new(self.write.clone()))
    }

    fn set_written(&mut self, is_written: bool) {
        self.is_written = is_written;
    }

    /// A claim may be seen bound before its volume is seen at all.
    fn followed(&self, cluster: &Cluster) -> Vec<Key> {
        let bound = self
            .claim(cluster)
            .and_then(Pvc::bound_volume)
            .map(|name| Key::global(Kind::Volume, name.clone()));
        [self.claim_key(), self.written_key()].into_iter().chain(bound).collect()
    }

    fn keeps_reservation(&self) -> bool {
        self.is_written
    }

    fn provisions(&self) -> bool {
        matches!(self.write.target, PvcTarget::Node(_))
    }

    fn ties_to(&self, cluster: &Cluster, node: &Text) -> bool {
        self.claim(cluster).is_some_and(|claim| claim.selected_node.as_ref() == Some(node))
    }

    fn written_key(&self) -> Key {
        match &self.write.target {
            PvcTarget::Volume { name, .. } => Key::global(Kind::Volume, name.clone()),
            PvcTarget::Node(_) => self.claim_key(),
        }
    }

    /// A write is guarded by a version, so any later version that lacks its effect is a failure.
    fn progress(&mut self, cluster: &Cluster, node: &Node) -> Result<Progress, Fault> {
        let fault = |message| Err(Fault::Other(message));
        let name = &self.write.pvc.name;
        let Some(claim) = self.claim(cluster).filter(|claim| !claim.deleting) else {
            return fault(format!("persistentvolumeclaim \"{name}\" was deleted"));
        };
        if let Some(volume) = claim.bound_volume() {
            return match cluster.stored_volume(volume) {
                None => Ok(Progress::Written),
                Some(volume) if reaches(volume, node) => Ok(Progress::Bound),
                Some(_) => fault(format!(
                    "pv \"{volume}\" node affinity doesn't match node \"{}\"",
                    node.name
                )),
            };
        }
        match &self.write.target {
            _ if claim.spec.volume.is_some() => return Ok(Progress::Written),
            PvcTarget::Volume { name: volume, version } => match cluster.stored_volume(volume) {
                Some(it) if it.claim.as_ref().is_some_and(|owner| owner.names(claim)) => {
                    self.is_written = true;
                }
                Some(it) if it.version == *version => {}
                _ => return fault(format!("pv \"{volume}\" changed before \"{name}\" had it")),
            },
            PvcTarget::Node(selected) => match &claim.selected_node {
                Some(it) if it == selected => self.is_written = true,
                _ if claim.version == self.write.pvc.version => {}
                None if self.is_written => return Err(Fault::GaveUp(name.clone())),
                _ => return fault(format!("PVC \"{name}\" changed before its node was selected")),
            },
        }
        Ok(if self.is_written { Progress::Written } else { Progress::Unwritten })
    }
}

/// Of a volume's affinity, only the labels are read.
fn reaches(volume: &Volume, node: &Node) -> bool {
    volume.node_affinity.as_ref().is_none_or(|affinity| {
        affinity.terms.iter().any(|term| {
            !(term.labels.is_empty() && term.names.is_empty())
                && term.labels.iter().all(|requirement| requirement.matches(&node.labels))
        })
    })
}
