//! The process's own CPU time, memory and age, read at each scrape.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{Counter, Gauge, PullingGauge, Registry};
use rustix::time::{ClockId, clock_gettime};

use super::register;

pub fn add_to(registry: &Registry) {
    let started = Gauge::new("process_start_time_seconds", "Start, in seconds since the epoch");
    register(registry, started).set(Timestamp::now().as_duration().as_secs_f64());
    let cpu = Counter::new("process_cpu_seconds_total", "User and system time");
    register(registry, cpu.map(CpuTime));
    if resident_bytes().is_some() {
        let read = Box::new(|| resident_bytes().unwrap_or(f64::NAN));
        register(
            registry,
            PullingGauge::new("process_resident_memory_bytes", "Memory in RAM", read),
        );
    }
}

fn resident_bytes() -> Option<f64> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: f64 = sizes.split_whitespace().nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size() as f64)
}

#[derive(Clone)]
struct CpuTime(Counter);

impl Collector for CpuTime {
    fn desc(&self) -> Vec<&Desc> {
        self.0.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let used = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        self.0.inc_by((used.as_secs_f64() - self.0.get()).max(0.0));
        self.0.collect()
    }
}
