//! One scheduler's run through a backlog, on a control plane of its own.

use std::time::{Duration, Instant};

use kubefit_testkit::{Client, ControlPlane, Program};
use serde_json::json;

use crate::audit::{Answers, audit};
use crate::backlog::Backlog;

const TIME_LIMIT: Duration = Duration::from_secs(3600);
const QUIET: Duration = Duration::from_millis(1500);

pub enum Contender {
    KubeScheduler { score_all: bool },
    Kubefit,
}

pub struct Figures {
    pub pods: usize,
    pub bound: usize,
    pub elapsed: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Figures {
    pub fn pods_a_second(&self) -> f64 {
        self.pods as f64 / self.elapsed.as_secs_f64()
    }

    pub fn cpu_millis_a_pod(&self) -> f64 {
        self.cpu.as_secs_f64() * 1000.0 / self.pods as f64
    }

    pub fn peak_mib(&self) -> f64 {
        self.peak_bytes as f64 / f64::from(1 << 20)
    }
}

pub fn run(contender: Contender, backlog: &Backlog) -> Figures {
    // Finding the program runs it, which must not be on the clock.
    Program::Scheduler.path();
    let plane = ControlPlane::start();
    plane.create_all(&backlog.nodes());
    plane.create_all(&backlog.pods());
    let mut changes = plane.watch("/api/v1/pods", TIME_LIMIT);

    let started = Instant::now();
    let scheduler = match contender {
        Contender::Kubefit => plane.kubefit(crate::KUBEFIT, json!({}), &[]),
        Contender::KubeScheduler { score_all } => {
            plane.kube_scheduler(json!({"percentageOfNodesToScore": score_all.then_some(100)}), &[])
        }
    };
    let (pods, mut answers) = (backlog.pending(), Answers::new());
    while answers.len() < pods {
        let change = changes.next().expect("the scheduler did not answer every pod in time");
        let pod = &change["object"];
        // With no kubelet, a pod's only condition is `PodScheduled`.
        if pod["status"]["conditions"].is_array() {
            let name = pod["metadata"]["name"].as_str().expect("a pod's name");
            answers.insert(name.into(), pod["spec"]["nodeName"].as_str().map(String::from));
        }
    }
    let elapsed = started.elapsed();
    drop(changes);

    wait_for_last_event(&plane);
    let peak_bytes = scheduler.peak_memory_bytes().expect("the scheduler has ended");
    Figures {
        pods,
        bound: audit(backlog, &answers),
        elapsed,
        cpu: scheduler.cpu_time(),
        peak_bytes,
    }
}

/// Writing events is part of a scheduler's cost, and may lag behind its bindings.
fn wait_for_last_event(client: &Client) {
    let count = || client.get("/api/v1/events?limit=1")["metadata"]["remainingItemCount"].as_u64();
    let mut before = count();
    loop {
        std::thread::sleep(QUIET);
        let now = count();
        if std::mem::replace(&mut before, now) == now {
            return;
        }
    }
}
