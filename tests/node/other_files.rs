//! The files beside those of the CPU and memory managers, and repairs that need several at once.

use kubefit_pin::state::ClaimState;
use serde_json::json;

use crate::root::*;

const CLAIMS: &str = "dra_manager_state";
const DEVICES: &str = "device-plugins/kubelet_internal_checkpoint";
const NO_DEVICES: &str =
    r#"{"Data":{"PodDeviceEntries":null,"RegisteredDevices":{}},"Checksum":3467439661}"#;

#[test]
fn a_lost_record_of_claims_stops_a_kubelet_that_reads_it() {
    let sound = String::from_utf8(ClaimState::encode(r#"{"ClaimInfoStateList":null}"#)).unwrap();
    assert_eq!(Root::new("").with(CLAIMS, &sound).problems(KNOWN, 0), "");
    for (content, drains) in
        [("", true), (&sound.replace("null", "[  ]"), true), (&format!("{sound}\0"), false)]
    {
        let root = Root::new("").with(CLAIMS, content);
        root.problems(KNOWN, 1);
        says(
            &root.problems("--kubelet-config config --kubelet-version 1.33", 0),
            "does not read the file",
        );
        assert_eq!(needs_drain(&root.repair(KNOWN)), drains);
    }
}

#[test]
fn a_lost_record_of_device_plugins_calls_for_a_drain() {
    assert_eq!(Root::new("").with(DEVICES, NO_DEVICES).problems(KNOWN, 0), "");
    let root = Root::new("").with(DEVICES, NO_DEVICES.replace("{}", r#"{"a":["b"]}"#));
    says(&root.problems(KNOWN, 0), "rejects the pods that hold devices");
    assert!(needs_drain(&root.repair(KNOWN)));
    assert!(root.path(&format!("{DEVICES}.backup-1")).exists());
}

#[test]
fn a_damaged_user_namespace_stops_the_kubelet() {
    let ids = json!([{"hostId": 65536, "containerId": 0, "length": 65536}]);
    let root = Root::new("")
        .with("pods/a/userns", json!({"uidMappings": ids, "gidMappings": ids}).to_string());
    assert_eq!(root.problems(KNOWN, 0), "");
    let root = root.with("pods/b/userns", "\0\0");
    says(&root.problems(KNOWN, 1), "damaged");
    assert_eq!(root.repair(KNOWN)["changes"][0]["name"], "pods/b/userns");
}

#[test]
fn a_file_that_cannot_be_judged_leaves_a_doubt() {
    for name in ["cache_manager_state", "pki/kubelet-client-current.pem"] {
        says(
            &Root::new("").with(name, "").problems(KNOWN, 3),
            "does not know what the kubelet makes of it",
        );
    }
    let harmless =
        ["dra_health_state", "graceful_node_shutdown_state", "cpu_manager_state.backup-1"];
    harmless.into_iter().fold(Root::new(""), |root, name| root.with(name, "")).problems(KNOWN, 0);
}

#[test]
fn a_displaced_container_needs_cpus_where_its_memory_is() {
    for (neighbour, shared, drains) in [("3", "0,4-7", true), ("7", "0,3-6", false)] {
        let config = format!(
            "cpuManagerPolicy: static\nreservedSystemCPUs: 0-1\ntopologyManagerPolicy: single-numa-node\n{STATIC_MEMORY}"
        );
        let root = Root::new(&config)
            .with("machine", machine_info([8 * GI; 2]))
            .with_cpus(shared, &[("a/app", "1-2"), ("b/app", neighbour)])
            .with(MEMORY, memory_state([GI, 0], &[("a", &[0], GI)]).encode().unwrap());
        assert_eq!(needs_drain(&root.repair(KNOWN)), drains);
    }
}

#[test]
fn giving_up_the_static_policy_names_the_containers_left_in_the_old_pool() {
    let root = Root::new("").with_cpus("0-5", &[("db/app", "6-7")]);
    let root = root.with("pods/db/containers/app/1", "").with("pods/web/containers/proxy/1", "");
    let answer = root.repair(KNOWN);
    assert_eq!(restarts(&answer), ["db/app", "web/proxy"]);
    says(&answer["restart"][1].to_string(), "confined to the old shared pool, 0-5");
}
