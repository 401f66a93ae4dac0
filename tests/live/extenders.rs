//! Extenders that are slow, that speak TLS, and that choose among victims.

use std::net::TcpListener;

use kubefit_testkit::build::{Build, node, pod, priority_class};
use kubefit_testkit::{ControlPlane, mock};
use serde_json::{Value, json};

use crate::{KUBEFIT, PODS, bound, create_with_priority, refused};

#[test]
fn a_silent_extender_holds_up_only_its_own_pods() {
    let (plane, silent) = (ControlPlane::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let extender = json!({
        "urlPrefix": format!("http://{}", silent.local_addr().unwrap()),
        "filterVerb": "filter",
        "httpTimeout": "300ms",
        "managedResources": [{"name": "example.com/slice", "ignoredByScheduler": true}],
    });
    let managed = |at| {
        pod(&format!("m{at}"))
            .container(json!({"resources": {"limits": {"example.com/slice": "1"}}}))
    };
    plane.create_all(&Vec::from_iter((0..200).map(managed).chain([node("a")])));
    plane.create(&pod("plain"));
    let passing = mock::serve(|_| ("200 OK".into(), json!({"NodeNames": ["a"]}).to_string()));
    let for_all = json!({"urlPrefix": passing, "filterVerb": "filter", "nodeCacheCapable": true});
    let _scheduler = plane.kubefit(KUBEFIT, json!({"extenders": [for_all, extender]}), &[]);
    assert_eq!(bound(&plane, "plain"), "a");
    refused(&plane, "m0", "failed to filter: no answer in 300ms");
}

#[test]
fn an_extender_over_tls_vetoes_victims() {
    let plane = ControlPlane::start();
    let (url, certificate) = mock::serve_tls(|request| {
        let asked: Value = serde_json::from_str(&request.body).unwrap();
        assert_eq!(
            (request.path.as_str(), &asked["Pod"]["metadata"]["name"]),
            ("/x/preempt", &json!("urgent"))
        );
        let uid = &asked["NodeNameToVictims"]["b"]["Pods"][0]["metadata"]["uid"];
        (
            "200 OK".into(),
            json!({"nodeNameToMetaVictims": {"b": {"pods": [{"uid": uid}]}}}).to_string(),
        )
    });
    let file = plane.new_file("extender", "crt");
    std::fs::write(&file, certificate).unwrap();
    let low = |name, node| {
        pod(name).request("cpu", "4").on(node).spec(json!({"terminationGracePeriodSeconds": 0}))
    };
    plane.create_all(&[
        node("a"),
        node("b"),
        priority_class("high", 9),
        priority_class("middle", 5),
        low("cheap", "a"),
    ]);
    create_with_priority(&plane, low("dear", "b"), "middle");
    create_with_priority(&plane, pod("urgent").request("cpu", "4"), "high");
    let extender = json!({"urlPrefix": format!("{url}/x/"), "preemptVerb": "preempt", "enableHTTPS": true, "tlsConfig": {"caFile": file}});
    let _scheduler = plane.kubefit(KUBEFIT, json!({"extenders": [extender]}), &[]);
    assert_eq!(bound(&plane, "urgent"), "b");
    assert_eq!(
        Vec::from_iter(plane.list(PODS).iter().map(|it| it["metadata"]["name"].clone())),
        ["cheap", "urgent"]
    );
}
