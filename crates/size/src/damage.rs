//! What can be wrong with the status of a checkpoint.

use kubefit_model::Text;

use crate::buckets::BUCKETS;

pub(crate) const VPA_FORMAT: &str = "v3";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("status.version is {0:?}, and only {VPA_FORMAT:?} can be read")]
    Format(Text),
    #[error("status.{field} has a bucket {bucket}, and they run from 0 to {}", BUCKETS - 1)]
    Bucket { field: &'static str, bucket: i64 },
    #[error("status.{field}.totalWeight is {total}, which its buckets rule out")]
    Weight { field: &'static str, total: String },
    #[error("status.firstSampleStart is after status.lastSampleStart")]
    Span,
    #[error("status.cpuHistogram has a totalWeight, and no bucketWeights")]
    Empty,
}
