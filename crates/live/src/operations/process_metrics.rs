//! The process's own CPU time, memory and age. The collector of `prometheus` counts whole seconds,
//! which is too coarse for a process that mostly waits.

use jiff::Timestamp;
use procfs::WithCurrentSystemInfo;
use procfs::process::{Process, Stat};
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{Counter, Gauge, PullingGauge, Registry};

use crate::metrics::register;

pub fn add_to(registry: &Registry) {
    let started = Gauge::new("process_start_time_seconds", "Start, in seconds since the epoch");
    register(registry, started).set(Timestamp::now().as_duration().as_secs_f64());
    register(
        registry,
        Counter::new("process_cpu_seconds_total", "User and system time").map(CpuTime),
    );
    let resident = Box::new(|| stat().map_or(f64::NAN, |stat| stat.rss_bytes().get() as f64));
    register(
        registry,
        PullingGauge::new("process_resident_memory_bytes", "Memory in RAM", resident),
    );
}

fn stat() -> Option<Stat> {
    Process::myself().and_then(|process| process.stat()).ok()
}

#[derive(Clone)]
struct CpuTime(Counter);

impl Collector for CpuTime {
    fn desc(&self) -> Vec<&Desc> {
        self.0.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let ticks = stat().map_or(0, |stat| stat.utime + stat.stime);
        self.0.inc_by((ticks as f64 / procfs::ticks_per_second() as f64 - self.0.get()).max(0.0));
        self.0.collect()
    }
}
