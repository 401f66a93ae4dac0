//! Bursts in which objects change between a decision and its write.

use std::sync::{Arc, Mutex};

use kubefit_testkit::build::Build;
use kubefit_testkit::{Client, Relay, object_path};
use serde_json::json;

use crate::burst::{self, Burst};
use crate::stage::Stage;

#[test]
fn a_binding_does_not_land_on_a_pod_that_took_over_the_name() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "recreated");
    let (client, replaced) = (Client::clone(&stage.plane), Arc::new(Mutex::new(Vec::new())));
    let names = Arc::clone(&replaced);
    let relay = Relay::start(&stage.plane, move |call| {
        let name = call.body["metadata"]["name"].as_str().filter(|_| call.is_binding())?;
        let mut names = names.lock().unwrap();
        let has_claim = name.ends_with("-db");
        let alike = names.iter().filter(|it: &&String| it.ends_with("-db") == has_claim);
        if alike.count() < 3 && !names.iter().any(|it| it == name) {
            names.push(name.to_owned());
            let pod = burst::pod("recreated", name);
            let old = client.delete(&object_path(&pod));
            // Larger, so the room that was found for the old pod will not do.
            let pod = pod.request("cpu", "2").request("memory", "1Gi");
            client.create(&pod.spec(json!({"volumes": old["spec"]["volumes"]})));
        }
        None
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    burst.finish(&stage);
    let replaced = replaced.lock().unwrap().clone();
    assert_eq!(replaced.len(), 6);
    for name in replaced {
        let bindings = relay.calls(|call| call.path.ends_with(&format!("/{name}/binding")));
        assert!(bindings.iter().any(|call| call.status >= Some(400)), "{bindings:?}");
    }
}

#[test]
fn a_node_may_go_while_pods_and_volumes_are_being_bound_to_it() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "vanishing");
    let (client, deleted) = (Client::clone(&stage.plane), Arc::new(Mutex::new([None, None])));
    let nodes = Arc::clone(&deleted);
    let relay = Relay::start(&stage.plane, move |call| {
        let node = match call.is_volume_write() {
            true => call.path.rsplit('/').next()?.rsplit_once('-')?.0,
            false => call.body["target"]["name"].as_str()?,
        };
        let (mut nodes, node) = (nodes.lock().unwrap(), Some(node.to_owned()));
        let cause = usize::from(call.is_volume_write());
        if nodes[cause].is_none() && !nodes.contains(&node) {
            client.delete(&format!("/api/v1/nodes/{}", node.as_ref()?));
            nodes[cause] = node;
        }
        None
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    burst.settle();
    let [under_a_pod, under_a_volume] = deleted.lock().unwrap().clone();
    assert!(under_a_volume.is_some());
    // It comes back to the pods that were bound to it meanwhile.
    stage.plane.create(&burst::node("vanishing", &under_a_pod.unwrap()));
    burst.finish(&stage);
}
