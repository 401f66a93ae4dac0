//! An HTTP server on loopback, whose replies a test dictates.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    /// As `name: value`, the name in lower case.
    pub headers: Vec<String>,
    pub body: String,
}

/// What follows `HTTP/1.1`, with any headers, and the body.
pub type Reply = (String, String);

/// Serves until the tests end, and gives its URL.
pub fn serve(reply: impl FnMut(&Request) -> Reply + Send + 'static) -> String {
    listen("http", |stream| stream, reply)
}

/// As [`serve`], over TLS. Also gives the certificate, in PEM.
pub fn serve_tls(reply: impl FnMut(&Request) -> Reply + Send + 'static) -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = ServerConfig::builder_with_provider(crate::client::crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key);
    let config = Arc::new(config.unwrap());
    let secure =
        move |stream| StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
    (listen("https", secure, reply), made.cert.pem())
}

fn listen<S: Read + Write>(
    scheme: &str,
    wrap: impl Fn(TcpStream) -> S + Send + 'static,
    mut reply: impl FnMut(&Request) -> Reply + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(wrap) {
            let mut reader = BufReader::new(&mut stream);
            let lines = (&mut reader).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let authorization = head.iter().find_map(|line| line.strip_prefix("authorization: "));
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = String::new();
            reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok();
            let (status, body) = reply(&Request {
                body,
                path: path.into(),
                authorization: authorization.map(str::to_owned),
                headers: head[1..].to_vec(),
            });
            let has_length = status.contains("Content-Length");
            let length = if has_length {
                String::new()
            } else {
                format!("Content-Length: {}\r\n", body.len())
            };
            let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\n{length}");
            stream.write_all(format!("{head}\r\n{body}").as_bytes()).ok();
        }
    });
    url
}

/// What the server at `url` replies, as a gateway would pass it on.
pub fn forward(url: &str, request: &Request) -> Reply {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let reply = agent.get(format!("{url}{}", request.path)).call().unwrap();
    ("200 OK".into(), reply.into_body().read_to_string().unwrap())
}
