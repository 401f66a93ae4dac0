//! Further users of a control plane, each a service account with the roles that a test gives it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::build::{Build, object};
use crate::{ControlPlane, wait_until};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub struct User {
    /// As the API server knows it: `system:serviceaccount:default:NAME`.
    pub name: String,
    pub token: String,
    pub kubeconfig: PathBuf,
}

impl ControlPlane {
    /// A service account in the default namespace, once these ClusterRoles are in force for it.
    pub fn user(&self, name: &str, roles: &[&str]) -> User {
        self.create(&object("v1", "ServiceAccount", name));
        let full_name = format!("system:serviceaccount:default:{name}");
        roles.iter().for_each(|role| self.grant(&full_name, role));
        let token = self.new_token(name);
        let kubeconfig = self.kubeconfig_for(&self.server(), json!({"token": token}));
        User { name: full_name, token, kubeconfig }
    }

    /// A user with these RBAC rules and no others.
    pub fn user_with_rules(&self, name: &str, rules: Value) -> User {
        self.create(&object(RBAC, "ClusterRole", name).with(json!({"rules": rules})));
        self.user(name, &[name])
    }

    /// A user that may read everything and write nothing.
    pub fn reader(&self, name: &str) -> User {
        let verbs = ["get", "list", "watch"];
        self.user_with_rules(
            name,
            json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]),
        )
    }

    /// A fresh token for a service account in the default namespace.
    pub fn new_token(&self, account: &str) -> String {
        let path = format!("/api/v1/namespaces/default/serviceaccounts/{account}/token");
        let issued = self.must("POST", &path, Some(&json!({"spec": {}})));
        issued["status"]["token"].as_str().expect("a token").to_owned()
    }

    /// Binds a user to a ClusterRole, and waits until the role's first rule lets it through.
    pub fn grant(&self, user: &str, role: &str) {
        self.create(&object(RBAC, "ClusterRoleBinding", &format!("{user}-{role}")).with(json!({
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": user}],
        })));
        let rule = &self.get(&format!("/apis/{RBAC}/clusterroles/{role}"))["rules"][0];
        let verb = &rule["verbs"][0];
        let access = match rule["nonResourceURLs"][0].as_str() {
            Some(path) => json!({"nonResourceAttributes": {"verb": verb, "path": path}}),
            None => json!({"resourceAttributes": {
                "verb": verb,
                "group": rule["apiGroups"][0],
                "resource": rule["resources"][0],
                "name": rule["resourceNames"][0],
            }}),
        };
        wait_until(&format!("{user} to have the rights of {role}"), || self.allows(user, &access));
    }

    /// `access` holds a SubjectAccessReview's `resourceAttributes` or `nonResourceAttributes`.
    pub fn allows(&self, user: &str, access: &Value) -> bool {
        let review = json!({"spec": access}).spec(json!({"user": user}));
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.must("POST", path, Some(&review))["status"]["allowed"] == true
    }
}
