use super::*;

fn with_spec(spec: &str) -> Loaded {
    load(&format!("{}{spec}", pod_yaml("a")))
}

#[test]
fn scalars_are_typed_as_kubectl_types_them() {
    let loaded =
        with_spec("  priority: 0644\n  hostNetwork: yes\n  schedulerName: !!str 12\n  x: =\n");
    let spec = only_pod(&loaded).spec();
    assert_eq!((spec.priority, spec.host_network, spec.scheduler()), (Some(420), true, "12"));
}

#[test]
fn keys_of_other_types_become_strings() {
    assert_eq!(
        with_spec("  nodeSelector: {1: a, on: b}\n"),
        with_spec("  nodeSelector: {'1': a, 'true': b}\n")
    );
}

#[test]
fn the_last_of_a_repeated_key_wins() {
    let loaded = with_spec("  priority: 1\n  hostNetwork: true\n  priority: 2\n");
    assert_eq!(only_pod(&loaded).priority(), 2);
    let json = pod("a").to_string().replace(r#""spec":{"#, r#""spec":{"priority":1,"priority":2,"#);
    assert_eq!(only_pod(&load(&json)).priority(), 2);
}

#[test]
fn merged_keys_yield_to_later_ones_and_to_earlier_sources() {
    let merged = "  x: [&one {a: one, b: one}, &two {b: two, c: two}]\n  nodeSelector:\n    <<: [*one, *two]\n    a: own\n";
    assert_eq!(with_spec(merged), with_spec("  nodeSelector: {a: own, b: one, c: two}\n"));
}

#[test]
fn an_anchor_reaches_later_items() {
    let text = "kind: PodList\nitems:\n- &first\n  metadata: {name: a}\n  spec: {containers: [{name: c, image: i}]}\n- <<: *first\n  metadata: {name: b}\n";
    assert_eq!(names(&load(text)), ["Pod/a", "Pod/b"]);
}

#[test]
fn empty_documents_are_passed_over() {
    let loaded = load(&format!("---\n# nothing\n---\n---\n{}...\n---\n", pod_yaml("a")));
    assert_eq!((names(&loaded), loaded.notes), (vec!["Pod/a".to_owned()], vec![]));
}

#[test]
fn a_missing_separator_is_noted() {
    let loaded = load(&(pod_yaml("a") + &pod_yaml("b")));
    assert_eq!(names(&loaded), ["Pod/b"]);
    assert_says(&loaded.notes[0], &["no `---` between", "in.yaml:11"]);
    let after_list = load(&format!("items:\n- {}\nkind: List\n{}", pod("a"), pod_yaml("b")));
    assert_says(&after_list.notes[0], &["no `---` between"]);
}

#[test]
fn braces_inside_strings_are_text() {
    let loaded = with_spec(
        "    args:\n    - '{{ $labels.pod }}'\n    - echo ${HOME}\n    - |\n      {{ end }}\n",
    );
    assert_eq!(loaded, with_spec(""));
}
