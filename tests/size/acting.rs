//! Usage beside manifests and clusters.

use serde_json::json;

use crate::folder::{Folder, MIB, flat, note, rows};

const NODE: &str = "
apiVersion: v1
kind: Node
metadata: {name: only}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}
";
const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: app, image: web, resources: {requests: {cpu: 2, memory: 1Gi}}}
";

fn shop(usage: &[String]) -> Folder {
    Folder::with(usage).and("node.yaml", NODE).and("web.yaml", WEB)
}

#[test]
fn the_saving_counts_every_replica() {
    let folder = shop(&[flat("shop,web,app", 8, 0.5, 400)]);
    let answer = folder.size("--policy follow -f web.yaml -o json").json(0);
    let amounts = |cpu: u64, memory: u64| json!({"cpuMillis": cpu, "memoryBytes": memory * MIB});
    assert_eq!(answer["recommendations"][0]["current"], amounts(2000, 1024));
    assert_eq!(
        answer["totals"],
        json!({"current": amounts(6000, 3072), "patched": amounts(1650, 1320), "saved": amounts(4350, 1752)})
    );
    assert!(answer["verdict"].is_null());
}

#[test]
fn sizes_that_do_not_fit_exit_with_1_in_every_format() {
    let folder = shop(&[flat("shop,web,app", 8, 3.0, 400)]);
    let size =
        |format| folder.size(&format!("--policy follow -c node.yaml -f web.yaml -o {format}"));
    let answer = size("json").json(1);
    assert_eq!(answer["verdict"], "does-not-fit");
    assert_eq!(answer["unplaced"].as_array().unwrap().len(), 2);
    let text = size("text").answer(1);
    assert!(text.starts_with("Does not fit: ") && text.contains("Insufficient cpu"), "{text}");
    assert!(text.contains("adds 3.9 CPU and saves 1.7Gi"), "{text}");
    let patch = size("patch");
    assert_eq!(patch.code, 1);
    assert!(patch.stdout.contains("cpu: 3300m"), "{}", patch.stdout);
    assert!(patch.stderr.starts_with("warning: the new sizes do not fit"), "{}", patch.stderr);
}

#[test]
fn a_resource_without_samples_is_not_patched() {
    let folder = shop(&[rows("shop,web,app", 200, |_| "0.5,".into())]);
    let patch = folder.size("--policy follow -f web.yaml -o patch").stdout;
    assert!(patch.contains("cpu: 550m") && !patch.contains("memory"), "{patch}");
}

#[test]
fn a_memory_limit_clears_the_weeks_peak_by_a_tenth() {
    let memory = |hour| if hour == 100 { 800 * MIB } else { 400 * MIB };
    let folder = shop(&[rows("shop,web,app", 200, |hour| format!("0.5,{}", memory(hour)))])
        .and("web.yaml", &WEB.replace("1Gi}", "1Gi}, limits: {memory: 1Gi}"));
    let answer = folder.size("--policy follow -f web.yaml -o json").json(0);
    let web = &answer["recommendations"][0];
    assert_eq!(web["target"]["memoryBytes"], 460 * MIB);
    assert_eq!(web["patched"]["memoryBytes"], 880 * MIB);
}

#[test]
fn the_backtest_compares_current_requests_on_the_same_containers() {
    let folder = shop(&[flat("shop,web,app", 3, 2.5, 400), flat("shop,other,app", 3, 9.0, 400)]);
    let answer = folder.size("-f web.yaml --backtest --every 1h -o json").json(0);
    let [.., krr, current] = &answer["backtest"]["scores"].as_array().unwrap()[..] else {
        panic!()
    };
    assert_eq!([&krr["policy"], &current["policy"]], ["krr", "current"]);
    assert_eq!([&krr["cpuSamples"], &current["cpuSamples"], &current["cpuSamplesOver"]], [48; 3]);
    assert_eq!(current["cpuUnmetShare"], 0.2);
    assert!(note(&answer, "Left out of the backtest").ends_with(": shop/other (app)."));
}

#[test]
fn plan_takes_the_recommended_sizes() {
    let folder = shop(&[flat("shop,web,app", 8, 0.5, 400)]);
    let plan = |flags| folder.kubefit(&format!("plan -c node.yaml -f web.yaml -o json {flags}"));
    assert_eq!(plan("").json(1)["verdict"], "does-not-fit");
    let resized = plan("--usage usage.csv --policy follow").json(0);
    assert_eq!(resized["nodes"][0]["requested"]["cpuMillis"], 1650);
    assert!(plan("--policy follow").error().contains("--usage"));
}

#[test]
fn beside_patches_what_was_not_checked_is_called_so() {
    let patch = shop(&[flat("shop,web,app", 8, 0.5, 400)]).size("-f web.yaml -o patch");
    assert!(patch.stderr.contains("not checked: Whether the new sizes fit"), "{}", patch.stderr);
}

#[test]
fn horizontal_autoscalers_beside_a_change_are_named() {
    let autoscalers = ["namespace: shop, name: web", "namespace: far, name: away", "name: bare"]
        .map(|metadata| {
            format!("---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{{metadata}}}\n")
        });
    let folder = shop(&[flat("shop,web,app", 8, 0.5, 400)]).and("hpa.yaml", &autoscalers.concat());
    let answer = folder.size("-f web.yaml -f hpa.yaml -o json").json(0);
    assert!(note(&answer, "raises utilisation").ends_with(": bare, shop/web."), "{answer}");
}
