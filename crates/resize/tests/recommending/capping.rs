use kubefit_model::{Kind, Object, decode};
use kubefit_resize::Settings;
use serde_json::json;

use crate::world::*;

#[test]
fn the_cap_is_the_largest_eligible_node_less_its_daemons() {
    let mut world = World::new();
    let taint = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
    world.put([
        node("a", "1Gi"),
        with(node("cordoned", "2Gi"), "spec/unschedulable", json!(true)),
        with(node("tainted", "64Gi"), "spec/taints", taint),
    ]);
    world.uses(3000);
    assert_eq!(world.memory(), 2048);
    assert!(mebibytes(&world.status("web").recommendations[0].uncapped_target) > 3000);
    assert!(world.says("web", "Capped").unwrap().contains("memory of app"));

    let agent = with(
        owned(pod("agent"), "apps/v1", "DaemonSet", "agent"),
        "spec/nodeName",
        json!("cordoned"),
    );
    world.put([agent]);
    world.pass();
    assert_eq!(world.memory(), 2048 - 256);

    world.put([node("tainted", "64Gi")]);
    world.pass();
    assert!(world.memory() > 3000 && world.says("web", "Capped").is_none());
}

#[test]
fn the_pods_other_containers_keep_their_share() {
    let mut world = World::new();
    let containers = ["app", "proxy", "unmeasured"].map(container);
    world.put([node("a", "2Gi"), with(pod("web-1"), "spec/containers", containers.into())]);
    world.measure("web-1", world.now, &[("app", 3000), ("proxy", 10)]);
    world.pass();
    assert_eq!(world.targets("web"), [("app", 2048 - 256 - 32), ("proxy", 32)]);
}

#[test]
fn a_node_that_could_be_added_counts() {
    let text = node("large", "3Gi").to_string();
    let Ok(Object::Node(large)) = decode::object(&Kind::Node, text.as_bytes(), &Default::default())
    else {
        panic!("no node")
    };
    let mut world = World::set_up(Settings {
        node_types: vec![kubefit_model::NodeType { node: *large, price: 0.0 }],
        ..Settings::default()
    });
    world.put([node("a", "1Gi")]);
    world.uses(5000);
    assert_eq!(world.memory(), 3072);
}

#[test]
fn a_node_pool_counts_while_its_limit_allows_another_node() {
    for (limit, capped) in [("8Gi", 3072), ("4Gi", 1024)] {
        let text = node("large", "3Gi").to_string();
        let Ok(Object::Node(large)) =
            decode::object(&Kind::Node, text.as_bytes(), &Default::default())
        else {
            panic!("no node")
        };
        let node_types = vec![kubefit_model::NodeType { node: *large, price: 0.0 }];
        let mut world = World::set_up(Settings { node_types, ..Settings::default() });
        let pool = json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "general"},
            "spec": {"limits": {"memory": limit}}, "status": {"resources": {"memory": "2Gi"}},
        });
        world.put([node("a", "1Gi"), pool]);
        world.uses(5000);
        assert_eq!(world.memory(), capped);
    }
}

#[test]
fn a_daemon_is_not_counted_against_itself() {
    let mut world = World::new();
    world.put([
        node("a", "1Gi"),
        workload("DaemonSet", "web"),
        owned(pod("web-1"), "apps/v1", "DaemonSet", "web"),
        with(vpa("web"), "spec/targetRef/kind", json!("DaemonSet")),
    ]);
    world.uses(3000);
    assert_eq!(world.memory(), 1024);
}
