//! An API server on loopback whose lists a test dictates.

use serde_json::{Value, json};

pub type Reply = Option<(u16, Value)>;

/// Serves until the tests end, and gives its URL. Where `reply` gives nothing, a list is empty.
pub fn serve(mut reply: impl FnMut(&str) -> Reply + Send + 'static) -> String {
    kubefit_testkit::mock::serve(move |request| {
        let (status, body) = reply(&request.path).or_else(|| page(&[], "")).unwrap();
        (format!("{status} -"), body.to_string())
    })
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
