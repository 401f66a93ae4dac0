//! What a column, a series or a file measures, and in which unit, told from its name.

use kubefit_model::Sample;

use super::signal::Signal;
use super::words::words;
use crate::{Error, sniff};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Cpu,
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    pub resource: Resource,
    /// How many millicores or bytes one stands for; `None` if the name does not say.
    pub unit: Option<f64>,
}

/// What a Prometheus metric or query gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Gauge(Measure),
    CpuSeconds,
    OomKills,
    /// One while a container's last exit had the reason in the series' label.
    ExitReason,
    /// And whether it is a counter.
    Throttling(Signal, bool),
    Other,
}

pub const CORE: f64 = 1000.0;

impl Resource {
    /// The unit, in millicores or bytes, if `word` is one of this resource.
    pub fn unit(self, word: &str) -> Option<f64> {
        let is_any = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
        match self {
            Self::Cpu if word == "m" || is_any(&["millicores", "millis", "mcores", "mcpu"]) => {
                Some(1.0)
            }
            Self::Cpu if is_any(&["cores", "core", "vcpu", "vcpus", "cpus"]) => Some(CORE),
            Self::Cpu if is_any(&["u", "µ", "μ", "microcores"]) => Some(1e-3),
            Self::Cpu if is_any(&["n", "nanocores"]) => Some(1e-6),
            Self::Cpu => None,
            Self::Memory if is_any(&["b", "byte", "bytes"]) => Some(1.0),
            // Grafana's "short" format.
            Self::Memory if word == "Mil" => Some(1e6),
            Self::Memory if word == "Bil" => Some(1e9),
            // A thousandth to Kubernetes, and a mebibyte to Docker.
            Self::Memory if word == "m" => None,
            Self::Memory => {
                let (first, rest) = word.as_bytes().split_first()?;
                let power = b"kmgtp".iter().position(|it| *it == first.to_ascii_lowercase())?;
                let base: f64 = match rest {
                    [] | [b'b' | b'B'] => 1000.0,
                    [b'i' | b'I'] | [b'i' | b'I', b'b' | b'B'] => 1024.0,
                    _ => return None,
                };
                Some(base.powi(power as i32 + 1))
            }
        }
    }

    pub fn usual_unit(self) -> f64 {
        if self == Self::Cpu { CORE } else { 1.0 }
    }

    /// In millicores or bytes, what a running container can use: at least a page of memory, and no
    /// more than the largest machines have.
    pub fn possible(self) -> std::ops::RangeInclusive<f64> {
        if self == Self::Cpu { 0.0..=1024.0 * CORE } else { 4096.0..=(16u64 << 40) as f64 }
    }

    /// Records millicores or bytes.
    pub fn record(self, amount: f64, sample: &mut Sample) {
        let field =
            if self == Self::Cpu { &mut sample.cpu_millis } else { &mut sample.memory_bytes };
        *field = Some(amount.round() as u64);
    }

    fn named(word: &str) -> Option<Self> {
        match word {
            "cpu" | "cpus" | "vcpu" | "cores" | "millicores" | "mcpu" => Some(Self::Cpu),
            "memory" | "mem" | "ram" | "wss" | "working" | "workingset" => Some(Self::Memory),
            _ => None,
        }
    }
}

impl Measure {
    /// `cpu_cores` or `Memory usage (MiB)`, but not `cpu_limit`.
    pub fn of_column(name: &str) -> Option<Self> {
        const FILLERS: [&str; 12] = [
            "usage",
            "used",
            "use",
            "container",
            "pod",
            "k8s",
            "set",
            "in",
            "rate",
            "avg",
            "max",
            "peak",
        ];
        let words = words(name);
        let measure = Self::of_words(&words)?;
        let is_known = |word: &String| {
            Resource::named(word).is_some()
                || measure.resource.unit(word).is_some()
                || FILLERS.contains(&word.as_str())
        };
        (words.iter().all(is_known) && !name.contains('%')).then_some(measure)
    }

    /// Grafana names a file for its panel: `CPU Usage-data-2026-03-04 10_00_00.csv`.
    pub fn of_file(path: &str) -> Option<Self> {
        const OTHERS: [&str; 11] = [
            "throttl", "cfs", "periods", "request", "limit", "quota", "percent", "pct", "ratio",
            "pressure", "%",
        ];
        let name = sniff::file_name(path);
        let mut words = words(name);
        let is_other = |word: &String| OTHERS.iter().any(|other| word.starts_with(other));
        // Here a lone letter is no unit: `cpu-5m`.
        words.retain(|word| word.len() > 1);
        Self::of_words(&words).filter(|_| !name.contains('%') && !words.iter().any(is_other))
    }

    fn of_words(words: &[String]) -> Option<Self> {
        let mut named = words.iter().filter_map(|word| Resource::named(word));
        let resource = named.next().filter(|&first| named.all(|other| other == first))?;
        Some(Self { resource, unit: words.iter().find_map(|word| resource.unit(word)) })
    }
}

impl Metric {
    /// Of a metric's name, a recording rule's, or a query.
    pub fn of(query: &str) -> Self {
        let bare: String =
            query.split(['{', '}']).step_by(2).flat_map(str::split_whitespace).collect();
        let is_scaled = bare.contains('/')
            || bare
                .as_bytes()
                .array_windows()
                .any(|it| matches!(it, [b'*', b'0'..=b'9'] | [b'0'..=b'9', b'*']));
        let gauge = |resource: Resource| {
            Self::Gauge(Measure { resource, unit: Some(resource.usual_unit()) })
        };
        let is_rate = bare.contains("rate(") || bare.contains(':') && bare.contains("rate");
        if bare.contains("throttl") || bare.contains("cfs_periods") {
            Signal::of_query(&bare).map_or(Self::Other, |it| Self::Throttling(it.0, it.1))
        } else if is_scaled || bare.contains("increase(") || bare.contains("delta(") {
            Self::Other
        } else if bare.contains("cpu_usage_seconds_total") {
            if is_rate { gauge(Resource::Cpu) } else { Self::CpuSeconds }
        } else if is_rate {
            Self::Other
        } else if bare.contains("memory_working_set_bytes") {
            gauge(Resource::Memory)
        } else if bare.contains("container_oom_events_total") {
            Self::OomKills
        } else if bare.contains("terminated_reason") {
            Self::ExitReason
        } else {
            // cAdvisor's `container_memory_usage_bytes` counts the page cache.
            let measure =
                Measure::of_column(&bare).filter(|_| !bare.starts_with("container_memory"));
            measure.map_or(Self::Other, Self::Gauge)
        }
    }
}

pub fn untold(series: &str) -> Error {
    Error::new(format!("cannot tell whether \"{series}\" is CPU or memory usage"))
        .help("put `cpu` or `memory` in the file's name, and give the values in cores or bytes")
}
