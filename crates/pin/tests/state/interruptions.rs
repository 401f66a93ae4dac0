//! Each test runs itself again, as a child that does the writing.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use kubefit_pin::state::CpuEntries;
use kubefit_pin::store::{Store, StoreError};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::cpus;
use crate::samples::V2;
use crate::store::File;

const CHILDS_FILE: &str = "KUBEFIT_TEST_STORE";

fn child(test: &str, file: &File) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([test, "--nocapture"]).env(CHILDS_FILE, &file.path);
    command
}

fn childs_store() -> Option<Store> {
    Some(Store::open(Path::new(&env::var_os(CHILDS_FILE)?), "static").unwrap())
}

/// Many pages long, so that a write can be cut short.
fn entries(cpu: &str) -> CpuEntries {
    (0..500).map(|pod| (format!("pod-{pod}"), [("app".into(), cpus(cpu))].into())).collect()
}

#[test]
fn a_kill_at_any_moment_leaves_the_old_state_or_the_new() {
    if let Some(mut store) = childs_store() {
        loop {
            store.replace_all(cpus("0"), entries("1")).unwrap();
            println!("written");
            store.replace_all(cpus("1"), entries("0")).unwrap();
        }
    }
    let file = File::holding(V2);
    let mut random = fastrand::Rng::with_seed(9);
    let assert_whole = || {
        let store = file.open().unwrap();
        let other = if *store.default_set() == cpus("0") { "1" } else { "0" };
        assert_eq!(*store.entries(), entries(other));
    };
    for _ in 0..25 {
        let mut writer = child("a_kill_at_any", &file).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("written")));
        // A reader sees what a kill at that moment would leave.
        assert_whole();
        thread::sleep(Duration::from_micros(random.u64(..30_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        assert_whole();
    }
}

#[test]
fn a_write_past_the_size_limit_is_an_error_that_loses_nothing() {
    if let Some(mut store) = childs_store() {
        setrlimit(Resource::Fsize, Rlimit { current: Some(1000), maximum: Some(1000) }).unwrap();
        let before = (store.default_set().clone(), store.entries().clone());
        let outcome = store.replace_all(cpus("0"), entries("1"));
        assert_eq!((store.default_set(), store.entries()), (&before.0, &before.1));
        return println!("{}", outcome.unwrap_err());
    }
    let file = File::holding(V2);
    let output = child("a_write_past_the_size_limit", &file).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("File too large"), "{output:?}");
    assert_eq!(file.text(), V2);
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1);
}

#[test]
fn a_failed_rename_leaves_memory_as_it_was_and_no_draft() {
    let file = File::holding(V2);
    let mut store = file.open().unwrap();
    fs::remove_file(&file.path).unwrap();
    fs::create_dir(&file.path).unwrap();
    assert!(matches!(store.delete("web", "app"), Err(StoreError::Write { .. })));
    assert_eq!(store.get("web", "app"), Some(&cpus("2-3")));
    assert_eq!(fs::read_dir(&file.folder).unwrap().count(), 1);
}
