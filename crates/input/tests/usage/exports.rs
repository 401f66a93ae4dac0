use kubefit_input::workload_of_pod;

use super::*;

#[test]
fn pods_are_named_for_their_workloads() {
    for (pod, workload) in [
        ("web-7d9f8b6c5d-x2x4z", "web"),
        ("db-12", "db"),
        ("node-agent-x2x4z", "node-agent"),
        ("report-29543640-x2x4z", "report"),
        ("shard-17-x2x4z", "shard"),
        ("report-29543640-0-x2x4z", "report"),
        ("web-2-7d9f8b6c5d-x2x4z", "web-2"),
        ("migrate-007-x2x4z", "migrate-007"),
        ("my-nginx", "my-nginx"),
        ("etcd", "etcd"),
    ] {
        assert_eq!(workload_of_pod(pod), workload);
    }
}

#[test]
fn a_known_workload_keeps_the_number_in_its_name() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let text = format!("ts,pod,cpu\n{T},agent-2-x2x4z,1\n{T},shard-2-x2x4z,1\n");
    std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
    let (paths, is_known) = ([file.path().to_owned()], |name: &str| name == "agent-2");
    let usage = kubefit_input::read_usage(&paths, &is_known, |_| (), |_, _| ()).unwrap();
    let names: Vec<_> = usage.containers.keys().map(|id| id.workload.as_str()).collect();
    assert_eq!(names, ["agent-2", "shard"]);
}

#[test]
fn only_missing_data_makes_usage_partial() {
    let text = reply(&[(json!({"pod": "db-0"}), &["0.5"])]);
    for (field, is_partial, words) in [
        (r#""isPartial": true"#, true, "partial, for its server says: \"isPartial\": true"),
        (r#""warnings": ["receive series: EOF"]"#, true, "says: receive series: EOF"),
        (r#""isPartial": false, "warnings": ["PromQL warning: odd"]"#, false, "odd"),
    ] {
        let usage = read(&[("cpu.json", &text.replacen('{', &format!("{{{field},"), 1))]);
        assert_eq!(usage.is_partial, is_partial, "{field}");
        assert_notes(&usage, &[words]);
    }
}

#[test]
fn a_reply_with_amounts_that_no_container_has_is_refused() {
    let memory = labels("container_memory_working_set_bytes", "app");
    assert_refused("r.json", &reply(&[(memory.clone(), &["300"])]), &["300 bytes", "db-0"]);
    assert_refused("r.json", &reply(&[(memory, &["3e15"])]), &["too large"]);
    let nanoseconds = (labels("container_cpu_usage_seconds_total", "app"), &["0", "6e10"][..]);
    assert_refused("r.json", &reply(&[nanoseconds]), &["too large"]);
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
    let usage = read(&[("u.csv", &format!("Time,{plain},{scaled}\n{T},2097152,2\n"))]);
    assert_points(&usage, &[("|a|", &[(0, None, Some(2 * MIB))])]);
    assert_notes(&usage, &["/ 1024"]);
}

#[test]
fn series_that_cannot_be_told_are_refused() {
    for (file, legend, cause) in [
        ("Panel.csv", "web", "whether \"web\" is CPU or memory"),
        ("CPU usage and throttling.csv", "web", "is CPU or memory"),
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
        (labels("container_memory_working_set_bytes", "app"), &["8192", "NaN", "4096"]),
        (labels("container_oom_events_total", "app"), &["1", "1", "2"]),
    ]);
    let usage = read(&[("r.json", &text)]);
    let expected = [(0, None, Some(8192)), (60, Some(500), None), (120, Some(100), Some(4096))];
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
