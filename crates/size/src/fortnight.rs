//! How many samples of CPU fell into each bucket, over the last two weeks or so.

use serde::{Deserialize, Serialize};

use crate::buckets::BUCKETS;
use crate::histogram::Histogram;

/// Samples are counted in two runs of so many days, the last of them still open. So the counts
/// cover 10 to 20 days, in a tenth of the memory that a count for each day would take.
const DAYS: u8 = 10;

/// The fields are part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fortnight {
    /// The days with samples in the open run.
    days: u8,
    /// Only the buckets from the first that is used to the last are kept.
    first: u8,
    /// Of the closed run, and of the open one.
    counts: Box<[[u32; 2]]>,
}

impl Fortnight {
    /// Stands in for samples of which only the histogram is left.
    pub fn like(histogram: &Histogram, samples: u64) -> Self {
        let (mut it, samples) = (Self::default(), samples.min(u32::MAX.into()) as f64);
        for (bucket, share) in histogram.shares() {
            it.counts_mut(bucket)[0] = (share * samples).round() as u32;
        }
        it
    }

    pub fn begin_day(&mut self) {
        if self.days >= DAYS {
            let open = (usize::from(self.first)..).zip(std::mem::take(self).counts);
            for (bucket, [_, count]) in open.filter(|(_, [_, count])| *count > 0) {
                self.counts_mut(bucket)[0] = count;
            }
        }
        self.days += 1;
    }

    pub fn add(&mut self, bucket: usize) {
        let [_, open] = self.counts_mut(bucket);
        *open = open.saturating_add(1);
    }

    /// The first bucket by whose end that share of the samples is reached.
    pub fn percentile(&self, share: f64) -> Option<usize> {
        let counts = || self.counts.iter().map(|[old, new]| f64::from(*old) + f64::from(*new));
        let (threshold, mut sum) = (share * counts().sum::<f64>(), 0.0);
        let reached = counts().position(|count| {
            sum += count;
            sum >= threshold
        });
        Some(usize::from(self.first) + reached?)
    }

    fn counts_mut(&mut self, bucket: usize) -> &mut [u32; 2] {
        if bucket.wrapping_sub(self.first.into()) >= self.counts.len() {
            let start = if self.counts.is_empty() { bucket } else { self.first.into() };
            let (first, end) = (start.min(bucket), (start + self.counts.len()).max(bucket + 1));
            let mut wider = vec![[0; 2]; end - first];
            wider[start - first..][..self.counts.len()].copy_from_slice(&self.counts);
            (self.first, self.counts) = (first as u8, wider.into());
        }
        &mut self.counts[bucket - usize::from(self.first)]
    }

    pub fn is_sound(&self) -> bool {
        usize::from(self.first) + self.counts.len() <= BUCKETS
    }
}
