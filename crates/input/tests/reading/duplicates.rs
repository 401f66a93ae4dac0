use std::sync::Arc;

use kubefit_model::Phase;

use super::*;

fn record(version: &str, phase: &str) -> String {
    let mut pod = pod("a");
    pod["metadata"]["resourceVersion"] = version.into();
    pod["status"] = json!({"phase": phase});
    pod.to_string()
}

fn in_any_order(records: &[String]) -> Loaded {
    let mut records = records.to_vec();
    let loaded = load(&records.concat());
    for _ in 0..records.len() {
        records.rotate_left(1);
        assert_eq!(load(&records.concat()), loaded);
        assert_eq!(load(&records.iter().rev().cloned().collect::<String>()), loaded);
    }
    loaded
}

#[test]
fn the_highest_version_counts() {
    let loaded =
        in_any_order(&[record("9", "Failed"), record("9", "Pending"), record("10", "Running")]);
    assert_eq!(only_pod(&loaded).phase, Phase::Running);
    assert_eq!(loaded.notes, [""; 0]);
}

#[test]
fn at_one_version_a_finished_pod_wins_with_a_note() {
    let loaded =
        in_any_order(&[record("7", "Running"), record("7", "Succeeded"), record("7", "Pending")]);
    assert_eq!(only_pod(&loaded).phase, Phase::Succeeded);
    assert_says(&loaded.notes[0], &["Pod default/a"]);
}

#[test]
fn equal_records_need_no_note() {
    assert_eq!(load(&record("7", "Running").repeat(2)), load(&record("7", "Running")));
}

#[test]
fn objects_with_one_generate_name_are_all_kept() {
    let unnamed = |priority: i32| {
        let mut pod = pod("");
        pod["metadata"] = json!({"generateName": "run-"});
        pod["spec"]["priority"] = priority.into();
        pod.to_string()
    };
    assert_eq!(in_any_order(&[unnamed(1), unnamed(2), unnamed(1)]).objects.len(), 3);
}

#[test]
fn like_pods_share_a_shape() {
    let loaded = load(&format!("{}{}", pod("a"), pod("b")));
    let [Object::Pod(a), Object::Pod(b)] = loaded.objects.as_slice() else { panic!("{loaded:?}") };
    assert!(Arc::ptr_eq(&a.shape, &b.shape));
}

#[test]
fn the_default_namespace_is_part_of_the_identity() {
    let mut in_shop = pod("a");
    in_shop["metadata"]["namespace"] = "shop".into();
    let text = format!("{}{in_shop}", pod("a"));
    assert_eq!(load(&text).objects.len(), 2);
    let options = Options { default_namespace: "shop".into(), ..Options::default() };
    assert_eq!(read_stream("in.json", text.as_bytes(), &options).unwrap().objects.len(), 1);
}
