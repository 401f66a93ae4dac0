//! A relay on loopback in front of a test's API server, which can spoil chosen requests.

mod call;
mod connection;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpListener;
use tokio::sync::{Notify, oneshot};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub use call::{Call, Fault};

use crate::{ControlPlane, wait_until};

const HTTP2: &[u8] = b"h2";

pub struct Relay {
    pub url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

type Spoiler = Box<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

struct Shared {
    server: String,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    spoiler: Spoiler,
    calls: Mutex<Vec<Call>>,
    /// Each drops one connection.
    cuts: Mutex<Vec<Arc<Notify>>>,
    /// Each open connection holds a clone, and so does each request until it is answered.
    busy: Arc<()>,
}

impl Relay {
    /// `spoiler` sees each request first. It may block, which holds up that request only.
    pub fn start(
        plane: &ControlPlane,
        spoiler: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self::speaking(HTTP2, plane, Box::new(spoiler))
    }

    /// Offers only HTTP/1.1, as some load balancers do, and passes it on unread.
    pub fn without_http2(plane: &ControlPlane) -> Self {
        Self::speaking(b"http/1.1", plane, Box::new(|_| None))
    }

    fn speaking(protocol: &[u8], plane: &ControlPlane, spoiler: Spoiler) -> Self {
        let (acceptor, connector) = tls(plane, protocol);
        let shared = Arc::new(Shared {
            server: plane.server().replace("https://", ""),
            acceptor,
            connector,
            spoiler,
            calls: Mutex::default(),
            cuts: Mutex::default(),
            busy: Arc::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let served = Arc::clone(&shared);
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&served).serve(socket));
            }
        });
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        Self { url, shared, _stop: stop }
    }

    /// The requests so far that `wanted` accepts, in order of arrival.
    pub fn calls(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        self.shared.calls.lock().unwrap().iter().filter(|call| wanted(call)).cloned().collect()
    }

    pub fn count(&self, wanted: impl Fn(&Call) -> bool) -> usize {
        self.calls(wanted).len()
    }

    /// Waits until the client has gone and the API server has answered all that it sent.
    pub fn drain(&self) {
        wait_until("the relay to drain", || Arc::strong_count(&self.shared.busy) == 1);
    }
}

fn tls(plane: &ControlPlane, protocol: &[u8]) -> (TlsAcceptor, TlsConnector) {
    let certificate = CertificateDer::from_pem_file(plane.certificate()).unwrap();
    let key = PrivateKeyDer::from_pem_file(plane.private_key()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let provider = crate::client::crypto();
    let client = ClientConfig::builder_with_provider(Arc::clone(&provider));
    let client = client.with_safe_default_protocol_versions().unwrap();
    let mut client = client.with_root_certificates(roots).with_no_client_auth();
    let server = ServerConfig::builder_with_provider(provider);
    let server = server.with_safe_default_protocol_versions().unwrap();
    let mut server = server.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    (client.alpn_protocols, server.alpn_protocols) = (vec![protocol.into()], vec![protocol.into()]);
    (Arc::new(server).into(), Arc::new(client).into())
}
