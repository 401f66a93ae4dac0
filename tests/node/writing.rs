//! When a repair reaches the disk, and how.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};

use kubefit_testkit::wait_until;

use crate::root::*;

fn broken() -> Root {
    Root::new(STATIC).with_cpus("0-3", &[])
}

#[test]
fn nothing_is_written_without_the_flag_or_without_a_topology() {
    let root = broken();
    says(&root.node(&format!("repair {KNOWN}")).answer(0), "from 0-3 to 0-7");
    says(&root.node("repair --write --kubelet-config config").error(), "--topology host");
    assert_eq!(root.cpus(), cpu_state("0-3", &[]));
    assert_eq!(fs::read_dir(root.path("")).unwrap().count(), 3);
}

#[test]
fn a_slip_in_the_configuration_costs_no_assignment() {
    let root = Root::new("reservedSystemCPUs: '0, 1'").with_cpus("0-5", &[("p/app", "6-7")]);
    let before = root.text(CPU);
    says(&root.node(&format!("repair --write {KNOWN}")).answer(1), "reservedSystemCPUs");
    assert_eq!(root.text(CPU), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_cannot_be_written_keeps_the_others_as_they_were() {
    let root = Root::new(&format!("{STATIC}{STATIC_MEMORY}")).with_cpus("0-3", &[]);
    // The larger totals have more digits, so only the repaired file is past the limit.
    let memory = memory_state([0; 2], &[]).encode().unwrap();
    let limit = format!("--fsize={}", memory.len());
    let root = root.with("machine", machine_info([16 * GI; 2])).with(MEMORY, memory);
    let mut command = std::process::Command::new("prlimit");
    command.args([&limit, env!("CARGO_BIN_EXE_kubefit")]).current_dir(root.path(""));
    command.args(format!("node repair --write --root-dir . {KNOWN}").split(' '));
    says(&format!("{:?}", command.output().unwrap()), "memory_manager_state: File too large");
    assert_eq!(root.cpus(), cpu_state("0-3", &[]));
}

#[test]
fn backups_pile_up_and_keep_the_mode() {
    let root = broken();
    let first = root.text(CPU);
    fs::set_permissions(root.path(CPU), Permissions::from_mode(0o640)).unwrap();
    root.repair(KNOWN);
    let root = root.with(CPU, "torn");
    root.repair(KNOWN);
    let backups = ["cpu_manager_state.backup-1", "cpu_manager_state.backup-2"];
    assert_eq!(backups.map(|it| root.text(it)), [first, "torn".into()]);
    for name in [CPU, backups[0]] {
        assert_eq!(fs::metadata(root.path(name)).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn a_listening_kubelet_blocks_a_write_and_a_plugin_or_a_dead_socket_does_not() {
    for folder in ["device-plugins", "pod-resources"] {
        let root = broken().with(&format!("{folder}/x"), "");
        let _plugin = UnixListener::bind(root.path(folder).join("gpu.sock")).unwrap();
        let socket = root.path(folder).join("kubelet.sock");
        let kubelet = UnixListener::bind(&socket).unwrap();
        says(&root.node(&format!("repair --write {KNOWN}")).error(), "a kubelet is running");
        root.node(&format!("repair {KNOWN}")).answer(0);
        assert_eq!(root.cpus(), cpu_state("0-3", &[]));
        drop(kubelet);
        // A child that another test is starting holds a copy of the listener for a moment.
        wait_until("the socket to close", || UnixStream::connect(&socket).is_err());
        root.repair(KNOWN);
    }
}

#[test]
fn a_kubelet_is_seen_under_a_root_too_deep_for_a_socket_address() {
    let deep = "d".repeat(120);
    let outer = Root::new("").with(&format!("{deep}/pod-resources/x"), "");
    symlink(outer.path(&deep), outer.path("short")).unwrap();
    let _kubelet = UnixListener::bind(outer.path("short/pod-resources/kubelet.sock")).unwrap();
    let mut command =
        crate::run::command(&format!("node repair --write {KNOWN} --root-dir {deep}"));
    command.current_dir(outer.path(""));
    let cause = if cfg!(target_os = "linux") { "a kubelet is running" } else { "cannot tell" };
    says(&crate::run::run(command, "").error(), cause);
}
