//! The HTTPS port.

mod access;
mod client_certificate;
mod identity;
mod memo;
mod mount;
mod tls;
mod user;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus::{Registry, TextEncoder};
use rustls::pki_types::CertificateDer;
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

pub use self::access::Access;
use self::access::{Guard, Refusal};
pub use self::identity::Certificate;
use self::identity::Identity;
pub use self::mount::Mount;
pub use self::tls::TlsLimits;
use super::Service;
use super::health::Health;
use crate::api;
use crate::error::Error;

const MOST_CONNECTIONS: usize = 512;
const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
/// Longer than the usual time between scrapes.
const IDLE_FOR: Duration = Duration::from_secs(90);
const LARGEST_HEAD: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Serving {
    pub address: SocketAddr,
    pub shares_port: bool,
    pub certificate: Certificate,
    pub limits: TlsLimits,
    pub access: Access,
}

struct Endpoints {
    tls: TlsAcceptor,
    guard: Guard,
    health: Arc<Health>,
    registry: Registry,
    mount: Arc<Mount>,
}

impl Serving {
    pub(super) async fn start(self, service: &Service) -> Result<Arc<Mount>, Error> {
        let guard = Guard::new(self.access, &service.server).await?;
        let identity = Arc::new(Identity::new(self.certificate, self.address.ip())?);
        let tls = tls::acceptor(Arc::clone(&identity), &self.limits)?;
        let mount = Arc::new(Mount::new(identity));
        let listener = listen(self.address, self.shares_port).map_err(|error| Error::Setting {
            cause: format!("cannot listen on {}: {error}", self.address),
            help: "choose another --secure-port or --bind-address; port 0 serves nothing",
        })?;
        #[cfg(target_os = "linux")]
        super::process_metrics::add_to(&service.registry);
        api::add_metrics_to(&service.registry);
        let (health, registry) = (Arc::clone(&service.health), service.registry.clone());
        let endpoints = Endpoints { tls, guard, health, registry, mount: Arc::clone(&mount) };
        tokio::spawn(Arc::new(endpoints).accept(listener));
        tracing::info!("serving on https://{}", self.address);
        Ok(mount)
    }
}

/// As in Kubernetes' own components, `0.0.0.0` stands for both families, where the host has both.
fn listen(address: SocketAddr, shares_port: bool) -> io::Result<TcpListener> {
    let of_both = address.ip().is_unspecified().then_some((Ipv6Addr::UNSPECIFIED, address.port()));
    let listener = of_both.and_then(|it| listen_on(it.into(), shares_port).ok());
    listener.map_or_else(|| listen_on(address, shares_port), Ok)
}

fn listen_on(address: SocketAddr, shares_port: bool) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if address.is_ipv6() {
        rustix::net::sockopt::set_ipv6_v6only(&socket, false)?;
    }
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(shares_port)?;
    socket.bind(address)?;
    socket.listen(1024)
}

impl Endpoints {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        let (mut connections, mut by_age) = (JoinSet::new(), VecDeque::new());
        loop {
            match listener.accept().await {
                Ok((socket, _)) => {
                    by_age.push_back(connections.spawn(Arc::clone(&self).converse(socket)));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            }
            while connections.try_join_next().is_some() {}
            by_age.retain(|connection| !connection.is_finished());
            // The oldest makes way, or idle clients could shut out the kubelet's probes.
            if by_age.len() > MOST_CONNECTIONS
                && let Some(oldest) = by_age.pop_front()
            {
                oldest.abort();
            }
        }
    }

    /// Whatever goes wrong here is the client's affair.
    async fn converse(self: Arc<Self>, socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        let Ok(Ok(stream)) = timeout(HANDSHAKE_WITHIN, self.tls.accept(socket)).await else {
            return;
        };
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        let (endpoints, chain) = (&*self, chain.as_slice());
        let respond = service_fn(|request: Request<_>| async move {
            let (head, body) = request.into_parts();
            Ok::<_, Infallible>(endpoints.respond(&head, body, chain).await)
        });
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_FOR)
            .max_buf_size(LARGEST_HEAD)
            .serve_connection(TokioIo::new(stream), respond)
            .await;
    }

    async fn respond(
        &self,
        request: &Parts,
        body: Incoming,
        chain: &[CertificateDer<'static>],
    ) -> Response<Full<Bytes>> {
        const TEXT: &str = "text/plain; charset=utf-8";
        if request.method == Method::POST && self.mount.serves(request.uri.path()) {
            return match self.mount.answer(body).await {
                Ok(json) => response(StatusCode::OK, "application/json", json),
                Err((status, cause)) => response(status, TEXT, cause + "\n"),
            };
        }
        if let Err(Refusal { status, message }) = self.guard.admit(request, chain).await {
            let reason = status.canonical_reason().unwrap_or_default().replace(' ', "");
            let body = json!({
                "apiVersion": "v1", "kind": "Status", "status": "Failure",
                "code": status.as_u16(), "reason": reason, "message": message,
            });
            return response(status, "application/json", format!("{body}\n"));
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return response(StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET is served\n".into());
        }
        let path = request.uri.path();
        if path == "/metrics" {
            return match TextEncoder::new().encode_to_string(&self.registry.gather()) {
                Ok(text) => response(StatusCode::OK, prometheus::TEXT_FORMAT, text),
                Err(error) => response(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
            };
        }
        match self.health.answer(path, request.uri.query().unwrap_or_default()) {
            Some((status, text)) => response(status, TEXT, text),
            None => response(StatusCode::NOT_FOUND, TEXT, "404 page not found\n".into()),
        }
    }
}

fn response(status: StatusCode, format: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(format));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
