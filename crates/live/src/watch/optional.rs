//! Follows a kind that a cluster may lack, forbid, or gain at any time.

use std::sync::Arc;

use kubefit_model::GroupApi::{Kubernetes, SchedulerPlugins, Volcano};
use kubefit_model::{Kind, is_custom_group};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::resource::Resource;
use super::{FIRST_PAUSE, LONGEST_PAUSE, Update, Updates, Watcher};
use crate::Error;
use crate::api::{Call, Client, Failure};

pub struct Optional {
    /// The current version first.
    versions: &'static [Resource],
    /// What placement ignores without it.
    subject: &'static str,
}

pub static NODE_TOPOLOGIES: Optional = Optional {
    versions: &[Resource::at(Kind::NodeTopology, 0), Resource::at(Kind::NodeTopology, 1)],
    subject: "NUMA nodes",
};
pub static DEVICES: [Optional; 4] = [
    Optional { versions: &[Resource::at(Kind::DeviceClass, 0)], subject: "device classes" },
    Optional { versions: &[Resource::at(Kind::ResourceSlice, 0)], subject: "devices" },
    Optional { versions: &[Resource::at(Kind::ResourceClaim, 0)], subject: "device claims" },
    Optional {
        versions: &[
            Resource::at(Kind::DeviceTaintRule, 0),
            Resource::at(Kind::DeviceTaintRule, 1),
            Resource::at(Kind::DeviceTaintRule, 2),
        ],
        subject: "device taint rules",
    },
];

pub static POD_GROUPS: [Optional; 3] = [
    Optional {
        versions: &[
            Resource::at(Kind::PodGroup(Kubernetes), 0),
            Resource::at(Kind::PodGroup(Kubernetes), 1),
        ],
        subject: "Kubernetes' PodGroups",
    },
    Optional {
        versions: &[Resource::at(Kind::PodGroup(SchedulerPlugins), 0)],
        subject: "scheduler-plugins' PodGroups",
    },
    Optional {
        versions: &[Resource::at(Kind::PodGroup(Volcano), 0)],
        subject: "Volcano's PodGroups",
    },
];

pub static NODE_POOLS: Optional = Optional {
    versions: &[Resource::at(Kind::NodePool, 0), Resource::at(Kind::NodePool, 1)],
    subject: "Karpenter's pools",
};

impl Optional {
    pub fn kind(&self) -> &Kind {
        &self.versions[0].kind
    }
}

/// Never returns. A kind that is closed to us counts as listed, and is asked for again.
pub async fn follow_optional(
    client: Arc<Client>,
    Optional { versions, subject }: &'static Optional,
    updates: Updates,
    relist: Arc<Notify>,
) -> Error {
    let current = &versions[0];
    let api = current.api();
    let mut watcher = Watcher::new(client, current, updates, Arc::clone(&relist));
    let (mut pause, mut told, mut is_ignored) = (FIRST_PAUSE, None, false);
    loop {
        let mut result = if watcher.is_listed { Ok(()) } else { watcher.list_any(versions).await };
        if result.is_ok() {
            if std::mem::take(&mut is_ignored) {
                tracing::info!("placement now reads {subject}");
            }
            tokio::select! {
                biased;
                () = relist.notified() => {
                    (watcher.is_listed, watcher.is_synced) = (false, false);
                    continue;
                }
                ended = watcher.watch() => result = ended,
            }
        }
        if std::mem::take(&mut watcher.has_watched) {
            (pause, told) = (FIRST_PAUSE, None);
        }
        if let Err(failure) = result {
            let status = failure.status();
            let is_news = told.replace(status) != Some(status);
            match status {
                // An API server that has just started may forbid anything for a moment.
                Some(403 | 404) if is_news && !watcher.mirror.is_empty() => {
                    tracing::warn!(
                        "placement goes by the last {} that it read: {failure}",
                        api.plural
                    )
                }
                // Rights are checked before paths, so a kind that does not exist is forbidden too.
                Some(403) if is_news && watcher.is_absent(versions).await => {}
                Some(403) if is_news => tracing::warn!(
                    "placement ignores {subject} until this user may list and watch {}.{}",
                    api.plural,
                    api.group
                ),
                Some(404) if is_news && is_custom_group(api.group) => tracing::info!(
                    "placement ignores {subject} until the {} CRD is installed",
                    current.kind.name()
                ),
                Some(403 | 404) => {}
                _ => {
                    tracing::warn!("cannot read {}, and will try again: {failure}", api.plural)
                }
            }
            if matches!(status, Some(403 | 404)) && !std::mem::replace(&mut watcher.is_synced, true)
            {
                is_ignored = true;
                watcher.mirror.updates.push(Update::Synced);
                watcher.pass_on().await;
            }
            watcher.is_listed = false;
        }
        tokio::select! {
            () = relist.notified() => (watcher.is_listed, watcher.is_synced) = (false, false),
            () = sleep(pause) => {}
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

impl Watcher {
    async fn is_absent(&self, versions: &[Resource]) -> bool {
        for resource in versions {
            let listed = self.client.json::<Value>(&Call::get(resource.group_path())).await;
            let is_ours = |it: &Value| it["name"] == resource.api().plural;
            if listed.map_or_else(
                |it| it.status() != Some(404),
                |it| it["resources"].as_array().is_none_or(|all| all.iter().any(is_ours)),
            ) {
                return false;
            }
        }
        true
    }

    async fn list_any(&mut self, versions: &'static [Resource]) -> Result<(), Failure> {
        let mut result = Ok(());
        for resource in versions {
            self.resource = resource;
            result = self.list().await;
            if !result.as_ref().is_err_and(|failure| failure.status() == Some(404)) {
                break;
            }
        }
        self.is_listed = result.is_ok();
        result
    }
}
