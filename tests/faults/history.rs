//! Every version of a burst's objects, as the API server's own watches tell them.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use kubefit_testkit::{Client, wait_until};
use serde_json::{Value, json};

const KINDS: [(&str, &str); 4] = [
    ("Node", "nodes"),
    ("Pod", "pods"),
    ("PersistentVolume", "persistentvolumes"),
    ("PersistentVolumeClaim", "persistentvolumeclaims"),
];

pub struct History {
    client: Client,
    selector: String,
    events: Arc<Mutex<Vec<Value>>>,
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

impl History {
    /// Of the objects that this label selector matches.
    pub fn record(client: &Client, selector: String) -> Self {
        let history = Self { client: client.clone(), selector, events: Arc::default() };
        for (kind, plural) in KINDS {
            let (client, path) = (client.clone(), history.path(plural));
            let events = Arc::downgrade(&history.events);
            let start = list(&client, kind, &path, &events);
            thread::spawn(move || follow(&client, kind, &path, start, &events));
        }
        history
    }

    fn path(&self, plural: &str) -> String {
        format!("/api/v1/{plural}?labelSelector={}", self.selector)
    }

    pub fn present(&self) -> Vec<Value> {
        KINDS.iter().flat_map(|(_, plural)| self.client.list(&self.path(plural))).collect()
    }

    /// The events so far. All kinds share one etcd, so their versions give the true order.
    pub fn events(&self) -> Vec<Value> {
        // Later events of one kind may lack those of another that came before them. Each of the
        // second lists is newer than all of the first.
        let end = self.present().iter().map(version).max().unwrap();
        let present = self.present();
        let mut events = Vec::new();
        wait_until("the history to catch up", || {
            events = self.events.lock().unwrap().clone();
            present.iter().all(|object| {
                let mut seen = events.iter().map(|event| &event["object"]);
                seen.any(|seen| {
                    seen["metadata"]["uid"] == object["metadata"]["uid"]
                        && version(seen) >= version(object)
                })
            })
        });
        events.retain(|event| version(&event["object"]) <= end);
        events.sort_by_key(|event| version(&event["object"]));
        events
    }
}

/// After a restart the API server cannot replay what came before, so a list bridges the gap.
fn follow(
    client: &Client,
    kind: &str,
    path: &str,
    mut latest: Option<u64>,
    events: &Weak<Mutex<Vec<Value>>>,
) {
    while events.strong_count() > 0 {
        thread::sleep(Duration::from_millis(50));
        let Some(since) = latest else {
            latest = list(client, kind, path, events);
            continue;
        };
        let watch = format!("{path}&watch=true&timeoutSeconds=5&resourceVersion={since}");
        for event in client.stream(&watch) {
            latest = (event["type"] != "ERROR").then(|| version(&event["object"]));
            if let Some(events) = events.upgrade().filter(|_| latest.is_some()) {
                events.lock().unwrap().push(event);
            }
        }
    }
}

fn list(client: &Client, kind: &str, path: &str, events: &Weak<Mutex<Vec<Value>>>) -> Option<u64> {
    let list = client.send("GET", path, None).ok()?.body;
    for mut object in list["items"].as_array()?.iter().cloned() {
        object["kind"] = kind.into();
        events.upgrade()?.lock().unwrap().push(json!({"type": "LISTED", "object": object}));
    }
    Some(version(&list))
}
