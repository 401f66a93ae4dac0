//! A plain HTTP/1.1 relay in front of a test's API server, which can spoil chosen requests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use kubefit_testkit::{Client, ControlPlane, Process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub enum Fault {
    /// Answers with this status, and passes nothing on.
    Answer(u16),
    /// Passes the request on, and hangs up without a reply.
    LoseReply,
}

/// Starts the scheduler behind a relay that asks `fault` about each request's path.
pub fn start_behind_relay(
    plane: &ControlPlane,
    fault: impl Fn(&str) -> Option<Fault> + Send + Sync + 'static,
) -> (Process, NamedTempFile) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let shared = Arc::new((Client::clone(plane), fault));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let shared = Arc::clone(&shared);
            thread::spawn(move || relay(&stream, &shared.0, &shared.1));
        }
    });
    let kubeconfig = json!({
        "current-context": "relay",
        "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
        "clusters": [{"name": "relay", "cluster": {"server": server}}],
        "users": [{"name": "relay", "user": {}}],
    });
    let mut file = NamedTempFile::new().unwrap();
    write!(file, "{kubeconfig}").unwrap();
    let settings = json!({"clientConnection": {"kubeconfig": file.path()}});
    (plane.kubefit(super::KUBEFIT, settings, &[]), file)
}

fn relay(
    mut stream: &TcpStream,
    client: &Client,
    fault: impl Fn(&str) -> Option<Fault>,
) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some((method, rest)) = head.first().and_then(|line| line.split_once(' ')) else {
        return Ok(());
    };
    let path = rest.trim_end_matches(" HTTP/1.1");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let pass_on = || {
        // Replies are relayed whole, so a watch is cut after a second: the first value counts.
        let path = path.replace("?watch=true", "?timeoutSeconds=1&watch=true");
        let body = serde_json::from_slice::<Value>(&body).ok();
        client.send(method, &path, body.as_ref()).map_err(io::Error::other)
    };
    let (status, body) = match fault(path) {
        None => pass_on().map(|reply| (reply.status, reply.body))?,
        Some(Fault::Answer(status)) => (status, json!({"message": "spoilt by the relay"})),
        Some(Fault::LoseReply) => return pass_on().map(drop),
    };
    let body = body.as_str().map_or_else(|| format!("{body}\n"), str::to_owned);
    let headers = format!("Retry-After: 1\r\nConnection: close\r\nContent-Length: {}", body.len());
    write!(stream, "HTTP/1.1 {status} Relayed\r\n{headers}\r\n\r\n{body}")
}
