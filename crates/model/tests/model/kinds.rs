use kubefit_model::decode::kind_of;
use kubefit_model::{Kind, NAMESPACE_NAME_LABEL, WorkloadKind};
use serde_json::json;

use crate::fixtures::{decoded, resources};

#[test]
fn a_custom_resource_may_borrow_a_built_in_name() {
    let longhorn = Kind::Other { group: "longhorn.io".into(), kind: "Node".into() };
    assert_eq!(kind_of(Some("longhorn.io/v1beta2"), "Node"), longhorn);
    assert_eq!(kind_of(None, "Node"), Kind::Node);
    assert_eq!(kind_of(Some("storage.k8s.io/v1beta1"), "StorageClass"), Kind::StorageClass);
}

#[test]
fn a_slip_in_the_version_does_not_hide_a_workload() {
    assert_eq!(kind_of(Some("v1"), "Deployment"), Kind::Workload(WorkloadKind::Deployment));
}

#[test]
fn custom_resources_that_make_pods_are_told_from_those_that_do_not() {
    for (version, kind, spec, makes_pods) in [
        ("monitoring.coreos.com/v1", "Prometheus", json!({}), true),
        ("serving.knative.dev/v1", "Service", json!({}), true),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({}), true),
        ("example.com/v1", "Database", json!({"shards": [{"replicas": 3}]}), true),
        ("apps.kruise.io/v1beta1", "StatefulSet", json!({"template": {}}), true),
        ("monitoring.coreos.com/v1", "ServiceMonitor", json!({"endpoints": []}), false),
        ("kafka.strimzi.io/v1beta2", "KafkaTopic", json!({"replicas": 3}), false),
        ("longhorn.io/v1beta2", "Engine", json!({"image": "engine"}), false),
        ("bitnami.com/v1alpha1", "SealedSecret", json!({"template": {}}), false),
        ("example.com/v1", "Backup", json!({"resources": ["pods"]}), true),
        ("sparkoperator.k8s.io/v1beta2", "SparkApplication", json!({}), true),
        ("keda.sh/v1alpha1", "ScaledJob", json!({}), true),
        ("keda.sh/v1alpha1", "TriggerAuthentication", json!({}), false),
        ("argoproj.io/v1alpha1", "Application", json!({}), true),
        ("argoproj.io/v1alpha1", "AppProject", json!({}), false),
        ("gateway.networking.k8s.io/v1", "HTTPRoute", json!({}), false),
        ("rbac.authorization.k8s.io/v1", "Role", json!({}), false),
        ("v1", "ConfigMap", json!({}), false),
    ] {
        let other = decoded!(Other, kind, {"apiVersion": version, "spec": spec});
        assert_eq!(other.may_make_pods, makes_pods, "{kind}");
    }
}

#[test]
fn a_node_without_allocatable_offers_its_capacity() {
    let offered = |status| decoded!(Node, "Node", {"status": status}).allocatable;
    assert_eq!(offered(json!({"capacity": {"cpu": 4}})), resources("cpu=4"));
    let both = json!({"capacity": {"cpu": 4, "pods": 9}, "allocatable": {"cpu": 3}});
    assert_eq!(offered(both), resources("cpu=3"));
}

#[test]
fn a_node_has_taints_readiness_and_an_image_for_each_name() {
    let node = decoded!(Node, "Node", {
        "spec": {"unschedulable": true, "taints": [{"key": "k", "value": "v", "effect": "NoExecute"}]},
        "status": {
            "images": [{"names": ["a:1", "a@sha"], "sizeBytes": 7}, {"names": null}],
            "conditions": [{"type": "Ready", "status": "Unknown"}, {"type": "Other", "status": "True"}],
        },
    });
    assert_eq!((node.cordoned, node.ready), (true, Some(false)));
    assert_eq!(node.taints[0].to_string(), "k=v:NoExecute");
    let images: Vec<_> = node.images.iter().map(|image| (&*image.name, image.bytes)).collect();
    assert_eq!(images, [("a:1", 7), ("a@sha", 7)]);
}

#[test]
fn a_namespace_is_labelled_with_its_name() {
    assert_eq!(
        decoded!(Namespace, "Namespace", {}).labels.get(NAMESPACE_NAME_LABEL).unwrap(),
        "it"
    );
}
