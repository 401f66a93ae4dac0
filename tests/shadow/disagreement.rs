//! What is wrong is reported.

use kubefit_testkit::Port;
use kubefit_testkit::build::{Build, node, nodes_with, pod};
use ureq::tls::{Certificate, RootCerts};

use super::*;

#[test]
fn another_profile_shows_as_disagreement() {
    let plane = ControlPlane::start();
    let tainted = node("tainted").push("taints", json!({"key": "gpu", "effect": "NoSchedule"}));
    plane.create_all(&[tainted, node("busy"), node("idle")].map(|it| it.label("pool", "main")));
    plane.create_all(&[node("outside"), pod("load").request("cpu", "2").on("busy")]);
    let port = Port::reserve();
    let serving = [
        "--bind-address=127.0.0.1",
        &format!("--secure-port={}", port.number),
        &format!("--tls-cert-file={}", plane.certificate().display()),
        &format!("--tls-private-key-file={}", plane.private_key().display()),
        "--authorization-always-allow-paths=/healthz,/livez,/readyz,/metrics",
    ];
    let mut shadow = start(&plane, &documented_user(&plane).kubeconfig, &serving);
    let pool =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": nodes_with("pool", "main")});
    let profile = json!({
        "plugins": {"multiPoint": {"disabled": [{"name": "TaintToleration"}]}},
        "pluginConfig": [
            {"name": "NodeAffinity", "args": {"addedAffinity": pool}},
            {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}},
        ],
    });
    let _scheduler = plane.kube_scheduler(json!({"profiles": [profile]}), &[]);
    let tied =
        |name, node| pod(name).spec(json!({"nodeSelector": {"kubernetes.io/hostname": node}}));

    plane.create(&pod("packed").request("cpu", "1").request("memory", "4Gi"));
    assert_eq!(
        said(&shadow, "packed", "chose busy; kubefit ranks it 3 of 3")["outcome"],
        "outranked"
    );
    plane.create_all(&[tied("intruder", "tainted"), tied("shut-out", "outside")]);
    let intruder = said(&shadow, "intruder", "taint gpu:NoSchedule is not tolerated");
    assert_eq!([&intruder["outcome"], &intruder["level"]], ["disagree", "warn"]);
    assert_eq!(said(&shadow, "shut-out", "would choose outside")["outcome"], "disagree");

    let root = Certificate::from_pem(&std::fs::read(plane.certificate()).unwrap()).unwrap();
    let tls = kubefit_testkit::tls().root_certs(RootCerts::new_with_certs(&[root])).build();
    let agent = ureq::config::Config::builder().proxy(None).tls_config(tls).build().new_agent();
    let get = |path| {
        agent.get(port.url("https") + path).call().unwrap().into_body().read_to_string().unwrap()
    };
    assert_eq!(get("/readyz"), "ok");
    let metrics = get("/metrics");
    for line in [
        r#"kubefit_shadow_decisions_total{outcome="disagree",profile="default-scheduler"} 2"#,
        r#"kubefit_shadow_decisions_total{outcome="timing",profile="default-scheduler"} 0"#,
        r#"kubefit_shadow_node_rank_sum{profile="default-scheduler"} 3"#,
        r#"kubefit_shadow_unhandled_pods_total{cause="resource_claims"} 0"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in {metrics}");
    }
    let summary = stop(&mut shadow);
    assert_eq!(["decisions", "disagree", "outranked"].map(|name| &summary[name]), [3, 2, 1]);
}

#[test]
fn a_user_without_rights_is_told_which_to_get() {
    let plane = ControlPlane::start();
    let mut shadow = spawn(&plane, &plane.user("nobody", &[]).kubeconfig, &[]);
    assert_eq!(shadow.wait_for_exit().code(), Some(2));
    assert!(shadow.log().contains("read-only ClusterRole"), "{}", shadow.log());
}
