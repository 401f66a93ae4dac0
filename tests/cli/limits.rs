//! Input beyond a limit is refused by name, within 2 GiB of memory.

use std::io::Write;
use std::process::Command;

use crate::run::Run;

/// What `plan -f` says of the input.
fn refusal(input: &[u8], flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().write_all(input).unwrap();
    let mut capped = Command::new("/bin/sh");
    capped.current_dir(env!("CARGO_MANIFEST_DIR")).env_clear();
    capped.args(["-c", "ulimit -d 2097152 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_kubefit")]);
    capped.args(["plan", "-c", "examples/cluster.yaml", "-f"]).arg(file.path()).args(flags);
    Run::from(capped.output().unwrap()).error()
}

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, words: &str) {
    let error = refusal(input.as_ref(), &[]);
    assert!(error.contains(words), "{error}");
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n";

#[test]
fn an_alias_bomb() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    assert_refused(format!("{POD}a0: &a0 [x]\n{}", String::from_iter((1..30).map(level))), "alias");
}

#[test]
fn deep_nesting() {
    let brackets = "[".repeat(1_000_000);
    let blocks = String::from_iter((0..2000).map(|depth| format!("{}a:\n", " ".repeat(depth))));
    let json = format!(r#"{{"apiVersion": "v1", "kind": "Pod", "spec": {brackets}"#);
    for input in [json, format!("{POD}spec: {brackets}"), format!("{POD}{blocks}")] {
        assert_refused(input, "nested more than 128 deep");
    }
}

#[test]
fn archive_bombs() {
    assert_refused(
        (0..9).fold(POD.into(), |inner: Vec<u8>, _| packed(&inner)),
        "archives are nested too deep",
    );

    let mut header = tar::Header::new_gnu();
    header.set_path("pods.yaml").unwrap();
    header.set_size(5 << 30);
    header.set_cksum();
    assert_refused(packed(&[header.as_bytes(), POD.as_bytes()].concat()), "larger than 4 GiB");

    let endless = packed(&vec![b'x'; 1 << 20]).repeat(100_000);
    let start = packed(br#"{"apiVersion": "v1", "kind": "Pod", "spec": ""#);
    assert_refused([start, endless].concat(), "larger than 64 MiB");
}

#[test]
fn two_billion_replicas() {
    let template = "template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c}]}}";
    for (api, kind, count) in [
        ("apps/v1", "Deployment", "replicas"),
        ("apps/v1", "StatefulSet", "replicas"),
        ("batch/v1", "Job", "parallelism"),
    ] {
        let spec = format!("{count}: 2000000000, selector: {{matchLabels: {{a: b}}}}, {template}");
        let input =
            format!("apiVersion: {api}\nkind: {kind}\nmetadata: {{name: w}}\nspec: {{{spec}}}");
        assert_refused(input, "the limit is 3000000");
    }
}

#[test]
fn pods_within_the_limit_and_beyond_the_memory() {
    let rest = "selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c}]}}";
    for (kind, replicas) in [("Deployment", 2_900_000), ("StatefulSet", 1_000_000)] {
        let spec = format!("replicas: {replicas}, {rest}");
        let input =
            format!("apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: w}}\nspec: {{{spec}}}");
        assert_refused(input, "too many for this process's limit of 2048 MiB");
    }
}

#[test]
fn pods_that_a_question_makes_again_or_that_are_large_count_for_more() {
    let set = |kind, replicas, labels: usize| {
        let labels = String::from_iter((0..labels).map(|at| format!("l{at}: b, ")));
        let template =
            format!("{{metadata: {{labels: {{{labels}}}}}, spec: {{containers: [{{name: c}}]}}}}");
        let spec = format!(
            "replicas: {replicas}, selector: {{matchLabels: {{l0: b}}}}, template: {template}"
        );
        format!("apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: w}}\nspec: {{{spec}}}")
    };
    assert!(refusal(set("Deployment", 700_000, 1).as_bytes(), &["--rollout"]).contains("2048 MiB"));
    assert_refused(set("StatefulSet", 340_000, 21), "2048 MiB");
}

#[test]
fn too_many_nodes() {
    let node = |n| format!(r#"{{"apiVersion":"v1","kind":"Node","metadata":{{"name":"n{n}"}}}}"#);
    assert_refused(String::from_iter((0..=100_000).map(node)), "nodes");
}

#[test]
fn a_bomb_of_small_values() {
    let endless = packed(&b"0,".repeat(1 << 20)).repeat(5000);
    let start = packed(br#"{"apiVersion": "v1", "kind": "List", "items": ["#);
    assert_refused([start, endless].concat(), "more than 1000000 values that are not objects");
}
