//! Recommendations, and what is said of the history behind them.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::folder::{Folder, MIB, flat, note, rows};
use crate::run::kubefit;

#[test]
fn a_recommendation_repeats_the_names_and_says_what_it_rests_on() {
    let answer = Folder::with(&[flat("shop,Deployment/web,app", 8, 0.5, 400)])
        .size("--policy follow -o json")
        .json(0);
    let web = &answer["recommendations"][0];
    assert_eq!(
        [&web["namespace"], &web["workload"], &web["container"]],
        ["shop", "Deployment/web", "app"]
    );
    assert_eq!(web["target"], json!({"cpuMillis": 550, "memoryBytes": 440 * MIB}));
    assert_eq!(
        web["grounds"],
        "CPU: last hour's peak, 500m; memory: last day's peak, 400Mi; 8 days of usage"
    );
    assert!([&answer["verdict"], &answer["totals"], &web["current"]].iter().all(|it| it.is_null()));
}

#[test]
fn vpas_floor_is_shared_among_the_containers_of_a_workload() {
    let usage = ["a,web,app", "a,web,proxy", "b,web,app"].map(|id| flat(id, 2, 0.001, 1));
    let answer = Folder::with(&usage).size("--policy vpa -o json").json(0);
    let memory = [0, 1, 2].map(|at| answer["recommendations"][at]["target"]["memoryBytes"].clone());
    assert_eq!(memory, [125 * MIB, 125 * MIB, 250 * MIB]);
}

#[test]
fn short_history_is_told_at_the_top_and_by_name() {
    let folder =
        Folder::with(&[flat("shop,new,app", 3, 0.5, 400), flat("shop,old,app", 7, 0.5, 400)]);
    let answer = folder.size("-o json").json(0);
    assert!(note(&answer, "Too little history").ends_with(": shop/new (app)."));
    assert!(note(&answer, "Usage ends more than a day before").ends_with(": shop/new (app)."));
    let text = folder.size("").answer(0);
    assert_eq!(text.lines().nth(1), Some("Too little history for 1 container: see below."));
}

#[test]
fn a_resource_without_samples_is_unknown() {
    let folder = Folder::with(&[rows("shop,web,app", 200, |_| "0.5,".into())]);
    let answer = folder.size("--policy follow -o json").json(0);
    assert_eq!(
        answer["recommendations"][0]["target"],
        json!({"cpuMillis": 550, "memoryBytes": null})
    );
    assert!(note(&answer, "No memory samples, so").ends_with(": shop/web (app)."));
    assert!(folder.size("--policy follow").answer(0).contains("550m  unknown"));
}

#[test]
fn thousands_of_containers_make_one_page_with_the_largest_first() {
    let id = |n: u32| format!("shop,{}-{n},app", "long".repeat(12));
    let usage: Vec<_> = (0..2000).map(|n| rows(&id(n), 2, |_| format!("{n}m,1e9"))).collect();
    let text = Folder::with(&usage).size("").answer(0);
    assert!(text.lines().count() < 200 && text.lines().all(|line| line.width() <= 100), "{text}");
    assert!(text.contains("Not shown: 1,960 more containers."), "{text}");
}

#[test]
fn a_namespace_narrows_the_answer_but_not_the_checkpoints() {
    let folder = Folder::with(&[flat("a,web,app", 8, 0.5, 400), flat("b,web,app", 8, 1.0, 800)]);
    let narrow = folder.size("-n b --write-checkpoints saved.json -o json").json(0);
    let restored = folder.kubefit("size --checkpoints saved.json -o json").json(0);
    assert_eq!(narrow["recommendations"], json!([restored["recommendations"][1]]));
    assert_eq!(restored["recommendations"][0]["namespace"], "a");
    assert!(folder.size("-n c").error().contains("none of the usage is of the namespace c"));
}

#[test]
fn flags_that_cannot_work_are_refused_before_anything_is_written() {
    let folder = Folder::with(&[flat("shop,web,app", 1, 0.5, 400)]);
    let usage = folder.read("usage.csv");
    for (flags, words) in [
        ("-o patch", "pass -f, -c or --live"),
        ("--policy best", "vpa, steady, follow"),
        ("--every 5m", "--backtest"),
        ("--backtest --every 5", "such as 5m"),
        ("--backtest --every 0s", "such as 5m"),
        ("--backtest --timeline ./usage.csv", "--timeline would overwrite ./usage.csv"),
        ("--backtest --timeline nowhere/t.csv", "cannot write nowhere/t.csv"),
        ("--write-checkpoints usage.csv", "--write-checkpoints would overwrite usage.csv"),
        ("--usage - -f -", "standard input is named more than once"),
    ] {
        let error = folder.size(flags).error();
        assert!(error.contains(words), "{flags}: {error}");
    }
    assert_eq!(folder.read("usage.csv"), usage);
    assert!(kubefit("size").error().contains("--usage"));
}

#[test]
fn history_is_short_if_gaps_leave_too_little_of_either_resource() {
    let late = |hour, cell| if hour < 195 { "" } else { cell };
    let paused = flat("a,paused,app", 9, 0.5, 400);
    let lines: Vec<_> = paused.split_inclusive('\n').collect();
    let folder = Folder::with(&[
        rows("a,cpu,app", 200, |hour| format!("{},1e9", late(hour, "0.5"))),
        rows("a,memory,app", 200, |hour| format!("0.5,{}", late(hour, "1e9"))),
        [&lines[..30], &lines[200..]].concat().concat(),
        flat("a,whole,app", 7, 0.5, 400),
    ]);
    for (policy, names) in [
        ("steady", ": a/cpu (app), a/memory (app) and a/paused (app)."),
        ("follow", ": a/cpu (app), a/memory (app) and a/paused (app)."),
    ] {
        let answer = folder.size(&format!("--policy {policy} -o json")).json(0);
        assert!(note(&answer, "few samples leave less").ends_with(names), "{answer}");
    }
}

#[test]
fn a_peak_from_vpas_checkpoint_is_not_called_a_measured_one() {
    let checkpoint = "
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscalerCheckpoint
metadata: {name: web-app, namespace: a}
spec: {vpaObjectName: web, containerName: app}
status:
  version: v3
  firstSampleStart: 2026-02-01T00:00:00Z
  lastSampleStart: 2026-03-01T00:00:00Z
  totalSamplesCount: 40000
  memoryHistogram:
    {referenceTimestamp: 2026-03-01T00:00:00Z, totalWeight: 2, bucketWeights: {'9': 10000, '30': 5}}
";
    let spike = rows("a,web,app", 200, |hour| format!("0.5,{}Mi", if hour == 3 { 900 } else { 9 }));
    let folder = Folder::with(&[spike]).and("vpa.yaml", checkpoint);
    let alone = folder.kubefit("size --checkpoints vpa.yaml").answer(0);
    assert!(alone.contains("memory: VPA's top bucket, 675Mi"), "{alone}");
    let continued = folder.size("--checkpoints vpa.yaml").answer(0);
    assert!(continued.contains("memory: two-week peak, 900Mi"), "{continued}");
}

#[test]
fn replicas_without_pod_names_are_pointed_out() {
    let folder = Folder::with(&[flat("a,web,app", 1, 0.5, 400), flat("a,web,app", 1, 0.7, 400)]);
    let answer = folder.size("-o json").json(0);
    assert!(note(&answer, "add a pod column").starts_with("Took the highest value of 24 samples"));
}

#[test]
fn a_pattern_in_a_legend_is_not_taken_for_a_pod() {
    let export = r#""Time","container_memory_working_set_bytes{namespace=""a"", pod=~""web.*""}"
1772409600000,536870912
"#;
    let error = Folder::with(&[]).and("usage.csv", export).size("").error();
    assert!(error.contains("names no pod or workload"), "{error}");
}
