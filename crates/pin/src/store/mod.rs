//! CPU assignments that are written through to a file in the kubelet's format.

mod replacement;

use std::path::{Path, PathBuf};
use std::{fs, io};

pub use replacement::{Replacement, replace_file};

use crate::CpuSet;
use crate::state::{Checksum, CpuEntries, CpuState, Flaw, Parsed, StateError};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(
        "cannot use {}: {cause}\n  help: run `kubefit node repair --root-dir {}`",
        path.display(),
        path.parent().unwrap_or(path).display()
    )]
    Unsound { path: PathBuf, cause: Unsound },
    #[error("cannot change {}: {cause}", path.display())]
    Unchangeable { path: PathBuf, cause: StateError },
}

impl StoreError {
    /// Without the advice, which is for a kubelet's files.
    pub fn cause(&self) -> String {
        match self {
            Self::Unsound { path, cause } => format!("cannot use {}: {cause}", path.display()),
            other => other.to_string(),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsound {
    #[error(transparent)]
    Unreadable(StateError),
    #[error(transparent)]
    Flawed(Flaw),
    #[error("its checksum is {stored}, but its content gives {computed}")]
    Checksum { stored: u64, computed: u64 },
    #[error("its policy is {found:?}, not {wanted:?}")]
    Policy { found: String, wanted: String },
    #[error("its two halves disagree")]
    Halves,
}

/// A change is on disk before it shows here. The caller sees to it that a file has one writer.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    state: CpuState,
}

impl Store {
    /// Creates a missing file, and leaves any other as it is.
    pub fn open(path: &Path, policy: &str) -> Result<Self, StoreError> {
        Self::read(path, policy)?.map(Ok).unwrap_or_else(|| {
            let store = Self { path: path.to_owned(), state: CpuState::new(policy) };
            store.write(&store.state).and(Ok(store))
        })
    }

    /// `None` if the file is missing.
    pub fn read(path: &Path, policy: &str) -> Result<Option<Self>, StoreError> {
        let path = path.to_owned();
        match fs::read(&path) {
            Ok(bytes) => match CpuState::parse(&bytes).map(|parsed| sound(parsed, policy)) {
                Ok(Ok(state)) => Ok(Some(Self { path, state })),
                Ok(Err(cause)) => Err(StoreError::Unsound { path, cause }),
                Err(cause @ StateError::UnknownLayout(_)) => {
                    Err(StoreError::Unchangeable { path, cause })
                }
                Err(cause) => Err(StoreError::Unsound { path, cause: Unsound::Unreadable(cause) }),
            },
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(StoreError::Read { path, cause }),
        }
    }

    /// In a file by container id, pass the id as `pod` and an empty `container`.
    pub fn get(&self, pod: &str, container: &str) -> Option<&CpuSet> {
        self.state.entries.get(pod)?.get(container)
    }

    /// The CPUs that a container runs on.
    pub fn get_or_default(&self, pod: &str, container: &str) -> &CpuSet {
        self.get(pod, container).unwrap_or(self.default_set())
    }

    pub fn default_set(&self) -> &CpuSet {
        &self.state.default_set
    }

    pub fn entries(&self) -> &CpuEntries {
        &self.state.entries
    }

    pub fn set(&mut self, pod: &str, container: &str, cpus: CpuSet) -> Result<(), StoreError> {
        self.change(|state| {
            state.entries.entry(pod.to_owned()).or_default().insert(container.to_owned(), cpus);
        })
    }

    /// A pod goes with its last container.
    pub fn delete(&mut self, pod: &str, container: &str) -> Result<(), StoreError> {
        self.change(|state| {
            if let Some(containers) = state.entries.get_mut(pod) {
                containers.remove(container);
                if containers.is_empty() {
                    state.entries.remove(pod);
                }
            }
        })
    }

    pub fn set_default_set(&mut self, cpus: CpuSet) -> Result<(), StoreError> {
        self.change(|state| state.default_set = cpus)
    }

    /// One write, so that no crash can leave a CPU in both the default set and an entry, or neither.
    pub fn replace_all(
        &mut self,
        default_set: CpuSet,
        entries: CpuEntries,
    ) -> Result<(), StoreError> {
        self.change(|state| (state.default_set, state.entries) = (default_set, entries))
    }

    pub fn clear(&mut self) -> Result<(), StoreError> {
        self.replace_all(CpuSet::default(), CpuEntries::new())
    }

    fn change(&mut self, edit: impl FnOnce(&mut CpuState)) -> Result<(), StoreError> {
        let mut changed = self.state.clone();
        edit(&mut changed);
        if changed != self.state {
            self.write(&changed)?;
            self.state = changed;
        }
        Ok(())
    }

    fn write(&self, state: &CpuState) -> Result<(), StoreError> {
        let path = || self.path.clone();
        let bytes =
            state.encode().map_err(|cause| StoreError::Unchangeable { path: path(), cause })?;
        replace_file(&self.path, &bytes).map_err(|cause| {
            // The folder's sync can fail after the rename. The first error is the one to tell.
            if fs::read(&self.path).is_ok_and(|now| now == bytes)
                && let Ok(old) = self.state.encode()
            {
                let _ = replace_file(&self.path, &old);
            }
            StoreError::Write { path: path(), cause }
        })
    }
}

fn sound(parsed: Parsed<CpuState>, policy: &str) -> Result<CpuState, Unsound> {
    let Parsed { state, checksum, flaws, older_half } = parsed;
    if let Some(flaw) = flaws.into_iter().next() {
        return Err(Unsound::Flawed(flaw));
    }
    if let Checksum::Fails { stored, computed } = checksum {
        return Err(Unsound::Checksum { stored, computed });
    }
    if state.policy != policy {
        return Err(Unsound::Policy { found: state.policy, wanted: policy.to_owned() });
    }
    match older_half {
        Some(half) if !half.state.has_same_content(&state) => Err(Unsound::Halves),
        Some(half) => sound(*half, policy).and(Ok(state)),
        None => Ok(state),
    }
}
