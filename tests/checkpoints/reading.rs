use kubefit_testkit::build::{merged, node, pod};
use serde_json::json;

use crate::*;

#[test]
fn a_status_gives_the_target_of_vpa_with_a_note() {
    let answer = Folder::with("in", checkpoint("web")).size("--checkpoints in --policy vpa");
    // The ends of buckets 20 and 30 are 357m and 707,607,898 bytes; VPA adds 15%.
    let target = json!({"cpuMillis": 410, "memoryBytes": 813_749_082});
    assert_eq!(answer["recommendations"][0]["target"], target);
    assert_says(&answer["notes"].to_string(), &[STATUS_ONLY, "shop/web-app"]);
}

#[test]
fn the_workload_is_the_target_of_the_autoscaler_where_that_is_given() {
    let items = [
        checkpoint("alone"),
        checkpoint("web-vpa"),
        autoscaler("web-vpa", "Deployment", "web"),
        checkpoint("one"),
        autoscaler("one", "Deployment", "db"),
        checkpoint("two"),
        autoscaler("two", "StatefulSet", "db"),
    ];
    let mut ids = Folder::with("in", list(&items)).ids("--checkpoints in");
    ids.sort();
    let workloads = ["Deployment/db", "StatefulSet/db", "alone", "web"];
    assert_eq!(ids, workloads.map(|it| format!("shop {it} app")));
}

#[test]
fn a_typed_list_in_yaml_may_have_unset_times_no_cpu_and_the_fields_of_a_fork() {
    let yaml = "\u{feff}apiVersion: autoscaling.k8s.io/v1beta2
kind: VerticalPodAutoscalerCheckpointList
items:
- metadata: {name: web-app, namespace: shop}
  spec: {vpaObjectName: web, containerName: app}
  status:
    version: v3
    firstSampleStart: null
    lastSampleStart: 0001-01-01T00:00:00Z
    rssHistogram: {bucketWeights: {999: 1}}
    memoryHistogram:
      referenceTimestamp: 2025-01-01T00:00:00Z
      bucketWeights:
        30: 10000
      totalWeight: 2.885e+02
";
    let answer =
        Folder::with("in", yaml.replace('\n', "\r\n")).size("--checkpoints in --policy vpa");
    let target = json!({"cpuMillis": null, "memoryBytes": 813_749_082});
    assert_eq!(answer["recommendations"][0]["target"], target);
}

#[test]
fn damage_is_an_error_that_names_file_object_and_cause_and_does_not_disturb_plan() {
    let weights = |weights| json!({"status": {"cpuHistogram": {"bucketWeights": weights}}});
    for (damage, cause) in [
        (json!({"status": {"version": "v9"}}), "status.version is \"v9\""),
        (json!({"status": {"lastSampleStart": "noon"}}), "lastSampleStart must be a time"),
        (json!({"status": {"totalSamplesCount": -1}}), "must be at least 0"),
        (json!({"status": {"memoryHistogram": {"totalWeight": -1}}}), "totalWeight is -1"),
        (json!({"spec": null}), "spec.vpaObjectName is missing"),
        (weights(json!({"176": 1})), "has a bucket 176"),
        (weights(json!({"top": 1})), "\"top\" is not the number of a bucket"),
        (weights(json!({"3": "many"})), "must be a number"),
    ] {
        let items = [node("a"), checkpoint("sound"), merged(checkpoint("web"), damage)];
        let folder = Folder::with("dump.json", list(&items));
        let output = folder.run("size --checkpoints dump.json");
        assert_eq!(output.status.code(), Some(2));
        let object = format!("{KIND} shop/web-app");
        assert_says(&String::from_utf8_lossy(&output.stderr), &["dump.json:1:", &object, cause]);

        folder.write("pod.json", pod("web"));
        assert_eq!(folder.run("plan -c dump.json -f pod.json").status.code(), Some(0));
    }
}

#[test]
fn of_two_checkpoints_of_one_container_the_longer_is_used_unless_it_is_stale() {
    for (end, used) in [("2025-01-03T01:00:00Z", "old"), ("2025-02-01T00:00:00Z", "new")] {
        let short = json!({"status": {"totalSamplesCount": 5, "lastSampleStart": end}});
        let mut items = vec![checkpoint("old"), merged(checkpoint("new"), short)];
        items.extend(["old", "new"].map(|name| autoscaler(name, "Deployment", "web")));
        for _ in 0..2 {
            items.reverse();
            let notes = Folder::with("in", list(&items)).notes("--checkpoints in");
            assert_says(&notes, &[&format!("Used shop/{used}-app"), "old-app", "new-app"]);
        }
    }
}

#[test]
fn usage_goes_on_from_a_checkpoint_and_counts_no_sample_twice() {
    let containers = ["shop,web,app"];
    let folder = Folder::with("all.csv", usage(&containers, 0..100));
    folder.write("early.csv", usage(&containers, 0..72));
    folder.write("late.csv", usage(&containers, 40..100));
    folder.size("--usage early.csv --write-checkpoints kept");
    let whole = folder.advice("--usage all.csv --write-checkpoints whole");
    assert_eq!(
        folder.advice("--usage late.csv --checkpoints kept --write-checkpoints kept"),
        whole
    );
    assert_eq!(folder.read("kept"), folder.read("whole"));
}

#[test]
fn usage_that_names_only_the_workload_goes_on_from_its_one_checkpoint() {
    let items = [checkpoint("web-vpa"), autoscaler("web-vpa", "Deployment", "web")];
    let folder = Folder::with("in", list(&items));
    folder.write("usage.csv", usage(&[",Deployment/web,"], 40..60));
    folder.size("--checkpoints in --usage usage.csv --write-checkpoints out");
    let [written] = &folder.items("out")[..] else { panic!("{}", folder.read("out")) };
    assert_eq!(written["metadata"]["name"], "web-vpa-app");
    assert_eq!(written["spec"], items[0]["spec"]);
    assert_eq!(written["status"]["totalSamplesCount"], 2880 + 11);
}
