//! Whether one container's usage comes from several clusters, told from its other labels.
//!
//! No label is reserved for the cluster, so the less a label's name says, the more the usage has
//! to show.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{ContainerId, ReplicaId, Sample, Text};

use super::Series;
use super::series::{CONTAINER, NAMESPACE, POD, WORKLOAD, spell_id};
use super::words::words;

/// A label with more values than this is not listed in full, and unless its name says so, it does
/// not count clusters.
const MOST_VALUES: usize = 32;
/// A restarted container lingers for five minutes, so a few moments show nothing.
const FEWEST_DISAGREEMENTS: u64 = 10;

/// What a label's name says of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Two values are two clusters.
    Cluster,
    /// Two values are two clusters if they run side by side.
    Unknown,
    /// It varies within a cluster, but one pod has the same usage under all its values.
    Local,
}

impl Scope {
    /// `None` for what never tells clusters apart: a pod's identity or state, or which replica of
    /// a Prometheus scraped it.
    pub fn of(label: &str) -> Option<Self> {
        const NEVER: &str = "replica replicas ha shard cpu memory mem uid image hash revision \
            version status phase state ready reason restarts age limit limits request requests \
            note notes comment comments unit date time day weekday hour";
        const CLUSTER: &str = "cluster clustername env environment region tenant prometheus \
            datacenter dc site stage context project account org";
        const LOCAL: &str = "job instance node nodename host hostname ip endpoint service path \
            zone az pool nodepool nodegroup arch os type kind owner";
        let words = words(label);
        let has = |list: &str| list.split(' ').any(|it| words.iter().any(|word| word == it));
        let is_identity = [NAMESPACE, WORKLOAD, POD, CONTAINER, &["__name__", "id", "name"]]
            .iter()
            .any(|names| names.iter().any(|name| name.eq_ignore_ascii_case(label)));
        if is_identity || has(NEVER) {
            None
        } else if has(LOCAL) {
            Some(Self::Local)
        } else {
            Some(if has(CLUSTER) { Self::Cluster } else { Self::Unknown })
        }
    }
}

/// What is known of where one container's samples come from. Seeing a thing twice changes nothing.
#[derive(Default)]
pub struct Origins {
    labels: BTreeMap<Text, Label>,
}

struct Label {
    scope: Scope,
    /// The first and the last time of each.
    values: BTreeMap<Text, (i64, i64)>,
    first_values: HashMap<ReplicaId, Text>,
    varies_within_a_pod: bool,
}

/// How well the samples of one pod and moment agree.
#[derive(Clone, Copy, Default)]
pub struct Agreement {
    moments: u64,
    differing: u64,
    far_apart: u64,
}

/// A label under which one container runs in several clusters.
pub struct Clusters {
    pub label: Text,
    pub values: Vec<Text>,
}

impl Origins {
    pub fn see(
        &mut self,
        (name, scope): (&str, Scope),
        value: &str,
        replica: ReplicaId,
        (first, last): (i64, i64),
    ) {
        if value.is_empty() {
            return;
        }
        let label = match self.labels.get_mut(name) {
            Some(label) => label,
            None => self.labels.entry(name.into()).or_insert(Label {
                scope,
                values: BTreeMap::new(),
                first_values: HashMap::new(),
                varies_within_a_pod: false,
            }),
        };
        if let Some(span) = label.values.get_mut(value) {
            *span = (span.0.min(first), span.1.max(last));
        } else if label.values.len() <= MOST_VALUES {
            label.values.insert(value.into(), (first, last));
        }
        if scope == Scope::Unknown {
            label.varies_within_a_pod |=
                *label.first_values.entry(replica).or_insert_with(|| value.into()) != value;
        }
    }

    /// Its points must be in the order of time.
    pub fn see_series(&mut self, series: &Series, replica: ReplicaId) {
        if let (Some(first), Some(last)) = (series.points.first(), series.points.last()) {
            for (name, scope, value) in scoped_labels(series) {
                self.see((name, scope), value, replica, (first.0 as i64, last.0 as i64));
            }
        }
    }

    pub fn several(&self, agreement: Agreement) -> Option<Clusters> {
        let Agreement { moments, differing, far_apart } = agreement;
        let shows_several = |label: &Label| {
            let is_named = label.scope == Scope::Cluster;
            let could_be = label.scope == Scope::Unknown && label.values.len() <= MOST_VALUES;
            // Otherwise it is a state that pods pass through, or the same scrape twice.
            let parts_usage = !label.varies_within_a_pod || differing > 0;
            label.values.len() > 1
                && (is_named
                    || could_be && parts_usage && label.runs_side_by_side()
                    || far_apart >= FEWEST_DISAGREEMENTS && 4 * far_apart >= moments)
        };
        let found = self.labels.iter().filter(|(_, label)| shows_several(label));
        let (name, label) = found.min_by_key(|(_, label)| (label.scope, label.values.len()))?;
        Some(Clusters { label: name.clone(), values: label.values.keys().cloned().collect() })
    }
}

/// The labels that could tell clusters apart.
pub fn scoped_labels(series: &Series) -> impl Iterator<Item = (&str, Scope, &str)> {
    // A common scrape configuration copies all of a node's labels, whatever their names.
    let has_node_labels = series.labels.contains_key("kubernetes_io_hostname");
    series.labels.iter().filter_map(move |(name, value)| {
        let scope = match Scope::of(name)? {
            Scope::Unknown if has_node_labels => Scope::Local,
            scope => scope,
        };
        Some((name.as_str(), scope, value.as_str()))
    })
}

impl Label {
    /// Whether two values share half of the time of the shorter one.
    fn runs_side_by_side(&self) -> bool {
        let spans = || self.values.values();
        spans().enumerate().any(|(at, a)| {
            spans().take(at).any(|b| {
                let shared = a.1.min(b.1) - a.0.max(b.0);
                2 * shared >= (a.1 - a.0).min(b.1 - b.0)
            })
        })
    }
}

impl Agreement {
    /// Merges the samples of one pod and moment into one with the highest values.
    pub fn merge(&mut self, twins: &[Sample]) -> Sample {
        let mut merged = twins[0];
        let (mut differs, mut is_far_apart) = (false, false);
        for twin in &twins[1..] {
            if let (Some(a), Some(b)) = (merged.memory_bytes, twin.memory_bytes) {
                is_far_apart |= a.abs_diff(b) > a.max(b) / 4;
            }
            for (kept, other) in [
                (&mut merged.cpu_millis, twin.cpu_millis),
                (&mut merged.memory_bytes, twin.memory_bytes),
                (&mut merged.oom_kill, twin.oom_kill),
            ] {
                differs |= kept.is_some() && other.is_some() && *kept != other;
                *kept = other.max(*kept);
            }
            merged.throttled |= twin.throttled;
        }
        self.moments += 1;
        self.differing += u64::from(differs);
        // Without a pod's name, these may be replicas.
        self.far_apart += u64::from(is_far_apart && merged.replica != ReplicaId::default());
        merged
    }

    /// At how many moments the values differed.
    pub fn differing(&self) -> u64 {
        self.differing
    }
}

impl Clusters {
    pub fn cause(&self, id: &ContainerId) -> String {
        const SHOWN: usize = 5;
        let shown: Vec<_> = self.values.iter().take(SHOWN).map(|it| format!("\"{it}\"")).collect();
        let more = if self.values.len() > SHOWN { " and others" } else { "" };
        format!(
            "the usage of {} seems to come from several clusters: its `{}` is {}{more}",
            spell_id(id),
            self.label,
            shown.join(", ")
        )
    }
}
