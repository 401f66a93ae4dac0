//! OOM kills, as each metric tells of them.

use kubefit_testkit::{Backfill, Prometheus};

use crate::history::{app, hold, samples, steady, time};

const EVENTS: &str = "container_oom_events_total";
const RESTARTS: &str = "kube_pod_container_status_restarts_total";
const LAST_REASON: &str = "kube_pod_container_status_last_terminated_reason";

/// A counter that rises by one at each of `minutes`.
fn count(history: &mut Backfill, metric: &str, pod: &str, minutes: &[i64]) {
    for minute in 0..=90 {
        let value = minutes.iter().filter(|&&at| at <= minute).count();
        history.add(metric, &app(pod), time(minute), value as f64);
    }
}

#[test]
fn each_kill_counts_once_with_the_memory_that_the_container_had() {
    let mut history = Backfill::default();
    let it = &mut history;
    let reason = |pod, reason| format!(r#"{},reason="{reason}""#, app(pod));
    for pod in ["both", "cadvisor", "crash", "early", "job", "looping"] {
        steady(it, &app(pod), 0..=90);
    }
    // Its two reports fall in different pieces.
    count(it, EVENTS, "both", &[58]);
    count(it, RESTARTS, "both", &[61]);
    hold(it, LAST_REASON, &reason("both", "OOMKilled"), 61..=90, 1.0);
    hold(it, "container_spec_memory_limit_bytes", &app("both"), 0..=90, 5e8);

    hold(it, EVENTS, &app("cadvisor"), 20..=90, 1.0);

    count(it, RESTARTS, "crash", &[30]);
    hold(it, LAST_REASON, &reason("crash", "Error"), 30..=90, 1.0);

    count(it, EVENTS, "early", &[-100]);
    count(it, RESTARTS, "early", &[-100]);
    hold(it, LAST_REASON, &reason("early", "OOMKilled"), 0..=90, 1.0);

    let ended = "kube_pod_container_status_terminated_reason";
    hold(it, ended, &reason("job", "OOMKilled"), 40..=90, 1.0);

    count(it, RESTARTS, "looping", &[10, 12, 70]);
    hold(it, LAST_REASON, &reason("looping", "OOMKilled"), 10..=90, 1.0);
    let memory = format!(r#"{},resource="memory""#, app("looping"));
    hold(it, "kube_pod_container_resource_limits", &memory, 0..=50, 4e8);
    hold(it, "kube_pod_container_resource_limits", &memory, 51..=90, 6e8);

    let (usage, _) = samples(&Prometheus::start(&history, &[]), 90);
    let kills = |pod: &str| -> Vec<_> {
        let all = usage[pod].iter();
        all.filter_map(|it| Some(((it.time - time(0)) / 60, it.oom_kill?))).collect()
    };
    assert_eq!(kills("both"), [(58, 500_000_000)]);
    assert_eq!(kills("cadvisor"), [(20, 0)]);
    assert_eq!(kills("crash"), []);
    assert_eq!(kills("early"), []);
    assert_eq!(kills("job"), [(40, 0)]);
    assert_eq!(kills("looping"), [(10, 400_000_000), (12, 400_000_000), (70, 600_000_000)]);
}
