//! A configured `shape`, which turns how full something is into a score.

/// The score at each percentage of use.
pub(super) struct Curve(Box<[f64; 101]>);

impl Curve {
    #[inline(always)]
    pub fn at(&self, percent: usize) -> f64 {
        self.0[percent.min(100)]
    }

    /// Straight between the points, and level beyond them.
    pub fn through(points: &[(i32, i32)]) -> Self {
        Self(Box::new(std::array::from_fn(|percent| {
            let percent = percent as i32;
            let next = points.partition_point(|&(at, _)| at < percent);
            f64::from(match (points[..next].last(), points.get(next)) {
                (Some(&(from, low)), Some(&(to, high))) => {
                    10 * low + 10 * (high - low) * (percent - from) / (to - from)
                }
                (Some(&(_, score)), None) | (None, Some(&(_, score))) => 10 * score,
                (None, None) => 0,
            })
        })))
    }
}
