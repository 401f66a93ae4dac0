//! After any history, once backoff has run out, no pod that fits is still waiting.

mod changes;
mod server;

use std::ops::Range;

use fastrand::Rng;
use kubefit_testkit::for_seeds;

use self::server::Server;
use super::*;

const NODE_CPU: u32 = 3;

struct World {
    bench: Bench,
    server: Server,
    random: Rng,
    requests: Vec<Decision>,
    replies: Vec<Event>,
}

impl World {
    fn new(seed: u64) -> Self {
        let (server, requests, replies) = Default::default();
        let random = Rng::with_seed(seed);
        let mut world = Self { bench: Bench::new(0), server, random, requests, replies };
        world.server.store(late_class("csi"));
        world.restart();
        world
    }

    fn restart(&mut self) {
        self.bench.scheduler = Scheduler::new(&SchedulerConfig::default(), 0);
        (self.requests, self.replies, self.server.watches) = Default::default();
        let mut objects: Vec<Object> = self.server.objects.values().cloned().collect();
        self.random.shuffle(&mut objects);
        objects.into_iter().for_each(|object| _ = self.bench.put(object));
    }

    /// Each of these four says whether it had anything to do.
    fn decide(&mut self) -> bool {
        let decision = self.bench.scheduler.next_decision(self.bench.now);
        decision.map(|decision| self.requests.push(decision)).is_some()
    }

    fn serve(&mut self, is_faulty: bool) -> bool {
        let Some(request) = take_any(&mut self.requests, &mut self.random) else { return false };
        let effects = [Effect::Refused, Effect::Deferred, Effect::Unknown, Effect::Lost];
        let fault = effects.get(self.random.usize(..10)).copied().filter(|_| is_faulty);
        let result = match fault {
            None => self.server.apply(&request),
            Some(effect @ (Effect::Unknown | Effect::Lost)) if self.random.bool() => {
                self.server.apply(&request).and(Err(error(effect)))
            }
            Some(effect) => Err(error(effect)),
        };
        self.replies.extend(match request {
            Decision::Bind { pod, .. } => Some(Event::Bound(pod, result)),
            Decision::WriteVolume(pod, write) => Some(Event::VolumeWritten(pod, write, result)),
            Decision::Evict(eviction) => Some(Event::Evicted(eviction, result)),
            Decision::Record(record) => result.err().map(|error| Event::NotRecorded(record, error)),
            Decision::Verify(pod) => {
                let finding = match fault {
                    Some(_) => Finding::Unreadable,
                    None if self.server.is_unbound(&pod) => Finding::Unbound,
                    None => Finding::Settled,
                };
                Some(Event::Verified(pod, finding))
            }
            Decision::Announce(_) => None,
            other => panic!("these pods have no claims, groups or extenders: {other:?}"),
        });
        true
    }

    fn reply(&mut self) -> bool {
        take_any(&mut self.replies, &mut self.random).map(|it| self.bench.observe(it)).is_some()
    }

    fn watch(&mut self) -> bool {
        let watches: Vec<_> =
            self.server.watches.values_mut().filter(|it| !it.is_empty()).collect();
        let event = self.random.choice(watches).and_then(VecDeque::pop_front);
        event.map(|event| self.bench.observe(event)).is_some()
    }

    fn stumble(&mut self, mix: &Range<u8>) {
        match self.random.u8(..100) {
            0..25 => _ = self.decide(),
            25..45 => _ = self.serve(true),
            45..60 => _ = self.reply(),
            60..82 => _ = self.watch(),
            82..88 => _ = self.server.reconcile(self.random.bool()),
            88..94 => changes::change(&mut self.server, &mut self.random, mix),
            94..99 => _ = self.bench.wait([1, 3, 700][self.random.usize(..3)] * SECOND),
            _ => self.restart(),
        }
    }

    /// Time moves only to the deadlines that the scheduler names, and those must come to an end.
    fn settle(&mut self) {
        for _ in 0..10_000 {
            if !(self.decide()
                | self.serve(false)
                | self.reply()
                | self.watch()
                | self.server.reconcile(false))
            {
                let Some(deadline) = self.bench.scheduler.next_deadline() else { return };
                assert!(
                    deadline > self.bench.now,
                    "a deadline that has passed would spin the loop"
                );
                self.bench.now = deadline;
            }
        }
        panic!("the scheduler never comes to rest");
    }

    fn assert_no_pod_fits(&self) {
        let (mut fresh, profile) = (Cluster::new(0), Arc::default());
        self.server.objects.values().for_each(|object| _ = fresh.put(object.clone()));
        for pod in self.server.pods().filter(|pod| pod.node.is_none()) {
            assert_eq!(fresh.choose(pod, &profile).ok(), None, "{pod:?} fits");
            assert_eq!(fresh.preempt(pod, &profile).ok(), None, "{pod:?} could preempt");
        }
    }
}

#[test]
fn no_pod_that_fits_is_left_waiting() {
    for_seeds(0..48, |seed| {
        let mut world = World::new(seed);
        let mix = &changes::MIXES[seed as usize % changes::MIXES.len()];
        for _ in 0..150 {
            changes::change(&mut world.server, &mut world.random, mix);
            // Half of the changes come alone, so that no other can hide a missed one.
            if world.random.bool() {
                (0..world.random.u8(..60)).for_each(|_| world.stumble(mix));
            }
            world.settle();
            world.assert_no_pod_fits();
        }
    });
}
