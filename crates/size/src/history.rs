//! All that is remembered of one container's usage, in a size that does not grow with time.

use kubefit_model::{Resource, Sample, Size};
use serde::{Deserialize, Serialize};

use crate::buckets::{CPU, MEMORY};
use crate::fortnight::Fortnight;
use crate::histogram::Histogram;
use crate::limits::{Demand, OomBump};
use crate::peaks::{KIB, Peaks};
use crate::replicas::{Replicas, Window};
use crate::{DAY, MIB, MOST, TIMES};

/// VPA's weights. They matter only where VPA goes on from our checkpoint.
const CPU_WEIGHT: f64 = 0.1;
pub(crate) const PEAK_WEIGHT: f64 = 1.0;

/// These fields, and those of their types, are the stored format: see `checkpoint.rs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub(crate) cpu: Histogram,
    /// It holds the peaks of the windows that are still open too.
    pub(crate) memory: Histogram,
    /// As in VPA, these two follow the CPU samples alone.
    pub(crate) cpu_span: Option<(i64, i64)>,
    pub(crate) cpu_samples: u64,
    /// The first and the last sample of any kind.
    pub(crate) span: Option<(i64, i64)>,
    pub(crate) oom_kills: u64,
    /// Up to then, the histograms came from VPA's checkpoint, and take no samples.
    pub(crate) inherited_until: Option<i64>,
    pub(crate) peaks: Peaks,
    pub(crate) replicas: Replicas,
    /// Stored after the rest, which alone is version 1.
    #[serde(skip)]
    pub(crate) since_v2: SinceV2,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SinceV2 {
    pub cpu: Fortnight,
    pub demand: Demand,
    /// By resource: how many periods of five minutes have a sample.
    pub steps: [u32; 2],
    /// It goes on from a checkpoint whose exact state could not be read.
    pub was_damaged: bool,
}

/// What is known of the container that a sample is of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setting {
    pub bump: OomBump,
    /// In bytes, or zero.
    pub memory_request: u64,
}

/// What a history rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// The first and the last sample, in Unix seconds.
    pub span: Option<(i64, i64)>,
    /// About how many seconds have samples, of the resource with fewer. Days without any are left out.
    pub coverage: i64,
    pub cpu_samples: u64,
    /// How many periods of five minutes have samples, of the resource with fewer.
    pub steps: u32,
    /// Without samples of a resource, the advice for it is only a floor, and must not be applied.
    pub has_cpu: bool,
    pub has_memory: bool,
    /// The pods seen in the last hour of the history.
    pub replicas: usize,
    pub oom_kills: u64,
    /// Some of it came from VPA's checkpoint, which has no record of recent peaks.
    pub inherited: bool,
}

impl Default for OomBump {
    fn default() -> Self {
        Self { ratio: 1.2, least_bytes: 100 * MIB }
    }
}

impl Setting {
    /// The peak that a kill stands for, as far as the request goes. A limit far above both the
    /// request and the usage is for rare bursts, and one of those is no forecast.
    fn peak_of_kill(self, had: u64, used: u64) -> u64 {
        match had / 2 <= used.max(self.memory_request) {
            true => self.bump.needed(had.max(used)),
            false => self.bump.needed(used).max(self.memory_request.min(MOST)),
        }
    }
}

impl Basis {
    pub fn seconds(&self) -> i64 {
        self.span.map_or(0, |(first, last)| last - first)
    }
}

impl History {
    /// Returns whether the sample was news. Each replica's samples must come in the order of time.
    pub fn add(&mut self, sample: &Sample) -> bool {
        self.add_with(sample, Setting::default())
    }

    pub fn add_with(&mut self, sample: &Sample, setting: Setting) -> bool {
        let time = sample.time;
        let replica = TIMES.contains(&time).then(|| self.replicas.find(sample.replica, time));
        let Some(replica) = replica.flatten() else { return false };
        let is_uncounted = self.inherited_until.is_none_or(|until| time > until);
        let (mut is_news, added) = (false, &mut self.since_v2);

        if sample.throttled && time >= replica.last_cpu + i64::from(sample.cpu_millis.is_some()) {
            added.demand.add_hit(Resource::Cpu, time);
        }
        if let Some(millis) = sample.cpu_millis.filter(|_| time > replica.last_cpu) {
            (replica.last_cpu, is_news) = (time, true);
            let (is_new_step, is_new_day) = self.peaks.add_cpu(time, millis);
            added.steps[0] = added.steps[0].saturating_add(is_new_step.into());
            added.demand.add(Resource::Cpu, millis);
            if is_uncounted {
                let bucket = CPU.find(millis);
                is_new_day.then(|| added.cpu.begin_day());
                added.cpu.add(bucket);
                self.cpu.add(bucket, CPU_WEIGHT, time);
                self.cpu_samples = self.cpu_samples.saturating_add(1);
                widen(&mut self.cpu_span, time);
            }
        }
        if let Some(bytes) = sample.memory_bytes.filter(|_| time > replica.last_memory) {
            (replica.last_memory, is_news) = (time, true);
            let is_new_step = self.peaks.add_memory(time, bytes);
            added.steps[1] = added.steps[1].saturating_add(is_new_step.into());
            added.demand.add(Resource::Memory, bytes);
            if is_uncounted {
                raise(&mut self.memory, &mut replica.window, time, bytes.min(MOST), 0);
            }
        }
        let is_fresh = time > replica.last_kill && time >= replica.last_memory - DAY;
        if let Some(had) = sample.oom_kill.filter(|_| is_fresh) {
            (replica.last_kill, is_news) = (time, true);
            let used = replica.window.map_or(0, |window| window.used);
            let needed = setting.peak_of_kill(had, used);
            added.demand.add_kill(had.max(used), setting.bump);
            if had == 0 {
                added.demand.add_hit(Resource::Memory, time);
            }
            self.oom_kills = self.oom_kills.saturating_add(1);
            self.peaks.add_memory(time, needed);
            // VPA's checkpoint lacks its last day's peak, so a kill in that day is not in it.
            if self.inherited_until.is_none_or(|until| time > until - DAY) {
                raise(&mut self.memory, &mut replica.window, time, 0, needed);
            }
        }
        if is_news {
            widen(&mut self.span, time);
        }
        is_news
    }

    /// For a sample that was no news: one from the past may still show a peak that was missed.
    /// Returns whether it did. A sample that has been counted changes nothing.
    pub fn backfill(&mut self, sample: &Sample) -> bool {
        let (before, demand) = (self.since_v2.demand, &mut self.since_v2.demand);
        sample.cpu_millis.inspect(|&millis| _ = demand.add(Resource::Cpu, millis));
        sample.memory_bytes.inspect(|&bytes| _ = demand.add(Resource::Memory, bytes));
        let is_higher = *demand != before;
        sample.oom_kill.inspect(|&had| demand.add_kill(had, OomBump::default()));
        let killed = sample.oom_kill.map(|had| Setting::default().peak_of_kill(had, 0));
        let bytes = sample.memory_bytes.max(killed).filter(|_| TIMES.contains(&sample.time));
        bytes.is_some_and(|bytes| self.peaks.backfill_memory(sample.time, bytes)) || is_higher
    }

    pub fn basis(&self) -> Basis {
        Basis {
            span: self.span,
            coverage: self.coverage(),
            cpu_samples: self.cpu_samples,
            steps: self.since_v2.steps.into_iter().filter(|it| *it > 0).min().unwrap_or(0),
            has_cpu: !self.cpu.is_empty(),
            has_memory: !self.memory.is_empty(),
            replicas: self.span.map_or(0, |(_, last)| self.replicas.active(last)),
            oom_kills: self.oom_kills,
            inherited: self.inherited_until.is_some(),
        }
    }

    fn coverage(&self) -> i64 {
        let whole = self.span.map_or(0, |(first, last)| last - first);
        // VPA's checkpoint has no record of gaps.
        if self.inherited_until.is_some() {
            return whole;
        }
        let cpu = self.cpu_span.map(|_| self.seconds_measured().min(self.peaks.cpu_coverage()));
        let memory = (!self.memory.is_empty()).then(|| self.peaks.memory_coverage());
        cpu.into_iter().chain(memory).fold(whole, i64::min)
    }

    /// Whether the highest memory of two weeks is only the end of a bucket of VPA's checkpoint.
    pub(crate) fn is_peak_inherited(&self) -> bool {
        let peak = self.peaks.memory_of_the_fortnight();
        let end = MEMORY.end(MEMORY.find(peak.saturating_sub(1)));
        self.inherited_until.is_some() && end / KIB == peak / KIB
    }

    /// From the first sample of CPU to the last. Unlike [`Basis::seconds`], no old kill widens it.
    pub fn seconds_measured(&self) -> i64 {
        self.cpu_span.map_or(0, |(first, last)| last - first)
    }

    /// The most memory that a replica used or, when it was killed, needed in the last seven days.
    pub fn memory_peak_of_the_week(&self) -> u64 {
        self.peaks.memory_of_the_week()
    }

    /// What its limits must be, if all the usage since [`Self::settle_limits`] was under `present`.
    /// A limit of zero is none.
    pub fn needed_limits(&self, present: Size) -> Size {
        self.needed_limits_since(present, None)
    }

    /// The limits that it needs, where `present` are themselves a step over those that were hit until `raised`.
    pub fn needed_limits_since(&self, present: Size, raised: Option<i64>) -> Size {
        self.since_v2.demand.needed(present, self.span.map_or(0, |(_, last)| last), raised)
    }

    /// Remembers what hitting the `present` limits calls for, as no later sample could tell.
    pub fn settle_limits(&mut self, present: Size) {
        self.since_v2.demand.settle(present, self.span.map_or(0, |(_, last)| last));
    }

    /// From now on its limits need at least these.
    pub fn raise_limits(&mut self, limits: Size) {
        self.since_v2.demand.raise(limits);
    }
}

fn widen(span: &mut Option<(i64, i64)>, time: i64) {
    *span = Some(span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
}

/// Keeps one peak of each window in the histogram, dated at the window's end.
fn raise(
    histogram: &mut Histogram,
    window: &mut Option<Window>,
    time: i64,
    used: u64,
    needed: u64,
) {
    let raised = match *window {
        Some(open) if time < open.end && used.max(needed) <= open.peak() => return,
        Some(open) if time < open.end => {
            histogram.subtract(MEMORY.find(open.peak()), PEAK_WEIGHT, open.end);
            Window { end: open.end, used: used.max(open.used), needed: needed.max(open.needed) }
        }
        Some(past) => Window { end: time + DAY - (time - past.end) % DAY, used, needed },
        None => Window { end: time + DAY, used, needed },
    };
    histogram.add(MEMORY.find(raised.peak()), PEAK_WEIGHT, raised.end);
    *window = Some(raised);
}
