//! The autoscaler's own metrics.

use prometheus::{IntCounterVec, IntGauge, Opts, Registry};

use crate::metrics::register;

#[derive(Clone)]
pub struct Metrics {
    writes: IntCounterVec,
    pub last_usage: IntGauge,
    pub only_recommends: IntGauge,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Self {
        let named = |name: &str, help: &str| Opts::new(name, help).namespace("kubefit_autoscaler");
        let gauge = |name, help| register(registry, IntGauge::with_opts(named(name, help)));
        let writes = named("writes_total", "Statuses, checkpoints, resizes and evictions");
        Self {
            writes: register(registry, IntCounterVec::new(writes, &["kind", "result"])),
            last_usage: gauge("last_usage_timestamp_seconds", "When metrics.k8s.io was last read"),
            only_recommends: gauge("only_recommends", "1 while stock VPA resizes the pods"),
        }
    }

    pub fn wrote(&self, kind: &str, is_done: bool) {
        self.writes.with_label_values(&[kind, if is_done { "done" } else { "failed" }]).inc();
    }
}
