//! How a run of sizes went against the usage that followed them.

use kubefit_model::{Amounts, ReplicaId, Sample, Size};

use crate::DAY;

/// In seconds. Pods that are measured further apart are not taken to have run together.
const LONGEST_ROUND: i64 = 300;

/// Scores of containers add up to that of all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// On average over time, all replicas together.
    pub reserved: Size,
    pub cpu_samples: u64,
    pub cpu_samples_over: u64,
    /// Summed over the samples.
    pub cpu_millis_used: f64,
    pub cpu_millis_unmet: f64,
    pub memory_days: u64,
    /// Days on which a replica used more than its request, or was killed with as much or more.
    pub memory_days_over: u64,
    /// The worst excess of each such day, summed.
    pub memory_bytes_over: f64,
    /// The samples of CPU and the days of memory that had a limit, and those with usage above it.
    pub cpu_samples_limited: u64,
    pub cpu_samples_over_limit: u64,
    pub memory_days_limited: u64,
    pub memory_days_over_limit: u64,
    /// Changes of a request or a limit.
    pub changes: u64,
    /// The days with a sample.
    pub days: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scorer {
    score: Score,
    /// The requests of CPU and of memory, summed over the samples.
    reserved: [f64; 2],
    held: Option<[Amounts; 2]>,
    /// Its number, and its worst excess if it has a memory sample.
    day: Option<(i64, Option<u64>)>,
    /// Whether memory passed its limit on that day, if it had one.
    day_over_limit: Option<bool>,
}

/// Counts how often the replicas were measured, although each has timestamps of its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rounds {
    count: u64,
    start: i64,
    /// Those measured in this round, sorted.
    seen: Vec<u64>,
}

impl Rounds {
    pub fn add(&mut self, ReplicaId(id): ReplicaId, time: i64) {
        match self.seen.binary_search(&id) {
            Err(at) if self.count > 0 && time - self.start < LONGEST_ROUND => {
                self.seen.insert(at, id);
            }
            _ => {
                (self.count, self.start) = (self.count + 1, time);
                self.seen.clear();
                self.seen.push(id);
            }
        }
    }

    fn mean(&self, sum: f64) -> u64 {
        (sum / self.count.max(1) as f64).round() as u64
    }
}

impl Scorer {
    /// Days count from `start`.
    pub fn add(&mut self, sample: &Sample, size: [Amounts; 2], start: i64) {
        let ([cpu, memory], request) = (size, Size::new(size[0].request, size[1].request));
        let day = (sample.time - start) / DAY;
        if self.day.is_some_and(|(open, _)| open < day) {
            self.close_day();
        }
        let (score, (_, worst)) = (&mut self.score, self.day.get_or_insert((day, None)));
        score.changes += u64::from(self.held.replace(size).is_some_and(|it| it != size));
        if let Some(millis) = sample.cpu_millis {
            self.reserved[0] += request.cpu_millis as f64;
            score.cpu_samples += 1;
            score.cpu_samples_over += u64::from(millis > request.cpu_millis);
            score.cpu_samples_limited += u64::from(cpu.limit.is_some());
            score.cpu_samples_over_limit += u64::from(cpu.limit.is_some_and(|it| millis > it));
            score.cpu_millis_used += millis as f64;
            score.cpu_millis_unmet += millis.saturating_sub(request.cpu_millis) as f64;
        }
        if sample.memory_bytes.is_some() {
            self.reserved[1] += request.memory_bytes as f64;
        }
        let needed = sample.memory_bytes.max(sample.oom_kill.map(|had| had.saturating_add(1)));
        *worst = needed.map(|bytes| bytes.saturating_sub(request.memory_bytes)).max(*worst);
        let is_over = needed.zip(memory.limit).map(|(bytes, limit)| bytes > limit);
        self.day_over_limit = self.day_over_limit.max(is_over);
    }

    fn close_day(&mut self) {
        let Some((_, worst)) = self.day.take() else { return };
        self.score.days += 1;
        if let Some(is_over) = self.day_over_limit.take() {
            self.score.memory_days_limited += 1;
            self.score.memory_days_over_limit += u64::from(is_over);
        }
        if let Some(excess) = worst {
            self.score.memory_days += 1;
            self.score.memory_days_over += u64::from(excess > 0);
            self.score.memory_bytes_over += excess as f64;
        }
    }

    /// `None` if no sample was scored.
    pub fn finish(mut self, [cpu, memory]: &[Rounds; 2]) -> Option<Score> {
        self.close_day();
        let reserved = Size::new(cpu.mean(self.reserved[0]), memory.mean(self.reserved[1]));
        self.held.map(|_| Score { reserved, ..self.score })
    }
}

impl std::iter::Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |a, b| Self {
            reserved: a.reserved.saturating_add(b.reserved),
            cpu_samples: a.cpu_samples + b.cpu_samples,
            cpu_samples_over: a.cpu_samples_over + b.cpu_samples_over,
            cpu_millis_used: a.cpu_millis_used + b.cpu_millis_used,
            cpu_millis_unmet: a.cpu_millis_unmet + b.cpu_millis_unmet,
            memory_days: a.memory_days + b.memory_days,
            memory_days_over: a.memory_days_over + b.memory_days_over,
            memory_bytes_over: a.memory_bytes_over + b.memory_bytes_over,
            cpu_samples_limited: a.cpu_samples_limited + b.cpu_samples_limited,
            cpu_samples_over_limit: a.cpu_samples_over_limit + b.cpu_samples_over_limit,
            memory_days_limited: a.memory_days_limited + b.memory_days_limited,
            memory_days_over_limit: a.memory_days_over_limit + b.memory_days_over_limit,
            changes: a.changes + b.changes,
            days: a.days + b.days,
        })
    }
}
