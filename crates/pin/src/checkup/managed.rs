//! What the CPU and memory files go through alike: parsing, checksums, layouts and the policy.

use super::findings::{FileReport, Findings, Holder};
use super::mending::Mending;
use super::settings::Settings;
use super::{KubeletVersion, StateFile};
use crate::state::{Checksum, Flaw, Form, Layout, Parsed, StateError};

/// The state of one of the kubelet's resource managers.
pub(super) trait Managed: Clone + PartialEq + Default {
    const FILE: StateFile;
    const STATIC: &str;

    fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError>;
    fn encode(&self) -> Result<Vec<u8>, StateError>;
    fn policy(&self) -> &str;
    fn form(&self) -> &Form;
    fn holders(&self) -> Vec<Holder>;
    /// Nothing assigned, under `policy`.
    fn blank(policy: &str, form: Form) -> Self;
    fn with_form(self, form: Form) -> Self;
    /// The policy that is configured, if that is known.
    fn configured<'a>(settings: &Settings<'a>) -> Option<&'a str>;
    /// The static policy's own checks.
    fn check(&self, settings: &Settings, release: KubeletVersion, findings: &mut Findings);
    /// Makes those checks pass, or returns false if too little is known for that.
    fn mend(&mut self, settings: &Settings, mending: &mut Mending) -> bool;

    /// Tells what else it costs to give up the static policy.
    fn leave_static(&self, _: &Settings, _: &mut Mending) {}
}

pub(super) fn inspect<T: Managed>(bytes: &[u8], settings: &Settings) -> FileReport {
    let parsed = match T::parse(bytes) {
        Ok(parsed) => parsed,
        Err(error) => {
            return FileReport { file: T::FILE, checksum_ok: None, findings: unreadable(&error) };
        }
    };
    let mut findings =
        settings.for_each_release(|release, findings| check(&parsed, settings, release, findings));
    if let Some(older) = &parsed.older_half {
        if parsed.verdict() == Some(false) && findings.start() == super::Start::Yes {
            findings.overlooked("the checksum fails in the half that this release does not read.");
        } else if halves_differ(&parsed.state, &older.state) {
            findings
                .overlooked("its halves differ: 1.37 reads one, and earlier releases the other.");
        }
    }
    FileReport { file: T::FILE, checksum_ok: parsed.verdict(), findings }
}

pub(super) fn halves_differ<T: Managed>(newer: &T, older: &T) -> bool {
    *newer != older.clone().with_form(newer.form().clone())
}

pub(super) fn unreadable(error: &StateError) -> Findings {
    let mut findings = Findings::default();
    match error {
        StateError::UnknownLayout(_) => findings.doubt(format!("{error}.")),
        _ => findings.fatal(format!("{error}.")),
    }
    findings
}

/// What keeps a kubelet from loading a file at all, as parts of a sentence.
pub(super) fn damage<T>(parsed: &Parsed<T>) -> Vec<String> {
    let mut damage: Vec<_> = parsed.flaws.iter().map(Flaw::to_string).collect();
    if let Checksum::Fails { stored, computed } = parsed.checksum {
        damage.push(format!("its checksum is {stored}, but its content gives {computed}"));
    }
    damage
}

fn check<T: Managed>(
    file: &Parsed<T>,
    settings: &Settings,
    release: KubeletVersion,
    findings: &mut Findings,
) {
    let older = file.older_half.as_deref().filter(|_| release < KubeletVersion::TWO_HALVES);
    let read = older.unwrap_or(file);
    damage(read).into_iter().for_each(|it| findings.fatal(format!("{it}.")));
    let (state, policy) = (&read.state, read.state.policy());
    match state.form().layout {
        Layout::ByContainerId if release >= KubeletVersion::TWO_HALVES => {
            findings.fatal("it is in version 1, which is not read from 1.37 on.");
        }
        Layout::ByContainerId if !state.holders().is_empty() => {
            findings.doubt("it lists containers by id, and the runtime must still know each.");
        }
        Layout::ByContainerId => {}
        _ if release < KubeletVersion::ENTRIES_BY_POD => {
            findings.fatal("it is in a layout that is not read before 1.18.");
        }
        Layout::PodLevel if release < KubeletVersion::POD_ENTRIES => {
            findings.fatal("it is in the layout for pod-level resources, not read before 1.36.");
        }
        layout if layout == Layout::PodLevel || state.form().has_pod_entries() => {
            findings.doubt("it is in a layout for pod-level resources, which cannot be verified.");
        }
        _ => {}
    }
    match T::configured(settings) {
        Some(wanted) if wanted != policy => {
            return findings
                .fatal(format!("it is for the policy {policy:?}, but {wanted:?} is configured."));
        }
        None if settings.kubelet.config.is_none() => findings.doubt(format!(
            "it is for the policy {policy:?}, which must be the configured one: give \
             --kubelet-config."
        )),
        _ => {}
    }
    let lacks_a_set =
        |it: &Flaw| matches!(it, Flaw::UnreadableDefaultSet(_) | Flaw::UnreadableEntry { .. });
    if policy == T::STATIC && !state.form().has_pod_entries() && !read.flaws.iter().any(lacks_a_set)
    {
        state.check(settings, release, findings);
        for holder in state.holders().iter().filter(|it| settings.root.is_gone(it)) {
            findings.overlooked(format!("{holder} has an entry, but its pod is gone."));
        }
    }
}
