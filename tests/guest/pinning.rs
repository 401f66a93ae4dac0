//! `node pin` as containerd's plugin.

use kubefit_testkit::guest::Guest;
use serde_json::Value;

use crate::pods::{self, COMPARED, PODS, STATIC_RESULT, cgroups, cpus, expect_cpus, pod, size};

fn start(guest: &Guest, reserved: &str) {
    guest.start("pin", &format!("kubefit node pin --reserved-cpus {reserved}"));
    guest.wait_for_log("pin", "pinning the containers of containerd").unwrap();
}

pub fn run(guest: &Guest) {
    crate::state::ensure_kubelet(guest);
    start(guest, "0-1");
    pods::start_compared(guest);
    assert_eq!(cgroups(guest, &COMPARED, "cpuset.mems.effective"), ["0-1", "0", "0", "0"]);
    let answer: Value =
        serde_json::from_str(&guest.run("kubefit node inspect -o json; true")).unwrap();
    assert_eq!(answer["assignments"].as_array().unwrap().len(), 4, "{answer}");

    let id = pods::running(guest, "db");
    pods::resize(guest, "db", size("4"));
    expect_cpus(guest, &["db", "web"], &["6-9", "0-1,10-15"]);
    assert_eq!(cgroups(guest, &["db"], "cpu.max"), ["400000 100000"]);
    pods::resize(guest, "db", size("2"));
    expect_cpus(guest, &COMPARED, &STATIC_RESULT);
    assert_eq!(pods::running(guest, "db"), id);

    // While the plugin is dead, one pod goes, one comes, and the store is damaged.
    guest.stop("pin", "KILL");
    guest.plane.delete(&format!("{PODS}/migrated"));
    guest.plane.create(&pod("late", "2"));
    assert_eq!(cpus(guest, &["late"]), ["0-15"]);
    pods::wait("a pod to go", || guest.run("ls /var/lib/kubelet/pods | wc -l") == "4");
    guest.run("echo damaged >/var/lib/kubefit/pin/cpus.json");
    start(guest, "0-1");
    expect_cpus(guest, &["db", "odd", "late", "web"], &["6-7", "2", "4-5", "0-1,3,8-15"]);

    // The runtime restarts, and pods come and go before the plugin has found it again.
    guest.stop("containerd", "KILL");
    guest.plane.create(&pod("later", "4"));
    guest.start_runtime();
    expect_cpus(
        guest,
        &["db", "odd", "late", "later", "web"],
        &["6-7", "2", "4-5", "8-11", "0-1,3,12-15"],
    );
    guest.plane.delete(&format!("{PODS}/later"));
    expect_cpus(guest, &["web"], &["0-1,3,8-15"]);

    guest.run("echo 0 >/sys/devices/system/cpu/cpu7/online");
    expect_cpus(guest, &["db", "odd", "late", "web"], &["3,6", "2", "4-5", "0-1,8-15"]);
    guest.run("echo 1 >/sys/devices/system/cpu/cpu7/online");
    guest.stop("pin", "TERM");
    start(guest, "0-2");
    expect_cpus(guest, &["db", "odd", "late", "web"], &["3,6", "7", "4-5", "0-2,8-15"]);

    let events = guest.plane.list("/api/v1/namespaces/default/events?fieldSelector=reason=Failed");
    assert_eq!(events, [] as [Value; 0]);
    pods::delete_all(guest);
    guest.stop("pin", "TERM");
}
