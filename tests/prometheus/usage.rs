//! What is read: which series count, as whose, and in how many pieces.

use std::fmt::Write;
use std::fs;

use kubefit_testkit::{Backfill, Prometheus};

use crate::history::{CPU, MEMORY, app, hold, plain, samples, stamp, steady, time};
use crate::run::{answer, error, size, size_from};

/// Two replicas, each scraped by two jobs, beside their pause containers and pod cgroups.
fn history_and_csv(minutes: i64) -> (Backfill, String) {
    let (mut history, mut random) = (Backfill::default(), fastrand::Rng::with_seed(4));
    let mut csv = "timestamp,namespace,workload,pod,container,cpu_cores,memory_bytes\n".to_owned();
    for pod in ["web-7d9c6b5f4d-x2x7k", "web-7d9c6b5f4d-bq9zt"] {
        // Scraped at half past each minute, so a window of two minutes holds one minute's rise.
        let mut seconds = 1e4;
        for minute in -3..=minutes {
            let (millis, bytes) = (random.u32(100..1800), random.u32(300_000_000..900_000_000));
            seconds += f64::from(millis) * 0.06;
            for job in ["kubelet", "cadvisor"] {
                let labels = format!(r#"{},job="{job}""#, app(pod));
                history.add(CPU, &labels, time(minute) - 30, seconds);
                history.add(MEMORY, &labels, time(minute) - 30, bytes.into());
            }
            let cores = f64::from(millis) / 1000.0;
            if minute >= 0 {
                writeln!(csv, "{},shop,web,{pod},app,{cores},{bytes}", stamp(minute)).unwrap();
            }
        }
        for container in ["", r#",container="POD""#] {
            steady(&mut history, &format!(r#"namespace="shop",pod="{pod}"{container}"#), 0..=60);
        }
    }
    (history, csv)
}

#[test]
fn the_answer_is_that_of_the_same_usage_as_csv() {
    // More steps than Prometheus gives in one reply.
    const MINUTES: i64 = 8 * 24 * 60;
    let (history, csv) = history_and_csv(MINUTES);
    let server = Prometheus::start(&history, &[]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("usage.csv");
    fs::write(&path, csv).unwrap();
    for policy in ["vpa", "follow"] {
        let flags = ["--policy", policy, "--backtest"];
        let mut live = answer(size_from(&server.url(), MINUTES).args(flags));
        let mut saved = answer(size().arg("--usage").arg(&path).args(flags));
        assert!(live["notes"].take().to_string().contains("grouped by their names"));
        saved["notes"].take();
        assert_eq!(live, saved);
    }
}

#[test]
fn a_piece_that_is_refused_is_halved_and_nothing_is_lost() {
    let (history, _) = history_and_csv(300);
    let [roomy, tight, closed] = ["50000000", "150", "1"]
        .map(|limit| Prometheus::start(&history, &["--query.max-samples", limit]));
    let whole = samples(&roomy, 300);
    assert_eq!(whole.0["web"].len(), 2 * 301);
    assert_eq!(samples(&tight, 300), whole);
    error(&mut size_from(&closed.url(), 300), "too many samples");
}

#[test]
fn a_restarted_container_counts_once() {
    let mut history = Backfill::default();
    steady(&mut history, &format!(r#"{},id="old""#, app("web-0")), -5..=32);
    steady(&mut history, &format!(r#"{},id="new""#, app("web-0")), 28..=60);
    let (usage, _) = samples(&Prometheus::start(&history, &[]), 60);
    let amounts: Vec<_> = usage["web"].iter().map(|it| (it.cpu_millis, it.memory_bytes)).collect();
    assert_eq!(amounts, [(Some(250), Some(300_000_000)); 61]);
}

#[test]
fn one_workload_in_several_clusters_is_refused_under_any_label() {
    let mut history = Backfill::default();
    for (label, value, pod) in [
        ("prometheus_replica", "a", "web-0"),
        ("prometheus_replica", "b", "web-0"),
        ("fleet", "east", "api-7d9c6b5f4d-x2x7k"),
        ("fleet", "west", "api-7d9c6b5f4d-bq9zt"),
    ] {
        steady(&mut history, &format!(r#"{},{label}="{value}""#, app(pod)), -5..=60);
    }
    let server = Prometheus::start(&history, &[]);
    let said = error(&mut size_from(&server.url(), 60), r#"its `fleet` is "east", "west""#);
    assert!(said.contains("--prometheus-label fleet=east"), "{said}");
    for (label, workload) in [("fleet=east", "api"), ("fleet=", "web")] {
        let advice = answer(size_from(&server.url(), 60).args(["--prometheus-label", label]));
        assert_eq!(advice["recommendations"][0]["workload"], workload);
    }
}

#[test]
fn throttling_is_read_from_whichever_counters_there_are() {
    let mut history = Backfill::default();
    let pods: [(_, &[_], _); 5] = [
        ("held-0", &[("throttled_periods", 20.0), ("periods", 100.0)], 11),
        (
            "free-0",
            &[("throttled_periods", 20.0), ("periods", 600.0), ("throttled_seconds", 9.0)],
            0,
        ),
        ("idle-0", &[("throttled_periods", 0.0), ("periods", 0.0)], 0),
        ("alone-0", &[("throttled_periods", 120.0)], 11),
        ("timed-0", &[("throttled_seconds", 12.0)], 11),
    ];
    for (pod, counters, _) in pods {
        steady(&mut history, &app(pod), -5..=10);
        for (name, rise) in counters {
            let metric = format!("container_cpu_cfs_{name}_total");
            (-5..=10)
                .for_each(|at| history.add(&metric, &app(pod), time(at), 1e4 + rise * at as f64));
        }
    }
    let (usage, _) = samples(&Prometheus::start(&history, &[]), 10);
    for (pod, _, count) in pods {
        let samples = &usage[pod.trim_end_matches("-0")];
        assert_eq!(samples.iter().filter(|it| it.throttled).count(), count, "{pod}");
        assert_eq!(samples.iter().map(|it| it.cpu_millis).collect::<Vec<_>>(), [Some(250); 11]);
    }
}

#[test]
fn rare_scrapes_still_give_cpu() {
    let mut history = Backfill::default();
    steady(&mut history, &app("web-0"), (-30..=60).step_by(6));
    let (usage, _) = samples(&Prometheus::start(&history, &[]), 59);
    assert_eq!(usage["web"].iter().filter(|it| it.cpu_millis == Some(250)).count(), 60);
}

#[test]
fn owners_come_before_names() {
    let mut history = Backfill::default();
    let mut own = |kind: &str, label: &str, name: &str, (owner_kind, owner): (&str, &str)| {
        let labels = format!(
            r#"namespace="shop",{label}="{name}",owner_kind="{owner_kind}",owner_name="{owner}""#
        );
        hold(&mut history, &format!("kube_{kind}_owner"), &labels, 0..=10, 1.0);
    };
    let pods = [
        ("a", ("ReplicaSet", "a-set")),
        ("b", ("Job", "b-job")),
        ("b-29543640-3-x2x4z", ("Job", "b-job")),
        ("c", ("StatefulSet", "cart")),
        ("debug-1", ("<none>", "<none>")),
        ("etcd-node-a", ("Node", "node-a")),
    ];
    pods.iter().for_each(|&(pod, owner)| own("pod", "pod", pod, owner));
    own("replicaset", "replicaset", "a-set", ("Deployment", "cart"));
    own("job", "job_name", "b-job", ("CronJob", "backup"));
    for pod in pods.map(|(pod, _)| pod).into_iter().chain(["unlisted-0"]) {
        steady(&mut history, &app(pod), 0..=10);
    }
    let (usage, notes) = samples(&Prometheus::start(&history, &[]), 10);
    let names: Vec<_> = usage.keys().collect();
    assert_eq!(names, ["StatefulSet/cart", "backup", "cart", "debug-1", "etcd", "unlisted"]);
    assert_eq!(notes.len(), 1);
    assert!(notes[0].starts_with("shop has a Deployment and a StatefulSet named cart"));
}

#[test]
fn a_namespace_and_labels_choose_series_and_stay_text() {
    let mut history = plain();
    for (cluster, pod) in [("east", "alpha-0"), (r#"w\"e\\st"#, "beta-0")] {
        let labels = format!(r#"cluster="{cluster}",namespace="lab",pod="{pod}",container="app""#);
        steady(&mut history, &labels, 0..=60);
    }
    let server = Prometheus::start(&history, &[]);
    let mentions = |flags: &[&str]| {
        let text = answer(size_from(&server.url(), 60).args(flags)).to_string();
        ["web", "alpha", "beta"].map(|words| text.contains(words))
    };
    assert_eq!(mentions(&[]), [true; 3]);
    assert_eq!(mentions(&["-n", "shop"]), [true, false, false]);
    assert_eq!(mentions(&["--prometheus-label", r#"cluster=w"e\st"#]), [false, false, true]);
    let odd = ["--prometheus-label", r#"namespace=shop",pod!="x"#];
    error(size_from(&server.url(), 60).args(odd), "has no container_cpu_usage_seconds_total");
    error(size_from(&server.url(), 60).args(["--prometheus-label", "a}=b"]), "cluster=prod");
    error(size().args(["--prometheus", &server.url(), "--until=2020-01-15"]), "from 2020-01-01T");
}
