//! Follows NodeResourceTopologies, which a cluster may lack, forbid, or gain at any time.

use std::sync::Arc;

use tokio::time::sleep;

use super::resource::NODE_TOPOLOGIES;
use super::{FIRST_PAUSE, LONGEST_PAUSE, Update, Updates, Watcher};
use crate::Error;
use crate::api::{Client, Failure};

/// Never returns. A kind that is closed to us counts as listed, and is asked for again.
pub async fn follow_node_topologies(client: Arc<Client>, updates: Updates) -> Error {
    let [current, _] = &NODE_TOPOLOGIES;
    let mut watcher = Watcher::new(client, current, updates, Arc::default());
    let (mut pause, mut told, mut is_ignored) = (FIRST_PAUSE, None, false);
    loop {
        let mut result =
            if watcher.is_listed { Ok(()) } else { watcher.list_either_version().await };
        if result.is_ok() {
            if std::mem::take(&mut is_ignored) {
                tracing::info!("placement now reads NUMA nodes");
            }
            result = watcher.watch().await;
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
                        "placement goes by the last NUMA reports that it read: {failure}"
                    )
                }
                Some(403) if is_news => tracing::warn!(
                    "placement ignores NUMA nodes until this user may list and watch \
                     noderesourcetopologies.topology.node.k8s.io"
                ),
                Some(404) if is_news => tracing::info!(
                    "placement ignores NUMA nodes until the NodeResourceTopology CRD is installed"
                ),
                Some(403 | 404) => {}
                _ => {
                    tracing::warn!(
                        "cannot read {}, and will try again: {failure}",
                        current.api().plural
                    )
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
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

impl Watcher {
    async fn list_either_version(&mut self) -> Result<(), Failure> {
        let mut result = Ok(());
        for resource in &NODE_TOPOLOGIES {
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
