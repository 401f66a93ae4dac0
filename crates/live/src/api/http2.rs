//! One HTTP/2 connection to the API server, made again when it breaks.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use h2::{Ping, PingPong};
use http::{Request, Uri};
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tower::BoxError;

use super::{Failure, Fence, Server};
use crate::error::describe;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Requests that wait for one attempt to connect share its failure.
const RECONNECT_AFTER: Duration = Duration::from_millis(100);
const PING_EVERY: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

/// The API server drops a watcher that is slow to read, so a burst must fit the window.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 64 << 20;
/// rustls reads 4 KiB at a time, which must not be a system call each.
const READ_BUFFER: usize = 256 << 10;

pub(super) struct Http2 {
    config: kube::Config,
    /// The server's URL with no final slash. It may have a path.
    base: String,
    fence: Fence,
    state: Mutex<State>,
    connections: AtomicU64,
}

enum State {
    /// Holds TLS settings that were checked at start and are still to be used.
    New(Box<rustls::ClientConfig>),
    Up {
        sender: SendRequest<Bytes>,
        driver: JoinHandle<()>,
    },
    Down {
        since: Instant,
        cause: String,
    },
    NotOffered,
}

impl Http2 {
    pub fn new(Server { config, tls, .. }: &Server, fence: Fence) -> Self {
        let url = &config.cluster_url;
        let state = tls.clone().map_or(State::NotOffered, |tls| State::New(Box::new(tls)));
        let base = url.to_string().trim_end_matches('/').into();
        Self {
            config: config.clone(),
            base,
            fence,
            state: Mutex::new(state),
            connections: 0.into(),
        }
    }

    pub fn connections(&self) -> u64 {
        self.connections.load(Ordering::Relaxed)
    }

    pub fn uri(&self, path: &str) -> Result<Uri, http::uri::InvalidUri> {
        [&self.base, path].concat().try_into()
    }

    /// A handle that is ready for one request; `None` if the server does not offer HTTP/2.
    pub async fn connection(&self) -> Result<Option<SendRequest<Bytes>>, Failure> {
        let mut state = self.state.lock().await;
        loop {
            let tls = match &*state {
                State::NotOffered => return Ok(None),
                State::Down { since, cause } if since.elapsed() < RECONNECT_AFTER => {
                    return Err(Failure::NotSent(cause.clone()));
                }
                State::Up { sender, driver } if !driver.is_finished() => {
                    match sender.clone().ready().await {
                        Ok(sender) => return Ok(Some(sender)),
                        Err(_) => None, // The server has said that it takes no more streams.
                    }
                }
                State::New(tls) => Some(tls.clone()),
                State::Up { .. } | State::Down { .. } => None,
            };
            let attempt = timeout(CONNECT_TIMEOUT, Box::pin(self.connect(tls))).await;
            *state = attempt.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
                let cause = format!("cannot reach {}: {}", self.base, describe(&*error));
                State::Down { since: Instant::now(), cause }
            });
        }
    }

    async fn connect(&self, tls: Option<Box<rustls::ClientConfig>>) -> Result<State, BoxError> {
        // Read afresh for each later connection: a client certificate may have been renewed.
        let mut tls = tls.map_or_else(|| self.config.rustls_client_config(), |tls| Ok(*tls))?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let url = &self.config.cluster_url;
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = self.config.tls_server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned())?;

        let socket = TcpStream::connect((host, url.port_u16().unwrap_or(443))).await?;
        socket.set_nodelay(true)?;
        let socket = BufReader::with_capacity(READ_BUFFER, socket);
        let stream = TlsConnector::from(Arc::new(tls)).connect(name, socket).await?;
        if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
            return Ok(State::NotOffered);
        }

        let (sender, mut connection) = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_max_send_streams(100)
            .enable_push(false)
            .handshake(Outlet(stream, self.fence.clone()))
            .await?;
        let pings = connection.ping_pong().ok_or("the connection takes no pings")?;
        // Requests on a connection that ends report that themselves.
        let driver = tokio::spawn(async {
            tokio::select! {
                _ = connection => {}
                () = until_silent(pings) => {}
            }
        });
        self.connections.fetch_add(1, Ordering::Relaxed);
        Ok(State::Up { sender, driver })
    }
}

pub(super) fn send(
    mut sender: SendRequest<Bytes>,
    request: Request<()>,
    body: Option<Bytes>,
) -> Result<ResponseFuture, Failure> {
    let (response, mut stream) =
        sender.send_request(request, body.is_none()).map_err(Failure::not_sent)?;
    if let Some(body) = body {
        stream.send_data(body, true).map_err(Failure::lost)?;
    }
    Ok(response)
}

/// A watch on a dead connection looks just like one on a quiet cluster.
async fn until_silent(mut pings: PingPong) {
    loop {
        sleep(PING_EVERY).await;
        if !matches!(timeout(PING_TIMEOUT, pings.ping(Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}

/// Hides that a stream can write vectors. `h2` then copies small bodies into its buffer and
/// writes many requests at once, where it would flush after each body.
///
/// It also breaks at the fence, for a request may have sat in that buffer through a freeze.
struct Outlet<S>(S, Fence);

impl<S: AsyncRead + Unpin> AsyncRead for Outlet<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Outlet<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.1.check().map_err(io::Error::other)?;
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.1.check().map_err(io::Error::other)?;
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.1.check().map_err(io::Error::other)?;
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn what_is_still_buffered_at_the_deadline_never_leaves() {
        let fence = Fence::default();
        let mut outlet = Outlet(Vec::new(), fence.clone());
        fence.close_at(Fence::now() + Duration::from_secs(3600));
        outlet.write_all(b"early").await.unwrap();
        fence.close_at(Fence::now());
        assert!(outlet.write_all(b"late").await.is_err());
        assert_eq!(outlet.0, b"early");
    }
}
