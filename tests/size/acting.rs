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
fn a_guaranteed_pod_keeps_room_for_its_highest_usage() {
    let cells = |hour| if hour == 10 { "1.4,800Mi" } else { "0.5,400Mi" }.to_owned();
    let folder = shop(&[rows("shop,web,app", 700, cells)])
        .and("web.yaml", &WEB.replace("requests: {cpu: 2,", "limits: {cpu: 2500m,"));
    let answer = folder.size("--policy follow -f web.yaml -o json").json(0);
    let web = &answer["recommendations"][0];
    assert_eq!(web["target"], json!({"cpuMillis": 550, "memoryBytes": 440 * MIB}));
    assert_eq!(web["patched"], json!({"cpuMillis": 1680, "memoryBytes": 880 * MIB}));
    assert_eq!(web["patchedLimits"], web["patched"]);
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
fn what_a_horizontal_autoscaler_steers_by_is_left_alone_and_its_replicas_count() {
    let hpa = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: a}\n\
        spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 10, maxReplicas: 40}";
    let keda = "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: a, namespace: shop}\n\
        spec: {scaleTargetRef: {name: web}, minReplicaCount: 10, \
        triggers: [{type: cron}, {type: cpu, metricType: Utilization, metadata: {value: '60'}}]}";
    let running = format!("{hpa}\nstatus: {{currentReplicas: 17}}");
    for (scaler, replicas) in [(hpa, 10), (keda, 10), (&running, 17)] {
        let folder = shop(&[flat("shop,web,app", 8, 0.5, 400)]).and("scaler.yaml", scaler);
        let answer = folder.size("--policy follow -f web.yaml -f scaler.yaml -o json").json(0);
        let web = &answer["recommendations"][0];
        assert_eq!(web["patched"], json!({"cpuMillis": 2000, "memoryBytes": 440 * MIB}));
        assert_eq!(
            answer["totals"]["saved"],
            json!({"cpuMillis": 0, "memoryBytes": replicas * 584 * MIB})
        );
        assert!(note(&answer, "share of the cpu request").ends_with("shop/web (app)."));
    }
}

#[test]
fn nothing_is_patched_within_the_bounds_or_lowered_on_thin_history() {
    let patch = |usage: String| shop(&[usage]).size("-f web.yaml -o patch").stdout;
    assert_eq!(patch(flat("shop,web,app", 8, 1.6, 800)), "");
    assert_eq!(patch(flat("shop,web,app", 5, 0.1, 100)), "");
    let grown = patch(flat("shop,web,app", 1, 0.1, 2000));
    assert!(grown.contains("memory: 2") && !grown.contains("cpu"), "{grown}");
}

#[test]
fn an_annotation_comes_before_a_flag_and_a_bad_one_is_refused() {
    let annotated = |annotations: &str| {
        let web = WEB.replace(
            "namespace: shop",
            &format!("namespace: shop, annotations: {{{annotations}}}"),
        );
        let folder = shop(&[flat("shop,web,app", 8, 0.5, 400)]).and("web.yaml", &web);
        folder.size("-f web.yaml --min-cpu 700m --min-memory 600Mi -o json")
    };
    let answer = annotated("kubefit/min-cpu: 900m").json(0);
    assert_eq!(
        answer["recommendations"][0]["patched"],
        json!({"cpuMillis": 900, "memoryBytes": 600 * MIB})
    );
    let error = annotated("kubefit/limits: never").error();
    assert!(
        error.contains("Deployment shop/web: kubefit/limits is \"never\": write keep"),
        "{error}"
    );
}

#[test]
fn the_saving_is_priced_by_namespace_the_largest_first() {
    let usage = [flat("shop,web,app", 8, 0.5, 400), flat("toys,web,app", 8, 0.5, 400)];
    let folder = shop(&usage)
        .and("toys.yaml", &WEB.replace("shop", "toys").replace("replicas: 3", "replicas: 30"))
        .and("types.csv", "name,cpu,memory,price\nsmall,2,5Gi,0.2\nlarge,4,10Gi,0.4\ngpu,4,10Gi,9");
    for flags in ["--cpu-price 0.075 --memory-price 0.01", "--node-types types.csv"] {
        let flags = format!("--policy follow -f web.yaml -f toys.yaml {flags} -o json");
        let money = &folder.size(&flags).json(0)["money"];
        let saved = |at: usize| {
            let entry = &money["namespaces"][at];
            (entry["namespace"].as_str().unwrap(), entry["savedPerMonth"].as_f64().unwrap().round())
        };
        // A pod saves 1.45 cores and 584Mi.
        assert_eq!([saved(0), saved(1)], [("toys", 2507.0), ("shop", 251.0)]);
    }
}

#[test]
fn limits_are_shown_and_scored() {
    let cores = |hour| if hour == 190 { 3.0 } else { 0.5 };
    let folder = shop(&[rows("shop,web,app", 200, |hour| format!("{},400Mi", cores(hour)))])
        .and("web.yaml", &WEB.replace("1Gi}", "1Gi}, limits: {cpu: 2, memory: 4Gi}"));
    let text = folder.size("-f web.yaml").answer(0);
    assert!(text.contains("shop/web (app)  2 -> 3.6  4Gi stays"), "{text}");
    let answer = folder.size("-f web.yaml --backtest --limits keep -o json").json(0);
    let web = &answer["recommendations"][0];
    assert_eq!(web["patchedLimits"], web["currentLimits"]);
    let scores = answer["backtest"]["scores"].as_array().unwrap();
    let each = |field: &str| json!(Vec::from_iter(scores.iter().map(|it| &it[field])));
    assert_eq!(each("cpuSamplesOverLimit"), json!([1, 1, 1, null, 1]));
    assert_eq!(each("everySeconds"), json!([300, 604_800, 300, 604_800, 604_800]));
}

#[test]
fn a_partial_reply_lowers_nothing() {
    let values =
        Vec::from_iter((0..200).map(|hour| json!([1_772_409_600 + hour * 3600, "104857600"])));
    let metric = json!({"__name__": "container_memory_working_set_bytes", "namespace": "shop", "pod": "web-0", "container": "app"});
    for is_partial in [false, true] {
        let data =
            json!({"resultType": "matrix", "result": [{"metric": metric, "values": values}]});
        let reply = json!({"status": "success", "isPartial": is_partial, "data": data});
        let run = shop(&[]).and("usage.csv", &reply.to_string()).size("-f web.yaml -o patch");
        assert_eq!((run.code, run.stdout.is_empty()), (if is_partial { 3 } else { 0 }, is_partial));
    }
}
