//! What pods ask of other pods: spread and affinity.

use serde_json::{Value, json};

use super::groups::{TEAMS, TIERS};
use super::{APPS, Generator, NAMESPACES, RACK};
use crate::build::{Build, HOSTNAME, ZONE};

const TOPOLOGY_KEYS: [&str; 7] = [HOSTNAME, HOSTNAME, HOSTNAME, ZONE, ZONE, RACK, "pool"];
const POLICIES: [&str; 2] = ["Honor", "Ignore"];

impl Generator {
    /// Constraints without selectors, as a profile's defaults are.
    pub(super) fn bare_spread(&mut self) -> Vec<Value> {
        let mut kinds = self.several(4, |it| (it.pick(&TOPOLOGY_KEYS), it.chance(50)));
        // The API server refuses a repeated pair.
        kinds.sort_unstable();
        kinds.dedup();
        kinds.rotate_left(self.below(2));
        let constraint = |(key, hard)| {
            json!({}).with(json!({
                "topologyKey": key,
                "whenUnsatisfiable": if hard { "DoNotSchedule" } else { "ScheduleAnyway" },
                "maxSkew": self.pick(&[1, 1, 2, 4]),
                "minDomains": self.maybe(if hard { 20 } else { 0 }, |it| it.pick(&[2, 4, 50])),
                "nodeAffinityPolicy": self.maybe(30, |it| it.pick(&POLICIES)),
                "nodeTaintsPolicy": self.maybe(30, |it| it.pick(&POLICIES)),
            }))
        };
        kinds.into_iter().map(constraint).collect()
    }

    pub(super) fn spread(&mut self, app: &str) -> Vec<Value> {
        let constraints = self.bare_spread().into_iter();
        constraints.map(|bare| bare.with(self.selecting(app, 75, &["matchLabelKeys"]))).collect()
    }

    /// `strictness` is the chance of required terms.
    pub(super) fn pod_affinity(&mut self, app: &str, strictness: u8) -> Value {
        let preferred = |it: &mut Self| {
            let term = it.pod_term(app);
            json!({"weight": it.rng.u8(1..=100), "podAffinityTerm": term})
        };
        json!({
            "requiredDuringSchedulingIgnoredDuringExecution":
                self.maybe(strictness, |it| it.several(2, |it| it.pod_term(app))),
            "preferredDuringSchedulingIgnoredDuringExecution":
                self.maybe(60, |it| it.several(3, preferred)),
        })
    }

    fn pod_term(&mut self, app: &str) -> Value {
        let namespaces = |it: &mut Self| it.several(2, |it| it.pick(&NAMESPACES));
        json!({}).with(self.selecting(app, 50, &["matchLabelKeys", "mismatchLabelKeys"])).with(
            json!({
                "topologyKey": self.pick(&TOPOLOGY_KEYS),
                "namespaces": self.maybe(20, namespaces),
                "namespaceSelector": self.maybe(20, Self::namespace_selector),
            }),
        )
    }

    fn namespace_selector(&mut self) -> Value {
        // kube-scheduler lets a selector that accepts no labels at all accept every namespace.
        match self.below(if self.comparable { 3 } else { 4 }) {
            0 => json!({}),
            1 => json!({"matchLabels": {"team": self.pick(&TEAMS)}}),
            2 => json!({"matchLabels": {"kubernetes.io/metadata.name": self.pick(&NAMESPACES)}}),
            _ => expression("team", "NotIn", &[self.pick(&TEAMS)]),
        }
    }

    /// A `labelSelector`, which selects the pod's own application `own` times in a hundred.
    fn selecting(&mut self, app: &str, own: u8, key_lists: &[&str]) -> Value {
        let app = if self.chance(own) { app } else { self.pick(&APPS) };
        let selector = match self.below(24) {
            0 => return json!({}),
            1 => json!({}),
            2 => expression("app", "NotIn", &[app]),
            3 => expression("tier", self.pick(&["Exists", "DoesNotExist"]), &[]),
            4..7 => expression("app", "In", &[app, self.pick(&APPS)]),
            7..10 => json!({"matchLabels": {"app": app, "tier": self.pick(&TIERS)}}),
            _ => json!({"matchLabels": {"app": app}}),
        };
        let list = self.pick(key_lists);
        json!({"labelSelector": selector, list: self.maybe(15, |_| vec!["revision"])})
    }
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}
