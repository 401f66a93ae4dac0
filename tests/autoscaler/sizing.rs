//! From usage to pods of the right size.

use kubefit_testkit::build::Build;
use kubefit_testkit::{USAGE, object_path, wait_for, wait_until};
use serde_json::{Value, json};

use crate::app::{App, is_sized, requests, resources, units};
use crate::world::Shared;
use crate::{GIB, MIB};

#[test]
fn usage_grows_a_lone_pod_in_place() {
    let shared = Shared::get();
    let app = App::new(&shared.world, "in-place");
    let pod = app.deploy(1, app.pod()).remove(0);
    app.autoscale("InPlace");
    let in_effect = || app.reread(&pod)["status"]["containerStatuses"][0]["resources"].take();
    wait_until("the pod to be resized", || is_sized(&in_effect()));

    app.set_usage(&pod, "500m,3Gi");
    wait_until("the pod to follow", || units(&in_effect()["requests"]["memory"]) >= 3 * GIB);
}

#[test]
fn the_api_server_has_new_pods_and_their_sidecars_sized() {
    let shared = Shared::get();
    let [app, system] = ["admitted", "kube-system"].map(|it| App::new(&shared.world, it));
    let sidecar = json!({
        "name": "proxy", "image": "proxy", "restartPolicy": "Always",
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
    });
    let setup = json!({"name": "setup", "image": "setup"});
    let pod = |app: &App| {
        let disk = app.pod().request("ephemeral-storage", "1Gi");
        disk.spec(json!({"initContainers": [setup, sidecar]}))
    };
    for app in [&app, &system] {
        app.deploy(1, pod(app));
        app.remember("proxy");
        app.remember("app");
        app.autoscale("Initial");
        app.wait_for_memory_target(GIB);
    }
    // Owned as a controller's pod is.
    let replica = |app: &App| {
        let metadata = app.pods()[0]["metadata"].take();
        let (labels, owners) = (&metadata["labels"], &metadata["ownerReferences"]);
        pod(app).with(json!({"metadata": {"labels": labels, "ownerReferences": owners}}))
    };
    let sized = wait_for("a sized pod", || {
        Some(app.admit(&replica(&app))).filter(|it| is_sized(resources(it)))
    });
    assert_eq!(requests(&sized)["ephemeral-storage"], "1Gi");
    assert_eq!(sized["spec"]["initContainers"][0]["resources"], json!({}));
    assert!(is_sized(&sized["spec"]["initContainers"][1]["resources"]), "{sized}");

    assert_eq!(requests(&system.admit(&replica(&system))), requests(&pod(&system)));
    let stranger = pod(&app).label("app", "other");
    assert_eq!(requests(&app.admit(&stranger)), requests(&stranger));
    assert_eq!(requests(&app.pods()[0]), requests(&pod(&app)));
}

#[test]
fn a_budget_holds_an_eviction_until_it_allows_one() {
    let shared = Shared::get();
    let (world, app) = (&shared.world, App::new(&shared.world, "budget"));
    let pods = app.deploy(2, app.pod());
    let selector = json!({"matchLabels": {"app": "web"}});
    let budget = app.object("policy/v1", "PodDisruptionBudget");
    let budget = world.create(&budget.spec(json!({"minAvailable": 2, "selector": selector})));
    app.remember("app");
    app.autoscale("Recreate");

    // A twin without a budget shows that evictions have begun, and have had the time to end.
    let twin = App::new(world, "no-budget");
    twin.deploy(2, twin.pod());
    twin.remember("app");
    twin.autoscale("Recreate");
    let sized = |app: &App| app.pods().iter().filter(|it| is_sized(resources(it))).count();
    wait_until("the twin's pods to be replaced", || sized(&twin) == 2);
    for pod in &pods {
        assert_eq!(app.reread(pod)["metadata"]["deletionTimestamp"], Value::Null);
    }

    world.patch(&object_path(&budget), &json!({"spec": {"minAvailable": 1}}));
    wait_until("both pods to be replaced", || sized(&app) == 2);
}

#[test]
fn repeated_oom_kills_end_with_enough_memory() {
    const NEEDED: u64 = 600 * MIB;
    let shared = Shared::get();
    let app = App::new(&shared.world, "oom");
    // No sample ever shows the spike.
    let calm = json!({"metadata": {"annotations": {USAGE: "50m,100Mi"}}});
    let limited =
        app.pod().with(calm).container(json!({"resources": {"limits": {"memory": "256Mi"}}}));
    let pod = app.deploy(1, limited).remove(0);
    app.autoscale("InPlaceOrRecreate");
    app.wait_for_memory_target(0);
    let limit = || {
        units(&app.reread(&pod)["status"]["containerStatuses"][0]["resources"]["limits"]["memory"])
    };
    let mut kills = 0;
    while let killed_at @ ..NEEDED = limit() {
        shared.world.report_oom_kill(&pod);
        kills += 1;
        wait_until("a higher limit", || limit() > killed_at);
    }
    // Each kill adds at least 100Mi.
    assert!((1..=4).contains(&kills), "{kills} kills");
}

#[test]
fn a_custom_kind_is_followed_through_its_scale_subresource() {
    let shared = Shared::get();
    let (world, app) = (&shared.world, App::new(&shared.world, "custom"));
    let scale = json!({"scale": {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }});
    world.define_as("example.com/v1", "Herd", "flocks", "Namespaced", scale);
    let state = json!({"spec": {"replicas": 1}, "status": {"replicas": 1, "selector": "app=web"}});
    let herd = app.object("example.com/v1", "Herd").with(state);
    let herds = "/apis/example.com/v1/namespaces/custom/flocks";
    let uid = world.send("POST", herds, Some(&herd)).unwrap().body["metadata"]["uid"].take();
    let target = json!({"apiVersion": "example.com/v1", "kind": "Herd", "name": "web"});
    let owner = target.clone().with(json!({"uid": uid, "controller": true}));
    let pod = world.create(&app.pod().with(json!({"metadata": {"ownerReferences": [owner]}})));
    world.create(&app.vpa("InPlace").spec(json!({"targetRef": target})));
    wait_until("the pod to be resized", || is_sized(resources(&app.reread(&pod))));
}
