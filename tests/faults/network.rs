//! Bursts in which requests, replies and watches go astray.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kubefit_testkit::{Call, Client, Fault, Relay, object_path, wait_for, wait_until};
use serde_json::json;

use crate::burst::Burst;
use crate::stage::Stage;

const PODS: &str = "/api/v1/pods";

/// Says yes to every `nth` call that it is asked about, `times` times.
fn every(nth: usize, times: usize) -> impl Fn() -> bool {
    let asked = AtomicUsize::new(0);
    move || {
        let number = asked.fetch_add(1, SeqCst) + 1;
        number.is_multiple_of(nth) && number / nth <= times
    }
}

/// Says yes the first time that it is asked about a request.
fn first_try() -> impl Fn(&Call) -> bool {
    let seen = Mutex::new(HashSet::new());
    move |call| seen.lock().unwrap().insert((call.method.clone(), call.path.clone(), call.is_watch))
}

#[test]
fn cut_connections_lose_nothing() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "cut");
    let (binding, volume) = (every(20, 3), every(8, 2));
    let relay = Relay::start(&stage.plane, move |call| {
        (call.is_binding() && binding() || call.is_volume_write() && volume()).then_some(Fault::Cut)
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    burst.finish(&stage);
    assert!(relay.count(|call| call.fault == Some(Fault::Cut)) >= 4);
    for path in [PODS, "/api/v1/nodes"] {
        assert!(relay.count(|call| call.is_watch && call.path == path) >= 2);
    }
}

#[test]
fn a_burst_is_placed_without_http2() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "http1");
    let relay = Relay::without_http2(&stage.plane);
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    burst.finish(&stage);
}

#[test]
fn expired_watches_are_made_up_for_by_lists() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "expired");
    let (client, is_due, is_first) = (Client::clone(&stage.plane), every(20, 1), first_try());
    let was_cut = AtomicBool::new(false);
    let relay = Relay::start(&stage.plane, move |call| {
        if call.is_binding() && is_due() {
            was_cut.store(true, SeqCst);
            return Some(Fault::Cut);
        }
        if !(call.is_watch && was_cut.load(SeqCst) && is_first(call)) {
            return None;
        }
        if call.path == PODS {
            // No watch will tell of this deletion.
            let pods = "/api/v1/namespaces/expired/pods";
            let bound = || client.list(&format!("{pods}?fieldSelector=spec.nodeName!=")).pop();
            let pod = wait_for("a bound pod", bound);
            client.delete(&object_path(&pod));
        }
        Some(Fault::Expire)
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    for kind in ["pods", "nodes", "persistentvolumes", "persistentvolumeclaims"] {
        wait_until(&format!("the watch of {kind} to expire"), || {
            let is_expired = |call: &Call| call.fault == Some(Fault::Expire);
            relay.count(|call| is_expired(call) && call.path == format!("/api/v1/{kind}")) == 1
        });
    }
    burst.finish(&stage);
}

#[test]
fn a_watch_that_ends_is_resumed_without_a_list_but_only_on_the_same_connection() {
    const SERVICES: &str = "/api/v1/services";
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "renewed");
    let is_due = every(20, 1);
    let is_armed = Arc::new(AtomicBool::new(false));
    let armed = Arc::clone(&is_armed);
    let relay = Relay::start(&stage.plane, move |call| {
        if call.is_binding() && is_due() {
            wait_until("the watch to be renewed", || armed.load(SeqCst));
            return Some(Fault::Cut);
        }
        (call.is_watch && call.path == SERVICES).then_some(Fault::End)
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    let count = |is_watch| relay.count(|call| call.path == SERVICES && call.is_watch == is_watch);
    wait_until("three renewals", || count(true) > 3);
    assert_eq!(count(false), 1);
    is_armed.store(true, SeqCst);
    wait_until("a second list", || count(false) == 2);
    burst.finish(&stage);
}

#[test]
fn throttled_requests_are_repeated_after_the_pause_that_was_asked_for() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "throttled");
    let is_first = first_try();
    let relay =
        Relay::start(&stage.plane, move |call| is_first(call).then_some(Fault::Answer(429)));
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    burst.finish(&stage);
    let throttled = relay.calls(|call| call.is_grant() && call.fault.is_some());
    assert!(throttled.iter().any(Call::is_binding) && throttled.iter().any(Call::is_volume_write));
    for first in throttled {
        let tries = relay.calls(|call| call.is_grant() && call.path == first.path);
        let pause = tries.get(1).map(|second| second.arrived - first.arrived);
        assert!(pause.is_none_or(|pause| pause >= Duration::from_secs(1)), "{tries:?}");
    }
}

#[test]
fn what_was_given_out_stays_taken_when_the_reply_is_lost() {
    let stage = Stage::shared();
    let burst = Burst::create(&stage, "unanswered");
    let (binding, volume) = (every(3, 16), every(3, 5));
    let is_blind = Arc::new(AtomicBool::new(true));
    let blinded = Arc::clone(&is_blind);
    let relay = Relay::start(&stage.plane, move |call| {
        // A watch would settle the doubt at once.
        if call.is_watch && blinded.load(SeqCst) {
            return Some(Fault::Answer(429));
        }
        let is_due = call.is_binding() && binding() || call.is_volume_write() && volume();
        is_due.then_some(Fault::LoseReply)
    });
    let _scheduler = burst.scheduler(&stage, &relay, json!({}));
    let landed = |call: &Call| {
        call.fault == Some(Fault::LoseReply) && call.status < Some(300) && call.status.is_some()
    };
    wait_until("the scheduler to look into a binding whose reply was lost", || {
        relay.calls(|call| call.is_binding() && landed(call)).iter().any(|lost| {
            let pod = lost.path.trim_end_matches("/binding");
            relay.count(|call| {
                call.arrived > lost.arrived && [pod, &lost.path].contains(&&*call.path)
            }) > 0
        })
    });
    is_blind.store(false, SeqCst);
    burst.finish(&stage);
    assert!(relay.count(|call| call.is_volume_write() && landed(call)) > 0);
}
