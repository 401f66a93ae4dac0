//! What comes back from a request.

use bytes::Bytes;
use http::{Response, StatusCode, header};
use http_body_util::BodyExt;
use serde::Deserialize;

use crate::error::describe;
use kubefit_model::printable;
use kubefit_model::protobuf::{self, Encoding};

const NO_ANSWER: &str = "no answer in";
/// What Mimir and Cortex answer, as plain text, to a request that names no tenant.
pub const NO_TENANT: &str = "no org id";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{message}")]
    Answered { status: StatusCode, message: String },
    /// The request never left.
    #[error("{0}")]
    NotSent(String),
    /// The request may have arrived, and may still be running.
    #[error("{0}")]
    Lost(String),
}

impl Failure {
    pub fn answered(status: StatusCode, body: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Status {
            // Prometheus calls it `error`.
            #[serde(alias = "error")]
            message: String,
        }
        let json = protobuf::unwrapped(body).and_then(|it| Encoding::STATUS.object_as_json(it));
        let message = match serde_json::from_slice::<Status>(json.as_deref().unwrap_or(body)) {
            Ok(status) => printable(&status.message),
            Err(_) if body.starts_with(NO_TENANT.as_bytes()) => NO_TENANT.into(),
            Err(_) => format!("the server answered {status}"),
        };
        Self::Answered { status, message }
    }

    pub fn not_sent(error: impl std::error::Error) -> Self {
        Self::NotSent(describe(&error))
    }

    pub fn lost(error: impl std::error::Error) -> Self {
        Self::Lost(describe(&error))
    }

    pub(super) fn timeout() -> Self {
        Self::Lost(format!("{NO_ANSWER} {} s", super::TIMEOUT.as_secs()))
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Lost(cause) if cause.starts_with(NO_ANSWER))
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Answered { status, .. } => Some(status.as_u16()),
            Self::NotSent(_) | Self::Lost(_) => None,
        }
    }
}

pub struct Reply {
    pub(super) status: StatusCode,
    /// In seconds.
    pub(super) retry_after: Option<u64>,
    pub is_protobuf: bool,
    body: Body,
}

pub(super) enum Body {
    Http1(kube::client::Body),
    Http2(h2::RecvStream),
}

impl Reply {
    pub(super) fn new(response: Response<Body>) -> Self {
        let retry_after = response.headers().get(header::RETRY_AFTER);
        let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
        let format = response.headers().get(header::CONTENT_TYPE);
        let is_protobuf =
            format.is_some_and(|it| it.as_bytes().starts_with(protobuf::MEDIA_TYPE.as_bytes()));
        Self { status: response.status(), retry_after, is_protobuf, body: response.into_body() }
    }

    /// The next piece of the body; `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        match &mut self.body {
            Body::Http1(body) => {
                let frame = body.frame().await.transpose().map_err(Failure::lost)?;
                Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
            }
            Body::Http2(stream) => {
                let chunk = stream.data().await.transpose().map_err(Failure::lost)?;
                if let Some(chunk) = &chunk {
                    stream.flow_control().release_capacity(chunk.len()).map_err(Failure::lost)?;
                }
                Ok(chunk)
            }
        }
    }

    pub(super) async fn collect(&mut self) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}
