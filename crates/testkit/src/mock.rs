//! A plain HTTP server on loopback, whose replies a test dictates.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
    /// As `name: value`, the name in lower case.
    pub headers: Vec<String>,
}

/// What follows `HTTP/1.1`, with any headers, and the body.
pub type Reply = (String, String);

/// Serves until the tests end, and gives its URL.
pub fn serve(mut reply: impl FnMut(&Request) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let authorization = head.iter().find_map(|line| line.strip_prefix("authorization: "));
            let (status, body) = reply(&Request {
                path: path.into(),
                authorization: authorization.map(str::to_owned),
                headers: head[1..].to_vec(),
            });
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}").ok();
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
