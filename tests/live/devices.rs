//! Claims as the API server takes them, and gangs with devices through crashes.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_testkit::build::{Build, node, pod};
use kubefit_testkit::devices::*;
use kubefit_testkit::{ControlPlane, wait_until};
use serde_json::{Value, json};

use crate::{KUBEFIT, PODS, bound, refused, start};

const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";

#[test]
fn killed_again_and_again_it_gives_no_device_twice_and_leaves_no_gang_part_bound() {
    let plane = ControlPlane::start();
    plane.define(GROUP_API, "PodGroup", "Namespaced");
    let mut objects = vec![class()];
    objects.extend(
        (0..6).map(|at| format!("n{at}")).flat_map(|name| [node(&name), slice(&name, gpus(7))]),
    );
    for gang in (0..8).map(|at| format!("g{at}")) {
        objects.push(pod_group(&gang, 8));
        for name in (0..8).map(|at| format!("{gang}-{at}")) {
            objects.extend([
                resource_claim(&name, &[json!({})]),
                claiming(in_group(pod(&name), &gang), &name),
            ]);
        }
    }
    plane.create_all(&objects);
    let sizes = || {
        let mut sizes = BTreeMap::<String, usize>::new();
        for pod in plane.list(PODS).iter().filter(|it| it["spec"]["nodeName"].is_string()) {
            *sizes.entry(pod["metadata"]["name"].as_str().unwrap()[..2].into()).or_default() += 1;
        }
        Vec::from_iter(sizes.into_values())
    };
    let allocated = || {
        Vec::from_iter(
            plane.list(CLAIMS).into_iter().filter(|it| it["status"]["allocation"].is_object()),
        )
    };
    // Slow writes leave time for each kill to fall among them.
    for least in [3, 12, 21, 28] {
        let mut scheduler =
            plane.kubefit(KUBEFIT, json!({"clientConnection": {"qps": 60, "burst": 2}}), &[]);
        wait_until("more to be written", || {
            allocated().len() >= least
                && (least % 2 == 1 || sizes().iter().sum::<usize>() > least - 8)
        });
        scheduler.kill();
    }
    let _scheduler = plane.kubefit(KUBEFIT, json!({}), &[]);
    wait_until("five gangs to be whole", || sizes() == [8; 5]);
    let devices = Vec::from_iter(allocated().into_iter().map(|claim| {
        let result = &claim["status"]["allocation"]["devices"]["results"][0];
        let home = plane.node_of(claim["metadata"]["name"].as_str().unwrap());
        assert!(home.is_none_or(|node| result["pool"] == node), "{claim}");
        format!("{} {}", result["pool"], result["device"])
    }));
    assert_eq!(BTreeSet::from_iter(&devices).len(), devices.len());
}

#[test]
fn a_claim_whose_parameters_a_patch_would_lay_out_afresh_is_allocated_too() {
    let plane = ControlPlane::start();
    // Go writes `<` as an escape.
    let config = json!([{"opaque": {"driver": DRIVER, "parameters": {"rule": "a<b"}}}]);
    let claim = resource_claim("shared", &[json!({})]).spec(json!({"devices": {"config": config}}));
    plane.create_all(&[node("a"), class(), slice("a", gpus(1)), claim]);
    plane.create_all(&["p", "q"].map(|name| claiming(pod(name), "shared")));
    let _scheduler = start(&plane);
    assert_eq!([bound(&plane, "p"), bound(&plane, "q")], ["a", "a"]);
    let stored = plane.get(&format!("{CLAIMS}/shared"));
    assert_eq!(
        stored["status"]["allocation"]["devices"]["config"][0]["opaque"],
        config[0]["opaque"]
    );
    assert_eq!(stored["status"]["reservedFor"].as_array().unwrap().len(), 2);
}

#[test]
fn the_server_takes_what_is_written_for_gated_features() {
    let plane = ControlPlane::with_gates(
        "DRAExtendedResource=true,DRAConsumableCapacity=true,DRADeviceBindingConditions=true,DRADeviceTaints=true",
    );
    let shareable = json!({
        "allowMultipleAllocations": true,
        "taints": [{"key": "lab", "effect": "NoSchedule"}],
        "bindingConditions": ["Attached"],
        "bindingFailureConditions": ["Broken"],
    });
    let request = json!({"capacity": {"requests": {"memory": "50Gi"}}, "tolerations": [{"key": "lab", "operator": "Exists"}]});
    let asking =
        |name| pod(name).container(json!({"resources": {"limits": {"example.com/gpu": "2"}}}));
    plane.create_all(&[
        node("a"),
        node("b"),
        class().spec(json!({"extendedResourceName": "example.com/gpu"})),
        slice("a", gpus(2)),
        slice("b", vec![gpus(1).remove(0).with(shareable)]),
        asking("whole"),
    ]);
    let _scheduler = plane.kubefit(KUBEFIT, json!({}), &[]);
    assert_eq!(bound(&plane, "whole"), "a");
    let told = plane.get(&format!("{PODS}/whole"))["status"]["extendedResourceClaimStatus"].clone();
    let claim = plane.get(&format!("{CLAIMS}/{}", told["resourceClaimName"].as_str().unwrap()));
    assert_eq!(
        claim["status"]["allocation"]["devices"]["results"][1]["request"],
        told["requestMappings"][0]["requestName"]
    );
    plane.create(&asking("second"));
    refused(&plane, "second", "2 cannot allocate all claims");

    plane.create_all(&[resource_claim("part", &[request]), claiming(pod("part"), "part")]);
    let result = || -> Value {
        plane.get(&format!("{CLAIMS}/part"))["status"]["allocation"]["devices"]["results"][0]
            .clone()
    };
    wait_until("the share to be written", || result()["consumedCapacity"]["memory"] == "50Gi");
    assert_eq!(plane.node_of("part"), None);
    let attached = json!({"type": "Attached", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let device = json!({"driver": DRIVER, "pool": "b", "device": "gpu-0", "shareID": result()["shareID"], "conditions": [attached]});
    plane.patch(&format!("{CLAIMS}/part/status"), &json!({"status": {"devices": [device]}}));
    assert_eq!(bound(&plane, "part"), "b");
}
