//! Requests to the API server.
//!
//! There are two clients. `kube`'s speaks HTTP/1.1, and serves behind proxies and for plain
//! `http://`. Everywhere else ours speaks HTTP/2, so that one system call carries many requests: in
//! the race, the scheduler takes half as much CPU again without it, and a sixth more memory.

mod call;
mod credentials;
mod fence;
mod http2;
mod metrics;
mod reply;
mod server;
mod token_file;

use std::time::Duration;

use futures_util::FutureExt;
use http::StatusCode;
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use tower::{BoxError, ServiceBuilder};

pub use self::call::Call;
pub use self::fence::Fence;
use self::http2::Http2;
pub use self::metrics::add_metrics_to;
use self::reply::Body;
pub use self::reply::{Failure, NO_TENANT, Reply};
pub use self::server::{Server, config_from, load_config, with_our_settings};
use crate::error::{Error, describe};

/// Longer than the API server lets a write run, so that its own answer usually comes first.
pub const TIMEOUT: Duration = Duration::from_secs(40);
const MOST_THROTTLED_TRIES: u32 = 10;
const LONGEST_RETRY_AFTER: u64 = 60;

/// One HTTP/2 connection, or a pool of HTTP/1.1 connections.
pub struct Client {
    server: Server,
    fence: Fence,
    http2: Http2,
    /// Set once the server is known not to offer HTTP/2.
    http1: OnceCell<kube::Client>,
}

impl Client {
    pub fn new(server: &Server) -> Result<Self, Error> {
        Self::fenced(server, Fence::default())
    }

    /// A client that sends nothing once `fence` has closed, not even a request that was waiting.
    pub fn fenced(server: &Server, fence: Fence) -> Result<Self, Error> {
        let config = &server.config;
        let is_direct = config.proxy_url.is_none() && server.tls.is_some();
        let http1 = (!is_direct).then(|| kube::Client::try_from(config.clone())).transpose();
        Ok(Self {
            http1: OnceCell::new_with(
                http1.map_err(|error| server::unreachable(config, describe(&error)))?,
            ),
            http2: Http2::new(server, fence.clone()),
            server: server.clone(),
            fence,
        })
    }

    /// How many HTTP/2 connections have been made. A server that has restarted needs a new one.
    pub fn connections(&self) -> u64 {
        self.http2.connections()
    }

    /// Speaks HTTP/1.1 with these TLS settings, in place of those of its configuration.
    pub fn with_tls(self, tls: rustls::ClientConfig) -> Self {
        let connector = hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(tls);
        let connector = connector.https_or_http().enable_http1().build();
        let service = ServiceBuilder::new()
            .layer(self.server.config.base_uri_layer())
            .map_err(BoxError::from)
            .service(legacy::Client::builder(TokioExecutor::new()).build(connector));
        Self { http1: kube::Client::new(service, "").into(), ..self }
    }

    /// For small replies.
    pub async fn json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        serde_json::from_slice(&self.call(call).await?).map_err(Failure::lost)
    }

    /// The body of a successful reply.
    pub async fn call(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        let mut reply = self.open(call).await?;
        within_timeout(reply.collect()).await
    }

    /// A successful reply, its body still to come. Only a throttled request is sent again: it is
    /// the one failure that is known to have had no effect and to be worth repeating.
    pub async fn open(&self, call: &Call) -> Result<Reply, Failure> {
        let mut tries = 0;
        loop {
            let started = metrics::start();
            let result = within_timeout(self.send(call)).await;
            metrics::count(started, &self.server.config.cluster_url, &call.method, &result);
            let mut reply = result?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let body = within_timeout(reply.collect()).await.unwrap_or_default();
            tries += 1;
            let is_throttled = reply.status == StatusCode::TOO_MANY_REQUESTS;
            if !is_throttled || !call.waits_if_throttled || tries == MOST_THROTTLED_TRIES {
                return Err(Failure::answered(reply.status, &body));
            }
            let seconds = reply.retry_after.unwrap_or(1).min(LONGEST_RETRY_AFTER);
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
    }

    async fn send(&self, call: &Call) -> Result<Reply, Failure> {
        let connection =
            if self.http1.initialized() { None } else { self.http2.connection().await? };
        let Some(connection) = connection else {
            // Boxed, or every request would carry its large future.
            return Box::pin(self.send_http1(call)).await;
        };
        let headers = self.server.credentials.headers().await?;
        let uri = self.http2.uri(&call.path).map_err(Failure::not_sent)?;
        self.fence.check().map_err(Failure::not_sent)?;
        let response = http2::send(connection, call.head(uri, headers), call.body())?;
        Ok(Reply::new(response.await.map_err(Failure::lost)?.map(Body::Http2)))
    }

    async fn send_http1(&self, call: &Call) -> Result<Reply, Failure> {
        let make = || async { kube::Client::try_from(self.server.config.clone()) };
        let client = self.http1.get_or_try_init(make).await.map_err(Failure::not_sent)?;
        let headers = self.server.credentials.headers().await?;
        self.fence.check().map_err(Failure::not_sent)?;
        let head = call.head(call.path.parse().map_err(Failure::not_sent)?, headers);
        let request = head.map(|()| call.body().unwrap_or_default().into());
        Ok(Reply::new(client.send(request).await.map_err(Failure::lost)?.map(Body::Http1)))
    }
}

// Not an `async fn`, which would hold `work` twice in a future that is moved for every request.
fn within_timeout<T>(
    work: impl Future<Output = Result<T, Failure>>,
) -> impl Future<Output = Result<T, Failure>> {
    let timed_out = |_| Err(Failure::timeout());
    tokio::time::timeout(TIMEOUT, work).map(move |result| result.unwrap_or_else(timed_out))
}
