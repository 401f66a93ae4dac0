//! What the autoscaler needs in order to start, and when it must not.

use std::process::Command;

use kubefit_testkit::build::{Build, object, pod};
use kubefit_testkit::{
    ControlPlane, Port, Process, Signal, collection_path, object_path, wait_until,
};
use serde_json::json;

use crate::app::{App, is_sized, resources};
use crate::world::World;

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");

fn start(plane: &ControlPlane, flags: &str) -> Process {
    let mut command = Command::new(KUBEFIT);
    command.args(["autoscaler", "--interval=1s", "--secure-port=0", "--leader-elect=false"]);
    command.arg("--kubeconfig").arg(plane.kubeconfig()).args(flags.split_whitespace());
    plane.spawn("autoscaler", &mut command)
}

fn working(plane: &ControlPlane, flags: &str) -> Process {
    let mut process = start(plane, flags);
    process.wait_for_log("recommending");
    process
}

fn assert_refused(mut process: Process, words: &str) {
    assert_eq!(process.wait_for_exit().code(), Some(2), "{}", process.log());
    assert!(process.log().contains(words), "{}", process.log());
}

fn apply(plane: &ControlPlane, manifest: impl AsRef<[u8]>) {
    let file = plane.new_file("manifest", "yaml");
    std::fs::write(&file, manifest).unwrap();
    plane.kubectl(&["apply", "-f", file.to_str().unwrap()]);
}

#[test]
fn it_needs_the_definitions_and_a_name_that_no_other_recommender_serves() {
    let plane = ControlPlane::start();
    assert_refused(start(&plane, ""), "--print-crds");
    let printed = Command::new(KUBEFIT).args(["autoscaler", "--print-crds"]).output().unwrap();
    apply(&plane, printed.stdout);
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]);

    let mut first = working(&plane, "");
    assert_refused(start(&plane, ""), "another kubefit");
    let elsewhere = "--leader-elect --leader-elect-resource-namespace=default";
    assert_refused(start(&plane, elsewhere), "another kubefit");
    let frugal = working(&plane, "--recommender-name=frugal");
    first.assert_running();
    first.kill();
    let mut second = working(&plane, "");

    let stock = |name: &str, part: &str, arguments: &[&str]| {
        let container =
            json!({"name": "main", "image": format!("vpa-{part}:1"), "args": arguments});
        pod(name).spec(json!({"containers": [container]}))
    };
    plane.create(&stock("theirs", "recommender", &["--recommender-name", "frugal"]));
    assert_refused(frugal, "Pod default/theirs");
    let updater = stock("evicter", "updater", &[]);
    plane.create(&updater);
    second.wait_for_log("only recommends");
    plane.delete(&object_path(&updater));
    second.wait_for_log("stock VPA is gone");

    let now = format!("{:.6}", jiff::Timestamp::now());
    let held = json!({"holderIdentity": "host_1", "leaseDurationSeconds": 600, "renewTime": now});
    plane.create(&object("coordination.k8s.io/v1", "Lease", "vpa-recommender-lease").spec(held));
    assert_refused(second, "Lease default/vpa-recommender-lease");
}

#[test]
fn the_charts_rights_are_enough_and_a_stop_stores_the_history() {
    let world = World::start();
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/kubefit");
    let values =
        "--set=scheduler.enabled=false,autoscaler.replicas=0,autoscaler.recommenderName=default";
    world.plane.helm(&["install", "kubefit", chart, "--namespace=kube-system", values]);
    let as_user = |token: &str| {
        let kubeconfig =
            world.plane.kubeconfig_for(&world.plane.server(), json!({"token": token.trim()}));
        world.autoscaler(&format!("--leader-elect --kubeconfig={}", kubeconfig.display())).process
    };
    assert_refused(as_user(&world.plane.user("nobody", &[]).token), "docs/autoscaler.md");

    let moved = App::new(&world, "moved");
    moved.deploy(2, moved.pod());
    moved.remember("app");
    moved.autoscale("Recreate");
    // Nothing listens there, which must only delay it.
    let prometheus = Port::reserve();
    let flags = format!("--dry-run --prometheus={}", prometheus.url("http"));
    world.autoscaler(&flags).process.wait_for_log("would evict moved/web");

    let app = App::new(&world, "shop");
    let pod = app.deploy(1, app.pod()).remove(0);
    app.remember("app");
    app.autoscale("InPlace");
    let kind = "VerticalPodAutoscalerCheckpoint";
    let stored = object("autoscaling.k8s.io/v1", kind, "web-app").namespace("shop");
    let path = object_path(&stored);
    world.patch(&path, &json!({"metadata": {"annotations": null, "labels": {"team": "shop"}}}));
    let samples = || world.get(&path)["status"]["totalSamplesCount"].as_u64().unwrap();
    let before = samples();
    let doomed = app.vpa("Off").with(json!({"metadata": {"name": "gone"}}));
    let doomed = world.create(&doomed.spec(json!({"targetRef": {"name": "gone"}})));
    let orphan = world.get(&path).spec(json!({"vpaObjectName": "gone"}));
    let orphan = orphan.with(json!({"metadata": {"name": "gone-app", "resourceVersion": null}}));
    assert_eq!(world.send("POST", &collection_path(&orphan), Some(&orphan)).unwrap().status, 201);

    let mut process =
        as_user(&world.plane.kubectl(&["create", "token", "kubefit-autoscaler", "-nkube-system"]));
    process.wait_for_log("the webhook is serving");
    wait_until("the pod to be resized", || is_sized(resources(&app.reread(&pod))));
    wait_until("its event", || {
        let events = world.list("/api/v1/namespaces/shop/events");
        events.iter().any(|event| event["reason"] == "InPlaceResizedByVPA")
    });
    world.delete(&object_path(&doomed));
    process.wait_for_log("evicted moved/web");
    wait_until("the orphan to go", || app.checkpoints().len() == 1);
    process.signal(Signal::Terminate);
    assert!(process.wait_for_exit().success());
    assert!(samples() > before);
    assert_eq!(world.get(&path)["metadata"]["labels"]["team"], "shop");
}

#[test]
fn it_starts_from_prometheus_and_settles_without_a_status_subresource() {
    let world = World::start();
    let removal = r#"-p=[{"op": "remove", "path": "/spec/versions/0/subresources"}]"#;
    let definition = "crd/verticalpodautoscalers.autoscaling.k8s.io";
    world.plane.kubectl(&["patch", definition, "--type=json", removal]);
    let app = App::new(&world, "shop");
    let name = app.deploy(1, app.pod())[0]["metadata"]["name"].clone();
    app.autoscale("Off");
    let now = jiff::Timestamp::now().as_second() / 60;
    let values = Vec::from_iter((now - 200..now).map(|minute| json!([minute * 60, "4e9"])));
    let labels = json!({"namespace": "shop", "pod": name, "container": "app"});
    let url = kubefit_testkit::mock::serve(move |request| {
        let series = json!({"metric": labels, "values": values});
        let result = Vec::from_iter(request.path.contains("working_set").then_some(series));
        let reply =
            json!({"status": "success", "data": {"resultType": "matrix", "result": result}});
        ("200 OK".into(), reply.to_string())
    });
    let _autoscaler = world.autoscaler(&format!("--prometheus={url} --since=4h"));
    app.wait_for_memory_target(4_000_000_000);
    // Each write of the status adds one.
    let generation = world.get(&object_path(&app.vpa("Off")))["metadata"]["generation"].clone();
    assert!(generation.as_u64().unwrap() < 8, "{generation}");
    assert!(app.status()["observedGeneration"].is_null());
}
