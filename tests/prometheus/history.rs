//! Histories as cAdvisor and kube-state-metrics would have left them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use kubefit_live::prometheus::{self, Error, Source};
use kubefit_model::Sample;
use kubefit_model::Usage;
use kubefit_testkit::{Backfill, Prometheus};

/// 2025-03-01T00:00:00Z
const START: i64 = 1_740_787_200;
pub const CPU: &str = "container_cpu_usage_seconds_total";
pub const MEMORY: &str = "container_memory_working_set_bytes";

pub fn time(minute: i64) -> i64 {
    START + 60 * minute
}

pub fn stamp(minute: i64) -> Timestamp {
    Timestamp::from_second(time(minute)).unwrap()
}

pub fn app(pod: &str) -> String {
    format!(r#"namespace="shop",pod="{pod}",container="app""#)
}

pub fn hold(
    it: &mut Backfill,
    metric: &str,
    labels: &str,
    minutes: RangeInclusive<i64>,
    value: f64,
) {
    minutes.for_each(|minute| it.add(metric, labels, time(minute), value));
}

/// A quarter of a core and 300 MB.
pub fn steady(it: &mut Backfill, labels: &str, minutes: impl Iterator<Item = i64>) {
    for minute in minutes {
        it.add(CPU, labels, time(minute), 1e4 + 15.0 * minute as f64);
        it.add(MEMORY, labels, time(minute), 3e8);
    }
}

/// An hour of the pod `web-0`.
pub fn plain() -> Backfill {
    let mut history = Backfill::default();
    steady(&mut history, &app("web-0"), -5..=60);
    history
}

/// Every sample of the first `minutes`, by workload, and the notes.
pub fn samples(server: &Prometheus, minutes: i64) -> (BTreeMap<String, Vec<Sample>>, Vec<String>) {
    let usage = read(&server.url(), minutes).unwrap();
    let named = usage.containers.into_iter().map(|(id, all)| (id.workload.into(), all));
    (named.collect(), usage.notes)
}

pub fn read(url: &str, minutes: i64) -> Result<Usage<Vec<Sample>>, Error> {
    let source = Source {
        url: url.into(),
        token: None,
        headers: Vec::new(),
        ca_file: None,
        namespace: None,
        labels: Vec::new(),
        since: stamp(0),
        until: stamp(minutes),
    };
    prometheus::read(&source, |_| Vec::new(), |all, sample| all.push(*sample))
}
