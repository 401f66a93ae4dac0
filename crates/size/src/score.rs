//! How a run of requests went against the usage that followed them.

use kubefit_model::{Sample, Size};

use crate::DAY;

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
    /// Changes of either request.
    pub changes: u64,
    /// The days with a sample.
    pub days: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scorer {
    score: Score,
    cpu: Reserved,
    memory: Reserved,
    held: Option<Size>,
    /// Its number, and its worst excess if it has a memory sample.
    day: Option<(i64, Option<u64>)>,
}

#[derive(Clone, Debug, Default)]
struct Reserved {
    sum: f64,
    moments: u64,
    last: Option<i64>,
}

impl Reserved {
    fn add(&mut self, time: i64, amount: u64) {
        self.sum += amount as f64;
        self.moments += u64::from(self.last.replace(time) != Some(time));
    }

    fn mean(&self) -> u64 {
        (self.sum / self.moments.max(1) as f64).round() as u64
    }
}

impl Scorer {
    /// Days count from `start`.
    pub fn add(&mut self, sample: &Sample, request: Size, start: i64) {
        let day = (sample.time - start) / DAY;
        if self.day.is_some_and(|(open, _)| open < day) {
            self.close_day();
        }
        let (score, (_, worst)) = (&mut self.score, self.day.get_or_insert((day, None)));
        score.changes += u64::from(self.held.replace(request).is_some_and(|it| it != request));
        if let Some(millis) = sample.cpu_millis {
            self.cpu.add(sample.time, request.cpu_millis);
            score.cpu_samples += 1;
            score.cpu_samples_over += u64::from(millis > request.cpu_millis);
            score.cpu_millis_used += millis as f64;
            score.cpu_millis_unmet += millis.saturating_sub(request.cpu_millis) as f64;
        }
        if sample.memory_bytes.is_some() {
            self.memory.add(sample.time, request.memory_bytes);
        }
        let needed = sample.memory_bytes.max(sample.oom_kill.map(|had| had.saturating_add(1)));
        *worst = needed.map(|bytes| bytes.saturating_sub(request.memory_bytes)).max(*worst);
    }

    fn close_day(&mut self) {
        let Some((_, worst)) = self.day.take() else { return };
        self.score.days += 1;
        if let Some(excess) = worst {
            self.score.memory_days += 1;
            self.score.memory_days_over += u64::from(excess > 0);
            self.score.memory_bytes_over += excess as f64;
        }
    }

    /// `None` if no sample was scored.
    pub fn finish(mut self) -> Option<Score> {
        self.close_day();
        let reserved = Size::new(self.cpu.mean(), self.memory.mean());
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
            changes: a.changes + b.changes,
            days: a.days + b.days,
        })
    }
}
