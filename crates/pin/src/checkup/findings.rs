//! What an inspection finds, and what follows for the kubelet's start.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::StateFile;
use crate::{CpuId, CpuSet};

/// From best to worst: a sure "no" wins over a doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Start {
    Yes,
    CannotTell,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Fatal,
    Doubt,
    /// Wrong, though the kubelet starts.
    Overlooked,
    /// No fault of the file.
    Caution,
}

#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<(Severity, String)>);

impl Findings {
    pub fn iter(&self) -> impl Iterator<Item = (Severity, &str)> {
        self.0.iter().map(|(severity, message)| (*severity, message.as_str()))
    }

    pub fn start(&self) -> Start {
        let start = |(severity, _)| match severity {
            Severity::Fatal => Start::No,
            Severity::Doubt => Start::CannotTell,
            Severity::Overlooked | Severity::Caution => Start::Yes,
        };
        self.iter().map(start).max().unwrap_or(Start::Yes)
    }

    /// Joins what each of the possible releases finds. A refusal is sure only if all refuse.
    pub(super) fn across(releases: &[Self]) -> Self {
        let all_refuse = releases.iter().all(|findings| findings.start() == Start::No);
        let (mut joined, mut seen) = (Self::default(), BTreeSet::new());
        for (severity, message) in releases.iter().flat_map(Self::iter) {
            match severity {
                _ if !seen.insert(message) => {}
                Severity::Fatal if !all_refuse => joined.doubt(format!(
                    "{message} That stops only some releases: give --kubelet-version."
                )),
                _ => joined.add(severity, message),
            }
        }
        joined
    }

    /// The same faults, where they cannot stop the kubelet. `why` is a sentence.
    pub(super) fn harmless(self, why: &str) -> Self {
        Self(
            self.0
                .into_iter()
                .map(|(_, message)| (Severity::Overlooked, format!("{message} {why}")))
                .collect(),
        )
    }

    pub(super) fn add(&mut self, severity: Severity, message: impl Into<String>) {
        self.0.push((severity, message.into()));
    }

    pub(super) fn fatal(&mut self, message: impl Into<String>) {
        self.add(Severity::Fatal, message);
    }

    pub(super) fn doubt(&mut self, message: impl Into<String>) {
        self.add(Severity::Doubt, message);
    }

    pub(super) fn overlooked(&mut self, message: impl Into<String>) {
        self.add(Severity::Overlooked, message);
    }
}

#[derive(Clone, Debug)]
pub struct FileReport {
    pub file: StateFile,
    pub checksum_ok: Option<bool>,
    pub findings: Findings,
}

#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// Those that exist.
    pub files: Vec<FileReport>,
    pub config: Findings,
    /// Of the store of `node pin`, which never stops a kubelet.
    pub pinning: Findings,
    pub holdings: Option<Holdings>,
    pub assumed: Vec<String>,
    pub unchecked: Vec<String>,
}

impl Inspection {
    pub fn start(&self) -> Start {
        self.files
            .iter()
            .map(|report| report.findings.start())
            .fold(self.config.start(), Start::max)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    /// Its UID. Version 1 records none, and an id for `container`.
    pub pod: Option<String>,
    pub container: String,
}

impl Holder {
    /// From the two keys of an entry.
    pub(super) fn new(pod: &str, container: &str) -> Self {
        match container {
            "" => Self { pod: None, container: pod.into() },
            _ => Self { pod: Some(pod.into()), container: container.into() },
        }
    }

    pub fn is_of_same_pod(&self, other: &Self) -> bool {
        self.pod == other.pod && (self.pod.is_some() || self.container == other.container)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pod {
            Some(pod) => write!(f, "{pod}/{}", self.container),
            None => f.write_str(&self.container),
        }
    }
}

/// Who holds which CPU.
#[derive(Clone, Debug)]
pub struct Holdings {
    pub held: BTreeMap<Holder, CpuSet>,
    pub shared: CpuSet,
    pub reserved: CpuSet,
    /// The threads of each core, by NUMA node. Empty if the topology is unknown.
    pub cores: BTreeMap<u32, Vec<Vec<CpuId>>>,
}

/// "CPU 3", "CPUs 3-4"
pub(super) fn named(cpus: &CpuSet) -> String {
    format!("CPU{} {cpus}", if cpus.len() == 1 { "" } else { "s" })
}
