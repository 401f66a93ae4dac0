//! The PromQL that is sent.

use kubefit_input::{NOTABLE_THROTTLING, PERIODS_A_SECOND};

use super::Source;

pub(super) const STEP: i64 = 60;
/// The first that holds two scrapes is used: a longer one flattens peaks.
pub(super) const RATE_WINDOWS: [&str; 3] = ["2m", "5m", "15m"];

/// `max by` these counts a container once, however many jobs scrape it or cgroups it has had.
const CONTAINER: &str = "namespace, pod, container";
/// These change when a container restarts. Usage keeps all others, for any may name a cluster.
const LIFETIME: &str = "id, name, image";
/// Without `container` a series is a whole pod's or node's; `POD` is the pause container.
const REAL: &str = r#"pod!="", container!="", container!="POD""#;

/// Who tells of an OOM kill. Each misses some, and all may tell of the same one.
#[derive(Clone, Copy)]
pub(super) enum KillMetric {
    Cadvisor,
    Restart,
    Termination,
}

impl KillMetric {
    pub const ALL: [Self; 3] = [Self::Cadvisor, Self::Restart, Self::Termination];
}

pub(super) struct Queries {
    /// The user's matchers, each after a comma.
    scope: String,
}

impl Queries {
    pub fn new(source: &Source) -> Self {
        let namespace = source.namespace.iter().map(|name| ("namespace", name));
        let labels = source.labels.iter().map(|label| (label.name.as_str(), &label.value));
        // Every JSON string is a PromQL string of the same text.
        let matcher = |(name, value): (&str, &String)| {
            format!(", {name}={}", serde_json::Value::from(value.as_str()))
        };
        Self { scope: namespace.chain(labels).map(matcher).collect() }
    }

    pub fn scope(&self) -> Option<&str> {
        self.scope.strip_prefix(", ")
    }

    pub fn cpu(&self, window: &str) -> String {
        let seconds = self.of_containers("container_cpu_usage_seconds_total", "");
        format!("max without ({LIFETIME}) (sum without (cpu) (rate({seconds}[{window}])))")
    }

    /// Just under a step, for before Prometheus 3 a window includes both its ends.
    pub fn memory(&self) -> String {
        let bytes = self.of_containers("container_memory_working_set_bytes", "");
        format!("max without ({LIFETIME}) (max_over_time({bytes}[59999ms]))")
    }

    /// Has a point at each step in which a container was throttled.
    pub fn throttling(&self, window: &str) -> String {
        let [throttled, all, seconds] =
            ["throttled_periods", "periods", "throttled_seconds"].map(|it| {
                let counter = self.of_containers(&format!("container_cpu_cfs_{it}_total"), "");
                format!("rate({counter}[{window}])")
            });
        format!(
            "max by ({CONTAINER}) ({throttled} / {all} or {throttled} / {PERIODS_A_SECOND} \
             or {seconds}) >= {NOTABLE_THROTTLING}"
        )
    }

    /// Has a point at each step in which `metric` saw a kill.
    pub fn kills(&self, metric: KillMetric) -> String {
        let restarts = self.of_containers("kube_pod_container_status_restarts_total", "");
        let killed = |metric| self.of_containers(metric, r#", reason="OOMKilled""#);
        let seen = match metric {
            KillMetric::Cadvisor => {
                let events = self.of_containers("container_oom_events_total", "");
                risen(&events, "id", &events)
            }
            KillMetric::Restart => format!(
                "({}) and on ({CONTAINER}) ({} > 0)",
                risen(&restarts, "uid", &restarts),
                killed("kube_pod_container_status_last_terminated_reason")
            ),
            KillMetric::Termination => {
                risen(&killed("kube_pod_container_status_terminated_reason"), "uid", &restarts)
            }
        };
        format!("max by ({CONTAINER}) ({seen})")
    }

    /// The memory limit at each of those points.
    pub fn limits_at_kills(&self, metric: KillMetric) -> String {
        let [declared, enforced] = [
            self.of_containers("kube_pod_container_resource_limits", r#", resource="memory""#),
            self.of_containers("container_spec_memory_limit_bytes", ""),
        ]
        .map(|limit| format!("max by ({CONTAINER}) (max_over_time({limit}[5m]))"));
        format!("({enforced} or {declared}) and {}", self.kills(metric))
    }

    /// One series for each pod, ReplicaSet and Job of the last `seconds`.
    pub fn owners(&self, seconds: i64) -> String {
        [("pod", "pod"), ("replicaset", "replicaset"), ("job", "job_name")]
            .map(|(kind, label)| {
                format!(
                    "max by (namespace, {label}, owner_kind, owner_name) (max_over_time(\
                     kube_{kind}_owner{{owner_is_controller!=\"false\"{}}}[{seconds}s]))",
                    self.scope
                )
            })
            .join(" or ")
    }

    fn of_containers(&self, metric: &str, matchers: &str) -> String {
        format!("{metric}{{{REAL}{matchers}{}}}", self.scope)
    }
}

/// Where `counter` is above what it was. A new series rises from zero, but only if `scraped`
/// shows that it is new, and not just the first that Prometheus has kept.
fn risen(counter: &str, lifetime: &str, scraped: &str) -> String {
    let now = format!("max by ({CONTAINER}, {lifetime}) ({counter} > 0)");
    let before =
        format!("max by ({CONTAINER}, {lifetime}) (max_over_time({counter}[10m] offset 1m))");
    format!("{now} > ({before} or (0 * {now} and on () count({scraped} offset 5m)))")
}
