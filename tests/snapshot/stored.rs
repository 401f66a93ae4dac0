//! Snapshots as they were written once. Every later release must read `v1.json` as it stands.

use kubefit_input::{Options, read_text};
use kubefit_model::Kind;
use serde_json::json;

use crate::{Home, assert_says, workload};

const V1: &str = include_str!("v1.json");

fn refusal(text: &str) -> String {
    read_text("cluster.json", text, &Options::default()).unwrap_err().to_string()
}

#[test]
fn version_1_is_read_with_its_hashes_and_its_unlisted_kinds() {
    let loaded = read_text("v1.json", V1, &Options::default()).unwrap();
    assert_eq!((loaded.unlisted, loaded.notes), (vec![Kind::Budget], vec![]));

    let home = Home::new();
    home.write("v1.json", V1);
    for (mode, moved) in [("quiet", 0), ("loud", 1)] {
        let spec = json!({"containers": [{
            "name": "app", "image": "app:1", "env": [{"name": "MODE", "value": mode}],
            "resources": {"requests": {"cpu": 1}},
        }]});
        home.write("web.json", workload("Deployment", "web", &spec));
        let plan = home.answer("plan -c v1.json -f web.json");
        assert_eq!(plan["verdict"], "fits");
        assert_eq!(plan["pods"].as_array().unwrap().len(), moved);
        assert_eq!(plan["nodes"][0]["requested"]["cpuMillis"], 1000);
    }
}

#[test]
fn a_newer_version_is_refused_by_name() {
    assert_says(&refusal(&V1.replace("kubefit/v1", "kubefit/v9")), &["kubefit/v9", "newer"]);
}

#[test]
fn a_snapshot_cut_at_any_byte_is_refused() {
    for end in 0..V1.trim_end().len() {
        assert!(read_text("cluster.json", &V1[..end], &Options::default()).is_err(), "{end}");
    }
}

#[test]
fn a_snapshot_split_into_documents_still_needs_both_ends() {
    let lines: Vec<_> = V1.lines().map(|line| line.trim_end_matches(',')).collect();
    let items = &lines[1..lines.len() - 1];
    assert!(read_text("cluster.json", &items.join("\n"), &Options::default()).is_ok());
    assert_says(&refusal(&items[..items.len() - 1].join("\n")), &["cut short", "cluster.json:1"]);
    assert_says(&refusal(&items[1..].join("\n")), &["cut short"]);
}
