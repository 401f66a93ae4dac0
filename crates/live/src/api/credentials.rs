//! Where the API server is, and who we are to it.

use std::convert::Infallible;
use std::future::ready;
use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Request, Response, Uri, header};
use kube::client::{Body, ConfigExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::sync::Mutex;
use tower::util::BoxService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::Failure;
use super::token_file::TokenFile;
use crate::error::{Error, describe};

const USER_AGENT: &str = concat!("kubefit/", env!("CARGO_PKG_VERSION"));

/// `kube` renews a token at least ten seconds before it expires.
const HEADER_LIFETIME: Duration = Duration::from_secs(2);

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

/// The headers that `kube`'s own client would add: tokens, impersonation and the user agent.
pub(super) struct Credentials(Mutex<Source>);

struct Source {
    layers: BoxService<Request<Body>, HeaderMap, Failure>,
    token_file: Option<TokenFile>,
    latest: Option<(Instant, HeaderMap)>,
}

impl Credentials {
    /// Takes over `config`'s token file, which `kube` would read only once a minute.
    pub fn new(config: &mut kube::Config) -> Result<Self, BoxError> {
        let path = config.auth_info.token_file.take().filter(|path| !path.is_empty());
        let token_file = path.map(|path| TokenFile::open(path.into())).transpose()?;
        if token_file.is_some() {
            config.auth_info.token = None;
        }
        // The layers want a service to wrap; this one hands their request straight back.
        let echo = |request: Request<Body>| ready(Ok::<_, Infallible>(Response::new(request)));
        let layers = ServiceBuilder::new()
            .boxed()
            .map_err(|error: BoxError| Failure::not_sent(&*error))
            .map_response(|echoed: Response<Request<Body>>| {
                echoed.into_body().into_parts().0.headers
            })
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service_fn(echo);
        Ok(Self(Mutex::new(Source { layers, token_file, latest: None })))
    }

    /// What `kube`'s own client lacks of [`Self::headers`].
    pub async fn token_file_header(&self) -> HeaderMap {
        let token = self.0.lock().await.token_file.as_mut().map(TokenFile::header);
        token.map(|token| (header::AUTHORIZATION, token)).into_iter().collect()
    }

    pub async fn headers(&self) -> Result<HeaderMap, Failure> {
        let mut source = self.0.lock().await;
        if let Some((_, headers)) =
            source.latest.as_ref().filter(|(made, _)| made.elapsed() < HEADER_LIFETIME)
        {
            return Ok(headers.clone());
        }
        let mut headers = (&mut source.layers).oneshot(Request::new(Body::empty())).await?;
        if let Some(file) = &mut source.token_file {
            headers.insert(header::AUTHORIZATION, file.header());
        }
        // HTTP/2 sends a sensitive header in full each time, and a token is most of a request.
        // client-go lets it be indexed too.
        headers.values_mut().for_each(|value| value.set_sensitive(false));
        source.latest = Some((Instant::now(), headers.clone()));
        Ok(headers)
    }
}
