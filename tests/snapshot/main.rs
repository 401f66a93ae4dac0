//! `kubefit snapshot` and `--live`, on a real API server and on a mock that misbehaves.

mod answers;
mod contexts;
mod credentials;
mod faults;
mod mock;
mod redaction;
mod rights;
mod stored;

use std::fs;
use std::process::Output;

use assert_cmd::Command;
use kubefit_testkit::build::{Build, object};
use serde_json::{Value, json};
use tempfile::TempDir;

/// An empty folder, which is kubefit's home and working folder.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Its `~/.kube/config` is a copy of this one.
    fn with_kubeconfig(path: &std::path::Path) -> Self {
        let home = Self::new();
        home.write(".kube/config", fs::read_to_string(path).unwrap());
        home
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// `arguments` are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
        command.current_dir(&self.0).env_clear().env("HOME", self.0.path());
        command.args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    #[track_caller]
    fn answer(&self, arguments: &str) -> Value {
        json_of(self.run(&format!("{arguments} -o json")))
    }

    #[track_caller]
    fn error(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
fn json_of(output: Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn items_of<'a>(snapshot: &'a Value, kind: &str) -> Vec<&'a Value> {
    snapshot["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).collect()
}

fn workload(kind: &str, name: &str, pod_spec: &Value) -> Value {
    let labels = json!({"app": name});
    object("apps/v1", kind, name).spec(json!({
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec},
    }))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
