use kubefit_testkit::build::{claim, late_class, local_volume, pod};

use super::*;

#[test]
fn stateful_sets_scale_up_and_roll_out_beside_their_volumes() {
    let cluster = Cluster::start();
    let classes =
        [late_class("local", "kubernetes.io/no-provisioner"), late_class("dynamic", DRIVER)];
    cluster.plane.create_all(&classes);
    let disks = [("b-0", "b"), ("b-1", "b"), ("b-2", "b"), ("d-0", "d")];
    cluster.plane.create_all(&disks.map(|(name, node)| local_volume(name, "local", "1Gi", node)));

    let in_order = grow_and_roll(&cluster, pod("db"), "local", "OrderedReady");
    assert_eq!(sorted(in_order), ["b", "b", "b", "d"]);
    let at_once = grow_and_roll(&cluster, one_to_a_node(pod("queue")), "dynamic", "Parallel");
    assert_eq!(sorted(at_once), NODES);
}

/// The nodes that the replicas end up on.
fn grow_and_roll(cluster: &Cluster, pod: Value, class: &str, policy: &str) -> Vec<String> {
    let set = workload("StatefulSet", 2, pod).spec(json!({
        "podManagementPolicy": policy,
        "volumeClaimTemplates": [claim("data", class, "1Gi")],
    }));
    cluster.plane.create(&set);
    cluster.wait_until_complete(&set);
    cluster.change(&set, json!({"replicas": 4}));
    let name = text(&set["metadata"]["name"]);
    let homes = Vec::from_iter((0..4).map(|it| cluster.home_of(&format!("data-{name}-{it}"))));
    assert_eq!(cluster.nodes(&set), homes);

    cluster.change(&set, new_release());
    assert_eq!(cluster.nodes(&set), homes);
    assert!(cluster.pods(&set).iter().all(|pod| pod["metadata"]["labels"]["release"] == "2"));
    homes
}
