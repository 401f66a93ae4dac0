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

#[test]
fn a_user_namespace_must_have_the_configured_size_and_ids_of_its_own() {
    let ids = json!([{"hostId": 131_072, "containerId": 0, "length": 65536}]);
    let sound = json!({"uidMappings": ids, "gidMappings": ids}).to_string();
    let root = |config| Root::new(config).with("pods/a/userns", &sound);
    says(&root("userNamespaces: {idsPerPod: 131072}").problems(KNOWN, 1), "it has 65536 ids");
    says(
        &root("").with("pods/b/userns", &sound).problems(KNOWN, 1),
        "the same ids as pods/a/userns",
    );
    says(
        &Root::new("userNamespaces: {idsPerPod: 100000}").problems(KNOWN, 1),
        "a multiple of 65536",
    );
    let padded = Root::new("").with("pods/a/userns", format!("{sound}\0\0"));
    assert!(!needs_drain(&padded.repair(KNOWN)));
    assert_eq!(padded.text("pods/a/userns"), sound);
}

#[test]
fn a_key_of_zeros_leaves_a_doubt() {
    Root::new("").with("pki/kubelet.key", "\0\0\0").problems(KNOWN, 3);
    Root::new("").with("pki/kubelet.key", "-----BEGIN").problems(KNOWN, 0);
}

fn aligning(more: &str) -> Root {
    let config = format!(
        "cpuManagerPolicy: static\nreservedSystemCPUs: 0-1\ntopologyManagerPolicy: single-numa-node\n{more}"
    );
    Root::new(&config).with("machine", machine_info([8 * GI; 2]))
}

#[test]
fn a_displaced_container_needs_cpus_where_its_pods_init_container_has_some() {
    for (keeper, drains) in [("a/init", true), ("b/app", false)] {
        let root = aligning("").with_cpus("0,4-7", &[("a/app", "1-2"), (keeper, "3")]);
        assert_eq!(needs_drain(&root.repair(KNOWN)), drains);
    }
}

#[test]
fn a_stricter_topology_policy_calls_for_a_drain_though_no_file_changes() {
    for (shared, held, drains) in [("0-2,5-7", "3-4", true), ("0-3,6-7", "4-5", false)] {
        assert_eq!(
            needs_drain(&aligning("").with_cpus(shared, &[("a/app", held)]).repair(KNOWN)),
            drains
        );
    }
}

#[test]
fn many_small_containers_that_get_static_memory_need_no_drain() {
    let entry = |at| {
        let size = json!({"cpu": "100m", "memory": format!("{}Mi", 100 + at)});
        (
            format!("p{at}"),
            json!({"ContainerResources": {"app": {"requests": size, "limits": size}}}),
        )
    };
    let entries = serde_json::Map::from_iter((0..30).map(entry));
    let root = aligning(STATIC_MEMORY)
        .with_cpus("0-7", &[])
        .with("allocated_pods_state", wrapped(&json!({"entries": entries})));
    assert!(!needs_drain(&root.repair(KNOWN)));
}

#[test]
fn memory_that_becomes_static_must_have_room_beside_each_pods_cpus() {
    for (memory, drains) in [("5Gi", true), ("1Gi", false)] {
        let size = json!({"cpu": "1", "memory": memory});
        let entry = json!({"ContainerResources": {"app": {"requests": size, "limits": size}}});
        let root = aligning(STATIC_MEMORY)
            .with_cpus("0-3,6-7", &[("a/app", "4"), ("b/app", "5")])
            .with("allocated_pods_state", wrapped(&json!({"entries": {"a": entry, "b": entry}})));
        assert_eq!(needs_drain(&root.repair(KNOWN)), drains);
    }
}
