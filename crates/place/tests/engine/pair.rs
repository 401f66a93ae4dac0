//! The engine and the plain plugins side by side: each change goes to both, and answers must agree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubefit_model::{
    Key, Kind, Object, Pod, PodVolume, Profile, PvcRef, Release, Resources, Version,
};
use kubefit_place::{Changes, Cluster, Placement, Refusal, Survey, VolumeChoice};

use crate::plain::{self, Answer, Objects};

pub struct Pair {
    pub engine: Cluster,
    pub objects: Objects,
    pub version: Version,
}

/// A pod that was assumed, with its volumes and claims as they were before.
#[derive(Clone)]
pub struct Assumed {
    pub pod: Pod,
    pub placement: Placement,
    pub replaced: Vec<Object>,
}

impl Pair {
    pub fn new(seed: u64) -> Self {
        let mut pair =
            Self { engine: Cluster::new(seed), objects: Objects::new(), version: Version::NEWEST };
        pair.upgrade(Version::new(34, 0));
        pair
    }

    pub fn upgrade(&mut self, version: Version) -> Changes {
        self.version = version;
        self.engine.set_release(Release::of(version))
    }

    pub fn put(&mut self, object: Object) -> Changes {
        self.objects.insert(object.key(), object.clone());
        self.engine.put(object)
    }

    pub fn remove(&mut self, key: &Key) -> Changes {
        self.objects.remove(key);
        self.engine.remove(key)
    }

    pub fn assume(&mut self, pod: Pod, placement: Placement) -> (Assumed, Changes) {
        let mut replaced = Vec::new();
        for choice in &placement.volumes {
            let claim = choice.claim();
            let key = match choice {
                VolumeChoice::Bind { volume, .. } => Key::global(Kind::Volume, volume.clone()),
                _ => Key::new(Kind::Pvc, pod.namespace().clone(), claim.clone()),
            };
            let object = self.objects.get_mut(&key).unwrap();
            replaced.push(object.clone());
            match object {
                Object::Pvc(claim) => claim.selected_node = Some(placement.node.clone()),
                Object::Volume(volume) => {
                    let (namespace, name) = (pod.namespace().clone(), claim.clone());
                    volume.claim.get_or_insert(PvcRef { namespace, name, uid: "".into() });
                }
                _ => unreachable!(),
            }
        }
        let bound = Pod { node: Some(placement.node.clone()), ..pod.clone() };
        self.objects.insert(pod.key(), bound.into());
        let changes = self.engine.assume(pod.clone(), &placement);
        (Assumed { pod, placement, replaced }, changes)
    }

    pub fn forget(&mut self, assumed: Assumed) -> Changes {
        let mut changes = self.remove(&assumed.pod.key());
        for (choice, old) in assumed.placement.volumes.iter().zip(assumed.replaced) {
            if !self.is_mounted(assumed.pod.namespace(), choice.claim()) {
                changes |= self.engine.unreserve(&old.key());
                self.objects.insert(old.key(), old);
            }
        }
        changes
    }

    fn is_mounted(&self, namespace: &str, claim: &str) -> bool {
        let volume = PodVolume::Pvc(claim.into());
        self.objects.values().any(|object| {
            matches!(object, Object::Pod(pod) if pod.namespace() == namespace
                && !pod.is_finished()
                && pod.spec().volumes.contains(&volume))
        })
    }

    /// The engine's fast answer, checked.
    pub fn choose(&mut self, pod: &Pod, profile: &Arc<Profile>) -> Result<Placement, Arc<Refusal>> {
        let choice = self.engine.choose(pod, profile);
        let expected = plain::ask(&self.objects, self.version, pod, profile);
        let best = expected.best();
        match &choice {
            Ok(placement) if best.contains(&&placement.node) => {
                let sorted = |choices: &[VolumeChoice]| {
                    choices.iter().map(|choice| format!("{choice:?}")).collect::<BTreeSet<_>>()
                };
                let volumes = &expected.nodes[&placement.node].volumes;
                assert_eq!(sorted(&placement.volumes), sorted(volumes), "{pod:?}");
            }
            Err(refusal) if best.is_empty() && refusal.to_string() == expected.refusal() => {}
            _ => {
                // The survey says which node and plugin differ, unless only a cache is wrong.
                self.compare(&self.fresh_engine().survey(pod, profile), &expected, pod);
                panic!("chose {choice:?}, not {best:?} ({}) for {pod:?}", expected.refusal());
            }
        }
        choice
    }

    /// The engine's full answer, checked, and held against its fast one.
    pub fn survey(&mut self, pod: &Pod, profile: &Arc<Profile>) -> Survey {
        let choice = self.choose(pod, profile);
        let survey = self.engine.survey(pod, profile);
        self.compare(&survey, &plain::ask(&self.objects, self.version, pod, profile), pod);
        assert_eq!(survey.best.as_ref(), choice.as_ref().ok().map(|placement| &placement.node));
        let message = survey.refusal.as_ref().map(ToString::to_string);
        assert_eq!(message, choice.err().map(|refusal| refusal.to_string()));
        survey
    }

    fn fresh_engine(&self) -> Cluster {
        let mut engine = Cluster::new(0);
        engine.set_release(self.engine.release());
        for object in self.objects.values() {
            engine.put(object.clone());
        }
        engine
    }

    fn compare(&self, survey: &Survey, expected: &Answer, pod: &Pod) {
        assert!(survey.nodes.iter().map(|node| &node.name).eq(expected.nodes.keys()));
        for (found, expected) in survey.nodes.iter().zip(expected.nodes.values()) {
            let node = &self.objects[&Key::global(Kind::Node, found.name.clone())];
            // The survey goes on to the later reasons, and may give one for each claim or term.
            let mut first = BTreeSet::new();
            for reason in &found.reasons {
                if first.len() < expected.reasons.len().max(1) {
                    first.insert(reason.to_string());
                }
            }
            let all = &found.reasons;
            assert_eq!(Vec::from_iter(first), expected.reasons, "\n{all:?}\n{node:?}\n{pod:?}");
        }
        for (found, expected) in survey.nodes.iter().zip(expected.nodes.values()) {
            let scores = found.scores.iter().copied().filter(|&(_, score)| score != 0);
            assert_eq!(BTreeMap::from_iter(scores), expected.scores, "{}\n{pod:?}", found.name);
        }
    }

    /// The engine's accessors show the objects that it was given.
    pub fn check_contents(&self) {
        let mut loads = BTreeMap::<&str, (BTreeSet<Key>, Resources)>::new();
        for (key, object) in &self.objects {
            match object {
                Object::Pod(pod) if !pod.is_finished() => {
                    assert_eq!(self.engine.pod(&key.namespace, &key.name), Some(pod));
                    let load = loads.entry(pod.node.as_ref().unwrap()).or_default();
                    load.0.insert(key.clone());
                    load.1.add(&pod.shape.held(self.engine.release()));
                }
                Object::Pvc(claim) => {
                    assert_eq!(self.engine.claim(&key.namespace, &key.name), Some(&**claim));
                }
                _ => {}
            }
        }
        let nodes = self.objects.keys().filter(|key| key.kind == Kind::Node);
        assert_eq!(self.engine.node_count(), nodes.clone().count());
        for key in nodes {
            let load = self.engine.node(&key.name).unwrap();
            let (pods, requested) = loads.remove(key.name.as_str()).unwrap_or_default();
            assert_eq!(Object::from(load.node.clone()), self.objects[key]);
            assert_eq!(self.engine.pods_on(&key.name).map(Pod::key).collect::<BTreeSet<_>>(), pods);
            assert_eq!(load.pods, pods.len());
            for (resource, _) in load.node.allocatable.iter().filter(|(name, _)| *name != "pods") {
                assert_eq!(load.requested(resource), requested.amount(resource), "{key:?}");
            }
        }
    }
}
