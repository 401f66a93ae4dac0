//! Bursts in which a process dies or freezes with writes under way.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use kubefit_testkit::{Call, Relay, Signal, wait_for, wait_until};
use serde_json::json;

use crate::burst::Burst;
use crate::stage::Stage;

const LET_THROUGH: usize = 12;

/// A relay that lets the first few bindings and volume writes through, and holds the rest.
struct Dam {
    relay: Relay,
    is_open: Arc<OnceLock<()>>,
}

impl Dam {
    fn new(stage: &Stage) -> Self {
        let (is_open, grants) = (Arc::new(OnceLock::new()), AtomicUsize::new(0));
        let opening = Arc::clone(&is_open);
        let relay = Relay::start(&stage.plane, move |call| {
            if call.is_grant() && grants.fetch_add(1, SeqCst) >= LET_THROUGH {
                opening.wait();
            }
            None
        });
        Self { relay, is_open }
    }

    fn wait_until_holding(&self) {
        wait_until("writes to be held", || {
            self.relay.count(|call| call.is_grant() && call.status.is_some()) == LET_THROUGH
                && self.relay.count(Call::is_grant) > LET_THROUGH
        });
    }

    fn open(&self) {
        self.is_open.set(()).unwrap();
    }
}

#[test]
fn a_burst_outlasts_the_api_server() {
    let mut stage = Stage::start();
    let burst = Burst::create(&stage, "restart");
    let dam = Dam::new(&stage);
    let mut scheduler = burst.scheduler(&stage, &dam.relay, json!({}));
    dam.wait_until_holding();
    burst.audit();
    stage.plane.stop_api_server();
    dam.open();
    stage.plane.restart_api_server();
    burst.finish(&stage);
    assert!(dam.relay.count(|call| call.is_grant() && call.status.is_none()) > 0);
    scheduler.assert_running();
}

#[test]
fn a_successor_finishes_the_burst_of_a_killed_scheduler() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "killed");
    let dam = Dam::new(&stage);
    let slow = json!({"clientConnection": {"qps": 20, "burst": 20}});
    let mut first = burst.scheduler(&stage, &dam.relay, slow);
    dam.wait_until_holding();
    first.kill();
    dam.open();
    dam.relay.drain();
    assert!(dam.relay.count(|call| call.is_grant() && call.status.is_some()) > LET_THROUGH);

    let relay = Relay::start(&stage.plane, |_| None);
    let _second = burst.scheduler(&stage, &relay, json!({}));
    burst.finish(&stage);
}

#[test]
fn a_thawed_leader_writes_nothing_after_the_standby_has_taken_over() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "frozen");
    let election = json!({
        "leaderElect": true,
        "resourceNamespace": "frozen",
        "resourceName": "frozen",
        "leaseDuration": "11s",
        "renewDeadline": "10s",
        "retryPeriod": "500ms",
    });
    let holder = || {
        let path = "/apis/coordination.k8s.io/v1/namespaces/frozen/leases/frozen";
        let lease = stage.plane.send("GET", path, None).unwrap().body;
        lease["spec"]["holderIdentity"].as_str().map(str::to_owned)
    };
    // At this rate the leader has decisions in hand, waiting their turn, when it freezes.
    let slow = json!({"leaderElection": election, "clientConnection": {"qps": 4, "burst": 12}});
    let dam = Dam::new(&stage);
    let mut leader = burst.scheduler(&stage, &dam.relay, slow);
    let first_holder = wait_for("a leader", holder);
    let relay = Relay::start(&stage.plane, |_| None);
    let _standby = burst.scheduler(&stage, &relay, json!({"leaderElection": election}));
    dam.wait_until_holding();
    let is_write = |call: &Call| call.is_write() && !call.path.contains("/leases");
    assert_eq!(relay.count(is_write), 0);
    leader.signal(Signal::Stop);
    dam.open();

    wait_until("the standby to take over", || holder().is_some_and(|it| it != first_holder));
    burst.settle();
    let thawed = Instant::now();
    leader.signal(Signal::Continue);
    assert!(!leader.wait_for_exit().success());
    dam.relay.drain();
    let late = dam.relay.calls(|call| is_write(call) && call.arrived > thawed);
    assert!(late.is_empty(), "{late:?}");
    burst.finish(&stage);
}
