//! What an API server stores is read; only manifests are validated.

use super::*;

fn as_manifest(object: &Value) -> Result<Loaded, kubefit_input::Error> {
    read_stream("in.yaml", object.to_string().as_bytes(), &Options::default().for_manifests())
}

fn pod_with(field: &str, value: Value) -> Value {
    let mut pod = pod("a");
    pod["spec"][field] = value;
    pod
}

#[test]
fn what_the_api_server_accepts_is_a_valid_manifest() {
    let ports = json!([{"containerPort": 80, "hostPort": 8080}]);
    let sidecar = json!({"name": "side", "restartPolicy": "Always", "ports": ports});
    let mut odd = pod_with("initContainers", json!([sidecar]));
    odd["spec"]["hostNetwork"] = true.into();
    let below_zero = json!({"cpu": "-1"});
    odd["status"]["containerStatuses"] = json!([
        {"name": "app", "allocatedResources": below_zero, "resources": {"limits": below_zero}},
    ]);
    let loaded = as_manifest(&odd).unwrap();
    assert!(only_pod(&loaded).spec().host_ports().map(|it| it.port).eq([8080]));

    let claim = json!({"resources": {"requests": {"storage": "1Gi", "iops": "-1"}}});
    let replaced = pod_with("volumes", json!([{"name": "data", "persistentVolumeClaim": {}}]));
    let set = json!({
        "template": replaced,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    let limits = json!({"limits": [{"type": "Container", "min": below_zero}]});
    for object in [
        json!({"kind": "StatefulSet", "metadata": {"name": "a"}, "spec": set}),
        json!({"kind": "LimitRange", "metadata": {}, "spec": limits}),
        json!({"kind": "CSIStorageCapacity", "metadata": {"name": "a"}, "maximumVolumeSize": "-1"}),
    ] {
        assert_eq!(as_manifest(&object).unwrap().objects.len(), 1);
    }
}

#[test]
fn a_toleration_or_a_preference_that_means_nothing_is_left_out() {
    let term = json!({"weight": 1, "podAffinityTerm": {"topologyKey": ""}});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [term]});
    for odd in [
        pod_with("tolerations", json!([{"key": "k", "operator": "Near"}])),
        pod_with("affinity", json!({"podAntiAffinity": preferred})),
    ] {
        assert_eq!(load(&odd.to_string()), load(&pod("a").to_string()));
        assert!(as_manifest(&odd).is_err());
    }
}

#[test]
fn a_stored_object_that_cannot_be_understood_gets_a_note() {
    let odd = pod_with("preemptionPolicy", "Sometimes".into());
    let cause = r#"spec.preemptionPolicy cannot be "Sometimes""#;
    let note = format!("Skipped Pod a, which cannot be understood: {cause}.");
    assert_eq!(load(&odd.to_string()).notes, [note]);
    assert_says(&as_manifest(&odd).unwrap_err().to_string(), &[cause]);
}

#[test]
fn a_slip_in_an_edited_dump_is_an_error() {
    for (field, value) in [
        ("overhead", json!({"memory": "512mb"})),
        ("priority", json!("high")),
        ("preemptionPolicy", json!("never")),
        ("containers", json!([])),
    ] {
        let mut edited = pod_with(field, value);
        edited["metadata"]["resourceVersion"] = "7".into();
        assert_says(&refusal(&edited.to_string()), &["--> in.yaml:1"]);
    }
}

#[test]
fn a_stored_name_or_kind_may_look_like_something_else() {
    for (version, kind, name) in [
        ("policy/v1", "PodDisruptionBudget", "${NAME}"),
        ("rbac.authorization.k8s.io/v1", "Role", "{{ .Release.Name }}"),
        ("example.com/v1", "AllowList", "a"),
    ] {
        let metadata = json!({"name": name});
        let object = json!({"apiVersion": version, "kind": kind, "metadata": metadata, "items": 1});
        assert_eq!(names(&load(&object.to_string())), [format!("{kind}/{name}")]);
    }
}
