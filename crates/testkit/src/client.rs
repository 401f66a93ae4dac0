//! A small blocking client for the API server, on plain JSON.

use std::io::{BufRead, BufReader, Lines};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsConfigBuilder};
use ureq::{Agent, Body, BodyReader};

const WRITERS: usize = 8;
const CLUSTER_SCOPED: [&str; 13] = [
    "DeviceClass",
    "ResourceSlice",
    "CSIDriver",
    "CSINode",
    "ClusterRole",
    "ClusterRoleBinding",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "VolumeAttachment",
];

/// Acts as the cluster's administrator. Paths are the API's own, such as `/api/v1/nodes/a`.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    server: String,
    token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// A string where the server's answer is not JSON.
    pub body: Value,
}

#[allow(deprecated, reason = "it has no post-quantum key exchange, which tests do not need")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The settings that any HTTPS client in a test starts from.
pub fn tls() -> TlsConfigBuilder {
    TlsConfig::builder().unversioned_rustls_crypto_provider(crypto())
}

/// Where objects like this one are created and listed.
pub fn collection_path(object: &Value) -> String {
    let kind = object["kind"].as_str().expect("an object with a kind");
    let root = match object["apiVersion"].as_str().expect("an object with an apiVersion") {
        "v1" => "/api/v1".to_owned(),
        group => format!("/apis/{group}"),
    };
    let plural = match kind.to_lowercase() {
        name if name.ends_with('s') => format!("{name}es"),
        name => name.strip_suffix('y').map_or(format!("{name}s"), |stem| format!("{stem}ies")),
    };
    if CLUSTER_SCOPED.contains(&kind) {
        return format!("{root}/{plural}");
    }
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
    format!("{root}/namespaces/{namespace}/{plural}")
}

pub fn object_path(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().expect("an object with a name");
    format!("{}/{name}", collection_path(object))
}

impl Client {
    /// For any server on loopback with this certificate, in DER.
    pub fn new(server: String, certificate: &[u8], token: String) -> Self {
        let roots = RootCerts::new_with_certs(&[Certificate::from_der(certificate).to_owned()]);
        let config = Agent::config_builder()
            .tls_config(tls().root_certs(roots).build())
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(WRITERS)
            .timeout_global(Some(Duration::from_secs(120)));
        Self { agent: config.build().new_agent(), server, token }
    }

    /// The same server, as another user.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// Any request, whatever its status. A `PATCH` is a merge patch.
    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply, String> {
        let reply = self.open(method, path, body).map_err(|error| error.to_string())?;
        let status = reply.status().as_u16();
        let bytes = reply.into_body().into_with_config().read_to_vec();
        let bytes = bytes.map_err(|error| error.to_string())?;
        let text = |_| String::from_utf8_lossy(&bytes).into();
        Ok(Reply { status, body: serde_json::from_slice(&bytes).unwrap_or_else(text) })
    }

    /// Creates the object, then writes its `status` if it has one.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let created = self.must("POST", &collection_path(object), Some(object));
        // Only a node may be created with its status.
        if object["status"].is_null() || object["kind"] == "Node" {
            return created;
        }
        let path = format!("{}/status", object_path(&created));
        self.patch(&path, &json!({"status": object["status"]}))
    }

    /// Creates them side by side, so in no set order.
    pub fn create_all(&self, objects: &[Value]) {
        std::thread::scope(|scope| {
            for share in objects.chunks(objects.len().div_ceil(WRITERS).max(1)) {
                scope.spawn(move || share.iter().for_each(|object| drop(self.create(object))));
            }
        });
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, None)
    }

    /// The bytes of a reply in protobuf.
    pub fn get_protobuf(&self, path: &str) -> Vec<u8> {
        let request = self
            .agent
            .get(format!("{}{path}", self.server))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Accept", "application/vnd.kubernetes.protobuf");
        request.call().and_then(|reply| reply.into_body().read_to_vec()).expect("a reply")
    }

    /// The items of a collection, each with its `kind` and `apiVersion`.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let mut list = self.get(path);
        let Value::Array(mut items) = list["items"].take() else { panic!("{path} is no list") };
        let kind = list["kind"].as_str().unwrap_or_default().trim_end_matches("List");
        for item in &mut items {
            item["kind"] = kind.into();
            item["apiVersion"] = list["apiVersion"].clone();
        }
        items
    }

    /// Applies a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.must("PATCH", path, Some(patch))
    }

    /// Deletes with no grace period, since no kubelet is there to finish the job.
    #[track_caller]
    pub fn delete(&self, path: &str) -> Value {
        self.must("DELETE", path, Some(&json!({"gracePeriodSeconds": 0})))
    }

    /// The node of a pod in the default namespace.
    #[track_caller]
    pub fn node_of(&self, pod: &str) -> Option<String> {
        let pod = self.get(&format!("/api/v1/namespaces/default/pods/{pod}"));
        pod["spec"]["nodeName"].as_str().map(str::to_owned)
    }

    /// The events of a collection from now on, for at most `limit`.
    pub fn watch(&self, path: &str, limit: Duration) -> Watch {
        let path = format!("{path}{}", if path.contains('?') { '&' } else { '?' });
        let version = self.get(&format!("{path}limit=1"))["metadata"]["resourceVersion"].take();
        let deadline = Instant::now() + limit;
        Watch { client: self.clone(), path, version, deadline, stream: None }
    }

    /// The lines of one reply, for as long as they come: none if the server is out of reach.
    pub fn stream(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let reply = self.open("GET", path, None).ok().filter(|reply| reply.status().is_success());
        let lines = reply.map(|reply| BufReader::new(reply.into_body().into_reader()).lines());
        lines.into_iter().flatten().map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }

    #[track_caller]
    pub(crate) fn must(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        match self.send(method, path, body) {
            Ok(Reply { status: 200..300, body }) => body,
            Ok(Reply { status, body }) => panic!("{method} {path}: {status} {body}"),
            Err(cause) => panic!("{method} {path}: {cause}"),
        }
    }

    fn open(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>, ureq::Error> {
        let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", format!("application/{format}"));
        match body {
            Some(body) => self.agent.run(request.body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }
    }
}

/// Yields `{"type": ..., "object": ...}`, and resumes when the server ends the stream.
pub struct Watch {
    client: Client,
    path: String,
    version: Value,
    deadline: Instant,
    stream: Option<Lines<BufReader<BodyReader<'static>>>>,
}

impl Iterator for Watch {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        while Instant::now() < self.deadline {
            if let Some(Ok(line)) = self.stream.as_mut().and_then(Iterator::next) {
                let event: Value = serde_json::from_str(&line).expect("a watch event");
                assert_ne!(event["type"], "ERROR", "watching {}: {event}", self.path);
                self.version = event["object"]["metadata"]["resourceVersion"].clone();
                return Some(event);
            }
            let version = self.version.as_str().expect("a resourceVersion");
            let path = format!("{}watch=1&timeoutSeconds=5&resourceVersion={version}", self.path);
            let reply = self.client.open("GET", &path, None).expect("open a watch");
            assert!(reply.status().is_success(), "GET {path}: {}", reply.status());
            self.stream = Some(BufReader::new(reply.into_body().into_reader()).lines());
        }
        None
    }
}
