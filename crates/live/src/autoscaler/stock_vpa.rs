//! Looks for the parts of stock VPA, at start and ever after. Its webhook is found by ours.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kubefit_model::{DEFAULT_RECOMMENDER, Key, Kind, Object, PodSpec, WorkloadKind};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Call, Client, Failure};
use crate::watch::wire::Metadata;
use kubefit_model::printable;

const LEASES: &str =
    "/apis/coordination.k8s.io/v1/leases?fieldSelector=metadata.namespace!%3Dkube-node-lease";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Recommender,
    /// The updater or the admission controller.
    Applier,
}

/// The pods and Deployments that run a part of VPA, as the watches show them.
#[derive(Clone, Default)]
pub struct StockVpaObjects(BTreeMap<Key, Part>);

/// Each names the object that gives the part away.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StockVpa {
    pub applier: Option<String>,
    /// One that serves our name.
    pub recommender: Option<String>,
}

#[derive(Deserialize)]
struct Leases {
    items: Vec<Lease>,
}

#[derive(Deserialize)]
struct Lease {
    metadata: Metadata,
    #[serde(default)]
    spec: Value,
}

impl Part {
    /// From the name of an image or an object.
    fn named(name: &str) -> Option<Self> {
        let rest = ["vpa-", "vertical-pod-autoscaler-"].into_iter();
        let mut rest = rest.flat_map(|prefix| name.split(prefix).skip(1));
        rest.find_map(|rest| match rest.split(['-', ':', '@']).next()? {
            "recommender" => Some(Self::Recommender),
            "updater" | "admission" => Some(Self::Applier),
            _ => None,
        })
    }

    fn running(name: &str, spec: &PodSpec) -> Option<Self> {
        let mut images = spec.containers.iter().filter_map(|it| it.image.rsplit('/').next());
        // kubefit may have taken over one of VPA's Deployments, name and all.
        let is_ours = images.clone().any(|image| image.starts_with("kubefit"));
        images.find_map(Self::named).or_else(|| Self::named(name).filter(|_| !is_ours))
    }
}

impl StockVpaObjects {
    /// Both return whether they have changed.
    pub fn changed(&mut self, object: &Object) -> bool {
        let part = match object {
            Object::Pod(pod) => Part::running(&pod.name, pod.spec())
                .filter(|_| !pod.terminating && !pod.is_finished()),
            Object::Workload(it) if it.kind == WorkloadKind::Deployment => {
                Part::running(&it.name, &it.template.spec).filter(|_| it.replicas != Some(0))
            }
            _ => return false,
        };
        match part {
            Some(part) => self.0.insert(object.key(), part) != Some(part),
            None => !self.0.is_empty() && self.deleted(&object.key()),
        }
    }

    pub fn deleted(&mut self, key: &Key) -> bool {
        self.0.remove(key).is_some()
    }

    /// Adds what the watches do not show: arguments and leases.
    pub async fn look(&self, client: &Client, recommender: &str) -> Result<StockVpa, Failure> {
        let mut stock_vpa = StockVpa::default();
        for (key, part) in &self.0 {
            let found = match part {
                Part::Applier => &mut stock_vpa.applier,
                Part::Recommender if serves(client, key, recommender).await? => {
                    &mut stock_vpa.recommender
                }
                Part::Recommender => continue,
            };
            found.get_or_insert_with(|| title(key.kind.name(), &key.namespace, &key.name));
        }
        let leases: Leases = client.json(&Call::get(LEASES.into())).await?;
        for lease in leases.items {
            let Some(holder) = lease.holder(Timestamp::now()) else { continue };
            // A recommender's pod says which name it serves; its lease does not.
            let is_explained = self.0.keys().any(|it| it.kind == Kind::Pod && it.name == holder);
            let is_default = recommender == DEFAULT_RECOMMENDER && !is_explained;
            let Metadata { namespace, name, .. } = &lease.metadata;
            let found = match name.as_str() {
                "vpa-recommender" | "vpa-recommender-lease" if is_default => {
                    &mut stock_vpa.recommender
                }
                "vpa-updater" | "vpa-admission-controller" => &mut stock_vpa.applier,
                _ => continue,
            };
            found.get_or_insert_with(|| title("Lease", namespace, name));
        }
        Ok(stock_vpa)
    }
}

impl Lease {
    /// The host that still renews it. A second duration allows for clocks that differ.
    fn holder(&self, now: Timestamp) -> Option<&str> {
        let renewed: Timestamp = self.spec["renewTime"].as_str()?.parse().ok()?;
        let seconds = self.spec["leaseDurationSeconds"].as_i64().unwrap_or(15).saturating_mul(2);
        let is_fresh = now.duration_since(renewed) <= SignedDuration::from_secs(seconds);
        let host = self.spec["holderIdentity"].as_str()?.split('_').next()?;
        Some(host).filter(|host| is_fresh && !host.is_empty() && !self.is_ours())
    }

    fn is_ours(&self) -> bool {
        self.spec["holderIdentity"].as_str().is_some_and(|holder| holder.contains("_kubefit-"))
    }
}

async fn serves(client: &Client, key: &Key, recommender: &str) -> Result<bool, Failure> {
    let Key { kind, namespace, name } = key;
    let (path, containers) = if *kind == Kind::Pod {
        (format!("/api/v1/namespaces/{namespace}/pods/{name}"), "/spec/containers")
    } else {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
        (path, "/spec/template/spec/containers")
    };
    match client.json::<Value>(&Call::get(path)).await {
        Ok(object) => Ok(object.pointer(containers).is_some_and(|it| served(it) == recommender)),
        Err(failure) if failure.status() == Some(404) => Ok(false),
        Err(failure) => Err(failure),
    }
}

fn served(containers: &Value) -> &str {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let arguments =
        items(containers).flat_map(|it| items(&it["command"]).chain(items(&it["args"])));
    let words = arguments.filter_map(Value::as_str).flat_map(|it| it.split([' ', '\n', '=']));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let flag = words.windows(2).rfind(|it| it[0].trim_start_matches('-') == "recommender-name");
    flag.map_or(DEFAULT_RECOMMENDER, |pair| pair[1].trim_matches(['"', '\'']))
}

fn title(kind: &str, namespace: &str, name: &str) -> String {
    printable(&format!("the {kind} {namespace}/{name}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_part_is_known_by_the_names_that_installers_give_it() {
        for (name, part) in [
            ("vpa-updater:1.7.0", Some(Part::Applier)),
            ("ops-vpa-admission-controller-5d9c-x", Some(Part::Applier)),
            ("vpa-vertical-pod-autoscaler-recommender", Some(Part::Recommender)),
            ("vpa-exporter", None),
            ("updater", None),
        ] {
            assert_eq!(Part::named(name), part, "{name}");
        }
    }

    #[test]
    fn the_served_name_is_read_however_it_is_passed() {
        for (container, name) in [
            (json!({"args": ["--v=4"]}), "default"),
            (json!({"args": ["--recommender-name=frugal"]}), "frugal"),
            (json!({"command": ["/recommender", "-recommender-name", "frugal"]}), "frugal"),
            (
                json!({"command": ["sh", "-c", "/recommender --recommender-name='frugal'"]}),
                "frugal",
            ),
        ] {
            assert_eq!(served(&json!([container])), name);
        }
    }

    #[test]
    fn a_lease_that_nobody_renews_shows_nothing() {
        let spec = json!({
            "holderIdentity": "pod-1_7f", "leaseDurationSeconds": 15,
            "renewTime": "1970-01-01T00:00:00.000000Z",
        });
        let lease = Lease { metadata: Metadata::default(), spec };
        let holder_at = |second| lease.holder(Timestamp::constant(second, 0));
        assert_eq!((holder_at(30), holder_at(31)), (Some("pod-1"), None));
    }
}
