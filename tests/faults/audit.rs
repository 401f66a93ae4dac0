//! What a burst must never show and what it must come to, judged with none of kubefit's code.

use std::collections::BTreeMap;

use serde_json::Value;

pub const NODE_CPUS: u64 = 4;
pub const NODE_GIBIBYTES: u64 = 8;

/// The objects of one burst, by kind and name.
#[derive(Default)]
pub struct State<'a>(BTreeMap<(&'a str, &'a str), &'a Value>);

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn key(object: &Value) -> (&str, &str) {
    (object["kind"].as_str().unwrap(), name(object))
}

fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

fn claim_of(pod: &Value) -> Option<&str> {
    pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"].as_str()
}

fn owner_of(volume: &Value) -> Option<&str> {
    volume["spec"]["claimRef"]["name"].as_str()
}

fn home_of(volume: &Value) -> &str {
    let terms = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"];
    terms[0]["matchExpressions"][0]["values"][0].as_str().unwrap()
}

/// Whole CPUs, or gibibytes.
fn request(pod: &Value, resource: &str) -> u64 {
    let amount = pod["spec"]["containers"][0]["resources"]["requests"][resource].as_str();
    amount.map_or(0, |amount| amount.trim_end_matches("Gi").parse().unwrap())
}

/// The first event after which a node is overfilled or a volume is in the wrong hands.
pub fn first_breach(events: &[Value]) -> Option<String> {
    let mut state = State::default();
    events.iter().find_map(|event| {
        let object = &event["object"];
        if event["type"] == "DELETED" {
            state.0.remove(&key(object));
            return None;
        }
        let before = state.0.insert(key(object), object);
        match key(object).0 {
            "Pod" => state.misplaced(object),
            "PersistentVolume" => {
                let (old, new) = (owner_of(before?)?, owner_of(object)?);
                (old != new).then(|| format!("{} was given to {old}, then {new}", name(object)))
            }
            "PersistentVolumeClaim" => {
                let volume = object["spec"]["volumeName"].as_str()?;
                let claims = state.all("PersistentVolumeClaim");
                let holders = claims.filter(|claim| claim["spec"]["volumeName"] == volume);
                (holders.count() > 1).then(|| format!("two claims hold {volume}"))
            }
            _ => None,
        }
    })
}

impl<'a> State<'a> {
    pub fn of(objects: &'a [Value]) -> Self {
        Self(objects.iter().map(|object| (key(object), object)).collect())
    }

    /// A pending pod that has a place.
    pub fn pod_that_fits(&self) -> Option<&str> {
        let fits = |pod: &Value, node: &str| {
            self.load(node, "cpu") + request(pod, "cpu") <= NODE_CPUS
                && self.load(node, "memory") + request(pod, "memory") <= NODE_GIBIBYTES
                && claim_of(pod).is_none_or(|claim| self.has_volume_for(claim, node))
        };
        let mut pending = self.all("Pod").filter(|pod| node_of(pod).is_none());
        pending.find(|pod| self.all("Node").any(|node| fits(pod, name(node)))).map(name)
    }

    pub fn is_full(&self) -> bool {
        self.all("Node").all(|node| self.load(name(node), "cpu") == NODE_CPUS)
    }

    pub fn bound_pods(&self, with_claim: bool) -> Vec<&str> {
        let bound = self.all("Pod").filter(|pod| node_of(pod).is_some());
        bound.filter(|pod| claim_of(pod).is_some() == with_claim).map(name).collect()
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |(key, _)| key.0 == kind).map(|(_, object)| *object)
    }

    fn load(&self, node: &str, resource: &str) -> u64 {
        let residents = self.all("Pod").filter(|pod| node_of(pod) == Some(node));
        residents.map(|pod| request(pod, resource)).sum()
    }

    /// The volume that is the claim's already, or else any free one.
    fn has_volume_for(&self, claim: &str, node: &str) -> bool {
        let volumes = || self.all("PersistentVolume");
        let owner = volumes().any(|volume| owner_of(volume) == Some(claim)).then_some(claim);
        volumes().any(|volume| owner_of(volume) == owner && home_of(volume) == node)
    }

    fn misplaced(&self, pod: &Value) -> Option<String> {
        let node = node_of(pod)?;
        if self.load(node, "cpu") > NODE_CPUS || self.load(node, "memory") > NODE_GIBIBYTES {
            return Some(format!("{} overfills {node}", name(pod)));
        }
        let claim = claim_of(pod)?;
        let mut volumes = self.all("PersistentVolume");
        let is_at_hand = volumes.any(|it| owner_of(it) == Some(claim) && home_of(it) == node);
        (!is_at_hand).then(|| format!("{} is on {node} without its volume", name(pod)))
    }
}

mod tests {
    use kubefit_testkit::build::{Build, local_volume, node, pod};
    use serde_json::json;

    use super::*;

    fn breach(objects: &[Value]) -> Option<String> {
        first_breach(&Vec::from_iter(objects.iter().map(|object| json!({"object": object}))))
    }

    fn volume_of(claim: &str) -> Value {
        local_volume("disk", "local", "1Gi", "a").spec(json!({"claimRef": {"name": claim}}))
    }

    #[test]
    fn the_audit_sees_each_kind_of_breach() {
        let large = |name| pod(name).request("cpu", "3").on("a");
        assert_eq!(breach(&[large("x"), large("x")]), None);
        assert_eq!(breach(&[large("x"), large("y")]).unwrap(), "y overfills a");
        assert_eq!(
            breach(&[volume_of("x"), volume_of("y")]).unwrap(),
            "disk was given to x, then y"
        );
        let astray = pod("db").mounting("x").on("b");
        assert_eq!(breach(&[volume_of("x"), astray]).unwrap(), "db is on b without its volume");
    }

    #[test]
    fn the_audit_sees_a_pod_left_waiting() {
        let objects = |claim| [node("a"), volume_of("x"), pod("db").mounting(claim)];
        assert_eq!(State::of(&objects("x")).pod_that_fits(), Some("db"));
        assert_eq!(State::of(&objects("y")).pod_that_fits(), None);
    }
}
