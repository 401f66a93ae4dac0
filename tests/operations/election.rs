use super::*;

/// With kube-scheduler's rights. Only a release can hand this lease on before a test gives up.
fn long_lease(plane: &ControlPlane) -> Value {
    json!({
        "clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()},
        "leaderElection": {
            "leaderElect": true, "leaseDuration": "10m", "renewDeadline": "1m", "retryPeriod": "200ms",
        },
    })
}

const SHORT_LEASE: [&str; 4] = [
    "--leader-elect",
    "--leader-elect-lease-duration=10s",
    "--leader-elect-renew-deadline=9s",
    "--leader-elect-retry-period=200ms",
];

#[test]
fn the_lease_passes_to_and_from_kube_scheduler() {
    let plane = cluster();
    let lease = || plane.get(&format!("{LEASES}/kube-scheduler"));
    let mut ours = plane.kubefit(KUBEFIT, long_lease(&plane), &[]);
    assert_schedules(&plane, "first");
    plane.patch(&format!("{LEASES}/kube-scheduler"), &json!({}).label("team", "platform"));

    let mut theirs = plane.kube_scheduler(long_lease(&plane), &["-v=4"]);
    theirs.wait_for_log(&format!("held by {}", holder(&plane, "kube-scheduler").unwrap()));
    let renewed = lease()["spec"]["renewTime"].take();
    wait_until("a renewal", || lease()["spec"]["renewTime"] != renewed);
    assert_eq!(lease()["metadata"]["labels"]["team"], "platform");

    ours.signal(Signal::Terminate);
    assert_ends(ours, 0, "released the lease");
    assert_schedules(&plane, "second");

    let mut ours = plane.kubefit(KUBEFIT, long_lease(&plane), &[]);
    ours.wait_for_log("standing by");
    let their_holder = holder(&plane, "kube-scheduler");
    theirs.signal(Signal::Terminate);
    theirs.wait_for_exit();
    // kube-scheduler gives up its release if its own last renewal overtakes it.
    let left = lease();
    if left["spec"]["holderIdentity"].as_str() == their_holder.as_deref() {
        let released = left.with(json!({"spec": {"holderIdentity": ""}}));
        plane.send("PUT", &format!("{LEASES}/kube-scheduler"), Some(&released)).unwrap();
    }
    assert_schedules(&plane, "third");
    assert!(holder(&plane, "kube-scheduler").unwrap().contains("_kubefit-"));
    assert_eq!(lease()["spec"]["leaseTransitions"], 2);
}

#[test]
fn a_standby_writes_nothing_until_the_leader_has_been_silent_for_the_lease() {
    let plane = cluster();
    let mut first = plane.kubefit(KUBEFIT, json!({}), &SHORT_LEASE);
    first.wait_for_log("scheduling");
    let first_holder = holder(&plane, "kube-scheduler");
    let mut second = plane.kubefit(KUBEFIT, json!({}), &SHORT_LEASE);
    second.wait_for_log("standing by");

    first.signal(Signal::Stop);
    assert_schedules(&plane, "web");
    assert_ne!(holder(&plane, "kube-scheduler"), first_holder);

    // With no rival left, any binding would be the thawed leader's.
    second.kill();
    plane.create(&pod("late"));
    first.signal(Signal::Continue);
    assert_ends(first, 1, "lost the lease kube-system/kube-scheduler");
    assert_eq!(plane.node_of("late"), None);
}

#[test]
fn a_leader_whose_lease_is_taken_stops() {
    let plane = cluster();
    let mut scheduler = plane.kubefit(KUBEFIT, long_lease(&plane), &[]);
    scheduler.wait_for_log("scheduling");
    plane.patch(&format!("{LEASES}/kube-scheduler"), &json!({"spec": {"holderIdentity": "other"}}));
    assert_ends(scheduler, 1, "other holds it now");
}

#[test]
fn a_second_scheduler_keeps_off_the_default_schedulers_lease() {
    let plane = cluster();
    let start = |settings: Value, flags| {
        let profiles = json!({"profiles": [{"schedulerName": "kubefit"}]});
        plane.kubefit(KUBEFIT, profiles.with(settings), flags)
    };
    let named = json!({"leaderElection": {"leaderElect": true, "resourceName": "kube-scheduler"}});
    assert_ends(start(named, &[]), 2, "would stop the cluster's scheduling");
    let flags = ["--leader-elect", "--leader-elect-resource-name=kube-scheduler"];
    assert_ends(start(json!({}), &flags), 2, "would stop the cluster's scheduling");
    let reader = json!({"clientConnection": {"kubeconfig": plane.reader("reader").kubeconfig}});
    assert_ends(start(reader, &["--leader-elect"]), 2, "cannot use the lease kube-system/kubefit-");

    start(json!({}), &["--leader-elect=true"]).wait_for_log("leading");
    assert!(holder(&plane, "kubefit-scheduler").is_some());
    assert_eq!(holder(&plane, "kube-scheduler"), None);
}
