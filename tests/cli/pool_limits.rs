//! What keeps a node autoscaler from adding a node, and the bill from taking one away.

use kubefit_testkit::build::*;
use serde_json::{Value, json};

use crate::pools::{TYPES, plan, refusal, replicas};
use crate::run::Run;

const POOL: &str = "karpenter.sh/nodepool";
const GROUP: &str = "eks.amazonaws.com/nodegroup";
const TYPE: &str = "node.kubernetes.io/instance-type";
const AWS: &str = "karpenter.k8s.aws/instance-";
const CLOUD_LIST: &str = "\
InstanceType,vCPUs,MemoryGiB,AcceleratorName,AcceleratorCount,Price
t3.large,2,8,,,0.08
m5.xlarge,4,16,,,0.19
m5d.xlarge,4,16,,,0.23
g4dn.xlarge,4,16,T4,1,0.53
";

fn node_pool(requirements: Value) -> Value {
    object("karpenter.sh/v1", "NodePool", "p")
        .spec(json!({"template": {"spec": {"requirements": requirements}}}))
}

fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

fn requiring(requirement: Value) -> Value {
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [requirement]}]});
    pod("new").spec(json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}}))
}

/// Each with its minimum, its size, its maximum and its status.
fn groups(all: &[(&str, [u32; 3], &str)]) -> Value {
    let group = |(name, [least, size, most], status): &(&str, [u32; 3], &str)| {
        format!(
            "- name: {name}\n  health: {{minSize: {least}, cloudProviderTarget: {size}, maxSize: {most}}}\n  scaleUp: {{status: {status}}}\n"
        )
    };
    let status = format!("nodeGroups:\n{}", String::from_iter(all.iter().map(group)));
    object("v1", "ConfigMap", "cluster-autoscaler-status")
        .namespace("kube-system")
        .with(json!({"data": {"status": status}}))
}

fn with_catalog(catalog: &str, objects: &[Value], flags: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("types.csv");
    std::fs::write(&path, catalog).unwrap();
    plan(objects, &format!("{flags} --node-types {}", path.display()))
}

fn applying(change: &Value, objects: &[Value], flags: &str) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, change.to_string()).unwrap();
    plan(objects, &format!("-f {} {flags}", file.path().display()))
}

/// The nodes `a` and `b` of the pool, each with a pod of 3 of its 4 CPUs.
fn full_pool(pool: Value) -> Vec<Value> {
    let member = |name| node(name).label(POOL, "p").label(TYPE, "medium");
    [
        vec![pool, member("a"), member("b")],
        replicas("web", &["a", "b"], pod("web").request("cpu", "3")),
    ]
    .concat()
}

#[test]
fn a_node_that_fails_or_is_being_replaced_counts_against_the_limit() {
    for question in ["--fail a", "--replace a"] {
        let limited = |cpu| full_pool(node_pool(json!([])).spec(json!({"limits": {"cpu": cpu}})));
        plan(&limited(8), &format!("{TYPES} {question}")).json(1);
        plan(&limited(12), &format!("{TYPES} {question}")).json(0);
    }
}

#[test]
fn an_upgrade_adds_only_nodes_that_the_pool_still_makes() {
    let only = |name| full_pool(node_pool(json!([requirement(TYPE, "In", &[name])])));
    plan(&only("small"), &format!("{TYPES} --replace a")).json(1);
    plan(&only("large"), &format!("{TYPES} --replace a")).json(0);
    let fixed =
        node_pool(json!([requirement(TYPE, "In", &["large"])])).spec(json!({"replicas": 2}));
    plan(&full_pool(fixed), &format!("{TYPES} --replace a")).json(0);

    let labelled =
        node_pool(json!([])).spec(json!({"template": {"metadata": {"labels": {"team": "x"}}}}));
    let nodes = vec![labelled, node("a").label(POOL, "p").label(TYPE, "medium").label("team", "x")];
    let cluster =
        [nodes, replicas("web", &["a"], pod("web").spec(json!({"nodeSelector": {"team": "x"}})))]
            .concat();
    applying(&node_pool(json!([])), &cluster, &format!("{TYPES} --replace a")).json(1);
}

#[test]
fn an_autoscaler_that_is_down_adds_no_node() {
    let mut cluster = full_pool(node_pool(json!([])));
    cluster.extend(replicas(
        "karpenter",
        &["a"],
        pod("karpenter").request("cpu", "1").spec(json!({"nodeSelector": {HOSTNAME: "a"}})),
    ));
    plan(&cluster, &format!("{TYPES} --fail b")).json(0);
    let answer = plan(&cluster, &format!("{TYPES} --fail a")).json(1);
    assert!(answer.to_string().contains("no pod of its autoscaler runs"));
}

#[test]
fn karpenter_serves_no_pod_that_selects_by_hostname() {
    let cluster =
        [node_pool(json!([])), node("a"), requiring(requirement(HOSTNAME, "NotIn", &["a"]))];
    assert!(refusal(&plan(&cluster, TYPES).json(1)).contains("selects nodes by name"));
}

#[test]
fn a_types_labels_follow_from_its_name_or_are_in_doubt() {
    let of = |key, operator, values: &[&str]| requirement(&format!("{AWS}{key}"), operator, values);
    let ask = |pool, pod| with_catalog(CLOUD_LIST, &[node_pool(pool), pod], "");
    let added = |pod| ask(json!([]), pod).json(0)["scaleUp"]["types"][0]["name"].clone();
    assert_eq!(added(requiring(of("family", "NotIn", &["t3"]))), "m5.xlarge");
    assert_eq!(added(requiring(of("gpu-name", "In", &["t4"]))), "g4dn.xlarge");
    assert_eq!(
        added(requiring(requirement("beta.kubernetes.io/instance-type", "In", &["m5d.xlarge"]))),
        "m5d.xlarge"
    );
    let wish = json!([{"weight": 1, "preference": {"matchExpressions": [of("local-nvme", "Exists", &[])]}}]);
    let wishing = json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wish}}});
    assert_eq!(added(pod("new").spec(wishing)), "t3.large");
    assert_eq!(added(pod("new").request("ephemeral-storage", "1Gi")), "t3.large");
    ask(json!([of("gpu-count", "DoesNotExist", &[])]), requiring(of("category", "In", &["g"])))
        .json(1);
    let unknown = ask(json!([]), requiring(of("local-nvme", "DoesNotExist", &[]))).json(3);
    assert_eq!(unknown["notes"][0]["code"], "pool-label");

    let steps = |requirements| {
        let member = node("a").label(POOL, "p").label(TYPE, "m5d.xlarge");
        let cluster = [
            vec![node_pool(requirements), member],
            replicas("web", &["a"], pod("web").request("cpu", "1")),
        ]
        .concat();
        with_catalog(CLOUD_LIST, &cluster, "--bill").json(0)["bill"]["steps"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!([steps(json!([])), steps(json!([of("local-nvme", "Gt", &["100"])]))], [1, 0]);
}

#[test]
fn a_group_is_known_by_its_zone_and_not_by_its_cluster() {
    let member = |name, group, zone| node(name).label(GROUP, group).label(ZONE, zone);
    let ask = |second, status| {
        let wanting = pod("new").request("cpu", "3").spec(json!({"nodeSelector": {ZONE: "eu-1a"}}));
        let nodes = vec![member("a", "web", "eu-1a"), second, wanting, status];
        plan(&[nodes, replicas("web", &["a"], pod("web").request("cpu", "3"))].concat(), "")
    };
    let zonal = |most, status| {
        groups(&[
            ("eks-web-eu-1a", [1, 1, most], status),
            ("eks-web-eu-1b", [1, 1, 9], "NoActivity"),
        ])
    };
    let in_b = || member("b", "web", "eu-1b");
    ask(in_b(), zonal(1, "NoActivity")).json(1);
    ask(in_b(), zonal(2, "NoActivity")).json(0);
    assert_eq!(ask(in_b(), zonal(2, "Backoff")).json(3)["notes"][0]["code"], "group-backoff");
    ask(
        member("b", "prod", "eu-1b"),
        groups(&[("eksctl-prod-nodegroup-web-1", [1, 1, 2], "NoActivity")]),
    )
    .json(0);
}

#[test]
fn the_bill_keeps_a_groups_minimum_and_a_static_pools_size() {
    let nodes_left = |label, more: Value, flags: &str| {
        let members =
            ["a", "b", "c"].map(|name| node(name).label(label, "p").label(TYPE, "medium"));
        let cluster = [
            members.into(),
            vec![more],
            replicas("web", &["a", "b", "c"], pod("web").request("cpu", "500m")),
        ]
        .concat();
        plan(&cluster, &format!("--bill {TYPES} {flags}")).json(0)["bill"]["cheapest"]["nodes"]
            .clone()
    };
    let at_least = |least| groups(&[("eks-p-1", [least, 3, 9], "NoActivity")]);
    assert_eq!(nodes_left(GROUP, at_least(1), ""), 1);
    assert_eq!(nodes_left(GROUP, at_least(3), ""), 3);
    assert_eq!(nodes_left(GROUP, at_least(3), &format!("--pool {GROUP}=p:5")), 3);
    assert_eq!(nodes_left(POOL, node_pool(json!([])).spec(json!({"replicas": 2})), ""), 2);
}

#[test]
fn a_node_stays_for_a_pods_architecture_or_its_host_path() {
    let removed = |architecture, template: Value| {
        let nodes = vec![
            node("a").label("kubernetes.io/arch", "amd64"),
            node("b").label("kubernetes.io/arch", architecture),
        ];
        let other = pod("other")
            .container(json!({"image": "other"}))
            .spec(json!({"nodeSelector": {HOSTNAME: "b"}}));
        let cluster =
            [nodes, replicas("web", &["a"], template), replicas("other", &["b"], other)].concat();
        plan(&cluster, "--shrink").json(0)["shrink"]["removed"].as_array().unwrap().len()
    };
    let with_data =
        pod("web").push("volumes", json!({"name": "data", "hostPath": {"path": "/data"}}));
    assert_eq!(
        [removed("amd64", pod("web")), removed("arm64", pod("web")), removed("amd64", with_data)],
        [1, 0, 0]
    );
}

fn budget(app: &str) -> Value {
    object("policy/v1", "PodDisruptionBudget", app)
        .spec(json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": app}}}))
}

/// Three nodes, and on `b` a pod that hangs an upgrade: by its budget, or by its mark.
fn hanging() -> [Vec<Value>; 2] {
    let marked = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    let nodes = ["a", "b", "c"].map(|name| node(name).label("pool", "p"));
    let mut with_mark = replicas("old", &["b"], pod("old").with(marked.clone()));
    with_mark[1] = with_mark[1].clone().spec(json!({"template": marked}));
    [[replicas("old", &["b"], pod("old")), vec![budget("old")]].concat(), with_mark]
        .map(|old| [nodes.to_vec(), old].concat())
}

#[test]
fn a_hang_that_is_known_hides_no_new_one_from_the_gate() {
    for (old, node) in hanging().iter().flat_map(|old| [(old, "b"), (old, "c")]) {
        let cluster = [old.clone(), replicas("web", &[node], pod("web"))].concat();
        for (app, code) in [("none", 0), ("web", 1)] {
            applying(&budget(app), &cluster, "--replace pool=p --changes-only").json(code);
        }
    }
}

#[test]
fn a_hang_stays_known_when_its_workload_gets_a_pod_elsewhere() {
    for cluster in hanging() {
        for question in ["--replace pool=p", "--drain-each"] {
            plan(&cluster, &format!("--scale old=3 {question} --changes-only")).json(0);
        }
    }
}

#[test]
fn a_new_node_has_only_the_storage_drivers_of_its_peers() {
    let driver = object("storage.k8s.io/v1", "CSIDriver", "d.io")
        .spec(json!({"preventPodSchedulingIfMissing": true}));
    let installed =
        object("storage.k8s.io/v1", "CSINode", "a").spec(json!({"drivers": [{"name": "d.io"}]}));
    let cluster = [
        vec![
            node("a").label("pool", "with"),
            node("b").label("pool", "without"),
            driver,
            installed,
        ],
        vec![
            late_class("late", "d.io"),
            claim("data", "late", "1Gi"),
            pod("new").request("cpu", "3").mounting("data"),
        ],
        replicas("web", &["a"], pod("web").request("cpu", "3")),
    ]
    .concat();
    plan(&cluster, "--pool pool=with:2").json(0);
    plan(&cluster, "--pool pool=without:2").json(1);
}

#[test]
fn the_bill_tells_what_waiting_pods_add() {
    let cluster = [
        full_pool(node_pool(json!([requirement(TYPE, "In", &["medium"])]))),
        vec![pod("new").request("cpu", "3")],
    ]
    .concat();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": cluster}).to_string();
    let text = crate::run::kubefit_reading(&format!("plan -c - --bill {TYPES}"), &list).stdout;
    assert!(text.contains("to place all pods it would be 0.57"), "{text}");
}

#[test]
fn a_long_catalog_keeps_the_types_that_running_pods_need() {
    let plain = String::from_iter((1..40).map(|n| format!("plain-{n},{n},{n}Gi,,{n}\n")));
    let catalog = format!("name,cpu,memory,nvidia.com/gpu,price\n{plain}gpu,4,8Gi,1,50\n");
    let model = pod("model").container(json!({"resources": {"limits": {"nvidia.com/gpu": "1"}}}));
    let cluster =
        [vec![node("a").allocatable("nvidia.com/gpu", "1")], replicas("model", &["a"], model)]
            .concat();
    assert_eq!(with_catalog(&catalog, &cluster, "--drain a").json(0)["purchase"]["price"], 50.0);
}

#[test]
fn a_comparison_sites_list_is_of_whole_machines_by_their_api_names() {
    let catalog = "Name,API Name,Memory,CPU,On Demand\n\
        M6G Extra Large,m6g.xlarge,16 GiB,4,$0.154 hourly\n\
        M5 Extra Large,m5.xlarge,16 GiB,4,$0.192 hourly\n\
        M5 Large,m5.large,8 GiB,2,unavailable\n\
        X1 32xlarge,x1.32xlarge,\"1,952 GiB\",128,$13.338 hourly\n";
    let price = |cpu| {
        with_catalog(catalog, &[pod("new").request("cpu", cpu)], "").json(0)["purchase"]["price"]
            .clone()
    };
    assert_eq!([price("1"), price("4")], [0.192, 13.338]);
}
