//! The files of in-place resizing. They hold no pins, so a bad one can simply go.

use super::findings::{FileReport, Findings, Start};
use super::managed::{damage, unreadable};
use super::mending::{Action, Mending};
use super::settings::Settings;
use super::{KubeletVersion, StateFile};
use crate::state::{AllocationLayout, AllocationState, Checksum, Parsed, StateError};

type Read = Result<Parsed<AllocationState>, StateError>;

pub(super) fn inspect(file: &StateFile, bytes: &[u8], settings: &Settings) -> FileReport {
    let read = AllocationState::parse(bytes);
    let is_wrapped =
        read.as_ref().is_ok_and(|parsed| parsed.state.layout == AllocationLayout::Wrapped);
    // A release that is not given is taken to be no older than the one that wrote the file.
    let oldest = match file {
        StateFile::PodStatus if is_wrapped => KubeletVersion::WRAPPED_ALLOCATIONS,
        StateFile::PodStatus => KubeletVersion::ENTRIES_BY_POD,
        _ => KubeletVersion::TWO_ALLOCATION_FILES,
    };
    let findings = settings.for_each_release(|release, findings| {
        let release = settings.kubelet.version.unwrap_or(release.max(oldest));
        if is_read(file, release, settings) {
            *findings = check(&read, release);
        } else if settings.kubelet.version.is_some() {
            for (_, message) in check(&read, oldest).iter() {
                findings.overlooked(format!("{message} This kubelet does not read the file."));
            }
        }
    });
    FileReport {
        file: file.clone(),
        checksum_ok: read.ok().and_then(|parsed| parsed.verdict()),
        findings,
    }
}

fn is_read(file: &StateFile, release: KubeletVersion, settings: &Settings) -> bool {
    // The file is there, so the gate was on; only the configuration can say that it no longer is.
    settings.gate("InPlacePodVerticalScaling") != Some(false)
        && (*file == StateFile::PodStatus) == (release < KubeletVersion::TWO_ALLOCATION_FILES)
}

fn check(read: &Read, release: KubeletVersion) -> Findings {
    let parsed = match read {
        Ok(parsed) => parsed,
        Err(error) => return unreadable(error),
    };
    let mut findings = Findings::default();
    damage(parsed).into_iter().for_each(|it| findings.fatal(format!("{it}.")));
    match (parsed.state.layout, release >= KubeletVersion::WRAPPED_ALLOCATIONS) {
        (AllocationLayout::Wrapped, true) => {}
        (AllocationLayout::Wrapped, false) => findings.fatal("its layout is not read before 1.32."),
        (AllocationLayout::Bare, true) => findings.fatal("its layout is not read from 1.32 on."),
        (AllocationLayout::Bare, false) => findings.doubt(
            "its checksum cannot be verified, and the kubelet that wrote it may itself refuse it.",
        ),
    }
    findings
}

pub(super) fn mend(
    file: &StateFile,
    bytes: &[u8],
    settings: &Settings,
    mending: &mut Mending,
) -> Action {
    let passes = |bytes: &[u8]| inspect(file, bytes, settings).findings.start() == Start::Yes;
    let cause = match AllocationState::parse(bytes) {
        _ if passes(bytes) => return Action::Leave,
        Err(StateError::UnknownLayout(_)) => return Action::Leave,
        Err(error) => error.to_string(),
        Ok(parsed) => {
            let cause = damage(&parsed).join("; ");
            if parsed.checksum == Checksum::Holds
                && let Some(content) = parsed.state.encode().ok().filter(|it| passes(it))
            {
                mending.steps.push(format!("Keep only its JSON, whose checksum holds: {cause}."));
                return Action::Rewrite(content);
            }
            if cause.is_empty() { "the kubelet may refuse its layout".into() } else { cause }
        }
    };
    mending.steps.push(format!("Move it aside, since {cause}."));
    mending.steps.push("Each pod's current spec then counts as allocated.".into());
    Action::MoveAside
}
