//! Namespaces, and the Services and controllers that decide which pods spread by default.

use serde_json::{Value, json};

use super::Generator;
use crate::build::{Build, object, pod};

pub(super) const TEAMS: [&str; 2] = ["red", "blue"];
pub(super) const TIERS: [&str; 2] = ["front", "back"];
const CONTROLLERS: [(&str, &str); 3] =
    [("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"), ("v1", "ReplicationController")];

impl Generator {
    pub(super) fn namespace(&mut self, name: &str) -> Value {
        let team = self.maybe(75, |it| it.pick(&TEAMS));
        object("v1", "Namespace", name).with(json!({"metadata": {"labels": {"team": team}}}))
    }

    /// A Service and controllers for an application, each there or not by chance.
    pub(super) fn groups(&mut self, app: &str, namespace: &str) -> Vec<Value> {
        let mut groups = Vec::new();
        if self.chance(40) {
            let selector = self.maybe(90, |it| it.group_labels(app));
            let spec = json!({"clusterIP": "None", "selector": selector});
            groups.push(object("v1", "Service", app).namespace(namespace).spec(spec));
        }
        for (api_version, kind) in CONTROLLERS {
            let labels = self.group_labels(app);
            let template = json!({"metadata": {"labels": labels}, "spec": pod(app)["spec"]});
            let selector =
                if api_version == "v1" { labels } else { json!({"matchLabels": labels}) };
            if self.chance(60) {
                let spec = json!({"replicas": 0, "selector": selector, "template": template});
                groups.push(object(api_version, kind, app).namespace(namespace).spec(spec));
            }
        }
        groups
    }

    fn group_labels(&mut self, app: &str) -> Value {
        match self.below(5) {
            0 => json!({"tier": self.pick(&TIERS)}),
            1 => json!({"app": app, "tier": self.pick(&TIERS)}),
            _ => json!({"app": app}),
        }
    }

    pub(super) fn owner(&mut self, app: &str) -> Value {
        let (api_version, kind) = self.pick(&CONTROLLERS);
        let controller = self.chance(90);
        let named = json!({"apiVersion": api_version, "kind": kind, "name": app});
        named.with(json!({"uid": format!("uid-{app}"), "controller": controller}))
    }
}
