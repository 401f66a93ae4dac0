//! Whose usage a series is, told from its labels or its legend.

use kubefit_model::{CollectSorted, ContainerId};

use super::measure::{Measure, Metric};
use super::{Series, workload_of_pod};
use crate::Error;

/// Names of labels and of columns, the best first.
pub const NAMESPACE: &[&str] = &["namespace", "namespace_name", "kubernetes_namespace", "ns"];
pub const WORKLOAD: &[&str] =
    &["workload", "workload_name", "deployment", "deployment_name", "statefulset", "daemonset"];
pub const POD: &[&str] = &["pod", "pod_name", "kubernetes_pod_name"];
pub const CONTAINER: &[&str] = &["container", "container_name"];

/// Parts that are not known are empty.
#[derive(Clone, Copy, Default)]
pub struct Owner<'a> {
    pub namespace: &'a str,
    pub workload: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
}

impl<'a> Owner<'a> {
    /// `None` for a pause container, or the cgroup of a pod or a node.
    pub fn of(series: &'a Series) -> Result<Option<Self>, Error> {
        let first = |names: &[&str]| {
            let mut values = names.iter().map(|name| series.label(name));
            values.find(|value| !value.is_empty()).unwrap_or_default()
        };
        let [namespace, workload, pod, container] =
            [NAMESPACE, WORKLOAD, POD, CONTAINER].map(first);
        let owner = Self { namespace, workload, pod, container };
        let is_cgroup = !series.label("id").is_empty();
        if owner.is_pause() || is_cgroup && (container.is_empty() || owner.is_nameless()) {
            Ok(None)
        } else if owner.is_nameless() {
            Err(Error::new(format!("the series {} names no pod or workload", spell(series)))
                .help("keep the labels: `sum by (namespace, pod, container) (...)`"))
        } else if !matches!(series.label("cpu"), "" | "total") {
            Err(Error::new(format!("the series {} is of one processor only", spell(series)))
                .help("add them up: `sum by (namespace, pod, container) (...)`"))
        } else {
            Ok(Some(owner))
        }
    }

    pub fn is_pause(&self) -> bool {
        self.container == "POD"
    }

    pub fn is_nameless(&self) -> bool {
        self.workload.is_empty() && self.pod.is_empty()
    }
}

pub fn spell_id(id: &ContainerId) -> String {
    let parts = [&id.namespace, &id.workload, &id.container].map(|part| part.as_str());
    parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("/")
}

pub fn spell(series: &Series) -> String {
    let labels = series.labels.iter().filter(|(name, _)| *name != "__name__");
    let labels: Vec<_> = labels.map(|(name, value)| format!("{name}=\"{value}\"")).collect();
    format!("{}{{{}}}", series.label("__name__"), labels.join(", "))
}

/// The labels that a legend stands for, and what it measures if it says.
pub fn parse_legend(legend: &str) -> Result<(Series, Option<Metric>), Error> {
    let parsed = match legend.split_once('{') {
        Some((name, labels)) => label_set(name.trim(), labels),
        None => names(legend),
    };
    parsed.ok_or_else(|| {
        Error::new(format!("cannot tell which workload the series \"{legend}\" is of"))
            .help("set the legend to `{{namespace}}/{{pod}}/{{container}}`, and export it again")
    })
}

fn label_set(name: &str, labels: &str) -> Option<(Series, Option<Metric>)> {
    let mut series = Series::default();
    let (labels, tail) = labels.rsplit_once('}')?;
    let mut rest = labels.trim();
    while !rest.is_empty() {
        let (label, after) = rest.split_once('=')?;
        // An unnamed series has its query for a legend, where patterns and exclusions name nobody.
        let is_exact = !after.starts_with('~') && !label.ends_with('!');
        let after = after.trim_start_matches('~');
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if is_exact {
            series.labels.insert(label.trim().to_owned(), value.trim().to_owned());
        }
        rest = after.trim_start_matches([',', ' ']);
    }
    let name = Some(series.label("__name__")).filter(|it| !it.is_empty()).unwrap_or(name);
    // A query goes on after its labels, and may scale its values there.
    let query = if tail.contains(['*', '/']) { &format!("{name}{tail}") } else { name };
    let metric = (!name.is_empty() && !name.starts_with("Value")).then(|| Metric::of(query));
    Some((series, metric))
}

fn names(legend: &str) -> Option<(Series, Option<Metric>)> {
    // The lines that dashboards draw beside the usage.
    const GUIDES: [&str; 10] = [
        "request",
        "requests",
        "requested",
        "limit",
        "limits",
        "quota",
        "capacity",
        "total",
        "throttled",
        "throttling",
    ];
    const KINDS: [&str; 6] =
        ["deployment", "statefulset", "daemonset", "replicaset", "job", "cronjob"];
    let is_in = |list: &[&str], part: &str| list.iter().any(|it| it.eq_ignore_ascii_case(part));
    let is_pod = |name: &str| workload_of_pod(name) != name;

    let parts = legend.split(['/', ' ', ':', '|', ',', '(', ')', '[', ']', '_']);
    // Grafana numbers the series that share a legend.
    let parts: Vec<_> =
        parts.filter(|it| !it.bytes().all(|b| b == b'-' || b.is_ascii_digit())).collect();
    if parts.iter().any(|part| is_in(&GUIDES, part)) {
        return Some((Series::default(), Some(Metric::Other)));
    }
    // The longest run of words at either end that names a measure.
    let cuts = (1..parts.len()).flat_map(|at| {
        let (names, last) = parts.split_at(at);
        let (first, rest) = parts.split_at(parts.len() - at);
        [(names, last), (rest, first)]
    });
    let (names, measure) = cuts
        .filter(|(_, words)| !words.iter().any(|word| word.contains('-')))
        .find_map(|(names, words)| Some((names, Some(Measure::of_column(&words.join(" "))?))))
        .unwrap_or((&parts, None));

    let labels: &[(&str, &str)] = match *names {
        [name] if is_pod(name) => &[("pod", name)],
        [name] => &[("workload", name)],
        [kind, name] if is_in(&KINDS, kind) => &[("workload", &format!("{kind}/{name}"))],
        [namespace, pod] if is_pod(pod) && !is_pod(namespace) => {
            &[("namespace", namespace), ("pod", pod)]
        }
        [pod, container] if is_pod(pod) && !is_pod(container) => {
            &[("pod", pod), ("container", container)]
        }
        [namespace, kind, name] if is_in(&KINDS, kind) => {
            &[("namespace", namespace), ("workload", &format!("{kind}/{name}"))]
        }
        [namespace, pod, container]
            if is_pod(pod)
                || legend.matches('/').count() == 2 && !is_pod(namespace) && !is_pod(container) =>
        {
            &[("namespace", namespace), ("pod", pod), ("container", container)]
        }
        _ => return None,
    };
    let labels =
        labels.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect_sorted();
    Some((Series { labels, points: Vec::new() }, measure.map(Metric::Gauge)))
}
