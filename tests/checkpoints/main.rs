//! `size --checkpoints` and `--write-checkpoints`, on files and through a real API server.

mod definitions;
mod reading;
mod server;
mod stored;
mod writing;

use std::fs;
use std::ops::Range;
use std::process::Output;

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

const API: &str = "autoscaling.k8s.io/v1";
const KIND: &str = "VerticalPodAutoscalerCheckpoint";
const POLICIES: [&str; 3] = ["vpa", "steady", "follow"];
const STATUS_ONLY: &str = "Only VPA's status could be used";

/// An empty folder, in which kubefit runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, content: impl ToString) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.0.path().join(name), content.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn items(&self, name: &str) -> Vec<Value> {
        let list: Value = serde_json::from_str(&self.read(name)).unwrap();
        list["items"].as_array().unwrap().clone()
    }

    /// `arguments` are split at spaces.
    fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
        command.current_dir(&self.0).env_clear().args(arguments.split(' ')).output().unwrap()
    }

    #[track_caller]
    fn size(&self, arguments: &str) -> Value {
        let output = self.run(&format!("size {arguments} -o json"));
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// The recommendations of every policy.
    #[track_caller]
    fn advice(&self, arguments: &str) -> [Value; 3] {
        POLICIES
            .map(|it| self.size(&format!("{arguments} --policy {it}"))["recommendations"].take())
    }

    #[track_caller]
    fn notes(&self, arguments: &str) -> String {
        self.size(arguments)["notes"].to_string()
    }

    /// Each as `<namespace> <workload> <container>`.
    #[track_caller]
    fn ids(&self, arguments: &str) -> Vec<String> {
        let id = |it: &Value| {
            ["namespace", "workload", "container"].map(|key| it[key].as_str().unwrap()).join(" ")
        };
        self.size(arguments)["recommendations"].as_array().unwrap().iter().map(id).collect()
    }
}

/// An hourly sample of each `namespace,workload,container`, with a memory peak at hour 70.
fn usage(containers: &[&str], hours: Range<i64>) -> String {
    let mut csv = "timestamp,namespace,workload,container,cpu_cores,memory_bytes\n".to_owned();
    for hour in hours {
        let time = jiff::Timestamp::from_second(1_735_689_600 + hour * 3600).unwrap();
        for (scale, container) in (1..).zip(containers) {
            let cores = (scale * (100 + hour * 37 % 200)) as f64 / 1000.0;
            let bytes = (scale * if hour == 70 { 900 } else { 400 + hour % 24 }) << 20;
            csv += &format!("{time},{container},{cores},{bytes}\n");
        }
    }
    csv
}

/// As VPA writes it, for the container `app` in the namespace `shop`.
fn checkpoint(autoscaler: &str) -> Value {
    let histogram = |bucket: &str| {
        json!({
            "referenceTimestamp": "2025-01-01T00:00:00Z",
            "bucketWeights": {bucket: 10000},
            "totalWeight": 288.5,
        })
    };
    json!({
        "apiVersion": API, "kind": KIND,
        "metadata": {"name": format!("{autoscaler}-app"), "namespace": "shop"},
        "spec": {"vpaObjectName": autoscaler, "containerName": "app"},
        "status": {
            "version": "v3", "totalSamplesCount": 2880,
            "firstSampleStart": "2025-01-01T00:00:00Z",
            "lastSampleStart": "2025-01-03T00:00:00Z",
            "lastUpdateTime": "2025-01-03T00:00:10Z",
            "cpuHistogram": histogram("20"), "memoryHistogram": histogram("30"),
        },
    })
}

fn autoscaler(name: &str, kind: &str, target: &str) -> Value {
    json!({
        "apiVersion": API, "kind": "VerticalPodAutoscaler",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": kind, "name": target}},
    })
}

fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
