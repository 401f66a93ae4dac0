//! Lists that fail, expire or come from an older server.

use kubefit_testkit::build::{self, object};

use crate::mock::{Reply, failure, kubeconfig, page, serve};
use crate::{Home, assert_says, items_of, json_of};

fn home(reply: impl FnMut(&str) -> Reply + Send + 'static) -> Home {
    let home = Home::new();
    home.write(".kube/config", kubeconfig("mock", &serve(reply)));
    home
}

#[test]
fn a_list_outlasts_a_passing_fault_and_an_expired_token() {
    let [a, b, c] = ["a", "b", "c"].map(build::pod);
    let mut replies = [
        page(std::slice::from_ref(&a), "old"),
        failure(503),
        failure(410),
        page(&[a, b], "new"),
        page(&[c], ""),
    ]
    .into_iter();
    let home = home(move |path| path.starts_with("/api/v1/pods?").then(|| replies.next()?)?);
    let snapshot = json_of(home.run("snapshot"));
    let pods = items_of(&snapshot, "Pod");
    assert_eq!(Vec::from_iter(pods.iter().map(|pod| &pod["metadata"]["name"])), ["a", "b", "c"]);
}

#[test]
fn an_older_version_is_taken_where_the_newer_is_not_served() {
    let home = home(|path| match path.split('?').next()? {
        "/apis/policy/v1/poddisruptionbudgets" => failure(404),
        "/apis/policy/v1beta1/poddisruptionbudgets" => page(&[object("", "", "web")], ""),
        _ => None,
    });
    let snapshot = json_of(home.run("snapshot"));
    assert_eq!(items_of(&snapshot, "PodDisruptionBudget")[0]["apiVersion"], "policy/v1beta1");
}

#[test]
fn a_failure_part_way_gives_no_answer_and_leaves_the_old_file() {
    let home = home(|path| match path {
        _ if path.ends_with("continue=more") => failure(403),
        _ if path.starts_with("/api/v1/nodes?") => page(&[build::node("a")], "more"),
        _ => None,
    });
    home.write("out/cluster.json", "old");
    assert_says(&home.error("snapshot out/cluster.json"), &["cannot list nodes: the mock refuses"]);
    assert_eq!(home.read("out/cluster.json"), "old");
    assert_eq!(std::fs::read_dir(home.0.path().join("out")).unwrap().count(), 1);
    assert_says(&home.error("plan --live"), &["cannot list nodes"]);

    home.write("piped.json", String::from_utf8(home.run("snapshot").stdout).unwrap());
    assert_says(&home.error("plan -c piped.json"), &["cut short"]);
}

#[test]
fn a_server_of_another_sort_and_a_missing_folder_are_named() {
    assert_says(&home(|_| failure(404)).error("snapshot"), &["a Kubernetes API server"]);
    assert_says(&home(|_| Some((200, "hello".into()))).error("snapshot"), &["not a list"]);
    assert_says(&home(|_| None).error("snapshot no/file.json"), &["cannot write no/file.json"]);
}
