//! VerticalPodAutoscalerCheckpoints.

use super::Options;
use super::envelope::envelope;
use super::fault::{Fault, Read, excerpt, require};
use super::reader::{Reader, fields};
use crate::{
    Checkpoint, EXACT_STATE_ANNOTATION, SOURCE_NAMESPACE_ANNOTATION, SOURCE_WORKLOAD_ANNOTATION,
    StoredHistogram, StoredHistory,
};

pub(super) fn checkpoint(r: &mut Reader, options: &Options) -> Read<Checkpoint> {
    let (mut it, mut start) = (Checkpoint::default(), r.clone());
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "vpaObjectName" => it.autoscaler = r.text()?,
            "containerName" => it.container = r.text()?,
        }),
        "status" => it.stored = status(r)?,
    });
    if it.autoscaler.is_empty() {
        return Err(Fault::new(start.offset(), "spec.vpaObjectName is missing"));
    }
    // A second pass, so that the metadata of millions of pods need no room for these.
    start.field("metadata", |r| r.field("annotations", |r| annotations(r, &mut it)))?;
    let namespace = metadata.namespace(options);
    Ok(Checkpoint { namespace, name: metadata.name, version: metadata.version, ..it })
}

fn annotations(r: &mut Reader, it: &mut Checkpoint) -> Read<()> {
    fields!(r {
        EXACT_STATE_ANNOTATION => it.stored.exact_state = Some(r.string_or_skip()?.into_owned()),
        SOURCE_NAMESPACE_ANNOTATION => it.source_namespace = Some(r.text()?),
        SOURCE_WORKLOAD_ANNOTATION => it.source_workload = Some(r.text()?),
    });
    Ok(())
}

fn status(r: &mut Reader) -> Read<StoredHistory> {
    let mut it = StoredHistory::default();
    fields!(r {
        "version" => it.format = r.text()?,
        "lastUpdateTime" => it.updated = time(r)?,
        "firstSampleStart" => it.first_sample = time(r)?,
        "lastSampleStart" => it.last_sample = time(r)?,
        "totalSamplesCount" => it.samples = r.integer(0..=i64::MAX.unsigned_abs())?,
        "cpuHistogram" => it.cpu = histogram(r)?,
        "memoryHistogram" => it.memory = histogram(r)?,
    });
    Ok(it)
}

fn histogram(r: &mut Reader) -> Read<StoredHistogram> {
    let mut it = StoredHistogram::default();
    fields!(r {
        "referenceTimestamp" => it.reference = time(r)?,
        "totalWeight" => {
            let at = r.offset();
            it.total_weight = r.number()?;
            require(it.total_weight.is_finite(), at, "must be a finite number")?
        },
        "bucketWeights" => r.fields(|r, key| {
            let bucket = key.parse().map_err(|_| {
                Fault::new(r.offset(), format!("{} is not the number of a bucket", excerpt(key)))
            })?;
            it.weights.insert(bucket, r.integer(0..=u32::MAX)?);
            Ok(())
        })?,
    });
    Ok(it)
}

/// Go writes a time that was never set as null, or as the year 1.
fn time(r: &mut Reader) -> Read<Option<i64>> {
    let at = r.offset();
    let text = r.string()?;
    match text.parse::<jiff::Timestamp>() {
        Ok(time) => Ok(Some(time.as_second()).filter(|seconds| *seconds >= 0)),
        Err(_) if text.is_empty() => Ok(None),
        Err(_) => Err(Fault::in_field(at, format!("must be a time, not {}", excerpt(&text)))
            .help("write it like 2025-01-31T12:00:00Z".to_owned())),
    }
}
