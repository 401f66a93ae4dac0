//! Runs `kubefit size` in an empty environment.

use std::process::Command;

use serde_json::Value;

use crate::history::stamp;

pub fn size() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
    command.env_clear().args(["size", "-o", "json"]);
    command
}

/// For the first `minutes` of a history.
pub fn size_from(url: &str, minutes: i64) -> Command {
    let mut command = size();
    command.args(["--prometheus", url]);
    command.args([format!("--since={minutes}m"), format!("--until={}", stamp(minutes))]);
    command
}

#[track_caller]
pub fn answer(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn error(command: &mut Command, words: &str) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]), "{said}");
    assert!(said.contains(words), "{said}");
    said
}
