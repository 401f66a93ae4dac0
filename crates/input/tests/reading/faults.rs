use super::*;

const BAD_MEMORY: &str = "    resources:\n      requests:\n        memory: 512mb\n";

#[test]
fn a_bad_value_is_located_in_yaml() {
    let text = format!("{}---\n{}{BAD_MEMORY}", pod_yaml("a"), pod_yaml("b"));
    assert_says(&refusal(&text), &["512mb", "\n  --> in.yaml:20:17 (Pod default/b"]);
}

#[test]
fn a_bad_value_is_located_far_into_a_json_list() {
    let mut bad = pod("bad");
    bad["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": "512mb"}});
    let items: Vec<_> = (0..2000).map(|n| pod(&format!("p{n}"))).chain([bad]).collect();
    let text = format!("{:#}", json!({"kind": "List", "items": items}));
    let line = text.lines().position(|line| line.contains("512mb")).unwrap() + 1;
    assert_says(&refusal(&text), &["512mb", &format!("in.yaml:{line}:")]);
}

#[test]
fn templates_must_be_rendered() {
    for text in [
        pod_yaml("{{ .Release.Name }}"),
        pod_yaml("{{ .Release.Name }}-web"),
        pod_yaml("web-{{ .Release.Name }}"),
        pod_yaml("{{ include \"name\" . | quote }}"),
        pod_yaml("${NAME}"),
        format!("{{{{- if .Values.on }}}}\n{}{{{{- end }}}}\n", pod_yaml("a")),
        pod_yaml("a") + "    {{- with .Values.resources }}\n    resources: {}\n",
        pod_yaml("a") + &BAD_MEMORY.replace("512mb", "${MEMORY}"),
        pod_yaml("a") + "  priority: ${PRIORITY}\n",
        pod("a").to_string().replace("\"app\"", "{{ .Name }}"),
    ] {
        assert_says(&refusal(&text), &["render it first", "in.yaml:"]);
    }
}

#[test]
fn a_tab_is_named() {
    let text = pod_yaml("a").replace("  name: a", "\tname: a");
    assert_says(&refusal(&text), &["a tab indents", "in.yaml:4:"]);
}

#[test]
fn json_cut_anywhere_is_refused() {
    let text =
        format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": [pod("a"), pod("b")]}));
    for end in 1..text.len() {
        assert_says(&refusal(&text[..end]), &["cut short"]);
    }
}

#[test]
fn a_yaml_list_without_its_last_lines_is_refused() {
    assert_says(&refusal(&format!("apiVersion: v1\nitems:\n- {}\n", pod("a"))), &["cut short"]);
}

#[test]
fn words_between_json_lines_hide_nothing() {
    let text = format!("{}\nconnection lost\n{}\n", pod("a"), pod("b"));
    assert_says(&refusal(&text), &["text follows", "in.yaml:2:1"]);
}

#[test]
fn bad_json_is_located() {
    let text = "{\"kind\": \"Pod\",\n \"metadata\": {\"name\": \"a\"\n \"uid\": \"1\"}}";
    assert_says(&refusal(text), &["not valid JSON", "in.yaml:3:2"]);
}

#[test]
fn a_file_without_objects_says_what_it_is() {
    for (text, cause) in [
        ("", "the file is empty"),
        ("# soon\n---\n", "only comments"),
        ("replicas: 3\n", "no Kubernetes objects"),
        ("NAME   READY\nweb    1/1\n", "a table"),
        ("\x7FELF\x02\0\0", "binary"),
        ("metadata: {name: a}\n", "no `kind`"),
        ("apiVersion: apps/v1\nkind: deployment\nmetadata: {name: a}\n", "write Deployment"),
        (
            "apiVersion: batch/v1\nkind: Jbo\nmetadata: {name: a}\nspec: {template: {}}",
            "no kind \"Jbo\"",
        ),
        ("```yaml\napiVersion: v1\nkind: Pod\n```\n", "code fence"),
        ("kind: Kustomization\nresources: [a.yaml]\n", "kubectl kustomize"),
        (r#"{"kind":"Status","apiVersion":"v1","code":403,"message":"forbidden"}"#, "forbidden"),
    ] {
        assert_says(&refusal(text), &[cause, "--> in.yaml"]);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let aliases: String = (1..200).map(|n| format!("k{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for text in [
        "[".repeat(100_000),
        "- ".repeat(100_000),
        format!("{{\"kind\":\"Pod\",\"x\":{deep}}}"),
        format!("kind: Pod\nx: {deep}"),
        format!("k0: &a0 x\n{aliases}"),
    ] {
        assert_says(&refusal(&text), &["nested more than 128 deep"]);
    }
}

#[test]
fn aliases_cannot_multiply_without_bound() {
    let level = |n: usize| format!("k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let text = format!("k0: &a0 lol\n{}", (1..30).map(level).collect::<String>());
    assert_says(&refusal(&text), &["aliases expand"]);
    assert_says(&refusal("a: &a [*a]"), &["contains it"]);
}

#[test]
fn one_endless_object_is_refused() {
    let text = format!("{{\"kind\":\"Pod\",\"x\":\"{}", "x".repeat(65 << 20));
    assert_says(&refusal(&text), &["larger than 64 MiB", "in.yaml:1:1"]);
}

#[test]
fn more_nodes_than_the_limit_are_refused() {
    let node = |n| format!(r#"{{"kind":"Node","metadata":{{"name":"n{n}"}}}}"#) + "\n";
    let text: String = (0..=100_000).map(node).collect();
    assert_says(&refusal(&text), &["more than 100000 nodes", "in.yaml:100001:1"]);
}

#[test]
fn control_characters_are_spelled_out() {
    let status = r#"{"kind":"Status","code":1,"message":"\u001b[2J\n\u202e"}"#;
    let error =
        read_stream("a\x07b", status.as_bytes(), &Options::default()).unwrap_err().to_string();
    assert_says(&error, &[r"\u{1b}[2J\n\u{202e}", r"a\u{7}b"]);
}
