//! Limits from one run to the next.

use serde_json::{Value, json};

use crate::folder::{Folder, MIB, flat, note};

const NODE: &str = "{apiVersion: v1, kind: Node, metadata: {name: only},
    status: {allocatable: {cpu: 7900m, memory: 16Gi, pods: 10}}}";
const RAISED: &str = "kubefit/limits-raised: \"2026-03-10T07:00:00Z\"";

fn web(annotation: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment,
        metadata: {{name: web, namespace: shop, annotations: {{{annotation}}}}},
        spec: {{selector: {{matchLabels: {{app: web}}}},
          template: {{metadata: {{labels: {{app: web}}}}, spec: {{{spec}}}}}}}}}"
    )
}

fn app(resources: &str) -> String {
    format!("containers: [{{name: app, image: web, resources: {{{resources}}}}}]")
}

fn guaranteed(cpu: &str, memory: &str) -> String {
    app(&format!("limits: {{cpu: {cpu}, memory: {memory}}}"))
}

/// 200m and 300Mi, throttled throughout, with an OOM kill in the last hour.
fn troubled(hours: i64) -> Folder {
    let series = |name: &str, value: &dyn Fn(i64) -> i64| {
        let point = |hour| json!([1_772_409_600 + hour * 3600, value(hour).to_string()]);
        let metric =
            json!({"__name__": name, "namespace": "shop", "pod": "web-0", "container": "app"});
        json!({"metric": metric, "values": Vec::from_iter((0..hours).map(point))})
    };
    let result = [
        series("container_cpu_usage_seconds_total", &|hour| hour * 720),
        series("container_memory_working_set_bytes", &|_| 300 << 20),
        series("container_cpu_cfs_throttled_periods_total", &|hour| hour * 14_400),
        series("container_oom_events_total", &|hour| (hour == hours - 1).into()),
    ];
    let reply = json!({"status": "success", "data": {"resultType": "matrix", "result": result}});
    Folder::with(&[]).and("usage.csv", &reply.to_string())
}

fn limits(answer: &Value) -> [u64; 2] {
    let limits = &answer["recommendations"][0]["patchedLimits"];
    [limits["cpuMillis"].as_u64().unwrap(), limits["memoryBytes"].as_u64().unwrap() / MIB]
}

#[test]
fn throttling_and_a_kill_raise_limits_once_however_often_the_patch_is_applied() {
    let first = troubled(200).and("web.yaml", &web("", &guaranteed("600m", "1000Mi")));
    assert_eq!(limits(&first.size("-f web.yaml -o json").json(0)), [1200, 1320]);
    for format in ["patch", "kustomize"] {
        let patch = first.size(&format!("-f web.yaml -o {format}")).stdout;
        assert!(patch.contains(RAISED), "{patch}");
    }
    let patched = web(RAISED, &guaranteed("1200m", "1320Mi"));
    let second = troubled(200).and("web.yaml", &patched);
    assert_eq!(second.size("-f web.yaml -o patch").stdout, "");
    assert!(second.size("-f web.yaml -o kustomize").stdout.contains(RAISED));
    let later = troubled(202).and("web.yaml", &patched);
    assert_eq!(limits(&later.size("-f web.yaml -o json").json(0)), [2400, 1743]);
}

#[test]
fn a_raised_limit_has_a_week_to_show_what_it_needs() {
    let after = |days| {
        let folder = Folder::with(&[flat("shop,web,app", days, 0.6, 1000)])
            .and("web.yaml", &web(RAISED, &guaranteed("1200m", "1500Mi")));
        limits(&folder.size("--policy follow -f web.yaml -o json").json(0))
    };
    assert_eq!([after(8), after(16)], [[1200, 1500], [720, 1100]]);
}

#[test]
fn a_time_of_raising_that_is_none_is_refused() {
    let web = web("kubefit/limits-raised: lately", &guaranteed("1", "1Gi"));
    let error = troubled(200).and("web.yaml", &web).size("-f web.yaml").error();
    assert!(error.contains("shop/web: kubefit/limits-raised is \"lately\": write a"), "{error}");
}

/// It has 600m and 1000Mi, and the manifest has these.
fn beside_a_pod(usage: String, status: &str, cpu: &str, memory: &str) -> Folder {
    let pod = format!(
        "{{apiVersion: v1, kind: Pod, spec: {{nodeName: only, {}}},
        status: {{phase: Running, containerStatuses: [{{name: app, {status}}}]}},
        metadata: {{name: web-7d9f8b6c5d-x2x4z, namespace: shop,
          labels: {{app: web, pod-template-hash: 7d9f8b6c5d}}, ownerReferences: [{{uid: a,
            apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9f8b6c5d, controller: true}}]}}}}",
        guaranteed("600m", "1000Mi")
    );
    Folder::with(&[usage])
        .and("web.yaml", &web("", &guaranteed(cpu, memory)))
        .and("cluster.yaml", &format!("---\n{NODE}\n---\n{pod}"))
}

#[test]
fn usage_at_the_limit_of_the_running_pod_counts_whatever_the_manifest_has() {
    let folder = beside_a_pod(flat("shop,web,app", 8, 0.6, 1000), "ready: true", "2500m", "4Gi");
    assert_eq!(limits(&folder.size("-f web.yaml -c cluster.yaml -o json").json(0)), [1200, 1500]);
}

#[test]
fn the_step_after_a_kill_that_only_a_pod_shows_outlasts_that_pod() {
    let status = "restartCount: 1, lastState: {terminated: {reason: OOMKilled, exitCode: 137}}";
    let folder = beside_a_pod(flat("shop,web,app", 8, 0.5, 300), status, "600m", "1000Mi");
    let patch = folder.size("-f web.yaml -c cluster.yaml -o patch").stdout;
    assert!(patch.contains("memory: 1320Mi") && patch.contains("kubefit/limits-raised"), "{patch}");
}

#[test]
fn a_saved_reason_for_an_exit_counts_if_it_is_an_oom_kill() {
    let memory = |reason: &str| {
        let metric = json!({"__name__": "kube_pod_container_status_last_terminated_reason",
            "job": "kube-state-metrics", "uid": "a", "reason": reason,
            "namespace": "shop", "pod": "web-0", "container": "app"});
        let values = [1_773_000_000, 1_773_003_600].map(|time| json!([time, "1"]));
        let data =
            json!({"resultType": "matrix", "result": [{"metric": metric, "values": values}]});
        let folder = Folder::with(&[flat("shop,web,app", 8, 0.5, 300)])
            .and("exits.json", &json!({"status": "success", "data": data}).to_string())
            .and("web.yaml", &web("", &guaranteed("600m", "1000Mi")));
        limits(&folder.size("--usage exits.json -f web.yaml -o json").json(0))[1]
    };
    assert_eq!(["OOMKilled", "Error"].map(memory), [1320, 363]);
}

#[test]
fn margins_take_no_limit_past_the_node() {
    let sized = |spec: &str, cores| {
        let folder = Folder::with(&[flat("shop,web,app", 8, cores, 15_300)])
            .and("web.yaml", &web("", spec))
            .and("node.yaml", NODE);
        let answer = folder.size("-f web.yaml -c node.yaml -o json").json(0);
        assert!(note(&answer, "The largest node holds").ends_with("shop/web (app)."));
        limits(&answer)
    };
    let burstable = app("requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 7500m, memory: 15Gi}");
    assert_eq!(sized(&burstable, 7.5), [7900, 16_384]);
    assert_eq!(sized(&guaranteed("7500m", "15Gi"), 7.5), [7900, 16_384]);
    assert_eq!(sized(&guaranteed("6", "15Gi"), 6.0), [7000, 16_384]);
}

fn shared(limits: &str, args: &str) -> String {
    let containers = format!("[{{name: app, image: a, args: [{args}]}}, {{name: b, image: b}}]");
    web(
        "",
        &format!("resources: {{requests: {limits}, limits: {limits}}}, containers: {containers}"),
    )
}

#[test]
fn a_pod_level_limit_holds_a_heap_and_its_siblings_and_is_shown() {
    let usage = ["app", "b"].map(|it| flat(&format!("shop,web,{it}"), 8, 0.1, 1000));
    let folder = Folder::with(&usage).and("web.yaml", &shared("{cpu: 2, memory: 8Gi}", "-Xmx3g"));
    let answer = folder.size("-f web.yaml -o json").json(0);
    let changes = note(&answer, "These limits change");
    assert!(changes.contains("(the whole pod) memory 8Gi -> 5215Mi"), "{changes}");
}

#[test]
fn a_pod_level_limit_that_was_hit_rises_by_one_step() {
    let sibling = Folder::with(&[flat("shop,web,b", 8, 0.1, 100)]).read("usage.csv");
    let folder = troubled(200)
        .and("sibling.csv", &sibling)
        .and("web.yaml", &shared("{cpu: 2, memory: 2000Mi}", ""));
    let answer = folder.size("--usage sibling.csv -f web.yaml -o json").json(0);
    let changes = note(&answer, "These limits change");
    assert!(changes.contains("cpu 2 -> 4") && changes.contains("2000Mi -> 2640Mi"), "{changes}");
}

#[test]
fn plan_shows_the_limits_that_usage_changes() {
    let folder = troubled(200)
        .and("web.yaml", &web("", &guaranteed("600m", "1000Mi")))
        .and("node.yaml", NODE);
    let answer = folder.kubefit("plan -c node.yaml -f web.yaml --usage usage.csv -o json").json(0);
    let changes = note(&answer, "These limits change");
    assert!(changes.contains("Deployment shop/web (app) memory 1000Mi -> 1320Mi"), "{changes}");
}

#[test]
fn damage_is_remembered_by_the_checkpoint_that_is_written_from_it() {
    let folder = Folder::with(&[flat("shop,web,app", 10, 0.1, 300)])
        .and("web.yaml", &web("", &guaranteed("2500m", "8Gi")));
    let patch = |flags: &str, folder: &Folder| {
        folder.kubefit(&format!("size -f web.yaml -o patch {flags}")).stdout
    };
    assert!(patch("--usage usage.csv --write-checkpoints a.json", &folder).contains("363Mi"));
    let damaged = folder.read("a.json").replace("\"v2:", "\"v2:cut:");
    let folder = folder.and("a.json", &damaged);
    assert_eq!(patch("--checkpoints a.json --write-checkpoints b.json", &folder), "");
    assert_eq!(patch("--checkpoints b.json", &folder), "");
    let week_later = Folder::with(&[flat("shop,web,app", 18, 0.1, 300)]).read("usage.csv");
    let folder = folder.and("usage.csv", &week_later);
    assert!(patch("--checkpoints b.json --usage usage.csv", &folder).contains("363Mi"));
}
