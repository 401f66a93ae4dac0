use kubefit_model::{TopologyPolicy, TopologyScope, ZoneResource};

use super::*;

fn under(policy: TopologyPolicy, scope: TopologyScope, free: &[u64]) -> Machine {
    Machine::new(NodeTopology { policy, scope, ..report(5, free) }, &[])
}

#[test]
fn a_refusal_has_the_numbers() {
    let refusal = Machine::new(report(5, &[6, 6]), &[]).0.choose(&pinned("p", 8), &Arc::default());
    assert_eq!(
        refusal.unwrap_err().to_string(),
        "0/1 nodes are available: 1 node(s) could not align the pod (nearest: needs 8 cpu in one \
         NUMA node; 6 and 6 are free)."
    );
}

#[test]
fn only_whole_cores_of_a_guaranteed_pod_are_aligned() {
    let mut machine = Machine::new(report(5, &[6, 6]), &[]);
    let burstable = with_spec("p", json!({"containers": [container("a", 8), {"name": "b"}]}));
    assert_eq!(machine.refusal(&burstable), None);
    assert_eq!(machine.refusal(&pinned("p", "7500m")), None);
}

#[test]
fn each_policy_admits_what_the_kubelet_would() {
    let of = |policy| under(policy, TopologyScope::Container, &[6, 6]);
    assert_eq!(of(TopologyPolicy::None).largest(), 16);
    assert_eq!(of(TopologyPolicy::BestEffort).largest(), 16);
    assert_eq!(of(TopologyPolicy::SingleNumaNode).largest(), 6);
    let mut restricted = of(TopologyPolicy::Restricted);
    assert_eq!(restricted.largest(), 12);
    assert!(restricted.refusal(&pinned("p", 8)).is_some(), "8 would fit one empty zone");
}

#[test]
fn the_pod_scope_keeps_containers_together() {
    let pod = with_spec("p", json!({"containers": [container("a", 4), container("b", 4)]}));
    let of = |scope| under(TopologyPolicy::SingleNumaNode, scope, &[6, 6]).refusal(&pod);
    assert_eq!(of(TopologyScope::Container), None);
    assert_eq!(of(TopologyScope::Pod).unwrap(), "needs 8 cpu in one NUMA node; 6 and 6 are free");
}

#[test]
fn an_init_container_ties_the_pod_to_its_zone() {
    let spec = json!({"initContainers": [container("i", 1)], "containers": [container("a", 4)]});
    assert!(Machine::new(report(5, &[2, 8]), &[]).refusal(&with_spec("p", spec)).is_some());
}

fn with_resource(mut report: NodeTopology, name: &str, amounts: [i128; 2]) -> NodeTopology {
    for (zone, amount) in report.zones.iter_mut().zip(amounts.map(Quantity::from_units)) {
        let it = ZoneResource { capacity: amount, allocatable: amount, available: amount };
        zone.resources.insert(name.into(), it);
    }
    report
}

#[test]
fn memory_counts_only_where_some_is_allocatable() {
    let refusal = |amounts| {
        let report = with_resource(report(5, &[8, 8]), "memory", amounts);
        Machine::new(report, &[]).refusal(&pinned("p", 1))
    };
    assert_eq!(refusal([0, 0]), None);
    assert_eq!(
        refusal([512 << 20, 256 << 20]).unwrap(),
        "needs 1Gi memory in one NUMA node; 512Mi and 256Mi are free"
    );
}

#[test]
fn a_device_is_aligned_with_the_cpus_and_for_any_class_of_pod() {
    let mut machine =
        Machine::new(with_resource(report(5, &[8, 2]), "example.com/gpu", [0, 1]), &[]);
    let gpus = |container: Value, count: u32| {
        let size = json!({"example.com/gpu": count});
        let container = container.with(json!({"resources": {"requests": size, "limits": size}}));
        with_spec("p", json!({"containers": [container]}))
    };
    assert_eq!(machine.refusal(&gpus(container("a", 2), 1)), None);
    assert!(machine.refusal(&gpus(container("a", 4), 1)).unwrap().contains("together with"));
    assert!(machine.refusal(&gpus(json!({"name": "a"}), 2)).unwrap().contains("0 and 1 are free"));
}

#[test]
fn the_old_list_of_policies_counts_unless_attributes_override_it() {
    let read = |attributes: Value| {
        let json = object("topology.node.k8s.io/v1alpha1", "NodeResourceTopology", "a").with(
            json!({"topologyPolicies": ["SingleNUMANodePodLevel"], "attributes": attributes}),
        );
        let Object::NodeTopology(it) = crate::object(&json) else { panic!("{json}") };
        (it.policy, it.scope)
    };
    assert_eq!(read(json!([])), (TopologyPolicy::SingleNumaNode, TopologyScope::Pod));
    let attributes = json!([{"value": "restricted", "name": "topologyManagerPolicy"}]);
    assert_eq!(read(attributes), (TopologyPolicy::Restricted, TopologyScope::Pod));
}

#[test]
fn a_report_is_read_back_as_it_was_written() {
    let report = listing(5, &[("x", 0, 2), ("y", 1, 3)]);
    assert_eq!(crate::object(&report.to_json()), Object::NodeTopology(report.into()));
}

fn with_memory(mut report: NodeTopology, free: [i128; 2]) -> NodeTopology {
    for (zone, free) in report.zones.iter_mut().zip(free) {
        let [all, available] = [8, free].map(|gibibytes| Quantity::from_units(gibibytes << 30));
        zone.resources
            .insert("memory".into(), ZoneResource { capacity: all, allocatable: all, available });
    }
    report
}

fn holding(name: &str, memory: &str) -> Pod {
    let size = json!({"cpu": "500m", "memory": memory});
    with_spec(
        name,
        json!({"containers": [{"name": "app", "resources": {"requests": size, "limits": size}}]}),
    )
}

#[test]
fn a_numa_node_serves_memory_alone_or_in_one_group() {
    let restricted = |free| {
        with_memory(NodeTopology { policy: TopologyPolicy::Restricted, ..report(5, &[8, 8]) }, free)
    };
    let refusal = Machine::new(restricted([7, 8]), &[]).refusal(&holding("wide", "10Gi"));
    assert!(refusal.unwrap().contains("grouped otherwise"));
    let wide = Pod { node: Some("a".into()), started: Some(1), ..holding("wide", "10Gi") };
    assert!(Machine::new(restricted([0, 6]), &[wide]).refusal(&holding("small", "1Gi")).is_some());
    assert_eq!(Machine::new(restricted([8, 8]), &[]).refusal(&holding("wide", "10Gi")), None);
}

#[test]
fn an_init_containers_cpus_may_stay_unused() {
    for (init, largest) in [(1, 2), (2, 3)] {
        let mut machine = Machine::new(report(5, &[5, 1]), &[]);
        let spec = json!({"initContainers": [container("first", init)], "containers": [container("app", 2)]});
        assert!(machine.place(with_spec("p", spec)));
        assert_eq!(machine.largest(), largest);
    }
}

#[test]
fn the_plugin_is_given_no_more_cpus_than_it_has_under_any_policy() {
    let holders = [("db", 0, 6), ("other", 1, 5)];
    let report = NodeTopology {
        policy: TopologyPolicy::None,
        is_pinned_by_plugin: true,
        ..listing(5, &holders)
    };
    let mut machine = Machine::new(report, &[running("db", 6), running("other", 5)]);
    assert_eq!(machine.refusal(&pinned("p", 6)).unwrap(), "needs 6 cpu of its own; 5 free");
    let lacking = |cpus| {
        machine.0.pinned_cpus_lacking(&running("db", 6), pinned("db", cpus).spec(), |_| None)
    };
    assert_eq!([2, 11, 13].map(lacking), [0, 0, 2]);
}
