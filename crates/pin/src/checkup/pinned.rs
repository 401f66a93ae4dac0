//! The store of `node pin`, on a machine whose kubelet pins nothing.

use super::findings::{Findings, Holdings, Severity};
use super::settings::Settings;
use super::{StateFile, cpu};
use crate::pinning::{self, Record};
use crate::state::CpuState;

/// `None` also where the kubelet has taken over: the store is then left from before.
pub(super) fn store<'a>(
    settings: &Settings<'a>,
) -> Option<&'a Result<(Record, pinning::Settings), String>> {
    let recorded = settings.root.files.get(&StateFile::Cpu).and_then(|it| CpuState::parse(it).ok());
    let is_static = recorded.is_some_and(|parsed| parsed.state.policy == "static");
    settings.root.pinned.as_ref().filter(|_| !is_static && settings.cpu_policy != Some("static"))
}

pub(super) fn inspect(settings: &Settings) -> (Findings, Option<Holdings>) {
    let mut findings = Findings::default();
    let (record, pinned) = match store(settings) {
        None => return (findings, None),
        Some(Ok(stored)) => stored,
        Some(Err(cause)) => {
            findings
                .add(Severity::Caution, format!("{cause}. It is rebuilt as the plugin starts."));
            return (findings, None);
        }
    };
    let holdings = cpu::holdings(&record.state(), settings).map(|mut holdings| {
        for (holder, _) in holdings.held.extract_if(.., |_, cpus| cpus.is_empty()) {
            findings.add(
                Severity::Caution,
                format!("{holder} cannot get its CPUs, and runs in the shared pool."),
            );
        }
        Holdings { reserved: pinned.reserved.clone(), ..holdings }
    });
    (findings, holdings)
}
