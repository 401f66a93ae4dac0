//! `kubefit node run`, on two of this machine's CPUs.
#![cfg(target_os = "linux")]

mod host;

use std::fs;
use std::os::unix::process::ExitStatusExt;

use host::{HOLD, Host, REPORT, refusal};
use kubefit_pin::state::CpuState;
use kubefit_pin::store::Store;
use rustix::process::{Pid, Signal, kill_process};

#[test]
fn the_command_is_pinned_and_its_cpus_come_back() {
    let host = Host::new();
    let one = host.start("--cpus 1", REPORT).finish();
    assert!(one.len() == 1 && one.is_subset(&host.cpus), "{one}");
    assert_eq!(host.start("--cpus 2", REPORT).finish(), host.cpus);
}

#[test]
fn runs_that_start_together_never_share_a_cpu() {
    let host = Host::new();
    // Making a folder fails if another run has made it and not yet removed it.
    let script = format!("cpu=$({REPORT}); mkdir on$cpu && sleep 0.1 && rmdir on$cpu && echo $cpu");
    let runs: Vec<_> = (0..8).map(|_| host.start("--cpus 1 --wait", &script)).collect();
    for run in runs {
        assert_eq!(run.finish().len(), 1);
    }
}

#[test]
fn runs_that_start_together_need_no_queue_where_there_is_room() {
    let host = Host::new();
    for _ in 0..40 {
        let (first, second) = (host.start("--cpus 1", REPORT), host.start("--cpus 1", REPORT));
        assert_eq!([first, second].map(|run| run.finish().len()), [1, 1]);
    }
}

#[test]
fn a_refused_run_never_stands_in_the_queue() {
    let host = Host::new();
    let mut holder = host.start("--cpus 1", HOLD);
    holder.cpus();
    for (flags, code) in [("--cpus 2", 1), ("--cpus 3 --wait", 2)] {
        refusal(&mut host.command(flags, "true"), code);
        assert_eq!(fs::read_dir(host.path("state/tickets")).unwrap().count(), 1, "{flags}");
    }
}

#[test]
fn a_full_machine_refuses_and_names_the_holders() {
    let host = Host::new();
    let (mut first, mut second) = (host.start("--cpus 1", HOLD), host.start("--cpus 1", HOLD));
    assert_eq!(first.cpus().union(&second.cpus()), host.cpus);
    let message = refusal(&mut host.command("--cpus 1", "true"), 1);
    assert!(message.contains("needs 1 cpu; 0 free"), "{message}");
    assert!(message.contains(&format!("pid {}", first.child.id())), "{message}");
}

#[test]
fn a_killed_runs_cpus_are_reclaimed() {
    let host = Host::new();
    let mut killed = host.start("--cpus 2", HOLD);
    killed.cpus();
    // It is not waited for, so it lingers as a zombie.
    killed.child.kill().unwrap();
    assert_eq!(host.start("--cpus 2 --wait", REPORT).finish(), host.cpus);
}

#[test]
fn what_outlives_a_killed_run_keeps_its_cpus() {
    let host = Host::new();
    let mut parent = host.start("--cpus 2", &format!("({HOLD}); true"));
    parent.cpus();
    let lifeline = parent.child.stdin.take();
    parent.child.kill().unwrap();
    parent.child.wait().unwrap();
    refusal(&mut host.command("--cpus 1", "true"), 1);
    drop(lifeline);
    assert_eq!(host.start("--cpus 2 --wait", REPORT).finish(), host.cpus);
}

#[test]
fn a_command_without_its_lock_keeps_its_cpus() {
    let host = Host::new();
    let mut holder = host.start("--cpus 2", HOLD);
    holder.cpus();
    fs::remove_dir_all(host.path("state/tickets")).unwrap();
    refusal(&mut host.command("--cpus 1", "true"), 1);
}

#[test]
fn a_reboot_or_a_reused_pid_holds_nothing() {
    let (host, other) = (Host::new(), Host::new());
    let mut living = other.start("--cpus 1", HOLD);
    living.cpus();
    let open = |host: &Host| Store::open(&host.path("state/cpus.json"), "kubefit-run-v1").unwrap();
    let name = open(&other).entries().keys().next().unwrap().clone();
    let [_, pid, started, boot] = name.split('.').collect::<Vec<_>>()[..] else { panic!("{name}") };
    fs::create_dir(host.path("state")).unwrap();
    for stale in [format!("1.{pid}.{started}.earlier-boot"), format!("1.{pid}.1{started}.{boot}")] {
        open(&host).set(&stale, "command", host.cpus.clone()).unwrap();
        assert_eq!(host.start("--cpus 2", REPORT).finish(), host.cpus);
        assert_eq!(open(&host).get(&stale, "command"), None);
    }
    open(&host).set(&name, "command", host.cpus.clone()).unwrap();
    refusal(&mut host.command("--cpus 1", "true"), 1);
}

#[test]
fn the_queue_is_served_in_order_and_cannot_be_jumped() {
    let host = Host::new();
    let mut holder = host.start("--cpus 1", HOLD);
    holder.cpus();
    let queue = |cpus: u32, name: &str| {
        let script = format!("echo {name} >> order; {REPORT}");
        let mut run = host.start(&format!("--cpus {cpus} --wait"), &script);
        assert!(run.notice().starts_with("waiting: "));
        run
    };
    let (wide, mut quitter, narrow, last) =
        (queue(2, "wide"), queue(1, "quitter"), queue(1, "narrow"), queue(2, "last"));
    assert!(refusal(&mut host.command("--cpus 1", "true"), 1).contains("4 queued ahead"));
    quitter.child.kill().unwrap();
    drop(holder);
    assert_eq!([wide, narrow, last].map(|run| run.finish().len()), [2, 1, 2]);
    assert_eq!(fs::read_to_string(host.path("order")).unwrap(), "wide\nnarrow\nlast\n");
}

#[test]
fn signals_and_the_exit_status_pass_through() {
    let host = Host::new();
    assert_eq!(host.command("--cpus 1", "exit 42").status().unwrap().code(), Some(42));
    let mut run = host.start("--cpus 1", HOLD);
    run.cpus();
    let _lifeline = run.child.stdin.take();
    kill_process(Pid::from_child(&run.child), Signal::TERM).unwrap();
    assert_eq!(run.child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    let missing = refusal(host.kubefit("--cpus 1").arg("./missing"), 127);
    assert!(missing.contains("cannot run \"./missing\""), "{missing}");
    refusal(host.kubefit("--cpus 1").arg("./state"), 126);
}

#[test]
fn a_wait_that_could_never_end_is_refused() {
    let host = Host::new();
    assert!(refusal(&mut host.command("--cpus 3 --wait", "true"), 2).contains("may use 2"));
    let inner = host.command("--cpus 1 --wait", "true");
    let mut outer = host.kubefit("--cpus 1");
    outer.arg(inner.get_program()).args(inner.get_args());
    assert!(refusal(&mut outer, 2).contains("inside another run"));
}

#[test]
fn it_runs_only_where_a_kubelet_is_known_not_to_pin() {
    let host = Host::new();
    let file = host.path("kubelet/cpu_manager_state");
    fs::create_dir(host.path("kubelet")).unwrap();
    fs::write(&file, CpuState::new("static").encode().unwrap()).unwrap();
    assert!(refusal(&mut host.command("--cpus 1", "touch ran"), 2).contains("\"static\""));
    fs::write(&file, "").unwrap();
    assert!(refusal(&mut host.command("--cpus 1", "touch ran"), 2).contains("cannot tell"));
    assert!(!host.path("ran").exists());
    fs::write(&file, CpuState::new("none").encode().unwrap()).unwrap();
    assert_eq!(host.start("--cpus 1", REPORT).finish().len(), 1);
}

#[test]
fn a_damaged_or_newer_state_is_left_alone() {
    let host = Host::new();
    let file = host.path("state/cpus.json");
    fs::create_dir(host.path("state")).unwrap();
    let newer = CpuState::new("kubefit-run-v2").encode().unwrap();
    for (content, cause) in [(newer, "has the version"), (b"{".to_vec(), "damaged")] {
        fs::write(&file, &content).unwrap();
        assert!(refusal(&mut host.command("--cpus 1", "true"), 2).contains(cause));
        assert_eq!(fs::read(&file).unwrap(), content);
    }
}
