use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use kubefit_testkit::build::{Build, node, pod};

use super::relay::{Fault, start_behind_relay};
use super::*;

fn whole_node(name: &str) -> Value {
    pod(name).request("cpu", "4")
}

fn flag(value: bool) -> (Arc<AtomicBool>, Arc<AtomicBool>) {
    let flag = Arc::new(AtomicBool::new(value));
    (Arc::clone(&flag), flag)
}

#[test]
fn a_refused_binding_is_rolled_back_and_retried() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), whole_node("first")]);
    let (is_refusing, shared) = flag(true);
    let _scheduler = start_behind_relay(&plane, move |path| {
        (path.ends_with("/first/binding") && shared.load(SeqCst)).then_some(Fault::Answer(403))
    });
    assert_eq!(refused(&plane, "first", "spoilt by the relay")["reason"], "SchedulerError");

    plane.create(&whole_node("second"));
    assert_eq!(bound(&plane, "second"), "a");
    is_refusing.store(false, SeqCst);
    plane.create(&node("b"));
    assert_eq!(bound(&plane, "first"), "b");
}

#[test]
fn a_binding_gets_past_throttling_and_a_server_error() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), whole_node("web")]);
    let tries = AtomicUsize::new(0);
    let _scheduler = start_behind_relay(&plane, move |path| {
        let number = path.ends_with("/binding").then(|| tries.fetch_add(1, SeqCst))?;
        [429, 500].get(number).map(|&status| Fault::Answer(status))
    });
    assert_eq!(bound(&plane, "web"), "a");
    wait_for("an event", || events(&plane, "web", "Scheduled").pop());
    let failures = events(&plane, "web", "FailedScheduling");
    assert!(matches!(&failures[..], [one] if one["series"].is_null()), "{failures:?}");
}

#[test]
fn a_lost_reply_keeps_its_room_even_while_the_watch_is_down() {
    let plane = ControlPlane::start();
    plane.create(&node("a"));
    plane.create(&whole_node("first"));
    plane.create(&whole_node("second"));
    let (was_read, shared) = flag(false);
    let _scheduler = start_behind_relay(&plane, move |path| {
        shared.fetch_or(path.ends_with("/pods/first"), SeqCst);
        if path.starts_with("/api/v1/pods?watch") && !shared.load(SeqCst) {
            return Some(Fault::Answer(503));
        }
        path.ends_with("/binding").then_some(Fault::LoseReply)
    });
    wait_for("the watch to confirm", || events(&plane, "first", "Scheduled").pop());
    assert!(was_read.load(SeqCst));
    assert_eq!((plane.node_of("first").as_deref(), plane.node_of("second")), (Some("a"), None));
}

#[test]
fn a_deletion_missed_by_an_expired_watch_is_found_by_the_next_list() {
    let plane = ControlPlane::start();
    plane.create_all(&[node("a"), whole_node("resident").on("a"), whole_node("guest")]);
    let _scheduler = start_behind_relay(&plane, |path| {
        path.starts_with("/api/v1/pods?watch").then_some(Fault::Answer(410))
    });
    refused(&plane, "guest", "Insufficient cpu");
    plane.delete(&format!("{PODS}/resident"));
    assert_eq!(bound(&plane, "guest"), "a");
}

#[test]
fn scheduling_goes_on_after_the_api_server_restarts() {
    let mut plane = ControlPlane::start();
    plane.create_all(&[node("a"), whole_node("before")]);
    let _scheduler = start(&plane);
    assert_eq!(bound(&plane, "before"), "a");
    plane.restart_api_server();
    plane.create(&whole_node("after"));
    refused(&plane, "after", "Insufficient cpu");
    plane.create(&node("b"));
    assert_eq!(bound(&plane, "after"), "b");
}
