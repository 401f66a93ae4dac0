use kubefit_pin::state::{CpuState, Layout};
use serde_json::json;

use crate::root::*;

#[test]
fn only_entries_on_offline_or_reserved_cpus_go() {
    let entries = [("a/app", "0,4"), ("b/app", "2-3"), ("c/app", "7-8")];
    let root = Root::new(STATIC).with_cpus("1,5-6,9", &entries);
    let answer = root.repair(KNOWN);
    assert_eq!(restarts(&answer), ["a/app", "c/app"]);
    assert!(!needs_drain(&answer));
    assert_eq!(root.cpus(), cpu_state("0-1,4-7", &[("b/app", "2-3")]));
}

#[test]
fn a_container_left_without_room_calls_for_a_drain() {
    let root = Root::new(STATIC).with_cpus("0-1", &[("a/app", "2-5"), ("b/app", "6-11")]);
    says(&root.node(&format!("repair {KNOWN}")).answer(0), "only a drain is safe");
}

#[test]
fn an_overlap_costs_as_few_containers_as_it_can() {
    let entries = [("a/app", "2-5"), ("b/app", "2"), ("c/app", "5")];
    assert_eq!(
        restarts(&Root::new(STATIC).with_cpus("0-1,6-7", &entries).repair(KNOWN)),
        ["a/app"]
    );
}

#[test]
fn a_pod_is_gone_only_if_a_pods_folder_lacks_it() {
    let root = Root::new(STATIC).with_cpus("0-5", &[("a/app", "6"), ("b/app", "7")]);
    assert_eq!(root.repair(KNOWN)["changes"], json!([]));
    let root = root.with("pods/b/etc-hosts", "");
    assert!(restarts(&root.repair(KNOWN)).is_empty());
    assert_eq!(root.cpus(), cpu_state("0-6", &[("b/app", "7")]));
}

#[test]
fn a_change_to_none_restarts_every_pinned_container() {
    let root = Root::new("").with_cpus("0-6", &[("a/app", "7")]);
    assert_eq!(restarts(&root.repair(KNOWN)), ["a/app"]);
    assert_eq!(root.text(CPU), r#"{"policyName":"none","defaultCpuSet":"","checksum":1353318690}"#);
}

#[test]
fn a_failed_checksum_is_corrected_only_over_faultless_content() {
    let unsigned = |shared: &str| {
        let entries = json!({"a": {"app": "7"}});
        json!({"policyName": "static", "defaultCpuSet": shared, "entries": entries, "checksum": 5})
    };
    let root = Root::new(STATIC).with(CPU, unsigned("0-6").to_string());
    assert!(!needs_drain(&root.repair(KNOWN)));
    assert_eq!(root.cpus(), cpu_state("0-6", &[("a/app", "7")]));
    let root = root.with(CPU, unsigned("0-5").to_string());
    assert!(needs_drain(&root.repair(KNOWN)));
    assert_eq!(root.cpus(), cpu_state("0-7", &[]));
}

#[test]
fn a_damaged_file_starts_afresh_and_calls_for_a_drain_if_it_held_pins() {
    for content in ["", "\0\0\0\0", r#"{"policyName":"sta"#] {
        let root = Root::new(STATIC).with(CPU, content);
        assert!(needs_drain(&root.repair(KNOWN)));
        assert_eq!(root.cpus(), cpu_state("0-7", &[]));
        assert!(!needs_drain(
            &Root::new("").with(CPU, content).with(MEMORY, content).repair(KNOWN)
        ));
    }
}

#[test]
fn layout_and_unknown_fields_survive() {
    let mut state = cpu_state("0-3", &[]);
    state.form.layout = Layout::TwoHalves;
    let text = String::from_utf8(state.encode().unwrap()).unwrap();
    let root = Root::new(STATIC).with(CPU, text.replacen('{', r#"{"vendor":[1],"#, 1));
    root.repair(KNOWN);
    assert_eq!(root.cpus().form.layout, Layout::TwoHalves);
    says(&root.text(CPU), r#""vendor":[1]"#);
}

#[test]
fn version_1_is_converted_only_for_a_release_that_cannot_read_it() {
    let root = Root::new("").with(CPU, version_1_none());
    assert_eq!(root.repair(KNOWN)["changes"], json!([]));
    root.repair(&KNOWN.replace("1.34", "1.37"));
    assert!(root.cpus().has_same_content(&CpuState::new("none")));
    assert_eq!(root.cpus().form.layout, Layout::TwoHalves);
}

#[test]
fn an_unknown_layout_is_left_alone() {
    let future = r#"{"version":"v9","pins":[]}"#;
    let root = Root::new(STATIC).with(CPU, future);
    says(&root.node(&format!("repair --write {KNOWN}")).answer(3), "does not know its layout");
    assert_eq!(root.text(CPU), future);
}

#[test]
fn no_pin_is_dropped_for_options_whose_policy_was_forgotten() {
    let root = Root::new("cpuManagerPolicyOptions: {full-pcpus-only: 'true'}");
    let root = root.with_cpus("0-5", &[("a/app", "6-7")]);
    says(&root.node(&format!("repair --write {KNOWN}")).answer(1), "takes no cpuManagerPolicy");
    assert_eq!(root.cpus(), cpu_state("0-5", &[("a/app", "6-7")]));
}

#[test]
fn a_failed_checksum_is_not_corrected_over_a_fault_that_the_kubelet_overlooks() {
    let root = Root::new(&format!("{STATIC}topologyManagerPolicy: single-numa-node"));
    let root = root.with_cpus("0-1,4-7", &[("a/app", "2-3")]);
    let edited = root.text(CPU).replace("0-1,4-7", "0-2,5-7").replace("2-3", "3-4");
    let root = root.with(CPU, edited);
    assert_eq!(restarts(&root.repair(KNOWN)), ["a/app"]);
}
