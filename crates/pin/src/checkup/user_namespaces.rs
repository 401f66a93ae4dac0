//! The ids that a pod with a user namespace was given. One bad file stops the whole kubelet.

use serde::Deserialize;

use super::findings::{FileReport, Findings, Start};
use super::mending::{Action, Mending};
use super::settings::Settings;
use super::{KubeletVersion, StateFile};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mappings {
    uid_mappings: [Mapping; 1],
    gid_mappings: [Mapping; 1],
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Mapping {
    host_id: u32,
    container_id: u32,
    length: u32,
}

fn fault(bytes: &[u8]) -> Option<String> {
    match serde_json::from_slice(bytes) {
        // The kubelet takes that for a pod without a user namespace.
        _ if bytes.is_empty() => None,
        Ok(Mappings { uid_mappings: [users], gid_mappings: [groups] }) => (users != groups
            || users.container_id != 0)
            .then(|| "it does not map users and groups alike, from 0".into()),
        Err(cause) => Some(format!("it is damaged: {cause}")),
    }
}

pub(super) fn inspect(file: &StateFile, bytes: &[u8], settings: &Settings) -> FileReport {
    let mut findings = Findings::default();
    fault(bytes).into_iter().for_each(|it| findings.fatal(format!("{it}.")));
    let is_default =
        settings.kubelet.version.is_none_or(|it| it >= KubeletVersion::USER_NAMESPACES);
    if !settings.gate("UserNamespacesSupport").unwrap_or(is_default) {
        findings = findings.harmless("This kubelet does not read the file.");
    }
    FileReport { file: file.clone(), checksum_ok: None, findings }
}

pub(super) fn mend(
    file: &StateFile,
    bytes: &[u8],
    settings: &Settings,
    mending: &mut Mending,
) -> Action {
    let is_fatal = inspect(file, bytes, settings).findings.start() == Start::No;
    let Some(cause) = fault(bytes).filter(|_| is_fatal) else { return Action::Leave };
    mending.steps.push(format!("Move it aside, since {cause}."));
    let name = file.name();
    mending.drain.push(format!(
        "{name} no longer tells which ids its pod has, so another could get the same."
    ));
    Action::MoveAside
}
