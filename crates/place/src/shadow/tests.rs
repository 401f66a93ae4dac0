//! The shadow on a virtual clock.

mod decisions;
mod timing;

use kubefit_model::{Kind, decode};
use kubefit_testkit::build::{self, Build, node};
use serde_json::{Value, json};

use super::Outcome::*;
use super::*;

/// Its UID is its name.
fn pod(name: &str, cpu: u32) -> Value {
    build::pod(name).request("cpu", &cpu.to_string()).with(json!({"metadata": {"uid": name}}))
}

fn refused(pod: &Value, nodes: usize) -> Value {
    let message = format!("0/{nodes} nodes are available: no.");
    pod.clone().with(json!({"status": {"conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message},
    ]}}))
}

fn cordoned(name: &str) -> Value {
    node(name).spec(json!({"unschedulable": true}))
}

struct Bench {
    shadow: Shadow,
    now: Instant,
    version: u64,
    findings: Vec<Finding>,
}

impl Bench {
    /// Just after these were listed.
    fn listing(objects: &[Value]) -> Self {
        let shadow = Shadow::new(&SchedulerConfig::default(), 0);
        let mut bench = Self { shadow, now: Instant::now(), version: 0, findings: Vec::new() };
        objects.iter().for_each(|object| _ = bench.put(object));
        bench.observe(Event::Synced);
        bench
    }

    fn new(objects: &[Value]) -> Self {
        let mut bench = Self::listing(objects);
        bench.wait(LAG * 2);
        bench
    }

    fn decoded(&mut self, object: &Value) -> Object {
        let kinds = [Kind::Pod, Kind::Node, Kind::Pvc, Kind::Volume, Kind::StorageClass];
        let kind = kinds.iter().find(|kind| object["kind"] == kind.name()).unwrap();
        self.version += 1;
        let version = json!({"metadata": {"resourceVersion": self.version.to_string()}});
        let json = object.clone().with(version).to_string();
        decode::object(kind, json.as_bytes(), &decode::Options::default()).unwrap()
    }

    fn observe(&mut self, event: Event) -> &mut Self {
        self.shadow.observe(event, self.now);
        self.wait(Duration::ZERO)
    }

    fn put(&mut self, object: &Value) -> &mut Self {
        let object = self.decoded(object);
        self.observe(Event::Changed(object))
    }

    fn delete(&mut self, object: &Value) -> &mut Self {
        let key = self.decoded(object).key();
        self.observe(Event::Deleted(key))
    }

    fn bind(&mut self, pod: &Value, node: &str) -> &mut Self {
        self.put(&pod.clone().on(node))
    }

    fn create_and_bind(&mut self, pod: &Value, node: &str) -> &mut Self {
        self.put(pod).bind(pod, node)
    }

    fn create_and_refuse(&mut self, pod: &Value, nodes: usize) -> &mut Self {
        self.put(pod).put(&refused(pod, nodes))
    }

    fn wait(&mut self, time: Duration) -> &mut Self {
        self.now += time;
        self.findings.extend(std::iter::from_fn(|| self.shadow.next_finding(self.now)));
        self
    }

    /// Lets all doubt run out, and takes the comparisons made.
    fn settle(&mut self) -> Vec<Comparison> {
        let compared = |finding| match finding {
            Finding::Compared(comparison) => Some(comparison),
            Finding::Unhandled { .. } => None,
        };
        self.wait(LAG * 2).findings.drain(..).filter_map(compared).collect()
    }

    #[track_caller]
    fn expect(&mut self, outcomes: &[Outcome]) -> &mut Self {
        let found = self.settle();
        assert_eq!(found.iter().map(|it| it.outcome).collect::<Vec<_>>(), outcomes, "{found:#?}");
        self
    }

    #[track_caller]
    fn expect_one(&mut self, outcome: Outcome, ours: &str) -> &mut Self {
        let told = |it: Comparison| (it.outcome, it.ours.unwrap().to_string());
        assert_eq!(
            self.settle().into_iter().map(told).collect::<Vec<_>>(),
            [(outcome, ours.into())]
        );
        self
    }
}
