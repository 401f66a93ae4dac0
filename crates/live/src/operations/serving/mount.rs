//! The place on the port for a webhook.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use rustls::sign::CertifiedKey;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::identity::Identity;

/// The API server takes objects of up to 3 MiB.
const LARGEST_BODY: usize = 4 << 20;
const MOST_BODIES: usize = 32;
const ANSWER_WITHIN: Duration = Duration::from_secs(5);

/// Turns a request's body into JSON, or says what is wrong with it.
type Handler = Box<dyn Fn(Bytes) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub struct Mount {
    identity: Arc<Identity>,
    handler: OnceLock<Handler>,
    bodies: Semaphore,
}

impl Mount {
    pub const PATH: &str = "/admit";

    pub(super) fn new(identity: Arc<Identity>) -> Self {
        Self { identity, handler: OnceLock::new(), bodies: Semaphore::new(MOST_BODIES) }
    }

    /// The API server shows no credentials to a webhook, so anyone may post to it.
    pub fn serve(&self, handler: Handler) {
        self.handler.get_or_init(|| handler);
    }

    /// What the user's files hold now, if there are any.
    pub fn given_certificate(&self) -> Option<Arc<CertifiedKey>> {
        self.identity.given()
    }

    /// Shows `pair` to the clients that ask for `host`.
    pub fn show(&self, host: &str, pair: Arc<CertifiedKey>) {
        self.identity.show_to(host, pair);
    }

    /// A proxy in front may have a path of its own.
    pub(super) fn serves(&self, path: &str) -> bool {
        self.handler.get().is_some() && path.ends_with(Self::PATH)
    }

    pub(super) async fn answer(&self, body: Incoming) -> Result<String, (StatusCode, String)> {
        let answer = async {
            let _turn = self.bodies.acquire().await;
            let handler = self.handler.get().ok_or((StatusCode::NOT_FOUND, String::new()))?;
            let body = Limited::new(body, LARGEST_BODY).collect().await.map_err(|error| {
                let is_long = error.is::<LengthLimitError>();
                let status =
                    if is_long { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
                (status, error.to_string())
            })?;
            handler(body.to_bytes()).await.map_err(|cause| (StatusCode::BAD_REQUEST, cause))
        };
        let late = |_| Err((StatusCode::REQUEST_TIMEOUT, "the request took too long".into()));
        timeout(ANSWER_WITHIN, answer).await.unwrap_or_else(late)
    }
}
