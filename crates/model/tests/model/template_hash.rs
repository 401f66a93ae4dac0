use serde_json::{Value, json};

use crate::fixtures::decoded;

fn hash(template: &Value) -> u64 {
    decoded!(Workload, "Deployment", {"spec": {"template": template}}).template_hash.unwrap()
}

fn written() -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {
        "serviceAccount": "web",
        "hostPID": false,
        "tolerations": [],
        "containers": [{
            "name": "app", "image": "registry.invalid:5000/web", "args": ["a", "b"],
            "env": [{"name": "MODE", "value": ""}],
            "ports": [{"containerPort": 80.0}],
            "resources": {"requests": {"cpu": 0.5, "memory": "1024Mi"}},
            "readinessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0},
        }],
        "volumes": [{"name": "scratch"}],
    }})
}

#[test]
fn the_servers_defaults_and_spellings_do_not_count() {
    let stored = json!({
        "metadata": {
            "creationTimestamp": null, "labels": {"app": "web"},
            "annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"},
        },
        "spec": {
            "serviceAccount": "web", "serviceAccountName": "web", "restartPolicy": "Always",
            "dnsPolicy": "ClusterFirst", "securityContext": {}, "terminationGracePeriodSeconds": 30,
            "containers": [{
                "name": "app", "image": "registry.invalid:5000/web", "args": ["a", "b"],
                "imagePullPolicy": "Always", "terminationMessagePolicy": "File",
                "env": [{"name": "MODE"}],
                "ports": [{"containerPort": 80, "protocol": "TCP"}],
                "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}},
                "readinessProbe": {
                    "httpGet": {"port": 80, "path": "/", "scheme": "HTTP"}, "periodSeconds": 10,
                },
            }],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
        },
    });
    assert_eq!(hash(&stored), hash(&written()));
}

#[test]
fn any_change_that_rolls_the_pods_counts() {
    for (parent, field, value) in [
        ("/spec/containers/0/env/0", "value", json!("debug")),
        ("/spec/containers/0", "args", json!(["b", "a"])),
        ("/spec/containers/0", "imagePullPolicy", json!("IfNotPresent")),
        ("/spec/containers/0/readinessProbe", "periodSeconds", json!(5)),
        ("/spec", "automountServiceAccountToken", json!(false)),
        ("/spec", "securityContext", json!({"runAsUser": 0})),
        ("/spec", "fieldOfTheFuture", json!(1)),
        ("/metadata", "annotations", json!({"checksum/config": ""})),
    ] {
        let mut changed = written();
        changed.pointer_mut(parent).unwrap()[field] = value;
        assert_ne!(hash(&changed), hash(&written()), "{field}");
    }
}

#[test]
fn a_recorded_hash_stands_for_a_redacted_template() {
    let metadata = json!({"name": "web", "annotations": {"kubefit/template-hash": "00ff"}});
    let it = decoded!(Workload, "Job", {"metadata": metadata, "spec": {"template": written()}});
    assert_eq!(it.template_hash, Some(255));
}
