//! A folder of made-up usage to run the binary in.

use std::fs;

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use crate::run::{Run, command, run};

pub const MIB: u64 = 1 << 20;
/// 2026-03-02T00:00:00Z
const START: i64 = 1_772_409_600;
const HEADER: &str = "timestamp,namespace,workload,container,cpu_cores,memory_bytes\n";

pub struct Folder(TempDir);

/// A row every hour for `id`, which is `namespace,workload,container`. `cells` gives the amounts.
pub fn rows(id: &str, hours: i64, cells: impl Fn(i64) -> String) -> String {
    let time = |hour| Timestamp::from_second(START + hour * 3600).unwrap();
    (0..hours).map(|hour| format!("{},{id},{}\n", time(hour), cells(hour))).collect()
}

pub fn flat(id: &str, days: i64, cores: f64, mebibytes: u64) -> String {
    rows(id, days * 24, |_| format!("{cores},{}", mebibytes * MIB))
}

/// The message of the one note that has these words.
#[track_caller]
pub fn note<'a>(answer: &'a Value, words: &str) -> &'a str {
    let messages =
        answer["notes"].as_array().unwrap().iter().filter_map(|it| it["message"].as_str());
    let found: Vec<_> = messages.filter(|it| it.contains(words)).collect();
    assert_eq!(found.len(), 1, "{}", answer["notes"]);
    found[0]
}

impl Folder {
    /// It has these rows as `usage.csv`.
    pub fn with(rows: &[String]) -> Self {
        Self(TempDir::new().unwrap()).and("usage.csv", &format!("{HEADER}{}", rows.concat()))
    }

    pub fn and(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    pub fn kubefit(&self, arguments: &str) -> Run {
        let mut command = command(arguments);
        command.current_dir(self.0.path());
        run(command, "")
    }

    pub fn size(&self, flags: &str) -> Run {
        self.kubefit(&format!("size --usage usage.csv {flags}"))
    }
}
