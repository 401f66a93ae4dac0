//! What becomes of one pod whose binding fails, and what its owner is told.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{Fault, Relay, Signal, object_path, wait_for};
use serde_json::{Value, json};

use crate::audit::NODE_CPUS;
use crate::burst::{node, pod};
use crate::stage::Stage;

/// A namespace with one node, `NAME-a`.
struct Corner {
    stage: Arc<Stage>,
    name: &'static str,
}

impl Corner {
    fn create(name: &'static str) -> Self {
        let stage = Stage::shared();
        stage.plane.create(&object("v1", "Namespace", name));
        stage.plane.create(&node(name, &format!("{name}-a")));
        Self { stage, name }
    }

    /// It takes a whole node.
    fn add_pod(&self, name: &str) {
        self.stage.plane.create(&pod(self.name, name).request("cpu", &NODE_CPUS.to_string()));
    }

    fn pod(&self, name: &str) -> Value {
        self.stage.plane.get(&object_path(&pod(self.name, name)))
    }

    fn bound(&self, pod: &str) -> String {
        let node = || self.pod(pod)["spec"]["nodeName"].as_str().map(str::to_owned);
        wait_for(&format!("{pod} to be bound"), node)
    }

    /// Waits for a condition whose message holds `words`.
    fn refused(&self, pod: &str, words: &str) -> Value {
        wait_for(&format!("{pod} to be refused with {words:?}"), || {
            let condition = self.pod(pod)["status"]["conditions"][0].clone();
            condition["message"].as_str()?.contains(words).then_some(condition)
        })
    }

    fn events(&self, pod: &str, reason: &str) -> Vec<Value> {
        let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.name);
        let mut events = self.stage.plane.list(&path);
        events.retain(|event| event["regarding"]["name"] == pod && event["reason"] == reason);
        events
    }
}

#[test]
fn a_refused_binding_is_rolled_back_and_retried() {
    let corner = Corner::create("refused");
    corner.add_pod("first");
    let is_refusing = Arc::new(AtomicBool::new(true));
    let refusing = Arc::clone(&is_refusing);
    let relay = Relay::start(&corner.stage.plane, move |call| {
        let is_due = call.path.ends_with("/first/binding") && refusing.load(SeqCst);
        is_due.then_some(Fault::Answer(403))
    });
    let _scheduler = corner.stage.scheduler(corner.name, &relay, json!({}));
    assert_eq!(corner.refused("first", "spoilt by the relay")["reason"], "SchedulerError");

    corner.add_pod("second");
    assert_eq!(corner.bound("second"), "refused-a");
    is_refusing.store(false, SeqCst);
    corner.stage.plane.create(&node(corner.name, "refused-b"));
    assert_eq!(corner.bound("first"), "refused-b");
}

#[test]
fn a_binding_gets_past_throttling_and_a_server_error() {
    let corner = Corner::create("erring");
    corner.add_pod("web");
    let tries = AtomicUsize::new(0);
    let relay = Relay::start(&corner.stage.plane, move |call| {
        let number = call.is_binding().then(|| tries.fetch_add(1, SeqCst))?;
        [429, 500].get(number).map(|&status| Fault::Answer(status))
    });
    let _scheduler = corner.stage.scheduler(corner.name, &relay, json!({}));
    assert_eq!(corner.bound("web"), "erring-a");
    wait_for("an event", || corner.events("web", "Scheduled").pop());
    wait_for("the failure's event", || corner.events("web", "FailedScheduling").pop());
    let failures = corner.events("web", "FailedScheduling");
    assert!(matches!(&failures[..], [one] if one["series"].is_null()), "{failures:?}");
}

#[test]
fn a_leader_that_stops_with_a_binding_in_doubt_keeps_its_lease() {
    let corner = Corner::create("doubting");
    corner.add_pod("web");
    let relay =
        Relay::start(&corner.stage.plane, |call| call.is_binding().then_some(Fault::Answer(504)));
    let election = json!({"leaderElection": {
        "leaderElect": true, "resourceNamespace": "doubting", "resourceName": "doubting",
    }});
    let mut scheduler = corner.stage.scheduler(corner.name, &relay, election);
    corner.refused("web", "DefaultBinder");
    scheduler.signal(Signal::Terminate);
    assert!(scheduler.wait_for_exit().success());
    let lease = "/apis/coordination.k8s.io/v1/namespaces/doubting/leases/doubting";
    let holder = corner.stage.plane.get(lease)["spec"]["holderIdentity"].take();
    assert!(holder.as_str().is_some_and(|it| it.contains("kubefit")), "{holder}");
}

#[test]
fn a_lost_reply_keeps_its_room_even_while_the_watch_is_down() {
    let corner = Corner::create("blind");
    corner.add_pod("first");
    corner.add_pod("second");
    let was_read = AtomicBool::new(false);
    let relay = Relay::start(&corner.stage.plane, move |call| {
        was_read.fetch_or(call.path.ends_with("/pods/first"), SeqCst);
        if call.is_watch && call.path == "/api/v1/pods" && !was_read.load(SeqCst) {
            return Some(Fault::Answer(429));
        }
        call.is_binding().then_some(Fault::LoseReply)
    });
    let _scheduler = corner.stage.scheduler(corner.name, &relay, json!({}));
    wait_for("the watch to confirm", || corner.events("first", "Scheduled").pop());
    assert_eq!(corner.bound("first"), "blind-a");
    assert_eq!(relay.count(|call| call.path.ends_with("/second/binding")), 0);
}
