//! An object is the same whether the API server sends it in protobuf or in JSON.

use kubefit_model::protobuf::{Encoding, unwrapped};
use kubefit_model::{Kind, Object, WorkloadKind, decode};
use kubefit_testkit::build::{Build, node, pod};
use kubefit_testkit::production::fattened;
use kubefit_testkit::{Generator, collection_path, for_seeds};

use super::*;

/// Returns how many objects there were.
fn compare(plane: &ControlPlane) -> usize {
    let kinds = [
        (Kind::Pod, "/api/v1/pods"),
        (Kind::Node, "/api/v1/nodes"),
        (Kind::Pvc, "/api/v1/persistentvolumeclaims"),
        (Kind::Workload(WorkloadKind::ReplicaSet), "/apis/apps/v1/replicasets"),
    ];
    let counts = kinds.map(|(kind, path)| {
        let sent = plane.get_protobuf(path);
        let rewritten = Encoding::of(&kind).unwrap().list_as_json(unwrapped(&sent).unwrap());
        let [got, expected] =
            [rewritten.unwrap(), plane.get(path).to_string().into()].map(|json| {
                let mut objects = decode::list(&kind, &json).expect("a list").0;
                for object in &mut objects {
                    if let Object::Workload(workload) = object {
                        workload.template_hash = None;
                    }
                }
                objects
            });
        assert_eq!(got.len(), expected.len());
        got.iter().zip(&expected).for_each(|(got, expected)| assert_eq!(got, expected));
        got.len()
    });
    counts.iter().sum()
}

#[test]
fn generated_objects_are_the_same() {
    for_seeds([1, 2, 7], |seed| {
        let mut generator = Generator::comparable(seed);
        let mut objects = generator.cluster();
        (0..80).for_each(|index| objects.extend(generator.pending_pod(&format!("new-{index}"))));
        let plane = ControlPlane::start();
        // Some exist already, or come before admission knows their class.
        objects
            .iter()
            .for_each(|it| _ = plane.send("POST", &collection_path(it), Some(it)).unwrap());
        assert!(compare(&plane) > 60);
    });
}

#[test]
fn fields_that_the_generator_leaves_out_are_the_same() {
    let plane = ControlPlane::start();
    let time = "2026-01-05T09:30:00Z";
    let size = json!({"requests": {"cpu": "1500m"}, "limits": {"memory": "1Gi"}});
    let status = json!({
        "phase": "Running", "startTime": time,
        "conditions": [
            {"type": "Ready", "status": "False"},
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "\"a\"\n\\ é"},
            {"type": "PodResizePending", "status": "True", "reason": "Deferred", "observedGeneration": 1},
        ],
        "containerStatuses": [{
            "name": pod("")["spec"]["containers"][0]["name"], "image": "", "imageID": "", "ready": false, "restartCount": 3,
            "resources": size, "allocatedResources": {"cpu": "2"},
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled", "startedAt": time, "finishedAt": time}},
        }],
    });
    let annotations = json!({
        "kubefit/policy": "follow", "sidecar.istio.io/status": "x".repeat(900),
        "karpenter.sh/do-not-disrupt": "true", "scheduling.k8s.io/group-name": "train",
    });
    let containers = [
        json!({"args": ["java", "-Xmx512m"], "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}),
        json!({"env": [{"name": "A", "value": "b"}, {"name": "GOMEMLIMIT", "value": "1GiB"}]}),
        json!({"env": [{"name": "A", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}}]}),
        json!({"envFrom": [{"configMapRef": {"name": "a"}}]}),
        json!({"securityContext": {"privileged": true}}),
        json!({"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}),
        json!({"securityContext": {"seLinuxOptions": {"role": "a"}}}),
        json!({"securityContext": {"appArmorProfile": {"type": "Unconfined"}}}),
        json!({"startupProbe": {"tcpSocket": {"host": "example.com", "port": 1}}}),
        json!({"lifecycle": {"preStop": {"httpGet": {"host": "example.com", "port": 1}}}}),
    ];
    let claim = json!({"accessModes": ["ReadWriteOncePod"], "storageClassName": "", "volumeMode": "Block", "resources": {"requests": {"storage": "1Gi"}}});
    let volumes = [
        json!({"hostPath": {"path": "/a"}}),
        json!({"nfs": {"server": "example.com", "path": "/a"}}),
        json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim}}}),
        json!({"gcePersistentDisk": {"pdName": "a", "readOnly": true}}),
        json!({"awsElasticBlockStore": {"volumeID": "a", "readOnly": true}}),
        json!({"cinder": {"volumeID": "a", "readOnly": true}}),
        json!({"azureDisk": {"diskName": "a", "diskURI": "https://example.com/a", "readOnly": true}}),
        json!({"rbd": {"monitors": ["a"], "image": "b", "pool": "c", "readOnly": true}}),
    ];
    let specs = [
        json!({"hostPID": true, "activeDeadlineSeconds": 5, "os": {"name": "linux"}}),
        json!({"hostUsers": false, "schedulingGates": [{"name": "a/b"}], "schedulerName": "other"}),
        json!({"resourceClaims": [{"name": "a", "resourceClaimName": "b"}, {"name": "c", "resourceClaimTemplateName": "d"}]}),
        json!({"securityContext": {"runAsUser": 0, "seccompProfile": {"type": "Unconfined"}, "sysctls": [{"name": "kernel.msgmax", "value": "1"}]}}),
    ];
    let mut pods = vec![
        fattened(pod("")),
        pod("").with(json!({"metadata": {"annotations": annotations}, "status": status})),
    ];
    pods.extend(containers.map(|it| pod("").container(it)));
    pods.extend(volumes.map(|it| pod("").push("volumes", it.with(json!({"name": "a"})))));
    pods.extend(specs.map(|it| pod("").spec(it)));
    for (at, pod) in pods.iter().enumerate() {
        plane.create(&pod.clone().with(json!({"metadata": {"name": format!("p{at}")}})));
    }
    plane.create(&node("a").with(json!({
        "spec": {"unschedulable": true},
        "status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}, "conditions": [{"type": "Ready", "status": "Unknown"}]},
    })));
    assert_eq!(compare(&plane), pods.len() + 1);
}
