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

fn fault(file: &StateFile, bytes: &[u8], settings: &Settings) -> Option<String> {
    let Mappings { uid_mappings: [users], gid_mappings: [groups] } =
        match serde_json::from_slice(bytes) {
            // The kubelet takes that for a pod without a user namespace.
            _ if bytes.is_empty() => return None,
            Ok(mappings) => mappings,
            Err(cause) => return Some(format!("it is damaged: {cause}")),
        };
    let length =
        settings.kubelet.config.as_ref().map_or(i64::from(users.length), |it| it.ids_per_pod);
    let has_same_ids = |(other, bytes): &(&StateFile, &Vec<u8>)| {
        matches!(other, StateFile::UserNamespace(_))
            && serde_json::from_slice(bytes).is_ok_and(|it: Mappings| it.uid_mappings[0] == users)
    };
    if users != groups || users.container_id != 0 {
        Some("it does not map users and groups alike, from 0".into())
    } else if i64::from(users.length) != length {
        Some(format!("it has {} ids, and userNamespaces.idsPerPod is {length}", users.length))
    } else if users.host_id == 0 || users.host_id.checked_rem(users.length) != Some(0) {
        Some(format!("its ids start at {}, where no pod's do", users.host_id))
    } else {
        let (other, _) = settings.root.files.range(..file).find(has_same_ids)?;
        Some(format!("it has the same ids as {}", other.name()))
    }
}

pub(super) fn inspect(file: &StateFile, bytes: &[u8], settings: &Settings) -> FileReport {
    let mut findings = Findings::default();
    fault(file, bytes, settings).into_iter().for_each(|it| findings.fatal(format!("{it}.")));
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
    let Some(cause) = fault(file, bytes, settings).filter(|_| is_fatal) else {
        return Action::Leave;
    };
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Mappings>();
    let sound = values.next().and_then(Result::ok).map(|_| &bytes[..values.byte_offset()]);
    if let Some(sound) = sound.filter(|it| fault(file, it, settings).is_none()) {
        mending.steps.push("Keep only its JSON: stray bytes follow it.".into());
        return Action::Rewrite(sound.to_vec());
    }
    mending.steps.push(format!("Move it aside, since {cause}."));
    let name = file.name();
    mending.drain.push(format!(
        "{name} no longer tells which ids its pod has, so another could get the same."
    ));
    Action::MoveAside
}
