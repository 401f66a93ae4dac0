use kubefit_testkit::build::{Build, node, object, pod};

use super::*;

const REPORTS: &str = "/apis/topology.node.k8s.io/v1alpha1/noderesourcetopologies";

fn pinned(name: &str, cpu: &str) -> Value {
    let resources = json!({"limits": {"cpu": cpu, "memory": "1Gi"}});
    pod(name)
        .spec(json!({"containers": [{"name": "app", "image": "app:1", "resources": resources}]}))
}

#[test]
fn reports_count_once_their_definition_and_the_right_to_read_them_arrive() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a").allocatable("cpu", "16"), pod("first")]);
    let scheduler = start(&plane);
    bound(&plane, "first");

    let rule = ["--verb=list,watch", "--resource=noderesourcetopologies.topology.node.k8s.io"];
    let definition = include_str!("../../charts/kubefit/definitions/agent.json");
    let mut definition: serde_json::Value = serde_json::from_str(definition).unwrap();
    definition["spec"]["versions"].as_array_mut().unwrap().truncate(1);
    definition["spec"]["versions"][0]["storage"] = true.into();
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    assert_eq!(plane.send("POST", definitions, Some(&definition)).unwrap().status, 201);
    let cpu = json!({"name": "cpu", "capacity": "8", "allocatable": "6", "available": "6"});
    let zones =
        ["node-0", "node-1"].map(|name| json!({"name": name, "type": "Node", "resources": [cpu]}));
    let report = object("topology.node.k8s.io/v1alpha1", "NodeResourceTopology", "a")
        .with(json!({"topologyPolicies": ["SingleNUMANodeContainerLevel"], "zones": zones}));
    wait_for("reports to be served", || {
        plane.send("POST", REPORTS, Some(&report)).ok().filter(|it| it.status == 201)
    });
    plane.kubectl(&["create", "clusterrole", "numa", rule[0], rule[1]]);
    let user = "--user=system:kube-scheduler";
    plane.kubectl(&["create", "clusterrolebinding", "numa", "--clusterrole=numa", user]);
    wait_for("the watch", || scheduler.log().contains("now reads NUMA").then_some(()));

    plane.create_all(&[pinned("big", "8")]);
    refused(&plane, "big", "needs 8 cpu in one NUMA node; 6 and 6 are free");
    plane.delete(&format!("{REPORTS}/a"));
    bound(&plane, "big");
}
