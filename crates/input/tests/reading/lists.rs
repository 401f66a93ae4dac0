use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A comment between the bracket and the first key makes any JSON go through the YAML reader.
fn both_ways(json: &str) -> Loaded {
    let loaded = load(json);
    assert_eq!(loaded, load(&json.replacen('{', "{ # YAML\n", 1)));
    loaded
}

#[test]
fn every_wrapping_gives_the_same_objects() {
    let (a, b) = (pod("a"), pod("b"));
    let (bare_a, bare_b) = (bare_pod("a"), bare_pod("b"));
    for json in [
        format!(r#"{{"apiVersion":"v1","items":[{a},{b}],"kind":"List"}}"#),
        format!(r#"{{"kind":"PodList","apiVersion":"v1","items":[{bare_a},{bare_b}]}}"#),
        format!(r#"{{"kind":"List","items":[{{"kind":"PodList","items":[{bare_a}]}},null,{b}]}}"#),
        format!("[{bare_b},[{a}]]"),
        format!("{a}\n---\n{b}"),
    ] {
        let loaded = both_ways(&json);
        assert_eq!(names(&loaded), ["Pod/a", "Pod/b"], "{json}");
        assert_eq!(loaded.notes, [""; 0]);
    }
    for text in
        [format!("{a}\n{b}\n"), format!("{a:#}{b:#}"), format!("{a}\n---\n{}", pod_yaml("b"))]
    {
        assert_eq!(names(&load(&text)), ["Pod/a", "Pod/b"], "{text}");
    }
}

#[test]
fn a_kind_after_the_items_still_names_them() {
    let json = r#"{"apiVersion":"v1","items":[{"metadata":{"name":"a"}}],"kind":"NamespaceList"}"#;
    assert_eq!(names(&both_ways(json)), ["Namespace/a"]);
}

#[test]
fn one_page_of_a_list_is_noted() {
    let page = |token: &str| {
        let list = json!({"kind": "List", "metadata": {"continue": token}, "items": [pod("a")]});
        load(&list.to_string()).notes
    };
    assert_eq!(page(""), [""; 0]);
    assert_says(&page("eyJ2")[0], &["one page"]);
}

#[test]
fn an_empty_list_is_fine() {
    for json in [r#"{"kind":"List","items":[]}"#, r#"{"kind":"PodList","items":null}"#, "[]"] {
        assert_eq!(both_ways(json), Loaded::default());
    }
}

#[test]
fn a_missing_kind_comes_from_the_link_the_fields_or_the_file_name() {
    let linked = json!({"metadata": {"name": "shop", "selfLink": "/api/v1/namespaces/shop"}});
    let node = json!({"metadata": {"name": "n"}, "status": {"allocatable": {"cpu": "1"}}});
    let set = json!({"metadata": {"name": "agent"}, "spec": {
        "selector": {"matchLabels": {"app": "a"}},
        "template": {"metadata": {"labels": {"app": "a"}}, "spec": bare_pod("")["spec"]},
    }});
    let text = json!([linked, node, set]).to_string();
    let loaded =
        read_stream("dump/apps_v1_daemonsets.json", text.as_bytes(), &Options::default()).unwrap();
    assert_eq!(names(&loaded), ["Node/n", "Namespace/shop", "DaemonSet/agent"]);
    assert_says(&refusal(&text), &["has no `kind`", "in.yaml:1:"]);
}

#[test]
fn quotas_budgets_and_autoscalers_are_told_without_their_kinds() {
    let target = json!({"kind": "Deployment", "name": "web"});
    for (kind, spec) in [
        ("ResourceQuota", json!({"hard": {"cpu": "1"}})),
        ("PodDisruptionBudget", json!({"minAvailable": 1, "selector": {}})),
        ("HorizontalPodAutoscaler", json!({"scaleTargetRef": target, "maxReplicas": 3})),
    ] {
        let mut object = json!({"metadata": {"name": "x"}, "spec": spec});
        let path = format!("/api/v1/namespaces/default/{}s/x", kind.to_lowercase());
        let by_fields = load(&object.to_string());
        assert_eq!(names(&by_fields), [format!("{kind}/x")]);
        object["metadata"]["selfLink"] = path.into();
        assert_eq!(load(&object.to_string()), by_fields);
        object["kind"] = kind.to_lowercase().into();
        assert_says(&refusal(&object.to_string()), &[&format!("write {kind}")]);
    }
}

#[test]
fn what_cannot_be_told_is_noted() {
    let loaded =
        load(&format!("{}---\nmetadata: {{name: x}}\n---\nPulled: chart\n", pod_yaml("a")));
    assert_eq!(
        loaded.notes,
        [
            "Skipped 1 document with no Kubernetes object in it: in.yaml:12.",
            "Skipped 1 object whose kind is not stated and cannot be told: in.yaml:10.",
        ]
    );
}

#[test]
fn a_watch_leaves_what_was_not_deleted() {
    let event = |change: &str, object: Value| json!({"type": change, "object": object}).to_string();
    let bookmark = json!({"kind": "Pod", "metadata": {"resourceVersion": "9"}});
    let events = [
        event("ADDED", pod("a")),
        event("ADDED", pod("b")),
        event("BOOKMARK", bookmark),
        event("DELETED", pod("a")),
    ];
    assert_eq!(names(&load(&events.join("\n"))), ["Pod/b"]);
}

#[test]
fn logs_in_a_cluster_info_dump_are_not_read() {
    let log = format!(
        "==== START logs for container app of pod x/a ====\n{}\n{{ \"\0 half a line\
         ==== END logs for container app of pod x/a ====\n",
        pod("logged")
    );
    let json = format!("{:#}\n{log}{log}{:#}\n", pod("a"), pod("b"));
    let yaml = format!("{}{log}{log}---\n{}", pod_yaml("a"), pod_yaml("b"));
    for dump in [json, yaml] {
        assert_eq!(names(&load(&dump)), ["Pod/a", "Pod/b"]);
    }
    assert_says(&refusal(&format!("{}\n{log}{{\"a\" 1}}", pod("a"))), &["in.yaml:5:6"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn items_survive_wherever_the_buffer_ends(padding in 0..400usize, text in r#"[\\"{}\[\],é𝄞 a]{0,40}"#) {
        let items: Vec<_> = (0..3).map(|number| {
            let mut pod = pod(&format!("p{number}"));
            pod["metadata"]["annotations"] = json!({"note": text});
            pod
        }).collect();
        let filler = "x".repeat((256 << 10) - padding);
        let list = json!({"a": filler, "items": items, "kind": "List"}).to_string();
        prop_assert_eq!(names(&both_ways(&list)), ["Pod/p0", "Pod/p1", "Pod/p2"]);
    }
}

#[test]
fn of_several_faults_in_a_long_list_the_first_is_told() {
    let padding = "x".repeat(1000);
    let lines = |faults: &[(usize, &str, &str)]| {
        let mut items = Vec::from_iter((0..3000).map(|at| {
            let mut pod = pod(&format!("p{at}"));
            pod["note"] = padding.as_str().into();
            pod.to_string()
        }));
        faults.iter().for_each(|&(at, old, new)| items[at] = items[at].replace(old, new));
        format!("{{\"kind\": \"List\", \"items\": [\n{}]}}", items.join(",\n"))
    };
    assert_eq!(load(&lines(&[])).objects.len(), 3000);
    let (type_slip, grammar_slip) =
        ((r#""image":"app""#, r#""image":[]"#), (r#""image":"#, r#""image""#));
    for (first, second) in [(type_slip, grammar_slip), (grammar_slip, type_slip)] {
        for later in [1501, 2000, 2999] {
            let text = lines(&[(1500, first.0, first.1), (later, second.0, second.1)]);
            assert_says(&refusal(&text), &["in.yaml:1502:"]);
        }
    }
}
