//! The chart's own pods, with the credentials that the kubelet mounts for them.

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::guest::{Guest, NODE, SHELL_IMAGE};
use kubefit_testkit::{Player, USAGE};
use serde_json::{Value, json};

use crate::pods::{self, PODS, wait};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/kubefit");
const OWN_PODS: &str = "/api/v1/namespaces/ops/pods";
const CONTROLLERS: [&str; 3] =
    ["deployment-controller", "replicaset-controller", "daemonset-controller"];

pub fn run(guest: &Guest) {
    crate::state::ensure_kubelet(guest);
    let plane = &guest.plane;
    plane.create(&object("v1", "Namespace", "ops"));
    guest.prepare_namespace("ops");
    let _metrics = Player::metrics_api(plane);
    // On a busy machine the guest can be too slow for the usual lease.
    let lease = "--leader-elect-lease-duration=150s,--leader-elect-renew-deadline=120s";
    let values = format!(
        "image.repository={},scheduler.replicas=1,autoscaler.replicas=1,agent.enabled=true,pin.enabled=true,\
         pin.reservedCpus=0-1,scheduler.extraArgs={{{lease}}},autoscaler.extraArgs={{--interval=5s,{lease}}}",
        crate::IMAGE
    );
    plane.helm(&["install", "kubefit", CHART, "--namespace=ops", "--set", &values]);
    let (_controllers, _scheduler) =
        (plane.controllers(&CONTROLLERS), plane.kube_scheduler(json!({}), &[]));
    let is_ready = |pod: &&Value| pod["status"]["containerStatuses"][0]["ready"] == true;
    wait("the chart's pods to be ready", || {
        plane.list(OWN_PODS).iter().filter(is_ready).count() == 4
    });

    let service = plane.get("/api/v1/namespaces/ops/services/kubefit-autoscaler");
    let autoscaler =
        &plane.list(&format!("{OWN_PODS}?labelSelector=app.kubernetes.io/component=autoscaler"))[0];
    let address = format!("{}:10260", autoscaler["status"]["podIP"].as_str().unwrap());
    let _route = guest.route_service(service["spec"]["clusterIP"].as_str().unwrap(), &address);

    // The scheduler binds it, the plugin pins it, the agent reports that, and the autoscaler resizes it.
    let metadata = json!({"labels": {"app": "db"}, "annotations": {USAGE: "2500m,20Mi"}});
    let main = json!({"name": "main", "image": SHELL_IMAGE, "resources": pods::size("1")});
    let spec = json!({"schedulerName": "kubefit", "hostNetwork": true, "containers": [main]});
    let template = json!({"metadata": metadata, "spec": spec});
    let replicas =
        json!({"replicas": 1, "selector": {"matchLabels": {"app": "db"}}, "template": template});
    plane.create(&object("apps/v1", "ReplicaSet", "db").spec(replicas));
    let report = format!("/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies/{NODE}");
    let free = || plane.get(&report)["zones"][0]["resources"][0]["available"].take();
    wait("the agent to report the pin", || free() == "5");
    let name = plane.list(PODS)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    assert_eq!(pods::cpus(guest, &[&name]), ["2"]);

    let bounds =
        json!({"containerName": "*", "controlledResources": ["cpu"], "maxAllowed": {"cpu": "3"}});
    plane.create(&object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "db").spec(json!({
        "targetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "db"},
        "updatePolicy": {"updateMode": "InPlaceOrRecreate"},
        "resourcePolicy": {"containerPolicies": [bounds]},
        "recommenders": [{"name": "kubefit"}],
    })));
    pods::expect_cpus(guest, &[&name], &["2-4"]);
    assert_eq!(pods::cgroups(guest, &[&name], "cpu.max"), ["300000 100000"]);

    let new = object("v1", "Pod", "db-new").with(template);
    wait("the webhook to size a new pod", || {
        let admitted = plane.send("POST", &format!("{PODS}?dryRun=All"), Some(&new)).unwrap().body;
        admitted["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "3"
    });
    for pod in plane.list(OWN_PODS) {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0, "{}", pod["status"]);
    }
    assert_eq!(guest.run("cat /var/log/containers/*_ops_* | grep -ci forbidden; true"), "0");
}
