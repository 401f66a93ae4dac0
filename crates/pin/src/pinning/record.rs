//! The state folder of `node pin`: its pins, and the settings that they were made under.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use kubefit_model::CollectSorted;
use serde::{Deserialize, Serialize};

use super::Pin;
use crate::checkup::Holder;
use crate::state::{CpuEntries, CpuState};
use crate::store::{Store, StoreError, replace_file};
use crate::{CpuSet, Error, StaticPolicy, TopologyPolicy};

/// The version of the whole folder, kept as the store's policy.
const VERSION: &str = "kubefit-pin-v1";
const STORE: &str = "cpus.json";
const SETTINGS: &str = "settings.json";
/// Follows the name of a container that has grown, in the entry of its first CPUs. No name has a dot.
const FIRST: &str = ".first";

/// A container that waits for its CPUs has an empty entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub shared: CpuSet,
    entries: CpuEntries,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub reserved: CpuSet,
    pub topology_policy: TopologyPolicy,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SettingsFile {
    reserved_cpus: String,
    topology_policy: String,
}

impl Record {
    pub(super) fn of(pins: &BTreeMap<Holder, Pin>, shared: &CpuSet) -> Self {
        let mut entries = CpuEntries::new();
        for (Holder { pod, container }, Pin { cpus, first, .. }) in pins {
            let pod = entries.entry(pod.clone().unwrap_or_default()).or_default();
            pod.insert(container.clone(), cpus.clone());
            pod.extend((first != cpus).then(|| (format!("{container}{FIRST}"), first.clone())));
        }
        Self { shared: shared.clone(), entries }
    }

    pub(super) fn pins(&self) -> BTreeMap<Holder, Pin> {
        let pins = self.entries.iter().flat_map(|(pod, containers)| {
            containers.iter().filter(|(name, _)| !name.ends_with(FIRST)).map(|(name, cpus)| {
                let first = containers.get(&format!("{name}{FIRST}")).unwrap_or(cpus).clone();
                let holder = Holder { pod: Some(pod.clone()), container: name.clone() };
                (holder, Pin { cpus: cpus.clone(), first, sandbox: String::new() })
            })
        });
        pins.collect_sorted()
    }

    /// As a kubelet would have recorded it.
    pub fn state(&self) -> CpuState {
        let mut state = CpuState::new(VERSION);
        (state.default_set, state.entries) = (self.shared.clone(), self.entries.clone());
        state.entries.values_mut().for_each(|pod| pod.retain(|name, _| !name.ends_with(FIRST)));
        state
    }

    /// For a reader, which changes nothing. `None` where the plugin has never run.
    pub fn read(folder: &Path) -> Option<Result<(Self, Settings), String>> {
        let store = Store::read(&folder.join(STORE), VERSION).transpose()?;
        let path = folder.join(SETTINGS);
        let settings = || -> Result<Settings, Box<dyn std::error::Error>> {
            let file: SettingsFile = serde_json::from_slice(&fs::read(&path)?)?;
            Ok(Settings {
                reserved: file.reserved_cpus.parse()?,
                topology_policy: file.topology_policy.parse()?,
            })
        };
        Some(store.map_err(|error| error.cause()).and_then(|store| {
            let settings =
                settings().map_err(|cause| format!("cannot use {}: {cause}", path.display()))?;
            Ok((Self::stored_in(&store), settings))
        }))
    }

    fn stored_in(store: &Store) -> Self {
        Self { shared: store.default_set().clone(), entries: store.entries().clone() }
    }
}

/// The folder, for its one writer.
pub struct StateDir {
    folder: PathBuf,
    store: Store,
    _lock: File,
}

impl StateDir {
    /// A store that cannot be used is moved aside, and why is returned too.
    pub fn open(folder: &Path) -> Result<(Self, Option<String>), Error> {
        let unwritable = |cause| Error::File { path: folder.to_owned(), cause };
        let lock =
            fs::create_dir_all(folder).and_then(|()| File::open(folder)).map_err(unwritable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(cause) => unwritable(cause),
            TryLockError::WouldBlock => Error::Refused {
                cause: format!("another `kubefit node pin` uses {}", folder.display()),
                help: "stop it first; its containers keep their CPUs",
            },
        })?;
        let path = folder.join(STORE);
        let damage = Store::read(&path, VERSION).err().map(|error| error.cause());
        if damage.is_some() {
            fs::rename(&path, path.with_added_extension("damaged")).map_err(unwritable)?;
        }
        let store = Store::open(&path, VERSION).map_err(|error| Error::Refused {
            cause: error.cause(),
            help: "give --state-dir a folder that this user may write",
        })?;
        Ok((Self { folder: folder.to_owned(), store, _lock: lock }, damage))
    }

    pub fn record(&self) -> Record {
        Record::stored_in(&self.store)
    }

    /// On disk once this returns. It writes nothing if nothing has changed.
    pub fn save(&mut self, record: Record) -> Result<(), StoreError> {
        self.store.replace_all(record.shared, record.entries)
    }

    pub fn save_settings(&self, policy: &StaticPolicy) -> Result<(), Error> {
        let (path, reserved_cpus) = (self.folder.join(SETTINGS), policy.reserved().to_string());
        let file =
            SettingsFile { reserved_cpus, topology_policy: policy.topology_policy().name().into() };
        let bytes = serde_json::to_vec(&file).map_err(std::io::Error::from);
        bytes
            .and_then(|bytes| replace_file(&path, &bytes))
            .map_err(|cause| Error::File { path, cause })
    }
}
