//! The agent's own metrics.

use prometheus::{IntCounter, IntGauge, Opts, Registry};

use crate::metrics::register;

pub struct Metrics {
    pub writes: IntCounter,
    pub is_current: IntGauge,
}

impl Metrics {
    pub fn new(registry: &Registry) -> Self {
        let named = |name: &str, help: &str| Opts::new(name, help).namespace("kubefit_agent");
        let writes = named("writes_total", "Reports written");
        let is_current = named("report_current", "1 while the object holds this agent's last read");
        Self {
            writes: register(registry, IntCounter::with_opts(writes)),
            is_current: register(registry, IntGauge::with_opts(is_current)),
        }
    }
}
