use kubefit_input::workload_of_pod;
use serde_json::{Value, json};

use super::*;

fn reply(series: &[(Value, &[&str])]) -> String {
    let result = series.iter().map(|(labels, values)| {
        let values: Vec<_> = (T..).step_by(60).zip(*values).collect();
        json!({"metric": labels, "values": values})
    });
    let result: Vec<_> = result.collect();
    json!({"status": "success", "data": {"resultType": "matrix", "result": result}}).to_string()
}

fn labels(name: &str, container: &str) -> Value {
    json!({"__name__": name, "id": "/x", "namespace": "shop", "pod": "db-0", "container": container})
}

#[test]
fn pods_are_named_for_their_workloads() {
    for (pod, workload) in [
        ("web-7d9f8b6c5d-x2x4z", "web"),
        ("db-12", "db"),
        ("node-agent-x2x4z", "node-agent"),
        ("report-29543640-x2x4z", "report"),
        ("my-nginx", "my-nginx"),
        ("etcd", "etcd"),
    ] {
        assert_eq!(workload_of_pod(pod), workload);
    }
}

#[test]
fn grafanas_files_of_cpu_and_memory_are_joined() {
    let cpu = "sep=;\n\"Time\";\"shop/db-0/app\";\"shop/db-0/POD\";limits\n2026-03-04 10:00:00;0,25;0;2\n";
    let memory = "Time,\"{container=\"\"app\"\", namespace=\"\"shop\"\", pod=\"\"db-0\"\"}\"\n\
                  1772618400000,64 MiB\n1772618460000,undefined\n";
    let usage = read(&[("CPU Usage-data-2026-03-04 10_00_00.csv", cpu), ("Panel.csv", memory)]);
    assert_points(&usage, &[("shop|db|app", &[(0, Some(250), Some(64 * MIB))])]);
    assert_notes(&usage, &["1 value of pause", "OOM kills: limits", "1 empty"]);
}

#[test]
fn a_legend_may_name_the_resource() {
    let usage = read(&[("u.csv", &format!("Time,web cpu,Memory (MiB): web\n{T},0.5,64\n"))]);
    assert_points(&usage, &[("|web|", &[(0, Some(500), Some(64 * MIB))])]);
    let usage = read(&[("cpu.csv", &format!("Series;Time;Value\ndb-0 - app;{T};0.5\n"))]);
    assert_points(&usage, &[("|db|app", &[(0, Some(500), None)])]);
}

#[test]
fn a_query_that_scales_its_values_is_not_taken_for_bytes() {
    let legend = |pod| format!("sum(container_memory_working_set_bytes{{pod={pod}}})");
    let (plain, scaled) = (legend("a"), legend("b") + " / 1024 / 1024");
    let usage = read(&[("u.csv", &format!("Time,{plain},{scaled}\n{T},2048,2048\n"))]);
    assert_points(&usage, &[("|a|", &[(0, None, Some(2048))])]);
    assert_notes(&usage, &["/ 1024"]);
}

#[test]
fn series_that_cannot_be_told_are_refused() {
    for (file, legend, cause) in [
        ("Panel.csv", "web", "whether \"web\" is CPU or memory"),
        ("CPU Throttling.csv", "web", "is CPU or memory"),
        ("cpu.csv", "shop/web", "which workload the series \"shop/web\""),
        ("cpu.csv", "{node=a}", "names no pod"),
        ("cpu.csv", "container_cpu_usage_seconds_total{pod=a}", "counter"),
    ] {
        assert_refused(file, &format!("Time,{legend}\n{T},1\n"), &[cause, "help:"]);
    }
}

#[test]
fn counters_become_rates_and_kills() {
    let cpu = "container_cpu_usage_seconds_total";
    let text = reply(&[
        (labels(cpu, "app"), &["100", "130", "6"]),
        (labels(cpu, "POD"), &["1"]),
        (labels(cpu, ""), &["1", "900"]),
        (labels("container_memory_rss", "app"), &["9"]),
    ]) + &reply(&[
        (labels("container_memory_working_set_bytes", "app"), &["5", "NaN", "7"]),
        (labels("container_oom_events_total", "app"), &["1", "1", "2"]),
    ]);
    let usage = read(&[("r.json", &text)]);
    let expected = [(0, None, Some(5)), (60, Some(500), None), (120, Some(100), Some(7))];
    assert_points(&usage, &[("shop|db|app", &expected)]);
    let kills: Vec<_> = usage.containers.values().flatten().map(|it| it.oom_kill).collect();
    assert_eq!(kills, [None, None, Some(0)]);
    assert_notes(&usage, &["3 values of pause", "container_memory_rss", "1 empty"]);
}

#[test]
fn a_reply_without_names_needs_its_query_or_its_files_name() {
    let text = reply(&[
        (json!({"pod": "db-0", "container": "app"}), &["0.5"]),
        (json!({"pod": "db-0"}), &["0.6"]),
    ]);
    let asked = |query: &str| text.replacen('{', &format!("{{\"query\":\"{query}\","), 1);
    let rate = asked("rate(container_cpu_usage_seconds_total{job='a/b'}[5m])");
    for file in [("cpu-5m.json", text.as_str()), ("r.json", &rate)] {
        let usage = read(&[file]);
        assert_points(&usage, &[("|db|app", &[(0, Some(500), None)])]);
        assert_notes(&usage, &["pod totals of 1 workload"]);
    }
    assert_refused("r.json", &text, &["is CPU or memory", "file's name"]);
    let percent = asked("rate(container_cpu_usage_seconds_total[5m]) * 100");
    assert_refused("cpu.json", &percent, &["does not give usage"]);
}

#[test]
fn a_reply_that_failed_or_is_empty_is_refused() {
    assert_refused(
        "r.json",
        r#"{"status":"error","error":"too many points"}"#,
        &["too many points"],
    );
    assert_refused("r.json", &reply(&[]), &["no samples"]);
    assert_refused("r.json", &reply(&[])[..30], &["cut short", "r.json:1:"]);
}
