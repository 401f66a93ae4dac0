//! Requests to the API server.
//!
//! They go over HTTP/2 where the server offers it, at about half the CPU of `kube`'s HTTP/1.1
//! client. That client serves behind proxies and for plain `http://`.

mod credentials;
mod http2;
mod reply;

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, header};
use tokio::sync::OnceCell;

use self::credentials::Credentials;
pub use self::credentials::load_config;
use self::http2::Http2;
use self::reply::Body;
pub use self::reply::{Failure, Reply};
use crate::error::{Error, describe};

/// Longer than the API server lets a write run, so that its own answer usually comes first.
const TIMEOUT: Duration = Duration::from_secs(40);
const MOST_THROTTLED_TRIES: u32 = 10;
const LONGEST_RETRY_AFTER: u64 = 60;

pub const JSON: &str = "application/json";
pub const STRATEGIC_MERGE_PATCH: &str = "application/strategic-merge-patch+json";

/// One HTTP/2 connection, or a pool of HTTP/1.1 connections.
pub struct Client {
    config: kube::Config,
    credentials: Credentials,
    http2: Http2,
    /// Set once the server is known not to offer HTTP/2.
    http1: OnceCell<kube::Client>,
}

pub struct Call {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub accept: &'static str,
    /// A content type and a body.
    pub content: Option<(&'static str, Bytes)>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, accept: JSON, content: None }
    }

    pub fn post(path: String, json: Vec<u8>) -> Self {
        Self { method: Method::POST, path, accept: JSON, content: Some((JSON, json.into())) }
    }

    pub fn patch(path: String, json: Vec<u8>) -> Self {
        let content = Some((STRATEGIC_MERGE_PATCH, json.into()));
        Self { method: Method::PATCH, path, accept: JSON, content }
    }

    /// For a reply that is thrown away: protobuf is the cheapest for the server to make.
    pub fn ignoring_reply(self) -> Self {
        Self { accept: "application/vnd.kubernetes.protobuf, application/json", ..self }
    }
}

impl Client {
    pub fn new(config: &kube::Config) -> Result<Self, Error> {
        let unusable = |error: &dyn std::error::Error| Error::Connection {
            server: config.cluster_url.to_string(),
            cause: describe(error),
        };
        let is_direct =
            config.proxy_url.is_none() && config.cluster_url.scheme_str() != Some("http");
        let http1 = (!is_direct).then(|| kube::Client::try_from(config.clone()));
        Ok(Self {
            http1: OnceCell::new_with(http1.transpose().map_err(|error| unusable(&error))?),
            http2: Http2::new(config).map_err(|error| unusable(&*error))?,
            credentials: Credentials::new(config).map_err(|error| unusable(&error))?,
            config: config.clone(),
        })
    }

    /// The body of a successful reply.
    pub async fn call(&self, call: &Call) -> Result<Vec<u8>, Failure> {
        within_timeout(self.open(call).await?.collect()).await
    }

    /// A successful reply, its body still to come. Only a throttled request is sent again: it is
    /// the one failure that is known to have had no effect and to be worth repeating.
    pub async fn open(&self, call: &Call) -> Result<Reply, Failure> {
        let mut tries = 0;
        loop {
            let (head, body) = within_timeout(self.send(call)).await?.into_parts();
            let reply = Reply(body);
            if head.status.is_success() {
                return Ok(reply);
            }
            let body = within_timeout(reply.collect()).await.unwrap_or_default();
            tries += 1;
            if head.status != StatusCode::TOO_MANY_REQUESTS || tries == MOST_THROTTLED_TRIES {
                return Err(Failure::answered(head.status, &body));
            }
            let retry_after = head.headers.get(header::RETRY_AFTER);
            let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
            let wait = Duration::from_secs(seconds.unwrap_or(1).min(LONGEST_RETRY_AFTER));
            tokio::time::sleep(wait).await;
        }
    }

    async fn send(&self, call: &Call) -> Result<http::Response<Body>, Failure> {
        let mut request = Request::new(());
        *request.method_mut() = call.method.clone();
        if !self.http1.initialized()
            && let Some(connection) = self.http2.connection().await?
        {
            *request.uri_mut() = self.http2.uri(&call.path).map_err(Failure::not_sent)?;
            *request.headers_mut() = self.credentials.headers().await?;
            let body = describe_content(&mut request, call);
            return Ok(http2::send(connection, request, body).await?.map(Body::Http2));
        }
        // Setting up a connection takes a large future, which every request would otherwise carry.
        Box::pin(self.send_http1(request, call)).await
    }

    async fn send_http1(
        &self,
        mut request: Request<()>,
        call: &Call,
    ) -> Result<http::Response<Body>, Failure> {
        let make = || async { kube::Client::try_from(self.config.clone()) };
        let client = self.http1.get_or_try_init(make).await.map_err(Failure::not_sent)?;
        *request.uri_mut() = call.path.parse().map_err(Failure::not_sent)?;
        let body = describe_content(&mut request, call).unwrap_or_default();
        let response = client.send(request.map(|()| body.into())).await.map_err(Failure::lost)?;
        Ok(response.map(Body::Http1))
    }
}

/// Sets the headers that say what is sent and wanted, and returns the body.
fn describe_content(request: &mut Request<()>, call: &Call) -> Option<Bytes> {
    let headers = request.headers_mut();
    headers.insert(header::ACCEPT, HeaderValue::from_static(call.accept));
    let (content_type, body) = call.content.as_ref()?;
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    Some(body.clone())
}

async fn within_timeout<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let timed_out = |_| Err(Failure::Lost(format!("no answer in {} s", TIMEOUT.as_secs())));
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(timed_out)
}
