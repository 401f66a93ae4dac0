//! More pods than the nodes can hold, and more claims than there are volumes.
//!
//! Bursts share a control plane. Each has its own namespace, nodes, storage class and scheduler.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use kubefit_testkit::build::{self, Build, claim, late_class, local_volume, object};
use kubefit_testkit::{Process, Relay, wait_until};
use serde_json::{Value, json};

use crate::audit::{NODE_CPUS, NODE_GIBIBYTES, State, first_breach};
use crate::history::History;
use crate::stage::Stage;

const LABEL: &str = "burst";
const FIRST_NODES: usize = 10;

pub struct Burst {
    name: &'static str,
    history: History,
}

impl Burst {
    /// Creates the first wave, which waits for a scheduler.
    pub fn create(stage: &Stage, name: &'static str) -> Self {
        let burst =
            Self { name, history: History::record(&stage.plane, format!("{LABEL}={name}")) };
        stage.plane.create(&object("v1", "Namespace", name));
        stage.plane.create(&late_class(name, "kubernetes.io/no-provisioner"));
        burst.add_wave(stage, 0..FIRST_NODES, 0..46);
        burst
    }

    pub fn scheduler(&self, stage: &Stage, relay: &Relay, settings: Value) -> Process {
        stage.scheduler(self.name, relay, settings)
    }

    /// Waits until nothing more fits, and then adds a second wave, which only a scheduler that
    /// still sees new nodes, volumes, pods and deletions can place.
    pub fn finish(&self, stage: &Stage) {
        let settled = self.settle();
        for pod in &State::of(&settled).bound_pods(false)[..3] {
            stage.plane.delete(&format!("/api/v1/namespaces/{}/pods/{pod}", self.name));
        }
        self.add_wave(stage, FIRST_NODES..FIRST_NODES + 2, 46..66);
        let settled = self.settle();
        let state = State::of(&settled);
        assert!(state.is_full());
        assert!(state.bound_pods(true).len() >= FIRST_NODES);
    }

    /// The objects, once every pod that fits is bound and the history has passed its audit.
    pub fn settle(&self) -> Vec<Value> {
        let (mut objects, mut waiting) = (Vec::new(), None);
        let settled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait_until("every pod that fits to be bound", || {
                // A look costs more than the scheduler does.
                sleep(Duration::from_millis(600));
                objects = self.history.present();
                waiting = State::of(&objects).pod_that_fits().map(str::to_owned);
                waiting.is_none()
            });
        }));
        self.audit();
        let pod = objects.iter().find(|it| it["metadata"]["name"].as_str() == waiting.as_deref());
        assert!(settled.is_ok(), "{waiting:?} fits: {:?}", pod.map(|it| it["status"].to_string()));
        objects
    }

    pub fn audit(&self) {
        assert_eq!(first_breach(&self.history.events()), None);
    }

    fn add_wave(&self, stage: &Stage, nodes: Range<usize>, pods: Range<usize>) {
        let (name, mut objects) = (self.name, Vec::new());
        for number in nodes {
            let host = format!("{name}-{number}");
            objects.push(node(name, &host));
            // Memory lets two pods with claims on a node. On half the nodes volumes run out first.
            for disk in 0..[1, 3][number % 2] {
                let volume = local_volume(&format!("{host}-{disk}"), name, "1Gi", &host);
                objects.push(volume.label(LABEL, name));
            }
        }
        for number in pods {
            objects.push(pod(name, &format!("p{number}")).request("cpu", "1"));
            if number % 2 == 0 {
                let data = format!("data-{number}");
                objects.push(claim(&data, name, "1Gi").namespace(name).label(LABEL, name));
                let pod = pod(name, &format!("p{number}-db"));
                objects.push(pod.request("memory", "3Gi").mounting(&data));
            }
        }
        stage.plane.create_all(&objects);
    }
}

pub fn node(burst: &str, name: &str) -> Value {
    let node = build::node(name).label(LABEL, burst).allocatable("cpu", &NODE_CPUS.to_string());
    node.allocatable("memory", &format!("{NODE_GIBIBYTES}Gi"))
}

pub fn pod(burst: &str, name: &str) -> Value {
    let spec = json!({"schedulerName": burst, "nodeSelector": {LABEL: burst}});
    build::pod(name).namespace(burst).label(LABEL, burst).spec(spec)
}
