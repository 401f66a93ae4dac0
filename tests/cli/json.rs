//! The exit codes and JSON fields that programs rely on.

use serde_json::{Value, json};

use crate::manifests::{lines, node, pod};
use crate::run::{SEARCH, SHOP, command, kubefit, kubefit_reading, run};

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap()
}

#[test]
fn a_plan_lists_the_pods_that_it_placed_and_the_nodes_as_they_end_up() {
    let mut plan = kubefit_reading(
        "plan -c - -o json",
        &lines([node("only", "a", "4"), pod("waiting", "1500m")]),
    )
    .json(0);
    assert!(plan["notes"].take()[0]["message"].is_string());
    let expected = json!({
        "verdict": "fits",
        "trials": {"tried": 20, "succeeded": 20, "atRisk": null},
        "pods": [{
            "namespace": "default", "name": "waiting", "workload": "Pod/waiting",
            "node": "only", "message": null, "victims": [],
        }],
        "nodes": [{
            "name": "only",
            "pods": 1,
            "requested": {"cpuMillis": 1500, "memoryBytes": 0},
            "allocatable": {"cpuMillis": 4000, "memoryBytes": 16_u64 << 30},
            "otherResources": {"pods": {"requested": 1, "allocatable": 110}},
        }],
        "notes": null,
    });
    assert_eq!(plan, expected);
}

#[test]
fn a_pod_that_does_not_fit_has_the_schedulers_message() {
    let plan = kubefit(&format!("plan {SEARCH} -o json")).json(1);
    assert_eq!(plan["verdict"], "does-not-fit");
    let expected = json!([{
        "namespace": "shop", "name": "search-0", "workload": "Deployment/search", "node": null,
        "message": "0/9 nodes are available: 1 Insufficient memory, \
                    3 node(s) had untolerated taint(s), 6 Insufficient cpu.",
        "victims": [],
    }]);
    assert_eq!(plan["pods"], expected);
}

#[test]
fn a_claim_that_is_missing_from_the_input_gives_cannot_tell() {
    let mut needy = pod("needy", "1");
    needy["spec"]["volumes"] =
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": "lost"}}]);
    let plan =
        kubefit_reading("plan -c examples/cluster.yaml -f - -o json", &lines([needy])).json(3);
    assert_eq!(plan["verdict"], "cannot-tell");
    assert_eq!(plan["notes"][0]["kind"], "doubt");
    assert!(plan["notes"][0]["message"].as_str().unwrap().contains("lost"));
}

#[test]
fn an_explanation_gives_every_reason_with_its_numbers() {
    let answer = kubefit(&format!("explain search {SEARCH} -o json")).json(1);
    assert_eq!((&answer["name"], &answer["node"]), (&json!("search-0"), &Value::Null));
    let busy = named(&answer["nodes"], "general-b1");
    assert_eq!(busy["feasible"], false);
    assert_eq!(busy["reasons"], json!(["Insufficient cpu", "Insufficient memory"]));
    assert_eq!(busy["details"][0], "needs 3 cpu, 2.24 free");
    assert_eq!(busy["scores"], json!({}));
}

#[test]
fn a_fix_names_its_node_unless_it_adds_one() {
    let answer = kubefit(&format!("explain search {SEARCH} -o json")).json(1);
    let fix = |verb| {
        let mut fixes = answer["fixes"].as_array().unwrap().iter();
        fixes.find(|fix| fix["steps"][0].as_str().unwrap().starts_with(verb)).unwrap()
    };
    assert_eq!(fix("lower")["steps"], json!(["lower the cpu request from 3 to 2.49"]));
    assert!(fix("lower")["node"].as_str().unwrap().starts_with("general-"));
    assert_eq!(fix("add")["node"], Value::Null);
}

#[test]
fn an_explanation_gives_weighted_scores() {
    let answer = kubefit(&format!("explain StatefulSet/postgres {SHOP} -o json")).json(0);
    let chosen = named(&answer["nodes"], answer["node"].as_str().unwrap());
    assert_eq!((&chosen["feasible"], &chosen["reasons"]), (&json!(true), &json!([])));
    assert_eq!(chosen["scores"]["TaintToleration"], 300);
    // Of 7910m and 60Gi, 47% and 46% stay free.
    assert_eq!(chosen["scores"]["NodeResourcesFit"], 46);
}

#[test]
fn the_namespace_flag_is_for_objects_that_name_none() {
    let arguments = format!("plan {SHOP} -f - -n staging -o json");
    let plan = kubefit_reading(&arguments, &lines([pod("solo", "10m")])).json(0);
    assert_eq!(named(&plan["pods"], "solo")["namespace"], "staging");
    assert_eq!(named(&plan["pods"], "web-0")["namespace"], "shop");
}

#[test]
fn a_configuration_changes_the_choice() {
    let mut resident = pod("resident", "2");
    resident["spec"]["nodeName"] = json!("busy");
    let cluster = lines([node("busy", "a", "4"), node("idle", "a", "4"), resident, pod("p", "1")]);
    let packing = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{
            "plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
            "pluginConfig": [
                {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}},
            ],
        }],
    });
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, packing.to_string()).unwrap();
    let mut packed = command("plan -c - -o json --config");
    packed.arg(config.path());

    assert_eq!(kubefit_reading("plan -c - -o json", &cluster).json(0)["pods"][0]["node"], "idle");
    assert_eq!(run(packed, &cluster).json(0)["pods"][0]["node"], "busy");
}

#[test]
fn the_seed_breaks_ties() {
    let nodes = (0..16).map(|n| node(&format!("n{n}"), "a", "4"));
    let cluster = lines(nodes.chain([pod("p", "1")]));
    let choice = |seed| {
        let plan = kubefit_reading(&format!("plan -c - -o json --seed {seed}"), &cluster).json(0);
        plan["pods"][0]["node"].clone()
    };
    assert_eq!(choice(0), choice(0));
    assert!((1..8).any(|seed| choice(seed) != choice(0)));
}

#[test]
fn the_order_of_the_files_changes_no_byte() {
    for format in ["text", "json"] {
        let plan = |first, second| {
            let files = format!("-f examples/{first}.yaml -f examples/{second}.yaml");
            kubefit(&format!("plan -c examples/cluster.yaml {files} -o {format}")).answer(1)
        };
        assert_eq!(plan("shop", "search"), plan("search", "shop"));
    }
}

#[test]
fn commands_on_files_ignore_the_kubeconfig() {
    let mut plan = command(&format!("plan {SHOP} -o json"));
    plan.env("KUBECONFIG", "Cargo.toml");
    assert_eq!(run(plan, "").json(0)["verdict"], "fits");
}

#[test]
fn victims_are_named_in_both_formats() {
    let (mut low, mut high) = (pod("low", "3"), pod("high", "3"));
    low["spec"]["nodeName"] = json!("only");
    high["spec"]["priority"] = json!(10);
    let cluster = lines([node("only", "z", "4"), low, high]);
    let expected = json!([{
        "namespace": "default", "name": "low", "workload": "Pod/low",
        "violatesBudget": false, "replacement": null,
    }]);
    assert_eq!(
        kubefit_reading("plan -c - -o json", &cluster).json(0)["pods"][0]["victims"],
        expected
    );
    assert_eq!(kubefit_reading("explain high -c - -o json", &cluster).json(0)["victims"], expected);
    for command in ["plan -c -", "explain high -c -"] {
        let text = kubefit_reading(command, &cluster).answer(0);
        assert!(text.contains("is lost for good: default/low."), "{text}");
    }
}

#[test]
fn each_question_still_gives_the_fields_of_its_saved_answer() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/answers");
    let files = Vec::from_iter(folder.read_dir().unwrap().map(|it| it.unwrap().path()));
    assert_eq!(files.len(), 8);
    for file in files {
        let mut saved: serde_json::Map<String, Value> =
            serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let arguments = saved.remove("arguments").unwrap();
        let given: Value = serde_json::from_str(
            &kubefit(&format!("{} -o json --kubernetes-version 1.34", arguments.as_str().unwrap()))
                .stdout,
        )
        .unwrap();
        for (field, value) in saved {
            assert_eq!(cut_to(&given[&field], &value), value, "{arguments}: {field}");
        }
    }
}

/// Fields may be added.
fn cut_to(given: &Value, saved: &Value) -> Value {
    match (given, saved) {
        (Value::Object(given), Value::Object(saved)) => given
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), cut_to(value, saved.get(key)?))))
            .collect(),
        (Value::Array(given), Value::Array(saved)) if given.len() == saved.len() => {
            given.iter().zip(saved).map(|(given, saved)| cut_to(given, saved)).collect()
        }
        _ => given.clone(),
    }
}
