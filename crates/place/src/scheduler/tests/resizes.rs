use serde_json::json;

use super::*;

/// On `a`, with one CPU, and asking for three.
fn growing(version: u64, verdict: &str) -> Object {
    let one = json!({"cpu": 1});
    let pod = json!({
        "metadata": {"name": "growing", "uid": "growing", "resourceVersion": version.to_string()},
        "spec": {"nodeName": "a", "containers": [{"name": "app", "resources": {"requests": {"cpu": 3}}}]},
        "status": {
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": verdict}],
            "containerStatuses": [
                {"name": "app", "allocatedResources": one, "resources": {"requests": one}},
            ],
        },
    });
    decoded(Kind::Pod, &pod.to_string())
}

#[test]
fn a_new_pod_stays_out_of_the_room_that_a_deferred_resize_waits_for() {
    let (mut bench, neighbour) = (Bench::new(4), on("a", &pod("neighbour", 2)));
    bench.put(neighbour.clone()).put(growing(1, "Deferred")).delete(&neighbour);
    bench.put(pod("large", 2)).expect(&["failed large"]);
    bench.put(pod("small", 1)).expect(&["bind small a"]);
}

#[test]
fn a_resize_that_turns_out_infeasible_gives_the_room_back() {
    let mut bench = Bench::new(4);
    bench.put(growing(1, "Deferred")).put(pod("new", 2)).expect(&["failed new"]);
    bench.wait(2 * SECOND).put(growing(2, "Infeasible")).expect(&["bind new a"]);
}
