//! Custom resource definitions.

use serde_json::json;

use crate::build::object;
use crate::{Client, collection_path, wait_until};

impl Client {
    /// Defines a kind that takes any fields, and waits until it is served.
    pub fn define(&self, version: &str, kind: &str, scope: &str) {
        let collection = collection_path(&object(version, kind, ""));
        let plural = collection.rsplit('/').next().unwrap();
        let (group, name) = version.split_once('/').unwrap();
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            "metadata": {
                "name": format!("{plural}.{group}"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
            },
            "spec": {
                "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [
                    {"name": name, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
                ],
            },
        });
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        assert_eq!(self.send("POST", path, Some(&definition)).unwrap().status, 201);
        for path in [format!("/apis/{version}"), format!("/apis/{version}/{plural}")] {
            wait_until(&path, || self.send("GET", &path, None).unwrap().status == 200);
        }
    }
}
