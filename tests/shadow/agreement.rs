//! With the same profile, a busy cluster raises no alarm.

use kubefit_testkit::build::{self, Build, HOSTNAME, ZONE, node, pod};
use kubefit_testkit::{Fault, Player, Relay};

use super::*;

fn burst() -> Vec<Value> {
    let selector = |app| json!({"matchLabels": {"app": app}});
    let required = |app, key| {
        let term = json!({"topologyKey": key, "labelSelector": selector(app)});
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]})
    };
    let spread = json!([{"maxSkew": 1, "topologyKey": ZONE, "labelSelector": selector("web"),
                         "whenUnsatisfiable": "DoNotSchedule"}]);
    let apps = [
        ("web", 60, "10m", json!({"topologySpreadConstraints": spread})),
        ("apart", 9, "10m", json!({"affinity": {"podAntiAffinity": required("apart", HOSTNAME)}})),
        ("close", 9, "10m", json!({"affinity": {"podAffinity": required("close", ZONE)}})),
        ("large", 9, "3", json!({})),
    ];
    let replicas = |(app, count, cpu, spec): (&'static str, u32, &'static str, Value)| {
        (0..count).map(move |number| {
            pod(&format!("{app}-{number}")).label("app", app).request("cpu", cpu).spec(spec.clone())
        })
    };
    apps.into_iter().flat_map(replicas).collect()
}

#[test]
fn it_agrees_through_bursts_volumes_and_preemption_and_writes_nothing() {
    let plane = ControlPlane::start();
    let zoned = |number: u32| node(&format!("n{number}")).label(ZONE, &format!("z{}", number % 3));
    plane.create_all(&(0..6).map(zoned).collect::<Vec<_>>());
    plane.create_all(&[
        build::priority_class("high", 1000),
        build::late_class("made", "disks.example"),
        build::late_class("local", "kubernetes.io/no-provisioner"),
        build::local_volume("disk", "local", "1Gi", "n1"),
        build::claim("made", "made", "1Gi"),
        build::claim("local", "local", "1Gi"),
        pod("early"),
    ]);
    let _scheduler = plane.kube_scheduler(json!({}), &[]);
    let _controllers = plane.controllers(&["persistentvolume-binder-controller"]);
    let _players = [Player::kubelet(&plane), Player::provisioner(&plane, "disks.example")];
    wait_until_bound(&plane, "early");

    let relay = Relay::start(&plane, |_| None);
    let token = json!({"token": plane.reader("reader").token});
    let mut shadow = start(&plane, &plane.kubeconfig_for(&relay.url, token), &[]);
    plane.create(&pod("first").request("cpu", "10m"));
    assert_eq!(said(&shadow, "first", "ranks it 1 of 6")["outcome"], "best");
    plane.create(&pod("huge").request("cpu", "64"));
    assert_eq!(said(&shadow, "huge", "6 Insufficient cpu")["outcome"], "both_refuse");

    plane.create(&pod("pinned").on("n0"));
    plane.create(&pod("foreign").spec(json!({"schedulerName": "other"})));
    let claim = json!({"name": "gpu", "resourceClaimName": "gpu"});
    plane.create(&pod("device").push("resourceClaims", claim));
    let mut pods = burst();
    pods.extend(["made", "local"].map(|claim| pod(claim).mounting(claim)));
    plane.create_all(&pods);
    for pod in &pods {
        said(&shadow, pod["metadata"]["name"].as_str().unwrap(), "kubefit");
    }
    plane.create(&pod("urgent").request("cpu", "3").spec(json!({"priorityClassName": "high"})));
    said(&shadow, "urgent", "preempts on");
    for pod in ["urgent", "made", "local"] {
        wait_until_bound(&plane, pod);
        said(&shadow, pod, "chose");
    }

    let summary = stop(&mut shadow);
    let counts = ["disagree", "outranked", "missed"].map(|name| &summary[name]);
    assert_eq!(counts, [0, 0, 0], "{summary}");
    assert_eq!(summary["unhandled_resource_claims"], 1);
    assert_eq!(summary["unhandled_other_scheduler"], 1);
    let about = |pod: &str| lines(&shadow).iter().filter(|line| line["pod"] == pod).count();
    assert_eq!(["default/early", "default/pinned"].map(about), [0, 0]);
    assert!(relay.count(|call| call.is_watch) > 0);
    assert_eq!(relay.count(|call| call.is_write() || call.path.contains("leases")), 0);
}

#[test]
fn a_binding_that_only_a_relist_shows_is_not_judged() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), pod("huge").request("cpu", "64")]);
    let relay = Relay::start(&plane, |call| {
        (call.is_watch && call.path.ends_with("/pods")).then_some(Fault::Expire)
    });
    let token = json!({"token": plane.reader("reader").token});
    let shadow = start(&plane, &plane.kubeconfig_for(&relay.url, token), &[]);
    let binding = json!({"metadata": {"name": "huge"}, "target": {"name": "a"}});
    let reply = plane.send("POST", "/api/v1/namespaces/default/pods/huge/binding", Some(&binding));
    assert_eq!(reply.unwrap().status, 201);
    assert_eq!(said(&shadow, "huge", "chose a")["outcome"], "missed");
}
