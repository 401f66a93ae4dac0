//! What `plan --live` foretells of a rollout, against what kube-scheduler and the controllers do.

use kubefit_testkit::build::{merged, pod};

use super::*;

#[test]
fn rollouts_finish_and_stall_as_planned() {
    let cluster = Cluster::scheduled_by(|plane, settings| plane.kube_scheduler(settings, &[]));
    let on = |node: &str, pod: Value| pod.spec(json!({"nodeSelector": {HOSTNAME: node}}));
    let unavailable = json!({"strategy": {"rollingUpdate": {"maxUnavailable": 0}}});
    let workloads = [
        workload("Deployment", 3, one_to_a_node(pod("roomy"))),
        workload("Deployment", 4, one_to_a_node(pod("yielding"))),
        workload("Deployment", 4, one_to_a_node(pod("crowded"))).spec(unavailable),
        workload("Deployment", 3, on("a", pod("growing").request("cpu", "800m"))),
        workload("StatefulSet", 3, on("b", pod("small").request("cpu", "1"))),
        workload("StatefulSet", 3, on("c", pod("large").request("cpu", "1"))),
    ];
    cluster.plane.create_all(&workloads);
    workloads.iter().for_each(|it| cluster.wait_until_complete(it));

    let next = rollouts(&cluster, &["--rollout"]);
    let stalling = next.iter().filter(|it| it["outcome"] != "finishes");
    assert_eq!(Vec::from_iter(stalling.map(|it| text(&it["workload"]))), ["Deployment/crowded"]);
    assert_eq!(next.len(), workloads.len());

    let cpus = ["0", "0", "0", "1300m", "1300m", "1800m"];
    let changed = workloads.iter().zip(cpus).map(|(old, cpu)| {
        let mut new = merged(old.clone(), json!({"spec": new_release()}));
        new["spec"]["template"]["spec"]["containers"][0]["resources"] =
            json!({"requests": {"cpu": cpu}});
        new
    });
    let changed: Vec<_> = changed.collect();
    let file = cluster.plane.new_file("changed", "json");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": changed});
    std::fs::write(&file, list.to_string()).unwrap();
    let planned = rollouts(&cluster, &["-f", file.to_str().unwrap()]);
    for new in &changed {
        cluster.plane.patch(&object_path(new), &json!({"spec": new["spec"]}));
    }

    let mut stalled = Vec::new();
    for new in &changed {
        let name = format!("{}/{}", text(&new["kind"]), text(&new["metadata"]["name"]));
        let plan = planned.iter().find(|it| it["workload"] == name).unwrap();
        if plan["outcome"] == "finishes" {
            cluster.wait_until_complete(new);
        } else {
            assert_eq!(plan["outcome"], "stalls");
            wait_until(&format!("{name} to stall as in {plan}"), || {
                has_stalled(&cluster, new, plan)
            });
            stalled.push((new, plan));
        }
    }
    let names = stalled.iter().map(|(_, plan)| text(&plan["workload"]));
    assert_eq!(
        Vec::from_iter(names),
        ["Deployment/crowded", "Deployment/growing", "StatefulSet/large"]
    );
    // A refusal that was only passing would have been overcome by now.
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert!(stalled.iter().all(|(new, plan)| has_stalled(&cluster, new, plan)));

    for (new, plan) in &stalled[..2] {
        assert_eq!(plan["fix"], "set maxUnavailable to 1");
        cluster.change(new, json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}));
    }
}

fn rollouts(cluster: &Cluster, flags: &[&str]) -> Vec<Value> {
    cluster.failing_plan(flags)["rollouts"].as_array().unwrap().clone()
}

/// As many new pods run as the plan says, no pod is leaving, and the scheduler has refused the next.
fn has_stalled(cluster: &Cluster, workload: &Value, plan: &Value) -> bool {
    let pods = cluster.pods(workload);
    let new = || pods.iter().filter(|pod| pod["metadata"]["labels"]["release"] == "2");
    pods.iter().all(|pod| pod["metadata"]["deletionTimestamp"].is_null())
        && plan["updated"] == new().filter(|pod| pod["status"]["phase"] == "Running").count()
        && new().any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
}
