//! Node autoscalers, upgrades, failures by service, the bill and the gate.

use kubefit_testkit::build::*;
use serde_json::{Value, json};

use crate::run::{Run, kubefit, kubefit_reading};

const KARPENTER: &str = "-c examples/karpenter.yaml";
pub const TYPES: &str = "--node-types examples/node-types.csv";

pub fn plan(objects: &[Value], flags: &str) -> Run {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    kubefit_reading(&format!("plan -c - -o json {flags}"), &list.to_string())
}

fn on_example(flags: &str) -> Run {
    kubefit(&format!("plan {KARPENTER} -o json {flags}"))
}

/// With one pod on each of the nodes.
pub fn replicas(name: &str, nodes: &[&str], template: Value) -> Vec<Value> {
    let labels = json!({"app": name});
    let owner =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": true}]);
    let set = object("apps/v1", "ReplicaSet", name).spec(json!({
        "replicas": nodes.len(),
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
    }));
    let pods = nodes.iter().enumerate().map(|(at, node)| {
        let metadata =
            json!({"name": format!("{name}-{at}"), "labels": labels, "ownerReferences": owner});
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        template.clone().on(node).with(json!({"metadata": metadata, "status": status}))
    });
    pods.chain([set]).collect()
}

pub fn refusal(answer: &Value) -> &str {
    answer["pods"].as_array().unwrap().iter().find_map(|pod| pod["message"].as_str()).unwrap()
}

#[test]
fn a_node_pool_adds_the_cheapest_node_up_to_its_limit() {
    // The present nodes hold 19 replicas.
    let one_more = on_example(&format!("{TYPES} --scale api=20")).json(0);
    assert_eq!(
        (&one_more["scaleUp"]["nodes"], &one_more["scaleUp"]["price"]),
        (&json!(1), &json!(0.1))
    );
    assert_eq!(on_example(&format!("{TYPES} --scale api=19")).json(0)["scaleUp"]["nodes"], 0);
    on_example("--scale api=20 --no-scale-up").json(1);

    let beyond = on_example(&format!("{TYPES} --scale api=41")).json(1);
    assert!(refusal(&beyond).contains("general (it would exceed its limit of 48 cpu)"), "{beyond}");
    let room = on_example(&format!("{TYPES} --headroom api")).json(0);
    assert_eq!(room["headroom"][0]["scaleUp"]["price"], 1.12);
    assert_eq!(room["headroom"][0]["more"], 36);
}

#[test]
fn without_a_catalog_only_the_present_types_are_sure() {
    let like = on_example("--scale api=20").json(0);
    assert_eq!(
        (&like["scaleUp"]["types"][0]["name"], &like["scaleUp"]["price"]),
        (&json!("large"), &Value::Null)
    );

    let apply = |pod: Value, flags: &str| {
        kubefit_reading(&format!("plan {KARPENTER} -f - -o json {flags}"), &pod.to_string())
    };
    let huge = pod("huge").request("cpu", "12");
    assert_eq!(apply(huge.clone(), "").json(3)["notes"][0]["code"], "node-types");
    assert!(refusal(&apply(huge, TYPES).json(1)).contains("at most 7.91 cpu"));
    let spot = pod("spot").spec(json!({"nodeSelector": {"karpenter.sh/capacity-type": "spot"}}));
    assert!(
        refusal(&apply(spot, "").json(1)).contains("no node with karpenter.sh/capacity-type=spot")
    );
}

#[test]
fn a_group_grows_to_its_maximum() {
    let member = |name| node(name).label("eks.amazonaws.com/nodegroup", "web");
    let mut cluster = [
        vec![member("a"), member("b")],
        replicas("web", &["a", "b"], pod("web").request("cpu", "3")),
    ]
    .concat();
    plan(&cluster, "--scale web=3").json(1);
    let declared = "--pool eks.amazonaws.com/nodegroup=web:4";
    assert_eq!(plan(&cluster, &format!("{declared} --scale web=4")).json(0)["scaleUp"]["nodes"], 2);
    assert!(
        refusal(&plan(&cluster, &format!("{declared} --scale web=5")).json(1))
            .contains("limit of 4 nodes")
    );
    assert_eq!(
        plan(&cluster, &format!("{declared} --fail-each node")).json(0)["failures"][0]["scaleUp"]["nodes"],
        1
    );
    assert!(plan(&cluster, "--pool web").error().contains("LABEL=VALUE:MAX"));

    for status in [
        "nodeGroups:\n- name: eks-web-12ab\n  health:\n    cloudProviderTarget: 2\n    minSize: 1\n    maxSize: 3\n",
        "NodeGroups:\n  Name:        eks-web-12ab\n  Health:      Healthy (ready=2 cloudProviderTarget=2 (minSize=1, maxSize=3))\n",
    ] {
        let map = object("v1", "ConfigMap", "cluster-autoscaler-status").namespace("kube-system");
        cluster.push(map.with(json!({"data": {"status": status}})));
        assert_eq!(plan(&cluster, "--scale web=3").json(0)["scaleUp"]["nodes"], 1);
        plan(&cluster, "--scale web=4").json(1);
        cluster.pop();
    }
}

#[test]
fn karpenters_labels_alone_leave_a_doubt() {
    let cluster = [
        vec![node("a").label("karpenter.sh/nodepool", "general")],
        replicas("web", &["a"], pod("web").request("cpu", "3")),
    ]
    .concat();
    assert_eq!(plan(&cluster, "--scale web=2").json(3)["notes"][0]["code"], "absent-pool");
    plan(&cluster, "--scale web=2 --no-scale-up").json(1);
}

#[test]
fn a_workload_that_goes_down_leads_whatever_its_zone() {
    let mut cluster = Vec::from_iter(["a", "b", "c"].map(|name| node(name).label(ZONE, name)));
    cluster.extend(replicas(
        "metrics",
        &["c"],
        pod("metrics").spec(json!({"nodeSelector": {ZONE: "c"}})),
    ));
    let spread = json!({"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "broker"}}});
    cluster.extend(replicas(
        "broker",
        &["a", "b", "c"],
        pod("broker").push("topologySpreadConstraints", spread),
    ));

    let answer = plan(&cluster, "--fail-each zone").json(1);
    let worst = &answer["failures"][0];
    let states = worst["services"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["workload"], it["state"], it["left"]]));
    assert_eq!(worst["name"], "c");
    assert_eq!(
        Value::from_iter(states),
        json!([["ReplicaSet/metrics", "down", 0], ["ReplicaSet/broker", "degraded", 2]])
    );
    assert_eq!(worst["services"][1]["waitsForZone"], true);

    cluster.push(
        object("policy/v1", "PodDisruptionBudget", "quorum")
            .spec(json!({"minAvailable": 3, "selector": {"matchLabels": {"app": "broker"}}})),
    );
    assert_eq!(
        plan(&cluster, "--fail zone=a").json(1)["outage"]["services"][0]["budget"],
        "quorum"
    );
}

#[test]
fn an_upgrade_hangs_at_a_budget_or_a_mark() {
    let upgrade = &on_example("--replace karpenter.sh/nodepool=general").json(1)["replace"];
    assert_eq!((&upgrade["hangsAt"], &upgrade["replaced"]), (&json!("general-b1"), &json!(1)));
    let drains = &on_example("--drain-each").json(1)["drains"];
    assert_eq!(
        (&drains[0]["name"], &drains[0]["blocked"], &drains[1]["verdict"]),
        (&json!("general-b1"), &json!(1), &json!("fits"))
    );
    assert_eq!(
        on_example("--drain zone=eu-west-1a").json(0)["outage"]["drained"],
        json!(["general-a1"])
    );

    let marked = pod("batch")
        .with(json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}));
    let cluster = [vec![node("a"), node("b")], replicas("batch", &["b"], marked)].concat();
    assert_eq!(plan(&cluster, "--replace a").json(0)["replace"]["replaced"], 1);
    assert!(
        plan(&cluster, "--replace b").json(1)["replace"]["message"]
            .as_str()
            .unwrap()
            .contains("do-not-disrupt")
    );
}

#[test]
fn the_bill_removes_replaces_and_names_what_blocks() {
    let bill = &on_example(&format!("--bill {TYPES}")).json(0)["bill"];
    assert_eq!((&bill["now"]["price"], &bill["cheapest"]["price"]), (&json!(1.11), &json!(0.37)));
    assert_eq!(bill["blocked"][0]["name"], "general-b1");

    let large =
        node("a").label("node.kubernetes.io/instance-type", "large").allocatable("cpu", "7910m");
    let cluster = [vec![large], replicas("web", &["a"], pod("web").request("cpu", "1"))].concat();
    let step = &plan(&cluster, &format!("--bill {TYPES}")).json(0)["bill"]["steps"][0];
    assert_eq!(
        (&step["add"]["types"][0]["name"], &step["remove"], &step["saved"]),
        (&json!("small"), &json!(["a"]), &json!(0.27))
    );
}

#[test]
fn the_gate_judges_only_what_the_change_makes_worse() {
    let stuck = pod("stuck").request("cpu", "64");
    let cluster = [
        vec![node("a"), node("b"), stuck],
        replicas("web", &["a"], pod("web").request("cpu", "3")),
    ]
    .concat();
    plan(&cluster, "--scale web=2").json(1);
    let gated = plan(&cluster, "--scale web=2 --changes-only").json(0);
    assert_eq!(gated["known"][0]["workload"], "Pod/stuck");
    assert_eq!(
        (&gated["change"]["before"]["pods"], &gated["change"]["after"]["pods"]),
        (&json!(1), &json!(2))
    );
    plan(&cluster, "--scale web=3 --changes-only").json(1);
    // It fits, and takes the room that a failure needs.
    plan(&cluster, "--scale web=1 --changes-only --fail-each node").json(0);
    plan(&cluster, "--scale web=2 --changes-only --fail-each node").json(1);
}

#[test]
fn buying_covers_the_failures_that_are_asked_about() {
    let cluster =
        [vec![node("a")], replicas("web", &["a"], pod("web").request("cpu", "3"))].concat();
    assert_eq!(plan(&cluster, TYPES).json(0)["purchase"]["nodes"], 0);
    for question in ["--drain a", "--fail-each node"] {
        assert_eq!(
            plan(&cluster, &format!("{TYPES} {question}")).json(0)["purchase"]["price"],
            0.19,
            "{question}"
        );
    }
    let mut surging =
        cluster[2].clone().with(json!({"kind": "Deployment", "metadata": {"name": "api"}}));
    surging["spec"]["strategy"] = json!({"rollingUpdate": {"maxUnavailable": 0}});
    let bought = |flags| {
        kubefit_reading(&format!("plan -f - {TYPES} -o json {flags}"), &surging.to_string()).json(0)
            ["purchase"]["nodes"]
            .clone()
    };
    assert_eq!([bought(""), bought("--rollout")], [1, 2]);
}

#[test]
fn a_clouds_list_gives_allocatable_by_architecture_and_price() {
    let list = "\
InstanceType,AcceleratorName,AcceleratorCount,vCPUs,MemoryGiB,GpuInfo,Price,SpotPrice,Region,AvailabilityZone,Arch
m7g.large,,,2.0,8.0,,0.08,0.03,us-east-1,use1-az2,arm64
m6i.large,,,2.0,8.0,,0.096,0.04,us-east-1,use1-az2,x86_64
m6i.large,,,2.0,8.0,,0.096,0.05,us-east-1,use1-az4,x86_64
m6i.large,,,2.0,8.0,,0.01,,eu-west-1,euw1-az1,x86_64
t3.nano,,,2.0,0.25,,0.005,,us-east-1,use1-az2,x86_64
g5.xlarge,A10G,1.0,4.0,16.0,\"{'Gpus': [{'Name': 'A10G'}]}\",1.006,,us-east-1,use1-az2,x86_64
,T4,1.0,,,,0.35,,us-east-1,use1-az2,
";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("vms.csv");
    std::fs::write(&path, list).unwrap();
    let buy = |pod: Value| {
        kubefit_reading(
            &format!("plan -f - -o json --node-types {}", path.display()),
            &pod.to_string(),
        )
    };

    let node = &buy(pod("web").request("cpu", "1")).json(0)["nodes"][0];
    assert_eq!(
        (&node["type"], &node["allocatable"]["cpuMillis"]),
        (&json!("m6i.large"), &json!(1930))
    );
    assert_eq!(buy(pod("web").request("cpu", "2")).json(0)["purchase"]["price"], 1.006);
    let gpu = pod("model").container(json!({"resources": {"limits": {"nvidia.com/gpu": "1"}}}));
    assert_eq!(buy(gpu).json(0)["nodes"][0]["type"], "g5.xlarge");
}
