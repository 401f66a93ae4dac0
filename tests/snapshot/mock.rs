//! An API server on loopback whose lists a test dictates.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

pub type Reply = Option<(u16, Value)>;

/// Serves until the tests end, and gives its URL. Where `reply` gives nothing, a list is empty.
pub fn serve(mut reply: impl FnMut(&str) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let (status, body) = reply(path).or_else(|| page(&[], "")).unwrap();
            write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}").ok();
        }
    });
    url
}

pub fn page(items: &[Value], token: &str) -> Reply {
    Some((200, json!({"metadata": {"continue": token}, "items": items})))
}

pub fn failure(status: u16) -> Reply {
    Some((status, json!({"message": "the mock refuses"})))
}

/// With one context, which is current, and whose namespace has the same name.
pub fn kubeconfig(context: &str, server: &str) -> Value {
    let choice = json!({"cluster": context, "user": context, "namespace": context});
    json!({
        "current-context": context,
        "contexts": [{"name": context, "context": choice}],
        "clusters": [{"name": context, "cluster": {"server": server}}],
        "users": [{"name": context, "user": {}}],
    })
}
