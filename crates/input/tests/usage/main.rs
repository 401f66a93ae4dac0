//! Usage as people have it, through `read_usage`.

mod cells;
mod clusters;
mod exports;
mod files;
mod properties;
mod throttling;
mod top;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kubefit_input::{Error, read_usage};
use kubefit_model::Usage;
use kubefit_model::{ContainerId, Sample};
use serde_json::{Value, json};

const HEADER: &str = "timestamp,workload,cpu_cores,memory_bytes\n";
/// 2026-03-04T10:00:00Z.
const T: i64 = 1_772_618_400;
const MIB: u64 = 1 << 20;

type Read = Usage<Vec<Sample>>;
/// Seconds after `T`, millicores and bytes.
type Point = (i64, Option<u64>, Option<u64>);

fn reply(series: &[(Value, &[&str])]) -> String {
    let result = series.iter().map(|(labels, values)| {
        let values: Vec<_> = (T..).step_by(60).zip(*values).collect();
        json!({"metric": labels, "values": values})
    });
    let result: Vec<_> = result.collect();
    json!({"status": "success", "data": {"resultType": "matrix", "result": result}}).to_string()
}

fn labels(name: &str, container: &str) -> Value {
    json!({"__name__": name, "id": "/x", "namespace": "shop", "pod": "db-0", "container": container})
}

fn read_paths(paths: &[PathBuf]) -> Result<Read, Error> {
    read_usage(paths, &|_| false, |_| Vec::new(), |samples, sample| samples.push(*sample))
}

fn try_read(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Read, Error> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, content): &(&str, _)| {
        std::fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name)
    };
    read_paths(&files.iter().map(write).collect::<Vec<_>>())
}

#[track_caller]
fn read(files: &[(&str, &str)]) -> Read {
    try_read(files).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_refused(name: &str, content: &str, parts: &[&str]) {
    let message = try_read(&[(name, content)]).expect_err(content).to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}

#[track_caller]
fn assert_notes(usage: &Read, parts: &[&str]) {
    for part in parts {
        assert!(usage.notes.concat().contains(part), "{part:?} is not in {:#?}", usage.notes);
    }
}

/// The containers are named `namespace|workload|container`.
#[track_caller]
fn assert_points(usage: &Read, expected: &[(&str, &[Point])]) {
    let name = |id: &ContainerId| format!("{}|{}|{}", id.namespace, id.workload, id.container);
    let point = |sample: &Sample| (sample.time - T, sample.cpu_millis, sample.memory_bytes);
    let found: BTreeMap<_, Vec<_>> = usage
        .containers
        .iter()
        .map(|(id, it)| (name(id), it.iter().map(point).collect()))
        .collect();
    assert_eq!(found, expected.iter().map(|(name, it)| (name.to_string(), it.to_vec())).collect());
}
