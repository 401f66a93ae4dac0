//! Victims and nominees, held to a search that clears every node in turn.

use std::cmp::Reverse;
use std::sync::Arc;

use fastrand::Rng;
use kubefit_model::{Object, Pod, Profile, Text};
use kubefit_testkit::build::{self, Build};
use kubefit_testkit::{Generator, for_seeds};

use crate::pair::Pair;
use crate::plain::{self, Objects};
use crate::{object, pod};

struct Crowd {
    pair: Pair,
    generator: Generator,
    rng: Rng,
    profile: Arc<Profile>,
    /// Each has its nominated node as its node.
    nominees: Vec<Pod>,
    pods_made: usize,
    /// Its pods have requests and no plugins, so that victims are found by arithmetic.
    is_plain: bool,
}

impl Crowd {
    /// A generated cluster, filled until pods are refused.
    fn new(seed: u64, is_plain: bool) -> Self {
        let mut generator = Generator::new(seed);
        let mut pair = Pair::new(seed);
        pair.upgrade(Rng::with_seed(seed).choice(kubefit_model::Version::known()).unwrap());
        generator.cluster().iter().for_each(|json| _ = pair.put(object(json)));
        let (rng, profile) = (Rng::with_seed(seed), Arc::default());
        let mut crowd =
            Self { pair, generator, rng, profile, nominees: Vec::new(), pods_made: 0, is_plain };
        for _ in 0..60 {
            let mut pod = crowd.newcomer();
            pod.started = Some(crowd.rng.i64(..).rem_euclid(1 << 40));
            if let Ok(placement) = crowd.pair.engine.choose(&pod, &crowd.profile) {
                crowd.pair.assume(pod, placement);
            }
        }
        crowd
    }

    fn newcomer(&mut self) -> Pod {
        self.pods_made += 1;
        let mut objects = self.generator.pending_pod(&format!("new-{}", self.pods_made));
        if self.is_plain {
            let [cpu, memory] = [self.rng.u32(200..3000), self.rng.u32(200..4000)];
            let plain =
                build::pod(&format!("new-{}", self.pods_made)).request("cpu", &format!("{cpu}m"));
            objects = vec![plain.request("memory", &format!("{memory}Mi"))];
        }
        let mut pod = pod(&objects.pop().unwrap());
        objects.iter().for_each(|json| _ = self.pair.put(object(json)));
        Arc::make_mut(&mut pod.shape).spec.priority = Some(self.rng.i32(-2..4));
        pod
    }

    /// The first reasons of the node, with its nominees and then without.
    fn reasons(&self, objects: &Objects, pod: &Pod, node: &Text) -> Vec<String> {
        let ask = |objects| {
            plain::ask(objects, self.pair.version, pod, &self.profile).nodes[node].reasons.clone()
        };
        let is_rival =
            |it: &&Pod| it.priority() >= pod.priority() && it.node.as_ref() == Some(node);
        let mut crowded = objects.clone();
        crowded
            .extend(self.nominees.iter().filter(is_rival).map(|it| (it.key(), it.clone().into())));
        let among_rivals = (crowded.len() > objects.len()).then(|| ask(&crowded));
        among_rivals.filter(|it| !it.is_empty()).unwrap_or_else(|| ask(objects))
    }

    fn victims(&self, pod: &Pod, node: &Text) -> Option<Vec<Pod>> {
        let mut objects = self.pair.objects.clone();
        // kube-scheduler gives up on these, even where evictions would leave the pod the first of its kind.
        if self.reasons(&objects, pod, node) == ["node(s) didn't match pod affinity rules"] {
            return None;
        }
        let mut lifted: Vec<Pod> = self.pair.engine.pods_on(node).cloned().collect();
        lifted.retain(|it| it.priority() < pod.priority());
        lifted.sort_by_key(|it| {
            (Reverse(it.priority()), start(it), it.namespace().clone(), it.name.clone())
        });
        lifted.iter().for_each(|it| _ = objects.remove(&it.key()));
        if !self.reasons(&objects, pod, node).is_empty() {
            return None;
        }
        lifted.retain(|it| {
            objects.insert(it.key(), Object::from(it.clone()));
            let must_go = !self.reasons(&objects, pod, node).is_empty();
            must_go && objects.remove(&it.key()).is_some()
        });
        Some(lifted)
    }

    /// Returns whether the pod found victims.
    fn check(&mut self, mut pod: Pod) -> bool {
        let survey = self.pair.engine.survey(&pod, &self.profile);
        for node in &survey.nodes {
            let expected = self.reasons(&self.pair.objects, &pod, &node.name);
            assert_eq!(node.reasons.is_empty(), expected.is_empty(), "{node:?} {expected:?}");
        }
        if survey.best.is_some() {
            return false;
        }
        let names = survey.nodes.iter().map(|node| &node.name);
        let options: Vec<_> = names.filter_map(|it| Some((it, self.victims(&pod, it)?))).collect();
        let preemption = self.pair.engine.preempt(&pod, &self.profile);
        self.pair.check_contents();
        let Ok(preemption) = preemption else {
            assert!(options.is_empty(), "{preemption:?}, not one of {options:?} for {pod:?}");
            return false;
        };
        assert!(options.contains(&(&preemption.node, preemption.victims.clone())), "{pod:?}");
        assert_eq!(Some(harm(&preemption.victims)), options.iter().map(|it| harm(&it.1)).min());

        self.pair.engine.nominate(&pod, Some(&preemption.node));
        preemption.victims.iter().for_each(|victim| _ = self.pair.remove(&victim.key()));
        pod.node = Some(preemption.node);
        self.nominees.push(pod);
        true
    }
}

fn start(pod: &Pod) -> i64 {
    pod.started.unwrap_or(i64::MAX)
}

fn harm(victims: &[Pod]) -> impl Ord + std::fmt::Debug + use<> {
    let sum: i64 = victims.iter().map(|it| i64::from(it.priority()) + (1 << 31)).sum();
    (victims[0].priority(), sum, victims.len(), Reverse(start(&victims[0])))
}

#[test]
fn the_least_harmful_victims_go_and_their_room_is_kept() {
    let preemptions = std::cell::Cell::new(0);
    for_seeds(500..510, |seed| {
        let mut crowd = Crowd::new(seed, false);
        for _ in 0..20 {
            let pod = crowd.newcomer();
            preemptions.set(preemptions.get() + usize::from(crowd.check(pod)));
        }
    });
    assert!(preemptions.get() > 5, "only {} pods found victims", preemptions.get());
}

#[test]
fn replicas_that_only_need_room_each_find_the_least_harm() {
    let preemptions = std::cell::Cell::new(0);
    for_seeds(600..603, |seed| {
        let mut crowd = Crowd::new(seed, true);
        for _ in 0..4 {
            let first = crowd.newcomer();
            for replica in 0..4 {
                let pod = Pod { name: format!("{}-{replica}", first.name).into(), ..first.clone() };
                preemptions.set(preemptions.get() + usize::from(crowd.check(pod)));
            }
        }
    });
    assert!(preemptions.get() > 10, "only {} pods found victims", preemptions.get());
}
