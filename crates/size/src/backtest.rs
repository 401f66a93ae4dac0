//! Replays one container's usage, deciding each request from the samples before it.

use kubefit_model::{Sample, Size};

use crate::krr::Krr;
use crate::score::{Rounds, Scorer};
use crate::{DAY, History, Policy, Score, TIMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Policy(Policy),
    Krr,
    /// The requests that the container has today.
    Current,
}

#[derive(Clone, Debug)]
pub struct Backtest {
    every: i64,
    containers: usize,
    /// Whose requests go into the timeline.
    chosen: Policy,
    /// The time of the first sample, and of the next decision.
    clock: Option<(i64, i64)>,
    /// Whether the last decision had samples of CPU, and of memory, to go by.
    decided: [bool; 2],
    /// Of the scored samples of CPU, and of memory.
    rounds: [Rounds; 2],
    krr: Krr,
    entries: Vec<Entry>,
    timeline: Vec<(i64, Size)>,
}

#[derive(Clone, Debug)]
struct Entry {
    contender: Contender,
    request: Option<Size>,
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

impl Backtest {
    /// The start of each history is for learning, and is not scored.
    pub const WARM_UP: i64 = DAY;

    /// Decides `every` so many seconds from the first sample on.
    pub fn new(every: i64, chosen: Policy, containers: usize, current: Option<Size>) -> Self {
        let rules = Policy::ALL.map(Contender::Policy).into_iter().chain([Contender::Krr]);
        let entries =
            rules.map(|rule| (rule, None)).chain(current.map(|it| (Contender::Current, Some(it))));
        let entry = |(contender, request)| Entry { contender, request, scorer: Scorer::default() };
        Self {
            every: every.clamp(1, TIMES.end),
            containers,
            chosen,
            clock: None,
            decided: [false; 2],
            rounds: Default::default(),
            krr: Krr::default(),
            entries: entries.map(entry).collect(),
            timeline: Vec::new(),
        }
    }

    /// Scores the sample, and adds it to the history. Samples must come in the order of time.
    pub fn add(&mut self, history: &mut History, sample: &Sample) {
        let time = sample.time;
        if !TIMES.contains(&time) {
            return;
        }
        let (start, due) = *self.clock.get_or_insert((time, time + self.every));
        // Through a gap nothing is learnt, so its first decision stands for the rest.
        if time >= due {
            self.decide(history, due);
            self.clock = Some((start, time + self.every - (time - due) % self.every));
        }
        if !history.add(sample) {
            return;
        }
        if let Some(millis) = sample.cpu_millis {
            self.krr.add_cpu(time, millis);
        }
        if time - start >= Self::WARM_UP.max(self.every) {
            let [cpu, memory] = self.decided;
            let scored = Sample {
                cpu_millis: sample.cpu_millis.filter(|_| cpu),
                memory_bytes: sample.memory_bytes.filter(|_| memory),
                oom_kill: sample.oom_kill.filter(|_| memory),
                ..*sample
            };
            for (rounds, amount) in
                self.rounds.iter_mut().zip([scored.cpu_millis, scored.memory_bytes])
            {
                amount.inspect(|_| rounds.add(sample.replica, time));
            }
            for Entry { request, scorer, .. } in &mut self.entries {
                request.inspect(|&request| scorer.add(&scored, request, start));
            }
        }
    }

    fn decide(&mut self, history: &History, time: i64) {
        let [cpu, memory] = [!history.cpu.is_empty(), !history.memory.is_empty()];
        let knows_more = std::mem::replace(&mut self.decided, [cpu, memory]) != [cpu, memory];
        for Entry { contender, request, .. } in &mut self.entries {
            let changed = match *contender {
                Contender::Policy(policy) => {
                    let advice = policy.recommend(history, self.containers);
                    request
                        .is_none_or(|held| knows_more || policy.wants_change(held, &advice))
                        .then_some(advice.target)
                }
                Contender::Krr => Some(self.krr.request(history)),
                Contender::Current => None,
            };
            if let Some(size) = changed
                && (request.replace(size) != changed || knows_more)
                && *contender == Contender::Policy(self.chosen)
            {
                let if_known = |is_known, amount| if is_known { amount } else { 0 };
                let known =
                    Size::new(if_known(cpu, size.cpu_millis), if_known(memory, size.memory_bytes));
                self.timeline.push((time, known));
            }
        }
    }

    pub fn finish(self) -> Outcome {
        let scores = self
            .entries
            .into_iter()
            .map(|it| Some((it.contender, it.scorer.finish(&self.rounds)?)));
        Outcome { scores: scores.flatten().collect(), timeline: self.timeline }
    }
}
