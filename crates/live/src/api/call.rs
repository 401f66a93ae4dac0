//! A request that can be sent more than once.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Uri, header};
use kubefit_model::protobuf;
use serde::Serialize;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const STRATEGIC_MERGE_PATCH: HeaderValue =
    HeaderValue::from_static("application/strategic-merge-patch+json");
const MERGE_PATCH: HeaderValue = HeaderValue::from_static("application/merge-patch+json");
const JSON_PATCH: HeaderValue = HeaderValue::from_static("application/json-patch+json");
const PROTOBUF_OR_JSON: HeaderValue =
    HeaderValue::from_static("application/vnd.kubernetes.protobuf, application/json");

pub struct Call {
    pub(super) method: Method,
    /// With its query.
    pub(super) path: String,
    body: Option<Bytes>,
    format: HeaderValue,
    wants_json: bool,
    pub(super) waits_if_throttled: bool,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            body: None,
            format: JSON,
            wants_json: true,
            waits_if_throttled: true,
        }
    }

    pub fn post(path: String, object: &impl Serialize) -> Self {
        Self { method: Method::POST, body: Some(to_json(object)), ..Self::get(path) }
    }

    pub fn delete(path: String, options: &impl Serialize) -> Self {
        Self { method: Method::DELETE, body: Some(to_json(options)), ..Self::get(path) }
    }

    pub fn put(path: String, object: &impl Serialize) -> Self {
        Self { method: Method::PUT, ..Self::post(path, object) }
    }

    /// A strategic merge patch.
    pub fn patch(path: String, patch: &impl Serialize) -> Self {
        Self { method: Method::PATCH, format: STRATEGIC_MERGE_PATCH, ..Self::post(path, patch) }
    }

    /// A JSON merge patch, which custom resources take too.
    pub fn merge(path: String, patch: &impl Serialize) -> Self {
        Self { format: MERGE_PATCH, ..Self::patch(path, patch) }
    }

    /// A JSON patch.
    pub fn edit(path: String, steps: &impl Serialize) -> Self {
        Self { format: JSON_PATCH, ..Self::patch(path, steps) }
    }

    /// For an object in protobuf, whose reply is in JSON.
    pub fn put_protobuf(path: String, envelope: Vec<u8>) -> Self {
        Self {
            method: Method::PUT,
            body: Some(envelope.into()),
            format: HeaderValue::from_static(protobuf::MEDIA_TYPE),
            ..Self::get(path)
        }
    }

    /// For a request to which 429 is an answer, as it is to an eviction.
    pub fn only_once(self) -> Self {
        Self { waits_if_throttled: false, ..self }
    }

    /// Protobuf is the cheapest for the server to make.
    pub fn preferring_protobuf(self) -> Self {
        Self { wants_json: false, ..self }
    }

    pub(super) fn head(&self, uri: Uri, mut headers: HeaderMap) -> Request<()> {
        headers.insert(header::ACCEPT, if self.wants_json { JSON } else { PROTOBUF_OR_JSON });
        if self.body.is_some() {
            headers.insert(header::CONTENT_TYPE, self.format.clone());
        }
        let mut head = Request::new(());
        (*head.method_mut(), *head.uri_mut(), *head.headers_mut()) =
            (self.method.clone(), uri, headers);
        head
    }

    pub(super) fn body(&self) -> Option<Bytes> {
        self.body.clone()
    }
}

fn to_json(value: &impl Serialize) -> Bytes {
    let mut json = Vec::with_capacity(768);
    serde_json::to_writer(&mut json, value).expect("our own types have only text for keys");
    json.into()
}
