//! `node run`: pins this process to CPUs that no other run holds.

mod process;
mod state_folder;

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{CpuSet, Topology, root_folder};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};

use self::process::Process;
use self::state_folder::{StateFolder, Ticket};
use crate::error::Error;

const USE_A_POD: &str = "run the command in a Guaranteed pod that asks for whole CPUs";
const POLL: Duration = Duration::from_millis(100);
/// Scripts use the numbers below this one as they please.
const FIRST_SPARE_DESCRIPTOR: i32 = 10;

pub enum Outcome {
    /// The CPUs are held for as long as this is open, in this process or in any that inherits it.
    Pinned(OwnedFd),
    /// With what is needed, what is free, and who holds the rest.
    TooFewFree(String),
}

/// With `on_wait`, it queues for the CPUs, and calls that once to say why.
pub fn take_cpus(
    count: usize,
    state_dir: Option<PathBuf>,
    kubelet_root: &Path,
    on_wait: Option<&dyn Fn(&str)>,
) -> Result<Outcome, Error> {
    root_folder::refuse_beside_a_kubelet(kubelet_root, USE_A_POD)?;
    let folder = state_dir.map_or_else(state_folder::default_folder, Ok)?;
    let process = Process::current().map_err(unsupported("read /proc"))?;

    // A run joins under the lock that grants or queues it, so that only one that waits is ever
    // seen ahead of another.
    let mut queued: Option<Ticket> = None;
    let (cpus, ticket) = loop {
        let topology = Topology::from_sysfs(Path::new("/sys"))
            .map_err(unsupported("read this machine's topology"))?;
        let state = StateFolder::lock(&folder)?;
        let allowed = affinity()?.intersection(topology.online());
        refuse_endless_wait(count, &allowed, &state)?;
        let free = allowed.difference(&state.held());
        let ahead = state.waiting_before(queued.as_ref());
        if ahead == 0
            && let Some(cpus) = topology.pack(&free, count)
        {
            if queued.is_some() {
                root_folder::refuse_beside_a_kubelet(kubelet_root, USE_A_POD)?;
            }
            let ticket = queued.map_or_else(|| state.join(process), Ok)?;
            state.grant(&ticket.run, &cpus, topology.online())?;
            break (cpus, ticket);
        }
        let shortage = shortage(count, &free, ahead, &state);
        let joins = on_wait.is_some() && queued.is_none();
        if joins {
            queued = Some(state.join(process.clone())?);
        }
        // A write to a full pipe must not hold the lock.
        drop(state);
        match on_wait {
            None => return Ok(Outcome::TooFewFree(shortage)),
            Some(tell) if joins => tell(&shortage),
            Some(_) => {}
        }
        std::thread::sleep(POLL);
    };

    pin(&cpus)?;
    make_inheritable(&ticket.lock)
        .map(Outcome::Pinned)
        .map_err(unsupported("pass a lock to the command"))
}

/// No wait would end, and this run would hold up the queue for ever.
fn refuse_endless_wait(count: usize, allowed: &CpuSet, state: &StateFolder) -> Result<(), Error> {
    if count > allowed.len() {
        let cause =
            format!("needs {count} cpu; this process may use {} ({allowed})", allowed.len());
        return Err(Error::Refused { cause, help: "lower --cpus" });
    }
    let enclosing = state.holders().filter(|(run, _)| run.process.is_us_or_an_ancestor());
    if count > allowed.difference(&enclosing.flat_map(|(_, it)| it.iter()).collect()).len() {
        let cause = format!("this is inside another run, which holds CPUs {allowed}");
        return Err(Error::Refused { cause, help: "give the inner run a --state-dir of its own" });
    }
    Ok(())
}

fn shortage(count: usize, free: &CpuSet, ahead: usize, state: &StateFolder) -> String {
    let mut text = format!("needs {count} cpu; {} free", free.len());
    if ahead > 0 {
        text += &format!("; {ahead} queued ahead");
    }
    for (run, cpus) in state.holders() {
        text += &format!("; the run of pid {} holds CPU {cpus}", run.process.pid);
    }
    text
}

fn affinity() -> Result<CpuSet, Error> {
    let mask = sched_getaffinity(None).map_err(unsupported("read the allowed CPUs"))?;
    Ok((0..Mask::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).map(|cpu| cpu as u32).collect())
}

fn pin(cpus: &CpuSet) -> Result<(), Error> {
    let mut mask = Mask::new();
    cpus.iter().for_each(|cpu| mask.set(cpu as usize));
    sched_setaffinity(None, &mask).map_err(unsupported("pin the command"))?;
    // The kernel silently leaves out a CPU that has just been taken away.
    match affinity()? {
        granted if granted == *cpus => Ok(()),
        granted => Err(Error::Refused {
            cause: format!("asked for CPUs {cpus}, and the kernel gave {granted}"),
            help: "try again",
        }),
    }
}

/// Whatever the command starts inherits its CPUs, so it inherits the lock on them too.
fn make_inheritable(ticket: &File) -> rustix::io::Result<OwnedFd> {
    let copy = fcntl_dupfd_cloexec(ticket, FIRST_SPARE_DESCRIPTOR)?;
    fcntl_setfd(&copy, FdFlags::empty()).and(Ok(copy))
}

fn unsupported<E: std::fmt::Display>(action: &str) -> impl Fn(E) -> Error {
    move |cause| Error::Refused {
        cause: format!("cannot {action}: {cause}"),
        help: "pinning needs /proc, /sys and the right to set a process's affinity",
    }
}
