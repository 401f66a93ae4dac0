//! Which cluster and which namespace are meant.

use kubefit_testkit::build::{self, Build, object};
use serde_json::json;

use crate::mock::{kubeconfig, page, serve};
use crate::{Home, assert_says, json_of};

/// Three clusters, each with one node that is named for it.
fn home() -> Home {
    let home = Home::new();
    for (file, name) in [(".kube/config", "usual"), ("first", "first"), ("second", "second")] {
        let pods = ["usual", "first"].map(|namespace| build::pod("twin").namespace(namespace));
        let server = serve(move |path| match path.split('?').next()? {
            "/api/v1/nodes" => page(&[build::node(name)], ""),
            "/api/v1/pods" => page(&pods, ""),
            _ => None,
        });
        home.write(file, kubeconfig(name, &server));
    }
    home
}

#[test]
fn the_cluster_and_the_namespace_are_chosen_as_in_kubectl() {
    let home = home();
    home.write("pod.json", object("v1", "Pod", "web").spec(build::pod("web")["spec"].take()));
    home.write("unset", json!({"current-context": ""}));
    for (variable, flags, node, namespace) in [
        ("", "", "usual", "usual"),
        ("", "-n shop", "usual", "shop"),
        ("absent:first:second", "", "first", "first"),
        ("unset:second", "", "second", "second"),
        ("first:second", "--context second", "second", "second"),
        ("first", "--kubeconfig second", "second", "second"),
    ] {
        let mut command = home.command(&format!("plan --live -f pod.json -o json {flags}"));
        let plan = json_of(command.env("KUBECONFIG", variable).output().unwrap());
        let web = plan["pods"].as_array().unwrap().iter().find(|pod| pod["name"] == "web").unwrap();
        assert_eq!([&web["node"], &web["namespace"]], [node, namespace], "{variable} {flags}");
    }
}

#[test]
fn explain_prefers_the_contexts_namespace() {
    let home = home();
    assert_says(&home.answer("explain twin --live").to_string(), &["\"namespace\":\"usual\""]);
    assert_says(&home.error("explain twin --live --kubeconfig second"), &["usual", "first"]);
}

#[test]
fn without_live_no_kubeconfig_is_read() {
    let home = Home::new();
    home.write(".kube/config", "{ broken");
    home.write("cluster.json", json!([build::node("a")]));
    assert_eq!(home.answer("plan -c cluster.json")["verdict"], "fits");
    assert_says(&home.error("plan --live"), &["cannot use the kubeconfig", ".kube/config"]);
    assert_says(&home.error("plan -c cluster.json --context a"), &["--live"]);
    assert_says(&home.error("plan -c cluster.json --live"), &["cannot be used with"]);
    assert_says(&home.error("plan"), &["--cluster", "--live"]);
}

#[test]
fn a_missing_kubeconfig_or_context_is_named() {
    assert_says(&Home::new().error("snapshot"), &["no kubeconfig at", ".kube/config"]);
    assert_says(&home().error("snapshot --context third"), &["third"]);
}
