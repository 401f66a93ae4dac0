//! The static memory policy's checks at start.

use super::findings::{Findings, Holder, Severity};
use super::managed::Managed;
use super::memory_repair::{self, blocks, unused_tables};
use super::memory_tables::Misfit;
use super::mending::Mending;
use super::settings::Settings;
use super::{KubeletVersion, StateFile};
use crate::state::{Form, MemoryState, Parsed, StateError};

impl Managed for MemoryState {
    const FILE: StateFile = StateFile::Memory;
    const STATIC: &str = "Static";

    fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        Self::parse(bytes)
    }

    fn encode(&self) -> Result<Vec<u8>, StateError> {
        self.encode()
    }

    fn policy(&self) -> &str {
        &self.policy
    }

    fn form(&self) -> &Form {
        &self.form
    }

    fn holders(&self) -> Vec<Holder> {
        blocks(self).map(|(holder, _)| holder).collect()
    }

    fn blank(policy: &str, form: Form) -> Self {
        Self::new(policy).with_form(form)
    }

    fn with_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    fn configured<'a>(settings: &Settings<'a>) -> Option<&'a str> {
        settings.memory_policy
    }

    fn check(&self, settings: &Settings, release: KubeletVersion, findings: &mut Findings) {
        if self.nodes.is_empty() {
            if !self.entries.is_empty() {
                findings.fatal("it lists no NUMA node, though it has entries.");
            }
            return;
        }
        if settings.memory.is_none() {
            findings.doubt(
                "its totals must be the machine's to the byte: give --topology as host or as \
                 cAdvisor's machine info.",
            );
            let nodes = settings.kubelet.topology.iter().flat_map(|it| it.numa_nodes());
            for node in nodes.filter(|group| !self.nodes.contains_key(&group.id)) {
                findings.fatal(format!("it lacks NUMA node {}.", node.id));
            }
        }
        let Some(mut tables) = unused_tables(self, settings) else { return };
        let mut depends_on_order = false;
        for (holder, blocks) in blocks(self) {
            for misfit in blocks.iter().filter_map(|block| tables.charge(block).err()) {
                let severity = match misfit {
                    Misfit::Absent { .. } => Severity::Fatal,
                    // The kubelet replays entries in a random order, and the last group counts.
                    Misfit::Regrouped(_) => Severity::Doubt,
                    Misfit::TooLarge(_) => Severity::Overlooked,
                };
                depends_on_order |= severity == Severity::Doubt;
                findings.add(severity, format!("{holder}: {misfit}."));
            }
        }
        let severity = if depends_on_order { Severity::Doubt } else { Severity::Fatal };
        let by_group = release >= KubeletVersion::WRAPPED_ALLOCATIONS;
        for difference in tables.differences(&self.nodes, by_group) {
            findings.add(severity, format!("{difference}."));
        }
    }

    fn mend(&mut self, settings: &Settings, mending: &mut Mending) -> bool {
        memory_repair::mend(self, settings, mending)
    }
}
