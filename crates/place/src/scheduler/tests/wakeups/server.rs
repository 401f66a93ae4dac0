//! A model of the API server, and of the controllers that finish what a scheduler starts.

use std::collections::{BTreeMap, VecDeque};

use kubefit_model::{Key, Pvc, PvcRef, Text, Volume};

use super::*;

#[derive(Default)]
pub struct Server {
    pub objects: BTreeMap<Key, Object>,
    /// Each kind's watch is in order, and lags on its own.
    pub watches: BTreeMap<Kind, VecDeque<Event>>,
    pub version: u64,
}

impl Server {
    pub fn store(&mut self, object: impl Into<Object>) {
        let mut object = object.into();
        self.version += 1;
        match &mut object {
            Object::Pod(it) => it.version = self.version,
            Object::Pvc(it) => it.version = self.version,
            Object::Volume(it) => it.version = self.version,
            _ => {}
        }
        let key = object.key();
        self.watches.entry(key.kind.clone()).or_default().push_back(Event::Changed(object.clone()));
        self.objects.insert(key, object);
    }

    pub fn delete(&mut self, key: &Key) -> bool {
        let existed = self.objects.remove(key).is_some();
        let watch = self.watches.entry(key.kind.clone()).or_default();
        watch.extend(existed.then(|| Event::Deleted(key.clone())));
        existed
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects
            .values()
            .filter_map(|it| if let Object::Pod(it) = it { Some(it) } else { None })
    }

    fn claims(&self) -> impl Iterator<Item = &Pvc> {
        self.objects
            .values()
            .filter_map(|it| if let Object::Pvc(it) = it { Some(&**it) } else { None })
    }

    fn volumes(&self) -> impl Iterator<Item = &Volume> {
        self.objects
            .values()
            .filter_map(|it| if let Object::Volume(it) = it { Some(&**it) } else { None })
    }

    fn pod(&self, pod: &PodRef) -> Result<Pod, WriteError> {
        self.pods().find(|it| it.uid == pod.uid).cloned().ok_or(error(Effect::Outdated))
    }

    pub fn is_unbound(&self, pod: &PodRef) -> bool {
        self.pod(pod).is_ok_and(|pod| pod.node.is_none())
    }

    pub fn apply(&mut self, decision: &Decision) -> Result<(), WriteError> {
        let outdated = error(Effect::Outdated);
        match decision {
            Decision::Bind { pod, node } if self.is_unbound(pod) => {
                self.store(on(node, &self.pod(pod)?));
                self.assert_not_overfull(node);
            }
            Decision::Record(record) if self.pod(&record.pod)?.version == record.pod.version => {
                self.store(showing(&self.pod(&record.pod)?, record));
            }
            Decision::Evict(eviction) => {
                let victim = self.pod(&eviction.victim)?;
                if victim.node.is_none() {
                    self.delete(&victim.key());
                } else {
                    self.store(Pod { terminating: true, preempted: true, ..victim });
                }
            }
            Decision::WriteVolume(_, write) => return self.write_volume(write).ok_or(outdated),
            _ => return Err(outdated),
        }
        Ok(())
    }

    fn write_volume(&mut self, write: &VolumeWrite) -> Option<()> {
        let VolumeWrite { pvc, target } = write.clone();
        let crate::scheduler::PvcVersion { namespace, name, uid, version } = pvc;
        match target {
            PvcTarget::Volume { version, .. } => {
                let volume = self.volumes().find(|it| it.version == version)?.clone();
                assert_eq!(volume.claim, None, "{} is given twice", volume.name);
                self.store(Volume { claim: Some(PvcRef { namespace, name, uid }), ..volume });
            }
            PvcTarget::Node(node) => {
                let claim = self.claims().find(|it| it.version == version)?.clone();
                assert_eq!(claim.selected_node, None, "{name} is provisioned twice");
                self.store(Pvc { selected_node: Some(node), ..claim });
            }
        }
        Some(())
    }

    fn assert_not_overfull(&self, node: &Text) {
        let here = self.pods().filter(|pod| pod.node.as_ref() == Some(node));
        let cpu: i128 = here.map(|pod| pod.shape.requests().amount("cpu").units()).sum();
        assert!(cpu <= NODE_CPU.into(), "{node} is overfull");
    }

    /// One step of the kubelet, the volume controller or the provisioner, if any has work.
    pub fn reconcile(&mut self, gives_up: bool) -> bool {
        let leaving = self.pods().find(|pod| pod.terminating).map(Pod::key);
        if let Some(key) = leaving {
            return self.delete(&key);
        }
        let unbound = self.claims().filter(|claim| claim.spec.volume.is_none());
        for claim in unbound.cloned().collect::<Vec<_>>() {
            let is_its =
                |volume: &&Volume| volume.claim.as_ref().is_some_and(|it| it.names(&claim));
            let its = self.volumes().find(is_its).map(|volume| volume.name.clone());
            match (its, &claim.selected_node) {
                (Some(volume), _) => self.store(bound_to(&volume, &claim)),
                (None, Some(_)) if gives_up => self.store(Pvc { selected_node: None, ..claim }),
                (None, Some(node)) => {
                    self.store(owned_by(&claim, volume(&format!("made{}", self.version), node)));
                }
                (None, None) => continue,
            }
            return true;
        }
        false
    }
}
