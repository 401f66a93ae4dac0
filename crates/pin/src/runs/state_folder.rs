//! The state folder: which runs hold which CPUs, and which wait.
//!
//! A run is alive while its process is, or while anything that it started still has its ticket
//! open. The kernel answers both, so no run has to clean up after itself.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::CpuSet;
use crate::state::CpuEntries;
use crate::store::{Store, StoreError, Unsound};

use super::process::Process;
use crate::error::Error;
use kubefit_model::CollectSorted;

/// The version of the whole folder, kept as the store's policy.
const VERSION: &str = "kubefit-run-v1";
const STORE: &str = "cpus.json";
const TICKETS: &str = "tickets";
const CONTAINER: &str = "command";

/// Ordered by arrival.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    number: u64,
    pub process: Process,
}

impl Run {
    fn name(&self) -> String {
        format!("{}.{}", self.number, self.process)
    }

    fn parse(name: &str) -> Option<Self> {
        let (number, process) = name.split_once('.')?;
        Some(Self { number: number.parse().ok()?, process: Process::parse(process)? })
    }
}

pub struct Ticket {
    pub run: Run,
    pub lock: File,
}

/// The folder, locked until this is dropped.
pub struct StateFolder {
    tickets: PathBuf,
    store: Store,
    alive: BTreeSet<Run>,
    _lock: File,
}

impl StateFolder {
    pub fn lock(folder: &Path) -> Result<Self, Error> {
        let tickets = folder.join(TICKETS);
        fs::create_dir_all(&tickets).map_err(unwritable(folder))?;
        let lock = File::open(folder).map_err(unwritable(folder))?;
        lock.lock().map_err(unwritable(folder))?;
        let store = Store::open(&folder.join(STORE), VERSION).map_err(unusable)?;

        let mut runs: BTreeSet<Run> =
            store.entries().keys().filter_map(|it| Run::parse(it)).collect_sorted();
        for ticket in fs::read_dir(&tickets).map_err(unwritable(&tickets))? {
            let name = ticket.map_err(unwritable(&tickets))?.file_name();
            runs.extend(name.to_str().and_then(Run::parse));
        }
        let mut alive = BTreeSet::new();
        for run in runs {
            let ticket = tickets.join(run.name());
            if run.process.is_alive() || is_held_or_remove(&ticket).map_err(unwritable(&ticket))? {
                alive.insert(run);
            }
        }
        Ok(Self { tickets, store, alive, _lock: lock })
    }

    /// Puts this process at the end of the queue, where it holds up later runs until its grant.
    pub fn join(&self, process: Process) -> Result<Ticket, Error> {
        let number = self.alive.last().map_or(1, |last| last.number.saturating_add(1));
        let run = Run { number, process };
        let path = self.tickets.join(run.name());
        let lock = File::create(&path).map_err(unwritable(&path))?;
        lock.lock().map_err(unwritable(&path))?;
        Ok(Ticket { run, lock })
    }

    pub fn holders(&self) -> impl Iterator<Item = (&Run, &CpuSet)> {
        self.alive.iter().filter_map(|run| Some((run, self.cpus_of(run)?)))
    }

    pub fn held(&self) -> CpuSet {
        self.holders().flat_map(|(_, cpus)| cpus.iter()).collect()
    }

    /// Without a ticket, the whole queue is ahead.
    pub fn waiting_before(&self, ticket: Option<&Ticket>) -> usize {
        let earlier = self.alive.iter().take_while(|run| ticket.is_none_or(|own| **run < own.run));
        earlier.filter(|run| self.cpus_of(run).is_none()).count()
    }

    /// Also returns the CPUs of runs that have ended to the default set.
    pub fn grant(mut self, run: &Run, cpus: &CpuSet, online: &CpuSet) -> Result<(), Error> {
        let entries: CpuEntries = (self.holders().chain([(run, cpus)]))
            .map(|(run, cpus)| (run.name(), [(CONTAINER.to_owned(), cpus.clone())].into()))
            .collect_sorted();
        let free = online.difference(&self.held()).difference(cpus);
        self.store.replace_all(free, entries).map_err(unusable)
    }

    fn cpus_of(&self, run: &Run) -> Option<&CpuSet> {
        self.store.get(&run.name(), CONTAINER)
    }
}

/// The same for a user's every shell and job, whatever their environment.
pub fn default_folder() -> Result<PathBuf, Error> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(if user == 0 {
        "/run/kubefit".into()
    } else {
        format!("/tmp/kubefit-{user}")
    });
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(unwritable(&folder))?;
    if folder.symlink_metadata().map_err(unwritable(&folder))?.uid() != user {
        let cause = format!("{} belongs to another user", folder.display());
        return Err(Error::Refused { cause, help: "choose a folder with --state-dir" });
    }
    Ok(folder)
}

fn is_held_or_remove(ticket: &Path) -> io::Result<bool> {
    match File::open(ticket).map(|file| file.try_lock()) {
        Ok(Ok(())) => fs::remove_file(ticket).and(Ok(false)),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(cause))) | Err(cause) => Err(cause),
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// `node repair`, which the store advises, mends only a kubelet's files.
fn unusable(error: StoreError) -> Error {
    let cause = match error {
        StoreError::Write { path, cause } => return Error::File { path, cause },
        StoreError::Unsound { path, cause: Unsound::Policy { found, .. } } => {
            format!(
                "{} has the version {found:?}, and this kubefit reads {VERSION}",
                path.display()
            )
        }
        other => other.cause(),
    };
    Error::Refused { cause, help: "delete that file once its runs have ended" }
}
