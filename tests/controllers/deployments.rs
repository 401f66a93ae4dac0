use kubefit_testkit::build::{claim, late_class, pod};

use super::*;

#[test]
fn deployments_scale_up_and_roll_out() {
    let cluster = Cluster::start();
    on_full_nodes(&cluster);
    with_ephemeral_volumes(&cluster);
}

/// Each new pod has to wait for an old one's room.
fn on_full_nodes(cluster: &Cluster) {
    let web = workload("Deployment", 3, pod("web").request("cpu", "2"));
    cluster.plane.create(&web);
    cluster.wait_until_complete(&web);
    let full = ["a", "a", "b", "b", "c", "c", "d", "d"];
    cluster.change(&web, json!({"replicas": 8}));
    assert_eq!(sorted(cluster.nodes(&web)), full);

    cluster.change(&web, new_release());
    assert_eq!(sorted(cluster.nodes(&web)), full);
    assert!(cluster.pods(&web).iter().all(|pod| pod["metadata"]["labels"]["release"] == "2"));
}

fn with_ephemeral_volumes(cluster: &Cluster) {
    let template = json!({"spec": claim("scratch", "dynamic", "1Gi")["spec"]});
    let volume = json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}});
    let cache = workload("Deployment", 2, one_to_a_node(pod("cache").push("volumes", volume)));
    cluster.plane.create_all(&[late_class("dynamic", DRIVER), cache.clone()]);
    cluster.wait_until_complete(&cache);
    for change in [json!({"replicas": 4}), new_release()] {
        cluster.change(&cache, change);
        assert_eq!(sorted(cluster.nodes(&cache)), NODES);
        for pod in cluster.pods(&cache) {
            let claim = format!("{}-scratch", text(&pod["metadata"]["name"]));
            assert_eq!(pod["spec"]["nodeName"], cluster.home_of(&claim));
        }
    }
}
