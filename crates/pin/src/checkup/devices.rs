//! The records of pods' devices. Nothing else on the machine could rebuild them.

use super::findings::{FileReport, Findings, Severity, Start};
use super::managed::{damage, unreadable};
use super::mending::{Action, Mending};
use super::settings::Settings;
use super::{KubeletVersion, StateFile};
use crate::state::{Checksum, ClaimState, DeviceState, Parsed, StateError};

const CLAIMS_GATE: &str = "DynamicResourceAllocation";

pub(super) fn inspect_claims(bytes: &[u8], settings: &Settings) -> FileReport {
    let (read, release) = (ClaimState::parse(bytes), settings.kubelet.version);
    let mut findings = faults(&read);
    if release.is_some_and(|it| it < KubeletVersion::WRAPPED_ALLOCATIONS) && read.is_ok() {
        findings = Findings::default();
        findings.doubt("kubefit does not know the layout that is read before 1.32.");
    }
    let is_default = release.is_none_or(|it| it >= KubeletVersion::DEVICE_CLAIMS);
    if !settings.gate(CLAIMS_GATE).unwrap_or(is_default) {
        findings = findings.harmless("This kubelet does not read the file.");
    }
    FileReport {
        file: StateFile::Claims,
        checksum_ok: read.ok().and_then(|it| it.verdict()),
        findings,
    }
}

pub(super) fn mend_claims(bytes: &[u8], settings: &Settings, mending: &mut Mending) -> Action {
    if inspect_claims(bytes, settings).findings.start() != Start::No {
        return Action::Leave;
    }
    let loss = "A container that uses a device claim could not restart.";
    let encode = |state: &ClaimState| state.data.as_deref().map(ClaimState::encode);
    mend(&StateFile::Claims, &ClaimState::parse(bytes), encode, loss, settings, mending)
}

/// The kubelet starts without a checkpoint that it cannot read.
pub(super) fn inspect_plugins(bytes: &[u8]) -> FileReport {
    let read = DeviceState::parse(bytes);
    let findings = faults(&read)
        .harmless("The kubelet starts without it, and rejects the pods that hold devices.");
    FileReport {
        file: StateFile::DevicePlugins,
        checksum_ok: read.ok().and_then(|it| it.verdict()),
        findings,
    }
}

pub(super) fn mend_plugins(bytes: &[u8], settings: &Settings, mending: &mut Mending) -> Action {
    let read = DeviceState::parse(bytes);
    if !faults(&read).iter().any(|(severity, _)| severity == Severity::Fatal) {
        return Action::Leave;
    }
    let loss =
        "The kubelet would reject a running pod that holds one, or give its device to another.";
    mend(&StateFile::DevicePlugins, &read, |state| Some(state.encode()), loss, settings, mending)
}

fn faults<T>(read: &Result<Parsed<T>, StateError>) -> Findings {
    let mut findings = read.as_ref().err().map(unreadable).unwrap_or_default();
    read.iter().flat_map(damage).for_each(|it| findings.fatal(format!("{it}.")));
    findings
}

fn mend<T>(
    file: &StateFile,
    read: &Result<Parsed<T>, StateError>,
    encode: impl Fn(&T) -> Option<Vec<u8>>,
    loss: &str,
    settings: &Settings,
    mending: &mut Mending,
) -> Action {
    let cause =
        read.as_ref().map_or_else(StateError::to_string, |parsed| damage(parsed).join("; "));
    let sound = read.as_ref().ok().filter(|parsed| parsed.checksum == Checksum::Holds);
    if let Some(content) = sound.and_then(|parsed| encode(&parsed.state)) {
        mending.steps.push(format!("Keep only its JSON, whose checksum holds: {cause}."));
        return Action::Rewrite(content);
    }
    mending.steps.push(format!("Move it aside, since {cause}."));
    if settings.root.may_run_pods() {
        mending
            .drain
            .push(format!("{} no longer tells which devices the pods hold. {loss}", file.name()));
    }
    Action::MoveAside
}
