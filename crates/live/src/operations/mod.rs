//! What every long-running command has: a connection, a log, endpoints, a lease and a clean stop.

mod election;
mod health;
mod logging;
#[cfg(target_os = "linux")]
mod process_metrics;
mod serving;

use std::path::PathBuf;
use std::sync::Arc;

use prometheus::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use self::election::{Election, unique_identity};
use self::health::Health;
pub use self::logging::{Logging, log_state};
pub use self::serving::{Access, Certificate, Mount, Serving, TlsLimits};
use crate::api;
use crate::error::{Error, describe};
use crate::pacing::Pacing;
use kubefit_model::{ReleaseOverrides, printable};

#[derive(Clone, Debug, Default)]
pub struct Operations {
    /// With none, the pod's service account is used.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The API server's address, in place of the kubeconfig's.
    pub master: Option<String>,
    pub serving: Option<Serving>,
    /// Flags and fields to name at start.
    pub without_effect: Vec<String>,
    pub overrides: ReleaseOverrides,
}

/// What a command's work is given.
pub struct Service {
    pub server: api::Server,
    pub registry: Registry,
    pub health: Arc<Health>,
    pub pacing: Pacing,
    /// `None` where no port is served.
    pub mount: Option<Arc<Mount>>,
    /// Known only in a pod.
    pub own_namespace: Option<String>,
    pub overrides: ReleaseOverrides,
    stop: watch::Receiver<bool>,
}

impl Operations {
    /// Runs `work` on this thread. It should return soon after [`Service::stopped`] does.
    pub(crate) fn run(
        self,
        work: impl AsyncFnOnce(&Service) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for setting in &self.without_effect {
            tracing::info!("{} has no effect in kubefit", printable(setting));
        }
        avoid_huge_pages();
        let pacing = Pacing::default();
        let runtime = pacing.runtime()?;
        let result = runtime.block_on(async { work(&self.start(pacing).await?).await });
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        result
    }

    async fn start(self, pacing: Pacing) -> Result<Service, Error> {
        let health = Arc::<Health>::default();
        let stop = listen_for_stop(Arc::clone(&health))?;
        let mut server = api::load_config(self.kubeconfig.as_deref(), self.context).await?;
        if let Some(address) = self.master {
            let url = if address.contains("://") { address } else { format!("https://{address}") };
            let unusable =
                |error| Error::Connection { server: printable(&url), cause: describe(&error) };
            server.cluster_url = url.parse::<http::Uri>().map_err(unusable)?;
        }
        let own_namespace = self.kubeconfig.is_none().then(|| server.default_namespace.clone());
        let (server, registry) = (api::Server::new(server)?, Registry::new());
        let mut service = Service {
            server,
            registry,
            health,
            pacing,
            mount: None,
            own_namespace,
            overrides: self.overrides,
            stop,
        };
        if let Some(serving) = self.serving {
            service.mount = Some(serving.start(&service).await?);
        }
        Ok(service)
    }
}

impl Service {
    /// Returns once SIGTERM or SIGINT has come.
    pub async fn stopped(&self) {
        // The sender goes only after it has said so.
        let _ = self.stop.clone().wait_for(|&is_stopped| is_stopped).await;
    }
}

/// For a command that needs no API server: runs `work` until it fails, or until SIGTERM or SIGINT.
pub(crate) fn until_stopped(work: impl Future<Output = Error>) -> Result<(), Error> {
    avoid_huge_pages();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut stop = listen_for_stop(Arc::default())?;
        tokio::select! {
            error = work => Err(error),
            _ = stop.changed() => Ok(()),
        }
    })
}

/// They add about a tenth to the memory of a process that mostly waits.
fn avoid_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

fn listen_for_stop(health: Arc<Health>) -> Result<watch::Receiver<bool>, Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (sender, stop) = watch::channel(false);
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        health.set_stopping();
        sender.send_replace(true);
    });
    Ok(stop)
}
