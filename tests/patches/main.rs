//! The patches of `size`, applied by the real kubectl and its kustomize, on a real API server.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use kubefit_model::{ContainerId, DesiredSize};
use kubefit_plan::{Patch, Question, Sizing, Workloads};
use kubefit_testkit::ControlPlane;
use serde_json::{Value, json};

const MANIFESTS: &str = include_str!("shop.yaml");

/// Every container but `keep` is to have 250m and 300Mi.
fn patches() -> Vec<Patch> {
    sizing(MANIFESTS, "").patches
}

/// `prefix` is before the name of each workload in the usage.
fn sizing(manifests: &str, prefix: &str) -> Sizing {
    let apply =
        kubefit_input::read_stream("shop.yaml", manifests.as_bytes(), &Default::default()).unwrap();
    let question = Question { apply: apply.objects, ..Question::default() };
    let desired = DesiredSize {
        cpu_millis: Some(250),
        memory_bytes: Some(300 << 20),
        ..DesiredSize::default()
    };
    let usage = [
        ("web", "app"),
        ("web", "proxy"),
        ("db", ""),
        ("on", "123"),
        ("pooled", ""),
        ("report", ""),
        ("idle", ""),
    ];
    let desired_sizes = BTreeMap::from(usage.map(|(workload, container)| {
        let (workload, container) = (format!("{prefix}{workload}").into(), container.into());
        (ContainerId { workload, container, ..ContainerId::default() }, desired)
    }));
    Workloads::of(&question, None).size(question, &desired_sizes).unwrap()
}

fn write(folder: &Path, name: &str, text: &str) -> String {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().to_owned()
}

/// For each workload, the pod that the API server would make of its template.
fn pods(plane: &ControlPlane) -> BTreeMap<String, Value> {
    let listed = plane.kubectl(&["get", "deployments,statefulsets,daemonsets,cronjobs", "-ojson"]);
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let pods = listed["items"].as_array().unwrap().iter().map(|workload| {
        let spec = workload.pointer("/spec/jobTemplate/spec").unwrap_or(&workload["spec"]);
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "trial"},
            "spec": spec["template"]["spec"],
        });
        let reply = plane.send("POST", "/api/v1/namespaces/default/pods?dryRun=All", Some(&pod));
        (workload["metadata"]["name"].as_str().unwrap().to_owned(), reply.unwrap().body)
    });
    pods.collect()
}

fn resources(requests: [&str; 2], limits: [&str; 2]) -> Value {
    let amounts = |[cpu, memory]: [&str; 2]| json!({"cpu": cpu, "memory": memory});
    json!({"requests": amounts(requests), "limits": amounts(limits)})
}

/// `apply` is given the manifests' folder, once they are on the server.
fn check(apply: impl FnOnce(&ControlPlane, &Path)) {
    let (plane, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    plane.kubectl(&["apply", "-f", &write(folder.path(), "shop.yaml", MANIFESTS)]);
    let mut expected = pods(&plane);
    let classes = expected.values().map(|pod| pod["status"]["qosClass"].as_str().unwrap());
    assert_eq!(
        classes.collect::<Vec<_>>(),
        ["Guaranteed", "BestEffort", "Guaranteed", "Burstable", "Burstable", "Burstable"]
    );
    let desired_size = ["250m", "300Mi"];
    for (name, path, sized) in [
        ("web", "containers/1/", resources(desired_size, ["2", "1536Mi"])),
        ("web", "initContainers/1/", resources(desired_size, ["251m", "300Mi"])),
        ("db", "containers/0/", resources(["1", "300Mi"], ["1", "300Mi"])),
        ("on", "containers/0/", resources(desired_size, desired_size)),
        ("pooled", "", resources(desired_size, ["2", "2Gi"])),
        ("report", "containers/0/", json!({"requests": {"cpu": "250m", "memory": "300Mi"}})),
    ] {
        let pod = expected.get_mut(name).unwrap();
        *pod.pointer_mut(&format!("/spec/{path}resources")).unwrap() = sized;
    }

    apply(&plane, folder.path());

    let patched = pods(&plane);
    let sizes = |pod: &Value| {
        let list = |key: &str| -> Vec<Value> {
            let containers = pod["spec"][key].as_array().into_iter().flatten();
            containers.map(|it| json!([it["name"], it["image"], it["resources"]])).collect()
        };
        let (class, shared) = (&pod["status"]["qosClass"], &pod["spec"]["resources"]);
        json!([class, shared, list("initContainers"), list("containers")])
    };
    for (name, pod) in &expected {
        assert_eq!(sizes(&patched[name]), sizes(pod), "{name}");
    }
}

#[test]
fn kubectl_patch_keeps_classes_limits_and_order() {
    check(|plane, folder| {
        for patch in patches() {
            let file = write(folder, "patch.yaml", &patch.to_string());
            plane.kubectl(&["patch", "-f", &file, "--patch-file", &file]);
        }
    });
}

#[test]
fn kustomize_takes_all_patches_from_one_file() {
    check(|plane, folder| {
        write(folder, "sizes.yaml", &patches().iter().map(Patch::to_string).collect::<String>());
        write(folder, "kustomization.yaml", "resources: [shop.yaml]\npatches: [path: sizes.yaml]");
        let built = plane.kubectl(&["kustomize", folder.to_str().unwrap()]);
        plane.kubectl(&["apply", "-f", &write(folder, "built.yaml", &built)]);
    });
}

#[test]
fn an_overlay_takes_the_sizes_under_its_prefix_and_keeps_them_from_run_to_run() {
    let (plane, folder) = (ControlPlane::start(), tempfile::tempdir().unwrap());
    write(folder.path(), "shop.yaml", MANIFESTS);
    let overlay =
        "resources: [shop.yaml]\nnamespace: live\nnamePrefix: eu.\ntransformers: [sizes.yaml]";
    write(folder.path(), "kustomization.yaml", overlay);
    let build = |sizes: &[Patch]| {
        write(folder.path(), "sizes.yaml", &sizes.iter().map(Patch::to_string).collect::<String>());
        plane.kubectl(&["kustomize", folder.path().to_str().unwrap()])
    };
    let first = sizing(&build(&[]), "eu.");
    assert_eq!(first.patches.len(), 5);
    let sized = build(&first.overlay);
    let second = sizing(&sized, "eu.");
    assert_eq!(second.patches, []);
    assert_eq!(build(&second.overlay), sized);
    assert_eq!(build(&sizing(&sized, "without usage").overlay), sized);
    assert_eq!(build(&sizing(MANIFESTS, "").overlay), sized);
}

/// A custom resource takes no strategic merge: the patch would replace its whole containers.
#[test]
fn an_argo_rollout_gets_no_patch() {
    let patches = |api_version, kind| {
        let resources = json!({"requests": {"cpu": "100m", "memory": "100Mi"}});
        let spec = json!({"containers": [{"name": "app", "image": "app", "resources": resources}]});
        let manifest = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "web"},
            "spec": {
                "selector": {"matchLabels": {"app": "web"}},
                "template": {"metadata": {"labels": {"app": "web"}}, "spec": spec},
            },
        });
        sizing(&manifest.to_string(), "").patches.len()
    };
    assert_eq!(patches("apps/v1", "Deployment"), 1);
    assert_eq!(patches("argoproj.io/v1alpha1", "Rollout"), 0);
}
