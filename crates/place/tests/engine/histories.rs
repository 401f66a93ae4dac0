//! The engine equals the plain plugins over random histories.
//!
//! `KUBEFIT_SEEDS=100..2000` tries other seeds, and `KUBEFIT_SEEDS=7..8` repeats one.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use kubefit_model::{
    Key, Kind, Object, Phase, Pod, PodVolume, Profile, Quantity, Resources, Version,
};
use kubefit_place::{Changes, Reason, Refusal};
use kubefit_testkit::Generator;

use crate::pair::{Assumed, Pair};
use crate::{object, plain};

const SHAPES: usize = 5;
const MOST_WAITING: usize = 4;

/// A workload: its pod, and the claims that each replica gets a copy of.
#[derive(Clone)]
struct Template {
    pod: Pod,
    own: Vec<Object>,
    profile: Arc<Profile>,
}

struct Waiting {
    pod: Pod,
    profile: Arc<Profile>,
    refusal: Arc<Refusal>,
}

struct History {
    pair: Pair,
    generator: Generator,
    rng: Rng,
    profiles: [Arc<Profile>; 2],
    templates: Vec<Template>,
    /// Assumptions that nothing has overtaken, and so can be forgotten.
    assumed: Vec<Assumed>,
    waiting: Vec<Waiting>,
    watches_waiting: bool,
    pods_made: usize,
    version: u64,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut generator = Generator::new(seed);
        let (mut pair, mut rng) = (Pair::new(seed), Rng::with_seed(seed));
        let mut objects = generator.cluster();
        rng.shuffle(&mut objects);
        pair.upgrade(rng.choice(Version::known()).unwrap());
        for json in &objects {
            pair.put(object(json));
        }
        let profiles = [(); 2].map(|()| crate::profile(&generator.profile()));
        let mut history = Self {
            pair,
            generator,
            rng,
            profiles,
            templates: Vec::new(),
            assumed: Vec::new(),
            waiting: Vec::new(),
            watches_waiting: false,
            pods_made: 0,
            version: 0,
        };
        history.templates = (0..SHAPES).map(|_| history.new_template()).collect();
        history
    }

    fn below(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    fn new_template(&mut self) -> Template {
        self.pods_made += 1;
        let mut objects = self.generator.pending_pod(&format!("new-{}", self.pods_made));
        let pod = crate::pod(&objects.pop().unwrap());
        let profile = Arc::clone(&self.profiles[usize::from(self.rng.u8(..4) == 0)]);
        Template { pod, own: objects.iter().map(object).collect(), profile }
    }

    /// A new pod that shares the template's shape. Its ephemeral claims are its own.
    fn replica(&mut self, shape: usize) -> (Pod, Arc<Profile>) {
        let Template { pod: model, own, profile } = self.templates[shape].clone();
        self.pods_made += 1;
        let name = format!("replica-{}", self.pods_made);
        let pod = Pod { name: name.into(), ..model.clone() };
        let is_ephemeral = |volume: &&PodVolume| matches!(volume, PodVolume::Ephemeral { .. });
        for mut object in own {
            if let Object::Pvc(claim) = &mut object {
                for volume in model.spec().volumes.iter().filter(is_ephemeral) {
                    if volume.claim_name(&model.name).as_ref() == Some(&claim.name) {
                        claim.name = volume.claim_name(&pod.name).unwrap();
                    }
                }
            }
            if !self.pair.objects.contains_key(&object.key()) {
                self.put(object);
            }
        }
        (pod, profile)
    }

    fn place(&mut self, shape: usize) {
        let (pod, profile) = self.replica(shape);
        match self.pair.choose(&pod, &profile) {
            Ok(placement) => {
                let (assumed, changes) = self.pair.assume(pod, placement);
                assumed.replaced.iter().for_each(|object| self.overtake(&object.key()));
                // A pod that joined another's reservation has no earlier state to go back to.
                if assumed.replaced.iter().all(|old| self.pair.objects[&old.key()] != *old) {
                    self.assumed.push(assumed);
                }
                self.wake(changes);
            }
            Err(refusal) if self.watches_waiting => {
                if self.waiting.len() == MOST_WAITING {
                    self.waiting.remove(0);
                }
                self.waiting.push(Waiting { pod, profile, refusal });
            }
            Err(_) => {}
        }
    }

    fn survey(&mut self, shape: usize) {
        let (mut pod, profile) = self.replica(shape);
        if self.below(12) == 0 {
            pod.node = Some(format!("node-{}", self.below(4)).into());
        }
        self.pair.survey(&pod, &profile);
    }

    fn overtake(&mut self, key: &Key) {
        self.assumed.retain(|assumed| {
            assumed.pod.key() != *key && assumed.replaced.iter().all(|it| it.key() != *key)
        });
    }

    fn put(&mut self, mut object: Object) {
        // Only a newer version replaces an assumption.
        self.version += 1;
        match &mut object {
            Object::Pvc(claim) => claim.version = self.version,
            Object::Volume(volume) => volume.version = self.version,
            _ => {}
        }
        self.overtake(&object.key());
        let changes = self.pair.put(object);
        self.wake(changes);
    }

    /// Each kind is as likely as any other, but for pods, which come and go the most.
    fn any_key(&mut self, pods_only: bool) -> Option<Key> {
        let mut kinds: Vec<Kind> = self.pair.objects.keys().map(|key| key.kind.clone()).collect();
        kinds.dedup();
        let kind = if pods_only { Kind::Pod } else { self.rng.choice(kinds)? };
        let keys: Vec<&Key> = self.pair.objects.keys().filter(|key| key.kind == kind).collect();
        self.rng.choice(keys).cloned()
    }

    fn remove(&mut self, pods_only: bool) {
        let Some(key) = self.any_key(pods_only) else { return };
        if key.kind != Kind::Node || self.pair.engine.node_count() > 1 {
            self.overtake(&key);
            let changes = self.pair.remove(&key);
            self.wake(changes);
        }
    }

    /// Changes one thing about a pod or a node, where a new version would change them all.
    fn edit(&mut self) {
        let node = Key::global(Kind::Node, format!("node-{}", self.rng.u8(..14)));
        let key = if self.rng.bool() { self.any_key(true) } else { Some(node) };
        let Some(mut object) = key.and_then(|key| self.pair.objects.get(&key)).cloned() else {
            return;
        };
        match (&mut object, self.below(7)) {
            (Object::Pod(pod), 0) => pod.terminating = true,
            (Object::Pod(pod), 1) => pod.phase = Phase::Succeeded,
            (Object::Pod(pod), 2) => Arc::make_mut(&mut pod.shape).labels.set("app", "web"),
            (Object::Pod(pod), 3) => Arc::make_mut(&mut pod.shape).labels.remove("app"),
            (Object::Pod(pod), 4) => {
                Arc::make_mut(&mut pod.shape).spec.containers[0].requests = Resources::default();
            }
            (Object::Node(node), 0) => node.cordoned = !node.cordoned,
            (Object::Node(node), 1) => node.taints.clear(),
            (Object::Node(node), 2) => node.labels.set(kubefit_model::ZONE_LABEL, "north"),
            (Object::Node(node), 3) => node.labels.remove("pool"),
            (Object::Node(node), 4) => node.allocatable.add(&node.allocatable.clone()),
            (Object::Node(node), 5) => node.images.clear(),
            _ => {}
        }
        self.put(object);
    }

    /// No rollback undoes it, so it is not among the steps.
    fn upgrade(&mut self) {
        let changes = self.pair.upgrade(self.rng.choice(Version::known()).unwrap());
        self.wake(changes);
    }

    fn forget(&mut self) {
        if !self.assumed.is_empty() {
            let index = self.below(self.assumed.len());
            let changes = self.pair.forget(self.assumed.swap_remove(index));
            self.wake(changes);
        }
    }

    /// As a queue would: retries the pods that the change wakes, and checks that no other fits.
    fn wake(&mut self, changes: Changes) {
        for Waiting { pod, profile, refusal } in std::mem::take(&mut self.waiting) {
            if !changes.intersects(refusal.queueing_hint()) {
                let answer = plain::ask(&self.pair.objects, self.pair.version, &pod, &profile);
                assert!(answer.best().is_empty(), "{changes:?} did not wake {refusal:?}: {pod:?}");
                self.waiting.push(Waiting { pod, profile, refusal });
            } else if let Err(refusal) = self.pair.choose(&pod, &profile) {
                self.waiting.push(Waiting { pod, profile, refusal });
            }
        }
    }

    fn step(&mut self) {
        let shape = self.below(SHAPES);
        match self.below(20) {
            0..4 => self.generator.change().iter().for_each(|json| self.put(object(json))),
            4 | 5 => self.remove(false),
            6 | 7 => self.remove(true),
            8..11 => self.edit(),
            11 => self.forget(),
            12 => self.templates[shape] = self.new_template(),
            13 | 14 => self.survey(shape),
            _ => self.place(shape),
        }
    }

    /// Some steps under a mark, which may hold marks of its own.
    fn attempt(&mut self, depth: usize) {
        let probes: Vec<_> = (0..2).map(|shape| self.replica(shape)).collect();
        let answers = |pair: &mut Pair| -> Vec<String> {
            probes.iter().map(|(pod, profile)| format!("{:?}", pair.survey(pod, profile))).collect()
        };
        let before = (answers(&mut self.pair), self.pair.objects.clone(), self.assumed.clone());
        let mark = self.pair.engine.mark();
        for _ in 0..self.below(10) {
            if depth < 3 && self.below(8) == 0 { self.attempt(depth + 1) } else { self.step() }
        }
        if self.below(3) == 0 {
            return self.pair.engine.commit(mark);
        }
        self.pair.engine.rollback(mark);
        (self.pair.objects, self.assumed) = (before.1, before.2);
        self.pair.check_contents();
        assert_eq!(answers(&mut self.pair), before.0);
    }
}

fn for_seeds(usual: std::ops::Range<u64>, test: impl Fn(&mut History)) {
    kubefit_testkit::for_seeds(usual, |seed| {
        let mut history = History::new(seed);
        test(&mut history);
        history.pair.check_contents();
    });
}

#[test]
fn new_pods_get_the_plain_verdicts_and_scores() {
    for_seeds(0..60, |history| {
        for _ in 0..25 {
            history.templates[0] = history.new_template();
            history.survey(0);
        }
    });
}

#[test]
fn answers_stay_right_as_objects_come_change_and_go() {
    for_seeds(100..140, |history| {
        for _ in 0..4 {
            (0..50).for_each(|_| history.step());
            history.upgrade();
        }
    });
}

#[test]
fn long_runs_of_interleaved_replicas_each_get_a_best_node() {
    for_seeds(200..240, |history| {
        for _ in 0..6 {
            let (first, interleaved) = (history.below(SHAPES), 1 + history.below(3));
            for turn in 0..history.below(50) {
                history.place((first + turn % interleaved) % SHAPES);
            }
            history.templates[first] = history.new_template();
            (0..history.below(4)).for_each(|_| history.remove(true));
            history.step();
        }
    });
}

/// The engine rules nodes out 64 at a time, and the other histories have fewer.
#[test]
fn among_many_nodes_a_refusal_has_the_plain_counts_and_the_nearest_miss() {
    let misses = std::cell::Cell::new(0);
    for_seeds(240..246, |history| {
        let objects = history.pair.objects.values().cloned();
        let models = Vec::from_iter(objects.filter(|it| matches!(it, Object::Node(_))));
        for number in 0..200 {
            let Some(Object::Node(model)) = history.rng.choice(&models) else { unreachable!() };
            let mut node = model.new_like(&format!("more-{number}").into());
            let millis = number / 50 * 1000 + history.rng.i128(0..1500);
            node.allocatable.set("cpu", Quantity::from_millis(millis));
            history.put(node.into());
        }
        for _ in 0..12 {
            let mut template = history.new_template();
            let requests = &mut Arc::make_mut(&mut template.pod.shape).spec.containers[0].requests;
            requests.set("cpu", Quantity::from_millis(history.rng.i128(2000..9000)));
            history.templates[0] = template;
            (0..3).for_each(|_| history.place(0));
            let (pod, profile) = history.replica(0);
            let survey = history.pair.survey(&pod, &profile);
            let lacks_cpu = |it: &&Reason| it.to_string() == "Insufficient cpu";
            let by_room = survey
                .nodes
                .iter()
                .map(|node| &node.reasons)
                .filter(|reasons| matches!(reasons.first(), Some(Reason::Insufficient(_))));
            let Some(refusal) = survey.refusal.as_ref() else { continue };
            let shown = refusal.reasons.iter().map(|(reason, _)| reason).find(lacks_cpu);
            assert_eq!(shown, by_room.flatten().filter(lacks_cpu).max());
            misses.set(misses.get() + usize::from(shown.is_some()));
            history.step();
        }
    });
    assert!(misses.get() > 10, "only {} pods lacked CPU", misses.get());
}

#[test]
fn a_rollback_restores_every_answer() {
    for_seeds(300..332, |history| (0..6).for_each(|_| history.attempt(0)));
}

#[test]
fn a_change_that_lets_a_pod_fit_wakes_it() {
    for_seeds(400..432, |history| {
        history.watches_waiting = true;
        for _ in 0..5 {
            (0..30).for_each(|_| history.step());
            history.upgrade();
        }
    });
}

/// The tests above would pass for nothing if every pod were refused, or a plugin never came up.
#[test]
fn generated_pods_mostly_fit_and_meet_every_reason() {
    let (mut seen, mut asked, mut placed) = (BTreeSet::new(), 0, 0);
    for seed in 0..60 {
        let mut history = History::new(seed);
        for _ in 0..25 {
            history.templates[0] = history.new_template();
            let (pod, profile) = history.replica(0);
            let survey = history.pair.engine.survey(&pod, &profile);
            (asked, placed) = (asked + 1, placed + usize::from(survey.best.is_some()));
            for reason in survey.nodes.iter().filter_map(|node| node.reasons.first()) {
                seen.extend(format!("{reason:?}").split(['(', ')', ' ']).take(2).map(String::from));
            }
        }
    }
    assert!(placed * 2 > asked, "only {placed} of {asked} pods fit");
    let expected = "Conflict AttachLimit PvcDeleting Pvc PvcLost PvcMissing PvcNotOwned PvcUnbound \
        Cordoned Disk Enforced EphemeralPvcMissing Insufficient NoCapacity NoVolume Unmet \
        NotANamedNode Affinity AntiAffinity PortInUse ExistingAntiAffinity Skew LabelMissing Taint \
        VolumeElsewhere VolumeMissing OtherZone FeatureMissing DriverMissing";
    let missed: Vec<&str> = expected.split(' ').filter(|name| !seen.contains(*name)).collect();
    assert!(missed.is_empty(), "no generated pod met {missed:?}");
}
