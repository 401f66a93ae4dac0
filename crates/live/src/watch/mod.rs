//! Follows one kind for ever: list, watch, and resume for as long as the server is the same.
//!
//! A server that was lost may come back on a restored etcd, where our version means something else.
//! A watch from it would be accepted and skip changes, so only a new list is trusted.
//!
//! kube's watcher resumes in that case, and decodes through serde. This one hands each event's bytes
//! to the model's decoder, which skips the fields that no answer needs.

mod mirror;
mod optional;
mod release;
mod resource;
mod stand_in;
pub mod wire;

use std::sync::Arc;
use std::time::{Duration, Instant};

use kubefit_model::protobuf::Encoding;
use kubefit_model::{Key, Object, Text, Version};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use self::mirror::Mirror;
pub use self::optional::{DEVICES, NODE_POOLS, NODE_TOPOLOGIES, POD_GROUPS, follow_optional};
pub use self::release::{ReleaseTracker, follow_version, server_version};
pub use self::resource::{PLACEMENT, Resource, autoscaling};
use crate::Error;
use crate::api::{Call, Client, Failure};

/// Bounds the memory that a list takes, however large the cluster.
const PAGE_SIZE: &str = "500";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
pub const GRANT_SCHEDULER_ROLES: &str =
    "bind this user to the ClusterRoles system:kube-scheduler and system:volume-scheduler";

pub enum Update {
    /// The server's word, even if its version is lower than the last.
    Changed(Object),
    Deleted(Key),
    /// A VPA or a checkpoint exists, and this is why it cannot be decoded.
    Unreadable(Key, String),
    Version(Version),
    /// The first list is complete. Sent once, and again for each list that is asked for.
    Synced,
    /// Changes will be late, or merged by a new list, until `Resumed`.
    Interrupted,
    Resumed,
    /// What was sent of this kind may no longer hold, until `Relisted`.
    Outdated,
    Relisted,
}

pub type Updates = mpsc::Sender<Vec<Update>>;

struct Watcher {
    client: Arc<Client>,
    resource: &'static Resource,
    mirror: Mirror,
    updates: Updates,
    relist: Arc<Notify>,
    /// The client's count of connections when the last list began.
    listed_on: u64,
    is_listed: bool,
    is_outdated: bool,
    is_synced: bool,
    has_watched: bool,
    is_interrupted: bool,
}

/// Returns only if the kind turns out at start to be closed to us, which waiting would not mend.
pub async fn follow(client: Arc<Client>, resource: &'static Resource, updates: Updates) -> Error {
    follow_with_relists(client, resource, updates, Arc::default()).await
}

/// Lists again whenever `relist` is notified: only a list shows that nothing is still on its way.
pub async fn follow_with_relists(
    client: Arc<Client>,
    resource: &'static Resource,
    updates: Updates,
    relist: Arc<Notify>,
) -> Error {
    let mut watcher = Watcher::new(client, resource, updates, relist);
    let mut pause = FIRST_PAUSE;
    loop {
        let started = Instant::now();
        let healthy_after = match watcher.list_and_watch().await {
            Ok(()) => Duration::from_secs(1),
            Err(failure) => match watcher.failed(failure) {
                Some(error) => return error,
                None => {
                    watcher.set_interrupted(true).await;
                    LONGEST_PAUSE
                }
            },
        };
        if started.elapsed() >= healthy_after {
            pause = FIRST_PAUSE;
        }
        sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

impl Watcher {
    fn new(
        client: Arc<Client>,
        resource: &'static Resource,
        updates: Updates,
        relist: Arc<Notify>,
    ) -> Self {
        let mirror = Mirror::new(resource.kind.clone());
        Self {
            client,
            resource,
            mirror,
            updates,
            relist,
            listed_on: 0,
            is_listed: false,
            is_outdated: false,
            is_synced: false,
            has_watched: false,
            is_interrupted: false,
        }
    }

    async fn list_and_watch(&mut self) -> Result<(), Failure> {
        let relist = Arc::clone(&self.relist);
        loop {
            if !self.is_listed {
                self.list().await?;
                self.is_listed = true;
            }
            tokio::select! {
                biased;
                () = relist.notified() => (self.is_listed, self.is_synced) = (false, false),
                result = self.watch() => return result,
            }
        }
    }

    /// Names no version, so the list is current. One from a lagging cache could lack bindings
    /// made just before a restart, and their room would be given out again.
    async fn list(&mut self) -> Result<(), Failure> {
        self.mirror.start_list();
        let mut next_page = Some(Text::default());
        while let Some(token) = next_page {
            let path = self.resource.path(&[("limit", PAGE_SIZE), ("continue", &token)]);
            next_page = self.mirror.read_page(&self.client.call(&self.get(path)).await?)?;
            if token.is_empty() {
                self.listed_on = self.client.connections();
            }
            if next_page.is_none() && std::mem::take(&mut self.is_outdated) {
                self.mirror.updates.push(Update::Relisted);
            }
            if next_page.is_none() && !self.is_synced {
                self.is_synced = true;
                self.mirror.updates.push(Update::Synced);
            }
            self.pass_on().await;
        }
        Ok(())
    }

    async fn watch(&mut self) -> Result<(), Failure> {
        let seconds = fastrand::u64(300..600);
        let path = self.resource.path(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &self.mirror.version),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let mut reply = self.client.open(&self.get(path)).await?;
        // A server that shuts down gracefully ends its watches as it does any other.
        if self.client.connections() != self.listed_on {
            return Err(Failure::Lost("the connection has been replaced".into()));
        }
        self.has_watched = true;
        self.set_interrupted(false).await;
        let (mut lines, mut frames) = (wire::Lines::default(), wire::Frames::default());
        let read = async {
            while let Some(chunk) = reply.chunk().await? {
                let result = match reply.is_protobuf {
                    true => frames.feed(&chunk, |event| self.mirror.read_protobuf_event(event)),
                    false => lines.feed(&chunk, |line| self.mirror.read_event(line)),
                };
                self.pass_on().await;
                result?;
            }
            Ok(())
        };
        // The server ends the watch before this, unless the connection has died unnoticed.
        timeout(Duration::from_secs(seconds + 30), read).await.map_err(Failure::lost)?
    }

    fn get(&self, path: String) -> Call {
        match Encoding::of(&self.resource.kind) {
            Some(_) => Call::get(path).preferring_protobuf(),
            None => Call::get(path),
        }
    }

    async fn set_interrupted(&mut self, is_interrupted: bool) {
        if std::mem::replace(&mut self.is_interrupted, is_interrupted) != is_interrupted {
            let update = if is_interrupted { Update::Interrupted } else { Update::Resumed };
            self.mirror.updates.push(update);
        }
        self.pass_on().await;
    }

    async fn pass_on(&mut self) {
        // The receiver goes only when the process is stopping.
        if !self.mirror.updates.is_empty()
            && let Ok(slot) = self.updates.reserve().await
        {
            slot.send(std::mem::take(&mut self.mirror.updates));
        }
    }

    fn failed(&mut self, failure: Failure) -> Option<Error> {
        let (verb, resource) =
            (if self.is_listed { "watch" } else { "list" }, self.resource.api().plural);
        let help = match failure.status() {
            Some(401) => Some("check the credentials in the kubeconfig"),
            Some(403) => Some(GRANT_SCHEDULER_ROLES),
            Some(404) if self.resource.api().group == kubefit_model::AUTOSCALING_GROUP => {
                Some("install VPA's CRDs: kubefit autoscaler --print-crds | kubectl apply -f -")
            }
            Some(404) => Some("check that the address is that of a current Kubernetes API server"),
            _ => None,
        };
        if let Some(help) = help.filter(|_| !self.has_watched) {
            return Some(Error::Denied { verb, resource, cause: failure.to_string(), help });
        }
        // These come from a server that is there, and a list would only add to its load.
        if self.is_listed && !matches!(failure.status(), Some(401 | 403 | 429)) {
            (self.is_listed, self.is_outdated) = (false, true);
            self.mirror.updates.push(Update::Outdated);
        }
        tracing::warn!("cannot {verb} {resource}, and will try again: {failure}");
        None
    }
}
