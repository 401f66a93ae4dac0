//! The scheduler on a virtual clock.

mod bindings;
mod conditions;
mod devices;
mod extenders;
mod floods;
mod gangs;
mod histories;
mod objects;
mod observations;
mod preemption;
mod queueing;
mod resizes;
mod restores;
mod rivals;
mod volumes;
mod wakeups;

use std::time::{Duration, Instant};

use fastrand::Rng;
use kubefit_model::{Kind, Object, Pod, SchedulerConfig};

use self::objects::*;
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn error(effect: Effect) -> WriteError {
    WriteError { effect, message: "no".into() }
}

fn take_any<T>(items: &mut Vec<T>, random: &mut Rng) -> Option<T> {
    (!items.is_empty()).then(|| items.swap_remove(random.usize(..items.len())))
}

struct Bench {
    scheduler: Scheduler,
    now: Instant,
    /// The conditions decided on so far.
    records: Vec<Record>,
    volume_writes: Vec<(PodRef, Box<VolumeWrite>)>,
    evictions: Vec<Eviction>,
    claim_writes: Vec<(PodRef, Box<ClaimWrite>)>,
}

impl Bench {
    /// With one node, `a`.
    fn new(cpu: u32) -> Self {
        Self::configured(cpu, &SchedulerConfig::default())
    }

    fn configured(cpu: u32, config: &SchedulerConfig) -> Self {
        let (scheduler, now) = (Scheduler::new(config, 0), Instant::now());
        let (records, volume_writes, evictions, claim_writes) = Default::default();
        let mut bench = Self { scheduler, now, records, volume_writes, evictions, claim_writes };
        bench.put(node("a", cpu));
        bench
    }

    fn observe(&mut self, event: Event) -> &mut Self {
        self.scheduler.observe(event, self.now);
        self
    }

    fn put(&mut self, object: impl Into<Object>) -> &mut Self {
        self.observe(Event::Changed(object.into()))
    }

    fn add(&mut self, json: &serde_json::Value) -> &mut Self {
        self.put(from_json(json))
    }

    /// The last claim that was written, as the watch then shows it.
    fn show_claim(&mut self, name: &str) -> &mut Self {
        let (pod, write) =
            self.claim_writes.iter().rfind(|it| it.1.key.name == name).unwrap().clone();
        let mut claim = self.scheduler.cluster.stored_claim(&write.key).unwrap().clone();
        claim.version += 1;
        claim.allocation = Some(write.choice.allocation.clone());
        claim.reserved_for.push((pod.name.clone(), pod.uid.clone()));
        self.observe(Event::ClaimWritten(pod, write, Ok(())))
            .put(Object::ResourceClaim(claim.into()))
    }

    fn fail_claim(&mut self, effect: Effect) -> &mut Self {
        let (pod, write) = self.claim_writes.last().unwrap().clone();
        self.observe(Event::ClaimWritten(pod, write, Err(error(effect))))
    }

    fn delete(&mut self, pod: &Pod) -> &mut Self {
        self.observe(Event::Deleted(pod.key()))
    }

    fn fail_binding(&mut self, pod: &Pod, effect: Effect) -> &mut Self {
        self.observe(Event::Bound(pod.into(), Err(error(effect))))
    }

    fn find(&mut self, pod: &Pod, finding: Finding) -> &mut Self {
        self.observe(Event::Verified(pod.into(), finding))
    }

    fn wait(&mut self, time: Duration) -> &mut Self {
        self.now += time;
        self
    }

    /// Every decision that is due, in a few words each. Conditions go to `records`.
    fn run(&mut self) -> Vec<String> {
        let mut told = Vec::new();
        while let Some(decision) = self.scheduler.next_decision(self.now) {
            match decision {
                Decision::Bind { pod, node } => told.push(format!("bind {} {node}", pod.uid)),
                Decision::Verify(pod) => told.push(format!("verify {}", pod.uid)),
                Decision::WriteVolume(pod, write) => {
                    let (PvcTarget::Volume { name, .. } | PvcTarget::Node(name)) = &write.target;
                    told.push(format!("give {} {name}", write.pvc.name));
                    self.volume_writes.push((pod, write));
                }
                Decision::Evict(eviction) => {
                    told.push(format!("evict {}", eviction.victim.uid));
                    self.evictions.push(*eviction);
                }
                Decision::WriteClaim(pod, write) => {
                    let devices = write
                        .choice
                        .allocation
                        .devices
                        .iter()
                        .map(|it| format!(" {}/{}", it.name.pool, it.name.device));
                    told.push(format!("claim {}{}", write.key.name, String::from_iter(devices)));
                    self.claim_writes.push((pod, write));
                }
                Decision::Deallocate(claim, _) => told.push(format!("deallocate {}", claim.name)),
                Decision::Admit(group) => told.push(format!("admit {}", group.name)),
                Decision::Extend(pod, _) => told.push(format!("extend {}", pod.uid)),
                Decision::Record(record) => self.records.push(record),
                Decision::Announce(Notice { pod, news, .. }) => told.push(match news {
                    News::Scheduled { node } => format!("scheduled {} {node}", pod.uid),
                    News::Failed { .. } => format!("failed {}", pod.uid),
                    News::Unsupported { message } => message,
                    News::Preempted(_) => format!("preempted {}", pod.uid),
                }),
            }
        }
        told
    }

    #[track_caller]
    fn expect(&mut self, decisions: &[&str]) -> &mut Self {
        assert_eq!(self.run(), decisions);
        self
    }
}
