//! Replays one container's usage, deciding each size from the samples before it.

use kubefit_model::{Amounts, Constraints, Resource, Sample, Size, Tuning};

use crate::krr::Krr;
use crate::score::{Rounds, Scorer};
use crate::{DAY, History, Policy, Score, Setting, TIMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Policy(Policy),
    Krr,
    /// The size that the container has today.
    Current,
}

/// The seconds between decisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intervals {
    /// For sizes that are written into a manifest.
    pub manifest: i64,
    /// For those of an autoscaler.
    pub live: i64,
}

/// The container whose usage is replayed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subject {
    /// How many of its pod's containers have a history.
    pub containers: usize,
    pub tuning: Tuning,
    /// By resource. `None` without a manifest, or without any request in it.
    pub current: Option<[(Amounts, Constraints); 2]>,
}

#[derive(Clone, Debug)]
pub struct Backtest {
    intervals: Intervals,
    subject: Subject,
    /// Whose requests go into the timeline.
    chosen: Policy,
    /// The time of the first sample.
    start: Option<i64>,
    krr: Krr,
    entries: Vec<Entry>,
    timeline: Vec<(i64, Size)>,
}

#[derive(Clone, Debug)]
struct Entry {
    contender: Contender,
    /// The time of its next decision.
    due: i64,
    /// Whether its last decision had samples of CPU, and of memory, to go by.
    decided: [bool; 2],
    size: Option<[Amounts; 2]>,
    /// Of the scored samples of CPU, and of memory.
    rounds: [Rounds; 2],
    scorer: Scorer,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// Empty if the history ended before scoring began.
    pub scores: Vec<(Contender, Score)>,
    /// Each change of the chosen policy's request, with the time from which it is in force.
    /// A resource that had no samples yet is 0.
    pub timeline: Vec<(i64, Size)>,
}

impl Intervals {
    pub fn all(every: i64) -> Self {
        Self { manifest: every, live: every }
    }

    pub fn of(self, contender: Contender) -> i64 {
        let is_live = matches!(contender, Contender::Policy(Policy::Follow | Policy::Vpa));
        if is_live { self.live } else { self.manifest }.clamp(1, TIMES.end)
    }

    /// The start of each history is for learning, and is not scored.
    pub fn warm_up(self) -> i64 {
        self.manifest.max(self.live).max(DAY)
    }
}

impl Backtest {
    pub fn new(intervals: Intervals, chosen: Policy, subject: Subject) -> Self {
        let rules = Policy::ALL.map(Contender::Policy).into_iter().chain([Contender::Krr]);
        let entry = |contender| Entry {
            contender,
            due: 0,
            decided: [false; 2],
            size: None,
            rounds: Default::default(),
            scorer: Scorer::default(),
        };
        let entries = rules.chain(subject.current.map(|_| Contender::Current)).map(entry).collect();
        let (krr, timeline) = Default::default();
        Self { intervals, subject, chosen, start: None, krr, entries, timeline }
    }

    /// Scores the sample, and adds it to the history. Samples must come in the order of time.
    pub fn add(&mut self, history: &mut History, sample: &Sample) {
        let time = sample.time;
        if !TIMES.contains(&time) {
            return;
        }
        let is_first = self.start.is_none();
        let start = *self.start.get_or_insert(time);
        for at in 0..self.entries.len() {
            let Entry { contender, due, .. } = self.entries[at];
            let every = self.intervals.of(contender);
            // Through a gap nothing is learnt, so its first decision stands for the rest.
            if time >= due {
                (!is_first).then(|| self.decide(at, history, due));
                self.entries[at].due = time + every - (time - start) % every;
            }
        }
        let memory_request = self.subject.current.map_or(0, |[_, memory]| memory.0.request);
        if !history.add_with(sample, Setting { memory_request, ..Setting::default() }) {
            return;
        }
        if let Some(millis) = sample.cpu_millis {
            self.krr.add_cpu(time, millis);
        }
        if time - start >= self.intervals.warm_up() {
            self.entries.iter_mut().for_each(|entry| entry.score(sample, start));
        }
    }

    fn decide(&mut self, at: usize, history: &History, time: i64) {
        let known = [!history.cpu.is_empty(), !history.memory.is_empty()];
        let entry = &mut self.entries[at];
        let knows_more = std::mem::replace(&mut entry.decided, known) != known;
        let before = entry.size.filter(|_| !knows_more).map(requests);
        let size = match entry.contender {
            Contender::Policy(policy) => self.subject.sized(policy, history, entry.size, before),
            Contender::Krr => {
                let Size { cpu_millis, memory_bytes } = self.krr.request(history);
                let limit = self.subject.current.map(|_| memory_bytes);
                [
                    Amounts { request: cpu_millis, limit: None },
                    Amounts { request: memory_bytes, limit },
                ]
            }
            Contender::Current => self.subject.current.unwrap_or_default().map(|it| it.0),
        };
        entry.size = Some(size);
        if entry.contender == Contender::Policy(self.chosen) && before != Some(requests(size)) {
            let if_known = |resource: Resource| {
                size[resource as usize].request * u64::from(known[resource as usize])
            };
            self.timeline.push((time, Size::each(if_known)));
        }
    }

    pub fn finish(self) -> Outcome {
        let scores = self
            .entries
            .into_iter()
            .map(|entry| Some((entry.contender, entry.scorer.finish(&entry.rounds)?)));
        Outcome { scores: scores.flatten().collect(), timeline: self.timeline }
    }
}

impl Subject {
    /// `held` is the requests, if they may stay. Limits start from the current ones.
    fn sized(
        &self,
        policy: Policy,
        history: &History,
        old: Option<[Amounts; 2]>,
        held: Option<Size>,
    ) -> [Amounts; 2] {
        let mut advice = policy.recommend(history, self.containers, &self.tuning);
        let held = held.filter(|held| !policy.wants_change(*held, &advice));
        advice.target = held.unwrap_or(advice.target);
        let current = self.current.unwrap_or_default();
        let limits = Size::each(|resource| current[resource as usize].0.limit.unwrap_or(0));
        Resource::ALL.map(|resource| match current[resource as usize] {
            (first @ Amounts { limit: Some(_), .. }, constraints) => {
                let mut desired = policy.desired(history, &advice, limits, &self.tuning);
                // VPA also changes a size that has drifted within its bounds.
                desired.good_enough.take_if(|_| policy == Policy::Vpa && held.is_none());
                let old = old.map_or(first, |old| old[resource as usize]);
                old.resized(resource, &desired, &constraints).0
            }
            _ => Amounts { request: resource.of(advice.target), limit: None },
        })
    }
}

impl Entry {
    fn score(&mut self, sample: &Sample, start: i64) {
        let ([cpu, memory], Some(size)) = (self.decided, self.size) else { return };
        let scored = Sample {
            cpu_millis: sample.cpu_millis.filter(|_| cpu),
            memory_bytes: sample.memory_bytes.filter(|_| memory),
            oom_kill: sample.oom_kill.filter(|_| memory),
            ..*sample
        };
        for (rounds, amount) in self.rounds.iter_mut().zip([scored.cpu_millis, scored.memory_bytes])
        {
            amount.inspect(|_| rounds.add(sample.replica, sample.time));
        }
        self.scorer.add(&scored, size, start);
    }
}

fn requests(size: [Amounts; 2]) -> Size {
    Size::each(|resource| size[resource as usize].request)
}
