//! A history as a checkpoint: VPA's status, and the exact state in an annotation.
//!
//! The annotation is `v2:<hash of the status>:<hash of the state>:<state>`. The state is a
//! [`History`] in postcard's encoding, as base64, and the hashes are FNV-1a. Any change to the
//! fields of a history needs a new version, and a reader for the earlier ones.

use std::fmt::Write;
use std::hash::Hasher;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fnv::FnvHasher;
use kubefit_model::{Resource, StoredHistory};

use crate::buckets::{CPU, MEMORY};
use crate::damage::{Damage, VPA_FORMAT};
use crate::fortnight::Fortnight;
use crate::histogram::Histogram;
use crate::history::{PEAK_WEIGHT, SinceV2};
use crate::{History, TIMES};

const OUR_FORMAT: &str = "v2";
/// It ends before [`SinceV2`].
const FIRST_FORMAT: &str = "v1";

/// How much of a history came back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fidelity {
    Exact,
    /// VPA wrote the status, so the last day's memory peak is not in it.
    StatusOnly,
    /// The status was read, but the annotation is damaged or from a later release.
    UnreadableAnnotation,
}

impl History {
    /// Peaks whose windows are open at `now` stay out of the status, or VPA would count them twice.
    pub fn store(&self, now: i64) -> StoredHistory {
        let mut memory = self.memory.clone();
        for open in self.replicas.windows().filter(|window| now < window.end) {
            memory.subtract(MEMORY.find(open.peak()), PEAK_WEIGHT, open.end);
        }
        let mut stored = StoredHistory {
            format: VPA_FORMAT.into(),
            updated: Some(now),
            first_sample: self.cpu_span.map(|(first, _)| first),
            last_sample: self.cpu_span.map(|(_, last)| last),
            samples: self.cpu_samples,
            cpu: self.cpu.store(),
            memory: memory.store(),
            exact_state: None,
        };
        let state = postcard::to_stdvec(&(self, &self.since_v2));
        let state = state.expect("a history has nothing that postcard lacks");
        let state = BASE64_STANDARD.encode(state);
        let (status_hash, state_hash) = (status_hash(&stored), hash(&state));
        stored.exact_state = Some(format!("{OUR_FORMAT}:{status_hash}:{state_hash}:{state}"));
        stored
    }

    pub fn restore(stored: &StoredHistory) -> Result<(Self, Fidelity), Damage> {
        let fields = stored.exact_state.as_ref().map(|it| it.split(':').collect::<Vec<_>>());
        let fidelity = match fields.as_deref() {
            None => Fidelity::StatusOnly,
            Some([OUR_FORMAT | FIRST_FORMAT, status, _, _]) if *status != status_hash(stored) => {
                Fidelity::StatusOnly
            }
            Some([format @ (OUR_FORMAT | FIRST_FORMAT), _, state_hash, state])
                if *state_hash == hash(state) =>
            {
                match Self::decode(format, state) {
                    Some(history) => return Ok((history, Fidelity::Exact)),
                    None => Fidelity::UnreadableAnnotation,
                }
            }
            Some(_) => Fidelity::UnreadableAnnotation,
        };
        let mut history = Self::inherit(stored)?;
        history.since_v2.was_damaged = fidelity == Fidelity::UnreadableAnnotation;
        Ok((history, fidelity))
    }

    fn decode(format: &str, state: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(state).ok()?;
        let (mut history, rest) = postcard::take_from_bytes::<Self>(&bytes).ok()?;
        let spans = history.span.into_iter().chain(history.cpu_span);
        let mut times = spans.flat_map(<[i64; 2]>::from).chain(history.inherited_until);
        let is_sound = history.cpu.is_sound()
            && history.memory.is_sound()
            && history.replicas.is_sound()
            && times.all(|time| TIMES.contains(&time));
        is_sound.then_some(())?;
        history.since_v2 = match format {
            FIRST_FORMAT => history.estimate_what_v2_adds(),
            _ => postcard::from_bytes(rest).ok()?,
        };
        (history.since_v2.cpu.is_sound() && history.since_v2.demand.is_sound()).then_some(history)
    }

    /// The peaks are the ends of the highest buckets, but for one of memory that is known exactly.
    fn estimate_what_v2_adds(&self) -> SinceV2 {
        let span = self.span.map_or(0, |(first, last)| last - first);
        let steps = if self.cpu.is_empty() { u64::MAX } else { self.cpu_samples };
        let steps = steps.min(span.unsigned_abs() / 300 + 1).try_into().unwrap_or(u32::MAX);
        // No more than two weeks of one pod's samples, or they would outweigh those to come.
        let cpu = Fortnight::like(&self.cpu, self.cpu_samples.min(14 * 1440));
        let mut added = SinceV2 { cpu, steps: [steps; 2], ..SinceV2::default() };
        let exact = self.peaks.memory_of_the_fortnight();
        let older = self.memory.highest().filter(|bucket| *bucket > MEMORY.find(exact));
        added.demand.add(Resource::Memory, older.map_or(exact, |bucket| MEMORY.end(bucket)));
        added.demand.add(Resource::Cpu, self.cpu.highest().map_or(0, |bucket| CPU.end(bucket)));
        added
    }

    fn inherit(stored: &StoredHistory) -> Result<Self, Damage> {
        if stored.format != VPA_FORMAT {
            return Err(Damage::Format(stored.format.clone()));
        }
        let [first, last] =
            [stored.first_sample, stored.last_sample].map(|it| it.filter(|it| TIMES.contains(it)));
        let span = first.or(last).zip(last.or(first));
        if span.is_some_and(|(first, last)| first > last) {
            return Err(Damage::Span);
        }
        let mut history = Self {
            cpu: Histogram::restore(&stored.cpu, "cpuHistogram")?,
            memory: Histogram::restore(&stored.memory, "memoryHistogram")?,
            cpu_span: span,
            cpu_samples: stored.samples,
            span,
            inherited_until: span.map(|(_, last)| last),
            ..Self::default()
        };
        if stored.samples > 0 && stored.cpu.total_weight > 0.0 && history.cpu.is_empty() {
            return Err(Damage::Empty);
        }
        // A stored bucket rounds to nothing after about two weeks.
        if let Some(bucket) = history.memory.highest() {
            history.peaks.inherit_memory(MEMORY.end(bucket));
        }
        history.since_v2 = history.estimate_what_v2_adds();
        Ok(history)
    }
}

fn status_hash(stored: &StoredHistory) -> String {
    let time = |time: Option<i64>| time.unwrap_or(0);
    let StoredHistory { format, updated, first_sample, last_sample, samples, .. } = stored;
    let [updated, first, last] = [*updated, *first_sample, *last_sample].map(time);
    let mut text = format!("{format} {updated} {first} {last} {samples}");
    for histogram in [&stored.cpu, &stored.memory] {
        // Some YAML writers keep only a float's first digits.
        let total = (histogram.total_weight as f32).to_bits();
        let _ = write!(text, " {} {total}", time(histogram.reference));
        for (bucket, weight) in &histogram.weights {
            let _ = write!(text, " {bucket}={weight}");
        }
    }
    hash(&text)
}

fn hash(text: &str) -> String {
    let mut hasher = FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}
