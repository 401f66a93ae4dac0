//! Weights by bucket, in which a sample counts twice as much as one of the day before.

use kubefit_model::{CollectSorted, StoredHistogram};
use serde::{Deserialize, Serialize};

use crate::buckets::BUCKETS;
use crate::{DAY, Damage, TIMES};

const HALF_LIFE: i64 = DAY;
/// Weights grow with time, and are scaled back after this many doublings.
const MOST_DOUBLINGS: i64 = 100;
/// A bucket with less counts as empty.
const LEAST_WEIGHT: f64 = 0.0001;
const STORED_SCALE: f64 = 10_000.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Histogram {
    /// The time at which a sample counts as itself.
    reference: Option<i64>,
    total: f64,
    /// Only the buckets from the first that is used to the last are kept.
    first: usize,
    weights: Vec<f64>,
}

impl Histogram {
    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }

    pub fn add(&mut self, bucket: usize, weight: f64, time: i64) {
        let weight = weight * self.growth(time);
        self.total += weight;
        *self.weight_mut(bucket) += weight;
    }

    pub fn subtract(&mut self, bucket: usize, weight: f64, time: i64) {
        let weight = weight * self.growth(time);
        let less = |have: f64| Some(have - weight).filter(|left| *left >= LEAST_WEIGHT);
        self.total = less(self.total).unwrap_or(0.0);
        let have = self.weight_mut(bucket);
        *have = less(*have).unwrap_or(0.0);
        self.trim();
    }

    /// The first bucket by whose end that share of the weight is reached.
    pub fn percentile(&self, share: f64) -> Option<usize> {
        let (last, threshold) = (self.weights.len().checked_sub(1)?, share * self.total);
        let mut sum = 0.0;
        let reached = self.weights.iter().position(|weight| {
            sum += weight;
            sum >= threshold
        });
        Some(self.first + reached.unwrap_or(last))
    }

    /// Each bucket that is kept, with its share of the weight.
    pub fn shares(&self) -> impl Iterator<Item = (usize, f64)> {
        (self.first..).zip(self.weights.iter().map(|weight| weight / self.total))
    }

    /// The last bucket that is used, however long ago.
    pub fn highest(&self) -> Option<usize> {
        Some(self.first + self.weights.len().checked_sub(1)?)
    }

    fn growth(&mut self, time: i64) -> f64 {
        let reference = match self.reference {
            Some(reference) if time - reference <= MOST_DOUBLINGS * HALF_LIFE => reference,
            _ => self.move_reference(time),
        };
        ((time - reference) as f64 / HALF_LIFE as f64).exp2()
    }

    #[cold]
    fn move_reference(&mut self, time: i64) -> i64 {
        let midnight = (time + HALF_LIFE / 2).div_euclid(HALF_LIFE) * HALF_LIFE;
        if let Some(old) = self.reference.replace(midnight) {
            let factor = ((old - midnight) as f64 / HALF_LIFE as f64).round().exp2();
            self.total *= factor;
            self.weights.iter_mut().for_each(|weight| *weight *= factor);
            self.trim();
        }
        midnight
    }

    fn weight_mut(&mut self, bucket: usize) -> &mut f64 {
        if bucket.wrapping_sub(self.first) >= self.weights.len() {
            self.widen_to(bucket);
        }
        &mut self.weights[bucket - self.first]
    }

    #[cold]
    fn widen_to(&mut self, bucket: usize) {
        if self.is_empty() {
            self.first = bucket;
        }
        let first = self.first.min(bucket);
        let mut wider = vec![0.0; (self.first + self.weights.len()).max(bucket + 1) - first];
        wider[self.first - first..][..self.weights.len()].copy_from_slice(&self.weights);
        (self.first, self.weights) = (first, wider);
    }

    fn trim(&mut self) {
        let counts = |weight: &f64| *weight >= LEAST_WEIGHT;
        self.weights.truncate(self.weights.iter().rposition(counts).map_or(0, |last| last + 1));
        let empty = self.weights.iter().position(counts).unwrap_or(0);
        self.weights.drain(..empty);
        self.first += empty;
    }

    pub fn store(&self) -> StoredHistogram {
        let scale = STORED_SCALE / self.weights.iter().copied().fold(0.0, f64::max);
        let weights = self.weights.iter().map(|weight| (weight * scale).round() as u32);
        StoredHistogram {
            reference: self.reference,
            weights: (self.first as i64..).zip(weights).filter(|&(_, it)| it > 0).collect_sorted(),
            total_weight: self.total,
        }
    }

    pub fn restore(stored: &StoredHistogram, field: &'static str) -> Result<Self, Damage> {
        let StoredHistogram { reference, weights, total_weight } = stored;
        if let Some(&bucket) = weights.keys().find(|it| !(0..BUCKETS as i64).contains(it)) {
            return Err(Damage::Bucket { field, bucket });
        }
        // Go writes its zero time, the year 1, for a histogram that was never used.
        let mut histogram = Self { reference: reference.filter(|it| *it >= 0), ..Self::default() };
        let sum: f64 = weights.values().map(|&weight| f64::from(weight)).sum();
        if sum > 0.0 {
            histogram.total = *total_weight;
            for (&bucket, &weight) in weights {
                *histogram.weight_mut(bucket as usize) = f64::from(weight) * (total_weight / sum);
            }
        }
        if *total_weight < 0.0 || sum > 0.0 && *total_weight == 0.0 || !histogram.is_sound() {
            return Err(Damage::Weight { field, total: total_weight.to_string() });
        }
        histogram.trim();
        Ok(histogram)
    }

    pub fn is_sound(&self) -> bool {
        self.first.saturating_add(self.weights.len()) <= BUCKETS
            && self.reference.is_none_or(|time| (0..TIMES.end + 2 * DAY).contains(&time))
            && self.weights.iter().chain([&self.total]).all(|it| (0.0..1e100).contains(it))
    }
}
