//! Follows the API server's version through upgrades, and the feature gates that objects show.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kubefit_model::{Feature, Release, ReleaseOverrides, Version};
use serde_json::Value;
use tokio::time::sleep;

use super::{Update, Updates};
use crate::Error;
use crate::api::{Call, Client, Failure};

const ASK_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// The version that it emulates, if it does. `None` if it does not tell.
pub async fn server_version(client: &Client) -> Result<Option<Version>, Failure> {
    let reply: Value = match client.call(&Call::get("/version".into())).await {
        Err(failure) if matches!(failure.status(), Some(401 | 403 | 404)) => return Ok(None),
        reply => serde_json::from_slice(&reply?).unwrap_or_default(),
    };
    let parse = |start: &str, field: &str| {
        format!("{start}{}", reply[field].as_str()?).parse::<Version>().ok()
    };
    let (built, served) =
        (parse("", "gitVersion"), parse("1.", "emulationMinor").or_else(|| parse("1.", "minor")));
    Ok(built.filter(|built| served.is_none_or(|served| served.minor == built.minor)).or(served))
}

/// Never returns. The first answer counts as a list.
pub async fn follow_version(client: Arc<Client>, updates: Updates) -> Error {
    let mut last = None;
    loop {
        if let Ok(version) = server_version(&client).await
            && last != Some(version)
        {
            let is_first = last.replace(version).is_none();
            if version.is_none() {
                tracing::warn!(
                    "the API server does not tell its version (see --kubernetes-version)"
                );
            }
            let batch =
                version.map(Update::Version).into_iter().chain(is_first.then_some(Update::Synced));
            // The receiver goes only when the process is stopping.
            let _ = updates.send(batch.collect()).await;
        }
        sleep(if last.is_some() { ASK_EVERY } else { RETRY_AFTER }).await;
    }
}

/// What the updates so far tell of the release.
pub struct ReleaseTracker {
    overrides: ReleaseOverrides,
    version: Version,
    in_use: BTreeSet<Feature>,
    is_told: bool,
}

impl ReleaseTracker {
    pub fn new(overrides: ReleaseOverrides) -> Self {
        Self { overrides, version: Version::NEWEST, in_use: BTreeSet::new(), is_told: false }
    }

    /// The release, for the first update and for any that may have changed it.
    pub fn observe(&mut self, update: &Update) -> Option<Release> {
        let known = (self.version, self.in_use.len(), std::mem::replace(&mut self.is_told, true));
        match update {
            Update::Changed(object) => self.in_use.extend(object.features()),
            Update::Version(version) => {
                self.version = *version;
                let rules =
                    self.overrides.version.unwrap_or(*version).nearest_known().without_patch();
                tracing::info!(
                    "the API server is {version}: following the rules of Kubernetes {rules}"
                );
            }
            _ => {}
        }
        let is_news = known != (self.version, self.in_use.len(), true);
        is_news.then(|| self.overrides.release(self.version, self.in_use.iter().copied()))
    }
}
