//! How far one claim is from being bound, judged only by what the API server has shown.

use kubefit_model::{Key, Kind, Node, Pvc, Text, Volume};

use crate::scheduler::{PvcTarget, PvcVersion, VolumeWrite};
use crate::{Cluster, VolumeChoice};

pub(super) struct PvcBinding {
    pub write: VolumeWrite,
    /// The write was acknowledged, or the watch has shown its effect.
    pub is_written: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Unwritten,
    Written,
    Bound,
}

pub(super) enum Fault {
    /// The provisioner took the node off the claim, which asks for another.
    GaveUp(Text),
    Other(String),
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

    pub fn provisions(&self) -> bool {
        matches!(self.write.target, PvcTarget::Node(_))
    }

    pub fn claim<'a>(&self, cluster: &'a Cluster) -> Option<&'a Pvc> {
        let PvcVersion { namespace, name, uid, .. } = &self.write.pvc;
        cluster.stored_pvc(namespace, name).filter(|claim| claim.uid == *uid)
    }

    pub fn claim_key(&self) -> Key {
        Key::new(Kind::Pvc, self.write.pvc.namespace.clone(), self.write.pvc.name.clone())
    }

    /// The object that is written, and that carries the reservation until then.
    pub fn written_key(&self) -> Key {
        match &self.write.target {
            PvcTarget::Volume { name, .. } => Key::global(Kind::Volume, name.clone()),
            PvcTarget::Node(_) => self.claim_key(),
        }
    }

    /// A write is guarded by a version, so any later version that lacks its effect is a failure.
    pub fn progress(&mut self, cluster: &Cluster, node: &Node) -> Result<Progress, Fault> {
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
