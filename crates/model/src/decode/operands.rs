//! The pods that an operator makes of a custom resource, by the paths in [`table`].
//!
//! Each set is written as a StatefulSet, and read by the decoder of those.

mod table;

use serde_json::{Map, Value, json};

use self::table::{EXCLUSIVE_TOPOLOGY, MIN_AVAILABLE, Pvcs, QUEUE, RELOADER, Row, TABLE};
use super::Options;
use super::container::requests_and_limits;
use super::reader::Reader;
use super::workload::workload;
use crate::{Container, Other, PodGroup, Workload, WorkloadKind};

const REQUIRED_APART: &str =
    "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";

/// `None` if any of them cannot be told.
pub(super) fn pods_of(other: &Other, object: &Value) -> Option<Vec<Workload>> {
    let options = Options { default_namespace: &other.namespace, ..Options::default() };
    let whole = Part { name: &other.name, object, key: String::new(), value: object };
    let mut sets = Vec::new();
    for row in TABLE.iter().filter(|it| it.group == other.group && it.kinds.contains(&&*other.kind))
    {
        for part in whole.parts(row.parts).into_iter().filter(|it| it.holds(row.when)) {
            let json = part.stateful_set(row)?.to_string();
            let set =
                workload(&mut Reader::new(&json), WorkloadKind::StatefulSet, &options).ok()?;
            sets.push(set);
        }
    }
    Some(sets)
}

/// What the operator would write into a PodGroup or an affinity, and could keep its pods waiting.
pub(super) fn unsupported(other: &Other, object: &Value) -> Option<String> {
    let whole = Part { name: &other.name, object, key: String::new(), value: object };
    let jobs = whole.parts("/spec/replicatedJobs/*");
    let is_exclusive = jobs.iter().chain([&whole]).any(|it| it.get(EXCLUSIVE_TOPOLOGY).is_some());
    let pods: u64 = other.pods.iter().map(|set| u64::from(set.replicas.unwrap_or(1))).sum();
    let least = whole.get(MIN_AVAILABLE).and_then(Value::as_u64).filter(|least| *least > pods);
    let queue = Some(whole.text(QUEUE)).filter(|name| name != "default");
    let exclusive = is_exclusive.then(|| "an exclusive topology".into());
    exclusive
        .or(least.map(|least| format!("{least} pods at once, of its {pods}")))
        .or(queue.map(|name| PodGroup::describe_queue(&name)))
}

/// Whether its size is only the operator's default, so that a pod which exists knows better.
pub fn has_assumed_size(container: &Container) -> bool {
    let (name, size) = RELOADER;
    container.name == name
        && requests_and_limits(&mut Reader::new(size)).is_ok_and(|(requests, limits)| {
            requests == container.requests && limits == container.limits
        })
}

struct Part<'a> {
    /// The object's.
    name: &'a str,
    object: &'a Value,
    key: String,
    value: &'a Value,
}

impl<'a> Part<'a> {
    fn stateful_set(&self, row: &Row) -> Option<Value> {
        if row.needs.is_some_and(|path| self.get(path).is_none()) {
            return None;
        }
        let requirement = |&(key, value): &(&str, &str)| match value.strip_prefix('!') {
            Some(value) => json!({"key": key, "operator": "NotIn", "values": [value]}),
            None => json!({"key": key, "operator": "In", "values": [self.fill(value)]}),
        };
        let selector =
            json!({"matchExpressions": Value::from_iter(row.selector.iter().map(requirement))});
        let claims = row.claims.iter().flat_map(|claims| {
            self.parts(claims.parts).into_iter().filter_map(|part| part.claim(claims))
        });
        Some(json!({
            "metadata": {"name": self.fill(row.name)},
            "spec": {
                "replicas": self.count(row)?,
                "podManagementPolicy": "Parallel",
                "template": self.template(row, &selector)?,
                "selector": selector,
                "volumeClaimTemplates": Value::from_iter(claims),
            },
        }))
    }

    fn count(&self, row: &Row) -> Option<u32> {
        if row.unless.is_some_and(|it| self.holds(&[it])) {
            return Some(0);
        }
        let number = |path: &str| self.text(path).parse::<u32>().ok();
        let mut least = row.at_least.map_or(Some(0), number)?;
        row.count.iter().try_fold(1, |count: u32, factor| {
            let factor = match (factor.strip_suffix(" - 1"), factor.split_once(" up to ")) {
                (Some(path), _) => number(path)?.saturating_sub(1),
                (_, Some((path, most))) => number(path)?.min(number(most).unwrap_or(u32::MAX)),
                _ => number(factor)?,
            };
            count.checked_mul(factor.max(std::mem::take(&mut least)))
        })
    }

    fn template(&self, row: &Row, selector: &Value) -> Option<Value> {
        let mut template = Value::Null;
        for &(from, to) in row.fields {
            if let Some(value) = self.get(from) {
                *place(&mut template, to)? = value.clone();
            }
        }
        let labels = mapping(place(&mut template, "/metadata/labels")?)?;
        for &(key, value) in row.labels.iter().chain(row.selector) {
            if !value.starts_with('!') {
                labels.insert(key.into(), self.fill(value).into());
            }
        }
        let containers = list(place(&mut template, "/spec/containers")?)?;
        for &(name, path) in row.containers {
            // A user's container of the same name is a patch of the operator's.
            if !containers.iter().any(|it| it["name"] == name) {
                containers.push(json!({"name": name}));
            }
            let container = containers.iter_mut().find(|it| it["name"] == name)?;
            let resources = place(container, "/resources")?;
            if resources.is_null() {
                *resources =
                    self.get(path).cloned().or_else(|| path.parse().ok()).unwrap_or_default();
            }
        }
        if let Some(apart) = row.apart.as_ref().filter(|it| self.holds(it.when)) {
            let term =
                json!({"labelSelector": selector, "topologyKey": self.text(apart.topology_key)});
            list(place(&mut template, REQUIRED_APART)?)?.push(term);
        }
        Some(template)
    }

    fn claim(&self, claims: &Pvcs) -> Option<Value> {
        Some(json!({
            "metadata": {"name": self.fill(claims.name)},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": self.get(claims.class),
                "resources": {"requests": {"storage": self.get(claims.size)?}},
            },
        }))
    }

    fn parts(&self, path: &str) -> Vec<Part<'a>> {
        let part = |key: String, value| Part { key, value, ..*self };
        match (path.ends_with("/*"), self.get(path.trim_end_matches("/*"))) {
            (true, Some(Value::Array(items))) => {
                items.iter().enumerate().map(|(at, it)| part(at.to_string(), it)).collect()
            }
            (true, Some(Value::Object(fields))) => {
                fields.iter().map(|(key, it)| part(key.to_lowercase(), it)).collect()
            }
            (_, value) => Vec::from_iter(value.map(|it| part(String::new(), it))),
        }
    }

    fn get(&self, paths: &str) -> Option<&'a Value> {
        let find = |path: &str| match path.strip_prefix('$') {
            Some(path) => self.object.pointer(path),
            None => self.value.pointer(path),
        };
        paths.split('|').filter_map(find).find(|it| !it.is_null() && *it != "")
    }

    fn text(&self, paths: &str) -> String {
        match self.get(paths) {
            Some(Value::String(text)) => text.clone(),
            Some(value) => value.to_string(),
            None => paths.split('|').find(|it| !it.starts_with(['/', '$'])).unwrap_or("").into(),
        }
    }

    fn holds(&self, conditions: &[(&str, &str)]) -> bool {
        conditions.iter().all(|(path, value)| match value.strip_prefix('!') {
            Some(value) => self.text(path) != value,
            None => self.text(path) == *value,
        })
    }

    fn fill(&self, pattern: &str) -> String {
        let pattern = pattern.replace("{name}", self.name).replace("{key}", &self.key);
        let pieces = pattern.split(['{', '}']).enumerate();
        pieces.map(|(at, it)| if at % 2 == 1 { self.text(it) } else { it.into() }).collect()
    }
}

/// The value at a path, which is made if it is absent.
fn place<'a>(value: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let step = |value: &'a mut Value, key| Some(mapping(value)?.entry(key).or_insert(Value::Null));
    path.split('/').skip(1).try_fold(value, step)
}

fn mapping(value: &mut Value) -> Option<&mut Map<String, Value>> {
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut()
}

fn list(value: &mut Value) -> Option<&mut Vec<Value>> {
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut()
}
