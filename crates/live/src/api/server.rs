//! Where the API server is, and what every client of it shares.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use http::{HeaderValue, Uri, header};
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::credentials::Credentials;
use crate::error::{Error, describe};

const USER_AGENT: &str = concat!("kubefit/", env!("CARGO_PKG_VERSION"));

/// Its clients share one set of credentials, so that a credential plugin is not run for each.
#[derive(Clone)]
pub struct Server {
    /// Without what the credentials add to a request.
    pub config: kube::Config,
    pub(super) credentials: Arc<Credentials>,
    /// For each client's first connection; `None` for plain `http://`.
    pub(super) tls: Option<rustls::ClientConfig>,
}

impl Server {
    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // A write repeated behind our back would pass the fence, and hide a doubtful outcome.
        config.default_retry = false;
        let credentials =
            Credentials::take_from(&mut config).map_err(|cause| unreachable(&config, cause))?;
        let tls = match config.cluster_url.scheme_str() {
            Some("https") => {
                config.rustls_client_config().map(Some).map_err(|error| describe(&error))
            }
            Some("http") => Ok(None),
            _ => Err("the server's address must start with https://".into()),
        };
        Ok(Self {
            tls: tls.map_err(|cause| unreachable(&config, cause))?,
            credentials: Arc::new(credentials),
            config,
        })
    }
}

pub(super) fn unreachable(config: &kube::Config, cause: String) -> Error {
    Error::Connection { server: config.cluster_url.to_string(), cause }
}

/// Reads the kubeconfig that is named, or else a pod's service account; never `~/.kube/config`.
pub async fn load_config(
    path: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Config, Error> {
    match path {
        Some(path) => {
            let file = Kubeconfig::read_from(path).map_err(|error| unusable(path, &error))?;
            config_from(file, path, context).await
        }
        None if context.is_some() => Err(Error::ContextWithoutKubeconfig),
        None => kube::Config::incluster()
            .map(with_our_settings)
            .map_err(|error| Error::NotInCluster { cause: describe(&error) }),
    }
}

/// `path` is where `file` was read from.
pub async fn config_from(
    file: Kubeconfig,
    path: &Path,
    context: Option<String>,
) -> Result<kube::Config, Error> {
    let mut clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let names_a_proxy = clusters.any(|cluster| cluster.proxy_url.is_some());
    let options = KubeConfigOptions { context, ..Default::default() };
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    let mut config = config.map_err(|error| unusable(path, &error))?;
    // As in client-go, the environment's proxy is not for loopback.
    if !names_a_proxy && is_loopback(&config.cluster_url) {
        config.proxy_url = None;
    }
    Ok(with_our_settings(config))
}

fn unusable(path: &Path, error: &dyn std::error::Error) -> Error {
    Error::file("kubeconfig", path, error)
}

pub fn with_our_settings(mut config: kube::Config) -> kube::Config {
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    config
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
