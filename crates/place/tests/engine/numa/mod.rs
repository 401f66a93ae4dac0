//! NUMA-aware placement, by example and against a simulated kubelet.

mod counting;
mod kubelet;
mod policies;

use std::sync::Arc;

use kubefit_model::{Key, Kind, NodeTopology, Object, Pod, Quantity};
use kubefit_place::{Changes, Cluster, Reason};
use kubefit_testkit::build::{Build, node, object, pod};
use serde_json::{Value, json};

/// The node `a`, which only its report can make too small.
struct Machine(Cluster);

/// Of `single-numa-node`, with 8 CPUs in each zone, of which these are free.
fn report(version: u64, free: &[u64]) -> NodeTopology {
    let zones = free.iter().enumerate().map(|(id, free)| {
        let cpu = json!({"name": "cpu", "capacity": "8", "allocatable": 8, "available": free});
        json!({"name": format!("node-{id}"), "type": "Node", "resources": [cpu]})
    });
    let json = object("topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "a").with(json!({
        "attributes": [{"name": "topologyManagerPolicy", "value": "single-numa-node"}],
        "zones": Value::from_iter(zones),
    }));
    let Object::NodeTopology(report) = crate::object(&json) else { panic!("{json}") };
    NodeTopology { version, ..*report }
}

/// Each holder is a UID, a zone and a number of CPUs.
fn listing(version: u64, holders: &[(&str, usize, u64)]) -> NodeTopology {
    let held = |zone| holders.iter().filter(|it| it.1 == zone).map(|it| it.2).sum::<u64>();
    let mut report = report(version, &[8 - held(0), 8 - held(1)]);
    for &(uid, zone, cpus) in holders {
        let held = [("cpu", Quantity::from_units(cpus.into()))].into_iter().collect();
        report.zones[zone].holders.insert(uid.into(), held);
    }
    NodeTopology { lists_holders: true, ..report }
}

fn container(name: &str, cpu: impl ToString) -> Value {
    let size = json!({"cpu": cpu.to_string(), "memory": "1Gi"});
    json!({"name": name, "image": "app:1", "resources": {"requests": size, "limits": size}})
}

fn with_spec(name: &str, spec: Value) -> Pod {
    Pod { uid: name.into(), version: 1, ..crate::pod(&pod(name).spec(spec)) }
}

fn pinned(name: &str, cpu: impl ToString) -> Pod {
    with_spec(name, json!({"containers": [container("app", cpu)]}))
}

fn bound(name: &str, cpu: u64, version: u64) -> Pod {
    Pod { node: Some("a".into()), version, ..pinned(name, cpu) }
}

fn running(name: &str, cpu: u64) -> Pod {
    Pod { started: Some(1), ..bound(name, cpu, 2) }
}

impl Machine {
    fn new(report: NodeTopology, pods: &[Pod]) -> Self {
        let mut machine = Self(Cluster::new(0));
        let node = node("a").allocatable("cpu", "999").allocatable("memory", "999Gi");
        machine.0.put(crate::object(&node.allocatable("example.com/gpu", "9")));
        pods.iter().for_each(|pod| _ = machine.0.put(pod.clone()));
        machine.publish(report);
        machine
    }

    fn publish(&mut self, report: NodeTopology) -> Changes {
        self.0.put(Object::NodeTopology(report.into()))
    }

    fn delete(&mut self, pod: &str) -> Changes {
        self.0.remove(&Key::new(Kind::Pod, "default", pod))
    }

    fn refusal(&mut self, pod: &Pod) -> Option<String> {
        let refusal = self.0.choose(pod, &Arc::default()).err()?;
        Some(Reason::detail(&refusal.reasons[0].0))
    }

    /// The most CPUs that one more pod could have.
    fn largest(&mut self) -> u64 {
        (1..=16).rfind(|cpus| self.refusal(&pinned("probe", cpus)).is_none()).unwrap_or(0)
    }

    fn place(&mut self, pod: Pod) -> bool {
        let placement = self.0.choose(&pod, &Arc::default());
        placement.map(|placement| self.0.assume(pod, &placement)).is_ok()
    }
}
