use kubefit_testkit::{ControlPlane, collection_path};

use crate::*;

#[test]
fn the_annotation_outlives_a_real_server_until_the_status_changes() {
    let plane = ControlPlane::start();
    plane.define(API, KIND, "Namespaced");
    let long = format!("default,{},app", "w".repeat(300));
    let containers =
        ["default,a-b,c", "default,a,b-c", "default,A.-b/ ü,c", "default,日本,app", &long];
    let folder = Folder::with("usage.csv", usage(&containers, 0..72));
    let advice = folder.advice("--usage usage.csv --write-checkpoints out");
    let path = collection_path(&folder.items("out")[0]);
    let file = folder.0.path().join("out");
    for way in [&[][..], &["--server-side", "--force-conflicts"]] {
        plane.kubectl(&[&["apply", "-f", file.to_str().unwrap()], way].concat());
    }
    folder.write("dump", plane.kubectl(&["get", KIND, "-A", "-o", "yaml"]));
    assert_eq!(folder.advice("--checkpoints dump"), advice);
    assert!(!folder.notes("--checkpoints dump").contains(STATUS_ONLY));

    let as_vpa_would = json!({"status": {"lastUpdateTime": "2025-01-04T00:01:00Z"}});
    plane.patch(&format!("{path}/a-b-c"), &as_vpa_would);
    folder.write("dump", plane.get(&path));
    let note = format!("{STATUS_ONLY}, which lacks the last day's memory peak: default/a-b-c.");
    assert_says(&folder.notes("--checkpoints dump"), &[&note]);
    assert_ne!(folder.advice("--checkpoints dump"), advice);
}
