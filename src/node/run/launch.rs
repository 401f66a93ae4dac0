//! Takes CPUs, then replaces this process with the command. With no parent left in between,
//! signals, the terminal and the exit status are the command's own.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use kubefit_pin::state::CpuState;
use kubefit_pin::{CpuSet, Topology};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};

use super::Arguments;
use super::ledger::{self, Ledger, Ticket};
use super::process::Process;
use crate::failure::Failure;

const NO_ROOM: u8 = 1;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const POLL: Duration = Duration::from_millis(100);
/// Scripts use the numbers below this one as they please.
const FIRST_SPARE_DESCRIPTOR: i32 = 10;

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    let count = usize::from(arguments.cpus);
    refuse_beside_a_kubelet(&arguments.root_dir)?;
    let folder = arguments.state_dir.map_or_else(ledger::default_folder, Ok)?;
    let process = Process::current().map_err(unsupported("read /proc"))?;

    // A run joins under the lock that grants or queues it, so that only one that waits is ever
    // seen ahead of another.
    let mut queued: Option<Ticket> = None;
    let (cpus, ticket) = loop {
        let topology = Topology::from_sysfs(Path::new("/sys"))
            .map_err(unsupported("read this machine's topology"))?;
        let ledger = Ledger::lock(&folder)?;
        let allowed = affinity()?.intersection(topology.online());
        refuse_the_impossible(count, &allowed, &ledger)?;
        let free = allowed.difference(&ledger.held());
        let ahead = ledger.waiting_before(queued.as_ref());
        if ahead == 0
            && let Some(cpus) = topology.pack(&free, count)
        {
            if queued.is_some() {
                refuse_beside_a_kubelet(&arguments.root_dir)?;
            }
            let ticket = queued.map_or_else(|| ledger.join(process), Ok)?;
            ledger.grant(&ticket.run, &cpus, topology.online())?;
            break (cpus, ticket);
        }
        let shortage = shortage(count, &free, ahead, &ledger);
        let joins = arguments.wait && queued.is_none();
        if joins {
            queued = Some(ledger.join(process.clone())?);
        }
        // A write to a full pipe must not hold the lock.
        drop(ledger);
        if !arguments.wait {
            return Ok(fail(&format!("{shortage}\n  help: add --wait to queue"), NO_ROOM));
        }
        if joins {
            let _ = writeln!(io::stderr(), "waiting: {shortage}");
        }
        std::thread::sleep(POLL);
    };

    pin(&cpus)?;
    let _inherited = bequeath(&ticket.lock).map_err(unsupported("pass a lock to the command"))?;
    let program = &arguments.command[0];
    let cause = Command::new(program).args(&arguments.command[1..]).exec();
    let code = if cause.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    Ok(fail(&format!("cannot run {program:?}: {cause}"), code))
}

/// The file decides, not the process: a stopped kubelet's containers keep their CPUs.
fn refuse_beside_a_kubelet(root: &Path) -> Result<(), Failure> {
    let path = root.join(CpuState::FILE);
    let policy = match fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
        Err(cause) => Err(cause.to_string()),
        Ok(bytes) => CpuState::parse(&bytes).map(|it| it.state.policy).map_err(|it| it.to_string()),
    };
    let path = path.display();
    let (cause, help) = match policy {
        Ok(policy) if policy == "none" => return Ok(()),
        Ok(policy) => (
            format!("a kubelet hands out this machine's CPUs: {path} has the policy {policy:?}"),
            "run the command in a Guaranteed pod that asks for whole CPUs",
        ),
        Err(cause) => (
            format!("cannot tell whether a kubelet's static policy is active: {path}: {cause}"),
            "`kubefit node inspect`, run as root, shows the kubelet's state",
        ),
    };
    Err(Failure::Usage { cause, help })
}

/// No wait would end, and this run would hold up the queue for ever.
fn refuse_the_impossible(count: usize, allowed: &CpuSet, ledger: &Ledger) -> Result<(), Failure> {
    if count > allowed.len() {
        let cause =
            format!("needs {count} cpu; this process may use {} ({allowed})", allowed.len());
        return Err(Failure::Usage { cause, help: "lower --cpus" });
    }
    let enclosing = ledger.holders().filter(|(run, _)| run.process.is_us_or_an_ancestor());
    if count > allowed.difference(&enclosing.flat_map(|(_, it)| it.iter()).collect()).len() {
        let cause = format!("this is inside another run, which holds CPUs {allowed}");
        return Err(Failure::Usage { cause, help: "give the inner run a --state-dir of its own" });
    }
    Ok(())
}

fn shortage(count: usize, free: &CpuSet, ahead: usize, ledger: &Ledger) -> String {
    let mut text = format!("needs {count} cpu; {} free", free.len());
    if ahead > 0 {
        text += &format!("; {ahead} queued ahead");
    }
    for (run, cpus) in ledger.holders() {
        text += &format!("; the run of pid {} holds CPU {cpus}", run.process.pid);
    }
    text
}

fn affinity() -> Result<CpuSet, Failure> {
    let mask = sched_getaffinity(None).map_err(unsupported("read the allowed CPUs"))?;
    Ok((0..Mask::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).map(|cpu| cpu as u32).collect())
}

fn pin(cpus: &CpuSet) -> Result<(), Failure> {
    let mut mask = Mask::new();
    cpus.iter().for_each(|cpu| mask.set(cpu as usize));
    sched_setaffinity(None, &mask).map_err(unsupported("pin the command"))?;
    // The kernel silently leaves out a CPU that has just been taken away.
    match affinity()? {
        granted if granted == *cpus => Ok(()),
        granted => Err(Failure::Usage {
            cause: format!("asked for CPUs {cpus}, and the kernel gave {granted}"),
            help: "try again",
        }),
    }
}

/// Whatever the command starts inherits its CPUs, so it inherits the lock on them too.
fn bequeath(ticket: &File) -> rustix::io::Result<OwnedFd> {
    let copy = fcntl_dupfd_cloexec(ticket, FIRST_SPARE_DESCRIPTOR)?;
    fcntl_setfd(&copy, FdFlags::empty()).and(Ok(copy))
}

fn unsupported<E: std::fmt::Display>(action: &str) -> impl Fn(E) -> Failure {
    move |cause| Failure::Usage {
        cause: format!("cannot {action}: {cause}"),
        help: "pinning needs /proc, /sys and the right to set a process's affinity",
    }
}

fn fail(message: &str, code: u8) -> ExitCode {
    let _ = anstream::stderr().write_all(kubefit_report::text::error(message).as_bytes());
    ExitCode::from(code)
}
