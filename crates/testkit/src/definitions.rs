//! Custom resource definitions.

use serde_json::{Value, json};

use crate::build::object;
use crate::{Client, collection_path, wait_until};

impl Client {
    /// Defines a kind that takes any fields, and waits until it is served.
    pub fn define(&self, version: &str, kind: &str, scope: &str) {
        let collection = collection_path(&object(version, kind, ""));
        let plural = collection.rsplit('/').next().unwrap();
        self.define_as(version, kind, plural, scope, json!({}));
    }

    pub fn define_as(
        &self,
        version: &str,
        kind: &str,
        plural: &str,
        scope: &str,
        subresources: Value,
    ) {
        let (group, name) = version.split_once('/').unwrap();
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            "metadata": {
                "name": format!("{plural}.{group}"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
            },
            "spec": {
                "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": name, "served": true, "storage": true,
                    "subresources": subresources, "schema": {"openAPIV3Schema": schema},
                }],
            },
        });
        self.install(&definition);
    }

    /// Installs kubefit's own definitions of VerticalPodAutoscalers and their checkpoints.
    pub fn define_autoscaling(&self) {
        let list = include_str!("../../../charts/kubefit/definitions/autoscaler.json");
        let list: Value = serde_json::from_str(list).unwrap();
        list["items"].as_array().unwrap().iter().for_each(|definition| self.install(definition));
    }

    fn install(&self, definition: &Value) {
        let text = |field: &str| definition["spec"].pointer(field).unwrap().as_str().unwrap();
        let version = format!("{}/{}", text("/group"), text("/versions/0/name"));
        let plural = text("/names/plural");
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let reply = self.send("POST", path, Some(definition)).unwrap();
        assert_eq!(reply.status, 201, "{}", reply.body);
        for path in [format!("/apis/{version}"), format!("/apis/{version}/{plural}")] {
            wait_until(&path, || self.send("GET", &path, None).unwrap().status == 200);
        }
    }
}
