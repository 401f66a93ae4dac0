//! Random histories against a model of an API server that fails in every way.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use kubefit_model::Text;

use super::*;

const NODES: [&str; 3] = ["a", "b", "c"];
const PODS_PER_NODE: usize = 2;

struct World {
    bench: Bench,
    random: Rng,
    stored: BTreeMap<Text, Pod>,
    /// The watch is in order, but lags.
    watch: VecDeque<Event>,
    /// Requests that the server has yet to run, and whether their replies can still arrive.
    requests: Vec<(Decision, bool)>,
    replies: Vec<Event>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut bench = Bench::new(0);
        for name in NODES {
            bench.put(node(name, PODS_PER_NODE as u32));
        }
        let (stored, watch, requests, replies) = Default::default();
        Self { bench, random: Rng::with_seed(seed), stored, watch, requests, replies }
    }

    fn store(&mut self, pod: Pod) {
        self.watch.push_back(Event::Changed(pod.clone().into()));
        self.stored.insert(pod.name.clone(), pod);
        for name in NODES {
            let here = self.stored.values().filter(|pod| pod.node.as_deref() == Some(name));
            assert!(here.count() <= PODS_PER_NODE, "{name} is overfull");
        }
    }

    fn create_or_delete(&mut self, uid: u32) {
        let name = format!("p{}", self.random.u8(..12));
        match self.stored.remove(name.as_str()) {
            Some(gone) => self.watch.push_back(Event::Deleted(gone.key())),
            None => self.store(Pod { uid: uid.to_string().into(), ..pod(&name, 1) }),
        }
    }

    fn unbound(&self, pod: &PodRef) -> Option<Pod> {
        self.stored.get(&pod.name).filter(|it| it.uid == pod.uid && it.node.is_none()).cloned()
    }

    fn decide(&mut self, is_faulty: bool) {
        let Some(decision) = self.bench.scheduler.next_decision(self.bench.now) else { return };
        let fault = if is_faulty { self.random.u8(..8) } else { u8::MAX };
        match (&decision, fault) {
            (Decision::Bind { pod, .. }, 0..4) => {
                let effect = [Effect::Refused, Effect::Unknown, Effect::Lost, Effect::Lost];
                self.replies.push(Event::Bound(pod.clone(), Err(error(effect[fault as usize]))));
                if fault == 3 {
                    self.requests.push((decision, false));
                }
            }
            (Decision::Verify(pod), 0..2) => {
                self.replies.push(Event::Verified(pod.clone(), Finding::Unreadable));
            }
            (Decision::Bind { .. } | Decision::Verify(_), _) => {
                self.requests.push((decision, true))
            }
            _ => {}
        }
    }

    fn serve(&mut self) {
        let Some((request, is_answered)) = take_any(&mut self.requests, &mut self.random) else {
            return;
        };
        let reply = match request {
            Decision::Bind { pod, node } => {
                let result = self.unbound(&pod).map(|unbound| self.store(on(&node, &unbound)));
                Event::Bound(pod, result.ok_or(error(Effect::Outdated)))
            }
            Decision::Verify(pod) => {
                let finding = self.unbound(&pod).map_or(Finding::Settled, |_| Finding::Unbound);
                Event::Verified(pod, finding)
            }
            _ => unreachable!("no other decision is queued"),
        };
        self.replies.extend(is_answered.then_some(reply));
    }

    fn step(&mut self, is_faulty: bool) {
        let event = match self.random.u8(..9) {
            0..4 => return self.decide(is_faulty),
            4 => return self.serve(),
            5 => take_any(&mut self.replies, &mut self.random),
            6 | 7 => self.watch.pop_front(),
            _ => {
                // Slowly while a request is running, since the server would abandon it.
                self.bench.wait(if self.requests.is_empty() { 3 * SECOND } else { SECOND / 2 });
                None
            }
        };
        if let Some(event) = event {
            self.bench.observe(event);
        }
    }
}

#[test]
fn no_node_is_overfilled_and_every_pod_that_fits_is_bound_in_the_end() {
    for seed in 0..200 {
        let mut world = World::new(seed);
        for step in 0..1500 {
            if world.random.u8(..25) == 0 {
                world.create_or_delete(step);
            }
            world.step(true);
        }
        (0..1500).for_each(|_| world.step(false));
        let bound = world.stored.values().filter(|pod| pod.node.is_some()).count();
        assert_eq!(bound, world.stored.len().min(NODES.len() * PODS_PER_NODE), "seed {seed}");
    }
}
