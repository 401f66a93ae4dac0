//! VPA's buckets, each 5% wider than the one before.

use std::sync::LazyLock;

pub(crate) const BUCKETS: usize = 176;
const GROWTH: f64 = 1.05;

pub(crate) static CPU: LazyLock<Buckets> = LazyLock::new(|| Buckets::new(0.01, 1000.0));
pub(crate) static MEMORY: LazyLock<Buckets> = LazyLock::new(|| Buckets::new(1e7, 1.0));

/// In millicores or bytes. Tables keep logarithms off the path of a sample.
pub(crate) struct Buckets {
    /// The least amount that is beyond each bucket but the last.
    beyond: [u64; BUCKETS - 1],
    ends: [u64; BUCKETS - 1],
}

impl Buckets {
    /// VPA counts in cores and bytes, and its rounding in those units decides the last digit.
    fn new(first_width: f64, per_unit: f64) -> Self {
        let end = |bucket: usize| {
            (first_width * (power(GROWTH, bucket + 1) - 1.0) / (GROWTH - 1.0) * per_unit) as u64
        };
        let bucket_of = |amount: u64| {
            let widths = amount as f64 / per_unit * (GROWTH - 1.0) / first_width;
            ((widths + 1.0).ln() / GROWTH.ln()) as usize
        };
        let beyond = |bucket| end(bucket) + u64::from(bucket_of(end(bucket)) <= bucket);
        Self { beyond: std::array::from_fn(beyond), ends: std::array::from_fn(end) }
    }

    pub fn find(&self, amount: u64) -> usize {
        self.beyond.partition_point(|&beyond| beyond <= amount)
    }

    /// The last bucket has no end, and gives its start.
    pub fn end(&self, bucket: usize) -> u64 {
        self.ends[bucket.min(BUCKETS - 2)]
    }
}

/// By squaring, so that it rounds alike on every platform.
fn power(base: f64, exponent: usize) -> f64 {
    match exponent {
        0 => 1.0,
        _ => {
            let squares = std::iter::successors(Some(base), |square| Some(square * square));
            let bits = squares.take(exponent.ilog2() as usize + 1).enumerate();
            bits.filter(|(bit, _)| exponent >> bit & 1 == 1).map(|(_, square)| square).product()
        }
    }
}
