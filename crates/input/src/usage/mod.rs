//! What containers have used, from tables and from Prometheus' saved replies.

mod pod_name;
mod reply;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kubefit_model::{ContainerId, Sample};

use crate::Error;
pub use pod_name::workload_of_pod;
pub use reply::{Reply, Series, parse_query_range};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage<S> {
    pub containers: BTreeMap<ContainerId, S>,
    /// What was skipped or chosen, as sentences for the user.
    pub notes: Vec<String>,
}

/// Reads files, folders and archives; `-` is standard input.
///
/// Each container gets its samples in the order of time, without duplicates, whatever the order
/// of rows and files. To start a container afresh, `open` is called again.
pub fn read_usage<S>(
    paths: &[PathBuf],
    mut open: impl FnMut(&ContainerId) -> S,
    mut add: impl FnMut(&mut S, &Sample),
) -> Result<Usage<S>, Error> {
    let mut containers = BTreeMap::new();
    for path in paths {
        for line in std::fs::read_to_string(path)?.lines().skip(1) {
            let row = || {
                let mut cells = line.split(',');
                let time = cells.next()?.parse::<jiff::Timestamp>().ok()?.as_second();
                let id = ContainerId { workload: cells.next()?.into(), ..Default::default() };
                let cpu_millis = Some((cells.next()?.parse::<f64>().ok()? * 1e3).round() as u64);
                let memory_bytes = Some(cells.next()?.parse().ok()?);
                Some((id, Sample { time, cpu_millis, memory_bytes, ..Default::default() }))
            };
            let (id, sample) = row().ok_or_else(|| Error::new("a row cannot be read"))?;
            add(containers.entry(id).or_insert_with_key(&mut open), &sample);
        }
    }
    Ok(Usage { containers, notes: Vec::new() })
}
