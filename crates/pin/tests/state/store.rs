use std::fs;
use std::path::PathBuf;

use kubefit_pin::state::{CpuState, Layout};
use kubefit_pin::store::{Store, StoreError};
use tempfile::TempDir;

use crate::cpus;
use crate::samples::*;

pub struct File {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl File {
    pub fn holding(text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(CpuState::FILE);
        fs::write(&path, text).unwrap();
        Self { folder, path }
    }

    pub fn open(&self) -> Result<Store, StoreError> {
        Store::open(&self.path, "static")
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }
}

#[test]
fn a_missing_file_is_created_and_every_change_is_written_through() {
    let file = File::holding("");
    fs::remove_file(&file.path).unwrap();
    let mut store = file.open().unwrap();
    let empty = file.text();
    store.set_default_set(cpus("0-1,4")).unwrap();
    store.set("web", "app", cpus("2-3")).unwrap();
    assert_eq!(file.text(), V2);
    assert_eq!((store.get("web", "app"), store.get("web", "log")), (Some(&cpus("2-3")), None));
    assert_eq!(store.get_or_default("web", "app"), &cpus("2-3"));
    assert_eq!(store.get_or_default("web", "log"), &cpus("0-1,4"));

    let entries = store.entries().clone();
    store.delete("web", "app").unwrap();
    assert!(file.open().unwrap().entries().is_empty());
    store.set("db", "app", cpus("7")).unwrap();
    store.replace_all(cpus("0-1,4"), entries).unwrap();
    assert_eq!(file.text(), V2);
    store.clear().unwrap();
    assert_eq!(file.text(), empty);
}

#[test]
fn an_unsound_file_is_left_alone_with_its_cause_and_the_repair_command() {
    for (text, cause) in [
        (r#"{"policyName":"none"}"#, r#"its policy is "none""#),
        (&V2.replace("2-3", "2"), "its checksum is"),
        (r#"{"policyName":"static","defaultCpuSet":"3-1"}"#, r#"default set, "3-1""#),
        (r#"{"policyName":"static","entries":{"web":{"app":"x"}}}"#, "web/app"),
        (&TWO_HALVES.replacen("2-3", "2", 1), "halves disagree"),
        (&format!("{V2}}}"), "stray bytes"),
        ("", "empty"),
    ] {
        let file = File::holding(text);
        let message = file.open().unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("kubefit node repair"), "{message}");
        assert_eq!(file.text(), text);
    }
}

#[test]
fn version_one_stays_so_until_its_ids_are_gone() {
    let file = File::holding(V1);
    let mut store = file.open().unwrap();
    assert_eq!(store.get("c0ffee", ""), Some(&cpus("2-3")));
    assert!(store.set("web", "app", cpus("4")).is_err());
    assert_eq!(file.text(), V1);
    store.delete("c0ffee", "").unwrap();
    store.set("web", "app", cpus("2-3")).unwrap();
    assert_eq!(file.text(), V2);
}

#[test]
fn both_halves_change_together_and_keep_their_unknown_fields() {
    let file = File::holding(TWO_HALVES);
    file.open().unwrap().set("db", "app", cpus("5")).unwrap();
    let parsed = CpuState::parse(file.text().as_bytes()).unwrap();
    assert_eq!((parsed.verdict(), parsed.state.form.layout), (Some(true), Layout::TwoHalves));
    assert_eq!(parsed.state.entries["db"]["app"], cpus("5"));
    assert!(parsed.older_half.unwrap().state.has_same_content(&parsed.state));
    file.open().unwrap().delete("db", "app").unwrap();
    assert_eq!(file.text(), TWO_HALVES);
}

#[test]
fn an_unknown_layout_is_never_rewritten() {
    for text in [
        r#"{"policyName":"static","podEntries":{"web":{"cpuSet":"2"}},"checksum":5}"#,
        r#"{"policyName":"static","entries":{"web":{"app":{"cpus":"2"}}},"checksum":5}"#,
        r#"{"policyName":"static","version":"v9","checksum":5}"#,
        r#"{"data":"{}","checksum":5}"#,
        r#"{"pools":[]}"#,
    ] {
        let file = File::holding(text);
        let outcome = file.open().and_then(|mut store| store.set_default_set(cpus("1")));
        assert!(matches!(outcome, Err(StoreError::Unchangeable { .. })), "{text}: {outcome:?}");
        assert_eq!(file.text(), text);
    }
}
