use super::*;

fn two_series(label: &str, pods: [&str; 2], bytes: [&str; 2]) -> String {
    let series = |at: usize| {
        let value = ["east", "west"][at];
        json!({"__name__": "container_memory_working_set_bytes", "pod": pods[at], label: value})
    };
    reply(&[(series(0), &[bytes[0]; 12]), (series(1), &[bytes[1]; 12])])
}

#[test]
fn one_workload_in_several_clusters_is_refused_under_any_label() {
    for label in ["cluster", "k8s_cluster", "prometheus", "env", "fleet"] {
        let said = [&format!("its `{label}` is \"east\", \"west\""), "help: keep"];
        for [a, b] in [["db-0", "db-0"], ["db-0", "db-1"]] {
            assert_refused("r.json", &two_series(label, [a, b], ["1e8", "9e8"]), &said);
            let rows = format!("ts,{label},pod,cpu\n{T},east,{a},1\n{T},west,{b},2\n");
            assert_refused("u.csv", &rows, &said);
            let wide =
                format!("Time;{{pod={a}, {label}=east}};{{pod={b}, {label}=west}}\n{T};1;2\n");
            assert_refused("cpu.csv", &wide, &said);
        }
    }
    assert_refused("r.json", &two_series("job", ["db-0"; 2], ["1e8", "9e8"]), &["its `job`"]);
}

#[test]
fn replicas_restarts_nodes_and_other_workloads_are_not_several_clusters() {
    for (label, pods, bytes, samples) in [
        ("prometheus_replica", ["db-0", "db-0"], ["1e8", "1.1e8"], 12),
        ("job", ["db-0", "db-0"], ["1e8", "1.1e8"], 12),
        ("name", ["db-0", "db-0"], ["1e8", "9e8"], 12),
        ("node", ["db-0", "db-1"], ["1e8", "9e8"], 24),
        ("cluster", ["db-0", "web-0"], ["1e8", "9e8"], 24),
    ] {
        let usage = read(&[("r.json", &two_series(label, pods, bytes))]);
        assert_eq!(usage.containers.values().flatten().count(), samples, "{label}");
    }
    let moods = ["calm", "busy", "calm", "busy"].iter().zip(T..);
    let rows: String = moods.map(|(mood, time)| format!("{time},web,1,{mood}\n")).collect();
    let usage = read(&[("u.csv", &format!("ts,workload,cpu,mood\n{rows}"))]);
    assert_eq!(usage.containers.values().flatten().count(), 4);
}
