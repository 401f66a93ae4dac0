//! Failures that operators have reported, each rebuilt on a machine of our own.

use kubefit_pin::state::CpuState;
use serde_json::json;

use crate::root::*;

const POD_STATUS: &str = "pod_status_manager_state";

#[test]
fn a_policy_that_changed_from_none_is_rewritten() {
    let root = Root::new(STATIC).with(CPU, CpuState::new("none").encode().unwrap());
    says(&root.problems(KNOWN, 1), r#"for the policy "none", but "static" is configured"#);
    root.repair(KNOWN);
    assert_eq!(root.cpus(), cpu_state("0-7", &[]));
}

#[test]
fn added_cpus_join_the_pool_and_the_pins_stay() {
    let root = Root::new(STATIC).with_cpus("0-1", &[("p/app", "2-3")]);
    says(&root.problems(KNOWN, 1), "nor an entry has CPUs 4-7");
    assert!(restarts(&root.repair(KNOWN)).is_empty());
    assert_eq!(root.cpus(), cpu_state("0-1,4-7", &[("p/app", "2-3")]));
}

#[test]
fn cpus_lost_between_two_writes_return_to_the_pool() {
    let root = Root::new(STATIC).with_cpus("0-1,6-7", &[("p/app", "2-3")]);
    says(&root.problems(KNOWN, 1), "nor an entry has CPUs 4-5");
    root.repair(KNOWN);
    assert_eq!(root.cpus(), cpu_state("0-1,4-7", &[("p/app", "2-3")]));
}

#[test]
fn shifted_memory_totals_are_rebuilt_and_blocks_that_fit_stay() {
    let state = memory_state([GI, 8 * GI], &[("small", &[0], GI), ("full", &[1], 8 * GI)]);
    let shifted = machine_info([8 * GI + 4096, 8 * GI - 4096]);
    let root = Root::new(STATIC_MEMORY).with(MEMORY, state.encode().unwrap());
    says(&root.problems(KNOWN, 3), "to the byte");
    let root = root.with("machine", shifted);
    says(&root.problems(KNOWN, 1), "total memory of 8589934592 in the file, but 8589938688");
    let answer = root.repair(KNOWN);
    assert_eq!((restarts(&answer), needs_drain(&answer)), (vec!["full/app".into()], true));
    let mended = root.memory();
    assert_eq!(Vec::from_iter(mended.entries.keys()), ["small"]);
    assert_eq!(mended.nodes[&0].tables["memory"].free, 6 * GI + 4096);
}

#[test]
fn memory_split_otherwise_within_a_group_passes_from_1_32() {
    let state = memory_state([2 * GI, 7 * GI], &[("wide", &[0, 1], 9 * GI)]).encode().unwrap();
    let root =
        Root::new(STATIC_MEMORY).with(MEMORY, state).with("machine", machine_info([8 * GI; 2]));
    assert_eq!(root.problems(KNOWN, 0), "");
    let older = KNOWN.replace("1.34", "1.31");
    says(&root.problems(&older, 1), "assigned memory");
    assert!(restarts(&root.repair(&older)).is_empty());
    assert_eq!(root.memory(), memory_state([7 * GI, 2 * GI], &[("wide", &[0, 1], 9 * GI)]));
}

#[test]
fn stray_bytes_are_cut_only_from_json_whose_checksum_holds() {
    let (flags, sound) =
        (KNOWN.replace("1.34", "1.32"), wrapped(&json!({"allocationEntries": {"p": {}}})));
    let root = Root::new("").with(POD_STATUS, format!("{sound}\0\0}}"));
    says(&root.problems(&flags, 1), "stray bytes");
    root.repair(&flags);
    assert_eq!(root.text(POD_STATUS).parse::<serde_json::Value>().unwrap().to_string(), sound);

    let root = root.with(POD_STATUS, sound.replace("\\\"p", "\\\"q") + "}");
    assert_eq!(root.repair(&flags)["changes"][0]["action"], "move-aside");
    assert!(!root.path(POD_STATUS).exists());
}

#[test]
fn a_checksum_over_quantities_is_unverifiable_and_its_file_is_moved_aside() {
    let old = r#"{"allocationEntries":{"p":{"app":{"cpu":"250m"}}},"checksum":77}"#;
    let (root, flags) = (Root::new("").with(POD_STATUS, old), KNOWN.replace("1.34", "1.28"));
    let answer = root.node(&format!("inspect -o json {flags}")).json(3);
    assert_eq!(answer["files"][0]["checksumOk"], json!(null));
    says(&root.problems(KNOWN, 0), "does not read the file");
    root.repair(&flags);
    assert!(!root.path(POD_STATUS).exists());
    assert_eq!(root.text("pod_status_manager_state.backup-1"), old);
}

#[test]
fn cpus_of_an_init_container_count_as_used_and_are_called_stranded() {
    let root = Root::new(STATIC).with_cpus("0-1", &[("p/init-db", "2-5"), ("p/app", "4-7")]);
    says(&root.problems(KNOWN, 0), "p/init-db is an init container, it leaves CPUs 2-3 stranded");
    assert_eq!(root.repair(KNOWN)["changes"], json!([]));
}

#[test]
fn a_reserved_cpu_handed_out_on_a_hybrid_machine_is_flagged() {
    let config = format!("{STATIC}cpuManagerPolicyOptions: {{full-pcpus-only: 'true'}}");
    let hybrid = "# CPU,Core,Socket,Node\n0,0,0,0\n1,0,0,0\n2,1,0,0\n3,1,0,0\n4,2,0,0\n5,3,0,0\n";
    let root = Root::new(&config).with("machine", hybrid);
    let root = root.with_cpus("3,5", &[("a/app", "0-1"), ("b/half", "2"), ("c/small", "4")]);
    let problems = root.problems(KNOWN, 1);
    says(&problems, "a/app holds reserved CPU 0");
    says(&problems, "b/half holds part of a core");
    assert!(!problems.contains("c/small"));
    assert_eq!(restarts(&root.repair(KNOWN)), ["a/app"]);
}

#[test]
fn a_restart_that_would_reject_a_running_pod_is_warned_of() {
    let config = format!("{STATIC}cpuManagerPolicyOptions: {{full-pcpus-only: 'true'}}");
    let root = Root::new(&config).with_cpus("0-3", &[("p/app", "4-7")]);
    let older = KNOWN.replace("1.34", "1.30");
    says(&root.problems(&older, 0), "can reject the running p/app");
    assert_eq!(root.problems(KNOWN, 0), "");
    assert_eq!(root.repair(&older)["changes"], json!([]));
}
